//! Usage, findings and `--explain`, on the programs in tests/programs/slow.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::Value;

use crate::common::{Finished, Workspace, entry, finish, have, have_gpu, have_program, repo};

const PROGRAMS: &str = "tests/programs/slow";

fn workspace() -> Workspace {
    let workspace = Workspace::new();
    for folder in ["", "provided"] {
        for file in fs::read_dir(repo(PROGRAMS).join(folder)).unwrap().flatten() {
            if let Ok(contents) = fs::read(file.path()) {
                workspace.write(
                    &format!("./{folder}/{}", file.file_name().to_string_lossy()),
                    contents,
                );
            }
        }
    }
    workspace
}

fn judge(workspace: &Workspace, programs: &str, flags: &str) -> Finished {
    workspace
        .run(&format!("judge chores {programs} --runs 1 {flags}"))
        .success()
}

fn have_two_cores() -> bool {
    have(
        "two cores",
        std::thread::available_parallelism().unwrap().get() > 1,
    )
}

fn diagnosis(entry: &Value) -> String {
    format!(
        "{}: {:#}\n{}",
        entry["name"], entry["findings"], entry["explanation"]
    )
}

fn codes(entry: &Value) -> Vec<&str> {
    let findings = entry["findings"].as_array().unwrap().iter();
    findings
        .map(|finding| finding["code"].as_str().unwrap())
        .collect()
}

/// The program's first finding is the one that it is named after, on the line that it marks.
#[track_caller]
fn assert_flaw(workspace: &Workspace, report: &Value, name: &str) {
    let entry = entry(report, name);
    let first = &entry["findings"][0];
    assert_eq!(
        first["code"].as_str(),
        name.split('.').next(),
        "{}",
        diagnosis(entry)
    );
    if let Some(index) = workspace
        .read(name)
        .lines()
        .position(|line| line.contains("HERE"))
    {
        assert!(
            first["file"] == name && first["line"] == index + 1,
            "{}",
            diagnosis(entry)
        );
    }
}

#[test]
fn the_timed_runs_alone_show_usage_and_idle_cores() {
    if !have_two_cores() {
        return;
    }
    let workspace = workspace();
    let flawed = [
        "one-thread",
        "serial-part",
        "imbalance",
        "reading-dominates",
    ];
    let names = flawed.map(|name| format!("{name}.c")).join(" ");
    let report = workspace
        .run(&format!(
            "judge chores good.c {names} --runs 5 --threads 2 --json"
        ))
        .success()
        .json();
    for name in flawed {
        let entry = entry(&report, &format!("{name}.c"));
        assert!(
            codes(entry) == [name] && entry["explanation"].is_null(),
            "{}",
            diagnosis(entry)
        );
    }
    assert_eq!(codes(entry(&report, "good.c")), [""; 0]);

    let case = &entry(&report, "one-thread.c")["cases"][0];
    let [cpu_s, busy_cores] =
        ["cpu_s", "busy_cores"].map(|key| case["usage"][key].as_f64().unwrap());
    assert!(
        cpu_s > 0.01
            && busy_cores < 1.1
            && case["usage"]["peak_memory_bytes"].as_u64() > Some(500_000),
        "{case:#}"
    );
    assert!(case["usage"].get("cycles").is_some());
}

#[test]
fn each_flaw_on_the_processor_is_the_first_finding_with_its_line() {
    if !have_two_cores() {
        return;
    }
    let workspace = workspace();
    let flawed = [
        "serial-part.c",
        "imbalance.c",
        "reading-dominates.c",
        "lock-contention.c",
        "hot-line.c",
        "not-vectorised.c",
    ];
    let report = judge(
        &workspace,
        &format!("good.c {}", flawed.join(" ")),
        "--explain --threads 2 --json",
    )
    .json();
    for name in flawed {
        assert_flaw(&workspace, &report, name);
    }
    let good = entry(&report, "good.c");
    assert_eq!(codes(good), [""; 0], "{}", diagnosis(good));
    let explanation = &good["explanation"];
    assert_eq!(explanation["workers"].as_array().unwrap().len(), 2);
    assert!(
        explanation["lines"][0]["source"]
            .as_str()
            .unwrap()
            .contains("cells[k] * 69069")
    );
    assert!(
        explanation["notes"]
            .to_string()
            .contains("uses vector instructions")
    );
}

