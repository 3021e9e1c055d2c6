//! Downloads that podium must understand, or else refuse.

use super::{GOOD, assert_holds};
use crate::common::course::{Course, RUBRIC, WRONG, zip};

const BAD: &[u8] = WRONG.as_bytes();
const UUID: &str = "3f2b8c1e-7a4d-4e9b-b6a1-5c0d9e8f7a21";
const SPLIT: &[u8] = b"#include \"body.h\"\n// main()\n";

fn dry_run(course: &Course, entries: &[(&str, &[u8])], flags: &str) -> crate::common::Finished {
    course.write("dl.zip", zip(entries));
    course.run(&format!("grade storms dl.zip --dry-run {flags}"))
}

#[test]
fn a_dry_run_shows_students_files_and_toolchains_and_stores_nothing() {
    let course = Course::new(RUBRIC);
    let (main, body) = (
        format!("voss_4002_9003_main-{UUID}.c"),
        format!("voss_4002_9004_body-{UUID}.h"),
    );
    let entries = [
        (&*main, SPLIT),
        (&body, GOOD),
        ("tue_1_1004_5004_a.rs", b"fn main() {}"),
        ("stray.txt", b"x"),
    ];
    let shown = dry_run(&course, &entries, "").success().stdout;
    let shown = Vec::from_iter(shown.split_whitespace()).join(" ");
    assert_holds(
        &shown,
        &[
            "voss (4002) c body.h, main.c",
            "tue_1 (1004) rust a.rs",
            "stray.txt",
            "Canvas's layout",
        ],
    );
    assert!(!course.path("podium.db").exists());
}

#[test]
fn a_class_is_found_inside_wrapping_folders_and_a_student_is_not_taken_for_one() {
    let course = Course::new(RUBRIC);
    for (paths, students) in [
        (["class/ada/main.c", "class/ben/main.c"], "2 students"),
        (["2027/lab 2/ada.c", "2027/lab 2/ben.c"], "2 students"),
        (["x/ada_1001_5001_a.c", "x/ben_1002_5002_a.c"], "2 students"),
        (["ada/main.c", "ada/old.c"], "1 student"),
    ] {
        let shown = dry_run(&course, &paths.map(|path| (path, GOOD)), "")
            .success()
            .stdout;
        assert_holds(&shown, &[students]);
    }
}

#[test]
fn a_download_that_looks_misread_is_refused_and_stores_nothing() {
    let course = Course::new(RUBRIC);
    let one_project: &[(&str, &[u8])] = &[("energy.c", SPLIT), ("body.h", b"int size;")];
    let sections =
        ["mon/ada/a.c", "mon/ben/a.c", "tue/cy/a.c", "tue/dee/a.c"].map(|path| (path, GOOD));
    let resubmitted =
        ["ada 2027-02-01.c", "ada 2027-02-02.c", "ben 2027-02-01.c"].map(|path| (path, GOOD));
    let unnamed = ["submission_1001/a.c", "submission_1002/a.c"].map(|path| (path, GOOD));
    let two_labs = [
        "Lab 1_ada_attempt_2027-02-01-10-00-00_a.c",
        "Quiz_ben_attempt_2027-02-01-10-00-00_a.c",
    ]
    .map(|path| (path, GOOD));
    for (entries, cause) in [
        (one_project, "seem to be one student's"),
        (&sections, "would become one student, but holds 2 programs"),
        (&resubmitted, "seem to be one student's"),
        (
            &unnamed,
            "submission_metadata.yml, which names the students, is missing",
        ),
        (&two_labs, "several of Blackboard's assignments"),
        (
            &[("1-2 - Ada - 01-02-2027 2105/a.c", GOOD)],
            "cannot read the time",
        ),
    ] {
        course.write("dl.zip", zip(entries));
        course.run("grade storms dl.zip").refused(cause);
        assert_eq!(
            (course.count("students"), course.count("submissions")),
            (0, 0)
        );
    }
    assert_holds(
        &dry_run(&course, &sections, "--inside tue").success().stdout,
        &["dee", "2 students"],
    );
    assert_holds(
        &dry_run(&course, &sections, "--layout plain")
            .success()
            .stdout,
        &["mon", "2 students"],
    );
}

#[test]
fn an_attempt_is_as_late_as_its_name_says_and_a_later_report_changes_nothing() {
    let course = Course::new(&format!("{RUBRIC}deadline = \"2027-02-01 12:00\""));
    let download = zip(&[
        ("Lab_ada_attempt_2027-02-01-10-00-00_main.c", GOOD),
        ("Lab_ada_attempt_2027-02-05-10-00-00_report.pdf", super::PDF),
        ("Lab_ben_attempt_2027-02-01-10-00-00_main.c", BAD),
        ("Lab_ben_attempt_2027-02-02-13-00-00_main.c", GOOD),
        ("Lab_cyd_attempt_2027-02-01-10-00-00_main.c", SPLIT),
        ("Lab_cyd_attempt_2027-02-01-11-00-00_body.h", GOOD),
    ]);
    course.write("dl.zip", download);
    course.run("grade storms dl.zip").success();
    assert_eq!(
        course.summary(&["points"]),
        ["ada: 60", "ben: 48", "cyd: 60"]
    );
    let submissions = course.count("submissions");
    course
        .run("grade storms dl.zip --time-zone Europe/Lisbon")
        .success();
    assert_eq!(course.count("submissions"), submissions);
}

#[test]
fn an_object_file_from_another_machine_is_not_linked() {
    let course = Course::new(RUBRIC);
    let makefile = b"program: main.o\n\tcc main.o -o program -lm\nmain.o: | main.c\n\tcc -ffp-contract=off -c main.c\n";
    let mach_o = b"\xcf\xfa\xed\xfe\x0c\0\0\x01\0\0\0\0\x01\0\0\0";
    course.write(
        "dl.zip",
        zip(&[
            ("ada/main.c", GOOD),
            ("ada/Makefile", makefile),
            ("ada/main.o", mach_o),
        ]),
    );
    course.run("grade storms dl.zip").success();
}

#[test]
fn an_unchanged_starter_is_flagged() {
    let course = Course::new(RUBRIC);
    course.run("new storms dl/ada --toolchain c").success();
    course.write(
        "dl/ben.c",
        crate::common::course::right_after("setbuf(stderr, NULL);"),
    );
    let graded = course.run("grade storms dl").success();
    let warning = graded
        .stderr
        .lines()
        .find(|line| line.contains("starter"))
        .unwrap();
    assert!(
        warning.contains("ada") && !warning.contains("ben"),
        "{warning}"
    );
}

#[test]
fn grading_with_a_second_toolchain_keeps_the_first_ones_results() {
    let course = Course::new(RUBRIC);
    course.write("dl/ada.c", GOOD);
    for toolchain in ["c", "openmp"] {
        course
            .run(&format!("grade storms dl --toolchain {toolchain}"))
            .success();
    }
    for toolchain in ["c", "openmp"] {
        let json = course
            .run(&format!(
                "export storms --format csv --toolchain {toolchain}"
            ))
            .success()
            .stdout;
        assert_holds(&json, &[&format!(",{toolchain},"), "accepted"]);
    }
}
