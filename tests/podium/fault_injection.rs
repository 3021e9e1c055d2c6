//! Whatever fails on the machine, and at whichever step, a right program is never rejected, and the
//! next run grades it.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use rustix::process::{Pid, Resource, Rlimit, Signal, kill_process, prlimit};
use tempfile::TempDir;

use crate::common::{PODIUM, Workspace, finish, have, mount_namespace, wait_for};

/// Each program of the course stops at its step while the test holds a gate shut. The validator's
/// last run is the last thing before the result is stored.
const STEPS: [&str; 7] = [
    "generator",
    "reference",
    "build-main.c",
    "build-ann.c",
    "check",
    "timed",
    "validator-timed",
];

struct Rig {
    course: Workspace,
    gates: TempDir,
}

/// A `podium grade` that stands at a gate.
struct Paused {
    /// The gate's process, its parent, and so on up to podium's own child.
    ancestors: Vec<Pid>,
    podium: Pid,
    /// The workspace's `disk`, as podium sees it. The cache, the temporary folder and the store are there.
    disk: PathBuf,
}

impl Rig {
    fn new() -> Self {
        let (course, gates) = (Workspace::new(), TempDir::new().unwrap());
        let folder = gates.path().display();
        finish(&mut course.program("chmod", &format!("755 {folder}"))).success();
        let wait = format!("while [ -e {folder}/$1 ]; do sleep 0.02; done");
        fs::write(gates.path().join("gate"), wait).unwrap();
        let gate = format!("sh {folder}/gate");
        let settings = format!(
            r#"course.store = "disk/podium.db"
            sandbox.readable = ["{folder}"]
            toolchains.c.build = ["sh", "-c", "{gate} build-$0 && cc $0 -o program", "{{sources}}"]
            [problems.echo]
            reference = "reference"
            generator = "generator"
            validator = "validator"
            suites.quick.budget = 0.001
            cases.small = {{ kind = "check", generate = "check" }}
            cases.large.generate = "timed"
            "#
        );
        course.write("judge.toml", settings);
        let script = |name: &str, body: String| course.write(name, format!("#!/bin/sh\n{body}\n"));
        script("generator", format!("{gate} generator; echo $1; exit 0"));
        script(
            "reference",
            format!("{gate} reference; read -r word < $1; echo Result: $word"),
        );
        script(
            "validator",
            format!(
                "read -r given; [ \"$given\" != \"${{given% *}}\" ] && {gate} validator-${{given% *}}\n\
                 read -r right < $2; [ \"${{given% *}}\" = \"$right\" ] && exit 42; exit 43"
            ),
        );
        let program = r#"#include <stdio.h>
            #include <stdlib.h>
            int main(int argc, char **argv) {
                char word[99], command[999];
                if (fscanf(fopen(argv[1], "r"), "%98s", word) != 1) return 9;
                sprintf(command, "GATE %s", word);
                if (system(command) || fscanf(fopen(argv[1], "r"), "%98s", word) != 1) return 9;
                printf("Result: %s ann\n", word);
            }"#;
        course.write("class/ann.c", program.replace("GATE", &gate));
        course.write("secret", "a secret for tests");
        fs::create_dir(course.path("disk")).unwrap();
        Self { course, gates }
    }

