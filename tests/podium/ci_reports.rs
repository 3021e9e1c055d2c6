//! `podium judge` in CI: `--report`, `--min-speedup` and GitHub's log.

use crate::common::pages::Browser;
use crate::common::{Finished, Workspace, finish, storms_program, storms_program_between};
use serde_json::Value;

const QUICKLY: &str = "--variants none --runs 1";
const HOSTILE_NAME: &str = "::error::<img src=x>##[error]`|&.c";
const HOSTILE_OUTPUT: &str = r#"fputs("::error::forged\n  ::add-mask::1\r::warning::x\na ##[error]forged\n```\n]]><script>alert(1)</script>\033[2J\1\n", stderr); exit(1)"#;

fn workspace(settings: &str) -> Workspace {
    let workspace = Workspace::with_tiny_suite(settings);
    workspace.write("good.c", storms_program(&[]));
    workspace.write(HOSTILE_NAME, storms_program_between(HOSTILE_OUTPUT, ""));
    workspace
}

/// Each test of a JUnit file as `suite/name`, with the tag and text of its child.
fn junit_tests(xml: &str) -> Vec<(String, String, String)> {
    let document = roxmltree::Document::parse(xml).unwrap();
    let tests = document
        .descendants()
        .filter(|node| node.has_tag_name("testcase"));
    let describe = |test: roxmltree::Node| {
        let [suite, name] = ["classname", "name"].map(|key| test.attribute(key).unwrap());
        let child = test.first_element_child();
        let tag = child.map_or("", |child| child.tag_name().name());
        (
            format!("{suite}/{name}"),
            tag.to_owned(),
            child
                .and_then(|child| child.text())
                .unwrap_or("")
                .to_owned(),
        )
    };
    tests.map(describe).collect()
}

#[test]
fn reports_tell_of_each_case_and_keep_a_programs_words_as_text() {
    let workspace = workspace("");
    let reports = "--report junit=out/r.xml --report markdown=out/r.md --report HTML=out/r.html";
    workspace
        .run(&format!(
            "judge storms good.c '{HOSTILE_NAME}' {QUICKLY} {reports}"
        ))
        .exits(1);

    let tests = junit_tests(&workspace.read("out/r.xml"));
    let outline = Vec::from_iter(
        tests
            .iter()
            .map(|(name, tag, _)| format!("{} {tag}", name.replace(HOSTILE_NAME, "bad"))),
    );
    let expected = [
        "storms: good.c/build ",
        "storms: good.c/check smoothing ",
        "storms: good.c/case tiny system-out",
        "storms: bad/build ",
        "storms: bad/check smoothing failure",
        "storms: bad/case tiny failure",
    ];
    assert_eq!(outline, expected);
    assert!(
        tests[2].2.contains("speedup")
            && tests[4]
                .2
                .contains("]]><script>alert(1)</script>\\x1b[2J\\x01")
    );

    let markdown = workspace.read("out/r.md");
    let events = Vec::from_iter(pulldown_cmark::Parser::new_ext(
        &markdown,
        pulldown_cmark::Options::ENABLE_TABLES,
    ));
    use pulldown_cmark::Event::{Code, Html, InlineHtml};
    assert!(
        !events
            .iter()
            .any(|event| matches!(event, Html(_) | InlineHtml(_))),
        "{markdown}"
    );
    assert!(
        events.contains(&Code(HOSTILE_NAME.into())) && markdown.contains("alert(1)"),
        "{markdown}"
    );

    if let Some(browser) = Browser::find() {
        let text = browser.look(&workspace.path("out/r.html")).text;
        for expected in [
            HOSTILE_NAME,
            "<script>alert(1)",
            "runtime-error",
            "1 of 1 check passed",
        ] {
            assert!(text.contains(expected), "no {expected} in {text}");
        }
    }
}

#[test]
fn min_speedup_sets_the_exit_status() {
    let workspace = workspace("");
    let judge = |flags: &str| {
        workspace.run(&format!(
            "judge storms {QUICKLY} --report junit=r.xml {flags}"
        ))
    };
    let last_test = || junit_tests(&workspace.read("r.xml")).pop().unwrap();
    judge("good.c --min-speedup 0.00001").success();
    assert_eq!(last_test().1, "system-out");
    let slow = judge("good.c --min-speedup 5000x --json").exits(1);
    assert!(
        slow.stderr.contains("good.c: its speedup of")
            && slow.stderr.contains("below the required 5000×")
    );
    assert_eq!(
        crate::common::entry(&slow.json(), "good.c")["verdict"],
        "accepted"
    );
    assert_eq!(
        (last_test().0.as_str(), last_test().1.as_str()),
        ("storms: good.c/speedup", "failure")
    );
    judge("--min-speedup 1").success();
    judge("--min-speedup 1.01").exits(1);
    assert!(
        judge("good.c --case smoothing --min-speedup 1")
            .exits(1)
            .stderr
            .contains("no ranked case")
    );
}

