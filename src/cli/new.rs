//! `podium new`

use std::path::{Path, PathBuf};

use clap::Args;

use super::ConfigFlag;
use crate::programs::write_project;
use crate::support::error::{Exit, Result};
use crate::support::output::Output;
use crate::support::text::{printable, shell_line};

#[derive(Args)]
pub struct Arguments {
    /// A problem from `podium list`
    problem: String,
    /// Where to write the project [default: PROBLEM-TOOLCHAIN]
    #[arg(value_name = "DIR")]
    folder: Option<PathBuf>,
    /// A toolchain from `podium doctor`: c, cpp, openmp, mpi, mpi-openmp, cuda, rust, cargo, make…
    #[arg(long, default_value = "c")]
    toolchain: String,
    #[command(flatten)]
    config: ConfigFlag,
}

pub fn run(arguments: &Arguments, out: &mut Output) -> Result<Exit> {
    let config = arguments.config.load()?;
    let (problem, toolchain) = (
        config.problem(&arguments.problem)?.0,
        config.toolchain(&arguments.toolchain)?.0,
    );
    let folder = arguments
        .folder
        .clone()
        .unwrap_or_else(|| format!("{problem}-{toolchain}").into());
    let command =
        |project: &Path| shell_line(["podium", "judge", problem, &project.to_string_lossy()]);
    write_project(
        &config,
        problem,
        toolchain,
        &folder,
        &command(Path::new(".")),
    )?;
    let message = format!(
        "Wrote {}. Read its statement.md, and judge it with:\n\n    {}",
        folder.display(),
        command(&folder)
    );
    out.line(printable(&message))?;
    Ok(Exit::Success)
}
