//! Where a run's clock starts, in a case without an input file or with a mark. docs/timing.md has
//! the rules.

use std::fs;
use std::path::PathBuf;

use super::case::Case;
use super::context::Judge;
use super::inputs::Inputs;
use super::runnable::Runnable;
use crate::config::{GeneratorPrints, Problem, Start, placeholders};
use crate::problems::Argument;
use crate::programs::{LATE_ARGUMENT, Preload};
use crate::runner::{Mark, Process};
use crate::support::error::{Context, Result};
use crate::support::files::{self, Scratch};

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
