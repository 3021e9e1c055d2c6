//! `podium init`

use std::num::NonZeroU16;
use std::path::PathBuf;

use clap::Args;

use crate::config::Config;
use crate::course::write_course;
use crate::machine::physical_cores;
use crate::runner::Slot;
use crate::support::error::{Exit, Result};
use crate::support::output::Output;
use crate::support::text::printable;
use crate::support::units;

#[derive(Args)]
pub struct Arguments {
    /// Where to set up the course; files that are there already are kept
    #[arg(value_name = "DIR", default_value = ".")]
    folder: PathBuf,
    /// The problem that the rubric and the CI files start with
    #[arg(long, default_value = "storms")]
    problem: String,
    /// Fit the rubric to one of N slots, for `grade --slots N` and `serve --slots N`
    #[arg(long, value_name = "N", default_value = "1")]
    slots: NonZeroU16,
}

pub fn run(arguments: &Arguments, out: &mut Output) -> Result<Exit> {
    let config = Config::load(None)?;
    let problem = config.problem(&arguments.problem)?.0;
    let (cores, whose) = match Slot::divide(arguments.slots)? {
        [] => (physical_cores(), "this machine's"),
        _ => (Slot::in_each(|| Ok(physical_cores()))?[0], "a slot's"),
    };
    for (name, is_new) in write_course(&arguments.folder, problem, cores)? {
        let (verb, path) = (
            if is_new { "wrote" } else { "kept " },
            arguments.folder.join(name),
        );
        out.line(printable(&format!("{verb} {}", path.display())))?;
    }
    out.line(format_args!(
        "\nA new rubric fits {whose} {cores}. Set the points and the deadline in judge.toml. Then, in that folder:\n\n    \
         podium grade {problem} submissions.zip\n    \
         podium export {problem} --format csv -o grades.csv",
 cores = units::count(cores, "core") ))?;
    Ok(Exit::Success)
}
