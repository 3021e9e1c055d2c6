//! The online judge at a deadline: `cargo bench --bench serve [-- deadline|leaderboard|pages|noise]`.

#[path = "../tests/common/mod.rs"]
mod common;
#[path = "../tests/podium/serve/course.rs"]
mod course;

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::{scope, sleep};
use std::time::{Duration, Instant};

use common::course::RIGHT;
use common::wait_for;
use common::{entry, finish};
use course::{ANSWER, Course, Session, program};
use rustix::thread::{sched_getaffinity, sched_setaffinity};

const STUDENTS: usize = 300;
const STORED: usize = 10_000;
const SETTINGS: &str = r#"
[serve]
ranked_per_day = 9999
requests_per_minute = 999999
[problems.storms]
suites.quick = { cases = ["steady"], checks = ["tie"], budget = 0.5 }
cases.steady = { generate = "--cells 30000 --storms 2 --particles 500" }
"#;

fn main() {
    let wanted = Vec::from_iter(
        std::env::args()
            .skip(1)
            .filter(|word| !word.starts_with('-')),
    );
    let parts: [(&str, fn()); 4] = [
        ("deadline", deadline),
        ("leaderboard", leaderboard),
        ("pages", pages),
        ("noise", noise),
    ];
    for (name, run) in parts {
        if wanted.is_empty() || wanted.iter().any(|word| word == name) {
            run();
        }
    }
}

/// With everyone's token.
fn class(settings: &str, flags: &str) -> (Course, Vec<String>) {
    let mut course = Course::new(&format!("{SETTINGS}{settings}"));
    let names = String::from_iter((0..STUDENTS).map(|number| format!("student {number}\n")));
    course
        .workspace
        .write("class.csv", format!("name\n{names}"));
    let issued = course
        .workspace
        .run("roster import class.csv")
        .success()
        .stdout;
    course.start(flags);
    let tokens = issued
        .lines()
        .skip(1)
        .map(|row| row.rsplit(',').next().unwrap().to_owned());
    (course, tokens.collect())
}

/// Everyone runs `podium submit` with a program of their own, and midway the server is killed.
fn deadline() {
    let (mut course, tokens) = class("", "");
    let commands = Vec::from_iter(tokens.iter().enumerate().map(|(number, token)| {
        course.workspace.write(
            &format!("{number}.c"),
            program(&format!("/* {number} */ {ANSWER}")),
        );
        course.workspace.command(&format!(
            "submit echo {number}.c --no-wait --server {} --token {token}",
            course.url
        ))
    }));
    let start = Instant::now();
    let acknowledged: BTreeSet<i64> = scope(|threads| {
        let clients = Vec::from_iter((0..).zip(commands).map(|(number, mut command)| {
            threads.spawn(move || {
                sleep(Duration::from_secs(9) * number / STUDENTS as u32);
                finish(&mut command)
                    .success()
                    .stdout
                    .trim()
                    .parse()
                    .unwrap()
            })
        }));
        sleep(Duration::from_secs(4));
        course.kill();
        sleep(Duration::from_secs(1));
        course.start("");
        clients
            .into_iter()
            .map(|client| client.join().unwrap())
            .collect()
    });
    let received = start.elapsed();
    for id in &acknowledged {
        let job = format!("jobs WHERE submission = {id} AND state = 'done'");
        wait_for("a verdict", || (course.count(&job) == 1).then_some(()));
    }
    let judged = start.elapsed();
    let is_judged_once = |id: &&i64| {
        let results = format!("results WHERE submission = {id}");
        course.count(&results) == 1
            && course.count(&format!("{results} AND verdict = 'accepted'")) == 1
    };
    let (once, stored) = (
        acknowledged.iter().filter(is_judged_once).count(),
        course.count("submissions"),
    );
    println!(
        "deadline: {} acknowledged within {received:.1?}, across a kill -9 and 1 s without a server; \
         {stored} stored, {once} judged exactly once, the last after {judged:.0?}",
        acknowledged.len()
    );
    assert_eq!([acknowledged.len(), stored as usize, once], [STUDENTS; 3]);
}

