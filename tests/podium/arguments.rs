//! Problems whose programs take only arguments, or write their answers to files.

use crate::common::{Workspace, assert_verdict, entry, finish, have_program};

/// A workspace with the problem `mine`, and a shell script for each name and body.
fn course(settings: &str, scripts: &[(&str, &str)]) -> Workspace {
    let workspace = Workspace::new();
    let settings = format!("[problems.mine]\nreference = 'reference'\n{settings}");
    workspace.write("judge.toml", settings);
    for (name, body) in scripts {
        workspace.write(name, format!("#!/bin/sh\n{body}\n"));
    }
    workspace
}

#[test]
fn an_answer_in_a_file_is_compared_by_the_problems_rule() {
    let writing = |text: &str| format!("printf '{text}' >\"${{2#--to=}}\"");
    let right = writing("1,2.50\\n3,4.00\\n");
    let scripts = [
        ("reference", &*right),
        ("near", &writing("1, 2.51\\r\\n3, 4\\r\\n")),
        ("far", &writing("1,2.50\\n3,4.20\\n")),
        ("short", &writing("")),
        ("printer", "echo Result: 1,2.50 3,4.00"),
        ("pipe", "mkfifo output.csv"),
        ("failing", &format!("{right}; exit 1")),
        ("early", &format!("echo Result: 1; sleep 0.3; {right}")),
    ];
    let settings = "tolerance.absolute = 0.1\ncases.only.args = '7 --to={output}.csv'";
    let workspace = course(settings, &scripts);
    let line = "judge mine near far short printer pipe failing early --runs 1 --json --sandbox";
    for sandbox in ["full", "partial"] {
        let report = workspace.run(&format!("{line} {sandbox}")).exits(1).json();
        for (name, verdict, said) in [
            ("near", "accepted", ""),
            ("far", "wrong-answer", "line 2 of its file, token 2"),
            ("short", "bad-output", "0 tokens instead of 4"),
            ("printer", "bad-output", "its answer to `output.csv`"),
            ("pipe", "bad-output", "its answer to `output.csv`"),
            ("failing", "runtime-error", "status 1"),
        ] {
            assert_verdict(&report, name, verdict, said);
        }
        assert_eq!(entry(&report, "near")["bit_exact"], false);
        assert_eq!(entry(&report, "near")["flags"], serde_json::json!([]));
        assert_eq!(entry(&report, "early")["bit_exact"], true);
        assert!(entry(&report, "early")["time_s"].as_f64().unwrap() >= 0.3);
    }
}

#[test]
fn an_answer_may_have_a_fixed_file_name_or_another_label() {
    let scripts = [
        (
            "reference",
            "echo 7 >state.dat; echo 'Sum of all:' 7; echo Result: 1",
        ),
        ("right", "echo 7 >state.dat; echo 'Sum of all:' 7"),
        (
            "wrong",
            "echo 8 >state.dat; echo 'Sum of all:' 8; echo Result: 1",
        ),
        ("silent", "echo Result: 1"),
    ];
    for (key, lack) in [
        ("answer_file = 'state.dat'", "its answer to `state.dat`"),
        (
            "result_label = 'Sum of all:'",
            "no line that starts with Sum of all:",
        ),
    ] {
        let workspace = course(&format!("{key}\ncases.only.args = '7'"), &scripts);
        let report = workspace
            .run("judge mine right wrong silent --runs 1 --json")
            .exits(1)
            .json();
        assert_verdict(&report, "right", "accepted", "");
        assert_eq!(entry(&report, "right")["flags"], serde_json::json!([]));
        assert_verdict(&report, "wrong", "wrong-answer", "expected `7`, got `8`");
        assert_verdict(&report, "silent", "bad-output", lack);
    }
    for (settings, cause) in [
        ("answer_file = '../state.dat'", "judge.toml:3"),
        ("result_label = ''", "judge.toml:3"),
        ("cases.only.args = '7'", "set `result_label`"),
        ("cases.only.args = '< 7'", "no shell runs it"),
    ] {
        let settings = format!("{settings}\ncases.other.args = '< 8'");
        course(&settings, &[("reference", "echo 7")])
            .run("judge mine")
            .refused(cause);
    }
}

