//! The judge's verdicts, clock, reports and housekeeping.

use std::fs::{self, File};
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

use crate::common::{
    Workspace, assert_verdict, entry, finish, is_running, storms_program, storms_program_between,
    wait_for,
};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

const PRINT_VALUE: &str = r#"printf(" %d %f", peaks[s].position, peaks[s].value);"#;
const PRINT_TIME: &str = "now() - start";
const TIMER: &str = "double start = now();";

fn timed_case<'a>(report: &'a Value, name: &str) -> &'a Value {
    entry(report, name)["cases"]
        .as_array()
        .unwrap()
        .last()
        .unwrap()
}

fn sleeping(microseconds: u32, edits: &[(&str, &str)]) -> String {
    let sleep = format!("{TIMER} usleep({microseconds});");
    "#include <unistd.h>\n".to_owned()
        + &storms_program(&[&[(TIMER, sleep.as_str())], edits].concat())
}

#[test]
fn the_built_in_variants_are_ranked() {
    let workspace = Workspace::with_tiny_suite("");
    let report = workspace
        .run("judge storms --json --runs 3")
        .success()
        .json();
    assert_eq!(
        [&report["schema"], &report["problem"]],
        [&json!(1), &json!("storms")]
    );
    assert!(report["machine"]["cores"].as_u64() >= Some(1));
    assert_eq!(entry(&report, "seq")["speedup"], 1.0);
    for name in ["seq", "tuned", "rayon"] {
        let (entry, case) = (entry(&report, name), timed_case(&report, name));
        assert_eq!(
            [&entry["verdict"], &entry["bit_exact"], &entry["flags"]],
            [&json!("accepted"), &json!(true), &json!([])]
        );
        assert!(
            entry["rank"].is_u64() && entry["interval_s"][0].as_f64() <= entry["time_s"].as_f64()
        );
        assert_eq!(case["samples"].as_array().unwrap().len(), 3);
        assert!(
            case["judged_s"].as_f64() > case["reported_s"].as_f64() && case["message"].is_null()
        );
    }
    assert_eq!(fs::read_dir(workspace.temporary()).unwrap().count(), 0);
}

#[test]
fn without_a_gpu_cuda_is_skipped_and_never_replaced() {
    let workspace = Workspace::with_tiny_suite("");
    workspace.write("a", "0");
    let run = |line| finish(workspace.command(line).env("CUDA_VISIBLE_DEVICES", ""));
    assert_verdict(
        &run("judge storms --variants cuda --runs 1 --json")
            .success()
            .json(),
        "cuda",
        "skipped",
        "no NVIDIA",
    );
    assert!(
        run("solve storms --variant cuda 5 a")
            .exits(3)
            .stderr
            .contains("no NVIDIA")
    );
    assert_eq!(run("solve storms 5 a").result(), "Result: 0 0.000000");
}

#[test]
fn a_pipe_gets_plain_lines_and_a_failure_can_be_repeated() {
    let workspace = Workspace::with_tiny_suite("");
    workspace.write(
        "my program.c",
        storms_program(&[("peaks[s].position,", "peaks[s].position + (s == 1),")]),
    );
    let finished = workspace
        .run("judge storms 'my program.c' --runs 1")
        .exits(1);
    assert!(!format!("{}{}", finished.stdout, finished.stderr).contains(['\x1b', '\r']));
    assert!(finished.stderr.contains("checking my program.c\n"));
    for part in [
        "rank",
        "speedup",
        "vs tuned",
        "█",
        "core",
        "case smoothing",
        "token 3 (position of storm 2): expected `10`, got `11`",
    ] {
        assert!(
            finished.stdout.contains(part),
            "no {part:?} in\n{}",
            finished.stdout
        );
    }
    let after = |label| {
        finished
            .stdout
            .lines()
            .find_map(|line| line.trim().strip_prefix(label))
            .unwrap()
    };
    assert!(
        workspace
            .run(after("repeat: podium"))
            .exits(1)
            .stdout
            .contains("expected `10`, got `11`")
    );
    assert!(
        workspace
            .run(&format!("solve storms {}", after("input:")))
            .result()
            .starts_with("Result: 10 ")
    );
}

