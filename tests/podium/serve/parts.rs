//! An assignment with parts, on the online judge.

use super::course::Course;
use super::grades::{RUBRIC, exported};

#[test]
fn each_part_has_its_report_its_points_and_its_leaderboard() {
    let parts = "parts.good.files = ['right.c']\nparts.bad = { files = ['wrong.c'], correctness = { quick = 25 } }\n";
    let course = Course::serving(&format!("{RUBRIC}{parts}"));
    for name in ["right.c", "wrong.c"] {
        course.write(&format!("repo/{name}"), course.read(name));
    }
    let token = course.enrol("ann");
    let said = course.submit(&token, "echo repo").exits(1).stderr;
    assert!(said.contains("60 of 85 points"), "{said}");
    assert_eq!(exported(&course)["ann"], "60");

    let session = course.sign_in(&token);
    let page = course.page(&session, "/submissions/1").text();
    for text in [
        "Part good, suite quick",
        "Part bad, suite quick",
        "bad: suite quick",
    ] {
        assert!(page.contains(text), "{text}: {page}");
    }
    assert!(
        course
            .page(&session, "/problems/echo")
            .text()
            .contains("Part bad")
    );
    let boards = &course.api(&token, "GET /problems/echo/leaderboard").json()["boards"];
    assert_eq!(
        (&boards[0]["part"], boards.as_array().unwrap().len()),
        (&"good".into(), 1)
    );
}

#[test]
fn a_part_that_cannot_run_hides_no_points_and_frees_no_quota() {
    let parts =
        "parts.a.files = ['right.c']\nparts.b = { files = ['right.c'], toolchain = 'rare' }\n";
    let settings = "toolchains.rare = { like = 'c', needs = ['absent'] }\nserve.ranked_per_day = 1";
    let course = Course::serving(&format!("{settings}\n{RUBRIC}{parts}"));
    let token = course.enrol("ann");
    let sent = course.submit(&token, "echo right.c");
    assert!(
        sent.stdout.contains("right.c:a") && sent.stderr.contains("a 60 of 60"),
        "{sent:?}"
    );
    let session = course.sign_in(&token);
    assert!(
        course
            .page(&session, "/problems/echo")
            .text()
            .contains("a 60 of 60")
    );
    assert!(
        course
            .page(&session, "/submissions")
            .text()
            .contains("<div>b: ")
    );
    course
        .submit(&token, "echo right.c")
        .refused("made your 1 ranked");
}
