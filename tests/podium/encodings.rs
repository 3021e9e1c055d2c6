//! Comments that an editor saved in Latin-1.

use std::fs;

use crate::common::{Workspace, assert_verdict};

fn latin1(text: &str) -> Vec<u8> {
    text.chars().map(|letter| letter as u8).collect()
}

#[test]
fn a_jobs_comments_change_nothing_for_the_variants_or_the_starters() {
    let progpow = format!(
        "header {}\nstart 0\nattempts 3\ntarget ffffffffffffffff",
        "0".repeat(64)
    );
    let clanboss = format!("boss 150\nturns 3{}", "\nother 200 201 0 0".repeat(5));
    for (problem, words, job) in [
        ("deti", "job", "tag a\nstart 0\nattempts 99\nbits 1"),
        ("progpow", "0 64 job", &progpow),
        ("clanboss", "job", &clanboss),
    ] {
        let workspace = Workspace::new();
        let solve = || workspace.run(&format!("solve {problem} --variant seq {words}"));
        workspace.write("job", job);
        let expected = solve().result();
        workspace.write(
            "job",
            latin1(&format!("# pr\u{e1}ctica\r\n{job} # a\u{f1}o\n")),
        );
        assert_eq!(solve().result(), expected);

        for toolchain in ["c", "rust"] {
            workspace
                .run(&format!(
                    "new {problem} {toolchain} --toolchain {toolchain}"
                ))
                .success();
        }
        let line = format!("judge {problem} c rust --variants none --runs 1 --json -- {words}");
        let report = workspace.run(&line).json();
        assert_verdict(&report, "c", "accepted", "");
        assert_verdict(&report, "rust", "accepted", "");

        workspace.write(
            "job",
            latin1(&format!("\n{}", job.replacen('\n', "\u{e1}\n", 1))),
        );
        solve().refused("job:2: ");
    }
}

#[test]
fn a_courses_starter_and_statement_are_handed_out_as_utf8() {
    let workspace = Workspace::new();
    let (starter, statement) = ("/* Jos\u{e9} */\nint main(void) {}\n", "# Pr\u{e1}ctica\n");
    workspace.write("start.c", latin1(starter));
    workspace.write("task.md", latin1(statement));
    workspace.write(
        "judge.toml",
        "[problems.mine]\nreference = 'start.c'\nstarter = 'start.c'\nstatement = 'task.md'\ncases.a.args = ''",
    );
    workspace.run("new mine work").success();
    assert_eq!(workspace.read("work/main.c"), starter);
    assert_eq!(workspace.read("work/statement.md"), statement);
    fs::copy(workspace.path("start.c"), workspace.path("other.c")).unwrap();
    workspace.run("similar mine work other.c").success();
}

#[test]
fn judge_toml_may_have_latin1_in_its_comments_alone() {
    let workspace = Workspace::new();
    let comments = "# a\u{f1}o\r\n[teams] # \u{e9}\r\nred = [ # \u{e9}\r\n'a']\r\n";
    workspace.write("judge.toml", latin1(comments));
    workspace.run("list").success();
    for line in [
        "blue = ['Jos\u{e9}']",
        "'a\u{f1}il' = ['b']",
        "[grading.storms.students.'Jos\u{e9}']",
    ] {
        workspace.write("judge.toml", latin1(&format!("{comments}{line}")));
        workspace
            .run("list")
            .refused("judge.toml:5: this line is not UTF-8");
    }
}
