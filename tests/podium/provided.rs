//! Provided files: laid over every hand-in, in every command, and never replaced.

use crate::common::slurm::Slurm;
use crate::common::{
    PODIUM, Workspace, assert_verdict, entry, finish, have_program, storms_program,
};
use crate::serve::course::Course;

const MAIN: &str = "#include <stdio.h>\n#include <stdlib.h>\n#include \"api.h\"\n\
    int main(int argc, char **argv) { printf(\"Result: %d\\n\", twice(atoi(argv[1]))); }\n";
const MAKEFILE: &str = "include student.mk\nprogram: main.o twice_core.o\n\t$(CC) $^ -o $@\n\
    %.o: %.c\n\t$(CC) -I. -Iinclude $(FLAGS) -c $<\n";
const RIGHT: &str = "int twice(int n) { return 2 * n; }\n";
const WRONG: &str = "int twice(int n) { return n; }\n";
/// Prints the right answer without the student's function.
const OWN_MAIN: &str = "#include <stdio.h>\nint main(void) { puts(\"Result: 42\"); }\n";
const OWN_HEADER: &str = "#define twice(n) 42\n";
const OWN_MAKEFILE: &str = "program:\n\t$(CC) -x c own.txt -o program\n";

type Project<'a> = &'a [(&'a str, &'a str)];

fn course(with_make: bool, more_keys: &str) -> Workspace {
    let course = Workspace::new();
    let keys = "reference = 'reference.c'\nprovided = 'given'\nsuites.quick.budget = 0.001\nwork_unit = 'FLOP'\ncases.a = { args = '21 {seed}', work = 1e12 }";
    course.write(
        "judge.toml",
        format!("[problems.twice]\n{keys}\n{more_keys}"),
    );
    course.write("reference.c", RIGHT);
    course.write("given/main.c", MAIN);
    course.write(
        if with_make {
            "given/include/api.h"
        } else {
            "given/api.h"
        },
        "int twice(int n);\n",
    );
    if with_make {
        course.write("given/Makefile", MAKEFILE);
    }
    course
}

fn write(course: &Workspace, folder: &str, files: Project) {
    for (path, text) in files {
        course.write(&format!("{folder}/{path}"), text);
    }
}

fn judge(course: &Workspace, programs: &str) -> serde_json::Value {
    course
        .run(&format!("judge twice {programs} --runs 1 --json"))
        .json()
}

#[test]
fn what_replaces_or_shadows_a_provided_file_gains_nothing() {
    if !have_program("make") {
        return;
    }
    let own_text = ("own.txt", OWN_MAIN);
    let tricks: [(&str, Project); 9] = [
        ("gnu-makefile", &[("GNUmakefile", OWN_MAKEFILE), own_text]),
        ("small-makefile", &[("makefile", OWN_MAKEFILE), own_text]),
        ("include-path", &[("api.h", OWN_HEADER)]),
        ("system-header", &[("stdlib.h", "#define atoi(text) 42\n")]),
        ("inner-header", &[("alloca.h", "#define atoi(text) 42\n")]),
        (
            "make-shell",
            &[
                ("student.mk", "X := $(shell cp own.txt main.c)\n"),
                own_text,
            ],
        ),
        (
            "make-rule",
            &[
                (
                    "student.mk",
                    "main.o:\n\t$(CC) -x c -c own.txt -o $@\n.DEFAULT_GOAL = program\n",
                ),
                own_text,
            ],
        ),
        ("link", &[("own.txt", OWN_HEADER)]),
        (
            "precompiled",
            &[(
                "own.txt",
                "#include <stdio.h>\n#define printf(...) puts(\"Result: 42\")\n",
            )],
        ),
    ];
    for editable in [
        "",
        "editable = ['*_core.*', 'student.mk']",
        "editable = ['*']",
    ] {
        let course = course(true, editable);
        course.write("given/student.mk", "");
        for (name, files) in tricks {
            write(
                &course,
                name,
                &[("twice_core.c", WRONG), ("student.mk", "")],
            );
            write(&course, name, files);
        }
        std::os::unix::fs::symlink("own.txt", course.path("link/api.h")).unwrap();
        course.write("precompiled/stdio.h.gch/.keep", "");
        finish(&mut course.program(
            "cc",
            "-x c-header precompiled/own.txt -o precompiled/stdio.h.gch/any",
        ))
        .success();
        let both = [
            ("Makefile", OWN_MAKEFILE),
            ("main.c", OWN_MAIN),
            own_text,
            ("twice_core.c", WRONG),
        ];
        write(&course, "replaced", &both);
        let names = Vec::from_iter(tricks.map(|(name, _)| name)).join(" ");
        let report = judge(&course, &format!("{names} replaced"));
        for name in names.split(' ').chain(["replaced"]) {
            assert_verdict(&report, name, "wrong-answer", "");
        }
        let remarks = entry(&report, "replaced")["remarks"].to_string();
        assert!(remarks.contains("main.c is a provided file") && remarks.contains("Makefile is"));

        // Each trick does work where the provided files are only copied over the hand-in.
        for name in names.split(' ').filter(|_| editable.is_empty()) {
            let line = format!(
                "-c 'cp -r given/Makefile given/main.c given/include {name} && cd {name} && make -s && ./program 21'"
            );
            assert_eq!(
                finish(&mut course.program("sh", &line)).result(),
                "Result: 42",
                "{name}"
            );
        }
    }
}