    /// Grades twice. `inject` strikes the first run at `step`; with no step, `before` is run by the
    /// shell before it. The file `disk/filler` is removed between the runs.
    fn assert_recovers(
        &self,
        mount: &str,
        before: &str,
        step: Option<&str>,
        inject: &dyn Fn(&Paused),
    ) {
        let script = format!(
            "{mount} mkdir disk/tmp; export TMPDIR=$PWD/disk/tmp PODIUM_CACHE_DIR=$PWD/disk/cache\n\
             ({before} exec {PODIUM} grade echo class) >first.log 2>&1 & echo $!; wait\n\
             rm -f disk/filler; {PODIUM} grade echo class >second.log 2>&1; status=$?\n\
             cp disk/podium.db* .; exit $status"
        );
        self.course.write("script", script);
        let gate = step.map(|step| self.gates.path().join(step));
        gate.iter()
            .for_each(|gate| drop(File::create(gate).unwrap()));
        let mut command = match mount {
            "" => self.course.program("sh", "script"),
            _ => self
                .course
                .program("unshare", &format!("{} sh script", mount_namespace())),
        };
        let (mut shell, mut line) = (
            command.stdout(Stdio::piped()).spawn().unwrap(),
            String::new(),
        );
        BufReader::new(shell.stdout.take().unwrap())
            .read_line(&mut line)
            .unwrap();
        if let Some((step, gate)) = step.zip(gate) {
            let podium = Pid::from_raw(line.trim().parse().unwrap()).unwrap();
            let marker = format!("sh\0{}/gate\0{step}\0", self.gates.path().display());
            inject(&Paused {
                ancestors: wait_for(step, || path_to(podium, &marker)),
                podium,
                disk: format!("/proc/{}/cwd/disk", shell.id()).into(),
            });
            fs::remove_file(gate).unwrap();
        }
        let has_recovered = shell.wait().unwrap().success();
        let logs = ["first.log", "second.log"]
            .map(|log| self.course.read(log))
            .join("\n---\n");
        let rejections = self
            .course
            .count("results WHERE verdict NOT IN ('accepted', 'judge-error', 'skipped')");
        assert!(
            has_recovered && rejections == 0,
            "at {step:?} {before}:\n{logs}"
        );
        // After a long pause the reference is timed again. If that fails, the program has to run again too.
        let has_lost_rival = self
            .course
            .read("first.log")
            .contains("against seq, which could not run");
        assert_eq!(
            self.course.count("results WHERE verdict = 'accepted'"),
            1 + i64::from(has_lost_rival),
            "{logs}"
        );
    }
}

/// The descendant of `root` whose command line is `marker`, and then its ancestors below `root`.
fn path_to(root: Pid, marker: &str) -> Option<Vec<Pid>> {
    let parent = |pid: &Pid| {
        let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
        Pid::from_raw(stat.rsplit_once(") ")?.1.split(' ').nth(1)?.parse().ok()?)
    };
    let pids = fs::read_dir("/proc").unwrap().flatten();
    let pids = pids.filter_map(|entry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?));
    let mut marked = pids.filter(|pid| {
        fs::read(format!("/proc/{pid}/cmdline")).is_ok_and(|line| line == marker.as_bytes())
    });
    marked.find_map(|pid| {
        let mut path = Vec::from_iter(std::iter::successors(Some(pid), parent));
        path.truncate(path.iter().position(|pid| *pid == root)?);
        Some(path)
    })
}

fn at_every_step(mount: &str, inject: impl Fn(&Paused)) {
    for step in STEPS {
        Rig::new().assert_recovers(mount, "", Some(step), &inject);
    }
}

fn remove_files_in(folder: &Path) {
    for found in walkdir::WalkDir::new(folder).into_iter().flatten() {
        let _ = fs::remove_file(found.path());
    }
}

#[test]
fn a_full_disk() {
    let mount = "mount -t tmpfs -o size=4m small disk || exit;";
    let try_mount = format!("{} sh -c '{mount}'", mount_namespace());
    if !have(
        "a mount namespace",
        Rig::new()
            .course
            .program("unshare", &try_mount)
            .status()
            .is_ok_and(|status| status.success()),
    ) {
        return;
    }
    for room in [0, 30, 200] {
        let fill = format!("head -c {}K /dev/zero >disk/filler;", 4096 - room);
        Rig::new().assert_recovers(mount, &fill, None, &|_| ());
    }
    at_every_step(mount, |paused| {
        let filled = File::create(paused.disk.join("filler"))
            .unwrap()
            .write_all(&vec![0; 4 << 20]);
        assert_eq!(filled.unwrap_err().kind(), std::io::ErrorKind::StorageFull);
    });
}

#[test]
fn a_cleaner_of_the_temporary_folder() {
    at_every_step("", |paused| remove_files_in(&paused.disk.join("tmp")));
}

#[test]
fn a_cleaner_of_the_cache() {
    at_every_step("", |paused| remove_files_in(&paused.disk.join("cache")));
}

#[test]
fn a_dead_supervisor_or_launcher() {
    for depth in [1, 2] {
        at_every_step("", |paused| {
            kill_process(
                paused.ancestors[paused.ancestors.len() - depth],
                Signal::KILL,
            )
            .unwrap();
        });
    }
}

#[test]
fn no_descriptors() {
    for most in [4, 8, 12, 16, 20] {
        Rig::new().assert_recovers("", &format!("ulimit -n {most};"), None, &|_| ());
    }
    at_every_step("", |paused| {
        let none = Rlimit {
            current: Some(3),
            maximum: Some(3),
        };
        prlimit(Some(paused.podium), Resource::Nofile, none).unwrap();
    });
}
