//! `podium new`

use std::path::{Path, PathBuf};

use clap::Args;

use super::ConfigFlag;
use crate::config::Config;
use crate::programs::{starter_toolchains, write_project};
use crate::support::error::{Exit, Result};
use crate::support::output::{Output, warn};
use crate::support::text::{printable, shell_line};

const DEFAULT_TOOLCHAIN: &str = "c";

#[derive(Args)]
pub struct Arguments {
    /// A problem from `podium list`
    problem: String,
    /// Where to write the project [default: PROBLEM-TOOLCHAIN]
    #[arg(value_name = "DIR")]
    folder: Option<PathBuf>,
    /// A toolchain from `podium doctor`: c, cpp, openmp, mpi, mpi-openmp, cuda, rust, cargo, make…
    /// [default: c, or the first that has a starter]
    #[arg(long)]
    toolchain: Option<String>,
    #[command(flatten)]
    config: ConfigFlag,
}

pub fn run(arguments: &Arguments, out: &mut Output) -> Result<Exit> {
    let config = arguments.config.load()?;
    let (problem, spec) = config.problem(&arguments.problem)?;
    let chosen = arguments.toolchain.as_deref();
    let offered = starter_toolchains(&config, spec);
    let first = (offered.first().copied()).filter(|_| !offered.contains(&DEFAULT_TOOLCHAIN));
    let toolchain = config
        .toolchain(chosen.or(first).unwrap_or(DEFAULT_TOOLCHAIN))?
        .0;
    let folder = arguments
        .folder
        .clone()
        .unwrap_or_else(|| format!("{problem}-{toolchain}").into());
    let command = |project: &Path, settings: Option<PathBuf>| {
        let mut words = vec![
            Path::new("podium"),
            "judge".as_ref(),
            problem.as_ref(),
            project,
        ];
        words.extend(
            settings
                .iter()
                .flat_map(|file| ["--config".as_ref(), file.as_path()]),
        );
        shell_line(words.iter().map(|word| word.to_string_lossy()))
    };
    // A course's own problem and its provided files are unknown without its judge.toml.
    let needs_settings = !spec.is_built_in() || spec.provided.is_some();
    let settings = settings_seen_from(&folder, &config).filter(|_| needs_settings);
    let from_inside = command(Path::new("."), settings);
    write_project(&config, problem, toolchain, &folder, &from_inside)?;
    if let (None, Ok((meant, _))) = (chosen, config.toolchain(&folder.to_string_lossy()))
        && meant != toolchain
    {
        warn(format_args!(
            "this is the {toolchain} starter, in a folder called {meant}; for the other, give --toolchain {meant}"
        ));
    }
    let message = format!(
        "Wrote {}. Read its statement.md, and judge it with:\n\n    {}",
        folder.display(),
        command(&folder, arguments.config.config.clone())
    );
    out.line(printable(&message))?;
    Ok(Exit::Success)
}

/// A relative path if `project` lies in the course's folder, so that the two can move together.
fn settings_seen_from(project: &Path, config: &Config) -> Option<PathBuf> {
    let (file, project) = (config.file()?, std::path::absolute(project).ok()?);
    let below = project.strip_prefix(config.folder()?).ok();
    match below.filter(|below| below.iter().all(|name| name != "..")) {
        Some(below) => Some(PathBuf::from_iter(below.iter().map(|_| "..")).join(file.file_name()?)),
        None => Some(file),
    }
}