/// A class with copies of two real submissions and their results. A third are rejected, and each of
/// the others has a time of its own.
fn busy_class(settings: &str, flags: &str) -> (Course, Vec<String>) {
    let (course, tokens) = class(settings, flags);
    course.write(
        "long.c",
        format!("{}{}", program(ANSWER), RIGHT.replace("main(", "unused(")),
    );
    course.submit(&tokens[0], "echo long.c").success();
    course.submit(&tokens[0], "echo wrong.c").exits(1);
    let time = "1e-5 * (1 + n % 997)";
    let copy = format!(
        "BEGIN;
         CREATE TEMP TABLE numbers AS WITH RECURSIVE up(n) AS (SELECT 3 UNION ALL SELECT n + 1 FROM up WHERE n < {STORED})
             SELECT n, 1 + (n / 7 % 3 = 0) AS original FROM up;
         CREATE TEMP TABLE s AS SELECT n, submissions.* FROM numbers JOIN submissions ON id = original;
         UPDATE s SET id = n, student = 1 + n % {STUDENTS}, submitted_at = submitted_at - 60000 * ({STORED} - n);
         CREATE TEMP TABLE r AS SELECT n, results.* FROM numbers JOIN results ON submission = original;
         UPDATE r SET id = n, submission = n,
             brief = iif(verdict = 'accepted', json_set(brief, '$.time_s', {time}, '$.cases[0].judged_s', {time}), brief);
         CREATE TEMP TABLE j AS SELECT n, jobs.* FROM numbers JOIN jobs ON submission = original;
         UPDATE j SET submission = n, upload = NULL;
         ALTER TABLE s DROP n; ALTER TABLE r DROP n; ALTER TABLE j DROP n;
         INSERT INTO submissions SELECT * FROM s; INSERT INTO results SELECT * FROM r; INSERT INTO jobs SELECT * FROM j;
         COMMIT"
    );
    course.store().execute_batch(&copy).unwrap();
    (course, tokens)
}

fn load_leaderboard(course: &Course, session: &Session) -> String {
    course
        .page(session, "/problems/echo/leaderboard")
        .expect(200)
        .text()
}

/// Raises its flag when dropped, so that a panic stops a helping thread too.
struct Stop<'a>(&'a AtomicBool);

impl Drop for Stop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}

/// Verdicts arrive all the while, and each makes the leaderboard out of date.
fn leaderboard() {
    let (course, tokens) = busy_class("", "");
    let (session, is_over) = (course.sign_in(&tokens[0]), AtomicBool::new(false));
    wait_for("the whole class", || {
        (load_leaderboard(&course, &session).matches("<tr").count() > STUDENTS / 2).then_some(())
    });
    let mut times = scope(|threads| {
        let _stop = Stop(&is_over);
        threads.spawn(|| {
            for token in tokens.iter().take_while(|_| !is_over.load(Relaxed)) {
                course.submit(token, "echo right.c").success();
            }
        });
        Vec::from_iter((0..1000).map(|_| {
            sleep(Duration::from_millis(5));
            let start = Instant::now();
            load_leaderboard(&course, &session);
            start.elapsed()
        }))
    });
    times.sort();
    println!(
        "leaderboard: {STORED} submissions of {STUDENTS} students, and {} new verdicts meanwhile: \
         median {:.1?}, p99 {:.1?}, slowest {:.1?} of 1000 loads",
        course.count("results") - STORED as i64,
        times[499],
        times[989],
        times[999]
    );
}

