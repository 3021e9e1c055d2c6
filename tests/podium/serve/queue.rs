//! Turns, crashes, a full disk, and judging again.

use std::fs::{self, File};
use std::io::Write;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use super::course::{ANSWER, Course, FORM, program};
use crate::common::slurm::Slurm;
use crate::common::{PODIUM, finish, have, mount_namespace, wait_for};

#[test]
fn turns_are_fair_and_a_crash_loses_and_doubles_nothing() {
    let mut course = Course::serving("[serve]\nwaiting = 2");
    let [eager, patient] = ["eager", "patient"].map(|who| course.enrol(who));
    // While this lock is held, the judge gets no further with its first job.
    let machine = course.hold_machine();
    let source = program(ANSWER);
    let send = |course: &Course, token, key| {
        course.upload(token, &[("key", key)], &[("a.c", source.as_bytes())])
    };
    let record =
        |course: &Course, token, id| course.api(token, &format!("GET /submissions/{id}")).json();

    send(&course, &eager, "first").expect(201);
    wait_for("its start", || {
        (course.count("jobs WHERE starts") == 1).then_some(())
    });
    assert_eq!(record(&course, &eager, 1)["state"], "running");
    send(&course, &eager, "second").expect(201);
    send(&course, &eager, "third").expect(201);
    send(&course, &eager, "fourth").refused(429, "you have 2 waiting");
    assert_eq!(
        send(&course, &patient, "first").expect(201).json()["position"],
        1
    );
    assert_eq!(record(&course, &eager, 3)["position"], 3);

    course.kill();
    course.start("");
    assert_eq!(send(&course, &eager, "third").expect(201).json()["id"], 3);
    drop(machine);
    course.verdict(&eager, 3);
    let results = course.store().query_row(
        "SELECT group_concat(submission || verdict, ' ' ORDER BY id) FROM results",
        [],
        |row| row.get(0),
    );
    assert_eq!(
        results,
        Ok("4accepted 1accepted 2accepted 3accepted".to_owned())
    );
}

#[test]
fn the_client_follows_a_submission_through_a_stop_or_a_crash() {
    let mut course = Course::serving("");
    let token = course.enrol("student");
    for (id, signal) in [(1, Signal::TERM), (2, Signal::KILL)] {
        let mut client = course.workspace.command(&format!(
            "submit echo slow.c --server {} --token {token}",
            course.url
        ));
        let client = std::thread::spawn(move || finish(&mut client));
        wait_for("its run", || {
            std::thread::sleep(Duration::from_millis(100));
            let record = course.api(&token, &format!("GET /submissions/{id}")).text();
            record.contains("checking slow.c").then_some(())
        });
        let server = &mut course.server.as_mut().unwrap().0;
        kill_process(Pid::from_child(server), signal).unwrap();
        server.wait().unwrap();
        course.start("");
        assert!(client.join().unwrap().success().stdout.contains("accepted"));
        assert_eq!(
            [course.count("submissions"), course.count("results")],
            [id, id]
        );
    }
}

#[test]
fn a_job_that_the_judge_fails_on_is_given_up_and_staff_can_try_again() {
    let course = Course::serving("");
    let [student, staff] = ["student", "staff --staff"].map(|who| course.enrol(who));
    let generator = course.workspace.read("generator");
    course.workspace.write(
        "generator",
        "#!/bin/sh\necho \"no luck with seed $2\" >&2\nexit 1\n",
    );
    let said = course.submit(&student, "echo right.c").exits(3).stderr;
    assert!(
        said.contains("costs you nothing") && !said.contains("seed"),
        "{said}"
    );
    assert!(
        course.verdict(&staff, 1)["failure"]
            .as_str()
            .unwrap()
            .contains("no luck with seed")
    );

    course.workspace.write("generator", generator);
    course
        .api(&staff, "POST /staff/submissions/1/rejudge")
        .expect(200);
    course.submit(&student, "--follow 1").success();

    fs::remove_file(course.workspace.path("secret")).unwrap();
    course.submit(&student, "echo right.c").exits(3);
}

#[test]
fn a_cleaner_of_the_temporary_folder_costs_nobody_a_verdict() {
    let course = Course::serving("");
    let token = course.enrol("student");
    course.submit(&token, "echo right.c").success();
    let staged = Vec::from_iter(fs::read_dir(course.temporary()).unwrap().flatten());
    assert!(!staged.is_empty());
    for folder in staged {
        let _ = fs::remove_dir_all(folder.path());
    }
    course.submit(&token, "echo right.c").success();
}

#[test]
fn a_job_that_keeps_stopping_the_server_does_not_block_the_queue() {
    let mut course = Course::serving("");
    let token = course.enrol("student");
    course.submit(&token, "echo right.c").success();
    course.kill();
    course
        .store()
        .execute("UPDATE jobs SET state = 'running', starts = 5", [])
        .unwrap();
    course.start("");
    assert_eq!(course.verdict(&token, 1)["verdict"], "judge-error");
    course.submit(&token, "echo right.c").success();
}

