//! Several submissions at once, and that none of them holds up the others.

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader};
use std::net::TcpStream;
use std::process::{Command, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Resource, Signal, getrlimit, kill_process, setrlimit};
use serde_json::Value;

use super::course::{ANSWER, Course, Daemon, program};
use crate::common::{PODIUM, assert_verdict, entry, finish, have, have_program, repo, wait_for};

/// A toolchain that needs a GPU, and builds plain C.
const ON_GPU: &str = "[toolchains.gpu]\nlike = 'c'\ngpu = 'required'\ndetect = { priority = 99, lines = ['// GPU'] }\n";

fn have_two_slots(course: &Course) -> bool {
    have(
        "two physical cores",
        course.run("init probe --slots 2").code == 0,
    )
}

/// A program that asks for every core, and then gives a wrong answer that names its cores and GPU.
fn telltale(first_line: &str) -> String {
    let body = r#"cpu_set_t set; for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) CPU_SET(cpu, &set);
        sched_setaffinity(0, sizeof set, &set); sched_getaffinity(0, sizeof set, &set);
        int first = 0; while (!CPU_ISSET(first, &set)) first++;
        const char *gpu = getenv("CUDA_VISIBLE_DEVICES");
        fprintf(stderr, "%d %d %s\n", first, CPU_COUNT(&set), gpu ? gpu : "-"); puts("Result: no");"#;
    format!(
        "{first_line}\n#define _GNU_SOURCE\n#include <sched.h>\n{}",
        program(body)
    )
}

/// A command that finds the stand-in driver, built with `macros`.
fn with_gpus(course: &Course, macros: &str, line: &str) -> Command {
    let flags = format!(
        "-shared -fPIC {macros} '-DTROUBLE=\"{}\"'",
        course.path("trouble").display()
    );
    let driver = course.write("driver/libcuda.so", "");
    course.compile(
        "driver/libcuda.so",
        &repo("tests/programs/fake_gpus.c"),
        &flags,
    );
    fs::copy(&driver, driver.with_file_name("libnvidia-ml.so.1")).unwrap();
    let mut command = course.command(line);
    command
        .env("LD_LIBRARY_PATH", course.path("driver"))
        .env_remove("CUDA_VISIBLE_DEVICES");
    command
}

/// A program that runs until the file `gate/open` exists, for a minute at most.
fn gated(course: &Course, first_line: &str) -> String {
    let open = course.write("gate/closed", "").with_file_name("open");
    let wait = format!("for (int i = 0; i < 6000 && access({open:?}, F_OK); i++) usleep(10000);");
    format!("{first_line}\n{}", program(&format!("{wait} {ANSWER}")))
}

const GATE: &str = "sandbox.readable = ['gate']\npatience.at_least = 100\n";

#[test]
fn each_slot_has_its_own_cores_and_gpu_and_a_program_cannot_leave_them() {
    let mut course = Course::new(ON_GPU);
    if !have_two_slots(&course) {
        return;
    }
    course.start_with(with_gpus(
        &course,
        "-DGPUS=3 -DODD",
        "serve --slots 2 --listen 127.0.0.1:0",
    ));
    let [eager, other] = ["eager", "other"].map(|who| course.enrol(who));
    let machine = course.hold_machine();
    course.write("a.c", telltale("// GPU"));
    for token in [&eager, &eager, &other] {
        course
            .submit(token, "echo a.c --practice --no-wait")
            .success();
    }
    wait_for("one job of each student to start", || {
        (course.count("jobs WHERE state = 'running' AND submission != 2") == 2).then_some(())
    });
    drop(machine);
    let reports = [(&eager, 1), (&other, 3)]
        .map(|(token, id)| course.verdict(token, id)["reports"][0].clone());
    let mut told = reports.each_ref().map(|report| {
        let output = entry(report, "a.c")["output"].as_str().unwrap();
        let [first, count, gpu] = Vec::from_iter(output.split_whitespace())[..] else {
            panic!("{output}")
        };
        assert_eq!(report["machine"]["cores"].to_string(), count);
        (gpu, first)
    });
    told.sort();
    assert_eq!(told[0].0, "GPU-a0a0a0a0-a0a0-a0a0-a0a0-a0a0a0a0a0a0");
    assert_eq!(told[1].0, "GPU-a1a1a1a1-a1a1-a1a1-a1a1-a1a1a1a1a1a1");
    assert_ne!(told[0].1, told[1].1);
    assert_eq!(course.count("landmarks"), 1);
    assert!(
        course.log().contains("GPU 2 is not used"),
        "{}",
        course.log()
    );
}