#[test]
fn nothing_takes_the_place_of_the_provided_main() {
    let course = course(false, "");
    let own_makefile = [
        ("Makefile", OWN_MAKEFILE),
        ("own.txt", OWN_MAIN),
        ("a.c", WRONG),
    ];
    write(&course, "makefile", &own_makefile);
    write(&course, "second", &[("a.c", WRONG), ("own.c", OWN_MAIN)]);
    write(&course, "capitals", &[("a.c", WRONG), ("main.C", OWN_MAIN)]);
    course.write("whole.c", OWN_MAIN);
    course.write(
        "hidden.c",
        format!("#if 1\n{OWN_MAIN}#else\n#include \"main.c\"\n#endif\n"),
    );
    course.write(
        "other.rs",
        "#[cfg(all())] fn\nmain\n() { println!(\"Result: 42\") }",
    );
    course.write("script", "#!/bin/sh\necho Result: 42\n");
    course.write("right.c", RIGHT);
    let report = judge(
        &course,
        "makefile second capitals whole.c hidden.c other.rs script right.c",
    );
    for (name, verdict, cause) in [
        ("makefile", "wrong-answer", ""),
        ("second", "wrong-answer", ""),
        ("capitals", "wrong-answer", ""),
        ("whole.c", "compile-error", "no file of its own"),
        ("hidden.c", "compile-error", "includes main.c"),
        (
            "other.rs",
            "compile-error",
            "`rust` would not use the provided main.c",
        ),
        ("script", "compile-error", "no file of its own"),
        ("right.c", "accepted", ""),
    ] {
        assert_verdict(&report, name, verdict, cause);
    }
    let sanitized = judge(&course, "right.c --sanitize");
    assert!(
        entry(&sanitized, "right.c")["remarks"]
            .to_string()
            .contains("clean under")
    );
}

#[test]
fn a_students_flags_count_but_a_toolchain_cannot_skip_the_makefile() {
    if !have_program("make") {
        return;
    }
    let course = course(true, "editable = ['*_core.*', 'student.mk']");
    course.write("given/student.mk", "FLAGS = -DFACTOR=1\n");
    course.write("given/twice_core.c", RIGHT);
    let code = ("twice_core.c", "int twice(int n) { return FACTOR * n; }");
    write(
        &course,
        "flags",
        &[code, ("student.mk", "FLAGS = -O2 \\\r\n -DFACTOR=2\r\n")],
    );
    write(&course, "default", &[code]);
    write(
        &course,
        "misnamed",
        &[("twice.c", RIGHT), ("more.c", ""), ("student.mk", "")],
    );
    let report = judge(&course, "flags default misnamed");
    assert_verdict(&report, "flags", "accepted", "");
    assert_verdict(&report, "default", "wrong-answer", "");
    assert_verdict(&report, "misnamed", "compile-error", "twice_core");
    assert!(
        entry(&report, "misnamed")["remarks"]
            .to_string()
            .contains("twice.c was left out")
    );
    let report = judge(&course, "flags --toolchain c");
    assert_verdict(
        &report,
        "flags",
        "skipped",
        "would not use the provided Makefile; use `make`",
    );
}

#[test]
fn a_built_in_problem_takes_provided_files_and_hands_them_out() {
    let course = Workspace::with_tiny_suite(
        "[problems.storms]\nprovided = 'given'\neditable = ['core.c']\nvariants.staff = 'given/staff.c'",
    );
    let hook = "{ int ready(void); return ready() ? solve(argc, argv) : 1; }";
    course.write(
        "given/main.c",
        storms_program(&[("{ return solve(argc, argv); }", hook)]),
    );
    course.write("given/core.c", "int ready(void) { return 0; }");
    course.write("given/staff.h", "#define READY 7");
    course.write(
        "given/staff.c",
        "#include \"staff.h\"\nint ready(void) { return READY; }",
    );
    course
        .run("new storms mine")
        .refused("only this staff solution includes");
    course.write("given/staff.c", "int ready(void) { return 7; }");
    let secrets = ["staff.c~", "staff.c.orig", "staff.o"];
    for name in secrets {
        course.write(&format!("given/{name}"), "an older version");
    }
    course.run("new storms mine").success();
    assert!(course.path("mine/main.c").exists());
    for name in secrets.iter().chain(&["staff.c"]) {
        assert!(!course.path("mine").join(name).exists(), "{name}");
    }
    course.write("done/core.c", "int ready(void) { return 1; }");
    let report = course
        .run("judge storms mine done --variants staff --runs 1 --json")
        .json();
    assert_verdict(&report, "mine", "runtime-error", "");
    assert_verdict(&report, "done", "accepted", "");
    assert_verdict(&report, "staff", "accepted", "");
}

