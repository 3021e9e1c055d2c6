//! One hand-in with several programs: `--target`, and an assignment's parts.

use serde_json::Value;

use crate::common::course::{BROKEN, Course, RIGHT, WRONG};
use crate::common::{Workspace, assert_verdict, entry, have_program, repo};

const MAKEFILE: &str = "help:\n\t@echo choose a target\nclean:\n\trm -f one two\n\
    one: one.c\n\t$(CC) -ffp-contract=off $< -o $@ -lm\n\
    two: two.c\n\t$(CC) -ffp-contract=off $< -o $@ -lm\n\
    ranks: ranks.c\n\tmpicc -ffp-contract=off $< -o $@ -lm\n\
    gpu: gpu.cu\n\tnvcc $< -o $@\n";

const PARTS: &str = r#"
[grading.storms]
correctness = { quick = 30 }
speed = {}
deadline = "2020-01-01"
[grading.storms.parts]
one = { target = "one" }
two = { files = ["two.*"], correctness = { checks = 5, full = 15 } }
"#;

fn write_project(workspace: &Workspace, folder: &str, [one, two]: [&str; 2]) {
    for (name, text) in [("Makefile", MAKEFILE), ("one.c", one), ("two.c", two)] {
        workspace.write(&format!("{folder}/{name}"), text);
    }
}

#[test]
fn a_project_with_several_programs_lists_them_and_target_chooses() {
    if !have_program("make") {
        return;
    }
    let course = Course::new("");
    write_project(&course, "repo", [RIGHT, WRONG]);
    course.write("repo/gpu.cu", "int main() {}");
    course.write("loose/one.c", RIGHT);
    course.write("loose/two.c", WRONG);
    course.write("tree/one/main.c", RIGHT);
    course.write("tree/two/main.c", WRONG);
    let judge = |flags: &str| {
        course
            .run(&format!(
                "judge storms repo loose tree --variants none --json {flags}"
            ))
            .json()
    };
    let report = judge("");
    for (name, listed) in [
        ("repo", "`gpu`, `one`, `ranks`, `two`"),
        ("loose", "`one.c`, `two.c`"),
        ("tree", "`one`, `two`"),
    ] {
        let message = entry(&report, name)["message"].as_str().unwrap();
        assert!(
            message.contains(&format!("{listed}; choose one with --target")),
            "{message}"
        );
    }
    let report = judge("--target one --target two");
    for name in ["repo", "loose", "tree"] {
        assert_verdict(&report, &format!("{name}:one"), "accepted", "");
        let wrong = entry(&report, &format!("{name}:two"));
        assert_ne!(wrong["verdict"], "accepted");
        assert!(
            wrong["repeat"].as_str().unwrap().contains("--target two"),
            "{wrong}"
        );
    }
    // The project's CUDA program does not make its other targets need a GPU.
    assert_eq!(entry(&report, "repo:one")["toolchain"], "make");
    course
        .run("judge storms repo --target=CC=x")
        .refused("one target");
    course
        .run("judge storms repo --part one")
        .refused("has no parts");
}

#[test]
fn a_target_that_uses_mpi_runs_under_mpirun() {
    if !have_program("make") || !have_program("mpicc") {
        return;
    }
    let course = Course::new("");
    write_project(&course, "repo", [RIGHT, RIGHT]);
    course.write(
        "repo/ranks.c",
        include_str!("../../reference/storms/ladder/mpi-1-naive.c"),
    );
    let report = course
        .run("judge storms repo --variants none --json --target ranks --target one")
        .success()
        .json();
    let toolchains = ["repo:ranks", "repo:one"].map(|name| &entry(&report, name)["toolchain"]);
    assert_eq!(toolchains, ["make-mpi", "make"]);
}

#[test]
fn each_part_has_its_verdict_column_and_leaderboard_and_the_grade_is_their_sum() {
    if !have_program("make") {
        return;
    }
    let course = Course::new(PARTS);
    write_project(&course, "class/ann", [RIGHT, RIGHT]);
    write_project(&course, "class/bob", [BROKEN, RIGHT]);
    course.write("class/cy/Makefile", MAKEFILE);
    course.write("class/cy/one.c", RIGHT);
    course.run("grade storms class").exits(1);
    let columns = [
        "points",
        "out_of",
        "verdict",
        "one_points",
        "one_verdict",
        "two_points",
        "two_verdict",
    ];
    assert_eq!(
        course.summary(&columns),
        [
            "ann: 50 50 accepted 30 accepted 20 accepted",
            "bob: 20 50 compile-error 0 compile-error 20 accepted",
            "cy: 30 50 compile-error 30 accepted 0 compile-error",
        ]
    );
    assert!(course.grades()["cy"]["explanation"].contains("no source file that matches `two.*`"));

    let export = |flags: &str| {
        course
            .run(&format!("export storms --format {flags}"))
            .success()
    };
    let book = export("json").json();
    let board = |board: &Value| {
        let entries = board["report"]["entries"].as_array().unwrap();
        (
            board["part"].to_string(),
            entries
                .iter()
                .filter(|entry| entry["built_in"] == false)
                .count(),
        )
    };
    let boards = Vec::from_iter(book["boards"].as_array().unwrap().iter().map(board));
    assert_eq!(
        boards,
        [("\"one\"".to_owned(), 2), ("\"two\"".to_owned(), 2)]
    );
    assert_eq!(export("gradescope --student bob").json()["score"], 20.0);
    for format in ["markdown", "junit", "html --student bob"] {
        let text = export(format).stdout;
        assert!(
            text.contains("one: suite quick") && text.contains("two: suite full"),
            "{text}"
        );
    }

    // At home, the same hand-in gets the same points.
    let flags = "--variants none --points --json --report gradescope=results.json";
    let report = course
        .run(&format!("judge storms class/bob {flags}"))
        .exits(1)
        .json();
    assert_eq!(entry(&report, "bob:two")["total"]["points"], 20.0);
    let results: Value = serde_json::from_str(&course.read("results.json")).unwrap();
    assert_eq!(results["score"], 20.0);
    let report = course
        .run("judge storms class/bob --variants none --json --part two")
        .success()
        .json();
    assert_eq!(entry(&report, "bob:two")["part"], "two");

    // Only the part whose settings change is stale, and only it runs again.
    let stored = course.count("results");
    course.run("grade storms").exits(1);
    assert_eq!(course.count("results"), stored);
    course.configure(&PARTS.replace("target = \"one\"", "target = \"two\""));
    assert!(course.grades()["bob"]["flags"].contains("stale"));
    course.run("grade storms").exits(1);
    assert_eq!(course.count("results"), stored + 3);
    assert_eq!(course.summary(&["points"]), ["ann: 50", "bob: 50", "cy: 0"]);
}

