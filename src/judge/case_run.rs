//! One run of one contestant on one case, verified.

use std::ops::Range;
use std::path::Path;
use std::time::{Duration, SystemTime};

use super::case::Case;
use super::failure::Failure;
use super::results::Sample;
use super::runnable::{Runnable, Workers};
use super::start::ClockFiles;
use super::verify::{Given, Rejection, is_exact, verify};
use super::{Flag, Judge, PreparedSuite, Verdict, explain, set_up, warm_up};
use crate::config::{CaseKind, Clock, GpuUse, Seconds};
use crate::gpu::{GpuState, GpuWatch};
use crate::problems::Hardware;
use crate::runner::{self, Ending, Observation, Process, Run, Slot};
use crate::support::error::{Error, Exit};

const SHOWN_LINES: usize = 24;
/// The reference defines the limits rather than obeying them, but must not hang for ever.
const REFERENCE_TIME_LIMIT: Duration = Duration::from_secs(4 * 3600);
/// How much longer, and larger, a run may be under a sanitizer or profiler.
pub const INSTRUMENTED_FACTOR: u32 = 4;
/// Longer than any time limit, so a `Time:` line beyond it is not a time.
const LONGEST_REPORTED_S: f64 = 1e12;

#[derive(Clone, Copy)]
pub struct RunMode {
    pub workers: Workers,
    pub role: Role,
    pub time_limit: TimeLimit,
    /// For a case that has grown.
    pub memory_factor: u64,
    /// The run ends here at the latest, because the program has little overtime left.
    pub cut_off: Option<Duration>,
    /// Asks for `Sample::cpu_s`.
    pub meters_cpu: bool,
    /// For a timed case that is not hidden.
    pub observation: Observation,
}

impl RunMode {
    pub fn new(workers: Workers, role: Role) -> Self {
        Self {
            workers,
            role,
            time_limit: TimeLimit::Usual,
            memory_factor: 1,
            cut_off: None,
            meters_cpu: false,
            observation: Observation::None,
        }
    }
}

/// How a run's time limit differs from the one in the settings. `--time-limit` overrides this.
#[derive(Clone, Copy)]
pub enum TimeLimit {
    Usual,
    /// Lowers `patience.at_least` to this.
    LessPatient(Duration),
    AtLeast(Duration),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Reference,
    Contestant,
    /// It runs as a contestant does, but with a library in it that slows it down a little.
    Traced,
    Instrumented,
}

pub struct CaseRun {
    pub outcome: Result<Sample, Failure>,
    /// What followed `Result:`, or a summary of the answer's file, if the program got that far.
    pub result: Option<String>,
    pub exact: bool,
    pub flag: Option<Flag>,
    /// What it printed on standard error, and on standard output.
    pub printed: [String; 2],
    pub took: Duration,
    /// When the judge's clock ran.
    pub clock: Option<Range<SystemTime>>,
    /// For a program that needs the GPU.
    pub gpu: Option<GpuState>,
}

impl CaseRun {
    pub fn of(
        judge: &Judge,
        suite: &PreparedSuite,
        runnable: &Runnable,
        case: &Case,
        mode: RunMode,
    ) -> CaseRun {
        Self::prepared(judge, suite, runnable, case, mode, &|_| ())
    }