#[test]
fn a_reference_with_mpi_runs_on_the_ranks_that_the_settings_name() {
    if !have_program("mpirun") {
        return;
    }
    let code = "#include <mpi.h>\n#include <stdio.h>\nint main(int n, char **v) { int rank, size; MPI_Init(&n, &v);\n\
        MPI_Comm_rank(MPI_COMM_WORLD, &rank); MPI_Comm_size(MPI_COMM_WORLD, &size);\n\
        if (!rank) printf(\"Result: %d\\n\", size); return MPI_Finalize(); }";
    for (key, ranks, warns) in [("", 2, true), ("reference_ranks = 1", 1, false)] {
        let cases =
            "cases.usual.args = '1'\ncases.wide = { kind = 'check', args = '1', threads = 3 }";
        let workspace = course(&format!("{key}\n{cases}\n[toolchains.mpi]\nranks = 2"), &[]);
        workspace.write("reference/main.c", code);
        let listed = workspace.run("list mine --answers").success();
        let expected = format!("usual\tResult: {ranks}");
        assert!(
            listed.stdout.contains(&expected) && listed.stdout.contains("wide\tResult: 3"),
            "{listed:?}"
        );
        let judged = workspace.run("judge mine --runs 1").success();
        assert_eq!(
            judged.stderr.contains("`reference_ranks`"),
            warns,
            "{judged:?}"
        );
    }
}

#[test]
fn a_validator_gets_both_files() {
    let check = "[ \"$(sort \"$2\")\" = \"$(sort)\" ] && exit 42; exit 43";
    let scripts = [
        ("reference", "printf 'a\\nb\\n' >$1"),
        ("turned", "printf 'b\\na\\n' >$1"),
        ("wrong", "printf 'a\\nc\\n' >$1"),
        ("check", check),
    ];
    let workspace = course("validator = 'check'\ncases.a.args = '{output}'", &scripts);
    let report = workspace
        .run("judge mine turned wrong --runs 1 --json")
        .json();
    assert_verdict(&report, "turned", "accepted", "");
    assert_verdict(&report, "wrong", "wrong-answer", "validator");
}

#[test]
fn drawn_arguments_are_hidden_and_defeat_a_table_of_answers() {
    let generated = "generator = 'make'\ngenerator_prints = 'Arguments'\ncases.a.generate = '5'";
    for settings in [
        "cases.a.args = '5 \"a b\" {seed}'",
        generated,
        &format!("{generated}\ncases.a.args = '{{arguments}}'"),
    ] {
        let scripts = [
            ("make", "printf '%s \"a b\"\\r\\n%s\\r\\n' $1 $3"),
            ("reference", "echo Result: $#, $1, $2, $3"),
            ("table", "echo Result: 3, 5, a b, 1; echo \"got $3\" >&2"),
        ];
        let workspace = course(settings, &scripts);
        let line = "judge mine table --runs 1 --json";
        workspace.run(line).success();
        let hidden = |flags| {
            let mut judge = workspace.command(&format!("{line} {flags}"));
            finish(judge.env("PODIUM_SECRET", "s")).exits(1)
        };
        let revealed = hidden("--reveal").json();
        let input = entry(&revealed, "table")["input"].as_str().unwrap();
        let seed = input.strip_prefix("5 'a b' ").unwrap();
        let concealed = hidden("");
        assert!(seed.len() > 4 && !format!("{concealed:?}").contains(seed));
        assert_eq!(concealed.json()["cases"][0]["hidden"], true);
    }
}

#[test]
fn a_misused_placeholder_or_key_is_refused_with_its_line() {
    let arguments = "\ngenerator = 'make'\ngenerator_prints = 'arguments'";
    for (settings, cause) in [
        ("cases.a.args = '{sead}'", "no placeholder {sead}"),
        ("cases.a.args = '{input}'", "goes with `generate`"),
        ("cases.a.args = '{output} {output}'", "only once"),
        ("cases.a.args = 'out/{output}'", "no folder may come"),
        ("cases.a.args = '{output}/a'", "only an ending"),
        (
            &format!("cases.a = {{ generate = '', args = '1' }}{arguments}"),
            "put {arguments}",
        ),
        ("mark = 'now'\ncases.a.args = '1'", "goes with start"),
    ] {
        let refusal = course(settings, &[]).run("judge mine");
        assert!(refusal.stderr.contains("judge.toml:3:"), "{refusal:?}");
        refusal.refused(cause);
    }
    let scripts = [("reference", "echo Result: $1")];
    let answers = course("cases.a.args = '{{a}}'", &scripts).run("list mine --answers");
    assert!(answers.success().stdout.contains(" {a}"));
}
