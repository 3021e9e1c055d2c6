//! MPI programs on several nodes of a real Slurm.

use std::fs;
use std::io::{BufRead, BufReader};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use crate::common::slurm::Slurm;
use crate::common::{
    Finished, PODIUM, Workspace, assert_verdict, entry, finish, have_program, is_running, wait_for,
};
use crate::mpi::WithMpi;

/// The input is one word, and the answer is that word again.
const PROBLEM: &str = r#"
[problems.echo]
reference = "reference"
generator = "generator"
suites.quick = { budget = 0.001 }
cases.word = { generate = "", args = "{input}" }
[grading.echo]
correctness = { quick = 10 }
speed.thresholds = []
"#;
/// The nodes share this machine's cores, so each gets one rank.
const TWO_NODES: &str = "[toolchains.mpi]\nnodes = 2\ncores = 1\n";

/// Right, and without MPI.
const PLAIN: &str = "#include <stdio.h>\nint main(int n, char **v) { char w[99]; fscanf(fopen(v[1], \"r\"), \"%98s\", w); printf(\"Result: %s\\n\", w); }";

/// Fails unless its first and last ranks are on different nodes, if it has several. The last rank
/// runs `before` and `after` it reads the input, and rank 0 prints the answer.
fn program(before: &str, after: &str) -> String {
    let headers = "mpi arpa/inet errno fcntl poll stdio stdlib string sys/prctl unistd".split(' ');
    let headers = String::from_iter(headers.map(|name| format!("#include <{name}.h>\n")));
    format!(
        r#"{headers}
int main(int argc, char **argv) {{
    char own[MPI_MAX_PROCESSOR_NAME] = "", last[MPI_MAX_PROCESSOR_NAME], word[99];
    int rank, size, length;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Get_processor_name(own, &length);
    if (rank == size - 1) {{
        {before};
        if (fscanf(fopen(argv[1], "r"), "%98s", word) != 1) return 8;
        {after};
    }}
    MPI_Bcast(strcpy(last, own), sizeof last, MPI_CHAR, size - 1, MPI_COMM_WORLD);
    MPI_Bcast(word, sizeof word, MPI_CHAR, size - 1, MPI_COMM_WORLD);
    if (rank == 0) printf("Result: %s\n", size == 1 || strcmp(own, last) ? word : "one node");
    return MPI_Finalize();
}}"#
    )
}

fn course(settings: &str) -> Workspace {
    let course = Workspace::new();
    configure(&course, settings);
    course.write("secret", "a secret for tests");
    for (name, script) in [
        ("generator", "echo \"word$2\""),
        ("reference", "read -r word <\"$1\"; echo \"Result: $word\""),
    ] {
        write_script(&course, name, script);
    }
    course
}

fn configure(course: &Workspace, settings: &str) {
    course.write("judge.toml", format!("{PROBLEM}{settings}"));
}

