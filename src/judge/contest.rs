//! One problem and suite, and each contestant's way through it.

use std::num::NonZeroU16;
use std::time::Duration;

use super::attempt::{Attempt, Role, Setting};
use super::cases::{Case, Preparation, Selection};
use super::contestant::{Failure, Launch, Workers};
use super::custom::CustomProblem;
use super::problem::{BuiltInProblem, Problem};
use super::results::{CaseSummary, SCHEMA};
use super::{CaseResult, Contestant, Draw, Entry, Event, Flag, Judge, Report, Verdict, rank};
use crate::config::{CaseKind, Clock, DEFAULT_SUITE, Seconds, Suite, pick};
use crate::problems::{self, Variant};
use crate::support::error::Result;
use crate::support::text::shell_line;

/// After a wrong answer, the case is run again up to this often to see whether the answer changes.
const RACE_RERUNS: usize = 4;
const RACE_BUDGET: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub struct Options {
    pub suite: Option<String>,
    pub selection: Selection,
    pub draw: Draw,
    pub clock: Clock,
    /// A fixed number of timed runs, instead of as many as it takes.
    pub runs: Option<NonZeroU16>,
    pub time_limit: Option<Seconds>,
    pub ranks: Option<NonZeroU16>,
    pub threads: Option<NonZeroU16>,
    /// Times the reference again even if the cache has it.
    pub fresh: bool,
    /// Explains failures on hidden cases too, for staff.
    pub reveal: bool,
    /// Flags that a command which repeats a failure must carry.
    pub repeat_flags: Vec<String>,
}

impl Options {
    /// The default suite on public cases.
    pub fn new(clock: Clock) -> Self {
        Self {
            suite: None,
            selection: Selection::Suite,
            draw: Draw::Public,
            clock,
            runs: None,
            time_limit: None,
            ranks: None,
            threads: None,
            fresh: false,
            reveal: false,
            repeat_flags: Vec::new(),
        }
    }
}

pub struct Contest<'a> {
    pub(super) judge: &'a Judge<'a>,
    pub(super) name: &'a str,
    pub(super) problem: Box<dyn Problem + 'a>,
    pub(super) suite_name: Option<String>,
    pub(super) suite: Suite,
    pub(super) options: Options,
    pub(super) cases: Vec<Case>,
}

/// A contestant and its record so far.
#[derive(Clone)]
pub struct Trial {
    pub contestant: Contestant,
    pub entry: Entry,
    pub(super) setting: Setting,
}

impl Trial {
    /// How to run it, while it is still in the contest.
    pub(super) fn launch(&self) -> Option<&Launch> {
        self.contestant
            .launch
            .as_ref()
            .ok()
            .filter(|_| self.entry.is_accepted())
    }

    pub(super) fn result_for(&mut self, case: &Case) -> &mut CaseResult {
        let results = &mut self.entry.cases;
        let index = results
            .iter()
            .position(|result| result.case == case.name)
            .unwrap_or_else(|| {
                results.push(CaseResult {
                    case: case.name.clone(),
                    kind: case.spec.kind,
                    ..CaseResult::default()
                });
                results.len() - 1
            });
        &mut results[index]
    }

    fn retire(&mut self, failure: Failure) {
        self.entry.verdict = failure.verdict;
        self.entry.bit_exact = None;
        self.entry.message = Some(failure.cause);
        self.entry.output = Some(failure.output).filter(|output| !output.is_empty());
    }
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

    /// Adds a run to the trial's record. `first_answer` is its first on this case.
    pub(super) fn record(
        &self,
        trial: &mut Trial,
        case: &Case,
        attempt: Attempt,
        first_answer: &mut Option<String>,
    ) {
        let varies = first_answer.is_some() && attempt.result != *first_answer;
        *first_answer = first_answer.take().or_else(|| attempt.result.clone());
        match attempt.outcome {
            Ok(sample) => {
                trial.entry.bit_exact = trial.entry.bit_exact.map(|so_far| so_far && attempt.exact);
                trial
                    .entry
                    .flags
                    .extend(varies.then_some(Flag::AnswersVary));
                // Checks may share their inputs, so their clock means little.
                trial
                    .entry
                    .flags
                    .extend(attempt.flag.filter(|_| case.spec.kind != CaseKind::Check));
                let result = trial.result_for(case);
                result.samples.push(sample);
                rank::summarise(result, self.options.clock);
            }
            Err(mut failure) => {
                if failure.verdict == Verdict::WrongAnswer
                    && (varies || self.answers_differ(trial, case, &attempt.result, attempt.took))
                {
                    failure.cause += "; answers differ between runs: likely a race";
                }
                self.fail(trial, case, failure);
            }
        }
    }

    fn answers_differ(
        &self,
        trial: &Trial,
        case: &Case,
        first: &Option<String>,
        took: Duration,
    ) -> bool {
        let affordable = RACE_BUDGET.div_duration_f64(took) as usize;
        let mut reruns = trial
            .launch()
            .into_iter()
            .cycle()
            .take(RACE_RERUNS.min(affordable));
        reruns.any(|launch| {
            self.attempt(launch, case, trial.setting)
                .result
                .is_some_and(|again| Some(&again) != first.as_ref())
        })
    }

    fn fail(&self, trial: &mut Trial, case: &Case, mut failure: Failure) {
        if case.hidden && !self.options.reveal {
            failure = Failure::new(
                failure.verdict,
                "the input and output of a hidden case are shown only to staff, with --reveal",
            );
        } else {
            trial.entry.input = Some(shell_line(case.inputs.kept_words()));
            trial.entry.repeat = Some(shell_line(self.repeat_command(trial, case)));
        }
        let result = trial.result_for(case);
        (result.verdict, result.message) = (failure.verdict, Some(failure.cause.clone()));
        let about = if case.spec.about.is_empty() {
            String::new()
        } else {
            format!(" ({})", case.spec.about)
        };
        failure.cause = format!("case {}{about}: {}", case.name, failure.cause);
        trial.retire(failure);
    }

    fn repeat_command(&self, trial: &Trial, case: &Case) -> Vec<String> {
        let mut words = vec!["podium".to_owned()];
        if let Ok(Launch::BuiltIn { problem, variant }) = trial.contestant.launch {
            let workers = trial.setting.workers.on(case);
            words.extend(
                Launch::solve_words(problem, variant, workers)
                    .into_iter()
                    .chain(case.inputs.kept_words()),
            );
            return words;
        }
        words.extend(
            ["judge", self.name]
                .map(String::from)
                .into_iter()
                .chain(trial.contestant.entered_as.clone()),
        );
        words.extend(
            ["--variants", "none"]
                .map(String::from)
                .into_iter()
                .chain(self.options.repeat_flags.clone()),
        );
        match &self.options.selection {
            Selection::Own(own) => words.extend(["--".to_owned()].iter().chain(own).cloned()),
            _ => words.extend(["--case".to_owned(), case.name.clone()]),
        }
        words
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
