//! What students see of their grade, and what staff can do about it.

use std::collections::HashMap;

use jiff::{SignedDuration, Timestamp};

use super::course::{Course, MULTIPART, Reply, Session, multipart};
use crate::common::wait_for;

pub const RUBRIC: &str = "[grading.echo]\nspeed = {}\n";

pub fn hours_from_now(hours: i64) -> Timestamp {
    Timestamp::now() + SignedDuration::from_hours(hours)
}

/// Each student's points in a gradebook.
pub fn points_in(csv: &str) -> HashMap<String, String> {
    let rows = csv::Reader::from_reader(csv.as_bytes()).into_deserialize();
    let rows = rows.map(|row: Result<HashMap<String, String>, _>| row.unwrap());
    rows.map(|row| (row["name"].clone(), row["points"].clone()))
        .collect()
}

pub fn exported(course: &Course) -> HashMap<String, String> {
    points_in(&course.run("export echo --format csv").stdout)
}

fn send_form(
    course: &Course,
    session: &Session,
    fields: &[(&str, &str)],
    files: &[(&str, &[u8])],
) -> Reply {
    let body = multipart(&[&[("seal", &*session.seal)], fields].concat(), files);
    course.ask(
        "POST /problems/echo/submissions",
        &[MULTIPART, ("cookie", &session.cookie)],
        &body,
    )
}

#[test]
fn submit_and_the_page_say_when_an_upload_lowers_the_grade() {
    let course = Course::serving(RUBRIC);
    let token = course.enrol("ann");
    let said = course.submit(&token, "echo right.c").success().stderr;
    assert!(
        said.contains("60 of 60 points, for submission 1") && !said.contains("replaces"),
        "{said}"
    );
    let said = course
        .submit(&token, "echo wrong.c --practice")
        .exits(1)
        .stderr;
    assert!(!said.contains("grade"), "{said}");

    let said = course.submit(&token, "echo wrong.c").exits(1).stderr;
    assert!(
        said.contains("warning: submission 3 lowered the grade from 60 to 0 points"),
        "{said}"
    );
    let session = course.sign_in(&token);
    for path in ["/problems/echo", "/submissions/3"] {
        let page = course.page(&session, path).text();
        assert!(
            page.contains("lowered the grade from 60 to 0") && page.contains(">0 of 60<"),
            "{page}"
        );
        assert!(
            !page.contains("--reveal") && !page.contains("podium submit"),
            "{page}"
        );
    }

    course.submit(&token, "echo right.c").success();
    let machine = course.hold_machine();
    let said = course
        .submit(&token, "echo slow.c --no-wait")
        .success()
        .stderr;
    assert!(
        said.contains("replaces submission 4, which earned 60 points, even if"),
        "{said}"
    );
    drop(machine);
    let said = course.submit(&token, "--follow 5").success().stderr;
    assert!(
        said.contains("replaces submission 4, which was faster"),
        "{said}"
    );
}

#[test]
fn where_the_best_counts_a_worse_upload_changes_nothing() {
    let course = Course::serving(&format!("{RUBRIC}counts = 'best'"));
    let token = course.enrol("ann");
    course.submit(&token, "echo right.c").success();
    let said = course.submit(&token, "echo wrong.c").exits(1).stderr;
    assert!(
        said.contains("60 of 60 points, for submission 1") && !said.contains("warning"),
        "{said}"
    );
}

#[test]
fn a_team_shares_its_submissions_and_its_quota() {
    let course = Course::serving(&format!(
        "teams.red = ['ann', 'bob']\nserve.ranked_per_day = 1\n{RUBRIC}"
    ));
    let [ann, bob, cy] = ["ann", "bob", "cy"].map(|who| course.enrol(who));
    course.submit(&ann, "echo right.c").success();
    course
        .submit(&bob, "echo right.c")
        .refused("your team has made its 1 ranked");
    course.submit(&cy, "echo wrong.c").exits(1);
    for (token, own, other) in [(&bob, 1, 2), (&cy, 2, 1)] {
        let listed = course.api(token, "GET /submissions").json();
        assert_eq!(
            (listed.as_array().unwrap().len(), &listed[0]["id"]),
            (1, &own.into())
        );
        course
            .api(token, &format!("GET /submissions/{own}/source"))
            .expect(200);
        course
            .api(token, &format!("GET /submissions/{other}/source"))
            .expect(404);
        let diff = format!("/submissions/{own}/diff?with={other}");
        course.page(&course.sign_in(token), &diff).expect(404);
    }
}