/// False sharing would be the usual cause, but it costs nothing where two cores share their cache.
#[test]
fn work_that_grows_with_the_threads_is_found() {
    let report = judge(
        &workspace(),
        "repeated-work.c",
        "--explain --threads 8 --json",
    )
    .json();
    let entry = entry(&report, "repeated-work.c");
    assert!(
        codes(entry).first() == Some(&"work-inflation"),
        "{}",
        diagnosis(entry)
    );
}

#[test]
fn waiting_and_a_wrong_timer_are_not_blamed_on_computing_or_reading() {
    let workspace = workspace();
    let sleeper = workspace
        .read("reference.c")
        .replace("    double start", "    usleep(100000);\n    double start");
    workspace.write("sleeper.c", format!("#include <unistd.h>\n{sleeper}"));
    let report = judge(&workspace, "sleeper.c", "--explain --threads 1 --json").json();
    let entry = entry(&report, "sleeper.c");
    assert!(codes(entry).is_empty(), "{}", diagnosis(entry));
    assert_eq!(entry["explanation"]["lines"][0]["activity"], "asleep");
}

/// These show only where each thread has a core of its own, and false sharing only on separate caches.
#[test]
#[ignore = "needs eight quiet cores"]
fn flaws_that_need_many_cores_are_the_first_finding() {
    let workspace = workspace();
    let flawed = ["few-threads.c", "barrier-waiting.c", "work-inflation.c"];
    let report = judge(
        &workspace,
        &format!("good.c {}", flawed.join(" ")),
        "--explain --json",
    )
    .json();
    for name in flawed {
        assert_flaw(&workspace, &report, name);
    }
    assert_eq!(codes(entry(&report, "good.c")), [""; 0]);
}

#[test]
fn ranks_that_wait_are_found_by_their_call() {
    if !have_program("mpirun") {
        return;
    }
    let workspace = workspace();
    let report = judge(
        &workspace,
        "good-mpi.c mpi-waiting.c",
        "--explain --ranks 2 --json",
    )
    .json();
    assert_flaw(&workspace, &report, "mpi-waiting.c");
    let ranks = &entry(&report, "mpi-waiting.c")["explanation"]["workers"];
    assert_eq!(ranks[0]["waiting_s"][0][0], "MPI_Allreduce");
    assert!(ranks[1]["computing_s"].as_f64() > ranks[0]["computing_s"].as_f64());
    let good = entry(&report, "good-mpi.c");
    assert_eq!(codes(good), [""; 0], "{}", diagnosis(good));
}

#[test]
fn each_flaw_on_the_gpu_is_the_first_finding_with_its_line() {
    if !have_gpu() {
        return;
    }
    let workspace = workspace();
    let flawed = [
        "small-grid.cu",
        "many-launches.cu",
        "copies-dominate.cu",
        "gpu-idle.cu",
    ];
    let report = judge(
        &workspace,
        &format!("good.cu {}", flawed.join(" ")),
        "--assembly --json",
    )
    .json();
    for name in flawed {
        assert_flaw(&workspace, &report, name);
    }
    let good = entry(&report, "good.cu");
    assert_eq!(codes(good), [""; 0], "{}", diagnosis(good));
    let kernel = &good["explanation"]["gpu"]["kernels"][0];
    assert!(
        kernel["name"] == "stir" && kernel["grid"][0] == 16384 && kernel["occupancy"] == 1.0,
        "{kernel}"
    );
    assert!(
        good["explanation"]["listings"][1]["text"]
            .as_str()
            .unwrap()
            .contains("FFMA")
    );
}