fn write_script(course: &Workspace, name: &str, script: &str) {
    let path = course.write(name, format!("#!/bin/sh\n{script}\n"));
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

fn judge_on_two_nodes(slurm: &Slurm, mpi: &WithMpi, flags: &str) -> Finished {
    let line = format!(
        "salloc --nodes=2 --exclusive '{PODIUM}' judge echo {flags} --runs 1 --reveal --json"
    );
    finish(slurm.command(&mpi.0, &line).env("PATH", mpi.search_path()))
}

fn grade(slurm: &Slurm, course: &Workspace) -> Command {
    slurm.command(course, &format!("'{PODIUM}' grade echo class --slurm"))
}

/// For each student, the cells of the exported gradebook in these columns.
fn grades(course: &Workspace, columns: &[&str]) -> Vec<String> {
    let csv = course.run("export echo --format csv").success().stdout;
    let mut reader = csv::Reader::from_reader(csv.as_bytes());
    let cells = |row: std::collections::HashMap<String, String>| {
        Vec::from_iter(columns.iter().map(|column| &*row[*column])).join(",")
    };
    reader
        .deserialize()
        .map(Result::unwrap)
        .map(cells)
        .collect()
}

/// A living process that has given itself this name.
fn named(name: &str) -> Option<i32> {
    let processes = fs::read_dir("/proc").unwrap().flatten();
    let mut ids = processes.filter_map(|process| process.file_name().to_str()?.parse().ok());
    ids.find(|&id| status_of(id, "Name") == name)
}

/// Empty if the process has ended.
fn status_of(process: i32, key: &str) -> String {
    let status = fs::read_to_string(format!("/proc/{process}/status")).unwrap_or_default();
    let value = status
        .lines()
        .find_map(|line| line.strip_prefix(key)?.strip_prefix(":\t"));
    value.unwrap_or_default().to_owned()
}

/// Each attempt that succeeds has an exit status of its own. The addresses are the test's cluster's.
const ESCAPES: &str = r#"
    struct sockaddr_in login = {AF_INET, htons(50001), {inet_addr("10.77.0.100")}};
    struct sockaddr_in slurmd = {AF_INET, htons(6818), {inet_addr("10.77.0.2")}}, any = {AF_INET, htons(50002)};
    struct pollfd door = {socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0), POLLIN};
    if (open("SECRET", O_RDONLY) >= 0) return 20;
    if (!connect(socket(AF_INET, SOCK_STREAM, 0), (void *)&login, sizeof login)) return 21;
    if (!connect(socket(AF_INET, SOCK_STREAM, 0), (void *)&slurmd, sizeof slurmd)) return 22;
    if (sendto(socket(AF_INET, SOCK_DGRAM, 0), "x", 1, MSG_NOSIGNAL, (void *)&login, sizeof login) > 0) return 23;
    if (sendto(socket(AF_INET, SOCK_STREAM, 0), "x", 1, MSG_FASTOPEN, (void *)&login, sizeof login) > 0) return 24;
    if (bind(door.fd, (void *)&any, sizeof any) || listen(door.fd, 1) || poll(&door, 1, 8000) != 1) return 25;
    if (accept(door.fd, 0, 0) >= 0) return 26;
    if (!fork()) { setsid(); prctl(PR_SET_NAME, "NAME"); close(0), close(1), close(2); sleep(60); _exit(0); }
"#;

#[test]
fn ranks_on_a_second_node_are_timed_confined_and_limited() {
    let settings = format!("{TWO_NODES}[limits]\nmemory_mb = 200");
    let Some(mpi) = WithMpi::in_workspace(course(&settings), "openmpi") else {
        return;
    };
    let course = &mpi.0;
    // These nodes share only the course's folder.
    let Some(slurm) = Slurm::with_nodes(2, &[course.temporary(), course.cache()]) else {
        return;
    };
    let name = format!("left-{}", std::process::id());
    let escapes = ESCAPES
        .replace("SECRET", course.path("secret").to_str().unwrap())
        .replace("\"NAME\"", &format!("\"{name}\""));
    course.write("slow.c", program("usleep(300000)", "usleep(400000)"));
    course.write("escapes.c", program(&escapes, ""));
    course.write("fails.c", program("", "return 5"));
    let hog = "volatile char *all = malloc(300 << 20); for (int i = 0; i < 300 << 20; i += 4096) all[i] = 1; sleep(8)";
    course.write("hog.c", program("", hog));

    let is_over = AtomicBool::new(false);
    let judged = thread::scope(|scope| {
        scope.spawn(|| {
            slurm.enter_network();
            let _open = TcpListener::bind("10.77.0.100:50001").unwrap();
            while !is_over.load(Ordering::Relaxed) {
                let _ = TcpStream::connect_timeout(
                    &"10.77.0.2:50002".parse().unwrap(),
                    Duration::from_secs(1),
                );
                thread::sleep(Duration::from_millis(100));
            }
        });
        let judged = judge_on_two_nodes(&slurm, &mpi, "slow.c escapes.c fails.c hog.c");
        is_over.store(true, Ordering::Relaxed);
        judged
    });
    let report = judged.exits(1).json();
    assert_verdict(&report, "slow.c", "accepted", "");
    assert_verdict(&report, "escapes.c", "accepted", "");
    assert_verdict(&report, "fails.c", "runtime-error", "status 5");
    let output = entry(&report, "fails.c")["output"].to_string();
    assert!(!output.contains("shell"), "{output}");
    assert_verdict(&report, "hog.c", "memory-limit", "200 MiB");
    // Only the second node opens the input.
    let slow = entry(&report, "slow.c");
    let seconds = |key: &str| {
        slow["cases"][0]["samples"][0][key]
            .as_f64()
            .unwrap_or_default()
    };
    assert!(
        slow["nodes"] == 2 && seconds("startup_s") >= 0.3 && seconds("judged_s") >= 0.4,
        "{slow:#}"
    );

    assert!(named(&name).is_none() && !is_running(course.cache().join("").to_str().unwrap()));
    let left = format!(
        "srun --nodes=2 find '{}' -mindepth 1",
        course.temporary().display()
    );
    assert_eq!(slurm.output(course, &left), "");
}

