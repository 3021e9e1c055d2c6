//! Practice runs on a student's own arguments and input files.

use super::course::{ANSWER, Course, program};
use crate::common::course::RIGHT;
use crate::common::entry;

#[test]
fn an_own_case_is_judged_against_the_reference() {
    let course = Course::serving("");
    let token = course.enrol("student");
    course.write("data/my word.txt", "mine\n");
    let report = course
        .submit_with_case(&token, "echo right.c --json", "'data/my word.txt'")
        .success()
        .json();
    assert_eq!(report["cases"][0]["case"], "own");
    assert!(entry(&report, "right.c")["time_s"].is_f64());
    let said = course
        .submit_with_case(&token, "echo wrong.c", "'data/my word.txt'")
        .exits(1)
        .stdout;
    assert!(
        said.contains("wrong-answer") && said.contains("mine"),
        "{said}"
    );
    let record = course.verdict(&token, 2);
    assert_eq!(
        [&record["queue"], &record["arguments"][0]],
        ["practice", "my word.txt"]
    );
    assert!(record["stale"].is_null());
}

#[test]
fn an_own_case_names_no_file_of_the_course() {
    let course = Course::serving("serve.input_kb = 1");
    let token = course.enrol("student");
    let (source, secret) = (program(ANSWER), course.path("secret"));
    let send = |queue: &str, arguments: &str| {
        course.upload(
            &token,
            &[("queue", queue), ("arguments", arguments)],
            &[("a.c", source.as_bytes())],
        )
    };
    for arguments in [
        "secret",
        "./secret",
        "podium.db",
        secret.to_str().unwrap(),
        "1 ../work/secret",
        "--in=/a",
    ] {
        send("practice", arguments).refused(400, "no input file has that name");
    }
    send("practice", "'open").refused(400, "quote");
    send("practice", &"1 ".repeat(101)).refused(400, "from 1 to 100");
    send("practice", &"1".repeat(5000)).refused(400, "at most 4096 bytes");
    send("ranked", "1").refused(400, "for the practice queue");
    course.write("large.txt", [b'x'; 1025]);
    course
        .submit_with_case(&token, "echo right.c", "large.txt")
        .refused("limit of 1024 bytes");
    assert_eq!(course.count("submissions"), 0);
}

#[test]
fn a_case_that_the_reference_cannot_answer_within_the_limits_is_skipped() {
    let course =
        Course::serving("problems.storms.suites.quick.time_limit = 2\nserve.practice_per_day = 3");
    let token = course.enrol("student");
    course.write("storms.c", RIGHT);
    course.write("storm", "1\n3 100\n");
    course.write("damaged", "2\n3 x\n");
    // About 10^11 steps, in a few megabytes.
    course.write("heavy", format!("100000\n{}", "3 100\n".repeat(100_000)));
    let run = |case| course.submit_with_case(&token, "storms storms.c", case);
    run("9 storm").success();
    let said = run("9 damaged").exits(3).stdout;
    assert!(
        said.contains("your case cannot be used") && said.contains(" damaged:2:"),
        "{said}"
    );
    let said = run("1000000 heavy").exits(3).stdout;
    assert!(
        said.contains("your case cannot be used") && said.contains("did not finish in 2"),
        "{said}"
    );
    run("9 storm").refused("the next is possible at");
}
