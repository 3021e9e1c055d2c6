//! A toolchain that does not work is the machine's fault, and a program that does not work is its author's.

use std::os::unix::fs::PermissionsExt;
use std::{env, fs};

use tempfile::TempDir;

use crate::common::course::{BROKEN, Course, RIGHT, RUBRIC, WRONG};
use crate::common::{Finished, Workspace, assert_verdict, finish, have_program};

/// A `cc` that does whatever `breaks` last said, and then runs the real one.
struct Compiler(TempDir);

impl Compiler {
    fn new() -> Self {
        let compiler = Self(TempDir::new().unwrap());
        let (folder, real) = (compiler.0.path(), which::which_global("cc").unwrap());
        let script = format!(
            "#!/bin/sh\n. {}/fault\nexec {} \"$@\"\n",
            folder.display(),
            real.display()
        );
        fs::write(folder.join("cc"), script).unwrap();
        for path in [folder, &folder.join("cc")] {
            fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
        }
        compiler.breaks("");
        compiler
    }

    fn breaks(&self, fault: &str) {
        fs::write(self.0.path().join("fault"), fault).unwrap();
    }

    fn course(&self) -> Course {
        let course = Course::new(&format!(
            "sandbox.readable = [{:?}]\n{RUBRIC}",
            self.0.path()
        ));
        course.write("class/ann.c", RIGHT);
        course.write("class/bob.c", BROKEN);
        course
    }

    fn run(&self, course: &Course, line: &str) -> Finished {
        let path = format!("{}:{}", self.0.path().display(), env::var("PATH").unwrap());
        finish(course.command(line).env("PATH", path))
    }
}

const CANNOT_BUILD: &str = "echo 'cc: fatal error: no licence server' >&2; exit 1";
const CANNOT_RUN: &str = "printf '#include <stdlib.h>\\nint main(void) { abort(); }' >/tmp/a.c; set -- /tmp/a.c -o program";

#[test]
fn a_broken_toolchain_gives_no_grade_until_it_is_mended() {
    for (fault, said) in [(CANNOT_BUILD, "no licence server"), (CANNOT_RUN, "SIGABRT")] {
        let compiler = Compiler::new();
        let course = compiler.course();
        compiler.breaks(fault);
        let graded = compiler.run(&course, "grade storms class").exits(3);
        assert!(
            graded.stdout.contains("the toolchain `c` does not work"),
            "{graded:?}"
        );
        assert_eq!(
            course.summary(&["verdict", "points"]),
            ["ann: skipped -", "bob: skipped -"]
        );
        assert!(course.grades()["ann"]["explanation"].contains(said));

        compiler.breaks("");
        compiler.run(&course, "grade storms").exits(1);
        assert_eq!(
            course.summary(&["verdict", "points"]),
            ["ann: accepted 60", "bob: compile-error 0"]
        );

        // The toolchain's first test is in the cache now.
        compiler.breaks(fault);
        course.write("class/cy.c", format!("{RIGHT}// new"));
        compiler.run(&course, "grade storms class").exits(3);
        assert_eq!(
            course.summary(&["verdict", "points"])[2],
            "cy: judge-error -"
        );
        compiler.breaks("");
        compiler.run(&course, "grade storms").exits(1);
        assert_eq!(course.summary(&["verdict", "points"])[2], "cy: accepted 60");
    }
}

#[test]
fn a_makefiles_own_compiler_that_is_missing_or_broken_gives_no_zero() {
    if !have_program("make") || !have_program("c++") {
        return;
    }
    let compiler = Compiler::new();
    let course = compiler.course();
    for (who, compiler, file, code) in [
        ("ann", "gcc-1", "a.c", RIGHT),
        ("bob", "cc", "a.cpp", RIGHT),
        ("cy", "cc", "a.c", BROKEN),
    ] {
        let makefile = format!("OLD = gcc-1\nprogram:\n\t{compiler} {file} -o program -lm\n");
        course.write(&format!("made/{who}/Makefile"), makefile);
        course.write(&format!("made/{who}/{file}"), code);
    }
    compiler.breaks(&format!("case \"$*\" in *.cpp*) {CANNOT_BUILD};; esac"));
    compiler.run(&course, "grade storms made").exits(3);
    assert_eq!(
        course.summary(&["verdict", "points"]),
        [
            "ann: skipped -",
            "bob: judge-error -",
            "cy: compile-error 0"
        ]
    );
}

