//! `podium init`, `grade` and `show`: points, the store, and resuming.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;
use std::time::{Duration, Instant};

use crate::common::course::{BROKEN, Course, RIGHT, RUBRIC, WRONG, right_after};
use crate::common::{Workspace, finish, is_running, wait_for};
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

fn course_of(settings: &str, class: &[(&str, &str)]) -> Course {
    let course = Course::new(settings);
    for (name, code) in class {
        course.write(&format!("class/{name}"), code);
    }
    course
}

/// Grades the folder `class`, and returns how many submissions that ran.
#[track_caller]
fn regrade(course: &Course, flags: &str) -> usize {
    let graded = course.run(&format!("grade storms class {flags}"));
    assert!(graded.stdout.contains("graded."), "{graded:?}");
    graded
        .stderr
        .lines()
        .filter(|line| line.starts_with('['))
        .count()
}

#[test]
fn init_keeps_what_is_there_and_its_examples_are_valid() {
    let workspace = Workspace::new();
    workspace.write("course/.gitignore", "*.o");
    workspace.run("init course").success();
    let secret = workspace.read("course/secret");
    assert_eq!(secret.trim().len(), 64);
    let mode = workspace
        .path("course/secret")
        .metadata()
        .unwrap()
        .permissions()
        .mode();
    assert_eq!(mode & 0o077, 0);

    let settings = workspace.read("course/judge.toml");
    let is_example = |line: &&str| line.starts_with('[') || line.split(' ').nth(1) == Some("=");
    let mut lines = Vec::from_iter(settings.lines().filter(|line| !line.starts_with("speed")));
    for line in &mut lines {
        *line = line.strip_prefix("# ").filter(is_example).unwrap_or(line);
    }
    let uncommented = lines.join("\n").replace("Europe/Lisbon", "UTC");
    assert!(uncommented.contains("\n[slurm]\npartition"));
    workspace.write("course/judge.toml", &uncommented);
    workspace.run("list --config course/judge.toml").success();

    assert!(
        !workspace
            .run("init course")
            .success()
            .stdout
            .contains("wrote")
    );
    assert_eq!(workspace.read("course/secret"), secret);
    assert_eq!(workspace.read("course/judge.toml"), uncommented);
    assert!(
        workspace
            .read("course/.gitignore")
            .starts_with("*.o\n/secret\n/podium.db*\n")
    );
    workspace.run("init other").success();
    assert_ne!(workspace.read("other/secret"), secret);
    workspace.run("grade storms other").refused("`podium init`");
}

#[test]
fn only_what_changed_runs_again() {
    let course = course_of(RUBRIC, &[("a.c", RIGHT), ("b.c", WRONG)]);
    assert_eq!(regrade(&course, ""), 2);
    assert_eq!(regrade(&course, ""), 0);
    course.write("class/b.c", RIGHT);
    assert_eq!(regrade(&course, ""), 1);
    assert_eq!(course.summary(&["points"]), ["a: 60", "b: 60"]);

    let rubric = "[grading.storms]\nspeed = {}\ncorrectness = { quick = 7.5";
    course.configure(&format!("{rubric} }}"));
    assert_eq!(
        course.summary(&["points", "out_of"]),
        ["a: 7.5 7.5", "b: 7.5 7.5"]
    );
    assert_eq!(regrade(&course, ""), 0);
    assert_eq!(regrade(&course, "--again A"), 1);

    course.configure(&format!("{rubric}, full = 2 }}"));
    assert_eq!(course.summary(&["points"]), ["a: -", "b: -"]);
    let before = course.count("results");
    assert_eq!(regrade(&course, ""), 2);
    assert_eq!(course.count("results"), before + 2);
    assert_eq!(course.summary(&["points"]), ["a: 9.5", "b: 9.5"]);

    for change in [
        "draw = 'resit'",
        "[limits]\nmemory_mb = 999",
        "[toolchains.c.env]\nA = '1'",
    ] {
        course.configure(RUBRIC);
        regrade(&course, "");
        course.configure(&format!("{RUBRIC}{change}"));
        let warnings = course.run("show storms").stderr;
        assert_eq!(warnings.contains("final draw"), change.starts_with("draw"));
        assert_eq!(regrade(&course, ""), 2, "{change}");
    }
}

