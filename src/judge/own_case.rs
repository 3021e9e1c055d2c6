//! A case that a student has sent to the course's machine. Unlike the arguments after `--` of
//! `podium judge`, it must not name that machine's files, nor make podium itself run long.

use std::collections::BTreeMap;
use std::fs;
use std::num::NonZeroU16;
use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::inputs::Inputs;
use super::problem::LoadedProblem;
use super::results::SCHEMA;
use super::runnable::Workers;
use super::{
    CheckedSuite, Contestant, Entry, Event, Judge, Options, PreparedSuite, Report, Selection,
    Verdict, problem,
};
use crate::config::{Config, Limits, Problem, REFERENCE, Seconds};
use crate::problems::Argument;
use crate::programs::Source;
use crate::runner::{self, Ending};
use crate::support::error::{Context, Error, Result};
use crate::support::files::Scratch;
use crate::support::text::quote;

const MAX_NAME_BYTES: usize = 200;
/// The queue waits while the reference works on an own case, however patient the suite is.
const MAX_REFERENCE_TIME: Duration = Duration::from_secs(60);
const SHOWN_LINES: usize = 6;
/// progpow's reference needs no dataset with this word, but the judge would write one of up to 17 GiB.
const LIGHT_DATASET: &str = "light";

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct OwnCase {
    /// A word that is the name of one of `inputs` stands for that file.
    pub arguments: Vec<String>,
    pub inputs: BTreeMap<String, Vec<u8>>,
}

impl OwnCase {
    pub const MAX_ARGUMENTS: usize = 100;

    /// The limits within which the reference must answer an own case, where practice runs `suite`.
    pub fn reference_limits(config: &Config, problem: &Problem, suite: &str) -> Limits {
        let (suite, mut limits) = (
            problem.suites().remove(suite).unwrap_or_default(),
            config.limits,
        );
        let time_limit = suite.time_limit.unwrap_or(limits.time_limit);
        limits.time_limit = Seconds(time_limit.0.min(MAX_REFERENCE_TIME));
        limits.memory_mb = suite.memory_mb.unwrap_or(limits.memory_mb);
        limits
    }

    /// The error tells the student what to change.
    pub fn check(&self, config: &Config, problem: &Problem) -> Result<(), String> {
        if !(1..=Self::MAX_ARGUMENTS).contains(&self.arguments.len()) {
            return Err(format!(
                "a case needs from 1 to {} arguments",
                Self::MAX_ARGUMENTS
            ));
        }
        for name in self.inputs.keys() {
            let is_plain = Path::new(name)
                .file_name()
                .is_some_and(|own| own == name.as_str());
            if !is_plain || name.len() > MAX_NAME_BYTES || name.contains(char::is_control) {
                return Err(format!("an input file cannot be called {}", quote(name)));
            } else if !self.arguments.contains(name) {
                return Err(format!("no argument names the input file {}", quote(name)));
            }
        }
        let is_public = |word: &str| problem.public_data.iter().any(|own| own == Path::new(word));
        // A relative path is looked for in the server's working folder and in the course's.
        let may_name_a_file = |word: &str| {
            let exists = Path::new(word).exists() || config.resolve(word).exists();
            word.contains(['/', '\0']) || exists
        };
        let mut texts = (self.arguments.iter()).filter(|word| !self.inputs.contains_key(*word));
        texts.try_for_each(|word| {
            if !word.is_empty() && may_name_a_file(word) && !is_public(word) {
                let word = quote(word);
                Err(format!(
                    "the argument {word} looks like a file, but no input file has that name"
                ))
            } else if problem.is_built_in() && word.eq_ignore_ascii_case(LIGHT_DATASET) {
                Err(format!(
                    "give the dataset's number of rows in place of {}",
                    quote(word)
                ))
            } else {
                Ok(())
            }
        })
    }

