//! Timed runs: interleaved, and repeated until the medians are steady or the budget is spent.

use std::path::Path;
use std::time::Duration;

use super::baseline::{CachedTimes, SLOW_REFERENCE};
use super::case::Case;
use super::case_run::{CaseRun, Role, RunMode};
use super::results::Sample;
use super::runnable::Runnable;
use super::statistics::{ENOUGH_FOR_RANKS, median};
use super::{Event, Judge, PreparedSuite, SuiteRun, flags, rank};
use crate::config::CaseKind;
use crate::runner::{LoadWatch, Observation};
use crate::support::content_hash::ContentHash;
use crate::support::error::Result;

/// Seconds for one contestant on one case, where the suite does not say.
const DEFAULT_BUDGET: Duration = Duration::from_secs(5);
/// Fewer runs give no useful interval, so these may take twice the budget.
const MIN_RUNS: usize = 3;
const MAX_RUNS: usize = 30;
/// A median is steady when its interval is narrower than this part of it.
const STEADY: f64 = 0.03;
/// For `Effort::Brief`: so many runs, while they have used less than this part of the budget.
const BRIEF_RUNS: [(usize, f64); 3] = [(2, 1.0), (5, 0.25), (10, 0.05)];

#[derive(Clone, Copy, PartialEq)]
pub enum Effort {
    UntilSteady,
    /// A few runs, for a time that is not ranked.
    Brief,
}

/// One contestant's runs on one case.
#[derive(Default)]
struct Progress {
    count: usize,
    spent: Duration,
    first_answer: Option<String>,
    /// Its samples came from the cache.
    is_cached: bool,
    /// A landmark's times from another sitting. It runs briefly, or until it has confirmed them.
    earlier: Option<CachedTimes>,
}

/// Times `runs` against each other on every case that is not a check. `shown` is the effort for the
/// cases that are not ranked.
pub fn time(
    judge: &Judge,
    suite: &PreparedSuite,
    runs: &mut [SuiteRun],
    shown: Effort,
) -> Result<()> {
    for case in &suite.cases {
        match case.spec.kind {
            CaseKind::Check => {}
            CaseKind::Shown => drop(time_on(judge, suite, case, runs, shown)?),
            CaseKind::Ranked => {
                let free = time_on(judge, suite, case, runs, Effort::UntilSteady)?;
                for run in runs.iter_mut() {
                    run.free_cores = run.free_cores.into_iter().chain(free).reduce(f64::min);
                }
            }
        }
    }
    Ok(())
}

/// Returns how many cores other software left free meanwhile, if that could be seen.
pub fn time_on(
    judge: &Judge,
    suite: &PreparedSuite,
    case: &Case,
    runs: &mut [SuiteRun],
    effort: Effort,
) -> Result<Option<f64>> {
    if runs.iter().all(|run| run.runnable_on(case).is_none()) {
        return Ok(None);
    }
    let _machine = judge.own_machine()?;
    let load = LoadWatch::start();
    judge.tell(Event::Stage(format!("timing {}", case.name)));
    let mut progress: Vec<Progress> = runs
        .iter_mut()
        .map(|run| {
            let key = cache_key(judge, suite, run, case).filter(|_| suite.options.reuses_times);
            let earlier = key.and_then(|key| CachedTimes::load_unchecked(&key));
            Progress {
                is_cached: earlier.is_none() && load_reference(judge, suite, run, case),
                earlier,
                ..Progress::default()
            }
        })
        .collect();
    for round in 0.. {
        let mut due = due(suite, case, runs, &progress, effort);
        if due.is_empty() {
            break;
        }
        // Nobody always runs first, or always after the same rival has heated the machine.
        let turn = round % due.len();
        due.rotate_left(turn);
        for index in due {
            run_once(judge, suite, case, &mut runs[index], &mut progress[index]);
        }
    }
    for (run, progress) in runs
        .iter_mut()
        .zip(progress)
        .filter(|(_, progress)| !progress.is_cached && progress.count > 0)
    {
        let per_run = progress.spent / progress.count as u32;
        let is_whole = effort == Effort::UntilSteady && suite.options.runs.is_none();
        if is_whole || (run.mode.role == Role::Reference && per_run >= SLOW_REFERENCE) {
            cache_times(judge, suite, run, case, per_run);
        }
        if let (Some(runnable), Some(result), false) = (
            run.runnable_on(case),
            run.entry.case(&case.name),
            run.entry.built_in,
        ) {
            let earned = flags::of_times(result, case, runnable);
            run.entry.flags.extend(earned);
        }
    }
    Ok(load.free_cores())
}

