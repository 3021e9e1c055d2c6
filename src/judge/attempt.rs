//! One run of one contestant on one case, verified.

use std::time::Duration;

use super::cases::Case;
use super::contestant::Failure;
use super::launch::{Launch, Workers};
use super::results::Sample;
use super::verify::{Rejection, is_exact, verify};
use super::{Contest, Flag, Verdict};
use crate::config::{Clock, Seconds};
use crate::runner::{self, Ending, Limit, Process, Run};
use crate::support::error::Exit;

const SHOWN_LINES: usize = 24;
/// The reference defines the limits rather than obeying them, but must not hang for ever.
const REFERENCE_TIME_LIMIT: Duration = Duration::from_secs(4 * 3600);
/// How much longer, and larger, a run may be under a sanitizer or profiler.
const INSTRUMENTED_FACTOR: u32 = 4;
/// Longer than any time limit, so a `Time:` line beyond it is not a time.
const LONGEST_REPORTED_S: f64 = 1e12;

#[derive(Clone, Copy)]
pub struct Setting {
    pub workers: Workers,
    pub role: Role,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Reference,
    Contestant,
    Instrumented,
}

pub struct Attempt {
    pub outcome: Result<Sample, Failure>,
    /// What followed `Result:`, if the program got that far.
    pub result: Option<String>,
    pub exact: bool,
    pub flag: Option<Flag>,
    /// Standard error, then standard output.
    pub said: [String; 2],
    pub took: Duration,
}

impl Contest<'_> {
    pub(super) fn attempt(&self, launch: &Launch, case: &Case, setting: Setting) -> Attempt {
        let process = self.process(launch, case, setting);
        let run = match runner::run(&process) {
            Ok(run) => run,
            Err(error) => {
                let outcome = Err(Failure::new(Verdict::JudgeError, error));
                return Attempt {
                    outcome,
                    result: None,
                    exact: false,
                    flag: None,
                    said: Default::default(),
                    took: Duration::ZERO,
                };
            }
        };
        let lines = if setting.role == Role::Instrumented {
            10 * SHOWN_LINES
        } else {
            SHOWN_LINES
        };
        let said = [&run.stderr, &run.stdout].map(|stream| stream.shown(lines));
        // If the reference disagrees with the key, or a variant says so, the fault is podium's.
        let gave_up =
            launch.variant().is_some() && run.ending == Ending::Exited(Exit::JudgeFailed as i32);
        let outcome = self
            .examine(launch, case, &run, &process)
            .map_err(|mut rejection| {
                if setting.role == Role::Reference || gave_up {
                    rejection.verdict = Verdict::JudgeError;
                }
                with_output(rejection, &said)
            });
        let flag = match (run.timing.watched, run.timing.start()) {
            (false, _) => Some(Flag::ProcessClock),
            (true, None) if !process.inputs.is_empty() => Some(Flag::InputNotOpened),
            _ => None,
        };
        let exact = run
            .answer
            .result
            .as_ref()
            .is_some_and(|result| is_exact(&case.key, result));
        Attempt {
            outcome,
            result: run.answer.result,
            exact,
            flag,
            said,
            took: run.timing.ended,
        }
    }

    fn process(&self, launch: &Launch, case: &Case, setting: Setting) -> Process {
        let config = self.judge.config;
        let mut limits = config.limits;
        limits.memory_mb = self.suite.memory_mb.unwrap_or(limits.memory_mb);
        let set = launch
            .toolchain()
            .and_then(|toolchain| toolchain.time_limit)
            .or(self.suite.time_limit);
        let ceiling = set.unwrap_or(limits.time_limit).0;
        let patience = case.reference_s.get().map_or(ceiling, |&seconds| {
            let allowed = seconds * f64::from(config.patience.times_reference.get());
            Duration::from_secs_f64(allowed.min(ceiling.as_secs_f64()))
                .max(config.patience.at_least.0)
        });
        limits.time_limit = self
            .options
            .time_limit
            .unwrap_or(Seconds(ceiling.min(patience)));

        let workers = setting.workers.on(case);
        let mut process = launch.process(self.judge, &case.inputs, workers, limits);
        match setting.role {
            Role::Contestant => {}
            Role::Reference => process.time_limit = REFERENCE_TIME_LIMIT,
            Role::Instrumented => {
                process.time_limit *= INSTRUMENTED_FACTOR;
                process
                    .resources
                    .iter_mut()
                    .for_each(|most| most.memory *= u64::from(INSTRUMENTED_FACTOR) / 2);
            }
        }
        process
    }

    fn examine(
        &self,
        launch: &Launch,
        case: &Case,
        run: &Run,
        process: &Process,
    ) -> Result<Sample, Rejection> {
        let toolchain = launch.toolchain();
        if let Ending::NotStarted(cause) = &run.ending {
            // Only a ready executable can be at fault itself, by its format or its interpreter.
            let is_as_given = toolchain
                .is_some_and(|toolchain| toolchain.build.is_none() && toolchain.run.is_none());
            if !is_as_given || cause.contains("Permission denied") {
                let cause = format!("cannot start {}: {cause}", process.command[0]);
                return Err(Rejection::new(Verdict::JudgeError, cause));
            }
        }
        let result = answer_of(run, process).map_err(|mut rejection| {
            if run.answer.result_lines > 1 && toolchain.is_some_and(|toolchain| toolchain.mpi) {
                rejection.cause += "; it ran under MPI, where only one rank may print (--toolchain chooses otherwise)";
            }
            rejection
        })?;
        match launch.variant() {
            // The variants promise the reference's very bits.
            Some(_) => verify(&case.key, result, true)?,
            None => self
                .problem
                .check(case, result)
                .map_err(|error| Rejection::new(Verdict::JudgeError, error.to_string()))??,
        }
        let mut reported_s = run.answer.time.as_deref().and_then(reported_seconds);
        if reported_s.is_none() && self.options.clock == Clock::Reported {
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
            judged_s: run.timing.judged().as_secs_f64(),
            reported_s,
            startup_s: run.timing.start().map(|start| start.as_secs_f64()),
            process_s: run.timing.ended.as_secs_f64(),
        })
    }
}

/// A wrong answer's cause quotes standard output already.
fn with_output(Rejection { verdict, cause }: Rejection, said: &[String; 2]) -> Failure {
    let streams = if verdict == Verdict::WrongAnswer {
        &said[..1]
    } else {
        &said[..]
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

/// The one `Result:` line of a run that ended well.
pub fn answer_of<'a>(run: &'a Run, process: &Process) -> Result<&'a str, Rejection> {
    let verdict = match run.ending {
        Ending::Exited(0) => {
            return match (&run.answer.result, run.answer.result_lines) {
                (Some(result), 1) => Ok(result),
                (None, _) => Err(Rejection::new(
                    Verdict::BadOutput,
                    "it printed no line that starts with Result:",
                )),
                (_, count) => Err(Rejection::new(
                    Verdict::BadOutput,
                    format!("it printed {count} Result: lines instead of one"),
                )),
            };
        }
        Ending::Exceeded(Limit::Time) => Verdict::TimeLimit,
        Ending::Exceeded(Limit::Memory) => Verdict::MemoryLimit,
        Ending::Exceeded(Limit::Output | Limit::Disk) => Verdict::OutputLimit,
        _ => Verdict::RuntimeError,
    };
    Err(Rejection::new(
        verdict,
        format!("it {}", run.ending.describe(process)),
    ))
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