#[test]
fn a_part_that_cannot_run_here_leaves_no_total_and_the_penalty_comes_off_the_sum() {
    let parts =
        "[grading.storms.parts]\nfirst.folder = 'a'\nsecond = { folder = 'b', toolchain = 'rare' }";
    let settings = |needs| {
        format!(
            "[toolchains.rare]\nlike = 'c'\nneeds = ['{needs}']\n[grading.storms]\nspeed = {{}}\n{parts}"
        )
    };
    let course = Course::new(&settings("no-such-compiler"));
    let inner = crate::common::course::zip(&[
        ("a/main.c", RIGHT.as_bytes()),
        ("b/main.c", RIGHT.as_bytes()),
    ]);
    course.write("class/ann_LATE_7_1_work.zip", inner);
    course.run("grade storms class").exits(3);
    let columns = ["points", "first_points", "second_points", "second_verdict"];
    assert_eq!(course.summary(&columns), ["ann: - 60 - skipped"]);
    course.configure(&settings("cc"));
    course.run("grade storms").success();
    assert_eq!(course.summary(&columns), ["ann: 108 60 60 accepted"]);
}

#[test]
fn a_parts_folder_is_found_when_it_is_alone_or_lies_deeper() {
    let course = Course::new(
        "[grading.storms]\nspeed = {}\n[grading.storms.parts]\na.folder = 'a'\nb.folder = 'b'",
    );
    for path in ["ann/b/main.c", "bob/lab/a/main.c", "bob/lab/b/main.c"] {
        course.write(&format!("class/{path}"), RIGHT);
    }
    course.write("class/bob/report.pdf", "%PDF");
    let lone = crate::common::course::zip(&[("lab/a/main.c", RIGHT.as_bytes())]);
    course.write("class/cy.zip", lone);
    course.run("grade storms class").exits(1);
    assert_eq!(
        course.summary(&["a_points", "b_points"]),
        ["ann: 0 60", "bob: 60 60", "cy: 60 0"]
    );
    for path in ["class/ann", "class/ann/b"] {
        course
            .run(&format!("judge storms {path} --part b --variants none"))
            .success();
    }
}

#[test]
fn one_program_does_not_earn_the_points_of_another_toolchains_part() {
    let course = Course::new(
        "[grading.storms]\nspeed = {}\n[grading.storms.parts]\nseq.toolchain = 'c'\nomp.toolchain = 'openmp'",
    );
    course.write("class/ann/one.c", RIGHT);
    course.write("class/bob/one.c", RIGHT);
    course.write("class/bob/two.c", format!("#include <omp.h>\n{RIGHT}"));
    course.run("grade storms class").exits(1);
    assert_eq!(
        course.summary(&["seq_points", "omp_points"]),
        ["ann: 60 0", "bob: 60 60"]
    );
}

#[test]
fn a_part_that_is_still_the_starter_is_named() {
    let course = Course::new(
        "[grading.storms]\nspeed = {}\n[grading.storms.parts]\none.target = 'one'\ntwo.files = ['two.c']",
    );
    course.write("class/ann/one.c", format!("int own;\n{RIGHT}"));
    course.write(
        "class/ann/two.c",
        std::fs::read(repo("reference/storms/starter.c")).unwrap(),
    );
    for name in ["one", "two"] {
        course.write(&format!("class/bob/{name}.c"), format!("int own;\n{RIGHT}"));
    }
    let said = course.run("grade storms class").success().stderr;
    assert!(
        said.contains("graded like any other: ann (part two)\n"),
        "{said}"
    );
}

#[test]
fn a_part_that_cannot_work_is_refused_with_its_line() {
    let course = Course::new("");
    for (keys, cause) in [
        (
            "omp = { toolchain = 'openmp', target = 'x' }",
            "has no targets",
        ),
        ("omp.target = '-f'", "one target"),
        ("omp.folder = '../x'", "inside the hand-in"),
        ("omp.files = []", "the list is empty"),
        ("omp.toolchain = 'opnemp'", "openmp"),
        ("omp.suite = 'none'", "no suite"),
        ("'My Part' = {}", "small letters"),
        ("omp.taget = 'x'", "taget"),
    ] {
        course.configure(&format!("[grading.storms.parts]\n{keys}"));
        let run = course.run("list");
        assert!(
            run.code == 2 && run.stderr.contains("judge.toml:2") && run.stderr.contains(cause),
            "{run:?}"
        );
    }
}
