//! What judging found, as plain data. `--json` prints it as it stands; docs/json.md describes it.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::Flag;
use crate::config::{CaseKind, Clock};
use crate::machine::Machine;
use crate::runner::Isolation;
use crate::support::error::Exit;

pub const SCHEMA: u32 = 1;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    #[default]
    Accepted,
    WrongAnswer,
    BadOutput,
    CompileError,
    RuntimeError,
    TimeLimit,
    MemoryLimit,
    OutputLimit,
    Skipped,
    JudgeError,
}

impl Verdict {
    /// False for the two verdicts that say nothing about the program.
    pub fn is_judged(self) -> bool {
        !matches!(self, Self::Skipped | Self::JudgeError)
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(out)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Report {
    pub schema: u32,
    pub problem: String,
    /// `None` for a single case.
    pub suite: Option<String>,
    pub clock: Clock,
    pub machine: Machine,
    /// `None` when only built-in variants ran.
    pub sandbox: Option<Isolation>,
    /// What a case's `work` counts.
    pub work_unit: Option<String>,
    pub cases: Vec<CaseSummary>,
    /// Best first.
    pub entries: Vec<Entry>,
}

impl Report {
    pub fn exit(&self) -> Exit {
        let exit = |entry: &Entry| match entry.verdict {
            Verdict::Accepted => Exit::Success,
            Verdict::Skipped if entry.built_in => Exit::Success,
            Verdict::Skipped | Verdict::JudgeError => Exit::JudgeFailed,
            _ => Exit::Rejected,
        };
        self.entries.iter().map(exit).max().unwrap_or(Exit::Success)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CaseSummary {
    pub case: String,
    pub kind: CaseKind,
    pub about: String,
    pub hidden: bool,
    pub work: Option<f64>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Entry {
    pub name: String,
    pub verdict: Verdict,
    pub rank: Option<usize>,
    pub speedup: Option<f64>,
    pub speedup_over_tuned: Option<f64>,
    /// The geometric mean over the ranked cases, on the ranking's clock.
    pub time_s: Option<f64>,
    pub interval_s: Option<[f64; 2]>,
    pub flags: BTreeSet<Flag>,
    pub built_in: bool,
    pub toolchain: Option<String>,
    /// Whether every answer was the reference's very text. `None` unless accepted.
    pub bit_exact: Option<bool>,
    /// Why it was not accepted.
    pub message: Option<String>,
    /// What the compiler or the program said then, made safe to show.
    pub output: Option<String>,
    /// The failing case's arguments, with files that stay in the cache.
    pub input: Option<String>,
    /// A command that runs the failing case again.
    pub repeat: Option<String>,
    pub cases: Vec<CaseResult>,
    pub scaling: Vec<ScalingPoint>,
    /// What `--sanitize` and `--profile` had to say, other than a verdict.
    pub remarks: Vec<String>,
}

impl Entry {
    pub fn is_accepted(&self) -> bool {
        self.verdict == Verdict::Accepted
    }

    pub fn case(&self, name: &str) -> Option<&CaseResult> {
        self.cases.iter().find(|result| result.case == name)
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct CaseResult {
    pub case: String,
    pub kind: CaseKind,
    pub verdict: Verdict,
    /// Medians of the samples.
    pub judged_s: Option<f64>,
    pub reported_s: Option<f64>,
    pub message: Option<String>,
    /// Around the median on the ranking's clock; `None` after a single run.
    pub interval_s: Option<[f64; 2]>,
    pub speedup: Option<f64>,
    /// When the samples were taken, if they come from the cache.
    pub cached_at: Option<String>,
    /// How the reference's time was found, if not by running it on this case.
    pub estimate: Option<String>,
    pub samples: Vec<Sample>,
}

impl CaseResult {
    pub fn time_on(&self, clock: Clock) -> Option<f64> {
        match clock {
            Clock::Judged => self.judged_s,
            Clock::Reported => self.reported_s,
        }
    }
}

/// One accepted run.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Sample {
    pub judged_s: f64,
    pub reported_s: Option<f64>,
    /// From the start to the first opening of an input, if one was seen.
    pub startup_s: Option<f64>,
    pub process_s: f64,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct ScalingPoint {
    /// Threads times ranks, each with a core of its own where the machine has that many.
    pub workers: usize,
    pub time_s: f64,
    /// Over the same program with one worker.
    pub speedup: f64,
    pub efficiency: f64,
    /// The Karp–Flatt metric.
    pub serial_fraction: Option<f64>,
}
