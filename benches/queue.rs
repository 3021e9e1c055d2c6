//! How long a new course's submissions occupy the online judge:
//! `cargo bench --bench queue [-- verdicts|sleeper|slots [SIZE]]`. The last needs 16 cores.

#[path = "../tests/common/mod.rs"]
mod common;
#[path = "../tests/podium/serve/course.rs"]
mod course;

use std::thread::sleep;
use std::time::{Duration, Instant};

use common::course::RIGHT;
use common::{Workspace, finish};
use course::Course;
use serde_json::Value;

const CUDA: &str = include_str!("../reference/storms/ladder/cuda-5-readers.cu");
const OPENMP: &str = include_str!("../reference/storms/ladder/openmp-3-table.c");
/// What each of the class's programs takes on a case, in a slot alone.
const CASE_S: f64 = 0.1;
const CLASS: usize = 200;
const SLOTS: usize = 4;

fn main() {
    let wanted = Vec::from_iter(
        std::env::args()
            .skip(1)
            .filter(|word| !word.starts_with('-')),
    );
    let parts: [(&str, fn()); 3] = [
        ("verdicts", verdicts),
        ("sleeper", sleeper),
        ("slots", slots),
    ];
    for (name, run) in parts {
        if wanted.is_empty() || wanted.iter().any(|word| word == name) {
            run();
        }
    }
}

/// A ready server for the course that `podium init` writes, without practice. With everyone's token.
fn new_course(flags: &str) -> (Course, Vec<String>) {
    let mut course = Course::in_workspace(Workspace::new());
    course.run(&format!("init {flags}")).success();
    course.write(
        "judge.toml",
        course.read("judge.toml") + "\n[serve]\npractice_per_day = 0\n",
    );
    let names = String::from_iter((0..CLASS).map(|number| format!("student {number}\n")));
    course.write("class.csv", format!("name\n{names}"));
    let issued = course.run("roster import class.csv").success().stdout;
    let tokens = issued
        .lines()
        .skip(1)
        .map(|row| row.rsplit(',').next().unwrap().to_owned());
    let start = Instant::now();
    course.start(flags);
    while !course.log().contains("ready to judge") {
        sleep(Duration::from_millis(100));
    }
    println!("{}ready after {:.0?}", course.log(), start.elapsed());
    (course, tokens.collect())
}

/// Each submission differs by a comment, so that nothing is built twice. Returns its number.
fn send(course: &Course, token: &str, (name, source): (&str, &str)) -> i64 {
    course.write(
        name,
        format!("{source}/* {} */\n", course.count("submissions")),
    );
    let sent = course.submit(token, &format!("storms {name} --no-wait"));
    sent.success().stdout.trim().parse().unwrap()
}

/// The seconds that a submission occupied the judge, and its entry.
fn judged(course: &Course, id: i64) -> (f64, Value) {
    while course.count(&format!("jobs WHERE submission = {id} AND state = 'done'")) == 0 {
        sleep(Duration::from_millis(200));
    }
    let query = "SELECT (finished_at - started_at) / 1e3, entry FROM jobs JOIN results USING (submission) WHERE submission = ?";
    let (seconds, entry): (f64, String) = course
        .store()
        .query_row(query, [id], |row| row.try_into())
        .unwrap();
    (seconds, serde_json::from_str(&entry).unwrap())
}

/// Returns the program's time.
fn judge_alone(course: &Course, token: &str, program: (&str, &str)) -> Option<f64> {
    let (seconds, entry) = judged(course, send(course, token, program));
    println!(
        "{}: {} after {seconds:.1} s; flags {}",
        program.0, entry["verdict"], entry["flags"]
    );
    for case in entry["cases"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|case| case["kind"] == "ranked")
    {
        let (runs, last) = (
            case["samples"].as_array().unwrap().len(),
            &case["samples"][0]["gpu"],
        );
        println!(
            "  {}: {runs} runs, {} s in {}; GPU {last}",
            case["case"], case["judged_s"], case["interval_s"]
        );
    }
    entry["time_s"].as_f64()
}