#[test]
fn a_refused_upload_returns_to_the_form_and_says_what_to_do() {
    let settings =
        "serve = { upload_kb = 4, ranked_per_day = 1 }\ntoolchains.cpp.needs = ['absent-compiler']";
    let course = Course::serving(&format!("{settings}\n{RUBRIC}"));
    let token = course.enrol("ann");
    course.submit(&token, "echo right.c").success();
    let session = course.sign_in(&token);
    let refused = |reply: Reply, status, words: [&str; 2]| {
        let page = reply.expect(status).text();
        for wanted in ["Nothing was stored.", "id=\"files\"", "At most 4 KiB"]
            .iter()
            .chain(&words)
        {
            assert!(page.contains(wanted), "no {wanted:?} in {page}");
        }
        assert!(page.contains("<option>c<") && !page.contains("<option>cpp<"));
    };
    let file: &[(&str, &[u8])] = &[("a.c", b"")];
    refused(
        send_form(&course, &session, &[], &[]),
        400,
        ["no file", "at once"],
    );
    refused(
        send_form(&course, &session, &[], &[("a.c", &[b' '; 5000])]),
        413,
        ["at most 4 KiB", "at once"],
    );
    refused(
        send_form(&course, &session, &[], file),
        429,
        ["the next is possible at", "again in 24 hours"],
    );
    course.write(
        "judge.toml",
        course.read("judge.toml").replace(
            RUBRIC,
            &format!("{RUBRIC}deadline = 2020-01-01\nlate.max_days = 0\n"),
        ),
    );
    refused(
        send_form(&course, &session, &[], file),
        403,
        ["closed at 2020-01-01", "practice is still open"],
    );

    course.store().execute("DELETE FROM sessions", []).unwrap();
    let ended = send_form(&course, &session, &[], &[("a.c", &vec![b' '; 4 << 20])]).expect(303);
    let page = course.page(&session, ended.header("location")).text();
    assert!(
        page.contains("so nothing was stored") && page.contains("value=\"/problems/echo\""),
        "{page}"
    );
    assert_eq!(course.count("submissions"), 1);
}

#[test]
fn a_form_from_before_the_deadline_does_not_cost_points_without_a_warning() {
    let course = Course::serving(&format!("{RUBRIC}deadline = '{}'", hours_from_now(-1)));
    let session = course.sign_in(&course.enrol("ann"));
    let right = course.read("right.c");
    let send = |days| {
        send_form(
            &course,
            &session,
            &[("days_late", days)],
            &[("a.c", right.as_bytes())],
        )
    };
    // The first has nothing to displace.
    let machine = course.hold_machine();
    send("0").expect(303);
    send("0").refused(400, "after you opened the form");
    drop(machine);
    course.wait_for_queue();
    let page = send("0").refused(400, "after you opened the form").text();
    assert!(page.contains("1 day late, and loses 10%"), "{page}");
    send("1").expect(303);
}

