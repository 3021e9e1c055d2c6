//! A contestant's record: its accepted runs, or why it is out and how to see that again.

use std::time::Duration;

use super::attempt::{Attempt, Setting};
use super::cases::Case;
use super::contestant::Failure;
use super::launch::Launch;
use super::{CaseResult, Contest, Contestant, Entry, Flag, Selection, Verdict, rank};
use crate::config::{CaseKind, Toolchain};
use crate::support::text::shell_line;

/// After a wrong answer, the case is run again up to this often to see whether the answer changes.
const RACE_RERUNS: usize = 4;
const RACE_BUDGET: Duration = Duration::from_secs(3);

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

    /// `launch` with its toolchain, unless it is a built-in variant.
    pub(super) fn program(&self) -> Option<(&Launch, &Toolchain)> {
        self.launch()
            .and_then(|launch| Some((launch, launch.toolchain()?)))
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

    pub(super) fn retire(&mut self, failure: Failure) {
        self.entry.verdict = failure.verdict;
        self.entry.bit_exact = None;
        self.entry.message = Some(failure.cause);
        self.entry.output = Some(failure.output).filter(|output| !output.is_empty());
    }
}

impl Contest<'_> {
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
}