fn verdicts() {
    let (course, tokens) = new_course("");
    let (cuda, starter) = (("fast.cu", CUDA), ("starter.c", RIGHT));
    for (program, token) in [cuda, starter, cuda].into_iter().zip(&tokens) {
        judge_alone(&course, token, program);
    }
}

fn sleeper() {
    let (course, tokens) = new_course("");
    let before_main = |source: &str, code: &str| {
        let start = "int main(int argc, char **argv) {";
        format!(
            "#include <unistd.h>\n{}",
            source.replace(start, &format!("{start} {code}"))
        )
    };
    let alone = "if (omp_get_max_threads() == 1) sleep(9);";
    let on_edge = "if (atoi(argv[1]) <= 20) return sleep(9);";
    let sleepers = [
        ("always.c", before_main(RIGHT, "sleep(9);")),
        ("on-one-worker.c", before_main(OPENMP, alone)),
        ("on-edge-checks.c", before_main(RIGHT, on_edge)),
        ("Makefile", "program:\n\tsleep 999\n#".to_owned()),
    ];
    for ((name, source), token) in sleepers.iter().zip(&tokens) {
        judge_alone(&course, token, (name, source));
    }
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    (values[values.len() / 2] + values[(values.len() - 1) / 2]) / 2.0
}

/// `OPENMP`, made to do the work on each tile so many `times`.
fn repeating(times: f64) -> String {
    let work = "memcpy(cells, layer + first, count * sizeof(float));\n        strike_tile(cells, count, first, storm);";
    assert!(OPENMP.contains(work));
    let keep = r#"__asm__ volatile("" : : "r"(cells) : "memory");"#;
    let repeated = format!("for (int i = 0; i < {times:.0}; i++) {{ {work} {keep} }}");
    OPENMP.replace(work, &repeated)
}

fn slots() {
    let (course, tokens) = new_course(&format!("--slots {SLOTS}"));
    // Without a PATH, it tests no toolchain.
    let mut doctor = course.command(&format!("doctor --slots {SLOTS}"));
    let doctor = finish(doctor.env("PATH", "")).success().stdout;
    doctor
        .lines()
        .filter(|line| line.contains("slots"))
        .for_each(|line| println!("{line}"));
    let trial_s = judge_alone(&course, &tokens[0], ("trial.c", &repeating(8.0))).unwrap();
    let source = repeating((8.0 * CASE_S / trial_s).ceil());
    let program = ("openmp.c", source.as_str());
    let alone_s = median(Vec::from_iter(
        (0..3).filter_map(|_| judge_alone(&course, &tokens[0], program)),
    ));

    let size = std::env::args().find_map(|word| word.parse().ok());
    let tokens = &tokens[..size.unwrap_or(CLASS).min(CLASS)];
    let start = Instant::now();
    let on_gpu = send(&course, &tokens[0], ("fast.cu", CUDA));
    let ids = Vec::from_iter(tokens.iter().map(|token| send(&course, token, program)));
    let (seconds, entry) = judged(&course, on_gpu);
    println!(
        "fast.cu among them: {} after {seconds:.1} s, in {} s",
        entry["verdict"], entry["time_s"]
    );
    let mut times = Vec::new();
    for id in ids {
        times.push(
            judged(&course, id).1["time_s"]
                .as_f64()
                .expect("an accepted program"),
        );
        if times.len() % SLOTS == 0 {
            let beside_s = median(times.clone());
            println!(
                "{} judged after {:.0?}; median time {:.1} ms against {:.1} ms alone: {:+.1}%",
                times.len(),
                start.elapsed(),
                1e3 * beside_s,
                1e3 * alone_s,
                100.0 * (beside_s / alone_s - 1.0)
            );
        }
    }
}
