//! What users stored with a released podium opens whole. tests/released holds what it wrote.

use std::fs;

use serde_json::Value;

use crate::common::{Workspace, finish, repo};
use crate::serve::course::Course;

/// The course as release 788564c left it, when its server was killed.
fn released_course() -> Course {
    let workspace = Workspace::new();
    for part in ["course", "stored"] {
        let folder = repo("tests/released/788564c").join(part);
        for found in walkdir::WalkDir::new(&folder)
            .into_iter()
            .map(Result::unwrap)
        {
            if found.file_type().is_file() {
                let name = found.path().strip_prefix(&folder).unwrap();
                workspace.write(name.to_str().unwrap(), fs::read(found.path()).unwrap());
            }
        }
    }
    // The session would have ended by now. Naming the table also shows that the store is the old one.
    let renew = "UPDATE web_sessions SET expires_at = (unixepoch() + 3600) * 1000";
    assert_eq!(workspace.store().execute(renew, []).unwrap(), 1);
    Course::in_workspace(workspace)
}

/// A later release may add keys, but must keep every value.
#[track_caller]
fn assert_holds(now: &Value, then: &Value, place: &str) {
    match (now, then) {
        (Value::Object(now), Value::Object(then)) => {
            for (key, value) in then {
                let place = format!("{place}.{key}");
                assert_holds(now.get(key).expect(&place), value, &place);
            }
        }
        (Value::Array(now), Value::Array(then)) if now.len() == then.len() => {
            now.iter()
                .zip(then)
                .for_each(|(now, then)| assert_holds(now, then, place));
        }
        _ => assert_eq!(now, then, "{place}"),
    }
}

fn as_json(text: &str, format: &str) -> Value {
    if format != "csv" {
        return serde_json::from_str(text).unwrap();
    }
    let mut reader = csv::Reader::from_reader(text.as_bytes());
    let heading = reader.headers().unwrap().clone();
    let row = |cells: csv::StringRecord| Value::from_iter(heading.iter().zip(&cells));
    reader.records().map(Result::unwrap).map(row).collect()
}

#[track_caller]
fn assert_same_exports(course: &Course, problem: &str) {
    for format in ["csv", "json", "gradescope"] {
        let now = course
            .run(&format!("export {problem} --format {format}"))
            .success();
        let then = course.read(&format!("exports/{problem}.{format}"));
        assert_holds(
            &as_json(&now.stdout, format),
            &as_json(&then, format),
            format,
        );
    }
}

#[test]
fn exports_and_the_roster_hold_the_same_values() {
    let course = released_course();
    assert_same_exports(&course, "storms");
    assert_same_exports(&course, "sum");
    assert_eq!(
        course.run("roster list").success().stdout,
        course.read("exports/roster.txt")
    );
}

#[test]
fn grading_again_runs_nobody_and_moves_no_point() {
    let course = released_course();
    let before = ["results", "submissions"].map(|table| course.count(table));
    let graded = course.run("grade sum").success();
    assert!(
        graded.stderr.contains("0 submissions to judge"),
        "{graded:?}"
    );
    assert_eq!(course.count("results"), before[0]);
    assert_same_exports(&course, "sum");

    // The one submission that runs is the upload that was still waiting.
    let graded = course.run("grade storms submissions.zip").exits(1);
    assert!(
        graded.stderr.contains("[1/1] Cy Diaz: accepted"),
        "{graded:?}"
    );
    assert_eq!(course.count("submissions"), before[1]);
    let now = as_json(&course.run("export storms").stdout, "csv");
    let then = as_json(&course.read("exports/storms.csv"), "csv");
    let from_canvas = |rows: &Value| {
        let rows = rows
            .as_array()
            .unwrap()
            .iter()
            .filter(|row| row["lms_id"] != "");
        Vec::from_iter(rows.map(|row| ["name", "points", "verdict"].map(|key| row[key].clone())))
    };
    assert_eq!(from_canvas(&now), from_canvas(&then));
    assert_eq!(from_canvas(&then).len(), 6);
}

#[test]
fn a_result_that_was_stale_before_the_upgrade_is_stale_after_it() {
    for (file, old, new, stale) in [
        ("check.sh", "exit 43", "exit 43 # mended", 2),
        ("reference/add.h", "(a) + (b)", "(b) + (a)", 2),
        ("judge.toml", "LOUD = \"1\"", "LOUD = \"2\"", 1),
    ] {
        let course = released_course();
        course.write(file, course.read(file).replace(old, new));
        let graded = course.run("grade sum").success();
        assert!(
            graded.stderr.contains(&format!("[{stale}/{stale}]")),
            "{file}: {graded:?}"
        );
    }
}

#[test]
fn tokens_sessions_and_the_saved_account_work_and_the_queue_goes_on() {
    let mut course = released_course();
    assert_eq!(course.count("web_jobs WHERE state = 'running'"), 1);
    assert_eq!(course.count("web_jobs WHERE state = 'waiting'"), 2);
    let (last, results) = (course.count("submissions"), course.count("results"));
    course.start("");
    let token = |name: &str| course.read(&format!("{name}.token")).trim().to_owned();
    for (id, name, queue) in [
        (last - 2, "Di", "practice"),
        (last - 1, "Kim", "practice"),
        (last, "Cy", "ranked"),
    ] {
        let judged = course.verdict(&token(name), id);
        assert_eq!([&judged["verdict"], &judged["queue"]], ["accepted", queue]);
    }
    // The ranked one has two suites.
    assert_eq!(course.count("results"), results + 4);

    course.api(&token("Tutor"), "GET /staff/queue").expect(200);
    course.api(&token("Kim"), "GET /staff/queue").expect(403);
    course.api(&token("Revoked"), "GET /course").expect(401);
    let cookie = course.read("Cy.cookie");
    let page = course.ask("GET /submissions", &[("cookie", cookie.trim())], b"");
    assert!(page.expect(200).text().contains("Cy Diaz"));

    let account = "config/podium/account.toml";
    course.write(
        account,
        course
            .read(account)
            .replace("http://127.0.0.1:18564", &course.url),
    );
    let mut follow = course.command(&format!("submit --follow {last}"));
    finish(follow.env("XDG_CONFIG_HOME", course.path("config"))).success();
}

#[test]
fn the_vault_keeps_its_coins() {
    let course = released_course();
    let before = course.read("vault.txt");
    assert_eq!(
        course.run("vault vault.txt").success().stdout,
        course.read("exports/vault.txt")
    );
    let mined = course.run("mine 597 --start 7668607000 --variant seq --vault vault.txt");
    assert!(mined.success().stdout.contains("Coins: 1 (0 new)"));
    assert_eq!(course.read("vault.txt"), before);
}