#[test]
fn final_grades_come_from_the_online_submissions_and_survive_a_rejudge() {
    let course = Course::serving("");
    let [student, staff] = ["student", "staff --staff"].map(|who| course.enrol(who));
    course.submit(&student, "echo wrong.c").exits(1);
    course.submit(&student, "echo right.c").success();
    course.submit(&student, "echo wrong.c --practice").exits(1);
    course.workspace.run("grade echo").success();
    let session = course.sign_in(&staff);
    let body = format!("seal={}", session.seal);
    course
        .ask(
            "POST /staff/problems/echo/rejudge",
            &[FORM, ("cookie", &session.cookie)],
            body.as_bytes(),
        )
        .expect(303);
    course.verdict(&student, 2);
    assert_eq!(
        [
            course.count("results WHERE draw = 'final' AND submission = 2"),
            course.count("results")
        ],
        [2, 5]
    );

    let exported = course
        .workspace
        .run("export echo --format csv")
        .success()
        .stdout;
    assert_eq!(
        course
            .page(&session, "/staff/problems/echo/grades.csv")
            .text(),
        exported
    );
    assert!(
        exported.lines().count() == 2 && exported.contains(",accepted,"),
        "{exported}"
    );
}

#[test]
fn a_full_disk_refuses_uploads_and_does_no_damage() {
    let mut course = Course::new("[course]\nstore = 'disk/podium.db'");
    fs::create_dir(course.workspace.path("disk")).unwrap();
    let token = course.enrol("student");
    // The store moves to a disk of 2 MiB that only the server sees.
    let namespaces = mount_namespace();
    let mount = "cp disk/podium.db . && mount -t tmpfs -o size=2m small disk && cp podium.db disk";
    let within = |then: &str| {
        course.workspace.program(
            "unshare",
            &format!("{namespaces} sh -c '{mount} && {then}'"),
        )
    };
    if !have(
        "a mount namespace",
        within("true").status().is_ok_and(|status| status.success()),
    ) {
        return;
    }
    course.start_with(within(&format!("exec {PODIUM} serve --listen 127.0.0.1:0")));
    let disk = std::path::PathBuf::from(format!(
        "/proc/{}/cwd/disk",
        course.server.as_ref().unwrap().0.id()
    ));
    course.submit(&token, "echo right.c").success();
    course.submit(&token, "echo slow.c --no-wait").success();

    let filled = File::create(disk.join("filler"))
        .unwrap()
        .write_all(&vec![0; 2 << 20]);
    assert_eq!(filled.unwrap_err().kind(), std::io::ErrorKind::StorageFull);
    let said = course.submit(&token, "echo right.c").exits(3).stderr;
    assert!(said.contains("disk is full"), "{said}");
    course.submit(&token, "--follow 1").success();
    wait_for("the queue to stall", || {
        course.log().contains("the queue waits").then_some(())
    });

    fs::remove_file(disk.join("filler")).unwrap();
    course.submit(&token, "--follow 2").success();
    course.submit(&token, "echo right.c").success();
    for name in ["podium.db", "podium.db-wal"] {
        fs::copy(disk.join(name), course.workspace.path(name)).unwrap();
    }
    let counts = [
        "submissions",
        "results",
        "pragma_integrity_check WHERE integrity_check = 'ok'",
    ];
    assert_eq!(counts.map(|rows| course.count(rows)), [3, 3, 1]);
}

#[test]
fn slurm_judges_both_queues_and_a_restart_picks_its_jobs_up() {
    let Some(slurm) = Slurm::start() else { return };
    let mut course = Course::new("");
    let token = course.enrol("student");
    let podium =
        |course: &Course, line: &str| slurm.command(&course.workspace, &format!("{PODIUM} {line}"));
    let submit = |course: &Course, line: &str| {
        finish(&mut podium(
            course,
            &format!("submit {line} --server {} --token {token}", course.url),
        ))
    };
    let serve = "serve --slurm --listen 127.0.0.1:0";
    course.start_with(podium(&course, serve));
    submit(&course, "echo slow.c --no-wait").success();
    wait_for("a job array", || {
        course.log().contains("submitted job array").then_some(())
    });
    course.kill();
    course.start_with(podium(&course, serve));
    assert!(
        submit(&course, "echo wrong.c --practice")
            .exits(1)
            .stdout
            .contains("word7")
    );
    assert!(
        submit(&course, "--follow 1")
            .success()
            .stdout
            .contains("2 hidden")
    );
    assert_eq!(course.count("results"), 2);
    assert_eq!(
        course.log().matches("submitted job array").count(),
        2,
        "{}",
        course.log()
    );
}

#[test]
fn a_queued_leaderboard_job_never_replaces_a_final_result() {
    let mut course = Course::serving("");
    let token = course.enrol("student");
    let machine = course.hold_machine();
    course.submit(&token, "echo right.c --no-wait").success();
    wait_for("its start", || {
        (course.count("jobs WHERE starts") == 1).then_some(())
    });
    course.kill();
    drop(machine);

    course.run("grade echo").success();
    let export = |course: &Course| course.run("export echo --format json").success().stdout;
    let graded = export(&course);
    course.start("");
    course.verdict(&token, 1);
    assert_eq!(
        course.count("results WHERE round = 'leaderboard' AND id = 2"),
        1
    );
    assert_eq!(export(&course), graded);
    assert!(
        course
            .run("grade echo")
            .stderr
            .contains("0 submissions to judge")
    );
}