    /// Returns a report with the reference alone, and the contestant's entry. If the reference cannot
    /// answer the case within the limits, the contestant is skipped.
    pub fn judge(
        &self,
        judge: &Judge,
        (problem, suite): (&Problem, &str),
        contestant: Contestant,
        sanitize: Option<&Source>,
        profile: bool,
    ) -> Result<(Report, Entry)> {
        let scratch = Scratch::new()?;
        let prepared = self.prepare(judge, problem, suite, scratch.path());
        let timed =
            prepared.and_then(|suite| CheckedSuite::start(judge, suite, Vec::new())?.time(judge));
        let cause = match timed {
            Err(Error::Input(cause)) => cause,
            Err(failure) => return Err(failure),
            Ok(timed) => {
                let landmarks = timed.report(judge);
                match landmarks.entries.iter().find_map(|own| own.message.clone()) {
                    Some(cause) => format!("the reference failed: {cause}"),
                    None => {
                        let mut run = timed.check(judge, contestant, sanitize)?;
                        timed.time(judge, &mut run)?;
                        return Ok((landmarks, timed.finish(judge, run, profile, None)?));
                    }
                }
            }
        };
        let cause = cause.replace(&format!("{}/", scratch.path().display()), "");
        let entry = Entry {
            name: contestant.name,
            toolchain: contestant.toolchain,
            verdict: Verdict::Skipped,
            message: Some(format!("your case cannot be used: {}", cause.trim_end())),
            ..Entry::default()
        };
        Ok((empty_report(judge, problem), entry))
    }

    fn prepare<'a>(
        &self,
        judge: &Judge,
        problem: &'a Problem,
        suite: &str,
        folder: &Path,
    ) -> Result<PreparedSuite<'a>> {
        // The course may have gained a file since the upload.
        self.check(judge.config, problem).map_err(Error::Input)?;
        for (name, bytes) in &self.inputs {
            fs::write(folder.join(name), bytes).cannot("write an input file")?;
        }
        let locate = |word: &String| match self.inputs.contains_key(word) {
            true => folder.join(word).to_string_lossy().into_owned(),
            false => word.clone(),
        };
        let words = Vec::from_iter(self.arguments.iter().map(locate));
        let limits = Self::reference_limits(judge.config, problem, suite);
        // Sorting a built-in problem's words may build public data, so there the trial comes first.
        if problem.is_built_in() {
            try_within(
                limits,
                judge,
                problem,
                words.iter().cloned().map(Argument::Text).collect(),
            )?;
        }
        // `check` only looks at words. This asks the code that turns them into files.
        let sorted =
            LoadedProblem::load(judge, problem)?.arguments(judge.config, &words, Path::new(""))?;
        if sorted
            .iter()
            .any(|argument| matches!(argument, Argument::Input(path) if !path.starts_with(folder)))
        {
            return Err(Error::input(
                "an argument names a file that you did not send",
            ));
        } else if !problem.is_built_in() {
            try_within(limits, judge, problem, sorted)?;
        }
        let options = Options {
            suite: Some(suite.to_owned()),
            selection: Selection::Own(words),
            runs: Some(NonZeroU16::MIN),
            ..Options::new(judge.config.clock)
        };
        PreparedSuite::prepare(judge, problem, options)
    }
}

/// The judge is patient with the reference, and answers a built-in problem in its own process, where
/// no limit holds. So the reference, which is the slowest variant, must first solve the case here.
fn try_within(
    limits: Limits,
    judge: &Judge,
    problem: &Problem,
    arguments: Vec<Argument>,
) -> Result<()> {
    // Building takes the machine's lock itself.
    let reference = problem::runnable(judge, problem, REFERENCE)?;
    let _machine = judge.share_machine()?;
    judge.tell(Event::Stage(
        "trying your case with the reference".to_owned(),
    ));
    let inputs = Inputs::stage(arguments)?;
    let mut process = reference.process(judge, &inputs, Workers::Default, limits);
    process.resources = limits.process().resources;
    let run = runner::run(&process)?;
    match run.ending {
        Ending::Exited(0) => Ok(()),
        _ => Err(Error::input(format_args!(
            "the reference {}\n{}",
            run.ending.describe(&process),
            run.stderr.shown(SHOWN_LINES)
        ))),
    }
}

fn empty_report(judge: &Judge, problem: &Problem) -> Report {
    Report {
        schema: SCHEMA,
        problem: problem.name.clone(),
        suite: None,
        clock: judge.config.clock,
        machine: judge.machine.clone(),
        sandbox: None,
        work_unit: None,
        cases: Vec::new(),
        entries: Vec::new(),
    }
}