/// Each of a student's pages, and the gradebook, while verdicts arrive. The class works in pairs.
fn pages() {
    const LOADS: usize = 300;
    let team = |first: usize| {
        format!(
            "pair{first} = ['student {first}', 'student {}']\n",
            first + 1
        )
    };
    let teams = String::from_iter((0..STUDENTS).step_by(2).map(team));
    for counts in ["last", "best"] {
        let settings =
            format!("[grading.echo]\ncounts = '{counts}'\ndeadline = 2999-01-01\n[teams]\n{teams}");
        let (course, tokens) = busy_class(&settings, "");
        let [student, staff] =
            [&tokens[0], &course.enrol("tutor --staff")].map(|token| course.sign_in(token));
        // Submissions 9,900 and 9,901 are by the first pair.
        let visits = [
            (&student, "/"),
            (&student, "/problems/echo"),
            (&student, "/problems/echo/leaderboard"),
            (&student, "/submissions"),
            (&student, "/submissions/9901"),
            (&student, "/submissions/9901/diff?with=9900"),
            (&student, "/submissions/1/files/long.c"),
            (&staff, "/staff/grades?problem=echo&sort=points"),
        ];
        wait_for("the whole class", || {
            (load_leaderboard(&course, &student).matches("<tr").count() > STUDENTS / 4)
                .then_some(())
        });
        let (mut times, is_over) = (visits.map(|_| Vec::new()), AtomicBool::new(false));
        scope(|threads| {
            let _stop = Stop(&is_over);
            threads.spawn(|| {
                for token in tokens[2..]
                    .iter()
                    .cycle()
                    .take_while(|_| !is_over.load(Relaxed))
                {
                    course.submit(token, "echo right.c").success();
                }
            });
            for _ in 0..LOADS {
                for ((session, path), times) in visits.iter().zip(&mut times) {
                    let start = Instant::now();
                    course.page(session, path).expect(200);
                    times.push(start.elapsed());
                }
            }
        });
        println!(
            "pages: {STORED} submissions of {STUDENTS} students, the {counts} counts, {} new verdicts meanwhile, {LOADS} loads each",
            course.count("results") - STORED as i64
        );
        for ((_, path), mut times) in visits.into_iter().zip(times) {
            times.sort();
            println!(
                "  median {:>7.1?}  p99 {:>7.1?}  {path}",
                times[LOADS / 2],
                times[LOADS * 99 / 100 - 1]
            );
        }
    }
}

/// The storms starter is judged in turn on a quiet server and on one with 20 page loads a second.
fn noise() {
    let (course, tokens) = busy_class("", "--own-core");
    course.workspace.write("storms.c", RIGHT);
    let session = course.sign_in(&tokens[0]);
    // Browsers run on other machines, so their stand-ins stay on the server's core.
    let server = course
        .server
        .as_ref()
        .map(|server| rustix::process::Pid::from_child(&server.0));
    let (mut ours, judges) = (
        sched_getaffinity(None).unwrap(),
        sched_getaffinity(server).unwrap(),
    );
    (0..rustix::thread::CpuSet::MAX_CPU)
        .filter(|&cpu| judges.is_set(cpu))
        .for_each(|cpu| ours.unset(cpu));
    sched_setaffinity(None, &ours).unwrap();

    let judged_time = |is_loaded: bool| {
        let (is_over, start) = (AtomicBool::new(!is_loaded), Instant::now());
        scope(|threads| {
            let _stop = Stop(&is_over);
            threads.spawn(|| {
                for load in (1..).take_while(|_| !is_over.load(Relaxed)) {
                    load_leaderboard(&course, &session);
                    sleep((Duration::from_millis(50) * load).saturating_sub(start.elapsed()));
                }
            });
            let report = course
                .submit(&tokens[0], "storms storms.c --json")
                .success()
                .json();
            entry(&report, "storms.c")["time_s"].as_f64().unwrap()
        })
    };
    judged_time(false);
    let mut pairs = Vec::from_iter((0..11).map(|_| [judged_time(false), judged_time(true)]));
    let [quiet, loaded] = [0, 1].map(|side| {
        pairs.sort_by(|a, b| a[side].total_cmp(&b[side]));
        1e3 * pairs[pairs.len() / 2][side]
    });
    println!(
        "noise: median judged time {quiet:.2} ms when quiet, {loaded:.2} ms under 20 page loads a second: {:+.1}%",
        100.0 * (loaded / quiet - 1.0)
    );
}
