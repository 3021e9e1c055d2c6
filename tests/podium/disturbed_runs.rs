//! Runs that something outside the program disturbs, and programs that imitate that. Signals go only
//! to processes that descend from the test's own podium.

use std::collections::HashSet;
use std::fs::{self, File};
use std::process::{Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::common::{
    PODIUM, Workspace, assert_verdict, finish, have, have_program, storms_program,
    storms_program_between, wait_for,
};

const JUDGE: &str = "judge storms a.c --case smoothing --variants none --runs 1 --json";
/// Takes the name `waiting`, and goes on when it gets SIGUSR1.
const WAIT: &str = "sigset_t go; sigemptyset(&go); sigaddset(&go, SIGUSR1); sigprocmask(SIG_BLOCK, &go, 0); \
    pthread_setname_np(pthread_self(), \"waiting\"); while (sigwaitinfo(&go, 0) < 0)";

/// The process, its parent, and so on.
fn ancestry(pid: Pid) -> Vec<Pid> {
    let parent = |pid: &Pid| {
        let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
        let parent = status.lines().find_map(|line| line.strip_prefix("PPid:"))?;
        Pid::from_raw(parent.trim().parse().ok()?)
    };
    std::iter::successors(Some(pid), parent).collect()
}

/// Runs `podium` to its end. `disturb` gets the number of each waiting program, and its ancestry.
fn judge_disturbed(
    workspace: &Workspace,
    mut podium: Command,
    disturb: impl Fn(usize, &[Pid]),
) -> Value {
    let mut podium = podium
        .stdout(File::create(workspace.path("report")).unwrap())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let (root, mut seen) = (Pid::from_child(&podium), HashSet::new());
    wait_for("podium's end", || {
        for process in fs::read_dir("/proc").unwrap().flatten() {
            if fs::read(process.path().join("comm")).is_ok_and(|name| name == b"waiting\n")
                && let Ok(pid) = process.file_name().to_string_lossy().parse()
                && let family = ancestry(Pid::from_raw(pid).unwrap())
                && family.contains(&root)
                && seen.insert(pid)
            {
                disturb(seen.len(), &family);
            }
        }
        podium.try_wait().unwrap()
    });
    assert!(!seen.is_empty(), "{}", workspace.read("report"));
    serde_json::from_str(&workspace.read("report")).unwrap()
}

fn with_waiting_program() -> Workspace {
    let workspace = Workspace::with_tiny_suite("");
    workspace.write("a.c", storms_program_between(WAIT, ""));
    workspace
}

fn send(pid: Pid, signal: Signal) {
    kill_process(pid, signal).unwrap();
}

/// podium in a mount namespace of its own, after `setup`.
fn after_mounting(workspace: &Workspace, setup: &str) -> Option<Command> {
    let unshare = || workspace.program("unshare", "--map-root-user --mount sh -c");
    let works =
        have_program("unshare") && have("user namespaces", finish(unshare().arg(setup)).code == 0);
    let mut podium = unshare();
    podium
        .arg(format!("{setup} && exec \"$0\" {JUDGE} --sandbox partial"))
        .arg(PODIUM);
    works.then_some(podium)
}

/// The waiting process is killed once, twice, and then every time.
fn assert_kills_are_no_rejection(workspace: &Workspace, signal: Signal) {
    for (kills, verdict, said) in [
        (1, "accepted", ""),
        (2, "accepted", ""),
        (99, "judge-error", "something else on this machine"),
    ] {
        // A cached build would start no process.
        let _ = fs::remove_dir_all(workspace.cache());
        let report = judge_disturbed(workspace, workspace.command(JUDGE), |number, family| {
            send(
                family[0],
                if number <= kills {
                    signal
                } else {
                    Signal::USR1
                },
            )
        });
        assert_verdict(&report, "a.c", verdict, said);
    }
}

#[test]
fn a_program_that_is_killed_from_outside_runs_again_or_gets_no_verdict() {
    for signal in [Signal::KILL, Signal::TERM] {
        assert_kills_are_no_rejection(&with_waiting_program(), signal);
    }
}

#[test]
fn a_dead_launcher_or_supervisor_is_the_judges_failure() {
    let workspace = with_waiting_program();
    for (ancestor, sandbox, said) in [
        (1, "", "launcher died"),
        (2, "--sandbox partial", "cut short"),
    ] {
        let podium = workspace.command(&format!("{JUDGE} {sandbox}"));
        let report = judge_disturbed(&workspace, podium, |_, family| {
            send(family[ancestor], Signal::KILL)
        });
        assert_verdict(&report, "a.c", "judge-error", said);
    }
}

#[test]
fn a_killed_compiler_is_no_compile_error() {
    let workspace = Workspace::with_tiny_suite(
        "toolchains.c.build = ['sh', '-c', 'cc -DWAITER a.c -o waiter -lm && ./waiter && cc a.c -o program -lm || exit 1']",
    );
    workspace.write(
        "a.c",
        storms_program_between(&format!("\n#ifdef WAITER\n{WAIT}; return 0;\n#endif\n"), ""),
    );
    assert_kills_are_no_rejection(&workspace, Signal::KILL);
}

#[test]
fn a_killed_rank_is_not_the_programs_fault() {
    if have_program("mpirun") {
        let workspace = Workspace::with_tiny_suite("toolchains.mpi.ranks = 1");
        let program =
            storms_program_between(WAIT, "").replacen("#include", "#include <mpi.h>\n#include", 1);
        workspace.write("a.c", program);
        assert_kills_are_no_rejection(&workspace, Signal::KILL);
    }
}

#[test]
fn a_run_that_was_suspended_past_its_time_limit_runs_again() {
    let workspace = with_waiting_program();
    let podium = workspace.command(&format!("{JUDGE} --time-limit 5"));
    let report = judge_disturbed(&workspace, podium, |number, family| match number {
        1 => {
            send(family[2], Signal::STOP);
            std::thread::sleep(std::time::Duration::from_secs(5));
            send(family[2], Signal::CONT);
        }
        _ => send(family[0], Signal::USR1),
    });
    assert_verdict(&report, "a.c", "accepted", "");
}

#[test]
fn a_kill_for_want_of_memory_is_the_machines_fault() {
    let workspace = with_waiting_program();
    workspace.write("vmstat", "oom_kill 4\n");
    let Some(podium) = after_mounting(&workspace, "mount --bind vmstat /proc/vmstat") else {
        return;
    };
    let report = judge_disturbed(&workspace, podium, |_, family| {
        workspace.write("vmstat", "oom_kill 5\n");
        send(family[0], Signal::KILL);
    });
    assert_verdict(
        &report,
        "a.c",
        "judge-error",
        "the machine ran out of memory",
    );
}

#[test]
fn a_full_scratch_disk_is_the_machines_fault() {
    let workspace = Workspace::with_tiny_suite("");
    let writes = "if (posix_fallocate(creat(\"f\", 0644), 0, 16 << 20)) return 9";
    workspace.write("a.c", storms_program_between(writes, ""));
    if let Some(mut podium) =
        after_mounting(&workspace, "mount -t tmpfs -o size=8m small \"$TMPDIR\"")
    {
        assert_verdict(
            &finish(&mut podium).exits(3).json(),
            "a.c",
            "judge-error",
            "is full",
        );
    }
}

#[test]
fn a_program_cannot_pass_its_own_failure_off_as_the_judges() {
    let timer = "timer_t timer; timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL}, &timer); \
        timer_settime(timer, 0, &(struct itimerspec){{0}, {0, 1}}, 0); sleep(5)";
    let programs = [
        ("kills.c", storms_program_between("raise(SIGKILL)", "")),
        (
            "terminates.c",
            storms_program_between("if (!fork()) kill(0, SIGTERM); sleep(5)", ""),
        ),
        ("timer.c", storms_program_between(timer, "")),
        (
            "claims.c",
            storms_program_between("fputs(\"Killed\", stderr); return 137", ""),
        ),
        (
            "kills-child.c",
            storms_program_between(
                "int child = fork(); if (!child) sleep(5), _exit(0); kill(child, SIGKILL); wait(0); return 137",
                "",
            ),
        ),
        ("interpreted", "#!/etc/passwd\n".to_owned()),
    ];
    let workspace = Workspace::with_tiny_suite("");
    workspace.write(
        "build.c",
        "#error Killed signal terminated program cc1\n".to_owned() + &storms_program(&[]),
    );
    let report = workspace.judge(&programs, "build.c").exits(1).json();
    programs
        .iter()
        .for_each(|(name, _)| assert_verdict(&report, name, "runtime-error", ""));
    assert_verdict(&report, "build.c", "compile-error", "");
}

#[test]
fn a_fork_that_the_machine_refuses_is_the_machines_fault() {
    // The kernel does not hold root's podium to this limit, but it does hold the program, as `nobody`.
    let workspace = Workspace::with_tiny_suite("");
    if !have("root", rustix::process::geteuid().is_root())
        || after_mounting(&workspace, "true").is_none()
    {
        return;
    }
    let forks = "for (int i = 0; i < 120; i++) { int child = fork(); if (child < 0) return 9; if (!child) { sleep(20); _exit(0); } }";
    workspace.write("a.c", storms_program_between(forks, ""));
    let script = format!("ulimit -u 100; exec \"$0\" {JUDGE} --sandbox full");
    let report = finish(workspace.program("bash", "-c").arg(script).arg(PODIUM))
        .exits(3)
        .json();
    assert_verdict(&report, "a.c", "judge-error", "ulimit -Hu");
}