#[test]
fn teams_extensions_penalties_and_overrides() {
    let class = [
        "exact", "late", "later", "extended", "gone", "lead", "raised",
    ];
    let files = class.map(|name| format!("{name}.c"));
    let course = course_of(
        &format!(
            r#"{RUBRIC}
            deadline = "2027-03-01 18:00"
            late = {{ percent_per_day = 25, grace_minutes = 5, max_days = 2 }}
            [grading.storms.students]
            exact = {{ submitted = "2027-03-01 18:05" }}
            Late = {{ submitted = 2027-03-01T19:05:01+01:00 }}
            later = {{ submitted = "2027-03-03 12:00" }}
            extended = {{ submitted = "2027-03-09 23:00", deadline = 2027-03-09 }}
            gone = {{ submitted = "2027-03-04" }}
            red = {{ submitted = "2027-03-02 09:00" }}
            third = {{ points = 1, reason = "left the team" }}
            raised = {{ points = 85.5, reason = "appeal upheld" }}
            typo = {{ deadline = 2027-04-01 }}
            [teams]
            Red = ["Lead", "second", "third"]"#
        ),
        &files.each_ref().map(|name| (name.as_str(), RIGHT)),
    );
    let graded = course.run("grade storms class").success();
    assert!(
        graded
            .stderr
            .contains("judge.toml:17: grading.storms.students.typo: no student")
    );
    assert_eq!(
        course.summary(&["team", "days_late", "points"]),
        [
            "exact: - 0 60",
            "extended: - 0 60",
            "gone: - 4 0",
            "late: - 1 45",
            "later: - 2 30",
            "lead: red 1 45",
            "raised: - 0 85.5",
            "second: red 1 45",
            "third: red 1 1",
        ]
    );
    let grades = course.grades();
    assert_eq!(grades["lead"]["pseudonym"], grades["second"]["pseudonym"]);
    assert_eq!(
        (&*grades["gone"]["rank"], grades["late"]["rank"].is_empty()),
        ("", false)
    );
    let shown = course.run("show storms raised").success().stdout;
    assert!(
        shown.contains("set to 85.5 in place of 60: appeal upheld"),
        "{shown}"
    );
}

#[test]
fn the_last_submission_counts_unless_the_course_says_otherwise() {
    let course = Course::new(RUBRIC);
    for code in [BROKEN, RIGHT, WRONG] {
        course.write("class/a.c", code);
        assert_eq!(regrade(&course, ""), 1);
    }
    for (counts, expected) in [
        ("last", "wrong-answer"),
        ("First", "compile-error"),
        ("best", "accepted"),
    ] {
        course.configure(&format!("{RUBRIC}counts = '{counts}'"));
        assert_eq!(course.grades()["a"]["verdict"], expected);
    }
    course.configure(RUBRIC);
    course.write("class/a.c", RIGHT);
    regrade(&course, "");
    assert_eq!(course.grades()["a"]["verdict"], "accepted");
}

#[test]
fn what_the_judge_cannot_run_is_not_graded_and_is_tried_again() {
    let absent = "[toolchains.cpp]\nneeds = ['absent-compiler']";
    let course = course_of(
        &format!("{RUBRIC}{absent}"),
        &[("a.c", RIGHT), ("b.cpp", RIGHT)],
    );
    course.run("grade storms class").exits(3);
    assert_eq!(
        course.summary(&["verdict", "points"]),
        ["a: accepted 60", "b: skipped -"]
    );
    assert_eq!(regrade(&course, ""), 1);

    // So is a speedup over a variant that has no time here.
    let forget = "UPDATE landmarks SET report = replace(report, '\"tuned\"', '\"lost\"')";
    course.store().execute(forget, []).unwrap();
    course.configure("[grading.storms]\nspeed = { against = 'tuned', thresholds = [[1, 1]] }");
    assert!(course.grades()["a"]["explanation"].contains("tuned, which has no time"));
    assert_eq!(course.grades()["a"]["points"], "");
}

