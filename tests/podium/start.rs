//! Where the clock starts in a case without an input file, and with a mark.
//!
//! The programs sleep, and the tests check only lower bounds and where each sleep was counted, so a
//! busy machine cannot fail them.

use serde_json::Value;

use crate::common::{Workspace, assert_verdict, entry, finish, have_gpu, have_program, repo};

/// A template with its own timer. It runs `early` before `main`, and `set_up` before the timer.
fn template(early: &str, set_up: &str, work: &str) -> String {
    format!(
        r#"#include <stdio.h>
        #include <stdlib.h>
        #include <string.h>
        #include <unistd.h>
        double cp_Wtime(void) {{ return 0; }}
        __attribute__((constructor)) static void early(int argc, char **argv) {{ {early}; }}
        int main(int argc, char **argv) {{
            {set_up};
            double start = cp_Wtime();
            {work};
            printf("Time: %f\nResult: %d, %s, %s\n", cp_Wtime() - start, argc, argv[1], argv[2]);
        }}"#
    )
}

fn course(settings: &str, programs: &[(&str, String)]) -> Workspace {
    let workspace = Workspace::new();
    let settings = format!(
        "[problems.mine]\nreference = 'reference.c'\ncases.a.args = ['a b', '{{seed}}']\n{settings}"
    );
    workspace.write("judge.toml", settings);
    for (name, code) in programs {
        workspace.write(name, code);
    }
    workspace
}

/// A field of the program's first sample.
fn seconds(report: &Value, name: &str, field: &str) -> Option<f64> {
    assert_verdict(report, name, "accepted", "");
    entry(report, name)["cases"][0]["samples"][0][field].as_f64()
}

fn has_flag(report: &Value, name: &str, flag: &str) -> bool {
    let flags = entry(report, name)["flags"].as_array().unwrap();
    flags.iter().any(|own| own == flag)
}

#[test]
fn the_clock_starts_when_a_program_gets_its_arguments() {
    let unknown = r#"if (!strcmp(argv[1], "a b")) abort(); usleep(300000)"#;
    let reads_early = r#"fclose(fopen(getenv("PODIUM_ARGUMENTS"), "r")); usleep(300000)"#;
    let reads_early = format!(r#"if (getenv("PODIUM_ARGUMENTS")) {{ {reads_early}; }}"#);
    let rust = r#"fn main() {
        let words: Vec<String> = std::env::args().collect();
        println!("Result: {}, {}, {}", words.len(), words[1], words[2]);
    }"#;
    let workspace = course(
        "",
        &[
            ("reference.c", template("", "", "")),
            ("late.c", template(unknown, "", "usleep(100000)")),
            ("early.c", template(&reads_early, "", "")),
            ("a.rs", rust.to_owned()),
            ("script", "#!/bin/sh\necho Result: 3, $1, $2".to_owned()),
        ],
    );
    workspace.compile("static", &workspace.path("reference.c"), "-static");
    for sandbox in ["full", "partial"] {
        let mut judge = workspace.command(&format!(
            "judge mine late.c early.c a.rs script static --runs 1 --json --sandbox {sandbox}"
        ));
        judge.env("PODIUM_CACHE_DIR", workspace.cache().join("a b"));
        let report = finish(&mut judge).success().json();
        let seconds = |name, field| seconds(&report, name, field);
        assert!(seconds("late.c", "startup_s") >= Some(0.3));
        assert!(seconds("late.c", "judged_s") >= Some(0.1));
        assert!(seconds("early.c", "judged_s") >= Some(0.3));
        assert!(seconds("a.rs", "startup_s").is_some());
        // These get their arguments at once, and are timed from their start.
        assert_eq!(seconds("script", "startup_s"), None);
        assert_eq!(seconds("static", "startup_s"), None);
    }
}

#[test]
fn set_up_before_the_mark_is_free_up_to_the_references() {
    let set_up = "usleep(200000)";
    let explicit = template("", &format!("{set_up}; podium_start()"), "");
    let explicit = format!("#include <podium.h>\n{explicit}").replace("cp_Wtime", "timer");
    let workspace = course(
        "start = 'mark'\nmark = 'cp_Wtime'",
        &[
            ("reference.c", template("", set_up, "")),
            ("honest.cpp", template("", "", "usleep(100000)")),
            ("hasty.c", template("", "sleep(3)", "")),
            ("explicit.c", explicit),
            (
                "unmarked.c",
                template("", set_up, "").replace("cp_Wtime", "timer"),
            ),
        ],
    );
    let line = "judge mine honest.cpp hasty.c explicit.c unmarked.c --runs 1 --json";
    let report = workspace.run(line).success().json();
    let seconds = |name, field| seconds(&report, name, field).unwrap();
    for name in ["seq", "explicit.c"] {
        assert!(seconds(name, "set_up_s") >= 0.2);
    }
    let untimed = seconds("seq", "process_s") - seconds("seq", "judged_s");
    assert!(untimed >= 0.2, "{untimed}");
    assert!(seconds("honest.cpp", "judged_s") >= 0.1);
    assert_eq!(seconds("honest.cpp", "charged_s"), 0.0);
    let charged = seconds("hasty.c", "charged_s");
    assert!(charged > 0.0 && seconds("hasty.c", "judged_s") >= charged);
    assert!(seconds("hasty.c", "set_up_s") - charged >= 0.2);
    assert!(has_flag(&report, "hasty.c", "slow-set-up"));
    assert!(seconds("unmarked.c", "judged_s") >= 0.2);
    assert!(
        has_flag(&report, "unmarked.c", "no-mark") && !has_flag(&report, "honest.cpp", "no-mark")
    );
}