#[test]
fn a_decision_on_the_site_holds_over_judge_toml_until_it_is_withdrawn() {
    let (due, extended) = (hours_from_now(-60), hours_from_now(9));
    let course = Course::serving(&format!(
        "teams.red = ['ann', 'bob']\ncourse.time_zone = 'UTC'\n{RUBRIC}deadline = '{due}'\n\
         students = {{ red.deadline = '{extended}', cy = {{ points = 11, reason = 'toml' }} }}"
    ));
    let [ann, _, _, staff] = ["ann", "bob", "cy", "tutor --staff"].map(|who| course.enrol(who));
    course.submit(&ann, "echo right.c").success();
    let session = course.sign_in(&staff);
    let post = |path: &str, fields: &str| {
        course.post(
            &session,
            &format!("/staff/students/{path}"),
            &format!("problem=echo&{fields}"),
        )
    };
    let points = || {
        let all = exported(&course);
        let seen = course.api(&ann, "GET /course").json();
        let mut problems = seen["problems"].as_array().unwrap().iter();
        let own = &problems.find(|problem| problem["name"] == "echo").unwrap()["grade"]["points"];
        assert_eq!(own.as_f64(), all["ann"].parse().ok());
        ["ann", "bob", "cy"].map(|name| all[name].clone()).join(" ")
    };
    assert_eq!(points(), "60 60 11");

    let shorter = hours_from_now(-5).strftime("%Y-%m-%dT%H:%M");
    for (path, fields, after) in [
        ("2/extension", &*format!("deadline={shorter}"), "54 54 11"),
        ("3/override", "points=12.5", "54 54 12.5"),
        ("1/override", "points=70&bonus=true&team=true", "70 70 12.5"),
        ("1/override", "withdraw=true", "54 70 12.5"),
        ("1/extension", "withdraw=true", "60 70 12.5"),
    ] {
        post(path, &format!("{fields}&reason=was+ill")).expect(303);
        assert_eq!(points(), after, "{path} {fields}");
    }
    let extend = |hours| {
        let due = hours_from_now(hours).strftime("%Y-%m-%dT%H:%M");
        post("3/extension", &format!("deadline={due}&reason=was+ill"))
    };
    extend(9).expect(303);
    extend(5).refused(400, "would shorten");
    let warned = course.run("export echo --format csv").stderr;
    assert!(
        warned.contains("the override that cy got on the site holds"),
        "{warned}"
    );

    for (path, fields, cause) in [
        ("1/override", "points=1&reason=+", "Give a reason"),
        (
            "1/override",
            "points=555&reason=x",
            "more than the total of 60",
        ),
        ("1/override", "points=NaN&reason=x", "not a number"),
        ("1/override", "points=-1&reason=x", "not a number"),
        ("4/override", "points=1&reason=x", "not graded"),
        (
            "1/extension",
            "deadline=2001-01-01&reason=x",
            "must end after the deadline",
        ),
        ("1/extension", "deadline=soon&reason=x", "Expected a date"),
    ] {
        post(path, fields)
            .refused(400, cause)
            .refused(400, "Nothing was stored");
    }
    assert_eq!(
        course.count("decisions WHERE made_by = 4 AND reason = 'was ill'"),
        7
    );
    assert_eq!(course.count("decisions"), 7);
    let record = course.page(&session, "/staff/record").text();
    assert!(
        record.contains("tutor set the grade to 12.5 points") && record.contains("was ill"),
        "{record}"
    );
}

#[test]
fn staff_give_out_replace_and_revoke_tokens() {
    let course = Course::serving("");
    let session = course.sign_in(&course.enrol("tutor --staff"));
    let token_in = |reply: Reply| {
        let page = reply.expect(200).text();
        page.split("id=\"new-token\">").nth(1).unwrap()[..40].to_owned()
    };
    let status = |token: &str| course.api(token, "GET /course").status;
    let first = token_in(course.post(&session, "/staff/students", "name=ann&reason=joined"));
    course
        .post(&session, "/staff/students", "name=ANN&reason=twice")
        .refused(400, "has a token already");
    assert_eq!(course.api(&first, "GET /staff/queue").status, 403);
    let second = token_in(course.post(
        &session,
        "/staff/students/2/token",
        "problem=echo&reason=lost",
    ));
    assert_eq!([status(&first), status(&second)], [401, 200]);
    course
        .post(
            &session,
            "/staff/students/2/token",
            "problem=echo&reason=left&withdraw=true",
        )
        .expect(303);
    assert_eq!(status(&second), 401);
    course
        .post(&session, "/staff/students/1/token", "problem=echo&reason=x")
        .refused(400, "lock you out");
    assert_eq!(
        course.count("decisions WHERE student = 2 AND made_by = 1"),
        3
    );
    let log = course.log();
    assert!(
        log.contains("tutor revoked the token (ann)") && !log.contains(&first),
        "{log}"
    );
}

