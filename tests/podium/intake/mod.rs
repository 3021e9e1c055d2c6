//! From downloads and folders to grades and filled sheets.

mod clones;
mod layouts;
mod random_classes;
mod undo;

use crate::common::course::{BROKEN, Course, RIGHT, RUBRIC, WRONG, zip};
use crate::common::{finish, have_program};
use flate2::write::GzEncoder;

const GOOD: &[u8] = RIGHT.as_bytes();
const PDF: &[u8] = b"%PDF-1.7";

#[track_caller]
fn assert_holds(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}

#[test]
fn a_canvas_download_fills_in_the_gradebook() {
    let course = Course::new(RUBRIC);
    let from_a_mac = zip(&[
        ("hw 1/", b""),
        ("hw 1/main.c", GOOD),
        ("hw 1/.DS_Store", b"\0"),
        ("__MACOSX/hw 1/._main.c", b"\0\x05\x16\x07"),
    ]);
    let download = zip(&[
        ("plain_101_9001_energy.c", GOOD),
        ("plain_101_9002_report.pdf", PDF),
        ("tardy_LATE_102_9003_energy_v2.c", GOOD),
        (
            "again_103_9010_energy-1.c",
            b"#include \"body.h\"\n// main()\n",
        ),
        ("again_103_9011_body-2.h", GOOD),
        ("again_103_9004_energy.c", WRONG.as_bytes()),
        ("müllerzoë_104_9005_hw 1-1.zip", &from_a_mac),
        ("李明_105_9006_作业.c", WRONG.as_bytes()),
        ("plain_106_9007_energy.c", BROKEN.as_bytes()),
        ("typed_107_text.html", b"<p>see my mail</p>"),
        ("notes.c", GOOD),
        ("__MACOSX/._notes.c", b"\0"),
    ]);
    course.write("submissions.zip", download);
    let graded = course.run("grade storms submissions.zip").exits(1);
    assert_holds(
        &graded.stdout,
        &[
            "submissions.zip/notes.c: it is not named as Canvas names",
            "energy.c: in the hand-in of again (103), this was replaced by another version",
            "refused: it holds no program",
            "6 of 7 students graded",
        ],
    );
    assert!(!graded.stdout.contains("MACOSX"), "{}", graded.stdout);

    let sheet = |cells: [&str; 8], gap: &str| {
        let mut text = "Student|ID|Section|Storms (55)\r\n    Points Possible|||100\r\n".to_owned();
        for (id, cell) in (101..).zip(cells) {
            text += &format!("Student {id}|{id}|A|{cell}\r\n");
        }
        text.replace('|', gap)
    };
    course.write("canvas.csv", sheet([""; 8], ","));
    course.run("export storms --format canvas --sheet canvas.csv -o out.csv");
    assert_eq!(
        course.read("out.csv"),
        sheet(
            ["60.00", "54.00", "60.00", "60.00", "0.00", "0.00", "", ""],
            ","
        )
    );

    // As a European spreadsheet saves it, and under a new rubric.
    course.configure(&format!("{RUBRIC}late.percent_per_day = 12.5"));
    course.write("canvas.csv", format!("\u{feff}{}", sheet(["1,5"; 8], ";")));
    course.run("export storms --format canvas --sheet canvas.csv -o out.csv");
    let filled = sheet(
        [
            "60,00", "52,50", "60,00", "60,00", "0,00", "0,00", "1,5", "1,5",
        ],
        ";",
    );
    assert_eq!(course.read("out.csv"), format!("\u{feff}{filled}"));

    course
        .run("show storms plain")
        .refused("could be plain (101) or plain (106)");
    course.run("show storms MÜLLERZOË --files zoe").success();
    assert_eq!(course.read("zoe/main.c"), RIGHT);
}

