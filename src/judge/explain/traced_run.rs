//! Runs that leave files behind: a program with a tracing library in it, or a tool that reads a
//! program. Both run in the program's sandbox, because its author controls what they read.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::results::{Cause, Finding};
use crate::judge::case::Case;
use crate::judge::case_run::{CaseRun, Role, RunMode};
use crate::judge::runnable::{Runnable, Workers};
use crate::judge::{Judge, PreparedSuite, Verdict};
use crate::programs::Program;
use crate::runner::{self, Ending, Observation, Process, Product};
use crate::support::error::{Context, Error, Result};
use crate::support::files::Scratch;

/// The names of the files that are kept start like this.
pub const TRACE: &str = "podium-trace";
const MOST_TRACE_BYTES: u64 = 64 << 20;
/// A traced run may take this many times the judged time, and this long to start and save its trace.
const MOST_SLOWDOWN: f64 = 5.0;
const STARTING: Duration = Duration::from_secs(5);
pub const BINUTILS: &str = "install binutils (Debian and Ubuntu: apt install binutils)";

/// What could be measured, or why it could not, as a clause.
pub type Measured<T> = Result<Result<T, String>>;

/// The program and the case that are explained.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub judge: &'a Judge<'a>,
    pub suite: &'a PreparedSuite<'a>,
    pub case: &'a Case,
    pub runnable: &'a Runnable,
    pub workers: Workers,
    pub ranks: usize,
    /// In each rank.
    pub threads: usize,
    /// The median of its timed runs.
    pub judged_s: f64,
    /// The time of those runs that is not on the judge's clock.
    pub start_up: Duration,
    pub on_gpu: bool,
}

pub struct Traces {
    /// By name.
    pub files: BTreeMap<String, Vec<u8>>,
    /// When the judge's clock ran, in nanoseconds of the system's clock.
    pub clock_ns: Range<u64>,
}

impl Traces {
    pub fn text(&self) -> String {
        String::from_iter(
            self.files
                .values()
                .map(|bytes| String::from_utf8_lossy(bytes)),
        )
    }
}

impl Subject<'_> {
    /// The cores that its threads and ranks can use.
    pub fn cores(&self) -> usize {
        (self.ranks * self.threads).min(self.judge.machine.cores)
    }

    pub fn program(&self) -> Option<&Program> {
        match self.runnable {
            Runnable::Program { program, .. } => Some(program),
            Runnable::BuiltIn { .. } => None,
        }
    }

    pub fn executable(&self) -> Result<&Path, String> {
        let executable = self
            .program()
            .and_then(|program| program.executable.as_deref());
        executable.ok_or_else(|| "that works only for a compiled program".to_owned())
    }

    pub fn finding(&self, code: Cause, cost: f64, text: String) -> Finding {
        Finding {
            code,
            text,
            case: self.case.name.clone(),
            file: None,
            line: None,
            cost,
        }
    }

    /// Runs `runnable` on the case, with its process changed by `prepare`. The answer must be right.
    pub fn trace(
        &self,
        runnable: &Runnable,
        (workers, role): (Workers, Role),
        prepare: &dyn Fn(&mut Process),
    ) -> Measured<Traces> {
        let scratch = Scratch::new()?;
        let prepare = |process: &mut Process| {
            keep_traces(process, scratch.path());
            if role == Role::Traced {
                let allowed = Duration::from_secs_f64(MOST_SLOWDOWN * self.judged_s) + STARTING;
                process.time_limit = process.time_limit.min(allowed + self.start_up);
            }
            prepare(process);
        };
        let mode = RunMode::new(workers, role);
        let run = CaseRun::prepared(self.judge, self.suite, runnable, self.case, mode, &prepare);
        match run.outcome {
            Ok(_) => {}
            Err(failure) if failure.verdict == Verdict::JudgeError => {
                return Ok(Err(failure.cause));
            }
            Err(failure) => {
                let cause = format!(
                    "that run failed with {}: {}\n{}",
                    failure.verdict, failure.cause, failure.output
                );
                return Ok(Err(cause.trim_end().to_owned()));
            }
        }
        let nanoseconds = |time: SystemTime| {
            time.duration_since(UNIX_EPOCH)
                .unwrap_or_default()
                .as_nanos() as u64
        };
        Ok(Ok(Traces {
            files: read_traces(scratch.path()).cannot("read a trace")?,
            clock_ns: run.clock.map_or(0..0, |clock| {
                nanoseconds(clock.start)..nanoseconds(clock.end)
            }),
        }))
    }

    /// What `command` prints when it reads `input`. `install` says how to get it.
    pub fn run_tool(&self, command: &[&str], input: &str, install: &str) -> Measured<String> {
        let Some(mut program) = self.program().cloned() else {
            return Err(Error::failure("a built-in variant cannot be explained"));
        };
        if !program.tools.add(command[0]) {
            return Ok(Err(format!(
                "`{}` is not on the PATH; {install}",
                command[0]
            )));
        }
        let (scratch, starting_files) = (Scratch::new()?, Scratch::new()?);
        std::fs::write(starting_files.path().join("input"), input)
            .cannot("prepare a tool's input")?;
        let mut process = self.judge.config.build_limits.process();
        let script = format!("exec \"$@\" <input >{TRACE}");
        let words = ["/bin/sh", "-c", &script, "tool"]
            .into_iter()
            .chain(command.iter().copied());
        process.command = words.map(String::from).collect();
        process.environment = program.tools.environment(&program.toolchain);
        process.confinement = self
            .judge
            .builder()?
            .confinement(&program.toolchain, &program.tools);
        process.confinement.readable.push(program.folder);
        process.starting_files = Some(starting_files.path().to_owned());
        keep_traces(&mut process, scratch.path());
        let run = runner::run(&process)?;
        if run.ending != Ending::Exited(0) {
            return Ok(Err(format!(
                "`{}` {}: {}",
                command[0],
                run.ending.describe(&process),
                run.stderr.shown(2).trim()
            )));
        }
        let printed = read_traces(scratch.path())
            .cannot("read a tool's output")?
            .remove(TRACE);
        Ok(Ok(
            String::from_utf8_lossy(&printed.unwrap_or_default()).into_owned()
        ))
    }
}

fn keep_traces(process: &mut Process, scratch: &Path) {
    process.observation = Observation::Traces;
    process.product = Some(Product {
        folder: "".into(),
        archive: scratch.join(TRACE),
    });
}

fn read_traces(scratch: &Path) -> io::Result<BTreeMap<String, Vec<u8>>> {
    let (mut files, mut room) = (BTreeMap::new(), MOST_TRACE_BYTES);
    for entry in tar::Archive::new(File::open(scratch.join(TRACE))?).entries()? {
        let entry = entry?;
        let name = entry.path()?.to_string_lossy().into_owned();
        if name.starts_with(TRACE) {
            room -= entry
                .take(room)
                .read_to_end(files.entry(name).or_default())? as u64;
        }
    }
    Ok(files)
}

/// The sums of the values by their keys, the largest first.
pub fn totals<K: Ord>(values: impl IntoIterator<Item = (K, f64)>) -> Vec<(K, f64)> {
    let mut sums = BTreeMap::new();
    for (key, value) in values {
        *sums.entry(key).or_insert(0.0) += value;
    }
    let mut sums = Vec::from_iter(sums);
    sums.sort_by(|a, b| b.1.total_cmp(&a.1));
    sums
}

/// The key with the largest sum, and that sum.
pub fn largest<K: Ord>(values: impl IntoIterator<Item = (K, f64)>) -> Option<(K, f64)> {
    totals(values).into_iter().next()
}
