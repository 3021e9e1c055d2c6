//! Judging goes on after a failure, and the report shows all that it found.

use serde_json::Value;

use crate::common::{Workspace, entry, storms_program, storms_program_between};

fn workspace(more_settings: &str) -> Workspace {
    let workspace = Workspace::new();
    let suite = r#"
        [problems.storms.suites.quick]
        checks = ["smoothing", "high-end", "left-end", "borders-2", "one-cell", "slope", "tie"]
        cases = ["tiny", "other"]
        [problems.storms.cases]
        tiny.generate = "--cells 500 --storms 2 --particles 50"
        other.generate = "--cells 600 --storms 2 --particles 50"
    "#;
    workspace.write("judge.toml", format!("{more_settings}\n{suite}"));
    workspace
}

fn verdicts(report: &Value, name: &str) -> String {
    let cases = entry(report, name)["cases"].as_array().unwrap().iter();
    let each = cases.map(|case| format!("{}={}", case["case"], case["verdict"]).replace('"', ""));
    Vec::from_iter(each).join(" ").replace("=accepted", "")
}

#[test]
fn every_check_is_listed_and_the_smallest_failure_is_explained() {
    let workspace = workspace("");
    let minus_one = storms_program(&[("Peak best = {0,", "Peak best = {-1,")]);
    let crash = storms_program_between(
        "int size = atoi(argv[1]); if (size < 41 || size == 500) abort()",
        "",
    );
    let programs = [("minus-one.c", minus_one), ("crash.c", crash)];
    let report = workspace.judge(&programs, "").exits(1).json();
    assert_eq!(
        verdicts(&report, "minus-one.c"),
        "one-cell=wrong-answer slope=wrong-answer smoothing tie high-end left-end borders-2 tiny other"
    );
    let wrong = entry(&report, "minus-one.c");
    assert!(
        ["rank", "speedup", "time_s"]
            .iter()
            .all(|key| wrong[key].is_null())
    );
    assert!(
        wrong["cases"][7]["judged_s"].is_f64()
            && wrong["repeat"].as_str().unwrap().ends_with("one-cell")
    );
    assert!(verdicts(&report, "crash.c").ends_with("tiny=runtime-error other"));
    assert_eq!(
        [&report["cases"][0]["group"], &report["cases"][2]["group"]],
        ["edge", "core"]
    );

    let text = workspace
        .run("judge storms minus-one.c crash.c --variants none --runs 1")
        .stdout;
    for said in [
        "minus-one.c: 5 of 7 checks passed",
        "slope (edge): wrong-answer: a slope has no peak",
        "wrong-answer: case one-cell (the smallest layer): token 1",
        "not ranked: it fails another case",
        "one-cell, slope (edge): runtime-error: it was killed by SIGABRT",
        "runtime-error: case one-cell: it was killed by SIGABRT",
    ] {
        assert!(text.contains(said), "no {said:?} in\n{text}");
    }

    let report = workspace
        .judge(&programs[..1], "--fail-fast")
        .exits(1)
        .json();
    assert_eq!(verdicts(&report, "minus-one.c"), "one-cell=wrong-answer");
}

#[test]
fn a_program_that_hangs_is_given_up_only_if_it_passes_nothing() {
    let workspace = workspace("patience = { times_reference = 1, at_least = 3 }");
    let programs = [
        ("always.c", storms_program_between("sleep(60)", "")),
        (
            "rarely.c",
            storms_program_between("if (atoi(argv[1]) < 21) sleep(60)", ""),
        ),
    ];
    let report = workspace.judge(&programs, "").exits(1).json();
    let always = verdicts(&report, "always.c");
    assert!(
        always.ends_with("left-end=time-limit borders-2=skipped"),
        "{always}"
    );
    let messages = entry(&report, "always.c")["cases"].to_string();
    assert_eq!(
        messages.matches("did not finish in 3.0 s").count(),
        1,
        "{messages}"
    );
    assert_eq!(
        verdicts(&report, "rarely.c"),
        "one-cell=time-limit slope=time-limit smoothing tie high-end left-end borders-2 tiny other"
    );
}
