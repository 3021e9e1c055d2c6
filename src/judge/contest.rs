//! One problem and suite: its cases, the checks on them, and the report.

use std::num::NonZeroU16;

use super::attempt::{Role, Setting};
use super::cases::{Case, Preparation};
use super::custom::CustomProblem;
use super::launch::Workers;
use super::problem::{BuiltInProblem, Problem};
use super::results::{CaseSummary, SCHEMA};
use super::{Contestant, Entry, Event, Flag, Judge, Options, Report, Selection, Trial, rank};
use crate::config::{CaseKind, DEFAULT_SUITE, Suite, pick};
use crate::problems::{self, Variant};
use crate::support::error::Result;

pub struct Contest<'a> {
    pub(super) judge: &'a Judge<'a>,
    pub(super) name: &'a str,
    pub(super) problem: Box<dyn Problem + 'a>,
    pub(super) suite_name: Option<String>,
    pub(super) suite: Suite,
    pub(super) options: Options,
    pub(super) cases: Vec<Case>,
}

impl<'a> Contest<'a> {
    /// Generates or finds the inputs, and works out their answers.
    pub fn open(judge: &'a Judge<'a>, problem: &str, options: Options) -> Result<Self> {
        let (name, spec) = judge.config.problem(problem)?;
        let suites = spec.suites();
        let (suite_name, suite) = match (&options.suite, &options.selection) {
            (None, Selection::Own(_)) => (None, Suite::default()),
            (None, _) if !suites.contains_key(DEFAULT_SUITE) => suites
                .into_iter()
                .next()
                .map(|(name, suite)| (Some(name), suite))
                .unwrap_or_default(),
            (chosen, _) => {
                let (name, suite) =
                    pick("suite", chosen.as_deref().unwrap_or(DEFAULT_SUITE), &suites)?;
                (Some(name.to_owned()), suite.clone())
            }
        };
        let problem: Box<dyn Problem> = match problems::find(name) {
            Some(problem) => Box::new(BuiltInProblem {
                judge,
                problem,
                spec,
            }),
            None => Box::new(CustomProblem::load(judge, name, spec)?),
        };
        judge.tell(Event::Stage(format!("preparing the cases of {name}")));
        let preparation = Preparation {
            judge,
            name,
            spec,
            problem: problem.as_ref(),
            draw: &options.draw,
        };
        let cases = preparation.cases(&options.selection, &suite)?;
        Ok(Self {
            judge,
            name,
            problem,
            suite_name,
            suite,
            options,
            cases,
        })
    }

    /// Checks the reference, which must come before any other trial, and then the `wanted`
    /// variants: all of them for `None`.
    pub fn check_built_in(&self, wanted: Option<&[Variant]>) -> Result<Vec<Trial>> {
        let mut trials: Vec<Trial> = self
            .problem
            .contestants(wanted)
            .into_iter()
            .map(|contestant| self.trial(contestant))
            .collect();
        trials[0].setting.role = Role::Reference;
        trials.iter_mut().try_for_each(|trial| self.check(trial))?;
        Ok(trials)
    }

    pub fn trial(&self, contestant: Contestant) -> Trial {
        let count = |chosen: Option<NonZeroU16>| chosen.map_or(0, |count| count.get().into());
        let workers = Workers::Chosen {
            ranks: count(self.options.ranks),
            threads: count(self.options.threads),
        };
        let entry = Entry {
            name: contestant.name.clone(),
            built_in: contestant.entered_as.is_empty(),
            toolchain: contestant.toolchain.clone(),
            bit_exact: Some(true),
            ..Entry::default()
        };
        let mut trial = Trial {
            contestant,
            entry,
            setting: Setting {
                workers,
                role: Role::Contestant,
            },
        };
        if let Err(failure) = &trial.contestant.launch {
            trial.retire(failure.clone());
        }
        trial
    }

    /// Each case's name and right `Result:` tokens.
    pub fn answers(&self) -> impl Iterator<Item = (&str, String)> {
        self.cases
            .iter()
            .map(|case| (case.name.as_str(), case.key.text()))
    }

    /// Runs the checks, up to the first failure. Several trials may be checked at once.
    pub fn check(&self, trial: &mut Trial) -> Result<()> {
        let checks: Vec<&Case> = self
            .cases
            .iter()
            .filter(|case| case.spec.kind == CaseKind::Check)
            .collect();
        if trial.launch().is_some() && !checks.is_empty() {
            self.judge
                .tell(Event::Stage(format!("checking {}", trial.entry.name)));
        }
        checks
            .into_iter()
            .try_for_each(|case| self.check_on(trial, case))
    }

    pub(super) fn check_on(&self, trial: &mut Trial, case: &Case) -> Result<()> {
        let mut first_answer = None;
        for _ in 0..case.spec.runs.map_or(1, NonZeroU16::get) {
            let Some(launch) = trial.launch() else { break };
            let _machine = self.judge.share_machine()?;
            self.judge.tell(Event::Step(case.name.clone()));
            let attempt = self.attempt(launch, case, trial.setting);
            if trial.setting.role == Role::Reference {
                case.reference_s.get_or_init(|| attempt.took.as_secs_f64());
            }
            self.record(trial, case, attempt, &mut first_answer);
        }
        Ok(())
    }

    /// Ranks `trials`.
    pub fn report(&self, trials: Vec<Trial>) -> Report {
        let mut entries = Vec::from_iter(trials.into_iter().map(|trial| trial.entry));
        for entry in &mut entries {
            let is_estimated = entry.cases.iter().any(|result| result.estimate.is_some());
            entry.flags.extend(is_estimated.then_some(Flag::Estimated));
        }
        rank::rank(&mut entries, self.options.clock);
        let summary = |case: &Case| CaseSummary {
            case: case.name.clone(),
            kind: case.spec.kind,
            about: case.spec.about.clone(),
            hidden: case.hidden,
            work: self.problem.work_unit().map(|_| case.key.work),
        };
        Report {
            schema: SCHEMA,
            problem: self.name.to_owned(),
            suite: self
                .suite_name
                .clone()
                .filter(|_| matches!(self.options.selection, Selection::Suite)),
            clock: self.options.clock,
            machine: self.judge.machine.clone(),
            sandbox: self
                .judge
                .isolation
                .get()
                .and_then(|chosen| chosen.clone().ok()),
            work_unit: self.problem.work_unit().map(str::to_owned),
            cases: self.cases.iter().map(summary).collect(),
            entries,
        }
    }
}