/// Who runs in the next round. While anyone needs another run, all who can afford one take
/// part, so that they share whatever disturbs the machine.
fn due(
    suite: &PreparedSuite,
    case: &Case,
    runs: &[SuiteRun],
    progress: &[Progress],
    effort: Effort,
) -> Vec<usize> {
    let budget = suite
        .spec
        .budget
        .map_or(DEFAULT_BUDGET, |seconds| seconds.0);
    let can_run = |&index: &usize| {
        let (
            Progress {
                count,
                spent,
                is_cached,
                earlier,
                ..
            },
            run,
        ) = (&progress[index], &runs[index]);
        let affordable = *spent < budget;
        let wanted = match (suite.options.runs, run.mode.role) {
            (Some(fixed), role) => {
                *count < fixed.get().into() && (affordable || role != Role::Reference)
            }
            (None, _) if effort == Effort::Brief || earlier.is_some() => {
                let allows =
                    |&(most, part): &(usize, f64)| *count < most && *spent < budget.mul_f64(part);
                BRIEF_RUNS.iter().any(allows)
            }
            (None, Role::Reference) => affordable && *count < MAX_RUNS,
            (None, _) => {
                (affordable && *count < MAX_RUNS) || (*count < MIN_RUNS && *spent < 2 * budget)
            }
        };
        wanted && !is_cached && run.runnable_on(case).is_some()
    };
    let is_steady = |&index: &usize| {
        let result = runs[index]
            .entry
            .case(&case.name)
            .filter(|_| progress[index].count >= ENOUGH_FOR_RANKS);
        let spread =
            result.and_then(|result| result.interval_s.zip(result.time_on(suite.options.clock)));
        spread.is_some_and(|([low, high], median)| high - low <= STEADY * median)
    };
    let due: Vec<usize> = (0..runs.len()).filter(can_run).collect();
    if suite.options.runs.is_none() && due.iter().all(is_steady) {
        Vec::new()
    } else {
        due
    }
}

fn run_once(
    judge: &Judge,
    suite: &PreparedSuite,
    case: &Case,
    run: &mut SuiteRun,
    progress: &mut Progress,
) {
    let Some(runnable) = run.runnable() else {
        return;
    };
    progress.count += 1;
    judge.tell(Event::Step(format!(
        "{}, run {}",
        run.entry.name, progress.count
    )));
    let stand_in = (run.mode.role == Role::Reference).then(|| StandIn::of(runnable, case));
    let (runnable, timed) = stand_in.as_ref().map_or((runnable, case), |stand_in| {
        (&stand_in.runnable, stand_in.case)
    });
    // Counters can slow a virtual machine down, so only one run has them.
    let observation = match progress.count {
        1 => Observation::UsageAndCounters,
        _ => Observation::Usage,
    };
    let mode = RunMode {
        observation,
        ..run.mode
    };
    let mut case_run = CaseRun::of(judge, suite, runnable, timed, mode);
    progress.spent += case_run.took;
    if let (Some(stand_in), Ok(sample)) = (stand_in, &mut case_run.outcome) {
        stand_in.scale(sample);
        note_reference_time(case, &[*sample]);
        run.result_for(case).estimate = stand_in.estimate;
    }
    run.record(judge, suite, case, case_run, &mut progress.first_answer);
    if let Some(earlier) = (progress.earlier.as_ref()).filter(|_| run.runnable_on(case).is_some()) {
        progress.is_cached = earlier.confirm(run.result_for(case), suite.options.clock);
    }
}

/// Where a variant's times on `case` are kept. A program's never are.
fn cache_key(judge: &Judge, suite: &PreparedSuite, run: &SuiteRun, case: &Case) -> Option<String> {
    let reference = reference_key(judge, suite, case);
    if run.mode.role == Role::Reference {
        return Some(reference);
    }
    let built = match run.runnable().filter(|_| run.entry.built_in)? {
        Runnable::BuiltIn { .. } => Path::new(""),
        Runnable::Program { program, .. } => &program.folder,
    };
    let (ranks, threads) = (suite.options.ranks, suite.options.threads);
    let what = serde_json::json!([reference, run.entry.name, built.to_str(), ranks, threads]);
    Some(ContentHash::default().with(what.to_string()).key())
}

