//! Charges a program for the time that it takes before the start mark, beyond what the staff's own
//! programs take. Otherwise it could do its work there.

use std::collections::BTreeSet;
use std::collections::btree_map::Entry;
use std::thread;
use std::time::Duration;

use super::case::Case;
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

pub const NO_MARK: &str = "the problem has start = \"mark\", but the reference never reaches the mark; in C, C++ \
    or CUDA, call podium_start() from podium.h, or set `mark` to the name of its timer function; in Python, call \
    podium.start(); in any other language, open the file that the variable PODIUM_MARK names";
/// How often a staff program's set-up is timed.
const RUNS: usize = 3;
/// Added to the allowance, because a short set-up is mostly noise.
const SLACK: Duration = Duration::from_millis(5);
/// The slack for a program that has changed the code before the mark.
const STRICT_SLACK: Duration = Duration::from_millis(1);

#[derive(Clone, Copy)]
pub struct Charge {
    /// The part of the set-up that is added to the run's time.
    pub time: Duration,
    /// The program has changed the code before the mark, and most of its time goes there free of
    /// charge. It may have made the set-up faster, to do its work there.
    pub is_doubtful: bool,
}

/// `judged` is the run's time after the mark. The caller has the machine to itself.
pub fn charge(
    judge: &Judge,
    (problem, case): (&LoadedProblem, &Case),
    (runnable, workers): (&Runnable, Workers),
    (set_up, judged): (Duration, Duration),
) -> Result<Charge> {
    let ranks = runnable
        .layout(judge, workers)
        .map_or(1, |(ranks, _)| ranks);
    // The templates for MPI and CUDA may set up more than the sequential one, such as GPU memory.
    let kind = |runnable: &Runnable| {
        (runnable.toolchain()).map(|toolchain| (toolchain.mpi, toolchain.gpu == GpuUse::Required))
    };
    let code = |runnable: &Runnable| match runnable {
        Runnable::Program { program, .. } => program.code_before_mark(problem.spec),
        Runnable::BuiltIn { .. } => BTreeSet::new(),
    };
    let staff = [&problem.reference]
        .into_iter()
        .chain(&problem.set_up_variants);
    let staff = staff.filter_map(|model| Some((&model.name, model.runnable.as_ref().ok()?)));
    let (mut models, own_code) = (Vec::from_iter(staff), code(runnable));
    let is_unchanged = models.iter().any(|(_, model)| code(model) == own_code);
    models
        .retain(|(name, model)| **name == problem.reference.name || kind(model) == kind(runnable));

    // Room for noise is also room to hide work in, so a program that has moved the mark gets none.
    let is_strict = !is_unchanged && problem.spec.set_up_allowance.is_none();
    let after_slack = set_up.saturating_sub(if is_strict { STRICT_SLACK } else { SLACK });
    let (mut charged, mut known) = (after_slack, lock(&case.set_up_times));
    for (name, model) in models {
        if charged.is_zero() {
            break;
        }
        let times = match known.entry((name.clone(), ranks)) {
            Entry::Occupied(times) => times.into_mut(),
            Entry::Vacant(unknown) => {
                let runs = (0..RUNS).map(|_| time(judge, (problem, case), (name, model), ranks));
                unknown.insert(runs.collect::<Result<_>>()?)
            }
        };
        let allowed = match is_strict {
            true => times.iter().copied().reduce(f64::min),
            false => {
                median(times.iter().copied()).map(|usual| usual * problem.spec.set_up_allowance())
            }
        };
        let allowed = Duration::from_secs_f64(allowed.unwrap_or_default());
        charged = charged.min(after_slack.saturating_sub(allowed));
    }
    Ok(Charge {
        time: charged,
        is_doubtful: !is_unchanged && set_up - charged > judged + charged + SLACK,
    })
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
    let workers = Workers::Chosen {
        ranks: ranks * program.nodes(),
        threads: 0,
    };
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
