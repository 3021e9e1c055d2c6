//! `podium intake`.

use super::{GOOD, assert_holds};
use crate::common::course::{Course, RUBRIC, WRONG};

fn graded_class() -> Course {
    let course = Course::new(RUBRIC);
    course.write("first/ada.c", GOOD);
    course.write("first/ben.c", GOOD);
    course.run("grade storms first").success();
    course
}

#[test]
fn an_intake_is_undone_and_restored_with_its_results() {
    let course = graded_class();
    course.write("second/ada.c", WRONG);
    course.write("second/stray.c", WRONG);
    course.run("grade storms second").exits(1);
    let with_second = ["ada: 0", "ben: 60", "stray: 0"];
    assert_eq!(course.summary(&["points"]), with_second);

    assert_holds(
        &course.run("intake undo storms").success().stdout,
        &["second", "2 submissions"],
    );
    assert_eq!(course.summary(&["points"]), ["ada: 60", "ben: 60"]);
    assert_holds(
        &course.run("intake list storms").success().stdout,
        &["read first", "undone"],
    );
    course
        .run("intake undo storms 2")
        .refused("no download with the number 2");

    course.run("intake restore storms").success();
    assert_eq!(course.summary(&["points"]), with_second);
}

#[test]
fn a_removed_student_stays_out_when_the_download_is_read_again() {
    let course = graded_class();
    course.run("intake remove storms BEN").success();
    assert_holds(
        &course.run("grade storms first").success().stdout,
        &["its student was removed"],
    );
    assert_eq!(course.summary(&["points"]), ["ada: 60"]);
    course.run("intake restore storms").success();
    assert_eq!(course.summary(&["points"]), ["ada: 60", "ben: 60"]);
}
