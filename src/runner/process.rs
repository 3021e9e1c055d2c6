//! A process to run, and how its run ended.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::ops::Range;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::{Answer, Confinement, Excerpt, Spread};

/// This very program, even if its file has since been replaced.
pub const OWN_PROGRAM: &str = "/proc/self/exe";
const RESULT_LABEL: &str = "Result:";
/// As podium's only argument, makes it the supervisor.
pub const SUPERVISOR_FLAG: &str = "--internal-supervisor";
/// How the names of the variables start that tune OpenMP's and Rust's threads.
const THREAD_SETTINGS: [&str; 5] = ["OMP_", "GOMP_", "KMP_", "RAYON_", "RUST_MIN_STACK"];

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Process {
    pub command: Vec<String>,
    /// The whole environment. `HOME` and `TMPDIR` default to the program's own folder.
    pub environment: BTreeMap<String, String>,
    /// A folder whose contents are copied into the program's own folder before it starts.
    pub starting_files: Option<PathBuf>,
    /// Files of ours, open nowhere else, whose first opening starts the clock.
    pub inputs: Vec<PathBuf>,
    /// A file of ours, open nowhere else, whose opening says that the program's set-up is over.
    pub mark: Option<Mark>,
    /// The name of the file, in the program's own folder, that holds its answer.
    pub answer_file: Option<String>,
    /// Use the method of this name, which knows the default.
    pub result_label: Option<String>,
    pub time_limit: Duration,
    /// The run ends when its processes have hardly used the processor for this long.
    pub idle_limit: Option<Duration>,
    /// Bytes on standard output and standard error together.
    pub output_limit: u64,
    pub resources: Option<Resources>,
    /// Confines the program to this many logical processors.
    pub cores: Option<usize>,
    /// Asks for `Timing::cpu`, which costs a look at every process of the machine.
    pub meters_cpu: bool,
    pub observation: Observation,
    pub confinement: Confinement,
    pub product: Option<Product>,
    /// For an MPI program on several nodes.
    pub spread: Option<Spread>,
}

impl Process {
    /// Each line costs a system call, so endless short ones would reach the time limit first.
    pub fn line_limit(&self) -> u64 {
        self.output_limit / 16
    }

    /// What starts the line with the answer.
    pub fn result_label(&self) -> &str {
        self.result_label.as_deref().unwrap_or(RESULT_LABEL)
    }

    pub(super) fn is_build(&self) -> bool {
        self.product.is_some() && self.observation != Observation::Traces
    }

    /// For podium's or the instructor's own program, which gets no sandbox. It gets our environment,
    /// without what would make its threads or its numbers depend on the user's shell.
    pub fn trusted(command: Vec<String>, time_limit: Duration) -> Self {
        let text = |(name, value): (OsString, OsString)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        };
        let mut environment = BTreeMap::from_iter(std::env::vars_os().filter_map(text));
        environment.retain(|name, _| !THREAD_SETTINGS.iter().any(|start| name.starts_with(start)));
        environment.insert("LC_ALL".to_owned(), "C.UTF-8".to_owned());
        Self {
            command,
            environment,
            time_limit,
            output_limit: 1 << 30,
            ..Self::default()
        }
    }
}

/// What is wanted of a run besides its times and its answer.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub enum Observation {
    #[default]
    None,
    /// `Run::observed`, with the processor's counters.
    UsageAndCounters,
    /// `Run::observed`, of a run whose clock is expected to run this long.
    Usage(Duration),
    /// The files that a tool inside the program writes. They are the run's `product`.
    Traces,
}

/// How a program used the processor while its clock ran.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Observed {
    pub cpu: Duration,
    /// The most resident bytes that any one of its processes had.
    pub peak_memory: u64,
    /// As they were last seen. A thread that lives only briefly may be missing.
    pub threads: Vec<ThreadTime>,
    /// The program was seen to read files for at least this long.
    pub reading: Duration,
    pub counters: Counters,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct ThreadTime {
    /// It is the thread with which its process started.
    pub is_first: bool,
    pub running: Duration,
    /// It was ready to run, but had no core.
    pub queued: Duration,
}

/// Each is `None` where the machine does not count it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Counters {
    pub cycles: Option<u64>,
    pub instructions: Option<u64>,
    pub cache_misses: Option<u64>,
    pub branch_misses: Option<u64>,
}

