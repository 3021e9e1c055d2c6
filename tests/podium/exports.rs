//! `podium export`, from an LMS's download to the sheets and pages that go back.

use std::fs;

use crate::common::course::{BROKEN, Course, zip};
use crate::common::pages::Browser;
use crate::common::{Workspace, storms_program, storms_program_between};
use serde_json::Value;

/// 80 points, none of them for speed, so that every grade is known.
const RUBRIC: &str = "[grading.storms]\ncorrectness = { checks = 30, quick = 50 }\nspeed = {}\n";
const HOSTILE_NAME: &str = "=1+1 <img src=x onerror=alert(1)> | [a](b)";

fn right() -> String {
    storms_program(&[])
}

/// Passes the check and fails the timed case: 30 points.
fn half_right() -> String {
    storms_program_between("if (atoi(argv[1]) == 500) exit(1)", "")
}

fn graded(settings: &str, download: &[(&str, String)]) -> Course {
    let workspace = Course::new(&format!("{RUBRIC}{settings}"));
    let entries = download
        .iter()
        .map(|(name, contents)| (*name, contents.as_bytes()));
    workspace.write("download.zip", zip(&Vec::from_iter(entries)));
    workspace.run("grade storms download.zip").exits(1);
    workspace
}

/// The sheet as `podium export` fills it in, and what it said meanwhile.
#[track_caller]
fn fill(workspace: &Workspace, flags: &str, sheet: impl AsRef<[u8]>) -> (String, String) {
    workspace.write("sheet.csv", &sheet);
    let run = workspace
        .run(&format!(
            "export storms --sheet sheet.csv -o filled.csv --format {flags}"
        ))
        .success();
    assert_eq!(
        fs::read(workspace.path("sheet.csv")).unwrap(),
        sheet.as_ref()
    );
    (workspace.read("filled.csv"), run.stderr)
}

#[track_caller]
fn refuse(workspace: &Workspace, flags: &str, sheet: impl AsRef<[u8]>, cause: &str) {
    workspace.write("sheet.csv", sheet);
    workspace
        .run(&format!(
            "export storms --sheet sheet.csv -o refused.csv --format {flags}"
        ))
        .refused(cause);
    assert!(!workspace.path("refused.csv").exists());
}

/// `{old>new}` in `template` is a cell before and after the export.
fn before_and_after(template: &str) -> [String; 2] {
    [0, 1].map(|side| {
        let pieces = template.split(['{', '}']).enumerate();
        let choose = |(index, piece): (usize, &str)| match index % 2 {
            0 => piece.to_owned(),
            _ => piece.splitn(2, '>').nth(side).unwrap().to_owned(),
        };
        pieces.map(choose).collect()
    })
}

#[track_caller]
fn assert_fills(workspace: &Workspace, flags: &str, template: &str) -> String {
    let [before, after] = before_and_after(template);
    let (filled, said) = fill(workspace, flags, before);
    assert_eq!(filled, after);
    said
}

const CANVAS: &str = "\
Student,ID,SIS User ID,SIS Login ID,Section,Quiz (501),Lab 2: Storms (502),Current Score
,,,,,,Manual Posting,
    Points Possible,,,,,5.00,10.00,(read only)
