//! `cargo bench --bench starters [-- PROBLEM]`: each sequential starter beside `seq`, on the quick suite.

#[path = "../tests/common/mod.rs"]
mod common;

use common::{Workspace, entry};

const PROBLEMS: [&str; 5] = ["storms", "bisim", "clanboss", "deti", "progpow"];

fn main() {
    let wanted = std::env::args().find(|word| PROBLEMS.contains(&word.as_str()));
    for problem in PROBLEMS {
        if wanted.as_ref().is_none_or(|wanted| wanted == problem) {
            compare(problem);
        }
    }
}

fn compare(problem: &str) {
    let workspace = Workspace::new();
    let mut toolchains = vec!["c", "rust"];
    toolchains.extend((problem == "storms").then_some("fortran"));
    for toolchain in &toolchains {
        let new = format!("new {problem} --toolchain {toolchain} {toolchain}");
        workspace.run(&new).success();
    }
    let folders = toolchains.join(" ");
    let judge = format!("judge {problem} {folders} --variants seq --runs 7 --fresh --json");
    let report = workspace.run(&judge).success().json();
    for toolchain in toolchains {
        match entry(&report, toolchain)["speedup"].as_f64() {
            Some(speedup) => {
                println!("= {problem}: the {toolchain} starter has {speedup:.2}× the speed of seq")
            }
            None => println!("= {problem}: the {toolchain} starter cannot run here"),
        }
    }
}
