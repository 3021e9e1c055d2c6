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