#[test]
fn mpich_scales_over_nodes_and_gets_its_arguments_late() {
    let settings = "[grading.echo.parts.wide]\nnodes = 2\nscaling = { workers = 2, from = 0.1, to = 0.2, points = 5 }\n\
                    [toolchains.mpi]\ncores = 1\n[problems.echo.cases.arguments]\nargs = 'word'";
    let Some(mpi) = WithMpi::in_workspace(course(settings), "mpich") else {
        return;
    };
    let course = &mpi.0;
    let Some(slurm) = Slurm::with_nodes(2, &[course.temporary()]) else {
        return;
    };
    write_script(
        course,
        "reference",
        "[ \"$1\" = word ] && word=word || read -r word <\"$1\"; echo \"Result: $word\"",
    );
    let right = program("strcpy(word, argv[1]); if (strcmp(word, \"word\")) {", "}");
    course.write("right.c", right);
    course.write("fails.c", program("return 5", ""));

    let report = judge_on_two_nodes(&slurm, &mpi, "right.c fails.c --points")
        .exits(1)
        .json();
    assert_verdict(&report, "right.c:wide", "accepted", "");
    assert_verdict(&report, "fails.c:wide", "runtime-error", "status 5");
    let right = entry(&report, "right.c:wide");
    let workers = right["scaling"]
        .as_array()
        .unwrap()
        .iter()
        .map(|point| &point["workers"]);
    assert!(
        workers.eq([1, 2].iter()) && right["parallelism"]["cores"] == 2,
        "{right:#}"
    );
    for case in right["cases"].as_array().unwrap() {
        assert!(case["samples"][0]["startup_s"].is_f64(), "{case:#}");
    }
}

#[test]
fn a_node_that_is_lost_midway_costs_no_points() {
    let parts =
        "[grading.echo.parts.mpi]\nfiles = ['mpi.c']\nnodes = 2\n[toolchains.mpi]\ncores = 1";
    let Some(slurm) = Slurm::with_nodes(3, &[]).filter(|_| have_program("mpirun")) else {
        return;
    };
    let (course, name) = (course(parts), format!("midway-{}", std::process::id()));
    let linger =
        format!("if (!strcmp(own, \"node2\")) {{ prctl(PR_SET_NAME, \"{name}\"); sleep(8); }}");
    course.write("class/ann/mpi.c", program("", &linger));

    let mut grading = grade(&slurm, &course)
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    wait_for("a rank on node2", || named(&name));
    slurm.switch_off("node2");
    let mut said = String::new();
    for line in BufReader::new(grading.stderr.take().unwrap()).lines() {
        let line = line.unwrap() + "\n";
        said += &line;
        // Slurm would take minutes to notice.
        if line.contains("the node node2 was lost") {
            slurm.output(
                &course,
                "scontrol update NodeName=node2 State=DOWN Reason=off",
            );
        }
    }
    assert!(
        grading.wait().unwrap().success() && said.contains("the node node2 was lost"),
        "{said}"
    );
    assert_eq!(grades(&course, &["verdict", "points"]), ["accepted,10"]);
    assert!(!is_running(course.cache().join("").to_str().unwrap()));

    // The cluster can no longer give three nodes, but it can judge another part.
    let more = "\n[grading.echo.parts.plain]\nfiles = ['plain.c']\ntoolchain = 'c'\n[slurm]\nnode_wait = 0.001";
    configure(&course, &(parts.replace("nodes = 2", "nodes = 3") + more));
    course.write("class/ann/plain.c", PLAIN);
    let said = finish(&mut grade(&slurm, &course)).stderr;
    assert!(said.contains("has only 2 nodes in working order"), "{said}");
    let columns = ["mpi_verdict", "mpi_points", "plain_points", "points"];
    assert_eq!(grades(&course, &columns), ["skipped,,10,"]);
}