#[test]
fn toolchains_and_hardware_rank_apart() {
    let openmp = format!("#include <omp.h>\n{RIGHT}");
    let own = "[grading.storms.toolchains.openmp]\nsuite = 'full'\ncorrectness = { full = 5 }";
    let course = course_of(
        &format!("{RUBRIC}{own}"),
        &[("a.c", RIGHT), ("b.c", &openmp)],
    );
    regrade(&course, "");
    let moved =
        "UPDATE landmarks SET hardware = 'x', report = json_set(report, '$.machine.cpu', 'Z80')";
    course.store().execute(moved, []).unwrap();
    course.write("class/c.c", right_after("// another machine\n"));
    assert_eq!(regrade(&course, ""), 1);
    assert_eq!(
        course.summary(&["toolchain", "rank", "points"]),
        ["a: c 1 60", "b: openmp 1 15", "c: c 1 60"]
    );
    let shown = course.run("show storms").success().stdout;
    let counts = ["c, storms, quick", "openmp, storms, full", "Z80", " rayon "];
    assert_eq!(
        counts.map(|part| shown.matches(part).count()),
        [2, 1, 2, 3],
        "{shown}"
    );
}

#[test]
fn a_hidden_failure_keeps_the_checks_and_only_a_replay_reveals_it() {
    let leaky = right_after("if (atoi(argv[1]) > 99) { fputs(\"LEAK\", stderr); return 9; }");
    let course = course_of(RUBRIC, &[("a.c", &leaky)]);
    course.run("grade storms class").exits(1);
    assert_eq!(
        course.summary(&["verdict", "points"]),
        ["a: runtime-error 20"]
    );
    let replay = course.run("show storms a --replay").exits(1).stdout;
    assert!(replay.contains("runtime-error  runtime-error"), "{replay}");
    assert!(
        replay.contains("draw `final`") && !replay.contains("LEAK"),
        "{replay}"
    );
    assert!(
        course
            .run("show storms a --replay --reveal")
            .exits(1)
            .stdout
            .contains("LEAK")
    );
    assert_eq!(course.count("results"), 1);
    course.run("show storms nobody").refused("no student");
}

#[test]
fn faults_in_the_rubric_name_their_line() {
    let course = Course::new("");
    for (line, cause) in [
        ("suite = 'slow'", "no suite `slow`"),
        ("correctness = { slow = 1 }", "no suite `slow`"),
        ("correctness = { quick = -1 }", "expected a number from 0"),
        ("correctness = { quick = nan }", "expected a number from 0"),
        (
            "speed = { thresholds = [[4, 1], [2, 2]] }",
            "both must rise",
        ),
        (
            "speed = { curve = { from = 2, to = 2, points = 1 } }",
            "0 < from < to",
        ),
        ("deadline = '2027-02-30'", "expected a date or a time"),
        ("students.a.points = 3", "needs a `reason`"),
        ("toolchains.ada.suite = 'quick'", "no toolchain `ada`"),
        ("dedline = 2027-02-01", "unknown key"),
    ] {
        course.configure(&format!("[grading.storms]\n{line}"));
        let refused = course.run("grade storms");
        assert!(refused.stderr.contains("judge.toml:2: "), "{refused:?}");
        refused.refused(cause);
    }
}

#[test]
fn a_store_that_cannot_be_read_is_left_alone() {
    let course = course_of(RUBRIC, &[("a.c", BROKEN)]);
    course.run("show storms").refused("nothing has been graded");
    regrade(&course, "");
    course
        .store()
        .execute("UPDATE schema_versions SET version = 999", [])
        .unwrap();
    course.run("grade storms class").refused("a newer podium");
    let junk = "not a database ".repeat(99);
    course.write("podium.db", &junk);
    course
        .run("grade storms class")
        .refused("cannot open this store");
    assert_eq!(course.read("podium.db"), junk);
}