#[test]
fn a_stripped_makefile_project_is_explained_in_every_format_and_its_source_stays_text() {
    if !have_program("make") {
        return;
    }
    let workspace = workspace();
    workspace.write(
        "project/src/main.c",
        workspace.read("hot-line.c").replace("HERE", "<b> | @me"),
    );
    workspace.write(
        "project/Makefile",
        "program:\n\tcc -O2 -s -fopenmp -I. src/main.c -o program -lm\n",
    );
    let terminal = judge(
        &workspace,
        "project",
        "--assembly --report html=a.html --report markdown=a.md",
    )
    .stdout;
    let (page, markdown) = (workspace.read("a.html"), workspace.read("a.md"));
    for text in [&terminal, &page, &markdown] {
        for part in [
            "busy cores",
            "hot-line",
            "src/main.c:11",
            "calling libm",
            "main._omp_fn.0",
            "pow@",
        ] {
            assert!(text.contains(part), "no {part} in {text}");
        }
    }
    assert!(!page.contains("<b>") && markdown.contains("<b> \\| @me */` |"));
}

#[test]
fn a_makefile_without_openmp_or_optimisation_is_told_so() {
    if !have_program("make") || !have_two_cores() {
        return;
    }
    let workspace = workspace();
    workspace.write("project/main.c", workspace.read("lock-contention.c"));
    workspace.write(
        "project/Makefile",
        "program:\n\tcc -I. main.c -o program -lm\n",
    );
    let report = judge(&workspace, "project", "--explain --json").json();
    let said = diagnosis(entry(&report, "project"));
    assert!(
        said.contains("Add -fopenmp") && said.contains("compiles main.c without optimisation"),
        "{said}"
    );
}

#[test]
fn more_threads_than_cores_are_counted_as_they_are() {
    if !have_two_cores() {
        return;
    }
    let workspace = workspace();
    workspace.write(
        "crowd.c",
        workspace
            .read("lock-contention.c")
            .replace("schedule(dynamic)", "schedule(dynamic) num_threads(8)"),
    );
    let report = judge(&workspace, "crowd.c", "--threads 2 --explain --json").json();
    let said = diagnosis(entry(&report, "crowd.c"));
    assert!(
        codes(entry(&report, "crowd.c")).contains(&"lock-contention")
            && !said.contains("of your 2 threads"),
        "{said}"
    );
}

#[test]
fn what_cannot_be_measured_is_named_and_the_rest_is_reported() {
    let workspace = workspace();
    workspace.write(
        "quits.c",
        workspace
            .read("one-thread.c")
            .replace("total);\n", "total);\n_Exit(0);\n"),
    );
    let report = judge(&workspace, "quits.c", "--explain --json").json();
    let entry = entry(&report, "quits.c");
    assert!(
        entry["explanation"]["notes"][0]
            .as_str()
            .unwrap()
            .contains("must return from main")
    );
    assert!(entry["cases"][0]["usage"]["cpu_s"].is_f64());
    workspace
        .run("judge chores quits.c good.c --save-profile out")
        .refused("one program");
}

/// A stand-in writes the report, because many machines forbid perf.
#[test]
fn the_profilers_own_report_is_saved() {
    let workspace = workspace();
    let script = "#!/bin/sh\nwhile [ $1 != --output ]; do shift; done\necho samples >$2\nshift 3\nexec \"$@\"";
    let perf = workspace.write("tools/bin/perf", script);
    fs::set_permissions(&perf, fs::Permissions::from_mode(0o755)).unwrap();
    let path = format!(
        "{}:{}",
        workspace.path("tools/bin").display(),
        std::env::var("PATH").unwrap()
    );
    let mut command =
        workspace.command("judge chores reference.c --runs 1 --save-profile out.data");
    let said = finish(command.env("PATH", path)).success().stdout;
    assert!(said.contains("perf report --input out.data"), "{said}");
    assert_eq!(workspace.read("out.data"), "samples\n");
}

#[test]
fn nothing_is_explained_about_a_hidden_case() {
    let workspace = workspace();
    let judge = |flags: &str| {
        let mut command = workspace.command(&format!(
            "judge chores one-thread.c --runs 1 --explain --json {flags}"
        ));
        finish(command.env(
            "PODIUM_SECRET",
            "a secret that is long enough to be accepted",
        ))
        .success()
    };
    let hidden = judge("");
    assert!(!hidden.stdout.contains("cpu_s") && hidden.stdout.contains("not explained"));
    let report = hidden.json();
    let own = entry(&report, "one-thread.c");
    assert!(codes(own).is_empty() && own["explanation"].is_null());
    assert!(
        entry(&judge("--reveal").json(), "one-thread.c")["explanation"]["lines"][0].is_object()
    );
}