    /// `of`, with a change to the process.
    pub fn prepared(
        judge: &Judge,
        suite: &PreparedSuite,
        runnable: &Runnable,
        case: &Case,
        mode: RunMode,
        prepare: &dyn Fn(&mut Process),
    ) -> CaseRun {
        let mut process = limited_process(judge, suite, runnable, case, mode);
        let mut gpu = None;
        let mut prepare_and_run = || {
            let workers = mode.workers.on_case(case.spec.threads);
            let is_warm = warm_up::supply(judge, suite, (runnable, workers), case, &mut process)?;
            // The numbers of a hidden case could spell out its input.
            if (!case.hidden || suite.options.reveal) && !process.meters_cpu {
                process.observation = mode.observation;
            }
            prepare(&mut process);
            let (problem, inputs) = (suite.problem.spec, &case.inputs);
            let _files = match mode.role {
                Role::Instrumented => ClockFiles::default(),
                _ => ClockFiles::arrange(judge, (problem, case), (runnable, inputs), &mut process)?,
            };
            let watch = watch_gpu(runnable);
            let run = runner::run(&process)?;
            gpu = watch.map(GpuWatch::finish);
            check_start(runnable, &process, &run)?;
            let is_charged = mode.role == Role::Contestant && case.spec.kind != CaseKind::Check;

            let charged = (run.timing.set_up().filter(|_| is_charged)).map(|time| {
                set_up::charge(
                    judge,
                    (&suite.problem, case),
                    (runnable, workers),
                    (time, run.timing.judged()),
                )
            });
            Ok::<_, Error>((run, charged.transpose()?, is_warm))
        };
        let (run, charged, is_warm) = match prepare_and_run() {
            Ok(ran) => ran,
            Err(error) => {
                let outcome = Err(Failure::new(Verdict::JudgeError, error));
                return Self {
                    outcome,
                    result: None,
                    exact: false,
                    flag: None,
                    printed: Default::default(),
                    took: Duration::ZERO,
                    clock: None,
                    gpu: None,
                };
            }
        };
        let lines = if mode.role == Role::Instrumented {
            10 * SHOWN_LINES
        } else {
            SHOWN_LINES
        };
        let printed = [&run.stderr, &run.stdout].map(|stream| stream.shown(lines));
        // The fault is podium's if the reference fails, or a built-in variant says that it cannot run.
        let gave_up =
            runnable.hardware().is_some() && run.ending == Ending::Exited(Exit::JudgeFailed as i32);
        let misses_mark =
            process.mark.is_some() && run.timing.watched && run.timing.set_up().is_none();
        let outcome = examine(
            suite,
            runnable,
            case,
            (&run, charged.map(|charge| charge.time)),
            &process,
        )
        .and_then(|sample| match misses_mark && mode.role == Role::Reference {
            true => Err(Rejection::new(Verdict::JudgeError, set_up::NO_MARK)),
            false => Ok(sample),
        });
        let outcome = outcome.map_err(|mut rejection| {
            if mode.role == Role::Reference || gave_up {
                rejection.verdict = Verdict::JudgeError;
            }
            with_output(rejection, &printed)
        });
        let flag = match (run.timing.watched, run.timing.start()) {
            (false, _) => Some(Flag::ProcessClock),
            _ if misses_mark => Some(Flag::NoMark),
            (true, None)
                if case
                    .inputs
                    .staged_inputs()
                    .iter()
                    .any(|file| process.inputs.contains(file)) =>
            {
                Some(Flag::InputNotOpened)
            }
            _ if charged.is_some_and(|charge| charge.is_doubtful) => Some(Flag::ChangedSetUp),
            _ if !is_warm => Some(Flag::ColdCaches),
            _ => None,
        };
        let result = match process.answer_file {
            Some(_) => (run.answer_file.as_deref()).map(|file| Given::File(file).summary()),
            None => run.answer.result,
        };
        let exact = (result.as_ref()).is_some_and(|result| is_exact(&case.key, result));
        Self {
            outcome,
            result,
            exact,
            flag,
            printed,
            took: run.timing.ended,
            clock: run.timing.clock(),
            gpu,
        }
    }
}

fn watch_gpu(runnable: &Runnable) -> Option<GpuWatch> {
    let needs_gpu = runnable.hardware() == Some(Hardware::Gpu)
        || runnable
            .toolchain()
            .is_some_and(|toolchain| toolchain.gpu == GpuUse::Required);
    GpuWatch::start(needs_gpu.then(Slot::gpu_of_this_thread)??)
}

/// Only the program's own file can be at fault if it does not start, by its format or its interpreter.
fn check_start(runnable: &Runnable, process: &Process, run: &Run) -> Result<(), Error> {
    let (Ending::NotStarted(cause), file) = (&run.ending, &process.command[0]) else {
        return Ok(());
    };
    let is_own = matches!(runnable, Runnable::Program { program, .. } if Path::new(file).starts_with(&program.folder));
    match is_own && !cause.contains("Permission denied") {
        true => Ok(()),
        false => Err(Error::failure(format_args!("cannot start {file}: {cause}"))),
    }
}