#[test]
fn doctor_tries_each_toolchain() {
    let compiler = Compiler::new();
    let course = compiler.course();
    let row = |doctor: &Finished, name: &str| {
        let start = format!("toolchain {name} ");
        doctor
            .stdout
            .lines()
            .find(|line| line.trim_start().starts_with(&start))
            .unwrap()
            .to_owned()
    };
    let sound = compiler.run(&course, "doctor").success();
    for name in ["c", "openmp", "executable", "rust", "cargo"] {
        assert!(
            row(&sound, name).contains("a test program builds and runs"),
            "{sound:?}"
        );
    }
    assert!(
        !sound.stdout.contains("broken") && !sound.stdout.contains("untested"),
        "{sound:?}"
    );
    compiler.breaks(CANNOT_BUILD);
    let broken = row(&compiler.run(&course, "doctor").success(), "c");
    assert!(
        broken.contains("broken") && broken.contains("no licence server"),
        "{broken}"
    );
}

#[test]
fn a_flag_or_library_that_this_machine_lacks_is_not_the_students_fault() {
    for build in [
        "cc {sources} -o program -lm -labsent",
        "cc -std=c1066 {sources} -o program",
    ] {
        let workspace = Workspace::with_tiny_suite(&format!("toolchains.c.build = '{build}'"));
        let report = workspace
            .judge(&[("right.c", RIGHT.to_owned())], "")
            .exits(3)
            .json();
        assert_verdict(
            &report,
            "right.c",
            "judge-error",
            "podium's own test program fails",
        );
    }
}

#[test]
fn an_nvcc_that_has_dropped_the_card_is_not_the_students_fault() {
    if have_program("nvcc") {
        let workspace = Workspace::with_tiny_suite(
            "toolchains.cuda.build = 'nvcc -arch=sm_20 {sources} -o program'",
        );
        let report = workspace
            .judge(&[("right.cu", RIGHT.to_owned())], "")
            .exits(3)
            .json();
        assert_verdict(&report, "right.cu", "judge-error", "sm_20");
    }
}

#[test]
fn a_toolchain_with_the_staffs_main_still_rejects_what_is_wrong() {
    let (course, staff) = (Workspace::new(), TempDir::new().unwrap());
    let driver = staff.path().join("driver.c");
    fs::write(&driver, "#include <stdio.h>\nint answer(void);\nint main(void) { printf(\"Result: %d\\n\", answer()); }").unwrap();
    course.write(
        "judge.toml",
        format!(
            r#"sandbox.readable = [{driver:?}]
            toolchains.c.build = ["cc", "{{sources}}", {driver:?}, "-o", "program"]
            problems.seven = {{ reference = "reference", cases.only.args = "1", suites.quick.budget = 0.001 }}"#
        ),
    );
    course.write("reference", "#!/bin/sh\necho Result: 7\n");
    let programs = [
        ("right.c", "int answer(void) { return 7; }", "accepted"),
        ("wrong.c", "int answer(void) { return 8; }", "wrong-answer"),
        (
            "crash.c",
            "int answer(void) { return *(volatile int *)0; }",
            "runtime-error",
        ),
        ("typo.c", "int anwser(void) { return 7; }", "compile-error"),
        ("syntax.c", "int answer(void) {", "compile-error"),
    ];
    for (name, code, _) in programs {
        course.write(name, code);
    }
    let names = programs.map(|(name, ..)| name).join(" ");
    let report = course
        .run(&format!("judge seven {names} --json"))
        .exits(1)
        .json();
    for (name, _, verdict) in programs {
        assert_verdict(&report, name, verdict, "");
    }
}

#[test]
fn one_command_judges_every_stored_rejection_again() {
    let course = Course::new(RUBRIC);
    for (name, code) in [("ann", RIGHT), ("bob", RIGHT), ("cy", WRONG)] {
        course.write(&format!("class/{name}.c"), format!("{code}// {name}"));
    }
    course.run("grade storms class").exits(1);
    // An older podium stored this when the disk was full.
    let zero = r#"UPDATE results SET verdict = 'compile-error', passed_checks = 0,
        brief = '{"verdict": "compile-error"}', entry = '{"verdict": "compile-error"}'
        WHERE submission = (SELECT id FROM submissions WHERE name = 'ann.c')"#;
    assert_eq!(course.store().execute(zero, []).unwrap(), 1);
    assert!(
        course
            .run("grade storms")
            .stderr
            .contains("0 submissions to judge")
    );
    assert_eq!(course.summary(&["points"]), ["ann: 0", "bob: 60", "cy: 0"]);

    let again = course.run("grade storms --again-rejected").exits(1);
    assert!(again.stderr.contains("2 submissions to judge"), "{again:?}");
    assert_eq!(course.summary(&["points"]), ["ann: 60", "bob: 60", "cy: 0"]);
}
