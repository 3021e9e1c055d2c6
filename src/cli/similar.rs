//! `podium similar`

use std::collections::HashSet;
use std::io::Write;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use clap::Args;

use super::ConfigFlag;
use crate::config::Config;
use crate::course::{Gradebook, Intake, Store, View, open_existing_store};
use crate::programs::hand_in::HandIn;
use crate::report::saved::check_destination;
use crate::report::similar::{Text, web_page};
use crate::similar::{self, Thresholds, Work, published};
use crate::support::error::{Context, Error, Exit, Result};
use crate::support::files::{self, Scratch};
use crate::support::output::{Output, warn};
use crate::support::text::one_line;

const PIPE_COLUMNS: u16 = 160;

#[derive(Args)]
pub struct Arguments {
    /// A problem from `podium list`
    problem: String,
    /// One zip or folder with a whole class, as for `podium grade`, or several programs [default: the
    /// submissions that count in the course]
    #[arg(value_name = "PATH")]
    programs: Vec<PathBuf>,
    /// Code that everyone was given besides the starter
    #[arg(long, value_name = "PATH")]
    handed_out: Vec<PathBuf>,
    /// List a pair if this percentage of either's own code is shared
    #[arg(long, value_name = "PERCENT", default_value_t = 35, value_parser = clap::value_parser!(u8).range(0..=100))]
    min_share: u8,
    /// …and at least this many tokens. Six times as many are listed at any share
    #[arg(long, value_name = "N", default_value = "80")]
    min_tokens: NonZeroUsize,
    /// The most pairs to list
    #[arg(long, value_name = "N", default_value = "100")]
    limit: NonZeroUsize,
    /// Only the course's submissions with this toolchain
    #[arg(long, conflicts_with = "programs")]
    toolchain: Option<String>,
    /// Also write a page with every shared passage side by side
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Print the pairs as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    config: ConfigFlag,
}

pub fn run(arguments: &Arguments, out: &mut Output) -> Result<Exit> {
    let config = arguments.config.load()?;
    let (problem, spec) = config.problem(&arguments.problem)?;
    if let Some(path) = &arguments.html {
        check_destination(path, &config, &arguments.programs)?;
    }
    let mut handed_out = read(&config, &arguments.handed_out)?;
    handed_out.push(published::starters(&config, problem)?);
    let toolchain = arguments.toolchain.as_deref();
    let mut works = match &arguments.programs[..] {
        [] => counted(&open_existing_store(&config)?, &config, problem, toolchain)?,
        [class]
            if class.is_dir()
                || class
                    .extension()
                    .is_some_and(|end| end.eq_ignore_ascii_case("zip")) =>
        {
            downloaded(class, &config, problem)?
        }
        paths => read(&config, paths)?,
    };
    works.extend(published::solutions(spec));

    let thresholds = Thresholds {
        min_tokens: arguments.min_tokens.get(),
        min_share: f64::from(arguments.min_share) / 100.0,
        max_pairs: arguments.limit.get(),
    };
    let findings = &similar::find(problem, &works, &handed_out, thresholds);
    if let Some(path) = &arguments.html {
        files::write(path, |file| file.write_all(web_page(findings).as_bytes()))?;
    }
    if arguments.json {
        out.line(serde_json::to_string_pretty(findings).cannot("write JSON")?)?;
    } else {
        let size = console::Term::stdout().size_checked();
        let columns = size.map_or(PIPE_COLUMNS, |(_, columns)| columns).into();
        out.line(Text { findings, columns })?;
    }
    Ok(Exit::Success)
}

fn read(config: &Config, paths: &[PathBuf]) -> Result<Vec<Work>> {
    let work = |path: &PathBuf| {
        let HandIn {
            mut source, root, ..
        } = HandIn::read(config, path, &[])?;
        let from_given_path = |(path, bytes): (PathBuf, _)| (root.join(path), bytes);
        source.files = source.files.into_iter().map(from_given_path).collect();
        let work = Work::of_source(&path.to_string_lossy(), &source);
        match work.files.is_empty() {
            true => Err(Error::in_file(
                path,
                "there is no C, C++, CUDA or Rust source here",
            )),
            false => Ok(work),
        }
    };
    paths.iter().map(work).collect()
}

/// Leaves the course's own store alone.
fn downloaded(class: &Path, config: &Config, problem: &str) -> Result<Vec<Work>> {
    let scratch = Scratch::new()?;
    let store = &Store::at(scratch.path().join("class.db"))?;
    Intake {
        store,
        config,
        problem,
        toolchain: None,
        layout: None,
        inside: None,
        time_zone: None,
    }
    .read(class)?;
    counted(store, config, problem, None)
}

/// A team's members share one submission.
fn counted(
    store: &Store,
    config: &Config,
    problem: &str,
    toolchain: Option<&str>,
) -> Result<Vec<Work>> {
    let book = Gradebook::load(
        store,
        config,
        problem,
        View {
            toolchain,
            ..View::default()
        },
    )?;
    let (mut works, mut seen) = (Vec::new(), HashSet::new());
    for row in &book.rows {
        let Some(submission) = row
            .submission
            .as_ref()
            .filter(|submission| seen.insert(submission.id))
        else {
            continue;
        };
        if let Some(why) = &submission.refusal {
            warn(one_line(&format!("{} is not compared: {why}", row.label)));
        } else {
            let name = row.team.clone().unwrap_or_else(|| row.label.clone());
            works.push(Work::of_source(&name, &store.source(submission)?));
        }
    }
    if works.is_empty() {
        return Err(Error::input(format_args!(
            "there is no submission to compare; run `podium grade {problem} SOURCE` first"
        )));
    }
    Ok(works)
}