#[test]
fn a_program_for_the_processor_does_not_wait_for_the_gpu() {
    // The reference is a script, which could otherwise use the GPU, and would wait for it.
    let mut course = Course::new(&format!(
        "toolchains.executable.gpu = 'hidden'\n{GATE}{ON_GPU}"
    ));
    if !have_two_slots(&course) {
        return;
    }
    course.write("gpu.c", gated(&course, "// GPU"));
    course.start_with(with_gpus(
        &course,
        "-DGPUS=1",
        "serve --slots 2 --listen 127.0.0.1:0",
    ));
    let [first, second, third] = ["first", "second", "third"].map(|who| course.enrol(who));
    course.submit(&first, "echo gpu.c --no-wait").success();
    course.submit(&second, "echo gpu.c --no-wait").success();
    course.submit(&third, "echo right.c").success();
    assert_eq!(
        course.count("jobs WHERE state = 'running' AND submission = 1"),
        1
    );
    assert_eq!(
        course.count("jobs WHERE state = 'waiting' AND submission = 2"),
        1
    );
    course.write("gate/open", "");
    assert_eq!(course.verdict(&second, 2)["verdict"], "accepted");
}

#[test]
fn a_program_cannot_take_back_a_core_that_podium_was_not_given() {
    let course = Course::new("");
    let allowed = rustix::thread::sched_getaffinity(None).unwrap();
    let first = (0..).find(|&cpu| allowed.is_set(cpu)).unwrap();
    if have(
        "two cores and taskset",
        allowed.count() > 1 && which::which("taskset").is_ok(),
    ) {
        course.write("a.c", telltale(""));
        let line = format!("-c {first} {PODIUM} judge echo a.c --reveal --json");
        let report = finish(&mut course.program("taskset", &line)).json();
        assert_verdict(&report, "a.c", "wrong-answer", &format!("{first} 1 "));
    }
}

#[test]
fn crashes_at_random_moments_lose_and_double_nothing_in_any_slot() {
    const CLASS: i64 = 12;
    let mut course = Course::new("[serve]\nwaiting = 99");
    if !have_two_slots(&course) {
        return;
    }
    let tokens = ["even", "odd"].map(|who| course.enrol(who));
    course.start("--slots 2");
    let mut moment = 7_u64;
    for id in 1..=CLASS {
        course.write("a.c", program(&format!("/* {id} */ {ANSWER}")));
        course
            .submit(&tokens[id as usize % 2], "echo a.c --no-wait")
            .success();
        // A job is given up after five starts, which a very slow machine could reach.
        if id % 2 == 0 && course.count("jobs WHERE starts > 3") == 0 {
            moment = moment * 48_271 % 0x7fff_ffff;
            std::thread::sleep(Duration::from_millis(moment % 400));
            course.kill();
            course.start("--slots 2");
        }
    }
    course.wait_for_queue();
    let counts = [
        "results",
        "(SELECT DISTINCT submission FROM results WHERE verdict = 'accepted')",
    ];
    assert_eq!(counts.map(|rows| course.count(rows)), [CLASS; 2]);
}