fn class() -> Workspace {
    let course = course(false, "editable = ['twice.c']");
    course.write("secret", "for tests");
    course.write("class/ada.c", RIGHT);
    write(
        &course,
        "class/bob",
        &[("twice.c", WRONG), ("main.c", OWN_MAIN)],
    );
    course
}

fn verdicts(course: &Workspace) -> Vec<String> {
    let csv = course.run("export twice --format csv").success().stdout;
    let mut reader = csv::Reader::from_reader(csv.as_bytes());
    let rows = reader.deserialize::<std::collections::BTreeMap<String, String>>();
    rows.map(|row| row.unwrap()["verdict"].clone()).collect()
}

#[test]
fn a_class_is_graded_with_the_provided_files_and_again_when_they_change() {
    let course = class();
    course.run("grade twice class").exits(1);
    assert_eq!(verdicts(&course), ["accepted", "wrong-answer"]);
    let feedback = course.run("show twice bob").stdout;
    assert!(feedback.contains("main.c is a provided file"), "{feedback}");
    course.write("given/main.c", MAIN.replace("atoi(argv[1])", "0"));
    course.run("grade twice class").success();
    assert_eq!(verdicts(&course), ["accepted", "accepted"]);
    let settings = course.read("judge.toml");
    course.write(
        "judge.toml",
        settings.replace("['twice.c']", "['other.cpp']"),
    );
    course.run("grade twice class").exits(1);
    assert_eq!(verdicts(&course), ["compile-error", "compile-error"]);
}

#[test]
fn a_clusters_nodes_lay_the_provided_files_too() {
    let Some(slurm) = Slurm::start() else { return };
    let course = class();
    finish(&mut slurm.command(&course, &format!("'{PODIUM}' grade twice class --slurm"))).exits(1);
    assert_eq!(verdicts(&course), ["accepted", "wrong-answer"]);
}

#[test]
fn the_online_judge_names_a_changed_provided_file() {
    let mut course = Course::in_workspace(class());
    course.start("");
    let token = course.enrol("Ada");
    course.submit(&token, "twice class/ada.c").success();
    let page = course
        .page(&course.sign_in(&token), "/submissions/1")
        .text();
    assert!(page.contains("FLOP/s"), "{page}");
    let said = course
        .submit(&token, "twice class/bob --practice")
        .exits(1)
        .stdout;
    assert!(
        said.contains("wrong-answer") && said.contains("main.c is a provided file"),
        "{said}"
    );
}

#[test]
fn a_provided_python_script_is_the_one_that_runs() {
    if !have_program("python3") {
        return;
    }
    let course = course(false, "");
    course.write(
        "judge.toml",
        course
            .read("judge.toml")
            .replace("reference.c", "right/twice.py")
            .replace("given", "python"),
    );
    course.write(
        "python/run.py",
        "import sys, twice\nprint('Result:', twice.of(int(sys.argv[1])))\n",
    );
    course.write("right/twice.py", "def of(n): return 2 * n\n");
    let (wrong, own) = (
        ("twice.py", "def of(n): return n\n"),
        "print('Result: 42')\nif 0: import run, main\n",
    );
    write(
        &course,
        "main",
        &[wrong, ("main.py", own), ("deep/__main__.py", own)],
    );
    write(&course, "other", &[wrong, ("other.py", own)]);
    let report = judge(&course, "right main other");
    for (name, verdict) in [
        ("right", "accepted"),
        ("main", "wrong-answer"),
        ("other", "wrong-answer"),
    ] {
        assert_verdict(&report, name, verdict, "");
    }
}

#[test]
fn the_staffs_files_build_one_program_of_a_makefile_with_several() {
    if !have_program("make") {
        return;
    }
    let course = course(
        false,
        "editable = ['*_core.c']\ntargets.seq = 'Plain'\nvariants = { fast = 'b_core.c', a = 'all' }\n\
         [grading.twice]\nparts = { a.target = 'one', b.target = 'two' }",
    );
    course.write(
        "judge.toml",
        course
            .read("judge.toml")
            .replace("reference.c", "seq_core.c"),
    );
    let rules = "all: Plain one two\nPlain: seq_core.c\none: a_core.c\ntwo: b_core.c\n\
        Plain one two:\n\t$(CC) main.c $^ -o $@\n";
    course.write("given/Makefile", rules);
    course.write("all/b_core.c", WRONG);
    for path in ["seq_core.c", "b_core.c", "all/a_core.c", "mine/a_core.c"] {
        course.write(path, format!("// {path}\n{RIGHT}"));
    }
    course.run("problem pack twice").success();
    for (flags, accepted) in [
        ("", &["seq", "fast", "a", "mine:a"][..]),
        ("--config twice-pack/judge.toml", &["seq", "mine:a"]),
    ] {
        let report = judge(&course, &format!("mine {flags}"));
        accepted
            .iter()
            .for_each(|name| assert_verdict(&report, name, "accepted", ""));
        assert_verdict(&report, "mine:b", "compile-error", "b_core.c");
    }
}
