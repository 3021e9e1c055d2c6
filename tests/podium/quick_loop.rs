//! A student's failure shows before anything else is done, and landmarks are not timed anew each time.

use crate::common::{Workspace, assert_verdict, entry, finish, storms_program};

#[test]
fn a_compile_error_is_reported_without_preparing_a_case() {
    let workspace = Workspace::new();
    workspace.write("bad.c", "int main() {\n return oops;\n}");
    let run = workspace.run("judge storms bad.c --json --points").exits(1);
    let last = run.stderr.lines().last().unwrap();
    assert!(
        last.contains("bad.c:2") && last.contains("oops"),
        "{}",
        run.stderr
    );
    assert!(!workspace.cache().join("cases").exists());
    let report = run.json();
    assert_verdict(&report, "bad.c", "compile-error", "oops");
    assert_eq!(entry(&report, "bad.c")["score"]["points"], 0.0);
    assert!(report["cases"].as_array().unwrap().len() > 20);
    let unknown = workspace.run("judge storms bad.c --suite huge").exits(2);
    assert!(unknown.stderr.contains("there is no suite `huge`"));
}

#[test]
fn a_failed_check_is_named_before_any_variant_runs() {
    let workspace = Workspace::with_tiny_suite("");
    workspace.write("wrong.c", storms_program(&[("]) / 3;", "]) / 4;")]));
    let run = workspace
        .run("judge storms wrong.c --variants tuned --runs 1")
        .exits(1);
    let place = |text| run.stderr.find(text).expect(text);
    assert!(place("wrong.c: wrong-answer: case smoothing") < place("checking tuned"));
    let stopped = workspace.run("judge storms wrong.c --fail-fast").exits(1);
    assert!(!stopped.stderr.contains("timing"), "{}", stopped.stderr);
}

#[test]
fn a_landmarks_earlier_time_counts_only_after_a_new_run_has_confirmed_it() {
    let workspace = Workspace::new();
    for (name, seconds) in [("seq.sh", "8"), ("fast.sh", "$PACE"), ("mine.sh", "4")] {
        workspace.write(
            name,
            format!("#!/bin/sh\necho Time: {seconds}; echo Result: 1\n"),
        );
    }
    workspace.write(
        "judge.toml",
        "clock = 'reported'\ntoolchains.executable.pass_env = ['PACE']\n[problems.one]\nreference = 'seq.sh'\n\
         variants.fast = 'fast.sh'\ncases.only.args = '1'\nsuites.quick.budget = 600",
    );
    // The variant's time, and whether that is from the cache.
    let fast = |pace: &str, flags: &str| {
        let mut command = workspace.command(&format!("judge one mine.sh --json {flags}"));
        let report = finish(command.env("PACE", pace)).success().json();
        assert!(entry(&report, "mine.sh")["cases"][0]["cached_at"].is_null());
        let case = &entry(&report, "fast")["cases"][0];
        (
            case["reported_s"].as_f64().unwrap(),
            case["cached_at"].is_string(),
        )
    };
    assert_eq!(fast("2", ""), (2.0, false));
    assert_eq!(fast("2.06", ""), (2.0, true));
    assert_eq!(fast("2.5", ""), (2.5, false));
    assert_eq!(fast("2.5", ""), (2.5, true));
    for flags in ["--fresh", "--runs 2", "--min-speedup 1", "--points"] {
        assert_eq!(fast("2.55", flags), (2.55, false), "{flags}");
    }
}