#[test]
fn a_terminal_gets_colour_unless_told_not_to() {
    use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};
    let workspace = Workspace::with_tiny_suite("");
    let on_terminal = |no_colour: bool| {
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
        let ours = openpt(flags).unwrap();
        unlockpt(&ours).unwrap();
        let theirs = ioctl_tiocgptpeer(&ours, flags).unwrap();
        let mut command = workspace.command("judge storms --runs 1");
        command
            .env("TERM", "xterm")
            .env_remove("NO_COLOR")
            .envs(no_colour.then_some(("NO_COLOR", "1")));
        let mut child = command
            .stdout(theirs.try_clone().unwrap())
            .stderr(theirs)
            .spawn()
            .unwrap();
        drop(command);
        let mut shown = Vec::new();
        let _ = std::io::Read::read_to_end(&mut File::from(ours), &mut shown);
        assert!(child.wait().unwrap().success());
        String::from_utf8(shown).unwrap()
    };
    let (coloured, plain) = (on_terminal(false), on_terminal(true));
    assert!(
        coloured.contains("\x1b[32maccepted") && coloured.contains("\x1b[2K"),
        "{coloured:?}"
    );
    assert!(
        plain.contains("accepted") && !plain.contains("\x1b[3") && !plain.contains("\x1b[1m"),
        "{plain:?}"
    );
}

