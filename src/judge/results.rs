//! What judging found, as plain data. `--json` prints it as it stands; docs/json.md describes it.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};

use super::comparison::Baseline;
use super::explain::{Capacity, Explanation, Finding, Usage};
use super::parallel_results::Parallelism;
use crate::config::{CaseKind, Clock};
use crate::gpu::GpuState;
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

/// Something worth knowing about an entry's times or answers. It changes no verdict.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Flag {
    ReportedTimeTooLow,
    ReportedTimeTooHigh,
    NoReportedTime,
    SlowStart,
    InputNotOpened,
    ProcessClock,
    AnswersVary,
    Estimated,
    NoMark,
    SlowSetUp,
    ChangedSetUp,
    ColdCaches,
    ShortRuns,
    GrownCases,
    GpuDisturbed,
    FasterWhenRepeated,
}

impl Flag {
    pub fn explanation(self) -> &'static str {
        match self {
            Self::Estimated => {
                "seq is too slow for some case, so its time there is estimated from a smaller case or from a faster variant"
            }
            Self::ReportedTimeTooLow => {
                "its Time: line is far below what the judge measured. Start CUDA or MPI before opening an \
                 input, wait for the GPU before stopping the timer, and free memory after printing"
            }
            Self::ReportedTimeTooHigh => {
                "its Time: line is above what the judge measured. Is it in seconds, and wall time rather than clock()?"
            }
            Self::NoMark => {
                "it never reached the start mark, so its set-up is timed too; keep the template's call of its timer, or of podium_start()"
            }
            Self::SlowSetUp => {
                "it takes longer than the staff's programs to reach the start mark, and the excess is added to its time; \
                 if the template itself is that slow, the problem needs a staff solution made from that template"
            }
            Self::ChangedSetUp => {
                "its code before the start mark differs from the staff's, and takes most of its time; staff should check that it does none of the work there"
            }
            Self::ColdCaches => {
                "podium could not warm it up on another input, so its time may include compiling its kernels"
            }
            Self::ShortRuns => {
                "its runs are so short that starting and reading may hide its scaling, and larger cases either could not be \
                 made or did not pass; its points may be too low, so staff should give the suite larger cases"
            }
            Self::GrownCases => {
                "it shows its parallelism only on larger cases than the suite's, as very fast programs do; staff can \
                 check that it runs the same code on both"
            }
            Self::GpuDisturbed => {
                "the GPU was throttled or worked for another process while it or its rival ran, so its time or its verdict may be wrong; \
                 judge it again when the GPU is free"
            }
            Self::FasterWhenRepeated => {
                "its first run on a case took far longer than the later ones, and this sandbox cannot stop a program from \
                 keeping an answer between runs; staff should check that it computes the answer every time"
            }
            Self::NoReportedTime => "it prints no Time: line with a number of seconds",
            Self::SlowStart => {
                "it takes a long time to open its input, and the clock leaves that time out"
            }
            Self::InputNotOpened => {
                "it answered without opening its input, so it is timed from its start"
            }
            Self::ProcessClock => {
                "the temporary folder's file system has no leases, so times include start-up; point TMPDIR at a local disk"
            }
            Self::AnswersVary => {
                "its answers pass but differ between runs; the cause is a changing order of additions, or a race"
            }
        }
    }
}

impl std::fmt::Display for Flag {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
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
    /// How many checks `entry` passed, and how many there are.
    pub fn check_counts(&self, entry: &Entry) -> (usize, usize) {
        let checks = || {
            self.cases
                .iter()
                .filter(|case| case.kind == CaseKind::Check)
        };
        let results = checks().filter_map(|check| entry.case(&check.case));
        (
            results
                .filter(|result| result.verdict == Verdict::Accepted)
                .count(),
            checks().count(),
        )
    }

