//! What an operator sees: the queue's page, the log and the health route.

use serde_json::json;

use super::course::Course;
use crate::common::wait_for;

#[test]
fn the_queue_page_tells_the_wait_and_who_holds_the_machine() {
    let course = Course::serving("toolchains.cpp.needs = ['absent-compiler']");
    let [student, staff] = ["student", "tutor --staff"].map(|who| course.enrol(who));
    course.submit(&student, "echo right.c").success();
    course
        .store()
        .execute("UPDATE jobs SET started_at = finished_at - 100000", [])
        .unwrap();
    let _machine = course.hold_machine();
    for _ in 0..3 {
        course.submit(&student, "echo right.c --no-wait").success();
    }
    let holder = format!("process {} (", std::process::id());
    wait_for("the log", || course.log().contains(&holder).then_some(()));
    assert_eq!(
        course.api(&student, "GET /submissions/4").json()["wait_s"],
        200.0
    );
    let page = course.page(&course.sign_in(&staff), "/staff").text();
    for wanted in [
        "about 5 minutes",
        &holder,
        "`absent-compiler` is not on the PATH",
        "iB free",
    ] {
        assert!(page.contains(wanted), "no {wanted:?} in {page}");
    }
    assert!(
        course
            .log()
            .contains("Z submission 4 to echo, ranked, from student")
    );
}

#[test]
fn the_health_route_needs_no_token_and_names_only_the_kind_of_fault() {
    let course = Course::serving("");
    assert_eq!(
        course.ask("GET /health", &[], b"").expect(200).json(),
        json!({ "ok": true, "faults": [] })
    );
    course.write("judge.toml", "[broken");
    assert_eq!(
        course.ask("GET /health", &[], b"").expect(503).json(),
        json!({ "ok": false, "faults": ["settings"] })
    );
}