#[test]
fn malformed_and_wrong_output_is_rejected_with_its_reason() {
    let printing = |text: &str| {
        storms_program(&[(
            PRINT_VALUE,
            &format!(r#"printf(" %d {text}", peaks[s].position);"#),
        )])
    };
    let cases = [
        (
            "zeros.c",
            storms_program(&[(PRINT_VALUE, r#"printf(" 0 0.0");"#)]),
            "wrong-answer",
            "got `0`",
        ),
        (
            "nothing.c",
            "int main() {}".to_owned(),
            "bad-output",
            "no line that starts with Result:",
        ),
        (
            "empty.c",
            storms_program(&[(PRINT_VALUE, ";")]),
            "bad-output",
            "0 tokens instead of 6",
        ),
        (
            "nan.c",
            printing("nan"),
            "wrong-answer",
            "not a finite number",
        ),
        (
            "inf.c",
            printing("inf"),
            "wrong-answer",
            "not a finite number",
        ),
        ("comma.c", printing("1,5"), "bad-output", "not a comma"),
        (
            "twice.c",
            storms_program_between("solve(argc, argv)", ""),
            "bad-output",
            "2 Result: lines",
        ),
        (
            "status.c",
            storms_program_between("", "status = 7"),
            "runtime-error",
            "exited with status 7",
        ),
        (
            "crash.c",
            storms_program_between(r#"fputs("\033[2Jhello", stderr); raise(SIGSEGV)"#, ""),
            "runtime-error",
            "SIGSEGV (invalid memory access",
        ),
        (
            "broken.c",
            "int main() { oops; }".to_owned(),
            "compile-error",
            "broken.c:1:14",
        ),
        (
            "notes.pdf",
            "%PDF".to_owned(),
            "compile-error",
            "no toolchain recognises",
        ),
    ];
    let programs = cases.clone().map(|(name, source, ..)| (name, source));
    let report = Workspace::with_tiny_suite("")
        .judge(&programs, "")
        .exits(1)
        .json();
    for (name, _, verdict, said) in cases {
        assert_verdict(&report, name, verdict, said);
    }
    assert_eq!(entry(&report, "crash.c")["output"], "\\x1b[2Jhello");
}

#[test]
fn the_judges_clock_outranks_a_false_time() {
    let workspace = Workspace::with_tiny_suite("");
    let programs = [
        ("liar.c", sleeping(400_000, &[(PRINT_TIME, "0.000001")])),
        ("modest.c", storms_program(&[(PRINT_TIME, "100.0")])),
        ("silent.c", storms_program(&[("Time: %f", "%f")])),
        (
            "dawdler.c",
            storms_program_between(
                "usleep(2500000 * (argc == 4))",
                "usleep(1000000 * (argc == 4))",
            ),
        ),
    ];
    let report = workspace.judge(&programs, "").success().json();
    assert!(timed_case(&report, "liar.c")["judged_s"].as_f64() >= Some(0.4));
    assert!(entry(&report, "liar.c")["rank"].as_u64() > entry(&report, "seq")["rank"].as_u64());
    for (name, flag) in [
        ("liar.c", "reported-time-too-low"),
        ("modest.c", "reported-time-too-high"),
        ("silent.c", "no-reported-time"),
        ("dawdler.c", "slow-start"),
    ] {
        assert!(
            entry(&report, name)["flags"]
                .as_array()
                .unwrap()
                .contains(&json!(flag)),
            "{name}"
        );
    }
    // What it does before opening and after answering is outside the clock.
    let sample = &timed_case(&report, "dawdler.c")["samples"][0];
    assert!(sample["process_s"].as_f64().unwrap() - sample["judged_s"].as_f64().unwrap() > 3.0);

    let report = workspace
        .judge(&programs[..3], "--clock reported")
        .exits(1)
        .json();
    assert_eq!(entry(&report, "liar.c")["rank"], 1);
    assert_verdict(&report, "silent.c", "bad-output", "no Time: line");
}

#[test]
fn a_table_of_public_answers_fails_on_hidden_cases_and_learns_nothing() {
    let workspace = Workspace::with_tiny_suite("");
    let answers = workspace
        .run("list storms --answers --suite quick")
        .success()
        .stdout;
    let answer = |case| {
        answers
            .lines()
            .find_map(|line| line.strip_prefix(case))
            .unwrap()
            .trim()
    };
    let table = format!(
        "#include <stdio.h>\nint main(int argc, char **argv) {{ fputs(\"LEAK\", stderr); puts(argc == 4 ? {:?} : {:?}); }}",
        answer("tiny"),
        answer("smoothing")
    );
    let report = workspace.judge(&[("table.c", table)], "").success().json();
    assert!(
        entry(&report, "table.c")["flags"]
            .as_array()
            .unwrap()
            .contains(&json!("input-not-opened"))
    );

    let line = "judge storms table.c --runs 1 --variants tuned --json --sandbox partial";
    let hidden = finish(
        workspace
            .command(line)
            .env("PODIUM_SECRET", "from the environment"),
    )
    .exits(1);
    assert_verdict(&hidden.json(), "table.c", "wrong-answer", "hidden case");
    assert_verdict(&hidden.json(), "tuned", "accepted", "");
    for leak in ["LEAK", "expected", "storm-1.txt", "from the environment"] {
        assert!(
            !hidden.stdout.contains(leak) && !hidden.stderr.contains(leak),
            "{leak}"
        );
    }

    workspace.write("secret", "\u{feff}from the environment\r\n");
    assert_verdict(
        &workspace.run(line).exits(1).json(),
        "table.c",
        "wrong-answer",
        "hidden case",
    );
    assert_verdict(
        &workspace.run(&format!("{line} --reveal")).exits(1).json(),
        "table.c",
        "wrong-answer",
        "expected `",
    );
    let fresh = workspace.run(&format!("{line} --seed 5")).exits(1).json();
    assert_verdict(&fresh, "table.c", "wrong-answer", "expected `");
    assert!(
        entry(&fresh, "table.c")["repeat"]
            .as_str()
            .unwrap()
            .contains("--seed 5")
    );
    // The public case, one draw for the secret however it is given, and one for the seed.
    assert_eq!(
        fs::read_dir(workspace.cache().join("cases"))
            .unwrap()
            .count(),
        3
    );
}

#[test]
fn a_submission_chooses_neither_the_settings_nor_another_file() {
    let workspace = Workspace::with_tiny_suite("");
    workspace.write("main.c", storms_program(&[]));
    let with_secret = |line: &str| {
        finish(
            workspace
                .command(&format!(
                    "judge storms --runs 1 --variants none --sandbox partial {line}"
                ))
                .env("PODIUM_SECRET", "hush"),
        )
    };
    with_secret(".").refused("name the course's file with --config");
    with_secret(". --config judge.toml").success();
    assert!(
        workspace
            .judge(&[], ".")
            .success()
            .stderr
            .contains("./judge.toml is part of a submission")
    );

    std::os::unix::fs::symlink(workspace.write("secret", "hush"), workspace.path("link.c"))
        .unwrap();
    with_secret("link.c").refused("may not be a link");
    with_secret("link.c --seed 1").refused("this is the course's secret");
}

#[test]
fn answers_that_change_point_to_a_race() {
    let programs = [
        (
            "racy.c",
            storms_program(&[("peaks[s].value);", "1e6 + 1e6 * fmod(now(), 1));")]),
        ),
        ("steady.c", storms_program(&[("peaks[s].value);", "1e6);")])),
    ];
    let report = Workspace::with_tiny_suite("")
        .judge(&programs, "")
        .exits(1)
        .json();
    assert_verdict(
        &report,
        "racy.c",
        "wrong-answer",
        "answers differ between runs: likely a race",
    );
    assert!(
        !entry(&report, "steady.c")["message"]
            .as_str()
            .unwrap()
            .contains("race")
    );
}

#[test]
fn runs_are_interleaved_and_every_one_is_verified() {
    let workspace = Workspace::new();
    let log = workspace.write("log", "");
    workspace.write("calm", "0");
    // The seventh run in all, which is a's third, is wrong.
    for name in ["a", "b"] {
        let script = format!(
            "#!/bin/sh\nprintf {name} >>{0}\necho Result: $(($(wc -c <{0}) / 7)) 0.000000\n",
            log.display()
        );
        workspace.write(name, script);
    }
    let report = workspace
        .run("judge storms a b --variants none --runs 3 --sandbox off --json -- 5 calm")
        .success()
        .json();
    assert_eq!(workspace.read("log"), "ababba");
    assert_eq!(report["cases"].as_array().unwrap().len(), 1);
    workspace.write("log", "....");
    let report = workspace
        .run("judge storms a --variants none --runs 3 --sandbox off --json -- 5 calm")
        .exits(1)
        .json();
    assert_verdict(&report, "a", "wrong-answer", "likely a race");
    assert_eq!(
        timed_case(&report, "a")["samples"]
            .as_array()
            .unwrap()
            .len(),
        2
    );
}

#[test]
fn a_slow_reference_is_cached_and_a_damaged_cache_is_harmless() {
    let workspace = Workspace::new();
    workspace.write(
        "slow.sh",
        "#!/bin/sh\nread -r word <\"$1\"; sleep 0.6; echo Result: \"$word\"\n",
    );
    workspace.write("word", "one\n");
    workspace.write(
        "judge.toml",
        "[problems.echo]\nreference = 'slow.sh'\ncases.only.args = 'word'",
    );
    let cached_at = |flags: &str| {
        timed_case(
            &workspace
                .run(&format!("judge echo --runs 1 --json {flags}"))
                .success()
                .json(),
            "seq",
        )["cached_at"]
            .clone()
    };
    assert!(cached_at("").is_null());
    assert!(cached_at("").as_str().unwrap().starts_with("20"));
    assert!(workspace.run("judge echo").stdout.contains("measured 20"));
    assert!(cached_at("--fresh").is_null());
    for found in walkdir::WalkDir::new(workspace.cache())
        .into_iter()
        .flatten()
    {
        if found.file_type().is_file() {
            fs::write(
                found.path(),
                "damaged, though long enough to hold a checksum",
            )
            .unwrap();
        }
    }
    assert!(cached_at("").is_null());
    workspace.write("word", "two\n");
    assert!(cached_at("").is_null());
}

#[test]
fn a_slice_or_a_variant_can_stand_in_for_the_reference() {
    let workspace = Workspace::with_tiny_suite(
        "problems.storms.cases.sliced = { generate = '--cells 300 --particles 400', slice = '--cells 300 --particles 4' }
         problems.storms.cases.based = { generate = '--cells 300 --particles 400', baseline = 'Tuned' }",
    );
    for (case, estimate) in [
        ("sliced", "1/100 of the work"),
        ("based", "the time of tuned"),
    ] {
        let report = workspace
            .run(&format!("judge storms --case {case} --runs 1 --json"))
            .success()
            .json();
        assert!(
            timed_case(&report, "seq")["estimate"]
                .as_str()
                .unwrap()
                .contains(estimate)
        );
    }
}

#[test]
fn a_second_judge_waits_for_the_machine() {
    let workspace = Workspace::with_tiny_suite("");
    let lock = File::create(workspace.path("held")).unwrap();
    // As a build would hold it: checks may go on, and timed runs may not.
    lock.lock_shared().unwrap();
    let mut command = workspace.command("judge storms --runs 1");
    command
        .env("PODIUM_LOCK", workspace.path("held"))
        .stdout(Stdio::null());
    let mut judge = command
        .stderr(File::create(workspace.path("log")).unwrap())
        .spawn()
        .unwrap();
    wait_for("its wait", || {
        workspace.read("log").find("waiting for another podium")
    });
    assert!(
        workspace.read("log").contains("checking rayon")
            && !workspace.read("log").contains("timing")
    );
    lock.unlock().unwrap();
    assert!(judge.wait().unwrap().success());
}

#[test]
fn an_interrupt_leaves_no_process_and_no_file() {
    for signal in [Signal::INT, Signal::TERM, Signal::KILL] {
        let workspace = Workspace::with_tiny_suite("");
        // Both the sleep and the time limit outlast `wait_for`, which must not see either end it.
        let marker = format!("240.{}{}", std::process::id(), signal.as_raw());
        workspace.write(
            "stuck",
            format!("#!/bin/sh\nsetsid sleep {marker} &\nwait\n"),
        );
        let mut judge = workspace
            .command("judge storms stuck --variants none --time-limit 240")
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        wait_for("its start", || is_running(&marker).then_some(()));
        kill_process(Pid::from_child(&judge), signal).unwrap();
        assert_eq!(judge.wait().unwrap().signal(), Some(signal.as_raw()));
        if signal == Signal::KILL {
            // It had no chance to clean up, but the run's supervisor notices that it is gone.
            wait_for("its end", || (!is_running(&marker)).then_some(()));
        } else {
            assert!(!is_running(&marker));
            assert_eq!(fs::read_dir(workspace.temporary()).unwrap().count(), 0);
        }
    }
}

#[test]
fn scaling_is_measured_on_each_number_of_threads() {
    let workspace = Workspace::with_tiny_suite("");
    let threaded = "#include <omp.h>\n".to_owned();
    let programs = [
        (
            "shared.c",
            threaded.clone()
                + &sleeping(
                    0,
                    &[(
                        "usleep(0)",
                        "usleep(600000 / omp_get_max_threads() * (argc == 4))",
                    )],
                ),
        ),
        (
            "only-few.c",
            threaded + &storms_program_between("if (omp_get_max_threads() == 5) abort()", ""),
        ),
    ];
    let report = workspace
        .judge(&programs, "--scale 5 --threads 2 --plot scaling.svg")
        .exits(1)
        .json();
    let points = entry(&report, "shared.c")["scaling"].as_array().unwrap();
    assert_eq!(
        [
            &points[0]["workers"],
            &points[1]["workers"],
            &points[0]["speedup"]
        ],
        [&json!(1), &json!(5), &json!(1.0)]
    );
    assert!(points[0]["time_s"].as_f64() >= Some(0.6) && points[1]["speedup"].as_f64() > Some(1.0));
    assert!(workspace.read("scaling.svg").contains("storms: shared.c"));
    assert_verdict(
        &report,
        "only-few.c",
        "runtime-error",
        "with 5 threads or ranks",
    );
}

#[test]
fn the_instructors_programs_get_what_a_suite_allows() {
    let workspace = Workspace::new();
    workspace.write("make.sh", "sleep 0.2; echo 7");
    workspace.write(
        "reference.c",
        r#"#include <stdio.h>
        #include <unistd.h>
        volatile char table[40 << 20];
        int main(void) {
            for (int i = 0; i < 40 << 20; i += 4096) table[i] = 1;
            usleep(200000);
            puts("Result: 7");
        }"#,
    );
    workspace.write(
        "judge.toml",
        "limits = { time_limit = 0.1, memory_mb = 16 }
        [problems.mine]
        reference = 'reference.c'
        generator = 'sh make.sh'
        cases.only.generate = ''
        suites.quick = { time_limit = 60, memory_mb = 200 }",
    );
    let report = workspace.run("judge mine --runs 1 --json").success().json();
    assert_verdict(&report, "seq", "accepted", "");
}

#[test]
fn a_program_in_the_problems_place_gets_the_right_command() {
    let workspace = Workspace::new();
    workspace.write("my.c", "");
    workspace
        .run("judge my.c")
        .refused("as in `podium judge storms my.c`");
}

#[test]
fn an_empty_variable_counts_as_not_set() {
    let workspace = Workspace::new();
    let mut doctor = workspace.command("doctor");
    let said = finish(doctor.envs([("PODIUM_LOCK", ""), ("PODIUM_NVRTC", "")]))
        .success()
        .stdout;
    assert!(
        said.contains("sees a program open") && !said.contains("cannot use PODIUM_NVRTC"),
        "{said}"
    );
}
