//! One suite of one problem, with its cases staged and answered.

use std::collections::BTreeMap;

use super::case::Case;
use super::preparation::Preparation;
use super::problem::{self, LoadedProblem};
use super::results::{CaseSummary, SCHEMA};
use super::{Contestant, Entry, Event, Flag, Judge, Options, Report, Selection, SuiteRun, rank};
use crate::config::{CaseKind, CaseSpec, DEFAULT_SUITE, Problem, REFERENCE, Suite, pick};
use crate::support::content_hash::ContentHash;
use crate::support::error::Result;
use crate::support::files::Scratch;

pub struct PreparedSuite<'a> {
    pub(super) problem: LoadedProblem<'a>,
    name: Option<String>,
    pub(super) spec: Suite,
    pub(super) options: Options,
    pub(super) cases: Vec<Case>,
}

impl<'a> PreparedSuite<'a> {
    /// Generates or finds the inputs, and works out their answers.
    pub fn prepare(judge: &Judge, spec: &'a Problem, options: Options) -> Result<Self> {
        let (suite_name, suite) = choose(spec, &options)?;
        let problem = LoadedProblem::load(judge, spec)?;
        judge.tell(Event::Stage(format!(
            "preparing the cases of {}",
            spec.name
        )));
        let preparation = Preparation {
            judge,
            problem: &problem,
            draw: &options.draw,
        };
        let cases = preparation.cases(&options.selection, &suite)?;
        Ok(Self {
            problem,
            name: suite_name,
            spec: suite,
            options,
            cases,
        })
    }

    /// `None` for a case of the user's own.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// The problem's variants other than the reference: those in `wanted`, or else its landmarks.
    pub fn variants(&self, judge: &Judge, wanted: Option<&[String]>) -> Result<Vec<Contestant>> {
        let problem = self.problem.spec;
        let landmarks = judge.config.landmarks(problem);
        let wanted = wanted.unwrap_or(&landmarks);
        let variants = problem.variants().into_iter().map(|(name, _)| name);
        variants
            .chain(problem.rungs().iter().map(|rung| rung.name))
            .filter(|name| *name != REFERENCE && wanted.iter().any(|other| other == name))
            .map(|name| problem::contestant(judge, problem, name))
            .collect()
    }

    /// Each case's name and right `Result:` tokens.
    pub fn answers(&self) -> impl Iterator<Item = (&str, String)> {
        self.cases
            .iter()
            .map(|case| (case.name.as_str(), case.key.text()))
    }

    /// Runs a course's own generator once more, and returns a hash of what it makes for each case.
    pub fn generate_again(&self, judge: &Judge) -> Result<BTreeMap<&str, String>> {
        let (_machine, mut hashes) = (judge.share_machine()?, BTreeMap::new());
        for case in self
            .cases
            .iter()
            .filter(|_| !self.problem.spec.is_built_in())
        {
            let Some(flags) = &case.spec.generate else {
                continue;
            };
            let scratch = Scratch::new()?;
            let words = self
                .problem
                .generate(&case.spec, flags, 1, scratch.path())?;
            let mut hash = ContentHash::default();
            for word in words {
                hash = match scratch.path().join(&word) {
                    file if file.is_file() => hash.with_file(&file)?,
                    _ => hash.with(word),
                };
            }
            hashes.insert(case.name.as_str(), hash.key());
        }
        Ok(hashes)
    }

    pub(super) fn cases_of_kind(&self, kind: CaseKind) -> impl Iterator<Item = &Case> {
        self.cases.iter().filter(move |case| case.spec.kind == kind)
    }

    /// The place of a case in the suite's order, in which smaller checks come first.
    pub(super) fn place_of(&self, case: &str) -> Option<usize> {
        self.cases.iter().position(|other| other.name == case)
    }