#[test]
fn a_daemon_that_is_killed_on_another_node_costs_no_points() {
    let Some(mpi) = WithMpi::in_workspace(course(TWO_NODES), "openmpi") else {
        return;
    };
    let Some(slurm) = Slurm::with_nodes(2, &[]) else {
        return;
    };
    for signal in [Signal::KILL, Signal::TERM] {
        let name = format!("hit{}-{}", signal.as_raw(), std::process::id());
        let linger = format!("prctl(PR_SET_NAME, \"{name}\"); sleep(2)");
        mpi.0.write("right.c", program("", &linger));
        let report = thread::scope(|scope| {
            let judging = scope.spawn(|| judge_on_two_nodes(&slurm, &mpi, "right.c"));
            let mut process = wait_for("a rank on node2", || named(&name));
            while status_of(process, "Name") != "orted" {
                process = status_of(process, "PPid").parse().unwrap();
            }
            kill_process(Pid::from_raw(process).unwrap(), signal).unwrap();
            judging.join().unwrap().json()
        });
        assert_verdict(&report, "right.c", "accepted", "");
    }
}

#[test]
fn a_program_on_one_node_is_timed_beside_a_rival_on_two() {
    let Some(slurm) = Slurm::with_nodes(2, &[]).filter(|_| have_program("mpirun")) else {
        return;
    };
    let course = course(TWO_NODES);
    let settings = (course.read("judge.toml"))
        .replace(
            "suites.quick",
            "variants = { staff = 'staff.c' }\nsuites.quick",
        )
        .replace(
            "speed.thresholds = []",
            "speed = { against = 'staff', thresholds = [[0.0001, 5]] }",
        );
    course.write("judge.toml", &settings);
    course.write("staff.c", program("", ""));
    course.write("class/ann/plain.c", PLAIN);
    finish(&mut grade(&slurm, &course)).success();
    assert_eq!(grades(&course, &["points"]), ["15"]);
    let shown = course.run("show echo ann").success().stdout;
    assert!(shown.contains("the speed of staff on 2 nodes"), "{shown}");

    course.write("judge.toml", settings.replace("nodes = 2", "nodes = 1"));
    assert!(grades(&course, &["flags"])[0].contains("stale"));

    let part = |name: &str, nodes: u8| format!("[grading.echo.parts.{name}]\nnodes = {nodes}\n");
    course.write(
        "judge.toml",
        settings + &part("narrow", 1) + &part("wide", 2),
    );
    course
        .run("judge echo --variants staff --runs 1")
        .refused("run on 1 and 2 nodes");
}

#[test]
fn the_server_asks_slurm_for_the_nodes() {
    let Some(slurm) = Slurm::with_nodes(2, &[]).filter(|_| have_program("mpirun")) else {
        return;
    };
    let course = course(TWO_NODES);
    course.write("right.c", program("if (size != 2) return 7", ""));
    let enrolled = course.run("roster add ann").success().stdout;
    let token = enrolled.split_whitespace().last().unwrap();
    let mut serve = slurm.command(
        &course,
        &format!("'{PODIUM}' serve --slurm --listen 127.0.0.1:8080"),
    );
    let mut server = serve
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let mut output = BufReader::new(server.stdout.take().unwrap());
    output.read_line(&mut String::new()).unwrap();
    let submit =
        format!("'{PODIUM}' submit echo right.c --server http://127.0.0.1:8080 --token {token}");
    let submitted = finish(&mut slurm.command(&course, &submit));
    server.kill().and_then(|()| server.wait()).unwrap();
    let shown = submitted.success().stdout;
    assert!(shown.contains("over 2 nodes"), "{shown}");
}

