//! The online judge at a deadline: `cargo bench --bench serve [-- deadline|leaderboard|noise]`.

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
    let parts: [(&str, fn()); 3] = [
        ("deadline", deadline),
        ("leaderboard", leaderboard),
        ("noise", noise),
    ];
    for (name, run) in parts {
        if wanted.is_empty() || wanted.iter().any(|word| word == name) {
            run();
        }
    }
}

/// With everyone's token.
fn class(flags: &str) -> (Course, Vec<String>) {
    let mut course = Course::new(SETTINGS);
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
    let (mut course, tokens) = class("");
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

/// A class with copies of one real submission and its result, each with a time of its own.
fn busy_class(flags: &str) -> (Course, Vec<String>) {
    let (course, tokens) = class(flags);
    course.submit(&tokens[0], "echo right.c").success();
    let copy = format!(
        "WITH RECURSIVE numbers(n) AS (SELECT 2 UNION ALL SELECT n + 1 FROM numbers WHERE n < {STORED})
         INSERT INTO submissions SELECT n, problem, 1 + n % {STUDENTS}, queue, name, source_hash, toolchain,
             origin, submitted_at, marked_late, refusal, read_under FROM numbers, submissions;
         INSERT INTO results SELECT NULL, s.id, suite, draw, landmarks, toolchain_fingerprint, commands, judged_at, verdict,
             passed_checks, json_set(brief, '$.cases[0].judged_s', 1e-5 * (1 + s.id % 997)), entry, round
             FROM submissions s, results WHERE s.id > 1"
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
    let (course, tokens) = busy_class("");
    let (session, is_over) = (course.sign_in(&tokens[0]), AtomicBool::new(false));
    wait_for("the whole class", || {
        (load_leaderboard(&course, &session).matches("<tr").count() > STUDENTS).then_some(())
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

/// The storms starter is judged in turn on a quiet server and on one with 20 page loads a second.
fn noise() {
    let (course, tokens) = busy_class("--own-core");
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