#[test]
fn the_final_grading_on_the_site_leaves_podium_grade_nothing_to_do() {
    let course = Course::serving(RUBRIC);
    let [ann, bob, staff] = ["ann", "bob", "tutor --staff"].map(|who| course.enrol(who));
    course.submit(&ann, "echo wrong.c").exits(1);
    course.submit(&ann, "echo right.c").success();
    course.submit(&bob, "echo wrong.c").exits(1);
    assert_eq!(course.verdict(&ann, 2)["grade"]["provisional"], true);
    let session = course.sign_in(&staff);
    course
        .post(&session, "/staff/problems/echo/final", "")
        .refused(400, "Give a reason");
    course
        .post(&session, "/staff/problems/echo/final", "reason=term+ends")
        .expect(303);
    course.wait_for_queue();
    assert_eq!(
        course.count("results WHERE round = 'final' AND submission IN (2, 3)"),
        2
    );
    assert_eq!(course.count("results WHERE round = 'final'"), 2);
    assert_eq!(course.verdict(&ann, 2)["grade"]["provisional"], false);
    assert!(
        course
            .run("grade echo")
            .stderr
            .contains("0 submissions to judge")
    );

    // It is not the best of the class for being alone on the running leaderboard's cases.
    course.submit(&bob, "echo slow.c").success();
    let book = course.run("export echo --format json").json();
    assert_eq!(
        [0, 1].map(|row| book["students"][row]["rank"].as_u64()),
        [Some(1), None]
    );
}

#[test]
fn the_gradebook_sorts_narrows_and_finds_names_without_accents() {
    let course = Course::serving(RUBRIC);
    let [zoe, emile, _, staff] =
        ["'Zoë Conceição'", "Émile", "Farid", "tutor --staff"].map(|who| course.enrol(who));
    course.submit(&zoe, "echo wrong.c --practice").exits(1);
    course.submit(&zoe, "echo right.c").success();
    course.submit(&emile, "echo wrong.c").exits(1);
    let session = course.sign_in(&staff);
    let page = |path: &str| {
        let current = || {
            Some(course.page(&session, path).expect(200).text())
                .filter(|page| !page.contains("id=\"outdated\""))
        };
        wait_for("the gradebook", current)
    };
    let names = |path: &str| {
        let (page, mut found) = (page(path), Vec::new());
        for name in ["Zoë", "Émile", "Farid"] {
            found.extend(
                page.rfind(name)
                    .filter(|&at| Some(at) > page.find("role=\"search\""))
                    .map(|at| (at, name)),
            );
        }
        found.sort();
        Vec::from_iter(found.into_iter().map(|(_, name)| name)).join(" ")
    };
    for (query, expected) in [
        ("", "Émile Farid Zoë"),
        ("sort=points", "Zoë Émile Farid"),
        ("sort=points&reversed=true", "Farid Émile Zoë"),
        ("only=not-submitted", "Farid"),
        ("only=stale", ""),
        ("search=CEICAO+zoe", "Zoë"),
    ] {
        assert_eq!(
            names(&format!("/staff/grades?problem=echo&{query}")),
            expected,
            "{query}"
        );
    }
    assert_eq!(names("/staff/submissions?student=emi"), "Émile");
    assert_eq!(names("/staff/students?search=ari"), "Farid");
    let failures = "<td class=\"name\">small<div class=\"muted\"></div></td><td class=\"number\">2</td><td class=\"number\">1</td>";
    wait_for("what fails most", || {
        page("/staff/grades").contains(failures).then_some(())
    });
}

#[test]
fn a_team_mates_override_is_private_and_two_bad_uploads_still_warn() {
    let course = Course::serving(&format!("teams.red = ['ann', 'bob']\n{RUBRIC}"));
    let [ann, bob, staff] = ["ann", "bob", "tutor --staff"].map(|who| course.enrol(who));
    course.submit(&ann, "echo right.c").success();
    let fields = "problem=echo&points=35&reason=misconduct";
    course
        .post(
            &course.sign_in(&staff),
            "/staff/students/1/override",
            fields,
        )
        .expect(303);
    let page = course.page(&course.sign_in(&bob), "/submissions/1").text();
    assert!(
        page.contains(">60 of 60<") && !page.contains("misconduct"),
        "{page}"
    );

    for _ in 0..2 {
        course.submit(&ann, "echo wrong.c").exits(1);
    }
    let warning = |token| course.verdict(token, 3)["warning"].to_string();
    assert!(
        warning(&bob).contains("from 60 to 0 points"),
        "{}",
        warning(&bob)
    );
    assert!(!warning(&ann).contains("lowered"));
}
