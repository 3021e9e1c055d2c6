//! Files that an editor or a spreadsheet did not save as UTF-8.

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

fn utf16(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn judge_toml_is_read_in_any_one_encoding() {
    let workspace = Workspace::new();
    workspace.write("a.c", "");
    let settings = "# año\r\n[problems.mine]\r\nreference = 'a.c'\r\nabout = 'Práctica de José'\r\ncases.a.args = ''\r\n";
    for saved in [latin1(settings), utf16(&format!("\u{feff}{settings}"))] {
        workspace.write("judge.toml", saved);
        let listed = workspace.run("list").success().stdout;
        assert!(listed.contains("Práctica de José"), "{listed}");
    }
    workspace.write("judge.toml", utf16(settings));
    workspace
        .run("list")
        .refused("judge.toml:1: the file is UTF-16 without a byte-order mark");
}

#[test]
fn judge_toml_may_mix_encodings_only_if_no_name_would_be_garbled() {
    let workspace = Workspace::new();
    let with_latin1_comment = |start: &str| [start.as_bytes(), &latin1("# año\n")].concat();
    workspace.write(
        "judge.toml",
        with_latin1_comment("teams.red = ['a'] # José\n"),
    );
    workspace.run("list").success();
    for start in ["teams.red = ['José']\n", "teams.'añil' = ['a']\n"] {
        workspace.write("judge.toml", with_latin1_comment(start));
        workspace
            .run("list")
            .refused("judge.toml:2: this line is not UTF-8");
    }
}

#[test]
fn a_roster_from_excel_keeps_its_names() {
    let roster = "name\temail\r\nJoão Conceição\tj@example.edu\r\n";
    for saved in [latin1(roster), utf16(&format!("\u{feff}{roster}"))] {
        let workspace = Workspace::new();
        workspace.write("judge.toml", "");
        workspace.write("class.txt", saved);
        workspace.run("roster import class.txt").success();
        let listed = workspace.run("roster list").success().stdout;
        assert!(listed.contains("João Conceição"), "{listed}");
    }
}
