//! Whole jobs of students and staff, in headless Chromium.

use super::access::routes;
use super::course::{ANSWER, Course, program};
use super::grades::{RUBRIC, exported, hours_from_now, points_in};
use super::webdriver::{Browser, ENTER};
use crate::common::course::zip;
use crate::common::{Workspace, finish};

#[test]
fn a_student_signs_in_uploads_watches_and_finds_their_rank_by_keyboard() {
    let course = Course::serving("[serve]\nproblems = ['echo']");
    let Some(browser) = Browser::open(&course) else {
        return;
    };
    let token = course.enrol("student");
    // The judge cannot finish before the browser has seen it at work.
    let machine = course.hold_machine();

    browser.visit_as(&token, "/");
    browser.keys("h2 a", ENTER);
    assert_eq!(browser.text("article em"), "the");
    browser.keys("#files", course.workspace.path("right.c").to_str().unwrap());
    browser.keys("#ranked", ENTER);

    browser.text(".stages li");
    assert_eq!(browser.text("#status"), "running");
    drop(machine);
    assert_eq!(
        browser.text("#status .good, #status .bad, #status .unsure"),
        "accepted"
    );

    browser.keys("a[href$=leaderboard]", ENTER);
    let (row, pseudonym) = (
        browser.text("h2 ~ table tr.you"),
        browser.text("#pseudonym"),
    );
    assert!(
        row.trim().starts_with('1') && row.contains(&pseudonym),
        "{row}"
    );
    browser.keys(".tabs a[href^='/submissions']", ENTER);
    assert!(browser.text(".progress a").ends_with('×'));
    browser.keys("header button", ENTER);
    browser.text("#token");
    assert_eq!(course.count("sessions"), 0);
}

#[test]
fn both_team_mates_see_the_points_of_the_export_after_each_upload() {
    let course = Course::serving(&format!(
        "teams.red = ['ann', 'bob']\ntoolchains.cpp.needs = ['absent-compiler']\n{RUBRIC}deadline = '{}'",
        hours_from_now(-30)
    ));
    let Some(browser) = Browser::open(&course) else {
        return;
    };
    let [ann, bob] = ["ann", "bob"].map(|who| course.enrol(who));
    course.write("right.cpp", course.read("right.c"));
    browser.visit_as(&ann, "/problems/echo");
    assert!(browser.text("#late").contains("2 days late, and loses 20%"));
    assert!(browser.text("#team").contains("ann, bob") && browser.text("#rubric").contains("60"));

    // Each upload is sent by the student who looked last.
    for (file, verdict, points, counted, [sender, mate]) in [
        ("right.c", "accepted", "48", 1, [&ann, &bob]),
        ("right.cpp", "skipped", "48", 1, [&bob, &ann]),
        ("wrong.c", "wrong-answer", "0", 3, [&ann, &bob]),
    ] {
        assert_eq!(browser.upload(&course.path(file), "#ranked"), verdict);
        let export = exported(&course);
        assert_eq!([&export["ann"], &export["bob"]], [points; 2]);
        assert_eq!(browser.text("#points"), format!("{points} of 60"));
        for token in [sender, mate] {
            browser.visit_as(token, "/problems/echo");
            assert_eq!(browser.text("#points"), format!("{points} of 60"));
            assert!(
                browser
                    .text("#counts")
                    .contains(&format!("number {counted},"))
            );
        }
    }
    assert!(
        browser
            .text("#warning")
            .contains("lowered the grade from 48 to 0")
    );
}

#[test]
fn an_extension_given_on_the_site_changes_the_downloaded_gradebook() {
    let course = Course::serving(&format!("{RUBRIC}deadline = '{}'", hours_from_now(-30)));
    let Some(browser) = Browser::open(&course) else {
        return;
    };
    let [student, staff] = ["'Zoë Conceição'", "tutor --staff"].map(|who| course.enrol(who));
    course.submit(&student, "echo right.c").success();
    let session = course.sign_in(&staff);
    let downloaded = || {
        browser.visit("/staff/grades");
        let link = browser
            .evaluate("document.querySelector('#download').pathname")
            .unwrap();
        points_in(&course.page(&session, link.as_str().unwrap()).text())["Zoë Conceição"].clone()
    };

    browser.visit_as(&staff, "/staff/students?search=conceicao");
    assert_eq!(
        browser
            .evaluate("document.querySelectorAll('#students a').length")
            .unwrap(),
        1
    );
    assert_eq!(downloaded(), "48");
    browser.visit("/staff/students?search=conceicao");
    browser.keys("#students a", ENTER);
    browser.text("#deadline");
    // What is typed into a date depends on the browser's language.
    browser
        .evaluate("document.querySelector('#deadline').value = '2999-01-01T12:00'")
        .unwrap();
    browser.keys("#extension-reason", &format!("a doctor's note{ENTER}"));
    let record = browser.text("#record");
    assert!(
        record.contains("tutor gave an extension to 2999-01-01 12:00")
            && record.contains("a doctor's note"),
        "{record}"
    );
    assert_eq!(downloaded(), "60");
}

