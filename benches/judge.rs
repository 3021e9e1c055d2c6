//! `cargo bench --bench judge`: how far the judge's clock, sandbox and ties can be trusted.

mod common;

use std::time::Instant;

use common::harness::{Workspace, entry, finish, storms_program};
use serde_json::Value;

/// Busy before it opens its input and after it answers. In between it sleeps or computes, and
/// reports by its own clock how long that truly took.
const PROBE: &str = r#"
#include <stdio.h>
#include <time.h>
#include <unistd.h>
static double now(void) { struct timespec t; clock_gettime(CLOCK_MONOTONIC, &t); return t.tv_sec + 1e-9 * t.tv_nsec; }
static void spin(double seconds) { for (double end = now() + seconds; now() < end;); }
int main(int argc, char **argv) {
    spin(AROUND);
    if (!fopen(argv[argc - 1], "r")) return 1;
    double start = now();
    BETWEEN;
    printf("Time: %.9f\nResult: 0 0.000000\n", now() - start);
    spin(AROUND);
}"#;
const WORK: &str = "for (unsigned long i = 0, x = 1; i < 700000000; i++) { x = x * 3 + i; x ^= x >> 7; __asm__(\"\" : \"+r\"(x)); if (x == 5) puts(\"\"); }";

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn probe(workspace: &Workspace, name: &str, around: f64, between: &str) -> std::path::PathBuf {
    let source = PROBE
        .replace("AROUND", &around.to_string())
        .replace("BETWEEN", between);
    workspace.write("calm", "0");
    workspace.compile(name, &workspace.write("probe.c", source), "")
}

fn samples(workspace: &Workspace, name: &str, runs: u32) -> Vec<Value> {
    let report = workspace
        .run(&format!(
            "judge storms {name} --variants none --runs {runs} --json -- 5 calm"
        ))
        .success()
        .json();
    entry(&report, name)["cases"][0]["samples"]
        .as_array()
        .unwrap()
        .clone()
}

fn seconds(sample: &Value, key: &str) -> f64 {
    sample[key].as_f64().unwrap()
}

fn clock() {
    let workspace = Workspace::new();
    probe(&workspace, "sleeper", 0.05, "usleep(100000)");
    let samples = samples(&workspace, "sleeper", 21);
    let judged = median(
        samples
            .iter()
            .map(|sample| seconds(sample, "judged_s"))
            .collect(),
    );
    let errors: Vec<f64> = samples
        .iter()
        .map(|sample| 1e3 * (seconds(sample, "judged_s") - seconds(sample, "reported_s")).abs())
        .collect();
    let worst = errors.iter().copied().fold(0.0, f64::max);
    println!(
        "clock: a sleep of 100 ms is judged {:.3} ms; off the program's own clock by {:.3} ms at the median, {worst:.3} at worst",
        1e3 * judged,
        median(errors)
    );
}

fn cost_of_a_run() {
    const RUNS: u32 = 200;
    let workspace = Workspace::new();
    let program = probe(&workspace, "instant", 0.0, "");
    let timed = |work: &dyn Fn()| {
        let start = Instant::now();
        work();
        1e3 * start.elapsed().as_secs_f64() / f64::from(RUNS)
    };
    let judge = |programs: &str| {
        drop(
            workspace
                .run(&format!(
                    "judge storms {programs} --variants none --runs {RUNS} -- 5 calm"
                ))
                .success(),
        )
    };
    // The reference runs as often in both, so the difference is the sandboxed program's.
    let judged = timed(&|| judge("instant")) - timed(&|| judge(""));
    let bare =
        timed(&|| (0..RUNS).for_each(|_| drop(finish(&mut workspace.program(&program, "5 calm")))));
    println!("sandbox: a run takes {judged:.2} ms, against {bare:.2} ms without the judge");
}

fn cost_of_a_second() {
    let workspace = Workspace::new();
    let program = probe(&workspace, "worker", 0.0, WORK);
    let pair = |_| {
        let stdout = finish(&mut workspace.program(&program, "5 calm"))
            .success()
            .stdout;
        let bare: f64 = stdout.split_whitespace().nth(1).unwrap().parse().unwrap();
        (
            seconds(&samples(&workspace, "worker", 1)[0], "judged_s"),
            bare,
        )
    };
    let (judged, bare): (Vec<f64>, Vec<f64>) = (0..9).map(pair).unzip();
    let (judged, bare) = (median(judged), median(bare));
    println!(
        "sandbox: {judged:.4} s judged, against {bare:.4} s without the judge ({:+.2}%)",
        100.0 * (judged / bare - 1.0)
    );
}

/// A hidden case gets no `usage`, and with `--reveal` the same case does.
fn cost_of_usage() {
    const PAIRS: usize = 200;
    let workspace = Workspace::new();
    let all_cores = format!(
        "_Pragma(\"omp parallel\") {}",
        WORK.replace("700000000", "70000000")
    );
    let source = PROBE.replace("AROUND", "0").replace("BETWEEN", &all_cores);
    let source = workspace.write("probe.c", source);
    workspace.compile("team", &source, "-fopenmp");
    let settings = "[problems.storms.cases.calm]\ngenerate = '--cells 5 --storms 1 --particles 1 --min-energy 0 --max-energy 0'";
    workspace.write("judge.toml", settings);
    let judged = |flag: &str| {
        let line = format!("judge storms team --case calm --variants none --runs 1 --json {flag}");
        let mut command = workspace.command(&line);
        let report = finish(command.env("PODIUM_SECRET", "a secret for this benchmark alone"))
            .success()
            .json();
        let case = &entry(&report, "team")["cases"][0];
        assert_eq!(case["usage"].is_null(), flag.is_empty());
        seconds(case, "judged_s")
    };
    let mut ratios = Vec::from_iter((0..PAIRS).map(|_| judged("--reveal") / judged("")));
    ratios.sort_by(f64::total_cmp);
    // For 200 pairs, these order statistics are a 95% interval of the median.
    let [low, middle, high] = [85, 100, 114].map(|place| 100.0 * (ratios[place] - 1.0));
    println!(
        "usage: collecting it changes the time of a program on all cores by {middle:+.2}% ({low:+.2} to {high:+.2})"
    );
}

fn ties() {
    let workspace = Workspace::new();
    workspace.write("a.c", storms_program(&[]));
    workspace.write("b.c", storms_program(&[]));
    let arguments = workspace
        .run("gen storms --cells 3000 --storms 2 --particles 1000")
        .success()
        .stdout;
    let is_tied = |_: &u32| {
        let report = workspace
            .run(&format!(
                "judge storms a.c b.c --variants none --json -- {arguments}"
            ))
            .success()
            .json();
        entry(&report, "a.c")["rank"] == entry(&report, "b.c")["rank"]
    };
    println!(
        "ties: one program entered twice ties in {} of 20 trials",
        (0..20).filter(is_tied).count()
    );
}

fn main() {
    clock();
    cost_of_a_run();
    cost_of_a_second();
    cost_of_usage();
    ties();
}