    pub(super) fn summaries(&self) -> Vec<CaseSummary> {
        let problem = self.problem.spec;
        let summary = |case: &Case| CaseSummary {
            work: (problem.is_built_in() || case.spec.work.is_some()).then_some(case.key.work),
            ..summary(&case.name, &case.spec, case.hidden)
        };
        self.cases.iter().map(summary).collect()
    }

    /// Ranks `entries`.
    pub(super) fn report(&self, judge: &Judge, mut entries: Vec<Entry>) -> Report {
        for entry in &mut entries {
            let is_estimated = entry.cases.iter().any(|result| result.estimate.is_some());
            entry.flags.extend(is_estimated.then_some(Flag::Estimated));
            // What a solution prints as it fails may quote its source.
            if entry.built_in && self.problem.spec.is_withheld(&entry.name) && !self.options.reveal
            {
                entry.output = None;
            }
        }
        let suite = (self.problem.spec, self.name.clone());
        report(judge, suite, &self.options, self.summaries(), entries)
    }

    /// The report on `programs` that have not compiled. It needs no input and runs nothing.
    pub fn report_unprepared(
        judge: &Judge,
        problem: &Problem,
        options: &Options,
        programs: impl Iterator<Item = Contestant>,
    ) -> Result<Report> {
        let (name, suite) = choose(problem, options)?;
        let cases = match &options.selection {
            Selection::Suite => problem.cases_of(&suite),
            Selection::Named(name) => vec![pick("case", name, &problem.cases)?],
            Selection::Own(_) => Vec::new(),
        };
        let is_hidden = |case: &CaseSpec| case.is_drawn() && options.draw.is_hidden();
        let cases = (cases.into_iter()).map(|(name, case)| summary(name, case, is_hidden(case)));
        let entries = programs.map(|program| SuiteRun::with_options(options, program).entry);
        Ok(report(
            judge,
            (problem, name),
            options,
            cases.collect(),
            entries.collect(),
        ))
    }
}

/// The suite that `options` mean, with its name unless the case is the user's own.
fn choose(spec: &Problem, options: &Options) -> Result<(Option<String>, Suite)> {
    let suites = spec.suites();
    let (suite_name, mut suite) = match (&options.suite, &options.selection) {
        (None, Selection::Own(_)) => (None, Suite::default()),
        (None, _) if !suites.contains_key(DEFAULT_SUITE) => suites
            .into_iter()
            .next()
            .map(|(name, suite)| (Some(name), suite))
            .unwrap_or_default(),
        (chosen, _) => {
            let (name, suite) = pick("suite", chosen.as_deref().unwrap_or(DEFAULT_SUITE), &suites)?;
            (Some(name.to_owned()), suite.clone())
        }
    };

    if options.only_checks {
        let checks = spec
            .cases_of(&suite)
            .into_iter()
            .filter(|(_, case)| case.kind == CaseKind::Check);
        suite.checks = Some(checks.map(|(name, _)| name.to_owned()).collect());
        suite.cases = Some(Vec::new());
    }
    Ok((suite_name, suite))
}

fn summary(name: &str, case: &CaseSpec, hidden: bool) -> CaseSummary {
    CaseSummary {
        case: name.to_owned(),
        kind: case.kind,
        group: (case.kind == CaseKind::Check).then(|| case.group().to_owned()),
        about: case.about.clone(),
        hidden,
        work: case.work.map(|work| work.0),
    }
}

fn report(
    judge: &Judge,
    (problem, suite): (&Problem, Option<String>),
    options: &Options,
    cases: Vec<CaseSummary>,
    mut entries: Vec<Entry>,
) -> Report {
    rank::rank(&mut entries, options.clock);
    Report {
        schema: SCHEMA,
        problem: problem.name.clone(),
        suite: suite.filter(|_| matches!(options.selection, Selection::Suite)),
        clock: options.clock,
        machine: judge.machine.clone(),
        sandbox: judge.isolation.get().and_then(|chosen| chosen.clone().ok()),
        work_unit: problem.work_unit.clone(),
        cases,
        entries,
    }
}
