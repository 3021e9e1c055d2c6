//! Charges a program for the time that it takes before the start mark, beyond what the staff's own
//! programs take. Otherwise it could do its work there.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::thread;
use std::time::Duration;

use super::cases::Case;
use super::context::Judge;
use super::problem::LoadedProblem;
use super::runnable::{Runnable, Workers};
use super::start::ClockFiles;
use super::statistics::median;
use super::verify::ended_well;
use crate::config::GpuUse;
use crate::runner::{self, Process};
use crate::support::error::{Error, Result};
use crate::support::mutex::lock;

pub const NO_MARK: &str = "the problem has start = \"mark\", but the reference never reaches the mark; call \
    podium_start() from podium.h in it, or set `mark` to the name of its timer function";
/// A staff program's set-up time is the median of this many runs.
const RUNS: usize = 3;
/// Added to the allowance, because a short set-up is mostly noise.
const SLACK: Duration = Duration::from_millis(5);

/// Seconds that the staff's programs take on one case, by the program's name and a number of ranks.
#[derive(Default)]
pub struct SetUpTimes(Mutex<BTreeMap<(String, usize), f64>>);

/// The part of a run's `set_up` that is added to its time. The caller has the machine to itself.
pub fn charge(
    judge: &Judge,
    (problem, case): (&LoadedProblem, &Case),
    (runnable, workers): (&Runnable, Workers),
    set_up: Duration,
) -> Result<Duration> {
    let ranks = runnable
        .layout(judge, workers)
        .map_or(1, |(ranks, _)| ranks);
    // The templates for MPI and CUDA may set up more than the sequential one, such as GPU memory.
    let kind = |runnable: &Runnable| {
        (runnable.toolchain()).map(|toolchain| (toolchain.mpi, toolchain.gpu == GpuUse::Required))
    };
    let is_alike = |other: &Runnable| kind(other) == kind(runnable);
    let variants = (problem.set_up_variants.iter())
        .filter(|variant| variant.runnable.as_ref().is_ok_and(is_alike));
    let mut charged = set_up.saturating_sub(SLACK);
    let mut known = lock(&case.set_up_times.0);
    for model in [&problem.reference].into_iter().chain(variants) {
        let (false, Ok(program)) = (charged.is_zero(), &model.runnable) else {
            break;
        };
        let key = (model.name.clone(), ranks);
        let seconds = match known.get(&key) {
            Some(&seconds) => seconds,
            None => {
                let runs =
                    (0..RUNS).map(|_| time(judge, (problem, case), (&model.name, program), ranks));
                median(runs.collect::<Result<Vec<f64>>>()?).unwrap_or_default()
            }
        };
        known.insert(key, seconds);
        let allowed = Duration::from_secs_f64(seconds * problem.spec.set_up_allowance());
        charged = charged.min(set_up.saturating_sub(allowed + SLACK));
    }
    Ok(charged)
}

/// The seconds until a staff program reaches the mark, or 0 if it never does. Every rank of an MPI
/// program repeats the set-up, and they slow each other down. So a program without MPI runs in as
/// many copies at once.
fn time(
    judge: &Judge,
    (problem, case): (&LoadedProblem, &Case),
    (name, program): (&str, &Runnable),
    ranks: usize,
) -> Result<f64> {
    let has_ranks = program.toolchain().is_some_and(|toolchain| toolchain.mpi);
    let workers = Workers::Chosen { ranks, threads: 0 };
    let copies = (0..if has_ranks { 1 } else { ranks }).map(|_| {
        let inputs = case.inputs.restage()?;
        let mut process = program.process(judge, &inputs, workers, problem.limits(judge.config));
        let files = ClockFiles::arrange(
            judge,
            (problem.spec, case),
            (program, &inputs),
            &mut process,
        )?;
        (process.mark.iter_mut()).for_each(|mark| mark.ends_run = true);
        Ok((process, (inputs, files)))
    });
    let copies = copies.collect::<Result<Vec<_>>>()?;
    let seconds = |process: &Process| -> Result<f64> {
        let run = runner::run(process)?;
        ended_well(&run, process).map_err(|rejection| {
            let cause = rejection.cause;
            Error::failure(format_args!(
                "{name} failed while podium timed its set-up: {cause}"
            ))
        })?;
        Ok(run.timing.set_up().unwrap_or_default().as_secs_f64())
    };
    thread::scope(|scope| {
        let threads = (copies.iter()).map(|(process, _)| scope.spawn(move || seconds(process)));
        let mut longest: f64 = 0.0;
        for thread in Vec::from_iter(threads) {
            let found = thread
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            longest = longest.max(found?);
        }
        Ok(longest)
    })
}
