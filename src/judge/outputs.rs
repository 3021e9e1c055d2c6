//! Finds the arguments of a course's own case that name a file to be written.
//!
//! Such a file lies in the course's folder as soon as someone has run a program there by hand, and
//! then looks like an input. Only the reference program knows the difference.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::context::Judge;
use super::inputs::Inputs;
use super::problem::LoadedProblem;
use super::runnable::{Runnable, Workers};
use crate::problems::Argument;
use crate::runner::{self, Isolation};
use crate::support::error::{Context, Result};
use crate::support::{cache, files};

/// Turns each "input" that the reference writes to into a plain name, which a program can create in
/// its own folder. A case's `baseline` stands in for the reference.
pub fn named_plainly(
    judge: &Judge,
    problem: &LoadedProblem,
    baseline: Option<&Runnable>,
    mut arguments: Vec<Argument>,
) -> Result<Vec<Argument>> {
    let generated = cache::root()?;
    let listed = Vec::from_iter(arguments.iter().filter_map(|argument| match argument {
        Argument::Input(path) if !path.starts_with(generated) => Some(path),
        _ => None,
    }));
    let reference = baseline.or(problem.reference.runnable.as_ref().ok());
    let Some(reference) = reference.filter(|_| !problem.spec.is_built_in() && !listed.is_empty())
    else {
        return Ok(arguments);
    };
    let dates = Vec::from_iter(listed.into_iter().map(|path| modified(path)));
    let key = problem
        .cache_key
        .clone()
        .with(format!("{arguments:?} {dates:?}"))
        .key();
    let outputs: Vec<usize> = match cache::load_json("outputs", &key) {
        Some(outputs) => outputs,
        None => written_by(judge, reference, &arguments)
            .inspect(|outputs| cache::store_json("outputs", &key, outputs))?,
    };
    for index in outputs {
        let path = PathBuf::from(arguments[index].word());
        let name = path.file_name().unwrap_or_default();
        arguments[index] = Argument::Text(name.to_string_lossy().into_owned());
    }
    Ok(arguments)
}

/// Runs the reference on writable copies of the files, and returns the places of those it changed.
fn written_by(judge: &Judge, reference: &Runnable, arguments: &[Argument]) -> Result<Vec<usize>> {
    let copies = Inputs::stage(arguments.to_vec())?;
    for copy in copies.staged_inputs() {
        files::set_mode(&copy, 0o644)
            .and_then(|()| File::open(&copy)?.set_modified(SystemTime::UNIX_EPOCH))
            .cannot("stage the inputs")?;
    }
    let mut process = reference.process(judge, &copies, Workers::Default, judge.config.limits);
    // In a sandbox every input is read-only.
    process.confinement.isolation = Isolation::Off;
    runner::run(&process)?;
    let is_written = |argument: &Argument| matches!(argument, Argument::Input(copy) if modified(copy) != Some(SystemTime::UNIX_EPOCH));
    Ok(Vec::from_iter(
        (0..arguments.len()).filter(|&index| is_written(&copies.staged[index])),
    ))
}

fn modified(path: &Path) -> Option<SystemTime> {
    fs::metadata(path).ok()?.modified().ok()
}
