//! Git clones are graded by their commits.

use crate::common::course::{Course, RIGHT, RUBRIC, WRONG};
use crate::common::{finish, have_program};

fn commit(course: &Course, who: &str, day: u32, file: &str, text: &str) {
    course.write(&format!("dl/{who}/{file}"), text);
    let at = format!("2025-03-{day:02}T10:00:00Z");
    for line in [
        "init -q",
        "add .",
        "-c user.name=A -c user.email=a@example.test commit -qm work",
    ] {
        let mut git = course.program("git", &format!("-C dl/{who} {line}"));
        finish(
            git.env("GIT_AUTHOR_DATE", &at)
                .env("GIT_COMMITTER_DATE", &at),
        )
        .success();
    }
}

#[test]
fn the_last_commit_in_time_counts_and_later_code_is_a_late_submission() {
    if !have_program("git") {
        return;
    }
    let course = Course::new(&format!(
        "{RUBRIC}deadline = \"2025-03-05 18:00\"\nlate.max_days = 2"
    ));
    for (who, day, file, text) in [
        ("notes", 4, "main.c", RIGHT),
        ("notes", 20, "NOTES.md", "For the exam"),
        ("notes", 21, "plot.py", "import matplotlib"),
        ("mended", 4, "main.c", WRONG),
        ("mended", 6, "main.c", RIGHT),
        ("spoiled", 3, "main.c", WRONG),
        ("spoiled", 4, "main.c", RIGHT),
        ("spoiled", 20, "main.c", WRONG),
        ("uncommitted", 4, "main.c", RIGHT),
    ] {
        commit(&course, who, day, file, text);
    }
    course.write("dl/uncommitted/main.c", WRONG);
    let graded = course.run("grade storms dl").success();
    assert!(graded.stdout.contains("not committed"), "{graded:?}");
    assert_eq!(
        course.summary(&["points"]),
        ["mended: 54", "notes: 60", "spoiled: 60", "uncommitted: 60"]
    );

    // An extension brings the later commit back into play.
    course.configure(&format!("{RUBRIC}deadline = \"2025-03-21 18:00\""));
    course.run("grade storms dl").exits(1);
    assert_eq!(
        course.summary(&["points"]),
        ["mended: 60", "notes: 60", "spoiled: 0", "uncommitted: 60"]
    );
}

#[test]
fn a_deadline_that_is_set_later_asks_for_the_clones_again() {
    if !have_program("git") {
        return;
    }
    let course = Course::new(RUBRIC);
    commit(&course, "ann", 4, "main.c", RIGHT);
    commit(&course, "ann", 20, "main.c", &format!("{RIGHT}// tidied"));
    commit(&course, "bob", 6, "main.c", RIGHT);
    course.run("grade storms dl").success();
    course.configure(&format!(
        "{RUBRIC}deadline = \"2025-03-05 18:00\"\nlate.max_days = 2"
    ));
    let warns = || {
        course
            .run("export storms --format csv")
            .stderr
            .contains("clones again")
    };
    assert!(warns());
    course.run("grade storms dl").success();
    assert!(!warns());
    assert_eq!(course.summary(&["points"]), ["ann: 60", "bob: 54"]);
}