fn limited_process(
    judge: &Judge,
    suite: &PreparedSuite,
    runnable: &Runnable,
    case: &Case,
    mode: RunMode,
) -> Process {
    let config = judge.config;
    let mut limits = config.limits;
    limits.memory_mb = suite.spec.memory_mb.unwrap_or(limits.memory_mb);
    let set = runnable
        .toolchain()
        .and_then(|toolchain| toolchain.time_limit)
        .or(suite.spec.time_limit);
    let ceiling = set.unwrap_or(limits.time_limit).0;
    let at_least = config.patience.at_least.0;
    let (at_least, shortest) = match mode.time_limit {
        TimeLimit::Usual => (at_least, Duration::ZERO),
        TimeLimit::LessPatient(lower) => (at_least.min(lower), Duration::ZERO),
        TimeLimit::AtLeast(shortest) => (at_least, shortest),
    };
    let patience = case.reference_s.get().map_or(ceiling, |&seconds| {
        let allowed = seconds * f64::from(config.patience.times_reference.get());
        Duration::from_secs_f64(allowed.min(ceiling.as_secs_f64())).max(at_least)
    });
    limits.time_limit = suite
        .options
        .time_limit
        .unwrap_or(Seconds(ceiling.min(patience).max(shortest)));

    let workers = mode.workers.on_case(case.spec.threads);
    let mut process = runnable.process(judge, &case.inputs, workers, limits);
    if let Some(most) = &mut process.resources {
        let grown = limits.memory_mb.bytes().saturating_mul(mode.memory_factor);
        most.memory = most
            .memory
            .max(grown.min(judge.machine.memory_bytes / 4 * 3));
    }
    match mode.role {
        Role::Contestant => {}
        Role::Reference => process.time_limit = REFERENCE_TIME_LIMIT,
        Role::Traced | Role::Instrumented => {
            process.time_limit *= INSTRUMENTED_FACTOR;
            process
                .resources
                .iter_mut()
                .for_each(|most| most.memory *= u64::from(INSTRUMENTED_FACTOR) / 2);
        }
    }
    process.time_limit = process
        .time_limit
        .min(mode.cut_off.unwrap_or(Duration::MAX));
    process.meters_cpu |= mode.meters_cpu;
    process
}

/// `charged` is the part of the run's set-up that counts.
fn examine(
    suite: &PreparedSuite,
    runnable: &Runnable,
    case: &Case,
    (run, charged): (&Run, Option<Duration>),
    process: &Process,
) -> Result<Sample, Rejection> {
    let toolchain = runnable.toolchain();
    let given = Given::by(run, process).map_err(|mut rejection| {
        if run.answer.result_lines > 1 && toolchain.is_some_and(|toolchain| toolchain.mpi) {
            rejection.cause +=
                "; it ran under MPI, where only one rank may print (--toolchain chooses otherwise)";
        }
        rejection
    })?;
    match runnable.hardware() {
        // The built-in variants promise exactly the reference's bits.
        Some(_) => verify(&case.key, &given.summary(), true)?,
        None => suite
            .problem
            .check(case, given)
            .map_err(|error| Rejection::new(Verdict::JudgeError, error.to_string()))??,
    }
    let threads = process.environment.get("PODIUM_THREADS");
    let threads = threads.and_then(|count| count.parse().ok()).unwrap_or(1);
    let mut reported_s = run.answer.time.as_deref().and_then(reported_seconds);
    if reported_s.is_none() && suite.options.clock == Clock::Reported {
        return Err(Rejection::new(
            Verdict::BadOutput,
            "the ranking is by reported time, but it printed no Time: line with a number of seconds",
        ));
    }
    if case.hidden {
        // Its further digits could smuggle the hidden input out.
        reported_s = reported_s.and_then(|seconds| format!("{seconds:.3e}").parse().ok());
    }
    Ok(Sample {
        judged_s: (run.timing.judged() + charged.unwrap_or_default()).as_secs_f64(),
        set_up_s: run.timing.set_up().map(|set_up| set_up.as_secs_f64()),
        charged_s: charged.map(|charged| charged.as_secs_f64()),
        reported_s,
        startup_s: run.timing.start().map(|start| start.as_secs_f64()),
        process_s: run.timing.ended.as_secs_f64(),
        cpu_s: run.timing.cpu.map(|cpu| cpu.as_secs_f64()),
        gpu: None,
        usage: explain::usage_of(run, threads),
    })
}

/// A wrong answer's cause quotes standard output already.
fn with_output(Rejection { verdict, cause }: Rejection, printed: &[String; 2]) -> Failure {
    let streams = if verdict == Verdict::WrongAnswer {
        &printed[..1]
    } else {
        &printed[..]
    };
    let shown = streams
        .iter()
        .map(String::as_str)
        .filter(|text| !text.is_empty());
    Failure {
        verdict,
        cause,
        output: Vec::from_iter(shown).join("\n"),
    }
}

/// The number that follows `Time:`.
fn reported_seconds(time: &str) -> Option<f64> {
    let seconds = time.split_ascii_whitespace().next()?.parse().ok();
    seconds.filter(|seconds| (0.0..LONGEST_REPORTED_S).contains(seconds))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::feed_damaged;

    #[test]
    fn a_damaged_time_is_none_or_one_that_a_duration_can_hold() {
        feed_damaged(&["0.25", "1.5e-3 seconds"], 2000, |bytes| {
            let seconds = reported_seconds(&String::from_utf8_lossy(bytes));
            assert!(seconds.is_none_or(|seconds| Duration::try_from_secs_f64(seconds).is_ok()));
            seconds.is_some()
        });
    }
}