#[test]
fn gradescope_gets_the_correctness_points_and_never_a_zero_for_our_fault() {
    let rubric = "[grading.storms]\ncorrectness = { checks = 10, quick = 25 }\n\
                  [toolchains.absent]\nlike = \"c\"\nneeds = [\"no-such-compiler\"]\ndetect = { extensions = [\"absent\"] }";
    let workspace = workspace(rubric);
    workspace.write(
        "late-fault.c",
        storms_program_between("if (atoi(argv[1]) == 500) exit(1)", ""),
    );
    let results = |words: &str, code| -> Value {
        workspace
            .run(&format!(
                "judge storms {words} {QUICKLY} --report gradescope=results.json"
            ))
            .exits(code);
        serde_json::from_str(&workspace.read("results.json")).unwrap()
    };
    let good = results("good.c", 0);
    assert_eq!(good["score"], 35.0);
    assert!(!good.to_string().contains("peedup"), "{good:#}");
    assert_eq!(results("late-fault.c", 1)["score"], 10.0);
    let slow = results("good.c --min-speedup 5000", 1);
    assert!(
        slow["score"] == 10.0 && slow["leaderboard"][0]["value"].is_f64(),
        "{slow:#}"
    );
    let bad = results(&format!("'{HOSTILE_NAME}'"), 1);
    assert!(
        bad["score"] == 0.0 && bad["tests"][1]["status"] == "failed",
        "{bad:#}"
    );
    assert!(bad["output_format"] == "text" && bad["test_output_format"] == "text");
    assert_eq!(results("good.c --toolchain absent", 3).get("score"), None);
}

#[test]
fn a_report_that_cannot_be_written_is_refused_before_judging() {
    let workspace = workspace("");
    workspace.write("week1.toml", "");
    for (flags, cause) in [
        ("--report junit", "as in junit=report.xml"),
        ("--report pdf=a.pdf", "expected junit, markdown"),
        ("--report html=good.c", "podium reads this file"),
        ("--report html=judge.toml", "podium reads this file"),
        (
            "--config week1.toml --report html=week1.toml",
            "podium reads this file",
        ),
        ("--scale 2 --plot good.c", "podium reads this file"),
        ("--scale 2 --plot .", "this is a folder"),
        ("--report html=.", "this is a folder"),
        ("--report html=good.c/a.html", "cannot write it"),
        ("good.c --report gradescope=a.json", "exactly one"),
        ("--min-speedup 0", "a positive number"),
        ("--min-speedup nan", "a positive number"),
    ] {
        let refusal = workspace.run(&format!("judge storms good.c {flags}"));
        assert!(!refusal.stderr.contains("building"));
        refusal.refused(cause);
    }
}

fn on_github(workspace: &Workspace, line: &str) -> Finished {
    let mut command = workspace.command(line);
    command
        .env("GITHUB_ACTIONS", "true")
        .env("GITHUB_WORKSPACE", workspace.path(""));
    finish(command.env("GITHUB_STEP_SUMMARY", workspace.path("summary.md")))
}

/// Every line that a runner would obey if it missed the pause.
fn commands(log: &str) -> Vec<&str> {
    let is_command = |line: &&str| line.trim_start().starts_with("::") || line.contains("##[");
    log.split(['\r', '\n']).filter(is_command).collect()
}

#[test]
fn on_github_only_podium_gives_commands() {
    let workspace = workspace("");
    workspace.write("summary.md", "earlier");
    workspace.write(
        "project/src/a,b.c",
        "int main(void) {\n  return missing;\n}\n",
    );
    workspace.write(
        "spy.c",
        storms_program_between(r#"if (getenv("GITHUB_STEP_SUMMARY")) exit(1)"#, ""),
    );
    let line = format!("judge storms spy.c project '{HOSTILE_NAME}' {QUICKLY}");
    let (text, json) = (
        on_github(&workspace, &line).exits(1),
        on_github(&workspace, &format!("{line} --json")).exits(1),
    );
    let output = crate::common::entry(&json.json(), HOSTILE_NAME)["output"].clone();
    assert!(output.as_str().unwrap().contains("a ##[error]forged"));
    assert!(text.stdout.contains("error]forged"));

    let mut tokens = Vec::new();
    for (ours, other) in [(&text.stdout, &text.stderr), (&json.stderr, &json.stdout)] {
        assert_eq!(commands(other), [""; 0]);
        let mut given = commands(ours);
        // A busy machine can earn a program a flag.
        given.retain(|command| !command.starts_with("::warning title=spy.c"));
        let [pause, resume, notice, compiler, crash] = given[..] else {
            panic!("{ours}")
        };
        let token = pause.strip_prefix("::stop-commands::").unwrap();
        assert!(ours.starts_with(pause) && resume == format!("::{token}::"));
        assert!(
            notice.starts_with("::notice title=spy.c%3A storms::accepted"),
            "{notice}"
        );
        let blamed = "::error title=project%3A compile-error,file=project/src/a%2Cb.c,line=2::";
        assert!(compiler.starts_with(blamed), "{compiler}");
        assert!(
            crash.starts_with("::error title=") && crash.contains("%0A") && !crash.contains("##["),
            "{crash}"
        );
        tokens.push(token);
    }
    assert_ne!(tokens[0], tokens[1]);
    let summary = workspace.read("summary.md");
    assert!(
        summary.starts_with("earlier\n## `storms`") && summary.contains("| `spy.c` | accepted |"),
        "{summary}"
    );

    let refused = on_github(&workspace, "judge storms '##[error]missing.c'").exits(2);
    assert_eq!(
        (
            commands(&refused.stdout).len(),
            commands(&refused.stderr).len()
        ),
        (2, 0)
    );
}