/// What a repeat of a failed run is to find out.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Inquiry {
    None,
    /// The program is traced, and an overflow ends the run as `Limit::Stack`.
    StackOverflow,
    /// The run ends with SIGSYS at any system call that could lead to SIGKILL or SIGTERM. It ends
    /// with either of those as soon as one of its processes does.
    OwnSignals,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Resources {
    /// Resident bytes of all processes, not counting mapped files.
    pub memory: u64,
    /// For each thread.
    pub stack: u64,
    pub disk: u64,
    pub processes: usize,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Mark {
    pub file: PathBuf,
    /// The run ends at the mark, as if the program had exited with 0.
    pub ends_run: bool,
}

/// What to take out of the program's folder after the program has succeeded.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Product {
    /// Relative to the program's folder.
    pub folder: PathBuf,
    /// The tar file to write.
    pub archive: PathBuf,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Run {
    pub ending: Ending,
    pub timing: Timing,
    /// The most resident bytes that any one of its processes had.
    pub peak_memory: u64,
    pub observed: Option<Observed>,
    pub answer: Answer,
    /// What the process's `answer_file` held, if the program wrote it and exited with 0.
    #[serde(skip)]
    pub answer_file: Option<Vec<u8>>,
    pub stdout: Excerpt,
    pub stderr: Excerpt,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Ending {
    Exited(i32),
    Signalled(i32),
    Exceeded(Limit),
    /// The system refused to execute it.
    NotStarted(String),
}

impl Ending {
    /// Completes the sentence "it …".
    pub fn describe(&self, process: &Process) -> String {
        let most = process.resources.unwrap_or(Resources {
            memory: 0,
            stack: 0,
            disk: 0,
            processes: 0,
        });
        match self {
            Self::Exited(status) => format!("exited with status {status}"),
            Self::Signalled(signal) => format!("was killed by {}", describe_signal(*signal)),
            Self::Exceeded(Limit::Time) => {
                format!(
                    "did not finish in {:.1} s",
                    process.time_limit.as_secs_f64()
                )
            }
            Self::Exceeded(Limit::Idle) => format!(
                "did no work for {:.0} s; it may sleep, or wait for the keyboard or the network",
                process.idle_limit.unwrap_or_default().as_secs_f64()
            ),
            Self::Exceeded(Limit::Memory) => {
                format!("used more than {} MiB of memory", most.memory >> 20)
            }
            Self::Exceeded(Limit::Stack) => format!(
                "had a stack overflow: each thread has {} MiB of stack (limits.stack_mb), for its local arrays and its recursion",
                most.stack >> 20
            ),
            Self::Exceeded(Limit::Output) => {
                format!(
                    "printed more than {} MiB or {} lines",
                    process.output_limit >> 20,
                    process.line_limit()
                )
            }
            Self::Exceeded(Limit::Disk) => format!(
                "filled its {} MiB of disk, or made too many files",
                most.disk >> 20
            ),
            Self::Exceeded(Limit::Processes) => {
                format!("had more than {} processes", most.processes)
            }
            Self::NotStarted(cause) => format!("could not be started: {cause}"),
        }
    }
}

fn describe_signal(signal: i32) -> String {
    let meaning = match signal {
        libc::SIGSEGV => " (invalid memory access, or a stack overflow)",
        libc::SIGBUS => " (misaligned or unmapped memory access)",
        libc::SIGFPE => " (integer division by zero)",
        libc::SIGILL => " (illegal instruction)",
        libc::SIGABRT => " (a failed assertion, an uncaught exception or a corrupt heap)",
        _ => "",
    };
    let name = signal_hook::low_level::signal_name(signal);
    name.map_or(format!("signal {signal}"), |name| {
        format!("{name}{meaning}")
    })
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Limit {
    Time,
    Idle,
    Memory,
    Stack,
    Output,
    Disk,
    Processes,
}

/// Moments, counted from the program's start.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Timing {
    /// False where the file system has no leases, so that an opening cannot be seen.
    pub watched: bool,
    /// The program's start, by the system's clock.
    pub origin: Option<SystemTime>,
    pub first_open: Option<Duration>,
    pub marked: Option<Duration>,
    pub answered: Option<Duration>,
    pub ended: Duration,
    /// The supervisor stood still for a while, as when a job or a container is suspended.
    pub paused: bool,
    /// The processor time of all its processes, from the start of the clock to their end.
    pub cpu: Option<Duration>,
}

impl Timing {
    /// The opening that counts: one before the answer.
    pub fn start(&self) -> Option<Duration> {
        self.first_open
            .filter(|&open| open <= self.answered.unwrap_or(self.ended))
    }

    /// From the first opening, or else the start, to a mark before the answer.
    pub fn set_up(&self) -> Option<Duration> {
        let marked = (self.marked).filter(|&mark| mark <= self.answered.unwrap_or(self.ended))?;
        Some(marked.saturating_sub(self.start().unwrap_or_default()))
    }

    /// When the judge's clock ran, by the system's clock.
    pub fn clock(&self) -> Option<Range<SystemTime>> {
        let end = self.origin? + self.answered.unwrap_or(self.ended);
        Some(end - self.judged()..end)
    }

    /// The judge's clock: from the first opening, or else the start, to the answer, without the
    /// set-up.
    pub fn judged(&self) -> Duration {
        self.answered
            .unwrap_or(self.ended)
            .saturating_sub(self.start().unwrap_or_default() + self.set_up().unwrap_or_default())
    }
}
