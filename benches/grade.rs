//! What `podium grade` costs beyond compiling and running a class's programs.
//!
//! `cargo bench --bench grade -- SUITE:SIZE…` chooses the classes. Every student hands in the
//! storms starter with a change of their own, so that nothing is built twice.
//!
//! `cargo bench --bench grade -- spread` shows instead how much the points of one program vary.

#[path = "../tests/common/mod.rs"]
mod harness;

use std::fs;
use std::num::NonZeroUsize;
use std::process::Stdio;
use std::thread;
use std::time::{Duration, Instant};

use harness::course::{Course, RIGHT, zip};
use harness::{Workspace, finish};

const CLASSES: [&str; 3] = ["quick:150", "tiny:150", "tiny:1500"];
/// `quick` is as a new course has it. The others leave less work for the overhead to hide behind.
const SUITES: &str = r#"
[problems.storms.suites]
light = { cases = ["dense"], budget = 0.1 }
tiny = { checks = ["slope"], cases = ["tiny"], budget = 0.001 }
[problems.storms.cases]
tiny = { generate = "--cells 500 --storms 2 --particles 50" }
"#;
/// As the `c` toolchain has it. The `tiny` classes go without optimisation, to save time.
const BUILD: &str = "-march=native -ffp-contract=off -g1 -pthread energy.c -o program -lm";

/// Its points for speed and for scaling are below the most on 16 cores, so both can vary.
const HONEST: &str = include_str!("../reference/storms/ladder/openmp-1-naive.c");
const GRADINGS: usize = 10;

fn main() {
    if std::env::args().any(|word| word == "spread") {
        return spread();
    }
    let mut classes = Vec::from_iter(std::env::args().skip(1).filter(|word| word.contains(':')));
    if classes.is_empty() {
        classes = CLASSES.map(String::from).into();
    }
    println!("suite  class   total  programs  overhead  per submission  peak memory  re-grade");
    for class in classes {
        let (suite, size) = class.split_once(':').unwrap();
        measure(suite, size.parse().expect("a class size"));
    }
}

/// Grades copies of one program in a new course.
fn spread() {
    let course = Workspace::new();
    course.run("init").success();
    for number in 0..GRADINGS {
        course.write(&format!("class/copy-{number}.c"), HONEST);
    }
    let total_s = seconds(|| drop(course.run("grade storms class").success()));
    let export = course.run("export storms --format json").json();
    let mut points = Vec::new();
    for student in export["students"].as_array().unwrap() {
        let entry = &student["outcomes"][0]["entry"];
        let measured = [
            &entry["time_s"],
            &entry["baselines_s"]["seq"],
            &entry["parallelism"]["one_worker_s"],
        ];
        let [own_s, seq_s, one_worker_s] = measured.map(|time| time.as_f64().unwrap());
        print!(
            "{}: {own_s:.3} s, seq {seq_s:.3} s, one worker {one_worker_s:.3} s",
            student["points"]
        );
        for part in student["parts"].as_array().unwrap() {
            print!("; {} {}", part["name"].as_str().unwrap(), part["points"]);
        }
        println!("; was_busy {}", entry["parallelism"]["was_busy"]);
        points.extend(student["points"].as_f64());
    }
    points.sort_by(f64::total_cmp);
    let (least, most) = (points[0], points[points.len() - 1]);
    println!(
        "= {} grades in {total_s:.0} s, from {least} to {most}: a spread of {:.2} points",
        points.len(),
        most - least
    );
}

fn measure(suite: &str, size: usize) {
    let course = Course::new("");
    let build = format!("-O{} {BUILD}", if suite == "tiny" { 0 } else { 3 });
    course.write(
        "judge.toml",
        format!("grading.storms.suite = '{suite}'\ntoolchains.c.build = 'cc {build}'\n{SUITES}"),
    );
    let files = Vec::from_iter((0..size).map(|id| {
        (
            format!("student_{id}_{id}_energy.c"),
            format!("{RIGHT}int own = {id};\n"),
        )
    }));
    let entries = files
        .iter()
        .map(|(name, code)| (name.as_str(), code.as_bytes()));
    course.write("submissions.zip", zip(&Vec::from_iter(entries)));
    course.write("energy.c", RIGHT);

    // The quickest of several, so that any doubt counts as overhead.
    let compile = || seconds(|| drop(finish(&mut course.program("cc", &build)).success()));
    let compile_s = (0..5).map(|_| compile()).fold(f64::MAX, f64::min);
    let mut peak_kib = 0;
    let total_s = seconds(|| peak_kib = grade(&course));
    assert_eq!(
        course.count("results WHERE verdict = 'accepted'"),
        size as i64
    );
    let regrade_s = seconds(|| drop(course.run("grade storms submissions.zip").success()));
    assert_eq!(course.count("results"), size as i64);

    // Builds and checks count as if they kept every core busy. Idle cores are overhead too.
    let cores = thread::available_parallelism().map_or(1, NonZeroUsize::get) as f64;
    let students = "results, json_each(entry, '$.cases') c";
    let variants = "landmarks, json_each(report, '$.entries') e, json_each(e.value, '$.cases') c";
    let side_by_side = size as f64 * compile_s + running(&course, students, "= 'check'");
    let alone = running(&course, students, "!= 'check'") + running(&course, variants, "NOT NULL");
    let programs_s = side_by_side / cores + alone;
    let overhead_s = total_s - programs_s;
    println!(
        "{suite:<5}  {size:>5}  {total_s:>4.0} s  {programs_s:>6.0} s  {:>7.1}%  {:>11.1} ms  {:>7.1} MiB  {regrade_s:>6.2} s",
        100.0 * overhead_s / programs_s,
        1e3 * overhead_s / size as f64,
        peak_kib as f64 / 1024.0,
    );
}

fn seconds(work: impl FnOnce()) -> f64 {
    let started = Instant::now();
    work();
    started.elapsed().as_secs_f64()
}

/// Returns podium's own peak memory in KiB, without that of compilers and programs.
fn grade(course: &Course) -> u64 {
    let mut command = course.command("grade storms submissions.zip");
    let mut podium = command
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let mut peak = 0;
    while podium.try_wait().unwrap().is_none() {
        let status =
            fs::read_to_string(format!("/proc/{}/status", podium.id())).unwrap_or_default();
        let mut words = status
            .split_whitespace()
            .skip_while(|word| *word != "VmHWM:");
        peak = words
            .nth(1)
            .and_then(|kib| kib.parse().ok())
            .unwrap_or(peak);
        thread::sleep(Duration::from_millis(20));
    }
    peak
}

/// The seconds from start to exit of every stored run on the cases `c` of that kind.
fn running(course: &Course, cases: &str, kind: &str) -> f64 {
    let query = format!(
        "SELECT total(s.value ->> 'process_s') FROM {cases}, json_each(c.value, '$.samples') s
         WHERE c.value ->> 'kind' {kind}"
    );
    course
        .store()
        .query_row(&query, [], |row| row.get(0))
        .unwrap()
}