#[test]
fn kill_9_at_twenty_moments_loses_and_doubles_nothing() {
    const KILLS: usize = 20;
    const CLASS: usize = 12;
    let new_course = || {
        let course = Course::new(RUBRIC);
        for number in 0..CLASS {
            let code = [RIGHT, WRONG, RIGHT, BROKEN, "int main() { return 3; }"][number % 5];
            course.write(&format!("class/s{number}.c"), format!("{code}// {number}"));
        }
        course
    };
    let (calm, started) = (new_course(), Instant::now());
    regrade(&calm, "");
    let (whole_run, expected) = (started.elapsed(), calm.summary(&["verdict", "points"]));

    // A run that outlives its moment has finished the class, so the kills go on with a new one.
    let (mut random, mut kills) = (TestRunner::deterministic(), 0);
    while kills < KILLS {
        let course = new_course();
        while kills < KILLS {
            let mut command = course.command("grade storms class");
            let mut grade = command
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
                .unwrap();
            let share = (0.0..0.6_f64).new_tree(&mut random).unwrap().current();
            std::thread::sleep(Duration::mul_f64(whole_run, share));
            grade.kill().unwrap();
            if grade.wait().unwrap().code().is_some() {
                break;
            }
            kills += 1;
        }
        regrade(&course, "");
        assert_eq!(course.summary(&["verdict", "points"]), expected);
        let counts = ["students", "submissions", "results"].map(|table| course.count(table));
        assert_eq!(counts, [CLASS as i64; 3]);
        assert_eq!(
            course.count("pragma_integrity_check WHERE integrity_check != 'ok'"),
            0
        );
    }
    assert_eq!(
        fs::metadata(calm.path("podium.db"))
            .unwrap()
            .permissions()
            .mode()
            & 0o077,
        0
    );
}

#[test]
fn a_build_that_times_out_beside_others_is_tried_alone() {
    let machine = tempfile::TempDir::new().unwrap();
    let busy = machine.path().join("busy");
    let settings = format!(
        r#"build_limits.time_limit = 4
        sandbox.readable = [{:?}]
        [toolchains.crowded]
        like = "c"
        build = ["sh", "-c", "while [ -e {} ] || [ -e endless.c ]; do sleep 0.1; done; cc -ffp-contract=off *.c -o program -lm"]
        {RUBRIC}"#,
        machine.path(),
        busy.display()
    );
    let course = course_of(&settings, &[("ann.c", RIGHT), ("endless.c", RIGHT)]);
    // The reference is timed first, which needs the machine. After that, this test plays another
    // build, which holds the machine's lock and slows everything down.
    fs::write(&busy, "").unwrap();
    let mut grade = course.command("grade storms class --toolchain crowded");
    let grade = std::thread::spawn(move || finish(&mut grade));
    wait_for("a build", || {
        is_running(busy.to_str().unwrap()).then_some(())
    });
    let lock = fs::File::open(course.path("../lock")).unwrap();
    lock.lock_shared().unwrap();
    wait_for("the time limit", || {
        (!is_running(busy.to_str().unwrap())).then_some(())
    });
    fs::remove_file(&busy).unwrap();
    drop(lock);

    grade.join().unwrap().exits(1);
    assert_eq!(
        course.summary(&["verdict", "points"]),
        ["ann: accepted 60", "endless: compile-error 0"]
    );
}

#[test]
fn a_toolchain_that_is_gone_stops_nobody_else_and_gives_no_zero() {
    let old = "[toolchains.old]\nlike = 'c'\ndetect = { priority = 99, lines = ['//old'] }";
    let marked = format!("//old\n{RIGHT}");
    let course = course_of(
        &format!("{RUBRIC}\n{old}"),
        &[("ann.c", &marked), ("bob.c", RIGHT)],
    );
    assert_eq!(regrade(&course, ""), 2);

    course.configure(&format!("limits.time_limit = 50\n{RUBRIC}"));
    let graded = course.run("grade storms").exits(3);
    assert!(graded.stderr.contains("bob: accepted"), "{graded:?}");
    assert_eq!(
        course.summary(&["verdict", "points"]),
        ["ann: skipped -", "bob: accepted 60"]
    );
    assert!(
        course
            .run("show storms ann")
            .stdout
            .contains("no longer has the toolchain `old`")
    );

    assert_eq!(regrade(&course, ""), 1);
    assert_eq!(
        course.summary(&["toolchain", "points"]),
        ["ann: c 60", "bob: c 60"]
    );
}

