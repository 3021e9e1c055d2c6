//! What each built-in problem provides to the rest of podium.

use std::path::{Path, PathBuf};

use clap::{ArgMatches, Args, Command, FromArgMatches};

use super::answer_key::{AnswerKey, Tolerance};
use super::engine::Engine;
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
    /// Returns the argument with a relative path resolved against `folder`.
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

/// The Rust code that comes with a built-in problem. A course's own problem names programs instead.
#[derive(Debug)]
pub struct BuiltInCode {
    pub name: &'static str,
    /// One line for `podium list` and `--help`.
    pub summary: &'static str,
    /// The unit of `AnswerKey::work`, as it appears in a rate: "pairs" gives "12 G pairs/s".
    pub work_unit: &'static str,
    /// The fewest 32-bit operations that one unit of work takes, where there is such a bound.
    pub least_operations: Option<f64>,
    /// Adds the arguments that every contestant takes, and the extra flags of `podium solve`.
    pub solve_flags: fn(Command) -> Command,
    /// Reads the case, computes on the engine and calls `Output::answer`. A GPU variant loads its
    /// kernels before it opens any input.
    pub solve: fn(&ArgMatches, &Engine, &mut Output) -> Result<()>,
    /// Adds the flags of `podium gen`, besides `--seed`, `--out` and `--force`.
    pub gen_flags: fn(Command) -> Command,
    /// Writes a case into a folder, and returns its arguments, with file names relative to that
    /// folder. The same flags and seed give the same files in every release.
    pub generate: fn(&ArgMatches, u64, &Path) -> Result<Vec<Argument>>,
    /// Returns the arguments that contestants get for a case. It opens no input, but it may build
    /// public data in the cache.
    pub arguments: fn(&[String]) -> Result<Vec<Argument>>,
    /// Computes the right answer with the fastest variant that needs no GPU.
    pub answer_key: fn(&[String], Tolerance) -> Result<AnswerKey>,
    /// Returns every CUDA source, for `podium doctor` to compile. Generated sources have one sample
    /// each.
    pub kernels: fn() -> Vec<Kernel>,
}

impl BuiltInCode {
    pub fn solve_command(&self) -> Command {
        self.command(self.solve_flags)
    }

    pub fn gen_command(&self) -> Command {
        self.command(self.gen_flags)
    }

    fn command(&self, add_flags: fn(Command) -> Command) -> Command {
        // Set the summary last, or clap would replace it with the doc comment of the flags' struct.
        let command = add_flags(Command::new(self.name));
        command.about(self.summary).long_about(None)
    }
}

/// Reads words as the arguments that `T` describes.
pub fn parse<T: Args>(words: &[String]) -> Result<T> {
    from_matches(&parse_words(
        T::augment_args(Command::new("podium")),
        words,
    )?)
}

/// Parses arguments that did not come from podium's command line, such as those in judge.toml.
pub fn parse_words(command: Command, words: &[String]) -> Result<ArgMatches> {
    command
        .no_binary_name(true)
        .disable_help_flag(true)
        .try_get_matches_from(words)
        .map_err(usage_error)
}

pub fn from_matches<T: FromArgMatches>(matches: &ArgMatches) -> Result<T> {
    T::from_arg_matches(matches).map_err(usage_error)
}

/// Turns the first paragraph of clap's message into a one-line error.
fn usage_error(error: clap::Error) -> Error {
    let message = error.to_string();
    let cause = message.split("\n\n").next().unwrap_or_default();
    let words: Vec<&str> = cause
        .trim_start_matches("error:")
        .split_whitespace()
        .collect();
    Error::input(words.join(" "))
}