#[test]
fn grade_in_slots_survives_a_crash_and_grades_nothing_that_needs_more_cores() {
    let cores = std::thread::available_parallelism().unwrap();
    let course = Course::new(&format!(
        "[toolchains.wide]\nlike = 'c'\nthreads = {cores}\ndetect = {{ priority = 99, lines = ['// wide'] }}\n\
         [grading.echo]\nspeed = {{}}\n\
         toolchains.cpp.scaling = {{ workers = {}, from = 0.1, to = 0.9, points = 10 }}",
        cores.get().max(2)
    ));
    if !have_two_slots(&course) {
        return;
    }
    for number in 0..6 {
        course.write(
            &format!("class/plain{number}.c"),
            program(&format!("/* {number} */ {ANSWER}")),
        );
    }
    course.write("class/wide.c", format!("// wide\n{}", program(ANSWER)));
    course.write("class/scaled.cpp", program(ANSWER));
    let mut first = course.command("grade echo class --slots 2");
    let mut first = Daemon(
        first
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap(),
    );
    let mut lines = BufReader::new(first.0.stderr.take().unwrap()).lines();
    let before = String::from_iter(
        lines
            .by_ref()
            .flatten()
            .take_while(|line| !line.starts_with("[1/")),
    );
    drop(first);
    assert!(
        before.contains("right programs get a verdict but no grade"),
        "{before}"
    );

    course.run("grade echo --slots 2").exits(3);
    assert_eq!(
        course.count("results JOIN submissions s ON s.id = submission WHERE toolchain = 'c'"),
        6
    );
    let csv = course.run("export echo --format csv").success().stdout;
    let rows = csv::Reader::from_reader(csv.as_bytes()).into_deserialize();
    for row in rows.map(Result::<BTreeMap<String, String>, _>::unwrap) {
        assert_eq!(
            row["points"].is_empty(),
            !row["name"].starts_with("plain"),
            "{row:?}"
        );
    }
    assert!(
        csv.contains("use fewer --slots") && csv.contains("`scaling` needs"),
        "{csv}"
    );
    let whole = course.run("grade echo").stderr;
    assert!(
        whole.contains("6 of the grades were kept from a run on fewer"),
        "{whole}"
    );
    course
        .run("grade echo --slots 9999")
        .refused("9999 slots need 9999 physical cores");
}

#[test]
fn a_disturbed_gpu_run_is_repeated_and_flagged_if_that_does_not_help() {
    let course = Course::new(ON_GPU);
    course.write("a.c", format!("// GPU\n{}", program(ANSWER)));
    let mut judge = with_gpus(&course, "-DGPUS=1", "judge echo a.c --runs 2 --json");
    for (trouble, is_flagged, throttled, [others, busy]) in [
        ("idle 99", false, 0, [1, 0]),
        ("busy 99", true, 0, [1, 1]),
        ("hot 99", true, 0x20, [0, 0]),
        // The check, and the first timed run.
        ("busy 2", false, 0, [0, 0]),
    ] {
        course.write("trouble", trouble);
        let report = finish(&mut judge).success().json();
        let own = entry(&report, "a.c");
        assert_eq!(
            own["flags"]
                .as_array()
                .unwrap()
                .contains(&"gpu-disturbed".into()),
            is_flagged,
            "{trouble}"
        );
        let samples = own["cases"][1]["samples"].as_array().unwrap();
        let expected = serde_json::json!({ "sm_mhz": 1500, "memory_mhz": 900, "throttle_reasons": throttled,
            "other_processes": others, "busy_processes": busy });
        assert_eq!(
            Vec::from_iter(samples.iter().map(|run| &run["gpu"])),
            [&expected; 2],
            "{trouble}"
        );
    }
}

#[test]
fn a_check_that_times_out_beside_a_busy_gpu_is_no_zero() {
    let course = Course::new(&format!(
        "patience = {{ at_least = 0.5, times_reference = 1 }}\n{ON_GPU}"
    ));
    course.write(
        "class/ann.c",
        format!("// GPU\n{}", program(&format!("sleep(9); {ANSWER}"))),
    );
    course.write("trouble", "busy 99");
    let graded = finish(&mut with_gpus(&course, "-DGPUS=1", "grade echo class")).exits(3);
    assert!(
        graded
            .stderr
            .contains("case small passed its time limit, but another process"),
        "{graded:?}"
    );
}

