//! `podium gen`

use std::fs;
use std::path::PathBuf;

use clap::{Args, Command};

use super::{PerProblem, SharedFlags};
use crate::problems::BuiltInCode;
use crate::support::error::{Error, Exit, Result};
use crate::support::files::Scratch;
use crate::support::output::Output;
use crate::support::text::shell_line;

#[derive(Args)]
pub struct Generate {
    /// The same seed and flags give the same files in every release
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// The folder to write to
    #[arg(long, short, value_name = "FOLDER", default_value = ".")]
    out: PathBuf,
    /// Replace files of the same name that differ
    #[arg(long)]
    force: bool,
}

impl SharedFlags for Generate {
    fn subcommand(problem: &BuiltInCode) -> Command {
        problem.gen_command()
    }
}

pub fn run(command: &PerProblem<Generate>, out: &mut Output) -> Result<Exit> {
    let Generate {
        seed,
        out: folder,
        force,
    } = &command.flags;
    fs::create_dir_all(folder).map_err(|cause| Error::unwritable(folder, &cause))?;
    let scratch = Scratch::inside(folder)?;
    let arguments = (command.problem.generate)(&command.matches, *seed, scratch.path())?;
    scratch.deliver(folder, *force)?;
    out.line(shell_line(
        arguments
            .iter()
            .map(|argument| argument.under(folder).word()),
    ))?;
    Ok(Exit::Success)
}
