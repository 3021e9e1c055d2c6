//! `cargo bench --bench bisim`: the variants beside the C starter. `bisim_figures` has the large
//! systems, merc, growth and memory.

mod common;

use common::Contest;
use common::harness::{Workspace, repo};
use criterion::{Criterion, criterion_group, criterion_main};

fn generated(criterion: &mut Criterion) {
    let workspace = Workspace::new();
    let starter = workspace.compile("starter", &repo("reference/bisim/starter.c"), "");
    // Each case stresses one hot loop: a few large rounds, many smaller ones, and splitters.
    for (name, flags) in [
        ("planted", "random 200000"),
        ("product", "product random:3000 fibonacci:6"),
        ("deep", "fibonacci 14 --copies 3"),
    ] {
        let file = workspace
            .run(&format!("gen bisim {flags}"))
            .success()
            .stdout;
        let transitions = workspace.read(file.trim()).lines().count() as u64 - 1;
        Contest::new(
            criterion,
            &workspace,
            &format!("bisim/{name}"),
            &file,
            transitions,
        )
        .variants("bisim", &[])
        .peer("starter", &starter);
    }
}

criterion_group!(benches, generated);
criterion_main!(benches);