#[test]
fn a_rivals_time_from_a_busy_gpu_is_flagged_and_not_kept() {
    let course = Course::new(&format!(
        "{ON_GPU}[grading.echo]\nspeed = {{ against = 'fast', thresholds = [[0.001, 5]] }}"
    ));
    let settings = (course.read("judge.toml"))
        .replace("suites.quick", "variants.fast = 'fast.c'\nsuites.quick");
    course.write("judge.toml", settings);
    course.write("fast.c", format!("// GPU\n{}", program(ANSWER)));
    course.write("class/ann.c", program(ANSWER));
    course.write("trouble", "busy 99");
    let graded = finish(&mut with_gpus(&course, "-DGPUS=1", "grade echo class")).success();
    assert!(graded.stderr.contains("`gpu-disturbed`"), "{graded:?}");
    // The trouble lasts only while the rival is timed beside the first of these two.
    course.write("trouble", "busy 2");
    for name in ["bo", "cy"] {
        course.write(
            &format!("class/{name}.c"),
            program(&format!("/* {name} */ {ANSWER}")),
        );
    }
    let graded = finish(&mut with_gpus(&course, "-DGPUS=1", "grade echo class")).success();
    assert!(
        graded.stderr.contains("2 of the grades may be wrong"),
        "{graded:?}"
    );
}

#[test]
fn overtime_counts_alike_wherever_a_program_stands_in_the_class() {
    let course = Course::new("patience = { overtime = 6, times_reference = 1 }");
    let settings = (course.read("judge.toml")).replace(
        "args = \"{input}\", seed = 8",
        "args = \"{input} long\", seed = 8",
    );
    course.write("judge.toml", settings);
    course.write(
        "class/slow.c",
        program(&format!("usleep(argc > 2 ? 5600000 : 1700000); {ANSWER}")),
    );
    course.write("class/quick.c", program(ANSWER));
    for line in ["grade echo class", "grade echo --again slow"] {
        course.run(line).exits(1);
        let shown = course.run("show echo slow").stdout;
        assert!(shown.contains("time-limit"), "{line}: {shown}");
    }
}

#[test]
fn a_program_whose_own_recipe_makes_it_unstartable_is_rejected() {
    if !have_program("make") {
        return;
    }
    let course = Course::new("");
    course.write("own/main.c", program(ANSWER));
    course.write(
        "own/Makefile",
        "program:\n\tcc main.c -Wl,--dynamic-linker=/lib/none.so -o program\n",
    );
    let report = course.run("judge echo own --json").exits(1).json();
    assert_verdict(&report, "own", "runtime-error", "");
}

#[test]
fn a_sleeper_is_stopped_when_its_overtime_is_used_up() {
    let check = |number| {
        format!("cases.c{number} = {{ kind = 'check', generate = '', args = '{{input}}' }}\n")
    };
    let course = Course::new("patience = { overtime = 0.5, times_reference = 1 }");
    let checks = String::from_iter((0..9).map(check));
    course.write("judge.toml", course.read("judge.toml") + &checks);
    course.write("a.c", program(&format!("sleep(9); {ANSWER}")));
    let report = course.run("judge echo a.c --json").exits(1).json();
    assert_verdict(&report, "a.c", "time-limit", "overtime (patience.overtime)");
    let cases = entry(&report, "a.c")["cases"].as_array().unwrap();
    let count = |verdict: &str| {
        cases
            .iter()
            .filter(|case: &&Value| case["verdict"] == verdict)
            .count()
    };
    assert_eq!(
        [count("time-limit"), count("skipped"), cases.len()],
        [3, 7, 10]
    );
}

#[test]
fn overtime_is_bounded_only_where_the_course_says_so() {
    let course = Course::new("");
    course.run("init new").success();
    assert!(
        course
            .read("new/judge.toml")
            .contains("\n[patience]\novertime = 35\n")
    );
    course.write("a.c", program(&format!("sleep(1); {ANSWER}")));
    fs::remove_file(course.path("secret")).unwrap();
    let settings = course.read("judge.toml");
    let judge = |patience: &str| {
        course.write(
            "judge.toml",
            format!("patience = {{ times_reference = 1{patience} }}\n{settings}"),
        );
        course.run("judge echo a.c --json")
    };
    judge("").success();
    let report = judge(", overtime = 0.01").exits(1).json();
    let repeat = entry(&report, "a.c")["repeat"].as_str().unwrap();
    assert!(!repeat.contains("--case"), "{repeat}");
}

