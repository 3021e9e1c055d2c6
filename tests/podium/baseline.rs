//! `--baseline` and `--max-slowdown`. The programs report fixed times, so no clock bears on a test.

use serde_json::{Value, json};

use crate::common::{Workspace, entry, finish, have_program};

fn script(seconds: &str) -> String {
    format!("#!/bin/sh\necho Time: {seconds}; echo Result: 1\n")
}

fn workspace() -> Workspace {
    let workspace = Workspace::new();
    workspace.write("seq.sh", script("8"));
    workspace.write(
        "judge.toml",
        "clock = 'reported'\n[problems.one]\nreference = 'seq.sh'\n\
         cases = { a.args = '1', b.args = '4', c = { kind = 'check', args = '1' } }",
    );
    workspace
}

fn baseline(workspace: &Workspace, program: &str, flags: &str) -> Value {
    let report = workspace.run(&format!("judge one {program} --runs 2 --json {flags}"));
    let report = report.success().json();
    assert_eq!(report["entries"].as_array().unwrap().len(), 2);
    entry(&report, program.rsplit('/').next().unwrap())["baseline"].clone()
}

fn ratio(baseline: &Value) -> f64 {
    (baseline["comparison"]["ratio"].as_f64().unwrap() * 1000.0).round() / 1000.0
}

#[test]
fn every_format_says_how_a_program_compares_with_its_baseline() {
    let workspace = workspace();
    workspace.write("old.sh", script("2"));
    workspace.write("new.sh", script("$1"));
    workspace.write("slow.sh", script("2.5"));
    // Half the time on one case and twice on the other.
    let even = baseline(&workspace, "new.sh", "--baseline old.sh");
    assert_eq!(
        (ratio(&even), &even["comparison"]["change"]),
        (1.0, &json!("no-difference"))
    );
    assert_eq!(
        [&even["cases"][0]["change"], &even["cases"][1]["change"]],
        ["faster", "slower"]
    );

    let reports = "--report html=r.html --report markdown=r.md --report junit=r.xml";
    let line = format!("judge one slow.sh --runs 2 --baseline old.sh {reports} --max-slowdown");
    let run = workspace.run(&format!("{line} 10%")).exits(1);
    let said = "It is slower than the baseline: it takes 1.25× as long (95% interval 1.25–1.25, from 4 pairs of runs).";
    for text in [run.stdout, workspace.read("r.html"), workspace.read("r.md")] {
        assert!(text.contains(said), "{text}");
    }
    for text in [run.stderr, workspace.read("r.md"), workspace.read("r.xml")] {
        assert!(text.contains("and 1.1× is the most allowed"), "{text}");
    }
    workspace.run(&format!("{line} 1.3")).success();
    for limit in ["5", "0.1", "NaN%", "much"] {
        workspace
            .run(&format!("{line} {limit}"))
            .refused("such as 10%");
    }
    workspace
        .run("judge one slow.sh --max-slowdown 5%")
        .refused("--baseline");
}

#[test]
fn a_broken_baseline_is_named_and_fails_nobody_but_one_that_cannot_run_is_no_pass() {
    let workspace = workspace();
    workspace.write("new.sh", script("2"));
    workspace.write("wrong.sh", script("1").replace("Result: 1", "Result: 2"));
    let line = "judge one new.sh --runs 1 --max-slowdown 5% --baseline";
    let run = workspace.run(&format!("{line} wrong.sh")).success();
    assert!(
        run.stdout
            .contains("not compared with the baseline, whose verdict is wrong-answer")
    );
    workspace.write("old.c", "int main() {}");
    let settings = workspace.read("judge.toml");
    workspace.write(
        "judge.toml",
        format!("toolchains.c.needs = ['no-such-cc']\n{settings}"),
    );
    workspace.run(&format!("{line} old.c")).exits(3);
    workspace
        .run(&format!("{line} absent.c"))
        .refused("--baseline absent.c: there is no such file or folder");
}

#[test]
fn a_revision_gives_the_file_with_its_headers_or_the_whole_folder() {
    if !have_program("git") {
        return;
    }
    let workspace = workspace();
    let git = |line: &str| {
        let line = format!(
            "-C repo -c user.name=a -c user.email=a@example.org -c commit.gpgsign=false {line}"
        );
        finish(&mut workspace.program("git", &line))
            .success()
            .stdout
    };
    let main = "#include <stdio.h>\n#include \"time.h\"\nint main() { puts(\"Time: \" TIME \"\\nResult: 1\"); }";
    workspace.write("repo/my lab/main.c", main);
    workspace.write("repo/my lab/time.h", "#define TIME \"4\"");
    workspace.write(
        "repo/my lab/.gitattributes",
        "* filter=trap\ntime.h export-ignore",
    );
    git("init -q");
    git("add .");
    git("commit -qm first");
    git("tag first");
    git("config filter.trap.smudge false");
    git("config filter.trap.required true");
    workspace.write("repo/my lab/time.h", "#define TIME \"1\"");
    for (program, name) in [("repo/my lab/main.c", "main.c"), ("repo/my lab", "my lab")] {
        let line = format!("judge one '{program}' --runs 1 --json --baseline first");
        let report = workspace.run(&line).success().json();
        let found = &entry(&report, name)["baseline"];
        assert_eq!(
            (ratio(found), &found["comparison"]["change"]),
            (0.25, &json!("faster"))
        );
        assert_eq!(found["commit"], git("rev-parse HEAD").trim());
    }
    workspace.write("first", script("1"));
    workspace.write("repo/new.sh", script("1"));
    workspace.write("repo/new/main.c", main);
    for (flags, cause) in [
        (
            "repo/new.sh --baseline first",
            "both a path and a git revision",
        ),
        (
            "repo/new.sh --baseline HEAD",
            "that commit does not have repo/new.sh",
        ),
        (
            "repo/new --baseline HEAD",
            "that commit does not have repo/new",
        ),
        ("repo/new.sh --baseline HEAD~5", "has no such commit"),
        ("repo/new.sh --baseline=--all", "has no such commit"),
    ] {
        workspace.run(&format!("judge one {flags}")).refused(cause);
    }
}

#[test]
fn a_program_that_is_over_the_budget_still_gets_three_pairs_on_each_case() {
    let workspace = workspace();
    let settings = workspace.read("judge.toml") + "\nsuites.quick.budget = 0.001";
    workspace.write("judge.toml", settings);
    workspace.write("a.sh", script("2") + "sleep 0.01");
    let report = workspace
        .run("judge one a.sh --baseline a.sh --json")
        .success()
        .json();
    assert_eq!(entry(&report, "a.sh")["baseline"]["comparison"]["pairs"], 6);
}
