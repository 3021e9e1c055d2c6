//! What the integration tests share.
#![allow(dead_code, reason = "each test file uses its own part")]

pub mod course;
pub mod pages;
pub mod slurm;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, fs};

use serde_json::Value;
use tempfile::TempDir;

pub const PODIUM: &str = env!("CARGO_BIN_EXE_podium");

/// A path in the checkout.
pub fn repo(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// Says that a test is left out, past the harness's capture of its output.
pub fn note_left_out(missing: &str) {
    let thread = std::thread::current();
    let test = thread.name().unwrap_or("a test");
    let _ = writeln!(std::io::stderr(), "left out: {test}: needs {missing}");
}

/// Whether a test that needs `what` can go on. In CI nothing may be missing.
pub fn have(what: &str, present: bool) -> bool {
    if !present {
        assert!(env::var_os("CI").is_none(), "CI lacks {what}");
        note_left_out(what);
    }
    present
}

pub fn have_program(name: &str) -> bool {
    let path = env::var_os("PATH").unwrap_or_default();
    have(
        name,
        env::split_paths(&path).any(|folder| folder.join(name).is_file()),
    )
}

/// A path in the public data beside the checkout, or under `PODIUM_SHARED`. CI may lack it.
pub fn shared(path: &str) -> Option<PathBuf> {
    let root = env::var_os("PODIUM_SHARED").map_or(repo("../shared"), PathBuf::from);
    let full = root.join(path);
    if !full.exists() {
        note_left_out(&format!("../shared/{path}"));
    }
    full.exists().then_some(full)
}

/// CI may lack one.
pub fn have_gpu() -> bool {
    let probe = Workspace::new();
    probe.write("storm", "0");
    let present = probe.run("solve storms --variant cuda 1 storm").code == 0;
    if !present {
        note_left_out("a GPU");
    }
    present
}

/// The flags with which `unshare` lets this user mount a disk that nobody else sees.
pub fn mount_namespace() -> &'static str {
    match rustix::process::geteuid().is_root() {
        true => "-m",
        false => "-cm --keep-caps",
    }
}

/// Every variant that this machine can run.
pub fn variants() -> Vec<&'static str> {
    let mut variants = vec!["seq", "tuned", "rayon"];
    variants.extend(have_gpu().then_some("cuda"));
    variants
}

/// The rows of a tab-separated file, without its heading.
pub fn rows(path: &Path) -> Vec<Vec<String>> {
    let text = fs::read_to_string(path).unwrap();
    let split = |line: &str| line.split('\t').map(String::from).collect();
    text.lines().skip(1).map(split).collect()
}

/// An empty folder to run podium in, with a cache and a machine lock of its own.
pub struct Workspace(TempDir);

impl Workspace {
    pub fn new() -> Self {
        let workspace = Self(TempDir::new().unwrap());
        for folder in ["work", "tmp"] {
            fs::create_dir(workspace.0.path().join(folder)).unwrap();
        }
        workspace
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join("work").join(name)
    }

    pub fn cache(&self) -> PathBuf {
        self.0.path().join("cache")
    }

    pub fn temporary(&self) -> PathBuf {
        self.0.path().join("tmp")
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        path
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Any program, in this folder and environment. `line` is split as a shell would.
    pub fn program(&self, program: impl AsRef<Path>, line: &str) -> Command {
        let mut command = Command::new(program.as_ref());
        command
            .args(shlex::split(line).unwrap())
            .current_dir(self.path(""))
            .env("PODIUM_CACHE_DIR", self.cache())
            .env("PODIUM_LOCK", self.0.path().join("lock"))
            .env("TMPDIR", self.temporary())
            .env_remove("PODIUM_SECRET")
            .env_remove("GITHUB_ACTIONS");
        command
    }

    pub fn command(&self, line: &str) -> Command {
        self.program(PODIUM, line)
    }

    /// Runs `podium LINE`.
    pub fn run(&self, line: &str) -> Finished {
        finish(&mut self.command(line))
    }

    /// Builds C source with `cc -O3` into this folder.
    pub fn compile(&self, name: &str, source: &Path, flags: &str) -> PathBuf {
        let line = format!(
            "-O3 -ffp-contract=off {flags} -x c '{}' -o {name} -lm",
            source.display()
        );
        finish(&mut self.program("cc", &line)).success();
        self.path(name)
    }
}

pub fn finish(command: &mut Command) -> Finished {
    let output = command.output().unwrap();
    Finished {
        code: output.status.code().unwrap_or(-1),
        stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
        stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
    }
}

#[derive(Debug)]
pub struct Finished {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "\n{}\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn success(self) -> Self {
        self.exits(0)
    }