#[test]
fn hanging_on_edge_checks_costs_no_overtime() {
    let course = Course::new("patience = { overtime = 3, at_least = 3 }");
    let check = |number| {
        format!(
            "cases.e{number} = {{ kind = 'check', group = 'edge', generate = '', args = '{{input}} hang' }}\n"
        )
    };
    course.write(
        "judge.toml",
        course.read("judge.toml") + &String::from_iter((0..4).map(check)),
    );
    course.write("a.c", program(&format!("if (argc > 2) sleep(9); {ANSWER}")));
    let report = course.run("judge echo a.c --json").exits(1).json();
    let verdicts = entry(&report, "a.c")["cases"]
        .as_array()
        .unwrap()
        .iter()
        .map(|case| case["verdict"].as_str().unwrap());
    let mut verdicts = Vec::from_iter(verdicts);
    verdicts.sort();
    assert_eq!(
        verdicts,
        [&["accepted"; 2][..], &["time-limit"; 4]].concat()
    );
}

#[test]
fn after_a_slow_failure_the_next_checks_get_less_time() {
    let course = Course::new("patience = { times_reference = 1 }");
    let check = |(name, word)| {
        format!(
            "cases.{name} = {{ kind = 'check', group = 'edge', generate = '', args = '{{input}} {word}' }}\n"
        )
    };
    let checks = [("e1", "wrong"), ("e2", "wrong"), ("e3", "right")];
    course.write(
        "judge.toml",
        course.read("judge.toml") + &checks.map(check).concat(),
    );
    let body = "if (argc > 2 && argv[2][0] == 'w') return sleep(4), 1;";
    course.write("a.c", program(&format!("{body} {ANSWER}")));
    let report = course.run("judge echo a.c --json").exits(1).json();
    let cases = entry(&report, "a.c")["cases"].as_array().unwrap();
    let verdict = |name| &cases.iter().find(|case| case["case"] == name).unwrap()["verdict"];
    assert_eq!(
        ["e1", "e2", "e3"].map(verdict),
        ["runtime-error", "time-limit", "accepted"]
    );
}

#[test]
fn a_build_that_only_waits_is_stopped_early_and_one_that_works_is_not() {
    if !have_program("make") {
        return;
    }
    let course = Course::new("build_limits.time_limit = 27");
    let work = "timeout 3.5 sh -c 'while :; do :; done' || true";
    for (name, first) in [("waits", "cc -c main.c; sleep 25"), ("works", work)] {
        course.write(&format!("{name}/main.c"), program(ANSWER));
        let recipe = format!("program:\n\t{first}\n\tcc main.c -o program\n");
        course.write(&format!("{name}/Makefile"), recipe);
    }
    let report = course.run("judge echo waits works --json").exits(1).json();
    assert_verdict(&report, "waits", "compile-error", "did no work for 3 s");
    assert_verdict(&report, "works", "accepted", "");
}

#[test]
fn the_time_granted_on_one_worker_is_no_overtime() {
    let course = Course::new("patience = { overtime = 2.5, times_reference = 1 }");
    if have_two_slots(&course) {
        // On one worker the timed case takes more than the overtime that is left.
        let body = r#"if (word[4] != '7' || word[5]) usleep(atoi(getenv("PODIUM_THREADS")) > 1 ? 1000000 : 2500000);"#;
        course.write("a.c", program(&format!("{body} {ANSWER}")));
        fs::remove_file(course.path("secret")).unwrap();
        let report = course
            .run("judge echo a.c --scale 2 --json")
            .success()
            .json();
        assert_eq!(entry(&report, "a.c")["scaling"][0]["workers"], 1);
    }
}

#[test]
fn turns_go_to_whoever_has_used_the_least_time() {
    let course = Course::serving("");
    let [quick, slow, other] = ["quick", "slow", "other"].map(|who| course.enrol(who));
    for token in [&slow, &quick] {
        course.submit(token, "echo right.c").success();
    }
    let took = "UPDATE jobs SET started_at = finished_at - iif(submission = 1, 50000, 1000)";
    course.store().execute(took, []).unwrap();
    let _machine = course.hold_machine();
    for token in [&other, &slow, &quick, &quick] {
        course.submit(token, "echo right.c --no-wait").success();
    }
    wait_for("a start", || {
        (course.count("jobs WHERE state = 'running'") == 1).then_some(())
    });
    assert_eq!(
        course.api(&slow, "GET /submissions/4").json()["position"],
        3
    );
}

