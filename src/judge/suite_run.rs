//! One contestant's way through a suite: its accepted runs, or its failure and how to repeat that.

use std::num::NonZeroU16;
use std::time::Duration;

use super::case_run::{CaseRun, Role, RunMode};
use super::cases::Case;
use super::failure::Failure;
use super::runnable::{Runnable, Workers};
use super::{
    CaseResult, Contestant, Entry, Event, Flag, Judge, PreparedSuite, Selection, Verdict, blame,
    rank,
};
use crate::config::{CaseKind, Toolchain};
use crate::support::error::Result;
use crate::support::text::shell_line;

/// After a wrong answer, the case is run again up to this often to see whether the answer changes.
const RACE_RERUNS: usize = 4;
const RACE_BUDGET: Duration = Duration::from_secs(3);

/// A contestant and its record so far.
#[derive(Clone)]
pub struct SuiteRun {
    pub contestant: Contestant,
    pub entry: Entry,
    pub(super) mode: RunMode,
}

impl SuiteRun {
    pub(super) fn new(suite: &PreparedSuite, contestant: Contestant) -> Self {
        let count = |chosen: Option<NonZeroU16>| chosen.map_or(0, |count| count.get().into());
        let workers = Workers::Chosen {
            ranks: count(suite.options.ranks),
            threads: count(suite.options.threads),
        };
        let entry = Entry {
            name: contestant.name.clone(),
            built_in: contestant.path.is_none(),
            toolchain: contestant.toolchain.clone(),
            bit_exact: Some(true),
            ..Entry::default()
        };
        let mut run = Self {
            contestant,
            entry,
            mode: RunMode {
                workers,
                role: Role::Contestant,
            },
        };
        if let Err(failure) = &run.contestant.runnable {
            run.reject(failure.clone());
        }
        run
    }

    /// Runs the checks, up to the first failure. Several contestants may be checked at once.
    pub(super) fn check(&mut self, judge: &Judge, suite: &PreparedSuite) -> Result<()> {
        let checks = || suite.cases_of_kind(CaseKind::Check);
        if self.runnable().is_some() && checks().next().is_some() {
            judge.tell(Event::Stage(format!("checking {}", self.entry.name)));
        }
        checks().try_for_each(|case| self.check_on(judge, suite, case))
    }

    pub(super) fn check_on(
        &mut self,
        judge: &Judge,
        suite: &PreparedSuite,
        case: &Case,
    ) -> Result<()> {
        let mut first_answer = None;
        for _ in 0..case.spec.runs.map_or(1, NonZeroU16::get) {
            let Some(runnable) = self.runnable() else {
                break;
            };
            let _machine = judge.share_machine()?;
            judge.tell(Event::Step(case.name.clone()));
            let case_run = CaseRun::of(judge, suite, runnable, case, self.mode);
            if self.mode.role == Role::Reference {
                case.reference_s.get_or_init(|| case_run.took.as_secs_f64());
            }
            self.record(judge, suite, case, case_run, &mut first_answer);
        }
        Ok(())
    }

    /// How to run the contestant, until it has failed.
    pub(super) fn runnable(&self) -> Option<&Runnable> {
        self.contestant
            .runnable
            .as_ref()
            .ok()
            .filter(|_| self.entry.is_accepted())
    }

