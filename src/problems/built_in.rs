//! The trait that a built-in problem implements, and its untyped face for the rest of podium.

use std::path::{Path, PathBuf};

use clap::{ArgMatches, Args, Command, FromArgMatches};

use super::{AnswerKey, Engine, Tolerance};
use crate::gpu::Kernel;
use crate::support::error::{Error, Result};
use crate::support::output::Output;

/// One of the arguments that a contestant is given.
#[derive(Debug, Clone, PartialEq)]
pub enum Argument {
    Text(String),
    /// A file whose first opening starts the judge's clock.
    Input(PathBuf),
    /// A file that a contestant may load before its clock starts.
    Public(PathBuf),
}

impl Argument {
    /// The argument with a relative path taken to lie in `folder`.
    pub fn under(&self, folder: &Path) -> Self {
        match self {
            Self::Text(text) => Self::Text(text.clone()),
            Self::Input(path) => Self::Input(folder.join(path)),
            Self::Public(path) => Self::Public(folder.join(path)),
        }
    }

    pub fn word(&self) -> String {
        match self {
            Self::Text(text) => text.clone(),
            Self::Input(path) | Self::Public(path) => path.to_string_lossy().into_owned(),
        }
    }
}

pub trait BuiltIn: Sync {
    const NAME: &'static str;
    /// One line for `podium list` and `--help`.
    const SUMMARY: &'static str;
    /// What `AnswerKey::work` counts, as it reads in a rate: "pairs" for "12 G pairs/s".
    const WORK_UNIT: &'static str;

    /// The positional arguments that every contestant takes.
    type Case: Args;
    /// The further flags of `podium solve`.
    type Options: Args;
    /// The flags of `podium gen`, besides `--seed`, `--out` and `--force`.
    type Recipe: Args;

    /// Reads the case, computes on `engine` and calls `out.answer`. A GPU variant loads its
    /// kernels before it opens any input.
    fn solve(
        case: &Self::Case,
        options: &Self::Options,
        engine: &Engine,
        out: &mut Output,
    ) -> Result<()>;

    /// Writes a case into `folder`, the same for one recipe and seed in every release, and
    /// returns its arguments with the files' bare names.
    fn generate(recipe: &Self::Recipe, seed: u64, folder: &Path) -> Result<Vec<Argument>>;

    /// The case as contestants get it. Opens no input, but may build public data in the cache.
    fn arguments(case: &Self::Case) -> Result<Vec<Argument>>;

    /// The right answer, by the fastest way that needs no GPU.
    fn answer_key(case: &Self::Case, tolerance: Tolerance) -> Result<AnswerKey>;

    /// Every CUDA source, with a sample of any that is generated, for `podium doctor` to compile.
    fn kernels() -> Vec<Kernel>;
}

/// A `BuiltIn` whose arguments are still words.
pub trait Registered: Sync {
    fn name(&self) -> &'static str;
    fn summary(&self) -> &'static str;
    fn work_unit(&self) -> &'static str;
    fn solve_command(&self) -> Command;
    fn solve(&self, matches: &ArgMatches, engine: &Engine, out: &mut Output) -> Result<()>;
    fn gen_command(&self) -> Command;
    fn generate(&self, matches: &ArgMatches, seed: u64, folder: &Path) -> Result<Vec<Argument>>;
    fn arguments(&self, words: &[String]) -> Result<Vec<Argument>>;
    fn answer_key(&self, words: &[String], tolerance: Tolerance) -> Result<AnswerKey>;
    fn kernels(&self) -> Vec<Kernel>;
}

impl<P: BuiltIn> Registered for P {
    fn name(&self) -> &'static str {
        P::NAME
    }

    fn summary(&self) -> &'static str {
        P::SUMMARY
    }

    fn work_unit(&self) -> &'static str {
        P::WORK_UNIT
    }

    fn solve_command(&self) -> Command {
        let command = P::Case::augment_args(Command::new(P::NAME));
        describe::<P>(P::Options::augment_args(command))
    }

    fn solve(&self, matches: &ArgMatches, engine: &Engine, out: &mut Output) -> Result<()> {
        P::solve(&typed(matches)?, &typed(matches)?, engine, out)
    }

    fn gen_command(&self) -> Command {
        describe::<P>(P::Recipe::augment_args(Command::new(P::NAME)))
    }

    fn generate(&self, matches: &ArgMatches, seed: u64, folder: &Path) -> Result<Vec<Argument>> {
        P::generate(&typed(matches)?, seed, folder)
    }

    fn arguments(&self, words: &[String]) -> Result<Vec<Argument>> {
        P::arguments(&parse_case::<P>(words)?)
    }

    fn answer_key(&self, words: &[String], tolerance: Tolerance) -> Result<AnswerKey> {
        P::answer_key(&parse_case::<P>(words)?, tolerance)
    }

    fn kernels(&self) -> Vec<Kernel> {
        P::kernels()
    }
}

/// Replaces the description that clap takes from the argument types' own comments.
fn describe<P: BuiltIn>(command: Command) -> Command {
    command.about(P::SUMMARY).long_about(None)
}

fn parse_case<P: BuiltIn>(words: &[String]) -> Result<P::Case> {
    let command = P::Case::augment_args(Command::new(P::NAME));
    typed(&parse_words(command, words)?)
}

/// Parses words that came from somewhere other than our own command line.
pub fn parse_words(command: Command, words: &[String]) -> Result<ArgMatches> {
    command
        .no_binary_name(true)
        .disable_help_flag(true)
        .try_get_matches_from(words)
        .map_err(usage_error)
}

pub fn typed<T: FromArgMatches>(matches: &ArgMatches) -> Result<T> {
    T::from_arg_matches(matches).map_err(usage_error)
}

/// The first paragraph of clap's message, on one line.
fn usage_error(error: clap::Error) -> Error {
    let message = error.to_string();
    let cause = message.split("\n\n").next().unwrap_or_default();
    let words: Vec<&str> = cause
        .trim_start_matches("error:")
        .split_whitespace()
        .collect();
    Error::input(words.join(" "))
}