    /// Where there are no checks, a program that merely compiles has not passed them.
    pub fn passed_checks(&self, entry: &Entry) -> bool {
        let (passed, checks) = self.check_counts(entry);
        entry.is_accepted() || (checks > 0 && passed == checks)
    }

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
    /// For a check.
    pub group: Option<String>,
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
    /// The part of the assignment that this program is.
    pub part: Option<String>,
    /// The Slurm nodes that its ranks were spread over. `None` on one machine.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nodes: Option<usize>,
    /// Whether every answer was the reference's very text. `None` unless accepted.
    pub bit_exact: Option<bool>,
    /// Why the program was not accepted.
    pub message: Option<String>,
    /// What the compiler or the program printed when it failed, made safe to show.
    pub output: Option<String>,
    /// The failing case's arguments, with files that stay in the cache.
    pub input: Option<String>,
    /// A command that runs the failing case again.
    pub repeat: Option<String>,
    pub cases: Vec<CaseResult>,
    pub scaling: Vec<ScalingPoint>,
    /// Each point is on cases that have grown with its workers.
    pub weak_scaling: Vec<ScalingPoint>,
    /// `None` unless a rubric asked for it.
    pub parallelism: Option<Parallelism>,
    /// The rubric's `parallel_runs`, if it failed in one of them.
    pub failed_in: Option<String>,
    /// The times of variants in the same sitting, where the report's own are from an earlier one.
    pub baselines_s: BTreeMap<String, f64>,
    /// The variant in `speed.against`, if it could not be timed in that sitting.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub untimed_rival: Option<String>,
    /// With `--baseline`, the earlier version that it took turns with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub baseline: Option<Baseline>,
    /// What `--sanitize` and `--profile` had to say, other than a verdict.
    pub remarks: Vec<String>,
    /// `None` for a variant, and for a program without a timed case that is public.
    pub capacity: Option<Capacity>,
    /// Why it is slow, the costliest cause first.
    pub findings: Vec<Finding>,
    /// What `--explain` and `--assembly` found.
    pub explanation: Option<Explanation>,
}

impl Entry {
    pub fn is_accepted(&self) -> bool {
        self.verdict == Verdict::Accepted
    }

    pub fn case(&self, name: &str) -> Option<&CaseResult> {
        self.cases.iter().find(|result| result.case == name)
    }

    /// Those of a hidden case could spell out its input.
    pub fn forget_processor_times(&mut self) {
        let runs = self.cases.iter_mut().flat_map(|case| &mut case.samples);
        runs.for_each(|run| run.cpu_s = None);
    }

    pub fn scaling_on(&self, workers: usize) -> Option<&ScalingPoint> {
        self.scaling.iter().find(|point| point.workers == workers)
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
    /// The 95% interval of the median, on the ranking's clock; `None` after a single run.
    pub interval_s: Option<[f64; 2]>,
    pub speedup: Option<f64>,
    /// When the samples were taken, if they come from the cache.
    pub cached_at: Option<String>,
    /// How the reference's time was found, if not by running it on this case.
    pub estimate: Option<String>,
    /// `None` for a check, and for a hidden case.
    pub usage: Option<Usage>,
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
    /// From there to the start mark, in a problem that has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub set_up_s: Option<f64>,
    /// The part of the set-up that is in `judged_s`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub charged_s: Option<f64>,
    pub process_s: f64,
    /// The processor time from the start of the clock on. Only runs for scaling have it, and
    /// hidden ranked runs until the contestant has been measured.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cpu_s: Option<f64>,
    /// For a timed run on a GPU, where NVML says.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gpu: Option<GpuState>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct ScalingPoint {
    /// Threads times ranks, each with a core of its own where the machine has that many.
    pub workers: usize,
    pub time_s: f64,
    /// The processor time of all its workers together.
    pub cpu_s: Option<f64>,
    /// The speedup over the same program with one worker.
    pub speedup: f64,
    pub efficiency: f64,
    /// The Karp–Flatt metric.
    pub serial_fraction: Option<f64>,
}