    /// Exit status 2 and a single message that holds `cause`.
    #[track_caller]
    pub fn refused(self, cause: &str) {
        let Self { stdout, stderr, .. } = self.exits(2);
        assert!(stderr.contains(cause), "no {cause:?} in: {stderr}");
        assert_eq!(stderr.matches("error:").count(), 1, "{stderr}");
        assert!(!stdout.contains("Result:"), "{stdout}");
    }

    /// The whole `Result:` line of a successful run.
    #[track_caller]
    pub fn result(self) -> String {
        let stdout = self.success().stdout;
        let line = stdout.lines().find(|line| line.starts_with("Result:"));
        line.unwrap_or_else(|| panic!("no result in: {stdout}"))
            .to_owned()
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("not JSON: {self:?}"))
    }
}

/// The entry called `name` in a `judge --json` report.
#[track_caller]
pub fn entry<'a>(report: &'a Value, name: &str) -> &'a Value {
    let entries = report["entries"].as_array().unwrap();
    let found = entries.iter().find(|entry| entry["name"] == name);
    found.unwrap_or_else(|| panic!("no {name} in {report:#}"))
}

/// The storms starter with each `(old, new)` replacement made.
pub fn storms_program(edits: &[(&str, &str)]) -> String {
    let mut source = fs::read_to_string(repo("reference/storms/starter.c")).unwrap();
    for (old, new) in edits {
        assert!(source.contains(old), "the starter has no {old:?}");
        source = source.replace(old, new);
    }
    source
}

/// The storms starter with C statements run before and after it solves its case.
pub fn storms_program_between(before: &str, after: &str) -> String {
    let headers = [
        "errno",
        "fcntl",
        "signal",
        "string",
        "unistd",
        "pthread",
        "sys/mman",
        "sys/stat",
        "sys/socket",
        "sys/wait",
        "arpa/inet",
    ];
    let headers: String = headers
        .iter()
        .map(|name| format!("#include <{name}.h>\n"))
        .collect();
    let body = format!("{{ {before}; int status = solve(argc, argv); {after}; return status; }}");
    format!(
        "#define _GNU_SOURCE\n{headers}{}",
        storms_program(&[("{ return solve(argc, argv); }", &body)])
    )
}

/// Whether a process is alive whose command line holds `marker`.
pub fn is_running(marker: &str) -> bool {
    let command_lines = fs::read_dir("/proc")
        .unwrap()
        .flatten()
        .filter_map(|process| fs::read(process.path().join("cmdline")).ok());
    command_lines
        .into_iter()
        .any(|line| String::from_utf8_lossy(&line).contains(marker))
}

/// Waits, for at most three minutes, until `look` finds `what`.
#[track_caller]
pub fn wait_for<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(started.elapsed().as_secs() < 180, "gave up on {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// Asserts an entry's verdict, and that its message or output says `said`.
#[track_caller]
pub fn assert_verdict(report: &Value, name: &str, verdict: &str, said: &str) {
    let entry = entry(report, name);
    let text = ["message", "output"]
        .map(|key| entry[key].as_str().unwrap_or_default())
        .join("\n");
    assert!(
        entry["verdict"] == verdict && text.contains(said),
        "{name}: wanted {verdict} with {said:?}, got {}: {text}",
        entry["verdict"]
    );
    if verdict != "accepted" {
        assert!(entry["rank"].is_null() && entry["speedup"].is_null());
    }
}

impl Workspace {
    /// A workspace whose storms `quick` suite has one tiny check and one tiny ranked case.
    pub fn with_tiny_suite(more_settings: &str) -> Self {
        let workspace = Self::new();
        let suite = r#"
            [problems.storms.suites.quick]
            checks = ["smoothing"]
            cases = ["tiny"]
            [problems.storms.cases.tiny]
            generate = "--cells 500 --storms 2 --particles 50"
        "#;
        workspace.write("judge.toml", format!("{more_settings}\n{suite}"));
        workspace
    }

    /// Writes `programs`, and judges them once each on storms beside `seq`.
    pub fn judge(&self, programs: &[(&str, String)], flags: &str) -> Finished {
        for (name, source) in programs {
            self.write(name, source);
        }
        let names = shlex::try_join(programs.iter().map(|(name, _)| *name)).unwrap();
        self.run(&format!(
            "judge storms {names} --variants none --runs 1 --json {flags}"
        ))
    }
}