#[test]
fn only_an_unchanged_template_gets_room_for_noise() {
    // Both take a fifth longer than the reference, but one has changed only a helper.
    let with =
        |pause: u32, set_up: &str| format!("#define PAUSE {pause}\n{}", template("", set_up, ""));
    let programs = [
        ("reference.c", with(500_000, "usleep(PAUSE)")),
        ("same.c", with(600_000, "/* a note */ usleep( PAUSE )")),
        ("moved.c", with(500_000, "usleep(PAUSE); usleep(100000)")),
    ];
    let workspace = course("start = 'mark'\nmark = 'cp_Wtime'", &programs);
    let report = workspace
        .run("judge mine same.c moved.c --runs 1 --json")
        .success()
        .json();
    let free = |name| {
        seconds(&report, name, "set_up_s").unwrap() - seconds(&report, name, "charged_s").unwrap()
    };
    assert!(free("same.c") >= 0.6 && !has_flag(&report, "same.c", "changed-set-up"));
    assert!(
        has_flag(&report, "moved.c", "changed-set-up")
            || has_flag(&report, "moved.c", "slow-set-up")
    );
}

#[test]
fn a_staff_solutions_longer_set_up_is_free_too() {
    let programs = [
        ("reference.c", template("", "", "")),
        ("staff.c", template("", "usleep(800000)", "")),
        ("a.c", template("", "usleep(100000)", "")),
    ];
    for (variants, is_charged) in [("", true), ("variants.staff = 'staff.c'", false)] {
        let settings = format!("start = 'mark'\nmark = 'cp_Wtime'\n{variants}");
        let workspace = course(&settings, &programs);
        let finished = workspace.run("judge mine a.c --variants none --runs 1 --json");
        let charged = seconds(&finished.success().json(), "a.c", "charged_s");
        assert_eq!(charged > Some(0.0), is_charged);
    }
}

#[test]
fn the_sandpile_examples_solutions_and_starter_are_accepted() {
    let (workspace, example) = (Workspace::new(), repo("examples/sandpile"));
    let settings = format!("--config '{}/judge.toml'", example.display());
    let line = format!("new sandpile --toolchain openmp start {settings}");
    workspace.run(&line).success();
    let wrong = std::fs::read(example.join("wrong/in-place.c")).unwrap();
    workspace.write("simulate.c", wrong);
    let line = format!("judge sandpile start simulate.c --runs 1 --seed 3 --json {settings}");
    let report = workspace.run(&line).exits(1).json();
    for name in ["seq", "openmp", "start"] {
        assert!(seconds(&report, name, "set_up_s").is_some());
    }
    assert_verdict(&report, "simulate.c", "wrong-answer", "token 1");
    if have_program("nvcc") {
        let (verdict, said) = if have_gpu() {
            ("accepted", "")
        } else {
            ("skipped", "it compiles")
        };
        assert_verdict(&report, "cuda", verdict, said);
    }
}

#[test]
fn a_reference_that_never_reaches_the_mark_is_the_staffs_fault() {
    let workspace = course("start = 'mark'", &[("reference.c", template("", "", ""))]);
    let finished = workspace.run("judge mine reference.c --runs 1");
    assert!(format!("{finished:?}").contains("never reaches the mark"));
    finished.exits(3);
}

#[test]
fn mpi_starts_before_the_clock_and_a_librarys_timer_can_be_the_mark() {
    if !have_program("mpirun") || !have_program("make") {
        return;
    }
    let ranks = |init: &str| {
        let set_up = format!(
            r#"int started, level, rank; MPI_Initialized(&started); if (!started) return 9;
            {init}; MPI_Comm_rank(MPI_COMM_WORLD, &rank); usleep(100000); MPI_Barrier(MPI_COMM_WORLD)"#
        );
        let work = "MPI_Wtime(); MPI_Finalize(); if (rank) return 0";
        format!("#include <mpi.h>\n{}", template("", &set_up, work))
    };
    let threaded = "MPI_Init_thread(0, 0, MPI_THREAD_FUNNELED, &level); if (level != MPI_THREAD_FUNNELED) return 8";
    let workspace = course(
        "start = 'mark'\nmark = 'MPI_Wtime'",
        &[
            (
                "reference.c",
                template("", "", "").replace("cp_Wtime", "MPI_Wtime"),
            ),
            ("plain.c", ranks("MPI_Init(&argc, &argv)")),
            ("project/a.c", ranks(threaded)),
            ("project/Makefile", "a:\n\tmpicc a.c -o a".to_owned()),
        ],
    );
    let report = workspace.run("judge mine plain.c project --runs 1 --ranks 2 --json");
    let report = report.success().json();
    for name in ["plain.c", "project"] {
        assert!(seconds(&report, name, "set_up_s") >= Some(0.1));
    }
}