#[test]
fn a_moodle_download_fills_in_the_worksheet() {
    let course = Course::new(RUBRIC);
    let mut tar = tar::Builder::new(GzEncoder::new(Vec::new(), flate2::Compression::fast()));
    let mut header = tar::Header::new_gnu();
    header.set_size(GOOD.len() as u64);
    tar.append_data(&mut header, "./work/energy.c", GOOD)
        .unwrap();
    let tar = tar.into_inner().unwrap().finish().unwrap();
    let nested = zip(&[("inner.zip", &zip(&[("src\\energy.c", GOOD)]))]);
    let download = zip(&[
        ("New Style_201_assignsubmission_file/energy.c", GOOD),
        (
            "New Style_201_assignsubmission_onlinetext/onlinetext.html",
            b"<p>hi</p>",
        ),
        ("Old Style_202_assignsubmission_file_/", b""),
        (
            "Old Style_202_assignsubmission_file_/energy.c",
            WRONG.as_bytes(),
        ),
        ("Flat Mode_203_assignsubmission_file_my_energy.c", GOOD),
        (
            "Joa\u{303}o Conceic\u{327}a\u{303}o_204_assignsubmission_file/p1.tar.gz",
            &tar,
        ),
        (
            "Group A-Zip In Zip_205_assignsubmission_file/outer.ZIP",
            &nested,
        ),
    ]);
    course.write("PAR-Storms-77.zip", download);
    course.run("grade storms PAR-Storms-77.zip").exits(1);
    assert_eq!(course.grades()["João Conceição"]["verdict"], "accepted");

    let sheet = |cells: [&str; 6]| {
        let mut text =
            "\u{feff}Identifier,Status,Grade,Maximum Grade,Last modified (grade)\n".to_owned();
        for (id, cell) in (201..).zip(cells) {
            text += &format!("Participant {id},Submitted,{cell},100.00,-\n");
        }
        text
    };
    course.write("worksheet.csv", sheet([""; 6]));
    course.run("export storms --format moodle --sheet worksheet.csv -o out.csv");
    assert_eq!(
        course.read("out.csv"),
        sheet(["60.00", "0.00", "60.00", "60.00", "60.00", ""])
    );
}

#[test]
fn a_bad_entry_costs_only_its_own_student() {
    let course = Course::new(RUBRIC);
    let deep = (0..9).fold(GOOD.to_vec(), |inner, level| {
        zip(&[(if level == 0 { "a.c" } else { "a.zip" }, &inner)])
    });
    let download = zip(&[
        ("Fine_1_assignsubmission_file/a.c", GOOD),
        ("Climb_2_assignsubmission_file/../../escaped.c", GOOD),
        (
            "Rooted_3_assignsubmission_file/a.zip",
            &zip(&[("/escaped.c", GOOD)]),
        ),
        ("Link_4_assignsubmission_file/a.c -> ../secret", b""),
        (
            "Huge_5_assignsubmission_file/a.zip",
            &zip(&[("a.c", &vec![0; 257 << 20])]),
        ),
        ("Deep_6_assignsubmission_file/a.zip", &deep),
        ("Cut_7_assignsubmission_file/a.zip", &deep[..100]),
        ("Both_8_assignsubmission_file/a.c", GOOD),
        ("Both_8_assignsubmission_file/a.c/b.c", GOOD),
        ("../escaped.c", GOOD),
    ]);
    course.write("class.zip", download);
    let graded = course.run("grade storms class.zip").exits(1);
    assert_holds(
        &graded.stdout,
        &["../escaped.c: it leads out of the download"],
    );
    let grades = course.grades();
    assert_eq!(grades["Fine"]["points"], "60");
    for (who, cause) in [
        ("Climb", "../../escaped.c leads out of its folder"),
        ("Rooted", "/escaped.c leads out of its folder"),
        ("Link", "a.c is a link"),
        ("Huge", "more than 256 MiB"),
        ("Deep", "nested more than 8 deep"),
        ("Cut", "cannot read a.zip"),
        ("Both", "no folder can hold a file called `a.c/b.c`"),
    ] {
        assert_eq!(grades[who]["points"], "");
        assert_holds(&grades[who]["explanation"], &[cause]);
    }
    assert!(!course.path("../escaped.c").exists());

    // Staff mend one by hand, and reading the download again does not undo that.
    course.write("mended/4.c", RIGHT);
    course.run("grade storms mended").exits(1);
    course.run("grade storms class.zip").exits(1);
    assert_eq!(course.grades()["Link"]["points"], "60");
}

