//! The server follows judge.toml, and says which results the changes have made stale.

use super::course::{Course, FORM};
use crate::common::wait_for;

const RUBRIC: &str = "[grading.echo]\nspeed = {}\n";

/// Replaces `old` in judge.toml.
fn change(course: &Course, old: &str, new: &str) {
    let settings = course.read("judge.toml");
    assert!(settings.contains(old));
    course.write("judge.toml", settings.replacen(old, new, 1));
}

fn gradebook(course: &Course, staff: &str) -> String {
    course
        .api(staff, "GET /staff/problems/echo/grades.csv")
        .expect(200)
        .text()
}

fn rejudge_class(course: &Course, staff: &str) {
    let session = course.sign_in(staff);
    let (headers, body) = (
        [FORM, ("cookie", &session.cookie)],
        format!("seal={}", session.seal),
    );
    course
        .ask(
            "POST /staff/problems/echo/rejudge",
            &headers,
            body.as_bytes(),
        )
        .expect(303);
    wait_for("the queue", || {
        (course.count("jobs WHERE state != 'done'") == 0).then_some(())
    });
}

#[test]
fn new_settings_hold_at_once_and_broken_ones_change_nothing() {
    let course = Course::serving(&format!("{RUBRIC}deadline = 2020-01-01\n"));
    let [ann, staff] = ["ann", "staff --staff"].map(|who| course.enrol(who));
    course.submit(&ann, "echo right.c").success();
    assert!(gradebook(&course, &staff).contains(",0,60,accepted,"));
    change(
        &course,
        "speed = {}",
        "speed = {}\nstudents.ann.deadline = 2999-01-01",
    );
    assert!(gradebook(&course, &staff).contains(",60,60,accepted,"));
    assert_eq!(course.verdict(&ann, 1)["late"], false);

    let (good, session) = (course.read("judge.toml"), course.sign_in(&staff));
    for (broken, said) in [
        (format!("[grading\n{good}"), "judge.toml:1: "),
        (String::new(), "the file is empty"),
        (
            format!("course.store = 'other.db'\n{good}"),
            "restart the server",
        ),
        (good.replace("statement.md", "absent.md"), "absent.md"),
    ] {
        course.write("judge.toml", broken);
        assert!(gradebook(&course, &staff).contains(",60,60,accepted,"));
        assert!(
            course.page(&session, "/staff/grades").text().contains(said),
            "{said}"
        );
        assert!(course.log().contains(said));
    }
    course.submit(&ann, "echo right.c").success();
    course.write("judge.toml", good);
    assert!(
        !course
            .page(&session, "/staff/grades")
            .text()
            .contains("last settings")
    );

    course.write("statement.md", "A corrected statement");
    assert!(
        course
            .page(&session, "/problems/echo")
            .text()
            .contains("A corrected statement")
    );
}

#[test]
fn a_rejudge_uses_the_new_limits_and_reaches_every_submission_that_may_count() {
    let course = Course::serving(&format!(
        "limits.time_limit = 60\n{RUBRIC}counts = 'best'\n"
    ));
    let [ann, staff] = ["ann", "staff --staff"].map(|who| course.enrol(who));
    course.write(
        "sleepy.c",
        super::course::program(&format!("sleep(1); {}", super::course::ANSWER)),
    );
    course.submit(&ann, "echo sleepy.c").success();
    course.submit(&ann, "echo wrong.c").exits(1);
    assert!(course.verdict(&ann, 1)["stale"].is_null());

    change(&course, "time_limit = 60", "time_limit = 0.9");
    assert!(
        course.verdict(&ann, 1)["stale"]
            .as_str()
            .unwrap()
            .contains("limits have changed")
    );
    assert!(
        course
            .submit(&ann, "--follow 1")
            .success()
            .stderr
            .contains("stale")
    );
    let session = course.sign_in(&ann);
    for path in [
        "/submissions",
        "/submissions/1",
        "/problems/echo/leaderboard",
    ] {
        assert!(
            course
                .page(&session, path)
                .text()
                .to_lowercase()
                .contains("stale"),
            "{path}"
        );
    }
    assert_eq!(
        course.api(&ann, "GET /problems/echo/leaderboard").json()["boards"][0]["stale"],
        true
    );

    rejudge_class(&course, &staff);
    assert_eq!(course.verdict(&ann, 1)["verdict"], "time-limit");
    let book = gradebook(&course, &staff);
    assert!(book.contains(",0,60,") && !book.contains("stale"), "{book}");
}

#[test]
fn a_verdict_is_that_of_the_suite_and_the_draw_that_count_now() {
    let other = "[problems.echo.suites.other]\nbudget = 0.001\ncases = ['large']\n";
    let course = Course::serving(RUBRIC);
    let [ann, staff] = ["ann", "staff --staff"].map(|who| course.enrol(who));
    course.submit(&ann, "echo right.c").success();
    course.run("grade echo").success();
    course.write("judge.toml", course.read("judge.toml") + other);
    change(
        &course,
        "speed = {}",
        "speed = {}\nsuite = 'other'\ndraw = 'resit'",
    );
    let record = course.verdict(&ann, 1);
    assert_eq!(record["verdict"], "skipped");
    assert!(
        record["speedup"].is_null() && record["stale"].as_str().unwrap().contains("other suites")
    );

    rejudge_class(&course, &staff);
    let record = course.verdict(&ann, 1);
    assert_eq!(record["reports"].as_array().unwrap().len(), 1);
    assert_eq!(
        [&record["verdict"], &record["reports"][0]["suite"]],
        ["accepted", "other"]
    );
    assert_eq!(
        course.count("results WHERE suite = 'other' AND draw = 'resit'"),
        1
    );
    assert!(
        course
            .run("grade echo")
            .stderr
            .contains("0 submissions to judge")
    );
}

#[test]
fn a_skipped_upload_displaces_no_points_and_is_judged_when_the_cause_is_mended() {
    for counts in ["last", "best"] {
        let absent = "toolchains.cpp.needs = ['absent-compiler']";
        let course = Course::serving(&format!("{absent}\n{RUBRIC}counts = '{counts}'\n"));
        let [ann, bob, staff] = ["ann", "bob", "staff --staff"].map(|who| course.enrol(who));
        course.write("right.cpp", course.read("right.c"));
        for (token, earlier) in [(&ann, "right.c"), (&bob, "wrong.c")] {
            course.submit(token, &format!("echo {earlier}"));
            course.submit(token, "echo right.cpp").exits(3);
        }
        let book = gradebook(&course, &staff);
        assert!(
            book.contains(",60,60,accepted,c,") && book.contains("submission 2 may count instead"),
            "{book}"
        );
        assert!(book.contains(",,60,skipped,cpp,"), "{book}");

        change(&course, absent, "");
        wait_for("another try", || {
            (course.count("results WHERE verdict = 'accepted'") == 3).then_some(())
        });
        let book = gradebook(&course, &staff);
        assert!(
            book.matches(",60,60,accepted,").count() == 2 && !book.contains("stale"),
            "{book}"
        );
    }
}