fn reference_key(judge: &Judge, suite: &PreparedSuite, case: &Case) -> String {
    let inputs = [Some(case), case.slice.as_deref()]
        .into_iter()
        .flatten()
        .map(|case| case.inputs.hash.clone().key());
    let hash = inputs.fold(suite.problem.cache_key.clone(), |hash, inputs| {
        hash.with(inputs)
    });
    hash.with(judge.machine.hardware_id())
        .with(case.spec.baseline.as_deref().unwrap_or_default())
        // The cached samples are scaled already.
        .with(StandIn::factor(case).to_le_bytes())
        .key()
}

fn load_reference(judge: &Judge, suite: &PreparedSuite, run: &mut SuiteRun, case: &Case) -> bool {
    let is_wanted = run.mode.role == Role::Reference && !suite.options.fresh;
    let Some(runnable) = run.runnable().filter(|_| is_wanted) else {
        return false;
    };
    let stand_in = StandIn::of(runnable, case);
    let run_again = || {
        judge.tell(Event::Step(format!(
            "{}, to check its cached time",
            run.entry.name
        )));
        let again = CaseRun::of(judge, suite, &stand_in.runnable, stand_in.case, run.mode);
        Some(again.outcome.ok()?.judged_s * stand_in.factor)
    };
    let key = reference_key(judge, suite, case);
    let Some(CachedTimes { samples, when, .. }) = CachedTimes::load_checked(&key, run_again) else {
        return false;
    };
    note_reference_time(case, &samples);
    let estimate = stand_in.estimate;
    let result = run.result_for(case);
    (result.samples, result.cached_at, result.estimate) = (samples, Some(when), estimate);
    rank::summarise(result, suite.options.clock);
    true
}

fn cache_times(
    judge: &Judge,
    suite: &PreparedSuite,
    run: &SuiteRun,
    case: &Case,
    per_run: Duration,
) {
    let is_sound = run.entry.is_accepted() && run.entry.flags.is_empty();
    let key = cache_key(judge, suite, run, case).filter(|_| is_sound);
    if let Some((key, result)) = key.zip(run.entry.case(&case.name)) {
        CachedTimes::store(&key, &result.samples, per_run);
    }
}

/// The reference's time sets the others' time limits, unless a faster variant stood in for it.
fn note_reference_time(case: &Case, samples: &[Sample]) {
    if let Some(seconds) = median(samples.iter().map(|sample| sample.process_s))
        .filter(|_| case.spec.baseline.is_none())
    {
        case.reference_s.get_or_init(|| seconds);
    }
}

/// What really runs for the reference: itself, itself on a slice, or a faster variant.
struct StandIn<'a> {
    runnable: Runnable,
    case: &'a Case,
    factor: f64,
    estimate: Option<String>,
}

impl<'a> StandIn<'a> {
    fn of(reference: &Runnable, case: &'a Case) -> Self {
        let mut stand_in = Self {
            runnable: reference.clone(),
            case,
            factor: Self::factor(case),
            estimate: None,
        };
        if let Some(slice) = &case.slice {
            stand_in.case = slice;
            stand_in.estimate = Some(format!(
                "scaled from a slice with 1/{:.0} of the work",
                stand_in.factor
            ));
        } else if let Some((runnable, baseline)) =
            case.baseline.as_ref().zip(case.spec.baseline.as_ref())
        {
            stand_in.runnable = runnable.clone();
            stand_in.estimate = Some(format!("the time of {baseline}, because seq cannot finish"));
        }
        stand_in
    }

    /// How many times more work the case is than its slice.
    fn factor(case: &Case) -> f64 {
        case.slice
            .as_ref()
            .map_or(1.0, |slice| case.key.work / slice.key.work)
    }

    fn scale(&self, sample: &mut Sample) {
        sample.judged_s *= self.factor;
        sample.process_s *= self.factor;
        sample.usage = sample.usage.filter(|_| self.estimate.is_none());
        sample.reported_s = sample.reported_s.map(|seconds| seconds * self.factor);
    }
}
