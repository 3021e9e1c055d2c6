//! One contestant's way through a suite: its accepted runs, its failures, and how to repeat one.

use std::num::NonZeroU16;
use std::sync::Arc;
use std::time::Duration;

use super::case::Case;
use super::case_run::{CaseRun, Role, RunMode};
use super::failure::Failure;
use super::overtime::Overtime;
use super::runnable::{Runnable, Workers};
use super::{
    CaseResult, Contestant, Entry, Flag, Judge, Options, PreparedSuite, Selection, Verdict, blame,
    rank,
};
use crate::config::{CaseKind, Toolchain};
use crate::runner::Slot;
use crate::support::text::shell_line;

/// After a wrong answer, the case is run again up to this often to see whether the answer changes.
const RACE_RERUNS: usize = 4;
const RACE_BUDGET: Duration = Duration::from_secs(3);

/// Says whether an entry's points are known well enough, given the interval of its ranked time.
pub type Settled = Arc<dyn Fn([f64; 2]) -> bool + Send + Sync>;

/// A contestant and its record so far.
#[derive(Clone)]
pub struct SuiteRun {
    pub contestant: Contestant,
    pub entry: Entry,
    pub(super) mode: RunMode,
    /// The fewest cores that other software left free while a ranked case was timed.
    pub(super) free_cores: Option<f64>,
    pub(super) overtime: Overtime,
    /// With this, its timed runs may end early.
    pub is_settled: Option<Settled>,
    /// Its points are a grade, and so are worth more runs.
    pub is_final: bool,
    /// Cached times must not stand in for its runs.
    pub(super) is_fresh: bool,
    /// On one core it earns no points for speed, whatever its time.
    pub needs_several_cores: bool,
    /// It is one side of `--baseline`, so even if it is slow it needs runs enough to show its noise.
    pub(super) is_compared: bool,
    is_stopped: bool,
    /// The place in the suite of the failure that the entry explains.
    explained: Option<usize>,
    /// The failures after which the machine was found sound.
    cleared: Vec<(Verdict, Workers)>,
}

impl SuiteRun {
    pub(super) fn new(suite: &PreparedSuite, contestant: Contestant) -> Self {
        let mut run = Self::with_options(&suite.options, contestant);
        if let Some(failure) = run
            .runnable()
            .and_then(|own| too_large_for_slot(suite, own))
        {
            run.reject(failure);
        }
        run
    }

    pub(super) fn with_options(options: &Options, contestant: Contestant) -> Self {
        let count = |chosen: Option<NonZeroU16>| chosen.map_or(0, |count| count.get().into());
        let workers = Workers::Chosen {
            ranks: count(options.ranks),
            threads: count(options.threads),
        };
        let entry = Entry {
            name: contestant.name.clone(),
            built_in: contestant.path.is_none(),
            toolchain: contestant.toolchain.clone(),
            part: contestant.part.as_ref().and_then(|part| part.name.clone()),
            nodes: (contestant.runnable.iter().map(Runnable::nodes)).find(|&nodes| nodes > 1),
            bit_exact: Some(true),
            remarks: contestant.remarks.clone(),
            ..Entry::default()
        };
        let mut run = Self {
            contestant,
            entry,
            mode: RunMode::new(workers, Role::Contestant),
            free_cores: None,
            overtime: Overtime::default(),
            is_settled: None,
            is_final: false,
            is_fresh: options.fresh,
            needs_several_cores: false,
            is_compared: false,
            is_stopped: false,
            explained: None,
            cleared: Vec::new(),
        };
        if let Err(failure) = &run.contestant.runnable {
            run.reject(failure.clone());
        }
        run
    }

    /// How to run the contestant, until its judging has stopped.
    pub(super) fn runnable(&self) -> Option<&Runnable> {
        self.contestant
            .runnable
            .as_ref()
            .ok()
            .filter(|_| !self.is_stopped)
    }

