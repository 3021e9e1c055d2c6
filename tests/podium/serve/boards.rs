//! Leaderboards that are hidden, frozen or limited show no more than they should, on any route.

use jiff::Timestamp;
use serde_json::Value;

use super::access::{Person, routes};
use super::course::Course;
use crate::common::wait_for;

const SETTINGS: &str = "[serve]\nproblems = ['echo']\nrequests_per_minute = 9999\n";

/// Gives `student` an accepted submission, made from submission 1, that took `time_s`.
fn add_time(course: &Course, student: i64, time_s: f64, at: Timestamp) {
    let (at, store) = (at.as_millisecond(), course.store());
    let copy = |table: &str, key: &str, changes: &str| {
        format!("CREATE TEMP TABLE copy AS SELECT * FROM {table} WHERE {key} = 1;
                 UPDATE copy SET id = NULL, {changes}; INSERT INTO {table} SELECT * FROM copy; DROP TABLE copy;")
    };
    let submission = copy(
        "submissions",
        "id",
        &format!("student = {student}, submitted_at = {at}"),
    );
    let result = copy("results", "submission", &format!(
        "submission = (SELECT max(id) FROM submissions), judged_at = {at},
         brief = json_set(brief, '$.time_s', {time_s}, '$.cases[0].judged_s', {time_s}, '$.cases[0].interval_s', NULL)"
    ));
    store
        .execute_batch(&format!("BEGIN; {submission} {result} COMMIT"))
        .unwrap();
}

/// A course in which student 1 has a slow time, and students 2 to 7 have 0.111 s to 0.666 s.
fn class(settings: &str) -> (Course, Person, Person) {
    let course = Course::serving(&format!("{SETTINGS}{settings}"));
    let you = Person::new(&course, "you");
    course.submit(&you.token, "echo right.c").success();
    let long_ago: Timestamp = "2020-01-01T00:00:00Z".parse().unwrap();
    add_time(&course, 1, 0.5, long_ago);
    course
        .store()
        .execute("UPDATE submissions SET submitted_at = 0 WHERE id = 1", [])
        .unwrap();
    course
        .store()
        .execute(
            "UPDATE results SET brief = json_set(brief, '$.time_s', 9) WHERE id = 1",
            [],
        )
        .unwrap();
    for student in 2..=7 {
        course.enrol(&format!("classmate{student}"));
        add_time(
            &course,
            student,
            0.111 * (student - 1) as f64,
            long_ago - jiff::SignedDuration::from_hours(student),
        );
    }
    course
        .store()
        .execute("UPDATE students SET pseudonym = 'alias' || id", [])
        .unwrap();
    let staff = Person::new(&course, "tutor --staff");
    (course, you, staff)
}

fn leaderboard(course: &Course, person: &Person) -> Value {
    let current = || {
        Some(
            course
                .api(&person.token, "GET /problems/echo/leaderboard")
                .json(),
        )
        .filter(|seen| seen["stale"] == false)
    };
    wait_for("the leaderboard", current)
}

/// The answer to every request that reads.
fn all_that_is_shown(course: &Course, person: &Person) -> String {
    leaderboard(course, person);
    let reads = routes()
        .into_iter()
        .filter(|route| route.starts_with("GET"));
    reads
        .map(|route| person.visit(course, &route, &[]).text())
        .collect()
}

fn aliases_in(text: &str) -> Vec<i64> {
    (2..=7)
        .filter(|id| text.contains(&format!("alias{id}")))
        .collect()
}

fn add_settings(course: &Course, settings: &str) {
    course.write(
        "judge.toml",
        format!("{}\n{settings}", course.read("judge.toml")),
    );
}

#[test]
fn a_hidden_board_shows_no_name_time_or_rank() {
    let (course, you, staff) = class("");
    let open = all_that_is_shown(&course, &you);
    let signs = [
        "alias2",
        "111 ms",
        "0.111",
        "class=\"you\"",
        "<circle",
        "\"rank\":5",
    ];
    assert!(signs.iter().all(|sign| open.contains(sign)), "{open}");

    add_settings(&course, "[serve.leaderboards.all]\nhidden = true");
    let hidden = all_that_is_shown(&course, &you);
    assert!(hidden.contains("have hidden this leaderboard") && aliases_in(&hidden).is_empty());
    // A submission's own table marks its row among the problem's solutions.
    for sign in signs.iter().filter(|sign| !sign.contains("you")) {
        assert!(!hidden.contains(sign), "{sign}");
    }
    assert_eq!(
        aliases_in(&leaderboard(&course, &staff).to_string()).len(),
        6
    );

    add_settings(&course, "[serve.leaderboards.ehco]\nhidden = false");
    assert_eq!(leaderboard(&course, &you)["hidden"], true);
    assert!(course.log().contains("no problem `ehco`"));
}

#[test]
fn a_frozen_board_does_not_move() {
    let (course, you, staff) = class("");
    add_settings(
        &course,
        "[serve.leaderboards.echo]\nfrozen_from = 2021-01-01",
    );
    let before = leaderboard(&course, &you);
    assert_eq!(aliases_in(&before.to_string()).len(), 6);

    add_time(&course, 7, 0.0777, Timestamp::now());
    course
        .submit(&course.enrol("newcomer"), "echo right.c")
        .success();
    assert!(leaderboard(&course, &staff).to_string().contains("0.0777"));
    // Only those who have sent nothing new get final results for what the frozen board shows.
    course.run("grade echo").success();
    // New settings make the server work out the frozen board afresh.
    add_settings(&course, "# changed");
    assert_eq!(leaderboard(&course, &you), before);
    let shown = all_that_is_shown(&course, &you);
    assert!(
        shown.contains("frozen as it was") && !shown.contains("77.7") && !shown.contains("0.0777")
    );
}

#[test]
fn a_limited_board_shows_the_top_and_the_neighbours_and_the_best_times_history() {
    let (course, you, staff) = class("leaderboards.echo = { top = 1, neighbours = 1 }");
    let shown = all_that_is_shown(&course, &you);
    assert_eq!(aliases_in(&shown), [2, 5, 6]);
    assert_eq!(leaderboard(&course, &you)["boards"][0]["left_out"], 3);

    let holders = |person| {
        let seen = leaderboard(&course, person);
        let records = seen["boards"][0]["records"].as_array().unwrap().iter();
        Vec::from_iter(records.map(|record| record["name"].as_str().unwrap_or("-").to_owned()))
            .join(" ")
    };
    assert_eq!(
        holders(&staff),
        "alias1 alias7 alias6 alias5 alias4 alias3 alias2"
    );
    assert_eq!(holders(&you), "alias1 - alias6 alias5 - - alias2");
}
