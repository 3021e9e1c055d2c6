//! The command line: one file per command, which parses its flags and calls the modules below.

mod cache;
mod doctor;
mod export;
mod generate;
mod grade;
mod init;
mod intake;
mod judge;
mod list;
mod mine;
mod new;
mod problem;
mod roster;
mod serve;
mod show;
mod similar;
mod solve;
mod submit;
mod vault;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::builder::PossibleValuesParser;
use clap::{ArgMatches, Args, Command, CommandFactory, FromArgMatches, Parser, Subcommand};
use clap_complete::Shell;
use console::style;

use crate::config::Config;
use crate::problems::{self, BuiltInCode};
use crate::runner;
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
    /// Check, time and rank the built-in variants and any programs given
    Judge(Box<judge::Arguments>),
    /// Write a starter project with the problem's statement
    New(new::Arguments),
    /// Run one built-in variant as a contestant: print `Time:` and `Result:`
    Solve(PerProblem<solve::Solve>),
    /// Write a seeded input and print the arguments that use it
    Gen(PerProblem<generate::Generate>),
    /// Send a program to a course's online judge, and print its report
    Submit(submit::Arguments),
    /// Run the online judge of the course in this folder
    Serve(serve::Arguments),
    /// Enrol students for the online judge, and issue or revoke their tokens
    Roster(roster::Arguments),
    /// Search for real DETI coins and keep them in a vault
    Mine(mine::Arguments),
    /// Verify a vault of DETI coins and count them by value
    Vault(vault::Arguments),
    /// Set up a course folder: judge.toml, a secret and CI files
    Init(init::Arguments),
    /// Write, prove and pack a course's own problem
    #[command(subcommand)]
    Problem(problem::Action),
    /// Judge a whole class and work out its points
    Grade(grade::Arguments),
    /// Undo the intake of a download, remove a wrong student, or restore either
    Intake(intake::Arguments),
    /// Explain a student's grade, or list the class with its leaderboards
    Show(show::Arguments),
    #[command(hide = true)]
    SlurmTask(grade::TaskArguments),
    /// Write a graded class as a gradebook, a filled-in LMS sheet or web pages
    Export(export::Arguments),
    /// List submissions that share unusually much code, side by side
    Similar(similar::Arguments),
    /// List the problems, suites and cases
    List(list::Arguments),
    /// Say what this machine can run, and how to get what it lacks
    Doctor(doctor::Arguments),
    /// Show the size of the cache of inputs and built programs, or clear it
    Cache(cache::Arguments),
    /// Print a shell's completion script, as in `source <(podium completions bash)`
    Completions { shell: Shell },
}

#[derive(Args)]
struct ConfigFlag {
    /// Settings to lay over the defaults [default: ./judge.toml, if there is one]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

impl ConfigFlag {
    fn load(&self) -> Result<Config> {
        Config::load(self.config.as_deref())
    }
}

/// Runs the `podium` command on the process's arguments.
pub fn main() -> ExitCode {
    if std::env::args_os()
        .nth(1)
        .is_some_and(|first| first == runner::SUPERVISOR_FLAG)
    {
        return runner::supervisor_main();
    } else if std::env::args_os().nth(1) == Some(runner::NODE_FLAG.into()) {
        return runner::node_main();
    }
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
        Action::Judge(arguments) => judge::run(&arguments, out),
        Action::New(arguments) => new::run(&arguments, out),
        Action::Submit(arguments) => submit::run(&arguments, out),
        Action::Serve(arguments) => serve::run(&arguments, out),
        Action::Roster(arguments) => roster::run(&arguments, out),
        Action::Mine(command) => mine::run(command, out),
        Action::Vault(command) => vault::run(&command, out),
        Action::Init(arguments) => init::run(&arguments, out),
        Action::Problem(action) => problem::run(&action, out),
        Action::Grade(arguments) => grade::run(&arguments, out),
        Action::Intake(arguments) => intake::run(&arguments, out),
        Action::Show(arguments) => show::run(&arguments, out),
        Action::SlurmTask(arguments) => grade::run_task(&arguments),
        Action::Export(arguments) => export::run(&arguments, out),
        Action::Similar(arguments) => similar::run(&arguments, out),
        Action::List(arguments) => list::run(&arguments, out),
        Action::Doctor(arguments) => doctor::run(&arguments, out),
        Action::Cache(arguments) => cache::run(&arguments, out),
        Action::Completions { shell } => completions(shell, out),
    }
}

fn completions(shell: Shell, out: &mut Output) -> Result<Exit> {
    // `judge`, `new` and `list` take any problem's name, because a course adds its own. The shell
    // completes the built-in names.
    let names = PossibleValuesParser::new(problems::ALL.iter().map(|problem| problem.name));
    let suggest = |argument: clap::Arg| {
        if argument.get_id() == "problem" {
            argument.value_parser(names.clone())
        } else {
            argument
        }
    };
    let mut command = Cli::command().mut_subcommands(|command| command.mut_args(suggest));
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "podium", &mut script);
    out.line(String::from_utf8_lossy(&script).trim_end())?;
    Ok(Exit::Success)
}

/// A command with one subcommand per problem, and flags `F` that they all share.
struct PerProblem<F> {
    flags: F,
    problem: &'static BuiltInCode,
    /// The problem's own arguments.
    matches: ArgMatches,
}

trait SharedFlags: Args {
    fn subcommand(problem: &BuiltInCode) -> Command;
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