#[test]
fn a_folder_may_hold_files_folders_archives_and_clones() {
    if !have_program("git") || !have_program("make") {
        return;
    }
    let course = Course::new(&format!("{RUBRIC}deadline = 2027-03-01"));
    course.write("class/one.file.c", RIGHT);
    course.write("class/zipped.zip", zip(&[("a/b/main.c", GOOD)]));
    course.write("class/made/report.pdf", PDF);
    course.write(
        "class/made/code/Makefile",
        "program:\n\tcc a.c -o program -lm\n",
    );
    course.write("class/made/code/a.c", RIGHT);
    course.write("class/clone/main.c", RIGHT);
    course.write("class/clone/old.zip", zip(&[("old.c", WRONG.as_bytes())]));
    course.write("class/README.md", "marks");
    course.write("class/linked/notes.txt", "");
    std::os::unix::fs::symlink(course.path("secret"), course.path("class/linked/a.c")).unwrap();
    std::os::unix::fs::symlink("made", course.path("class/alias")).unwrap();
    for line in [
        "init",
        "add .",
        "-c user.name=t -c user.email=t@example.com commit -m t",
    ] {
        let mut git = course.program("git", &format!("-C class/clone {line}"));
        finish(git.env("GIT_COMMITTER_DATE", "2027-03-03T01:00:00Z")).success();
    }
    let graded = course.run("grade storms class").exits(1);
    assert_holds(
        &graded.stdout,
        &["class/README.md: it holds no program", "alias is a link"],
    );
    assert_holds(&graded.stderr, &["do not say when they came"]);
    assert_eq!(
        course.summary(&["toolchain", "days_late", "points"]),
        [
            "alias: - 0 -",
            "clone: c 2 48",
            "linked: - 0 -",
            "made: make 0 60",
            "one.file: c 0 60",
            "zipped: c 0 60"
        ]
    );
}

#[test]
fn what_is_no_download_is_refused() {
    let course = Course::new("");
    course.write("a.c", RIGHT);
    course.write("empty/notes.txt", "");
    for (line, cause) in [
        ("grade storms", "no submission for storms is stored"),
        ("grade storms absent.zip", "absent.zip: cannot read it"),
        ("grade storms a.c", "a.c: expected a zip file, or a folder"),
        (
            "grade storms empty",
            "there is no submission in it\n  `notes.txt`",
        ),
        ("grade storms .", "holds the course itself"),
        ("grade storms empty --toolchain ada", "no toolchain `ada`"),
    ] {
        course.run(line).refused(cause);
    }
    assert_eq!(course.count("students"), 0);
}

#[test]
fn the_newest_upload_counts_whatever_its_form_and_a_mended_one_stays_late() {
    let course = Course::new(RUBRIC);
    let fixed = zip(&[("main.c", GOOD)]);
    let download = zip(&[
        ("zipped_7_1_main.c", BROKEN.as_bytes()),
        ("zipped_7_2_fixed.zip", &fixed),
        ("noted_8_3_main.c", BROKEN.as_bytes()),
        ("noted_8_4_main-1.c", GOOD),
        ("noted_8_5_README.txt", b"please grade main-1.c"),
        ("tardy_LATE_9_6_work.zip", b"damaged"),
    ]);
    course.write("download.zip", download);
    course.run("grade storms download.zip").exits(1);
    course.write("mended/9/main.c", GOOD);
    course.run("grade storms mended").success();
    assert_eq!(
        course.summary(&["points"]),
        ["noted: 60", "tardy: 54", "zipped: 60"]
    );
}

#[test]
fn a_student_is_known_by_more_than_a_moodle_number_and_in_any_letter_case() {
    let course = Course::new(RUBRIC);
    course.write("class.csv", "Identifier,Full name,Email address\nParticipant 7,Ada,ada@example.edu\nParticipant 8,Bob,bob@example.edu\nParticipant 9,Cy,cy@example.edu");
    course.run("roster import class.csv").success();
    course.write("groups/Blue_7_assignsubmission_file/main.c", GOOD);
    course.run("grade storms groups");
    course.write("folders/BOB/main.c", GOOD);
    course.write("folders/cy@example.edu/main.c", GOOD);
    course.run("grade storms folders");
    assert_eq!(
        course.summary(&["points"]),
        ["Ada: -", "Blue: 60", "Bob: 60", "Cy: 60"]
    );

    // Another assignment's worksheet numbers the same people anew.
    let heading = "Identifier,Full name,Email address,Grade,Maximum Grade,Last modified (grade)";
    course.write(
        "sheet.csv",
        format!("{heading}\nParticipant 108,Bob,bob@example.edu,,100,-\n"),
    );
    course.run("export storms --format moodle --sheet sheet.csv -o out.csv");
    assert_holds(&course.read("out.csv"), &["bob@example.edu,60"]);
}