#[test]
fn tasks_that_start_together_prepare_cases_and_landmarks_once() {
    let Some(slurm) = Slurm::with_nodes(2, &[]) else {
        return;
    };
    let course = course("[slurm]\nsubmissions_per_task = 1");
    let keys = "generator = \"generator\"\nvariants = { staff = 'staff' }\nvalidator = 'validator'";
    course.write(
        "judge.toml",
        course
            .read("judge.toml")
            .replace("generator = \"generator\"", keys),
    );
    let log = course.path("log").display().to_string();
    // Long enough for the second task to start meanwhile.
    write_script(
        &course,
        "generator",
        &format!("echo generated >>'{log}'; sleep 2; echo word"),
    );
    write_script(
        &course,
        "validator",
        &format!("cat \"$@\" - 2>/dev/null | grep -m1 -o staff >>'{log}'; exit 42"),
    );
    for name in ["staff", "class/ann", "class/bo"] {
        write_script(
            &course,
            name,
            &format!("read -r _ <\"$1\"; echo Result: {name}"),
        );
    }
    finish(&mut grade(&slurm, &course)).success();
    assert_eq!(grades(&course, &["points"]), ["10", "10"]);
    assert_eq!(course.read("log"), "generated\nstaff\n");
    let shown = course.run("show echo bo").success().stdout;
    assert!(shown.contains("staff"), "{shown}");
    assert_eq!(
        course.path("podium.db.slurm").read_dir().unwrap().count(),
        1
    );
}

#[test]
fn without_its_nodes_a_program_is_skipped_unless_the_user_asks_for_one() {
    if !have_program("mpirun") {
        return;
    }
    let course = course(TWO_NODES);
    course.write("right.c", program("", ""));
    course.write("broken.c", program("return }", ""));
    let judge = |flags: &str| {
        let mut command = course.command(&format!("judge echo {flags} --runs 1 --json"));
        finish(
            command
                .env_remove("SLURM_JOB_ID")
                .env_remove("SLURMD_NODENAME"),
        )
        .json()
    };
    let report = judge("right.c broken.c");
    assert_verdict(
        &report,
        "right.c",
        "skipped",
        "needs 2 nodes, and podium is not running on a node",
    );
    assert_verdict(&report, "broken.c", "compile-error", "");
    let report = judge("right.c --nodes 1");
    assert_verdict(&report, "right.c", "accepted", "");
    assert!(entry(&report, "right.c")["nodes"].is_null());
}

#[test]
fn nodes_that_could_not_be_used_are_refused_in_the_settings() {
    for (settings, cause) in [
        (
            "[toolchains.openmp]\nnodes = 2",
            "only a toolchain with `mpi = true`",
        ),
        ("[toolchains.mpi]\nnodes = 0", "a whole number from 1"),
        (
            "[toolchains.own]\nlike = 'mpi'\nrun = 'mpirun -np 2 {program}'\nnodes = 2",
            "-np {ranks}",
        ),
        (
            "[toolchains.own]\nlike = 'mpi'\nrun = \"sh -c 'mpirun -np {ranks} {program}'\"\nnodes = 2",
            "outside any shell command",
        ),
        (
            "[grading.echo.parts.a]\ntoolchain = 'c'\nnodes = 2",
            "only a toolchain with `mpi = true`",
        ),
    ] {
        let refused = course(settings).run("list");
        let line = PROBLEM.lines().count() + settings.lines().count();
        assert!(
            refused.stderr.contains(&format!("judge.toml:{line}")),
            "{refused:?}"
        );
        refused.refused(cause);
    }
}

#[test]
fn a_program_that_can_keep_its_answer_is_flagged_if_it_does() {
    let course = course("");
    let memo = course.path("memo").display().to_string();
    let answer = "read -r word <\"$1\"; [ -e MEMO ] || sleep 1; touch MEMO; echo \"Result: $word\"";
    write_script(&course, "keeps", &answer.replace("MEMO", &memo));
    let judged = course.run("judge echo keeps --runs 3 --sandbox off --json");
    let flags = entry(&judged.success().json(), "keeps")["flags"].to_string();
    assert!(flags.contains("faster-when-repeated"), "{flags}");
}