\"Première, Élève\",1001,0071,s1,PP-1,4.50,{>10.00},90.00
\"Late, Student\",1002,0072,s2,PP-1,,{2.00>9.00},
\"Twin, Student\",1003,0073,s3,PP-1,3.00,{>3.75},60.00
\"Twin, Student\",1004,0074,s4,PP-2,3.00,{>0.00},60.00
\"Absent, Student\",1005,0075,s5,PP-2,,,
\"Excused, Student\",1006,0076,s6,PP-2,,EX,
\"Essay, Student\",1007,0077,s7,PP-2,,6.00,
{=1+1>'=1+1},1008,0078,s8,PP-2,,{>10.00},
";

#[test]
fn a_canvas_download_ends_in_the_instructors_own_sheet() {
    let workspace = graded(
        "[teams]\nred = [\"1001\", \"1008\"]",
        &[
            ("premièreélève_1001_9001_storms.c", BROKEN.to_owned()),
            ("premièreélève_1001_9010_storms-1.c", right()),
            ("latestudent_LATE_1002_9002_main.c", right()),
            ("twinstudent_1003_9003_storms.c", half_right()),
            ("twinstudent_1004_9004_storms.c", BROKEN.to_owned()),
            ("excusedstudent_1006_9006_storms.c", BROKEN.to_owned()),
            (
                "essaystudent_1007_9007_text.html",
                "<p>Sorry</p>".to_owned(),
            ),
            ("droppedstudent_1099_9099_storms.c", BROKEN.to_owned()),
        ],
    );
    let said = assert_fills(&workspace, "canvas", CANVAS);
    for expected in [
        "`Lab 2: Storms (502)` for 5 of 8 students, scaled to the sheet's maximum of 10, replacing 1 different grade",
        "Excused, Student is excused",
        "essaystudent (1007) is not graded",
        "droppedstudent (1099) has 0 points, but no row",
    ] {
        assert!(said.contains(expected), "no {expected} in {said}");
    }

    workspace
        .run("export storms --toolchain mpi")
        .refused("no submission for storms has the toolchain `mpi`");

    // As a spreadsheet saves it where the decimal mark is a comma.
    let european = CANVAS
        .replace(", ", "_")
        .replace(',', ";")
        .replace('.', ",")
        .replace('_', ", ")
        .replace('"', "");
    let european = format!("\u{feff}{}", european.replace('\n', "\r\n"));
    assert_fills(&workspace, "canvas", &european);
    let [before, after] = before_and_after(european.trim_start_matches('\u{feff}'));
    let windows_1252 = Vec::from_iter(
        format!("sep=;\r\nGrades;;\r\n{before};;;;\r\n")
            .chars()
            .map(|letter| letter as u8),
    );
    assert_eq!(fill(&workspace, "canvas", windows_1252).0, after);

    let [plain, _] = before_and_after(CANVAS);
    let renamed = CANVAS.replace("Storms", "Energy");
    assert_fills(&workspace, "canvas --column 502", &renamed);
    assert_fills(&workspace, "canvas --column 'lab 2'", &renamed);
    let choices = "choose with --column from: `Quiz (501)`, `Lab 2: Energy (502)`";
    refuse(
        &workspace,
        "canvas",
        plain.replace("Storms", "Energy"),
        choices,
    );
    refuse(
        &workspace,
        "canvas",
        plain.replace("Quiz", "Storms quiz"),
        "no single column",
    );
    refuse(
        &workspace,
        "canvas",
        plain.replace(",100", ",200"),
        "none of its students",
    );
    refuse(
        &workspace,
        "canvas",
        plain.replace("5.00,10.00", "5.00,ten"),
        "sheet.csv:3: ",
    );
    refuse(
        &workspace,
        "canvas",
        before_and_after(MOODLE)[0].as_str(),
        "sheet.csv:1: expected Canvas's header",
    );
    refuse(
        &workspace,
        "moodle",
        &plain,
        "sheet.csv:1: this is Canvas's header",
    );
    refuse(&workspace, "canvas", "", "expected Canvas's header");
    refuse(&workspace, "canvas", "PK\x03\x04", "save the sheet as CSV");
    workspace
        .run("export storms --format canvas")
        .refused("--sheet");
    workspace
        .run("export storms --sheet sheet.csv")
        .refused("--format canvas");
}

const MOODLE: &str = "\
Identifier,Full name,Email address,Status,Group,Grade,Maximum Grade,Grade can be changed,Last modified (grade),Feedback comments
Participant 31,Élève Première,s1@example.edu,Submitted for grading,,{>20.00},20.00,Yes,-,{>podium: checks: 30 of 30 (passed). suite quick: 50 of 50 (passed)}
Participant 32,Student Two,s2@example.edu,Submitted for grading,,{>7.50},20.00,Yes,\"Monday, 1 March 2027, 9:15 AM\",- see me
Participant 33,Student Absent,s3@example.edu,No submission,,,20.00,Yes,-,
Participant 34,Student Four,s4@example.edu,Submitted for grading,Blue team,{>20.00},20.00,Yes,-,well done
Participant 35,Student Five,s5@example.edu,Submitted for grading,Blue team,{>20.00},20.00,Yes,-,well done
";

#[test]
fn a_moodle_download_ends_in_the_instructors_own_worksheet() {
    let workspace = graded(
        "",
        &[
            ("Élève Première_31_assignsubmission_file/storms.c", right()),
            (
                "Student Two_32_assignsubmission_file_/storms.c",
                half_right(),
            ),
            // A group's number may be some participant's too.
            ("Blue team_33_assignsubmission_file/storms.c", right()),
        ],
    );
    assert_fills(&workspace, "moodle", MOODLE);
    let [before, after] = before_and_after(MOODLE);
    assert_eq!(fill(&workspace, "moodle", &after).0, after);

    // In German, saved by a spreadsheet. Moodle itself reads commas and decimal points.
    let german = "\u{feff}ID;Vollständiger Name;Status;Bewertung;Bestwertung;Bewertung kann geändert werden\r\n\
        Teilnehmer/in32;Student Two;Zur Bewertung abgegeben;;12,5;Ja\r\n\
        Teilnehmer/in36;Student Six;Keine Abgabe;1,5;12,5;Ja\r\n";
    let expected = "\u{feff}ID,Vollständiger Name,Status,Bewertung,Bestwertung,Bewertung kann geändert werden\r\n\
        Teilnehmer/in32,Student Two,Zur Bewertung abgegeben,4.69,\"12,5\",Ja\r\n\
        Teilnehmer/in36,Student Six,Keine Abgabe,1.5,\"12,5\",Ja\r\n";
    assert_eq!(fill(&workspace, "moodle", german).0, expected);

    let gradebook = "First name,Last name,ID number,Email address,Quiz: One (Real),Assignment: Storms (Real),Course total (Real)\n\
        Élève,Première,71,s1@example.edu,3.00,{->80.00},3.00\n\
        Student,Two,72,s2@example.edu,-,-,-\n\
        Student,Two,73,namesake@example.edu,-,-,-\n";
    let said = assert_fills(&workspace, "moodle", gradebook);
    assert!(
        said.contains("Student Two (32) has 30 points, but no row"),
        "{said}"
    );

    refuse(
        &workspace,
        "moodle",
        "Name,Points\nA,1\n",
        "expected Moodle's",
    );
    let annotated = |sheet: &str| sheet.replacen("comments\n", "comments\n,,,,,points\n", 1);
    assert_eq!(
        fill(
            &workspace,
            "moodle",
            format!("Lab 2,\n{}", annotated(&before))
        )
        .0,
        annotated(&after)
    );
    refuse(
        &workspace,
        "moodle",
        before.replace("No submission,,,20.00", "No submission,,,"),
        "sheet.csv:4: the maximum",
    );

    let other_assignment = before
        .replace("Participant 3", "Participant 4")
        .replace("Blue", "Red");
    refuse(
        &workspace,
        "moodle",
        other_assignment,
        "is it this assignment's sheet?",
    );
    refuse(
        &workspace,
        "moodle",
        before.replace("20.00", "Pass"),
        "not on a scale",
    );
    refuse(
        &workspace,
        "moodle",
        before.replace("No submission,,", "No submission,,good"),
        "sheet.csv:4: `good`",
    );
}

/// Has 40 of 80 points for Ana Reis, without running anything.
fn one_grade() -> Course {
    let course = Course::new(&format!(
        "{RUBRIC}students.'ana@x' = {{ points = 40, reason = 'r' }}"
    ));
    course.run("roster add 'Ana Reis' --email ana@x").success();
    course
}

#[test]
fn the_sheets_maximum_is_found_however_it_is_written_or_else_is_asked_for() {
    let course = one_grade();
    let sheet = |label: &str, most: &str| {
        format!("Student,ID,Section,Quiz (1),Storms\u{a0}(2)\n{label},,,{most}\nAna Reis,7,A,,\n")
    };
    for (label, most, written, points) in [
        ("\u{a0}\u{a0}Points\u{a0}Possible", "5,50", "5,50", "25.00"),
        ("POINTS  POSSIBLE:", "5,50\u{a0}", "5,50\u{a0}", "25.00"),
        ("    Points Possible", "5.5,\"1,000\"", "5.5,1000", "500.00"),
        ("    Points Possible", "5.5,1.000", "5.5,1.000", "0.50"),
    ] {
        let expected =
            sheet("    Points Possible", written).replace("A,,", &format!("A,,{points}"));
        assert_eq!(fill(&course, "canvas", sheet(label, most)).0, expected);
    }
    for (label, most, cause) in [
        (
            "Points Possible",
            "5,\"1,000\"",
            "sheet.csv:2: `1,000` could mean 1 or 1000",
        ),
        (
            "Points Possible",
            "5,1.000",
            "sheet.csv:2: `1.000` could mean 1 or 1000",
        ),
        ("Points Possible", "5,1.0.0", "is not a number"),
        ("Max. points", "5,50", "sheet.csv:2: this row has no ID"),
        (
            "Points Possible",
            "5,7,50",
            "sheet.csv:2: this row has more cells than the header",
        ),
    ] {
        refuse(&course, "canvas", sheet(label, most), cause);
    }
    assert!(
        fill(&course, "canvas", sheet("", ","))
            .1
            .contains("states no maximum")
    );

    let worksheet = "Identifier,Full name,Grade,Maximum\u{a0}grade,Room\nParticipant 3,Ana Reis,{>25.00},50.000,9\n";
    assert_fills(&course, "moodle", worksheet);
    let saved = before_and_after(worksheet)[0].replace(',', ";");
    refuse(
        &course,
        "moodle",
        saved,
        "sheet.csv:2: `50.000` could mean 50 or 50000",
    );
}

#[test]
fn columns_may_be_in_any_order() {
    let course = one_grade();
    let by_name = Course::new(&format!(
        "{RUBRIC}students.'Ana Reis' = {{ points = 40, reason = 'r' }}"
    ));
    by_name.run("roster add 'Ana Reis'").success();
    // The first column moves to the end `turns` times, in both directions of reading.
    let shuffled = |sheet: &str, turns: usize, is_reversed: bool| -> String {
        let line = |line: &str| {
            let mut cells = Vec::from_iter(line.split(','));
            cells.rotate_left(turns);
            if is_reversed {
                cells.reverse();
            }
            cells.join(",") + "\n"
        };
        sheet.lines().map(line).collect()
    };
    let canvas = "Student,ID,SIS Login ID,Section,Storms (2)\nPoints Possible,,,,10\nA. Reis,7,ana@x,A,{>5.00}\nLi,8,li,A,\n";
    let worksheet = "Identifier,Full name,Email address,Grade,Maximum grade,Feedback comments\n\
        Participant 3,A. Reis,ana@x,{>5.00},10,good\nParticipant 4,Li,li@x,,10,\n";
    let gradebook = "First name,Last name,ID number,Email address,Task: Storms (Real)\nAna,Reis,s3,other@x,{->40.00}\nLi,Ng,s4,li@x,-\n";
    for (turns, is_reversed) in (0..5).flat_map(|turns| [(turns, false), (turns, true)]) {
        let [before, after] = before_and_after(canvas);
        assert_eq!(
            fill(&course, "canvas", shuffled(&before, turns, is_reversed)).0,
            after
        );
        for (course, sheet) in [(&course, worksheet), (&by_name, gradebook)] {
            assert_fills(course, "moodle", &shuffled(sheet, turns, is_reversed));
        }
    }
    // The same name with another email address may be another person.
    let [namesake, _] = before_and_after(gradebook);
    refuse(
        &course,
        "moodle",
        namesake,
        "none of its students has a result",
    );
}

#[test]
fn a_penalty_that_the_lms_may_take_again_is_pointed_out() {
    let course = Course::new(RUBRIC);
    course.write("class/reisana_LATE_7_1_a.c", right());
    course.run("grade storms class").success();
    let canvas = "Student,ID,Section,Storms (2)\nPoints Possible,,,80\nAna Reis,7,A,{>72.00}\n";
    let said = assert_fills(&course, "canvas", canvas);
    assert!(
        said.contains("from reisana (7). If Canvas's late policy"),
        "{said}"
    );
    let moodle = "Identifier,Full name,Grade,Maximum grade\nParticipant 3,reisana,{>72.00},80\n";
    assert!(assert_fills(&course, "moodle", moodle).contains("Moodle's late penalty"));

    course.configure(&format!("{RUBRIC}late.percent_per_day = 0"));
    let said = assert_fills(&course, "canvas", &canvas.replace("72", "80"));
    assert!(!said.contains("late policy"), "{said}");
}

fn class_by_name() -> Course {
    let noisy = storms_program_between(
        r#"fputs("</pre><script>alert(1)</script>\033[2J]]>", stderr); exit(1)"#,
        "",
    );
    let parallel = format!("#include <omp.h>\n{}", right());
    graded(
        "[grading.storms.students]\nlogin-two = { points = 41.5, reason = \"appeal upheld\" }",
        &[
            ("s1@example.edu/storms.c", right()),
            ("login-two/storms.c", half_right()),
            ("student_three/storms.c", parallel),
            (&format!("{HOSTILE_NAME}/storms.c"), noisy),
            ("empty-handed/notes.txt", "no program".to_owned()),
        ],
    )
}

fn records(csv: &str) -> Vec<std::collections::HashMap<String, String>> {
    csv::Reader::from_reader(csv.as_bytes())
        .deserialize()
        .map(Result::unwrap)
        .collect()
}

#[test]
fn every_format_has_the_same_grades_and_keeps_names_as_text() {
    let workspace = class_by_name();
    let export = |flags: &str| {
        workspace
            .run(&format!("export storms --format {flags}"))
            .success()
    };

    let rows = records(&export("csv").stdout);
    let outline = Vec::from_iter(rows.iter().map(|row| {
        ["name", "points", "verdict", "rank"]
            .map(|key| &*row[key])
            .join("/")
    }));
    let expected = [
        &format!("'{HOSTILE_NAME}/0/runtime-error/"),
        "empty-handed///",
        "login-two/41.5/runtime-error/",
        "s1@example.edu/80/accepted/1",
        "student_three/80/accepted/1",
    ];
    assert_eq!(outline, expected);
    assert!(
        rows[1]["explanation"].starts_with("not graded")
            && rows[2]["explanation"].contains("appeal upheld")
    );
    assert_eq!(
        records(&export("csv --toolchain OpenMP").stdout)
            .iter()
            .filter(|row| row["points"] == "80")
            .count(),
        1
    );

    let json = export("json").json();
    let points = Vec::from_iter(
        json["students"]
            .as_array()
            .unwrap()
            .iter()
            .map(|student| student["points"].as_f64()),
    );
    assert_eq!(
        points,
        [Some(0.0), None, Some(41.5), Some(80.0), Some(80.0)]
    );
    assert!(json["schema"] == 1 && json["students"][0]["name"] == HOSTILE_NAME);
    assert!(
        json["students"][3]["outcomes"][0]["entry"]["cases"][1]["samples"][0]["judged_s"].is_f64()
    );

    let gradescope = export("gradescope").json();
    assert_eq!(gradescope["students"]["empty-handed"].get("score"), None);
    let one: Value = export("gradescope --student login-two").json();
    assert!(
        one["score"] == 41.5 && one == gradescope["students"]["login-two"],
        "{one:#}"
    );

    let xml = export("junit").stdout;
    let document = roxmltree::Document::parse(&xml).unwrap();
    let suites = Vec::from_iter(
        document
            .descendants()
            .filter(|node| node.has_tag_name("testsuite")),
    );
    assert_eq!(
        suites[0].attribute("name"),
        Some(&*format!("storms: {HOSTILE_NAME}"))
    );
    assert_eq!(
        Vec::from_iter(
            suites
                .iter()
                .map(|suite| suite.attribute("failures").unwrap())
        ),
        ["2", "0", "1", "0", "0"]
    );

    let markdown = export("markdown").stdout;
    let mut events =
        pulldown_cmark::Parser::new_ext(&markdown, pulldown_cmark::Options::ENABLE_TABLES);
    assert!(
        events.any(|event| event == pulldown_cmark::Event::Code(HOSTILE_NAME.into())),
        "{markdown}"
    );
    assert!(markdown.contains("| 41.5 of 80 |"), "{markdown}");
    let public = export("markdown --public").stdout;
    assert!(
        public.contains(&rows[3]["pseudonym"])
            && !public.contains("example.edu")
            && !public.contains("of 80")
    );

    // A folder's name finds its row by email, by login or by name.
    let sheet = "Student,ID,SIS Login ID,Section,Lab (7)\n\
        \"One, Student\",1,S1@example.edu,A,{>80.00}\n\
        \"Two, Student\",2,login-two,A,{>41.50}\n\
        \"Three, Student\",3,s3,A,{>80.00}\n";
    assert_fills(&workspace, "canvas", sheet);

    for (flags, is_misnamed) in [
        ("a.HTML", true),
        ("a.csv", false),
        ("a.html --format csv", false),
    ] {
        let said = workspace
            .run(&format!("export storms -o {flags}"))
            .success()
            .stderr;
        assert_eq!(said.contains("is CSV"), is_misnamed, "{flags}");
    }
    workspace
        .run("export storms -o podium.db")
        .refused("podium reads this file");
    workspace
        .run("export storms --student nobody")
        .refused("nobody");
    Workspace::with_tiny_suite("")
        .run("export storms")
        .refused("podium grade");
}

#[test]
fn the_site_shows_pseudonyms_in_public_and_the_rest_in_private() {
    let workspace = class_by_name();
    workspace
        .run("export storms --format html -o site")
        .success();
    let list = workspace.read("storms-links.csv");
    let (links, index) = (records(&list), workspace.read("site/index.html"));
    let page = |student: usize| format!("site/{}", links[student]["page"]);
    assert_eq!(
        fs::read_dir(workspace.path("site/feedback"))
            .unwrap()
            .count(),
        links.len() + 1
    );
    for (student, link) in links.iter().enumerate() {
        assert!(!index.contains(&link["name"]) && !index.contains("feedback/"));
        for other in (0..links.len()).filter(|&other| other != student) {
            let text = workspace.read(&page(other));
            assert!(!text.contains(&link["name"]) && !text.contains(&link["page"]));
        }
    }

    // Addresses that were sent out keep working.
    workspace.write("secret", "another secret");
    workspace
        .run("export storms --format html -o site")
        .success();
    assert_eq!(workspace.read("storms-links.csv"), list);
    assert_eq!(
        workspace
            .run("export storms --format html")
            .success()
            .stdout,
        workspace.read("site/index.html")
    );

    workspace.write("home/index.html", "mine");
    workspace
        .run("export storms --format html -o home")
        .refused("podium did not write this page");
    workspace
        .run("export storms --format html -o .")
        .refused("holds the course's store");

    let Some(browser) = Browser::find() else {
        return;
    };
    let board = browser.look(&workspace.path("site/index.html"));
    assert_eq!(board.dots, 2);
    for expected in [
        "c leaderboard",
        "openmp leaderboard",
        "seq built in",
        "tuned built in",
        &links[3]["pseudonym"],
    ] {
        assert!(
            board.text.contains(expected),
            "no {expected} in {}",
            board.text
        );
    }
    let rejected = browser.look(&workspace.path(&page(0))).text;
    assert!(
        rejected.contains(HOSTILE_NAME) && rejected.contains("<script>alert(1)"),
        "{rejected}"
    );
    let accepted = browser.look(&workspace.path(&page(3)));
    assert!(
        accepted.dots == 1 && accepted.text.contains("80 of 80"),
        "{}",
        accepted.text
    );
}