#[test]
fn a_mended_validator_folder_or_staff_file_runs_the_class_again() {
    let course = Workspace::new();
    let staff = tempfile::TempDir::new().unwrap();
    let (driver, header) = (staff.path().join("driver.c"), staff.path().join("offset.h"));
    let settings = format!(
        r#"sandbox.readable = [{:?}]
        toolchains.c.build = ["cc", "{{sources}}", "-o", "program"]
        toolchains.lab = {{ like = "c", build = ["cc", "{{sources}}", {driver:?}, "-o", "program"] }}
        [problems.mine]
        reference = "reference"
        validator = "check"
        cases.only.args = "1"
        suites.quick.budget = 0.001"#,
        staff.path()
    );
    course.write("judge.toml", settings);
    course.write("reference", "#!/bin/sh\necho Result: 7\n");
    course.write("class/ann.c", "int answer(void) { return 7; }");
    course.write(
        "check/main.c",
        "#include <stdio.h>\n#include \"rule.h\"\nint main(void) { int n; return scanf(\"%d\", &n) && (RULE) ? 42 : 43; }",
    );
    let print =
        r#"int answer(void); int main(void) { printf("Result: %d\n", answer() + OFFSET); }"#;
    fs::write(
        &driver,
        format!("#include <stdio.h>\n#include \"offset.h\"\n{print}"),
    )
    .unwrap();
    for (rule, offset, said) in [
        ("n == 7", 1, "ann: wrong-answer"),
        ("n == 7", 1, "0 submissions to judge"),
        ("n >= 7", 1, "ann: accepted"),
        ("n >= 7", -1, "ann: wrong-answer"),
    ] {
        course.write("check/rule.h", format!("#define RULE {rule}\n"));
        fs::write(&header, format!("#define OFFSET {offset}\n")).unwrap();
        let graded = course.run("grade mine class --toolchain lab");
        assert!(graded.stderr.contains(said), "{rule}, {offset}: {graded:?}");
    }
}

#[test]
fn gradescope_and_grade_award_the_same_points() {
    let rubric = "[grading.storms]\ncorrectness = { checks = 10, quick = 20, full = 30 }\nspeed.thresholds = [[100000, 1]]";
    let fails_on = |cells| right_after(&format!("if (atoi(argv[1]) == {cells}) return 1;"));
    let (quick, full) = (fails_on(500), fails_on(600));
    let class = [
        ("all.c", RIGHT),
        ("no-full.c", &*full),
        ("no-quick.c", &*quick),
        ("none.c", WRONG),
    ];
    let course = course_of(rubric, &class);
    regrade(&course, "");
    let scores = class.map(|(file, _)| {
        course.run(&format!(
            "judge storms class/{file} --variants none --report gradescope=out.json"
        ));
        let results: serde_json::Value = serde_json::from_str(&course.read("out.json")).unwrap();
        format!(
            "{}: {}",
            file.trim_end_matches(".c"),
            results["score"].as_f64().unwrap()
        )
    });
    assert_eq!(
        scores,
        ["all: 60", "no-full: 30", "no-quick: 40", "none: 0"]
    );
    assert_eq!(course.summary(&["points"]), scores);

    // The timed cases of the ranked suite earn nothing here, so they are not run.
    course.configure("[grading.storms]\nsuite = 'quick'\ncorrectness = { checks = 10, full = 30 }");
    course.run("judge storms class/no-quick.c --suite full --variants none --report gradescope=out.json").success();
    let results = course.read("out.json");
    assert!(
        results.contains("40 of 40")
            && results.contains("quick: check slope")
            && !results.contains("case small"),
        "{results}"
    );
}
