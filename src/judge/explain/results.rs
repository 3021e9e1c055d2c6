//! What was found out about a program's speed, as plain data. docs/json.md describes it.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::runner::Counters;

/// What a program used while its clock ran: in one run, or as the medians of a case's runs.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    pub cpu_s: f64,
    pub busy_cores: f64,
    /// Of its largest process.
    pub peak_memory_bytes: u64,
    #[serde(flatten)]
    pub counters: Counters,
    #[serde(skip)]
    pub(super) threads: Option<ThreadUse>,
    /// It was seen to read files for at least this long.
    #[serde(skip)]
    pub(super) reading_s: f64,
}

/// How one run divided its work among its threads.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct ThreadUse {
    /// The threads that did a notable part of the work.
    pub active: usize,
    /// The cores that it would have kept busy on a machine with nothing else to do.
    pub wanted_cores: f64,
    /// The part of the time in which the first thread worked alone.
    pub serial: f64,
    /// The part of the time that an even division of the parallel work would save.
    pub imbalance: f64,
}

/// The hardware that a program was given.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Capacity {
    pub cores: usize,
    pub on_gpu: bool,
    /// The most work a second that its arithmetic allows, for a problem that has such a bound.
    pub limit_per_s: Option<f64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    OneThread,
    FewThreads,
    SerialPart,
    Imbalance,
    ReadingDominates,
    LockContention,
    BarrierWaiting,
    WorkInflation,
    HotLine,
    NotVectorised,
    MpiWaiting,
    SmallGrid,
    CopiesDominate,
    ManyLaunches,
    GpuIdle,
}

impl fmt::Display for Cause {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(out)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Finding {
    pub code: Cause,
    /// What was measured, what it costs, and what to try.
    pub text: String,
    pub case: String,
    pub file: Option<String>,
    pub line: Option<usize>,
    /// The part of the time that is lost, or 0 if that is unknown.
    #[serde(skip)]
    pub(super) cost: f64,
}

impl Finding {
    pub(super) fn at(self, place: Option<&Place>) -> Self {
        Self {
            file: place.map(|place| place.file.clone()),
            line: place.map(|place| place.line),
            ..self
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Place {
    pub file: String,
    /// The first line is 1.
    pub line: usize,
}

impl fmt::Display for Place {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}:{}", self.file, self.line)
    }
}

/// What the extra runs on one case showed.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Explanation {
    pub case: String,
    pub lines: Vec<HotLine>,
    pub workers: Vec<Worker>,
    pub gpu: Option<GpuActivity>,
    pub listings: Vec<Listing>,
    /// Sentences on the compiler's report, and on what could not be measured.
    pub notes: Vec<String>,
}

impl Explanation {
    /// What was measured. If nothing was, a note gives the cause.
    pub(super) fn or_note<T>(&mut self, lack: &str, measured: Result<T, String>) -> Option<T> {
        measured
            .map_err(|cause| self.notes.push(format!("{lack}: {cause}.")))
            .ok()
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct HotLine {
    #[serde(flatten)]
    pub place: Place,
    /// Of the time of all threads and ranks together.
    pub share: f64,
    /// What most of that time went to, such as "computing" or "MPI_Recv".
    pub activity: String,
    pub source: String,
}

/// One thread of one rank.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Worker {
    pub rank: usize,
    pub thread: usize,
    pub computing_s: f64,
    /// By what it waited for, the longest first.
    pub waiting_s: Vec<(String, f64)>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct GpuActivity {
    /// The traced run's time, which tracing makes a little longer than the judged one.
    pub time_s: f64,
    /// How long some kernel or copy ran.
    pub busy_s: f64,
    pub multiprocessors: u32,
    /// The longest first.
    pub kernels: Vec<Kernel>,
    pub copies: Vec<Copies>,
    /// The longest times with neither a kernel nor a copy.
    pub gaps: Vec<Gap>,
    /// For equal steps of `time_s`, the part of each in which a kernel ran.
    pub kernel_timeline: Vec<f64>,
    pub copy_timeline: Vec<f64>,
}

/// All launches of one kernel. The grid and the block are those that took most of its time.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Kernel {
    pub name: String,
    pub symbol: String,
    pub place: Option<Place>,
    pub launches: usize,
    pub time_s: f64,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub registers: u32,
    pub shared_bytes: u32,
    /// The part of the GPU's threads that one launch can occupy.
    pub occupancy: Option<f64>,
}

/// All copies in one direction.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Copies {
    pub direction: String,
    pub count: usize,
    pub bytes: u64,
    pub time_s: f64,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Gap {
    pub start_s: f64,
    pub time_s: f64,
    /// The kernel or copy that ends it. `None` for the gap before the answer.
    pub before: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Listing {
    pub title: String,
    pub text: String,
}