#[test]
fn every_page_fits_a_phone_and_is_legible_in_light_and_dark() {
    let course = Course::serving(&format!(
        "teams.red = ['ann', 'bob']\n{RUBRIC}deadline = '{}'",
        hours_from_now(-1)
    ));
    let Some(browser) = Browser::open(&course) else {
        return;
    };
    let [ann, _, staff] = ["ann", "bob", "tutor --staff"].map(|who| course.enrol(who));
    course.write(
        "broken.c",
        program(&format!(
            "/* why */ absent(); int a_{} = absent; {ANSWER}",
            "long".repeat(30)
        )),
    );
    for file in ["right.c", "broken.c", "right.c"] {
        course.submit(&ann, &format!("echo {file}"));
    }
    let session = course.sign_in(&staff);
    let pages = routes()
        .into_iter()
        .filter_map(|route| Some(route.strip_prefix("GET ")?.to_owned()));
    let pages = pages.filter(|path| {
        !path.starts_with("/api/")
            && course
                .page(&session, path)
                .header("content-type")
                .contains("html")
    });
    let pages = pages.chain(["/submissions/2", "/submissions/2/diff?with=1"].map(String::from));
    let (of_staff, of_students): (Vec<_>, Vec<_>) =
        pages.partition(|path| path.starts_with("/staff"));
    assert!(of_staff.len() >= 7 && of_students.len() >= 9);
    for (token, paths) in [(&ann, of_students), (&staff, of_staff)] {
        browser.visit_as(token, "/");
        for path in paths {
            browser.visit(&path);
            browser.assert_legible();
        }
    }
}

#[test]
fn a_printed_repeat_command_runs_in_an_empty_folder() {
    let mut course = Course::new("grading.echo.suite = 'ours'");
    course.write(
        "judge.toml",
        course.read("judge.toml") + "suites.ours = { budget = 0.001 }",
    );
    course.start("");
    let Some(browser) = Browser::open(&course) else {
        return;
    };
    let token = course.enrol("student");
    let main = format!("#include \"lib/say.h\"\n{}", program("SAY;"));
    let archive = zip(&[
        ("work/main.c", main.as_bytes()),
        ("work/lib/say.h", b"#define SAY puts(\"Result: no\")\n"),
    ]);
    browser.visit_as(&token, "/");
    assert_eq!(
        browser.upload(&course.write("my work.zip", archive), "#practice"),
        "wrong-answer"
    );
    browser.assert_legible();
    let failure = browser.text(".note.rejected");
    assert!(failure.contains("word7"), "{failure}");

    let run_at_home = |home: &Workspace, folder: &str, selector: &str| {
        let printed = browser.text(selector);
        let mut command = home.command(printed.strip_prefix("podium ").unwrap());
        let said = finish(
            command
                .current_dir(home.path(folder))
                .env("PODIUM_TOKEN", &token),
        )
        .exits(1)
        .stdout;
        assert!(said.contains(&failure), "{printed}: {said}");
    };
    run_at_home(&Workspace::new(), "", "#fetch-and-repeat");

    let (home, link) = (
        Workspace::new(),
        browser
            .evaluate("document.querySelector('#kit').pathname")
            .unwrap(),
    );
    let kit = course
        .page(&course.sign_in(&token), link.as_str().unwrap())
        .expect(200)
        .body;
    ::zip::ZipArchive::new(std::io::Cursor::new(kit))
        .unwrap()
        .extract(home.path(""))
        .unwrap();
    assert_eq!(home.read("repeat-1/input/1-input.txt"), "word7\n");
    run_at_home(&home, "repeat-1", "#repeat");
}