#[test]
fn another_assignments_worksheet_gives_nobody_a_classmates_grade() {
    let course = Course::new(RUBRIC);
    course.write("class/Ada_7_assignsubmission_file/main.c", GOOD);
    course.write("class/Bob_8_assignsubmission_file/main.c", BROKEN);
    course.write("class/Cy_9_assignsubmission_file/main.c", GOOD);
    course.run("grade storms class").exits(1);
    let sheet = |rows: &str| format!("Identifier,Full name,Grade,Maximum Grade\n{rows}");
    // A name that is merely spelled in another way is no reason for doubt.
    let cy = |grade: &str| format!("Participant 9,Cy Middle Name,{grade},100\n");
    for others in [
        "Participant 7,Bob,,100\n",
        "Participant 7,Dee,,100\nParticipant 17,Ada,,100\n",
    ] {
        course.write("sheet.csv", sheet(&format!("{others}{}", cy(""))));
        let filled = course.run("export storms --format moodle --sheet sheet.csv");
        assert_eq!(filled.stdout, sheet(&format!("{others}{}", cy("60.00"))));
        assert_holds(&filled.stderr, &["Ada (7) has 60 points, but no row"]);
    }
}

#[test]
fn an_empty_folder_in_a_zip_is_only_listed_and_utf16_code_is_graded() {
    let wide = format!("\u{feff}{RIGHT}");
    let wide = Vec::from_iter(wide.encode_utf16().flat_map(u16::to_le_bytes));
    for wrapper in ["", "./", "submissions/"] {
        let course = Course::new(RUBRIC);
        let [empty, hollow, folder, file] = ["empty/", "hollow/src/", "wide/", "wide/main.c"]
            .map(|path| format!("{wrapper}{path}"));
        let download = zip(&[
            (if wrapper.is_empty() { "/" } else { wrapper }, b""),
            ("notes/", b""),
            (&empty, b""),
            (&hollow, b""),
            (&folder, b""),
            (&file, &wide),
        ]);
        course.write("class.zip", download);
        course.write("mended/empty/main.c", GOOD);
        course.run("grade storms mended").success();
        let listed = course.run("grade storms class.zip").success().stdout;
        assert_eq!(listed.matches("it holds no file").count(), 3, "{listed}");
        assert_holds(
            &listed,
            &["class.zip/empty", "class.zip/hollow", "class.zip/notes"],
        );
        assert_eq!(course.summary(&["points"]), ["empty: 60", "wide: 60"]);
    }
}

#[test]
fn an_extension_never_shortens_the_deadline() {
    let rules = "deadline = '2020-01-24'\nstudents.ada = { deadline = '2020-01-21', submitted = '2020-01-23 12:00' }";
    let course = Course::new(&format!("{RUBRIC}{rules}"));
    course.write("class/ada/main.c", GOOD);
    course.run("grade storms class").success();
    assert_eq!(course.summary(&["points"]), ["ada: 60"]);
}

#[test]
fn a_late_report_leaves_the_program_that_came_in_time() {
    let course = Course::new(RUBRIC);
    course.write("first/ann_7_1_main.c", RIGHT);
    course.write("first/bob_8_2_main.c", RIGHT);
    course.run("grade storms first").success();
    course.write("second/ann_LATE_7_3_report.pdf", "%PDF");
    course.write("second/bob_LATE_8_4_report.pdf", "%PDF");
    course.write("second/bob_LATE_8_5_main.c", RIGHT);
    let graded = course.run("grade storms second").success();
    assert!(
        graded.stderr.contains("earlier hand-in stands"),
        "{graded:?}"
    );
    assert_eq!(course.summary(&["points"]), ["ann: 60", "bob: 60"]);
}

#[test]
fn a_class_with_a_makefile_beside_it_does_not_become_one_student() {
    let course = Course::new(RUBRIC);
    course.write("dl/spring/Makefile", "all:\n");
    for name in ["ann", "bob", "cy"] {
        course.write(&format!("dl/spring/{name}/main.c"), RIGHT);
    }
    course.run("grade storms dl").refused("Nothing was stored");
}
