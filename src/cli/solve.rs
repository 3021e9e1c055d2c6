//! `podium solve`

use clap::Command;

use super::{PerProblem, SharedFlags};
use crate::problems::{BuiltInCode, EngineChoice};
use crate::support::error::{Exit, Result};
use crate::support::output::Output;

pub type Solve = EngineChoice;

impl SharedFlags for Solve {
    fn subcommand(problem: &BuiltInCode) -> Command {
        problem.solve_command()
    }
}

pub fn run(command: &PerProblem<Solve>, out: &mut Output) -> Result<Exit> {
    let engine = command.flags.start()?;
    (command.problem.solve)(&command.matches, &engine, out)?;
    Ok(Exit::Success)
}
