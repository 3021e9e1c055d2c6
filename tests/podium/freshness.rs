//! A result is current or is said to be stale, and a lost secret or store stops the grading.

use std::fs;

use crate::common::course::{Course, RIGHT, RUBRIC, WRONG};
use crate::common::{PODIUM, finish, have, mount_namespace};

fn graded(settings: &str) -> Course {
    let course = Course::new(settings);
    course.write("class/ann.c", RIGHT);
    course.write("class/bob.c", format!("{RIGHT}// bob"));
    course.run("grade storms class").success();
    course
}

#[test]
fn a_stale_result_says_so_wherever_it_is_shown_or_exported() {
    let course = graded(RUBRIC);
    let says_stale = || {
        let exports = [
            "csv",
            "json",
            "junit",
            "markdown",
            "markdown --public",
            "gradescope",
            "html",
            "html --student ann",
        ];
        let exports = exports.map(|format| format!("export storms --format {format}"));
        let commands = exports
            .into_iter()
            .chain(["show storms", "show storms ann"].map(String::from));
        Vec::from_iter(commands.map(|line| {
            let shown = course.run(&line).success().stdout.to_lowercase();
            shown
                .replace("\"stale\": null", "")
                .replace("\"stale\": false", "")
                .contains("stale")
        }))
    };
    assert_eq!(says_stale(), [false; 10]);
    for (change, why) in [
        ("[limits]\nmemory_mb = 999", "cases or limits have changed"),
        (
            "[toolchains.c.env]\nA = '1'",
            "toolchain's settings have changed",
        ),
        ("draw = 'resit'", "new hidden cases"),
    ] {
        course.configure(&format!("{RUBRIC}{change}"));
        assert_eq!(says_stale(), [true; 10], "{change}");
        let warnings = course.run("export storms").stderr;
        assert!(
            warnings.contains("the grade of ann is stale") && warnings.contains(why),
            "{warnings}"
        );
    }
    course.run("grade storms").success();
    assert_eq!(says_stale(), [false; 10]);
}

#[test]
fn a_class_that_is_half_judged_again_has_no_ranks() {
    let course = graded(RUBRIC);
    course.configure(&format!("{RUBRIC}[limits]\nmemory_mb = 999"));
    course.run("grade storms").success();
    let forget = "DELETE FROM results WHERE id = (SELECT max(id) FROM results)";
    course.store().execute(forget, []).unwrap();
    assert_eq!(
        course.summary(&["rank", "points"]),
        ["ann: - 60", "bob: - 60"]
    );
    let shown = course.run("show storms").success().stdout;
    assert!(
        shown.contains("are on another board") && shown.contains("Stale: "),
        "{shown}"
    );
}

#[test]
fn the_best_submission_is_stale_while_a_rival_is() {
    let best = format!("{RUBRIC}counts = 'best'\n");
    let course = Course::new(&best);
    for code in [WRONG, RIGHT] {
        course.write("class/ann.c", code);
        course.run("grade storms class");
    }
    course.configure(&format!("{best}[limits]\nmemory_mb = 999"));
    assert!(
        course
            .run("grade storms")
            .stderr
            .contains("2 submissions to judge")
    );
    assert!(!course.grades()["ann"]["flags"].contains("stale"));
    let forget =
        "DELETE FROM results WHERE id = (SELECT max(id) FROM results WHERE submission = 1)";
    course.store().execute(forget, []).unwrap();
    assert!(
        course.grades()["ann"]["explanation"]
            .starts_with("stale: another submission may be the best")
    );
}

#[test]
fn a_damaged_lost_or_replaced_secret_stops_the_grading() {
    let course = graded(RUBRIC);
    let (secret, results) = (course.read("secret"), course.count("results"));
    course.write("secret", &secret[..1]);
    course
        .run("grade storms")
        .refused("secret: the course's secret is not the one");
    course
        .run("serve --listen 127.0.0.1:0")
        .refused("--new-secret");
    fs::remove_file(course.path("secret")).unwrap();
    course
        .run("grade storms class")
        .refused("secret is missing");
    course.run("init").success();
    course
        .run("grade storms")
        .refused("Restore it from a backup");
    assert_eq!(course.count("results"), results);

    let other = course.read("secret");
    course.write("secret", secret.replace('\n', "\r\n"));
    assert!(
        course
            .run("grade storms")
            .success()
            .stderr
            .contains("0 submissions")
    );
    course.write("secret", other);
    assert!(
        course
            .run("grade storms --new-secret")
            .success()
            .stderr
            .contains("2 submissions")
    );
    course.run("grade storms").success();
}

#[test]
fn a_store_that_was_cut_short_is_not_taken_for_a_new_one() {
    let course = graded(RUBRIC);
    let whole = fs::read(course.path("podium.db")).unwrap();
    for length in [0, 1, 100, 4096, whole.len() / 2] {
        course.write("podium.db", &whole[..length]);
        for line in ["grade storms class", "roster add cy", "show storms"] {
            let refused = course.run(line);
            assert!(
                refused.code >= 2 && refused.stderr.contains("store"),
                "{length}: {refused:?}"
            );
        }
        assert_eq!(fs::read(course.path("podium.db")).unwrap(), whole[..length]);
    }
}

#[test]
fn a_store_on_a_disk_that_other_hosts_may_share_has_no_write_ahead_log() {
    let course = graded(RUBRIC);
    let journal = || {
        course
            .store()
            .query_row("PRAGMA journal_mode", [], |row| row.get::<_, String>(0))
            .unwrap()
    };
    assert_eq!(journal(), "wal");
    // podium does not know ramfs to be local, so it stands in for NFS.
    fs::create_dir(course.path("shared")).unwrap();
    let within = |then: &str| {
        let line = format!(
            "{} sh -c 'mount -t ramfs none shared && {then}'",
            mount_namespace()
        );
        finish(&mut course.program("unshare", &line))
    };
    if have("a mount namespace", within("true").code == 0) {
        within(&format!("cp podium.db judge.toml secret shared && cd shared && {PODIUM} show storms && cp podium.db ..")).success();
        assert_eq!(course.summary(&["points"]), ["ann: 60", "bob: 60"]);
        assert_eq!(journal(), "delete");
    }
}
