//! `podium grade --slurm` against a real Slurm.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use crate::common::course::{Course, RIGHT, RUBRIC, WRONG, right_after};
use crate::common::slurm::Slurm;
use crate::common::{PODIUM, finish, wait_for};

const ON_TEACHING: &str = "[slurm]\npartition = 'teaching'\nsubmissions_per_task = 2";

fn grade(slurm: &Slurm, course: &Course) -> std::process::Command {
    slurm.command(course, &format!("'{PODIUM}' grade storms class --slurm"))
}

#[test]
fn a_cancelled_task_is_retried_and_an_interrupted_grade_picks_its_jobs_up() {
    let Some(slurm) = Slurm::start() else { return };
    let course = Course::new(&format!("{RUBRIC}{ON_TEACHING}"));
    // Long enough at its checks to be caught there.
    let slow = right_after("nanosleep(&(struct timespec){2, 0}, 0);");
    for (name, code) in [
        ("a", RIGHT),
        ("b", WRONG),
        ("c", WRONG),
        ("d", &slow),
        ("e", RIGHT),
    ] {
        course.write(&format!("class/{name}.c"), code);
    }

    let mut first = grade(&slurm, &course)
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let (task, name) = wait_for("the second task", || {
        let running = slurm.output(&course, "squeue -h -r -t running -o '%i %j'");
        let (task, name) = running.trim().split_once(' ')?;
        let log = course.path(&format!("podium.db.slurm/grade-storms/{name}/task-1.log"));
        let is_midway = fs::read_to_string(log).ok()?.contains("checking d.c");
        is_midway.then(|| (task.to_owned(), name.to_owned()))
    });
    let details = slurm.output(&course, &format!("scontrol show job {task}"));
    slurm.output(&course, &format!("scancel {task}"));
    first.kill().unwrap();
    first.wait().unwrap();
    assert!(details.contains("Partition=teaching"), "{details}");
    assert!(details.contains("OverSubscribe=NO"), "{details}");

    let second = finish(&mut grade(&slurm, &course)).exits(1);
    assert!(second.stderr.contains("picking up"), "{}", second.stderr);
    assert_eq!(
        course.summary(&["verdict", "points"]),
        [
            "a: accepted 60",
            "b: wrong-answer 0",
            "c: wrong-answer 0",
            "d: accepted 60",
            "e: accepted 60"
        ]
    );
    assert_eq!(course.count("results"), 5);
    // The first array's three tasks, and then only the two submissions of the cancelled one.
    let jobs = slurm.output(&course, "squeue -h -r -t all -o '%j %T'");
    assert_eq!(
        (jobs.lines().count(), jobs.matches(&name).count()),
        (5, 3),
        "{jobs}"
    );
    assert!(jobs.contains(&format!("{name} CANCELLED")), "{jobs}");
    assert_eq!(
        course
            .path("podium.db.slurm/grade-storms")
            .read_dir()
            .unwrap()
            .count(),
        0
    );

    let third = finish(&mut grade(&slurm, &course)).exits(1);
    assert!(
        third.stderr.contains("0 submissions to judge"),
        "{}",
        third.stderr
    );
}

#[test]
fn what_the_cluster_cannot_run_is_not_graded() {
    let Some(slurm) = Slurm::start() else { return };
    let course = Course::new("[slurm]\npartition = 'absent'");
    course.write("class/a.c", RIGHT);
    let refused = finish(&mut grade(&slurm, &course)).exits(3);
    assert!(
        refused.stderr.contains("invalid partition"),
        "{}",
        refused.stderr
    );

    course.configure("[slurm]\nretries = 1\noptions = '--export=ALL,PODIUM_LOCK=/absent/lock'");
    let lost = finish(&mut grade(&slurm, &course)).exits(3);
    assert_eq!(
        lost.stderr.matches("submitted job array").count(),
        2,
        "{}",
        lost.stderr
    );
    assert!(
        lost.stderr
            .contains("a: no Slurm task finished it: error: cannot lock"),
        "{}",
        lost.stderr
    );
    assert_eq!(course.summary(&["points"]), ["a: -"]);

    // This node has no GPU, so Slurm refuses a job that asks for one.
    course.configure("");
    course.write("class/a.cu", "");
    let refused = finish(&mut grade(&slurm, &course)).exits(3);
    assert!(
        refused.stderr.contains("generic resource"),
        "{}",
        refused.stderr
    );
}

/// Grades one right program with scripts in place of Slurm's commands. sbatch only links `batch` to
/// the array's folder, and `RUN FOLDER` in `squeue` runs its first task.
fn grade_with_scripts(settings: &str, squeue: &str) -> Course {
    let course = Course::new(&format!("{RUBRIC}[slurm]\nretries = 0\n{settings}"));
    course.write("class/a.c", RIGHT);
    let run = format!("SLURM_ARRAY_TASK_ID=0 '{PODIUM}' slurm-task");
    let find_folder =
        "for word; do case $word in --chdir=*) ln -s \"${word#*=}\" batch;; esac; done";
    for (name, body) in [("sbatch", find_folder), ("squeue", squeue), ("scancel", "")] {
        let script = course.write(
            &format!("bin/{name}"),
            format!("#!/bin/sh\n{}\n", body.replace("RUN", &run)),
        );
        fs::set_permissions(script, fs::Permissions::from_mode(0o755)).unwrap();
    }
    let path = format!(
        "{}:{}",
        course.path("bin").display(),
        std::env::var("PATH").unwrap()
    );
    finish(
        course
            .command("grade storms class --slurm")
            .env("PATH", path),
    );
    course
}

/// Counts its calls, and runs the task only during the fourth.
const FINISH_LATE: &str =
    "echo >>looks; [ $(wc -l <looks) != 4 ] || RUN \"$(readlink batch)\" >/dev/null 2>&1";

#[test]
fn a_result_that_shows_late_is_not_taken_for_lost() {
    let course = grade_with_scripts("", FINISH_LATE);
    assert_eq!(course.summary(&["points"]), ["a: 60"]);
    let impatient = grade_with_scripts("file_delay = 0.001", FINISH_LATE);
    assert_eq!(impatient.summary(&["points"]), ["a: -"]);
}

#[test]
fn a_task_on_another_cluster_is_looked_for_there() {
    let squeue = format!(
        "{FINISH_LATE}\ncase \"$*\" in *--clusters=far*) echo 'CLUSTER: far'; echo \"$(basename \"$(readlink batch)\") 0\";; esac"
    );
    let course = grade_with_scripts("file_delay = 0.001\noptions = '-M far'", &squeue);
    assert_eq!(course.summary(&["points"]), ["a: 60"]);
}

#[test]
fn slurm_accepts_options_that_clash_with_podiums_own() {
    let Some(slurm) = Slurm::start() else { return };
    let options = "--mem-per-cpu=100 --oversubscribe --cpus-per-gpu 2";
    let course = Course::new(&format!("{RUBRIC}[slurm]\noptions = '{options}'"));
    course.write("class/a.c", RIGHT);
    finish(&mut grade(&slurm, &course)).success();
    assert_eq!(course.summary(&["points"]), ["a: 60"]);
}