    /// `runnable`, unless the contestant has failed on `case`.
    pub(super) fn runnable_on(&self, case: &Case) -> Option<&Runnable> {
        let result = self.entry.case(&case.name);
        self.runnable()
            .filter(|_| result.is_none_or(|result| result.verdict == Verdict::Accepted))
    }

    /// Whether its record so far could be better if no other program had run beside it.
    pub fn may_have_been_hindered(&self) -> bool {
        self.overtime.is_touched()
            || self.entry.flags.contains(&Flag::GpuDisturbed)
            || (self.entry.cases.iter()).any(|case| case.verdict == Verdict::TimeLimit)
    }

    pub(super) fn stop(&mut self) {
        self.is_stopped = true;
    }

    /// `runnable` with its toolchain, if it is accepted so far and not a built-in variant.
    pub(super) fn program(&self) -> Option<(&Runnable, &Toolchain)> {
        self.runnable()
            .filter(|_| self.entry.is_accepted())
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

    /// Takes over the failure of `other`, which is the same contestant run as `how` says.
    pub(super) fn adopt_failure(
        &mut self,
        other: &Entry,
        how: &str,
        repeat: impl Fn(&str) -> String,
    ) {
        let explain =
            |message: &Option<String>| message.as_ref().map(|why| format!("{how}, {why}"));
        for own in &mut self.entry.cases {
            if let Some(failed) = other
                .case(&own.case)
                .filter(|case| case.verdict != Verdict::Accepted)
            {
                (own.verdict, own.message) = (failed.verdict, explain(&failed.message));
            }
        }
        if self.entry.is_accepted() || !other.verdict.is_judged() {
            let entry = &mut self.entry;
            (entry.verdict, entry.bit_exact) = (other.verdict, None);
            (entry.message, entry.output) = (explain(&other.message), other.output.clone());
            (entry.input, entry.repeat) =
                (other.input.clone(), other.repeat.as_deref().map(repeat));
        }
        self.stop();
    }

    /// Ends the judging with `failure`, which is not about one case.
    fn reject(&mut self, failure: Failure) {
        (self.entry.input, self.entry.repeat) = (None, None);
        self.explain(failure);
        self.stop();
    }

    fn explain(&mut self, failure: Failure) {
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
                let shared_gpu = case_run.gpu.is_some_and(|gpu| gpu.busy_processes > 0);
                self.entry
                    .flags
                    .extend(shared_gpu.then_some(Flag::GpuDisturbed));
                let fault = match failure.verdict {
                    Verdict::TimeLimit if shared_gpu => Some(Failure::new(
                        Verdict::JudgeError,
                        format_args!(
                            "case {} passed its time limit, but another process was at work on the GPU",
                            case.name
                        ),
                    )),
                    _ => self.judge_fault(judge, case, &failure, case_run.took),
                };
                if let Some(fault) = fault {
                    self.result_for(case).verdict = fault.verdict;
                    return self.reject(fault);
                }
                if failure.verdict == Verdict::WrongAnswer
                    && (varies
                        || (self.is_smallest_failure(suite, case)
                            && self.answers_differ(
                                judge,
                                suite,
                                case,
                                &case_run.result,
                                case_run.took,
                            )))
                {
                    failure.cause += "; answers differ between runs: likely a race, or a variable that is read before it is set";
                }
                let overtime = self
                    .overtime
                    .explanation(judge)
                    .filter(|_| failure.verdict == Verdict::TimeLimit);
                self.fail(suite, case, failure, overtime);
            }
        }
    }

    /// The judge's own fault behind `failure`, if there is one. It holds nothing that the program
    /// printed, so it may be shown for a hidden case too.
    fn judge_fault(
        &mut self,
        judge: &Judge,
        case: &Case,
        failure: &Failure,
        took: Duration,
    ) -> Option<Failure> {
        if took.is_zero() {
            // The run never started.
            return Some(failure.clone());
        }
        let workers = self.mode.workers.on_case(case.spec.threads);
        // Testing the toolchain takes a build, so it is done once for each kind of failure.
        let is_new = !self.cleared.contains(&(failure.verdict, workers));
        self.cleared.push((failure.verdict, workers));
        let toolchain = self.contestant.toolchain.as_deref().filter(|_| is_new);
        blame::after_run(
            judge,
            (toolchain, self.runnable()?),
            (case, workers),
            failure,
        )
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

    fn is_smallest_failure(&self, suite: &PreparedSuite, case: &Case) -> bool {
        self.explained.is_none() || suite.place_of(&case.name) < self.explained
    }

    /// `overtime` holds nothing of the case, so it is shown for a hidden one too.
    fn fail(
        &mut self,
        suite: &PreparedSuite,
        case: &Case,
        mut failure: Failure,
        overtime: Option<String>,
    ) {
        let is_secret = case.hidden && !suite.options.reveal;
        if is_secret {
            failure = Failure::new(
                failure.verdict,
                "the input and output of a hidden case are shown only to staff, with --reveal",
            );
        }
        if let Some(clause) = &overtime {
            failure.cause += &format!("; {clause}");
        }
        let result = self.result_for(case);
        (result.verdict, result.message) = (failure.verdict, Some(failure.cause.clone()));
        // The other timed cases would take as long again.
        let is_too_slow =
            failure.verdict == Verdict::TimeLimit && case.spec.kind != CaseKind::Check;
        self.is_stopped |= suite.options.fail_fast || is_too_slow || !failure.verdict.is_judged();
        if !self.is_smallest_failure(suite, case) && failure.verdict.is_judged() {
            return;
        }
        self.explained = suite.place_of(&case.name);
        self.entry.input = (!is_secret).then(|| shell_line(case.inputs.original_words()));
        // One case alone would not use up the overtime.
        let is_alone = overtime.is_none();
        self.entry.repeat =
            (!is_secret).then(|| shell_line(self.repeat_command(suite, case, is_alone)));
        // A crash often has nothing to do with what its case tests.
        let about = match failure.verdict == Verdict::WrongAnswer && !case.spec.about.is_empty() {
            true => format!(" ({})", case.spec.about),
            false => String::new(),
        };
        failure.cause = format!("case {}{about}: {}", case.name, failure.cause);
        self.explain(failure);
    }

    fn repeat_command(&self, suite: &PreparedSuite, case: &Case, is_alone: bool) -> Vec<String> {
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
        let choice = self
            .contestant
            .part
            .as_ref()
            .and_then(|part| match &part.name {
                Some(name) => Some(["--part", name]),
                None => Some(["--target", part.choice.target.as_ref()?]),
            });
        words.extend(choice.into_iter().flatten().map(String::from));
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
            Selection::Suite if !is_alone => {}
            _ => words.extend(["--case".to_owned(), case.name.clone()]),
        }
        words
    }
}

/// With more workers than its slot has cores, a program would be slow for no fault of its own.
fn too_large_for_slot(suite: &PreparedSuite, runnable: &Runnable) -> Option<Failure> {
    let (toolchain, cores) = (runnable.toolchain()?, Slot::of_this_thread()?.cores.count());
    let timed = suite
        .cases
        .iter()
        .filter(|case| case.spec.kind != CaseKind::Check);
    let of_cases = timed
        .filter_map(|case| case.spec.threads)
        .max()
        .map_or(1, NonZeroU16::get);
    let ranks = if toolchain.mpi { toolchain.ranks } else { 1 };
    let needed = match toolchain.cores {
        0 => of_cases.max(ranks.max(1).saturating_mul(toolchain.threads.max(1))),
        limit => limit,
    };
    (usize::from(needed) > cores).then(|| {
        let cause = format!("judge.toml gives this program {needed} cores, and a slot has {cores}; use fewer --slots");
        Failure::new(Verdict::Skipped, cause)
    })
}
