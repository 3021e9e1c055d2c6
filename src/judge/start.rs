//! Where a run's clock starts, in a case without an input file or with a mark. docs/timing.md has
//! the rules.

use std::collections::btree_map::Entry;
use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use super::cases::Case;
use super::context::Judge;
use super::inputs::Inputs;
use super::problem::LoadedProblem;
use super::runnable::{Runnable, Workers};
use super::statistics::median;
use super::verify::ended_well;
use crate::config::{GeneratorPrints, Problem, Start, placeholders};
use crate::problems::Argument;
use crate::programs::{LATE_ARGUMENT, Preload};
use crate::runner::{self, Mark, Process};
use crate::support::error::{Context, Error, Result};
use crate::support::files::{self, Scratch};
use crate::support::mutex::lock;

/// The reference's set-up time is the median of this many runs.
const SET_UP_RUNS: usize = 3;
/// Added to the allowance, because a short set-up is mostly noise.
const SET_UP_SLACK: Duration = Duration::from_millis(5);

/// The files of one run whose opening tells the judge the time. They last as long as this does.
#[derive(Default)]
pub struct ClockFiles(Option<Scratch>);

impl ClockFiles {
    /// Makes `process` keep the program's start-up off the clock, as far as it can.
    pub fn arrange(
        judge: &Judge,
        (problem, case): (&Problem, &Case),
        (runnable, inputs): (&Runnable, &Inputs),
        process: &mut Process,
    ) -> Result<Self> {
        let mut files = Self::default();
        let Runnable::Program { program, .. } = runnable else {
            return Ok(files);
        };
        let words = Vec::from_iter(inputs.staged.iter().map(Argument::word));
        let place = (!words.is_empty())
            .then(|| {
                process
                    .command
                    .windows(words.len())
                    .rposition(|part| part == words)
            })
            .flatten();
        // A program could start on drawn arguments before it opens its input.
        let has_drawn_words = case.spec.has_placeholder(placeholders::SEED)
            || (case.spec.is_drawn() && problem.generator_prints == GeneratorPrints::Arguments);
        let place = place.filter(|_| process.inputs.is_empty() || has_drawn_words);
        let preload = Preload::of(&judge.builder()?, program, place.is_some())?;
        if let (Some(place), Some(_)) = (place, &preload) {
            process.command[place..][..words.len()].fill(LATE_ARGUMENT.to_owned());
            let text = String::from_iter(words.iter().map(|word| format!("{word}\0")));
            let file = files.add("PODIUM_ARGUMENTS", &text, process)?;
            process.inputs.push(file);
        } else if has_drawn_words {
            // It has those words from the start, so that is where its clock starts.
            process.inputs.clear();
        }
        if let Some(preload) = preload {
            preload.apply(process);
        }
        if problem.start == Start::Mark {
            process.mark = Some(Mark {
                file: files.add("PODIUM_MARK", "", process)?,
                ends_run: false,
            });
        }
        Ok(files)
    }

    /// Writes a file that the program may read, and names it in the environment's `variable`.
    fn add(&mut self, variable: &str, text: &str, process: &mut Process) -> Result<PathBuf> {
        let scratch = self.0.take().map_or_else(Scratch::new, Ok)?;
        let folder = self.0.insert(scratch).path().join(variable.to_lowercase());
        let file = folder.join("file");
        fs::create_dir(&folder)
            .and_then(|()| fs::write(&file, text))
            .and_then(|()| files::set_mode(&file, 0o444))
            .and_then(|()| files::share(&folder))
            .cannot("prepare the clock's files")?;
        let path = file.to_string_lossy().into_owned();
        process.environment.insert(variable.to_owned(), path);
        process.confinement.readable.push(folder);
        Ok(file)
    }
}

/// The part of a program's `set_up` that goes beyond its allowance. The caller has the machine to
/// itself.
pub fn charge(
    judge: &Judge,
    problem: &LoadedProblem,
    case: &Case,
    ranks: usize,
    set_up: Duration,
) -> Result<Duration> {
    if set_up <= SET_UP_SLACK {
        return Ok(Duration::ZERO);
    }
    let mut known = lock(&case.reference_set_up_s);
    if let Entry::Vacant(unknown) = known.entry(ranks) {
        let runs = (0..SET_UP_RUNS).map(|_| reference_set_up(judge, problem, case, ranks));
        let runs = runs.collect::<Result<Vec<f64>>>()?;
        unknown.insert(median(runs).unwrap_or_default());
    }
    let allowed = Duration::from_secs_f64(known[&ranks] * problem.spec.set_up_allowance());
    Ok(set_up.saturating_sub(allowed + SET_UP_SLACK))
}

/// The seconds until the reference reaches the mark. Every rank of an MPI program repeats the
/// template's set-up, and they slow each other down, so as many copies of the reference run at once.
fn reference_set_up(
    judge: &Judge,
    problem: &LoadedProblem,
    case: &Case,
    ranks: usize,
) -> Result<f64> {
    let reference = problem.reference.runnable.as_ref();
    let reference = reference.map_err(|failure| Error::failure(&failure.cause))?;
    let has_ranks = reference.toolchain().is_some_and(|toolchain| toolchain.mpi);
    let copies = (0..if has_ranks { 1 } else { ranks }).map(|_| {
        let inputs = case.inputs.restage()?;
        let limits = problem.limits(judge.config);
        let mut process = reference.process(judge, &inputs, Workers::Default, limits);
        let files = ClockFiles::arrange(
            judge,
            (problem.spec, case),
            (reference, &inputs),
            &mut process,
        )?;
        process
            .mark
            .iter_mut()
            .for_each(|mark| mark.ends_run = true);
        Ok((process, (inputs, files)))
    });
    let copies = copies.collect::<Result<Vec<_>>>()?;
    let time = |process: &Process| {
        let run = runner::run(process)?;
        ended_well(&run, process).map_err(|rejection| {
            Error::failure(format_args!(
                "the reference failed in its set-up: {}",
                rejection.cause
            ))
        })?;
        let set_up = run.timing.set_up().ok_or_else(|| Error::failure(NO_MARK))?;
        Ok(set_up.as_secs_f64())
    };
    std::thread::scope(|scope| {
        let threads = copies
            .iter()
            .map(|(process, _)| scope.spawn(move || time(process)));
        Vec::from_iter(threads)
            .into_iter()
            .try_fold(0.0, |longest: f64, thread| {
                let seconds: Result<f64> = thread
                    .join()
                    .unwrap_or_else(|panic| std::panic::resume_unwind(panic));
                Ok(longest.max(seconds?))
            })
    })
}

pub const NO_MARK: &str = "the problem has start = \"mark\", but the reference never reaches the mark; call \
    podium_start() from podium.h in it, or set `mark` to the name of its timer function";
