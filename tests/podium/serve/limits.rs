//! Quotas, deadlines, sizes and rates, and uploads that make no sense.

use jiff::{SignedDuration, Timestamp};

use super::course::{ANSWER, Course, MULTIPART, multipart, program};
use crate::common::course::zip;

#[test]
fn quotas_are_per_queue_and_the_judges_failures_are_free() {
    let course = Course::serving(
        "[serve]\nranked_per_day = 1\n[toolchains.cpp]\nneeds = ['no-such-compiler']",
    );
    let token = course.enrol("student");
    course
        .submit(&token, "echo right.c --toolchain cpp")
        .exits(3);
    course.submit(&token, "echo wrong.c").exits(1);
    course
        .submit(&token, "echo right.c")
        .refused("the next is possible at");
    let wait = course
        .upload(&token, &[], &[("a.c", b"")])
        .expect(429)
        .header("retry-after")
        .parse();
    assert!(matches!(wait, Ok(86_000..=86_401)), "{wait:?}");
    course.submit(&token, "echo right.c --practice").success();
    course
        .submit(&course.enrol("other"), "echo right.c")
        .success();

    course
        .store()
        .execute(
            "UPDATE submissions SET submitted_at = submitted_at - 86400000",
            [],
        )
        .unwrap();
    course.submit(&token, "echo right.c").success();
    course
        .submit(&course.enrol("staff --staff"), "echo right.c")
        .refused("staff are not ranked");
}

#[test]
fn deadlines_follow_the_rubric_and_its_extensions() {
    let [past, yesterday, tomorrow] =
        [-100, -5, 5].map(|hours| Timestamp::now() + SignedDuration::from_hours(hours));
    let course = Course::serving(&format!(
        "[grading.echo]\ndeadline = '{past}'\nlate.max_days = 1\n\
         students = {{ late = {{ deadline = '{yesterday}' }}, excused = {{ deadline = '{tomorrow}' }} }}"
    ));
    let [closed, late, excused, staff] =
        ["closed", "late", "excused", "staff --staff"].map(|who| course.enrol(who));
    course.submit(&closed, "echo right.c").refused("closed at");
    course.submit(&closed, "echo right.c --practice").success();
    let warned = [late, excused].map(|token| {
        course
            .submit(&token, "echo right.c")
            .success()
            .stderr
            .contains("after the deadline")
    });
    assert_eq!(warned, [true, false]);

    let grades = course
        .api(&staff, "GET /staff/problems/echo/grades.csv")
        .expect(200)
        .text();
    let rows = csv::Reader::from_reader(grades.as_bytes()).into_deserialize();
    let days = rows.map(
        |row: Result<std::collections::HashMap<String, String>, _>| {
            let row = row.unwrap();
            format!("{}:{}", row["name"], row["days_late"])
        },
    );
    assert_eq!(Vec::from_iter(days), ["closed:", "excused:0", "late:1"]);
}

#[test]
fn too_many_requests_stop_only_their_sender() {
    let course = Course::serving("[serve]\nrequests_per_minute = 2");
    let [busy, calm] = ["busy", "calm"].map(|who| course.enrol(who));
    for (token, usual) in [(busy.as_str(), 200), ("guess", 401)] {
        course.api(token, "GET /course").expect(usual);
        course.api(token, "GET /course").expect(usual);
        let refusal = course
            .api(token, "GET /course")
            .refused(429, "2 requests a minute");
        assert!(matches!(refusal.header("retry-after").parse(), Ok(1..=30)));
    }
    course.sign_in(&calm);
}

#[test]
fn a_bad_upload_is_refused_with_its_cause_and_nothing_is_stored() {
    let course = Course::serving("[serve]\nupload_kb = 4\nproblems = ['Echo']\ntoolchains = ['c']");
    let token = course.enrol("student");
    let file = |path: &str, bytes: &[u8]| course.upload(&token, &[], &[(path, bytes)]);
    for size in [4097, 8 << 20] {
        file("a.c", &vec![b' '; size]).refused(413, "at most 4 KiB");
    }
    course.workspace.write("large.c", [b' '; 4097]);
    course
        .submit(&token, "echo large.c")
        .refused("at most 4 KiB");
    file("a.zip", &zip(&[("a.c", &[b' '; 1 << 20])])).refused(400, "once it is unpacked");
    file("a.zip", b"no zip").refused(400, "cannot read a.zip");
    for path in ["../a.c", "/a.c"] {
        file(path, b"").refused(400, "leads out");
        file("a.zip", &zip(&[(path, b"")])).refused(400, "leads out");
    }
    file(&format!("{}.c", "a".repeat(300)), b"").expect(400);
    course
        .upload(&token, &[], &[("a.c", b""), ("a.c/b.c", b"")])
        .expect(400);
    file("a.rs", b"").refused(400, "choose from: c");
    file("", b"").refused(400, "no file");
    file(".hidden.c", b"").refused(400, "no file");
    course
        .upload(&token, &[("queue", "fast")], &[("a.c", b"")])
        .refused(400, "`fast`");
    course
        .api(&token, "POST /problems/echo/submissions")
        .refused(400, "multipart");
    course
        .submit(&token, "storms right.c")
        .refused("choose from: echo");
    assert_eq!(course.count("submissions"), 0);

    file("a.zip", &zip(&[("mine/a.c", program(ANSWER).as_bytes())])).expect(201);
    assert_eq!(course.verdict(&token, 1)["verdict"], "accepted");
}

#[test]
fn a_damaged_form_is_read_or_refused() {
    let course = Course::serving(
        "[serve]\nrequests_per_minute = 9999\npractice_per_day = 0\nranked_per_day = 0",
    );
    let headers = [
        (
            "authorization",
            &*format!("Bearer {}", course.enrol("student")),
        ),
        MULTIPART,
    ];
    let whole = multipart(&[("queue", "practice")], &[("a/b.c", b"x")]);
    for at in 0..whole.len() {
        let with = |byte: u8| [&whole[..at], &[byte], &whole[at + 1..]].concat();
        for body in [whole[..at].to_vec(), with(0xff), with(b'"')] {
            let reply = course.ask("POST /api/v1/problems/echo/submissions", &headers, &body);
            assert!([400, 403].contains(&reply.status), "{at}: {}", reply.text());
        }
    }
}

#[test]
fn a_list_links_to_older_submissions_only_if_there_are_some() {
    let course = Course::serving("");
    let [student, staff] =
        ["student", "staff --staff"].map(|who| course.sign_in(&course.enrol(who)));
    let add =
        "INSERT INTO submissions (problem, student, queue, name, source_hash, origin, marked_late)
               VALUES ('echo', 1, 'practice', 'a.c', '', '', 0)";
    for (more, has_older) in [(100, false), (1, true)] {
        course
            .store()
            .execute_batch(&format!("BEGIN; {} COMMIT", format!("{add};").repeat(more)))
            .unwrap();
        for (session, path) in [(&student, "/submissions"), (&staff, "/staff/submissions")] {
            let page = course.page(session, path).expect(200).text();
            assert_eq!(page.contains("Older submissions"), has_older, "{path}");
        }
    }
}
