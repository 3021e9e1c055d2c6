//! `podium problem`

use std::io::Write;
use std::path::{Path, PathBuf};

use clap::{Args, Subcommand};
use console::style;

use super::ConfigFlag;
use crate::config::{Config, FILE_NAME, PROBLEM_FILE, Problem, pick};
use crate::course::{Outcome, Pack, check_problem, write_problem};
use crate::judge::{Judge, SandboxPolicy};
use crate::programs::write_new_files;
use crate::report::progress::Progress;
use crate::support::error::{Error, Exit, Result};
use crate::support::eviction::CacheInUse;
use crate::support::files;
use crate::support::output::{Output, warn};
use crate::support::text::{one_line, printable, shell_line};
use crate::support::units::count;

#[derive(Subcommand)]
pub enum Action {
    /// Write a working problem into the folder NAME, and add it to judge.toml
    New(Named),
    /// Prove a problem before students meet it
    ///
    /// The reference must repeat itself, hidden draws must differ, the staff's solutions must pass,
    /// the programs in wrong/ must fail, and the cases must last long enough to time.
    Check {
        #[command(flatten)]
        problem: Named,
        /// Run only this suite [default: all; for a built-in problem, those that are graded]
        #[arg(long)]
        suite: Option<String>,
    },
    /// Write what students need to judge at home as the practice queue does
    Pack {
        #[command(flatten)]
        problem: Named,
        /// A new folder, or a file that ends in .zip [default: NAME-pack]
        #[arg(long, short, value_name = "PATH")]
        out: Option<PathBuf>,
    },
}

#[derive(Args)]
pub struct Named {
    /// The problem's name
    name: String,
    #[command(flatten)]
    config: ConfigFlag,
}

pub fn run(action: &Action, out: &mut Output) -> Result<Exit> {
    match action {
        Action::New(problem) => new(problem, out),
        Action::Check { problem, suite } => check(problem, suite.as_deref(), out),
        Action::Pack { problem, out: path } => pack(problem, path.as_deref(), out),
    }
}

impl Named {
    fn find<'a>(&self, config: &'a Config) -> Result<&'a Problem> {
        let name = self.name.trim_end_matches('/');
        match config.problem(name) {
            Ok((_, problem)) => Ok(problem),
            Err(unknown) if config.resolve(name).join(PROBLEM_FILE).is_file() => {
                Err(Error::input(format_args!(
                    "{unknown}. To use that folder, add `[problems.NAME]` with `from = \"{name}\"` to {FILE_NAME}"
                )))
            }
            Err(unknown) => Err(unknown),
        }
    }
}

fn new(Named { name, config }: &Named, out: &mut Output) -> Result<Exit> {
    let settings = config.config.as_deref().unwrap_or(Path::new(FILE_NAME));
    write_problem(settings, name)?;
    let flag = (config.config.iter()).flat_map(|file| ["--config".into(), file.to_string_lossy()]);
    let command = ["podium", "problem", "check", name].map(Into::into);
    out.line(printable(&format!(
        "Wrote {}, and added it to {}. Make it your own, and prove it with:\n\n    {}",
        settings.with_file_name(name).join(PROBLEM_FILE).display(),
        settings.display(),
        shell_line(command.into_iter().chain(flag))
    )))?;
    Ok(Exit::Success)
}

fn check(named: &Named, suite: Option<&str>, out: &mut Output) -> Result<Exit> {
    let config = named.config.load()?;
    let problem = named.find(&config)?;
    let suites = match suite {
        Some(name) => vec![pick("suite", name, &problem.suites())?.0.to_owned()],
        None if problem.is_built_in() => {
            let parts = config.parts(&problem.name, None);
            Vec::from_iter(std::collections::BTreeSet::from_iter(
                parts.iter().flat_map(|part| part.rubric.suites()),
            ))
        }
        None => problem.suites().into_keys().collect(),
    };
    let (_cache, progress) = (CacheInUse::new()?, Progress::start());
    let show = |event| progress.show(event);
    let judge = Judge::new(&config, SandboxPolicy::BestEffort, &show)?;
    let mut failures = 0;
    check_problem(&judge, problem, &suites, &mut |outcome, text| {
        failures += usize::from(outcome == Outcome::Failed);
        let label = match outcome {
            Outcome::Passed => style("ok    ").green(),
            Outcome::Note => style("note  ").yellow(),
            Outcome::Failed => style("FAILED").red().bold(),
        };
        let text = printable(text).replace('\n', "\n       | ");
        progress.pause(|| {
            out.line(format_args!("{label} {text}"))
                .and_then(|()| out.flush())
        })
    })?;
    drop(judge);
    drop(progress);
    let (summary, exit) = match failures {
        0 => ("is ready for students".to_owned(), Exit::Success),
        _ => (format!("has {}", count(failures, "fault")), Exit::Rejected),
    };
    out.line(format_args!("\n{} {summary}.", problem.name))?;
    Ok(exit)
}

fn pack(named: &Named, path: Option<&Path>, out: &mut Output) -> Result<Exit> {
    let config = named.config.load()?;
    let pack = Pack::of(&config, &named.find(&config)?.name)?;
    let path = path.map_or(PathBuf::from(&pack.name), Path::to_owned);
    let listing = String::from_iter(
        pack.files
            .keys()
            .map(|name| format!("\n    {}", one_line(name))),
    );
    pack.differences.iter().for_each(warn);
    if path
        .extension()
        .is_some_and(|end| end.eq_ignore_ascii_case("zip"))
    {
        let zip = pack.zipped()?;
        files::write(&path, |file| file.write_all(&zip))?;
    } else if path
        .read_dir()
        .is_ok_and(|mut entries| entries.next().is_some())
    {
        // Whatever is in it would go to the students too.
        return Err(Error::in_file(
            &path,
            "this folder is not empty; remove it, or choose another with --out",
        ));
    } else {
        write_new_files(&pack.files, &path)?;
    }
    out.line(printable(&format!(
        "Wrote {}, which students may have:\n{listing}",
        path.display()
    )))?;
    Ok(Exit::Success)
}