    /// `runnable` with its toolchain, unless it is a built-in variant.
    pub(super) fn program(&self) -> Option<(&Runnable, &Toolchain)> {
        self.runnable()
            .and_then(|runnable| Some((runnable, runnable.toolchain()?)))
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

    pub(super) fn reject(&mut self, failure: Failure) {
        self.entry.verdict = failure.verdict;
        self.entry.bit_exact = None;
        self.entry.message = Some(failure.cause);
        self.entry.output = Some(failure.output).filter(|output| !output.is_empty());
    }

    /// Adds one run of a case. `first_answer` is the contestant's first answer on that case.
    pub(super) fn record(
        &mut self,
        judge: &Judge,
        suite: &PreparedSuite,
        case: &Case,
        case_run: CaseRun,
        first_answer: &mut Option<String>,
    ) {
        let varies = first_answer.is_some() && case_run.result != *first_answer;
        *first_answer = first_answer.take().or_else(|| case_run.result.clone());
        match case_run.outcome {
            Ok(sample) => {
                self.entry.bit_exact = self.entry.bit_exact.map(|so_far| so_far && case_run.exact);
                self.entry.flags.extend(varies.then_some(Flag::AnswersVary));
                // Checks may share their inputs, so their clock means little.
                self.entry
                    .flags
                    .extend(case_run.flag.filter(|_| case.spec.kind != CaseKind::Check));
                let result = self.result_for(case);
                result.samples.push(sample);
                rank::summarise(result, suite.options.clock);
            }
            Err(mut failure) => {
                if let Some(fault) = self.judge_fault(judge, case, &failure, case_run.took) {
                    self.result_for(case).verdict = fault.verdict;
                    return self.reject(fault);
                }
                if failure.verdict == Verdict::WrongAnswer
                    && (varies
                        || self.answers_differ(judge, suite, case, &case_run.result, case_run.took))
                {
                    failure.cause += "; answers differ between runs: likely a race";
                }
                self.fail(suite, case, failure);
            }
        }
    }

    /// The judge's own fault behind `failure`, if there is one. It holds nothing that the program
    /// printed, so it may be shown for a hidden case too.
    fn judge_fault(
        &self,
        judge: &Judge,
        case: &Case,
        failure: &Failure,
        took: Duration,
    ) -> Option<Failure> {
        if took.is_zero() {
            // The run never started.
            return Some(failure.clone());
        }
        let contestant = (self.contestant.toolchain.as_deref(), self.runnable()?);
        let workers = self.mode.workers.on_case(case.spec.threads);
        blame::after_run(judge, contestant, (case, workers), failure)
    }

    fn answers_differ(
        &self,
        judge: &Judge,
        suite: &PreparedSuite,
        case: &Case,
        first: &Option<String>,
        took: Duration,
    ) -> bool {
        let affordable = RACE_BUDGET.div_duration_f64(took) as usize;
        let mut reruns = self
            .runnable()
            .into_iter()
            .cycle()
            .take(RACE_RERUNS.min(affordable));
        reruns.any(|runnable| {
            CaseRun::of(judge, suite, runnable, case, self.mode)
                .result
                .is_some_and(|again| Some(&again) != first.as_ref())
        })
    }

    fn fail(&mut self, suite: &PreparedSuite, case: &Case, mut failure: Failure) {
        if case.hidden && !suite.options.reveal {
            failure = Failure::new(
                failure.verdict,
                "the input and output of a hidden case are shown only to staff, with --reveal",
            );
        } else {
            self.entry.input = Some(shell_line(case.inputs.original_words()));
            self.entry.repeat = Some(shell_line(self.repeat_command(suite, case)));
        }
        let result = self.result_for(case);
        (result.verdict, result.message) = (failure.verdict, Some(failure.cause.clone()));
        let about = if case.spec.about.is_empty() {
            String::new()
        } else {
            format!(" ({})", case.spec.about)
        };
        failure.cause = format!("case {}{about}: {}", case.name, failure.cause);
        self.reject(failure);
    }

    fn repeat_command(&self, suite: &PreparedSuite, case: &Case) -> Vec<String> {
        let mut words = vec!["podium".to_owned()];
        let (runnable, workers) = (
            self.contestant.runnable.as_ref().ok(),
            self.mode.workers.on_case(case.spec.threads),
        );
        if let Some(solve) = runnable.and_then(|runnable| runnable.solve_words(workers)) {
            return [words, solve, case.inputs.original_words()].concat();
        }
        words.extend(["judge".to_owned(), suite.problem.spec.name.clone()]);
        words.extend(self.contestant.path.clone());
        let variants = if self.entry.built_in {
            &self.entry.name
        } else {
            "none"
        };
        words.extend(
            ["--variants", variants]
                .map(String::from)
                .into_iter()
                .chain(suite.options.repeat_flags.clone()),
        );
        match &suite.options.selection {
            Selection::Own(own) => words.extend(["--".to_owned()].iter().chain(own).cloned()),
            _ => words.extend(["--case".to_owned(), case.name.clone()]),
        }
        words
    }
}