#[test]
fn idle_connections_stop_neither_the_site_nor_the_judge() {
    let mut limit = getrlimit(Resource::Nofile);
    limit.current = limit.maximum;
    if !have(
        "2,000 file descriptors",
        setrlimit(Resource::Nofile, limit).is_ok() && limit.maximum.is_none_or(|most| most > 2000),
    ) {
        return;
    }
    let mut course = Course::new("");
    let line = format!("-c 'ulimit -n 1024 && exec {PODIUM} serve --listen 127.0.0.1:0'");
    course.start_with(course.program("sh", &line));
    let (token, address) = (
        course.enrol("student"),
        course.url.trim_start_matches("http://"),
    );
    let _idle = Vec::from_iter((0..1100).map(|_| TcpStream::connect(address).unwrap()));
    course.submit(&token, "echo right.c").success();
}

#[test]
fn a_stopped_podium_is_named_and_holds_nobody_up() {
    let course = Course::serving(GATE);
    let token = course.enrol("student");
    course.write("gated.c", gated(&course, ""));
    let mut other = course.command("judge echo gated.c");
    let mut other = Daemon(
        other
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap(),
    );
    let mut lines = BufReader::new(other.0.stderr.take().unwrap()).lines();
    lines
        .find(|line| line.as_ref().unwrap().contains("checking gated.c"))
        .unwrap()
        .unwrap();
    let lock = fs::File::open(course.path("../lock")).unwrap();
    let holder = format!(" READ {} ", other.0.id());
    wait_for("its lock", || {
        fs::read_to_string("/proc/locks")
            .unwrap()
            .contains(&holder)
            .then_some(())
    });
    let has_program =
        || crate::common::is_running(&course.cache().join("programs").to_string_lossy());
    wait_for("its program", || has_program().then_some(()));
    kill_process(Pid::from_child(&other.0), Signal::STOP).unwrap();
    course.write("gate/open", "");
    course.submit(&token, "echo right.c").success();
    assert!(lock.try_lock().is_err());
    let named = format!("held by process {} (podium)", other.0.id());
    assert!(course.log().contains(&named), "{}", course.log());
}

#[test]
fn the_server_prepares_an_assigned_problem_before_its_first_submission() {
    let course = Course::serving("[grading.echo]");
    course.wait_until_ready();
    let generated = || fs::read_dir(course.cache().join("cases")).unwrap().count();
    assert_eq!(generated(), 4, "two cases for each queue");
    let token = course.enrol("student");
    course.submit(&token, "echo right.c").success();
    course.submit(&token, "echo right.c --practice").success();
    assert_eq!(generated(), 4);
}

#[test]
fn the_doctor_suggests_slots_and_measures_them() {
    let course = Course::new("");
    if have_two_slots(&course) {
        let mut doctor = course.command("doctor --slots 2");
        let said = finish(doctor.env("PATH", "")).success().stdout;
        assert!(
            said.contains("suits this machine")
                && said.contains("beside 1 busy slot, times change by"),
            "{said}"
        );
    }
}

#[test]
fn a_program_that_uses_one_core_earns_nothing_for_parallelism() {
    let course = Course::new(
        "[grading.echo]\ncorrectness = { checks = 10 }\nspeed = { thresholds = [[0.00001, 50]], parallel = true }\n\
         scaling = { workers = 2, from = 0.1, to = 0.2, points = 40 }",
    );
    if have_two_slots(&course) {
        // Only a program whose runs are long is spared the series of runs.
        course.write("class/ann.c", program(&format!("usleep(350000); {ANSWER}")));
        course.run("grade echo class").success();
        let book = course.run("export echo --format csv").success().stdout;
        let mut rows = csv::Reader::from_reader(book.as_bytes()).into_deserialize();
        let row: BTreeMap<String, String> = rows.next().unwrap().unwrap();
        assert_eq!(row["points"], "10", "{row:?}");
    }
}
