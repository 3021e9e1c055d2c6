//! Proves a problem before students meet it.

mod cases;
mod programs;

use std::collections::BTreeMap;
use std::num::NonZeroU16;

use super::Pack;
use crate::config::{Config, FILE_NAME, Problem};
use crate::judge::{CheckedSuite, Contestant, Draw, Entry, Judge, Options, PreparedSuite, Report};
use crate::programs::write_new_files;
use crate::support::error::{Error, Result};
use crate::support::files::Scratch;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Outcome {
    Passed,
    /// Worth knowing, or not tested on this machine.
    Note,
    Failed,
}

type Answers = BTreeMap<String, String>;

struct Checker<'a> {
    judge: &'a Judge<'a>,
    problem: &'a Problem,
    tell: &'a mut dyn FnMut(Outcome, &str) -> Result<()>,
}

/// Runs `suites`, and tells what it finds as it goes. An error is a fault in the settings, or
/// podium's own.
pub fn check_problem(
    judge: &Judge,
    problem: &Problem,
    suites: &[String],
    tell: &mut dyn FnMut(Outcome, &str) -> Result<()>,
) -> Result<()> {
    problem.check_paths(judge.config)?;
    let pack = Pack::of(judge.config, &problem.name)?;
    let mut checker = Checker {
        judge,
        problem,
        tell,
    };
    let (staff, wrong) = (checker.staff_solutions()?, checker.wrong_programs()?);
    let starters = checker.starters()?;
    let mut reports = Vec::new();
    for suite in suites {
        let Some(public) = checker.public_cases(suite, [&staff[..], &starters].concat())? else {
            return Ok(());
        };
        checker.draws_differ(suite, &public)?;
        checker.cases_last(suite, &public)?;
        let options = checker.options(suite, Draw::Fresh(0), NonZeroU16::new(1));
        let prepared = PreparedSuite::prepare(judge, problem, options)?;
        reports.extend([
            public,
            checker.judge(prepared, [&staff[..], &wrong].concat())?,
        ]);
    }
    checker.staff_solutions_pass(&staff, &reports)?;
    checker.wrong_programs_fail(&wrong, &reports)?;
    checker.starters_build(&starters, &reports)?;
    checker.pack_works(&pack, suites)
}

impl Checker<'_> {
    fn say(&mut self, outcome: Outcome, text: impl AsRef<str>) -> Result<()> {
        (self.tell)(outcome, text.as_ref().trim_end())
    }

    fn options(&self, suite: &str, draw: Draw, runs: Option<NonZeroU16>) -> Options {
        Options {
            suite: Some(suite.to_owned()),
            draw,
            runs,
            fresh: true,
            ..Options::new(self.judge.config.clock)
        }
    }

    fn judge(&self, suite: PreparedSuite, programs: Vec<Contestant>) -> Result<Report> {
        let mut checked = CheckedSuite::start(self.judge, suite, Vec::new())?;
        for program in programs {
            checked.add(self.judge, program, None)?;
        }
        Ok(checked.time(self.judge)?.report(self.judge))
    }

    fn answers(&self, judge: &Judge, suite: &str, draw: Draw) -> Result<Answers> {
        let problem = judge.config.problem(&self.problem.name)?.1;
        let prepared = PreparedSuite::prepare(judge, problem, self.options(suite, draw, None))?;
        Ok(prepared
            .answers()
            .map(|(case, text)| (case.to_owned(), text))
            .collect())
    }

    /// A script may read a file that no key names, and that the pack therefore lacks.
    fn pack_works(&mut self, pack: &Pack, suites: &[String]) -> Result<()> {
        let scratch = Scratch::new()?;
        write_new_files(&pack.files, scratch.path())?;
        let compare = || {
            let config = Config::load(Some(&scratch.path().join(FILE_NAME)))?;
            let at_home = self.judge.with_config(&config);
            for suite in suites {
                let own = self.answers(self.judge, suite, Draw::Public)?;
                let packed = self.answers(&at_home, suite, Draw::Public)?;
                if let Some((case, _)) = packed
                    .iter()
                    .find(|(case, text)| own.get(*case) != Some(text))
                {
                    return Err(Error::input(format_args!(
                        "the case `{case}` gets another answer"
                    )));
                }
            }
            Ok(())
        };
        match compare() {
            Ok(()) => self.say(Outcome::Passed, "the students' pack gives the same answers")?,
            Err(Error::Input(cause)) => self.say(
                Outcome::Failed,
                format!("the students' pack does not work: {cause}"),
            )?,
            Err(other) => return Err(other),
        }
        pack.differences
            .iter()
            .try_for_each(|text| self.say(Outcome::Note, text))
    }
}

fn explain(entry: &Entry) -> String {
    let lines = entry
        .message
        .iter()
        .chain(&entry.remarks)
        .chain(&entry.output);
    format!(
        "{}: {}",
        entry.verdict,
        Vec::from_iter(lines.map(String::as_str)).join("\n")
    )
}
