//! The command line: one file per command, each of which only parses and wires.

mod generate;
mod solve;

use std::process::ExitCode;

use clap::{ArgMatches, Args, Command, FromArgMatches, Parser, Subcommand};
use console::style;

use crate::problems::{self, Registered};
use crate::support::error::{Error, Exit, Result};
use crate::support::output::{Output, remark};
use crate::support::text::printable;

/// Judges parallel programs: checks their answers, times them and ranks them by speedup.
#[derive(Parser)]
#[command(name = "podium", version)]
struct Cli {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Run one built-in variant as a contestant: print `Time:` and `Result:`
    Solve(PerProblem<solve::Solve>),
    /// Write a seeded input and print the arguments that use it
    Gen(PerProblem<generate::Generate>),
}

/// Runs the `podium` command on the process's arguments.
pub fn main() -> ExitCode {
    let mut out = Output::stdout();
    let ended = run(Cli::parse().action, &mut out).and_then(|exit| out.flush().map(|()| exit));
    let exit = ended.unwrap_or_else(|error| {
        if !matches!(error, Error::OutputClosed) {
            let label = style("error:").for_stderr().red().bold();
            remark(format_args!("{label} {}", printable(&error.to_string())));
        }
        error.exit()
    });
    ExitCode::from(exit as u8)
}

fn run(action: Action, out: &mut Output) -> Result<Exit> {
    match action {
        Action::Solve(command) => solve::run(&command, out),
        Action::Gen(command) => generate::run(&command, out),
    }
}

/// A command with one subcommand per problem, and flags `F` that they all share.
struct PerProblem<F> {
    flags: F,
    problem: &'static dyn Registered,
    /// The problem's own arguments.
    matches: ArgMatches,
}

trait SharedFlags: Args {
    fn subcommand(problem: &dyn Registered) -> Command;
}

impl<F: SharedFlags> Args for PerProblem<F> {
    fn augment_args(command: Command) -> Command {
        let about = command.get_about().cloned().unwrap_or_default();
        F::augment_args(command)
            .about(about)
            .mut_args(|flag| flag.global(true))
            .subcommands(problems::ALL.iter().map(|&problem| F::subcommand(problem)))
            .subcommand_value_name("PROBLEM")
            .subcommand_help_heading("Problems")
            .subcommand_required(true)
            .disable_help_subcommand(true)
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl<F: SharedFlags> FromArgMatches for PerProblem<F> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let missing = || clap::Error::new(clap::error::ErrorKind::MissingSubcommand);
        let (name, matches) = matches.subcommand().ok_or_else(missing)?;
        Ok(Self {
            flags: F::from_arg_matches(matches)?,
            problem: problems::find(name).ok_or_else(missing)?,
            matches: matches.clone(),
        })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}
