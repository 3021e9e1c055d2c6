//! Timed runs: interleaved, and repeated until the medians are steady or the budget is spent.

use std::path::Path;
use std::time::Duration;

use super::baseline::{CachedTimes, SLOW_REFERENCE, confirms};
use super::case::Case;
use super::case_run::{CaseRun, Role, RunMode};
use super::comparison::LEAST_PAIRS;
pub use super::repeats::Effort;
use super::repeats::{is_steady, reference_may_repeat};
use super::results::{CaseResult, Sample};
use super::runnable::Runnable;
use super::statistics::{geometric_mean, median};
use super::{Event, Flag, Judge, PreparedSuite, SuiteRun, flags, rank, sequential};
use crate::config::{CaseKind, Clock};
use crate::runner::{LoadWatch, Observation};
use crate::support::content_hash::ContentHash;
use crate::support::error::Result;

/// Seconds for one contestant on one case, where the suite does not say.
const DEFAULT_BUDGET: Duration = Duration::from_secs(5);
/// How many of a contestant's runs on one case are thrown away because the GPU was disturbed.
const MOST_DISTURBED_RUNS: usize = 3;
/// On a shared machine, a time may change by this factor within a minute.
const RIVAL_DRIFT: f64 = 1.2;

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
    disturbed_runs: usize,
}

/// Times `runs` against each other on every case that is not a check. `shown` is the effort for the
/// cases that are not ranked.
pub fn time(
    judge: &Judge,
    suite: &PreparedSuite,
    runs: &mut [SuiteRun],
    shown: Effort,
) -> Result<()> {
    let may_end_early = runs.iter().all(|run| run.is_settled.is_some());
    let (ranked, shown) = match may_end_early {
        true => (Effort::Half, Effort::Once),
        false => (Effort::UntilSteady, shown),
    };
    let time_ranked = |case: &Case, runs: &mut [SuiteRun], effort| -> Result<()> {
        let free = time_on(judge, suite, case, runs, effort)?;
        for run in runs {
            run.free_cores = run.free_cores.into_iter().chain(free).reduce(f64::min);
        }
        Ok(())
    };
    for case in &suite.cases {
        match case.spec.kind {
            CaseKind::Check => {}
            CaseKind::Shown => drop(time_on(judge, suite, case, runs, shown)?),
            CaseKind::Ranked => time_ranked(case, runs, ranked)?,
        }
    }
    if may_end_early && !runs.iter().all(has_settled_points) {
        for case in suite.cases_of_kind(CaseKind::Ranked) {
            time_ranked(case, runs, Effort::UntilSteady)?;
        }
    }
    Ok(())
}

/// A program that has no interval has failed, or is too slow for more runs.
fn has_settled_points(run: &SuiteRun) -> bool {
    let ranked = || {
        run.entry
            .cases
            .iter()
            .filter(|result| result.kind == CaseKind::Ranked)
    };
    let end = |side: usize| {
        let ends = ranked().map(|result| Some(result.interval_s?[side]));
        geometric_mean(ends.collect::<Option<Vec<f64>>>()?)
    };
    let interval = end(0).zip(end(1)).zip(run.is_settled.as_ref());
    earns_no_speed(run) || interval.is_none_or(|(ends, is_settled)| is_settled(ends.into()))
}

/// Whether an error in the time of its rival, which took `rival_s` last, would change its grade, and
/// the suite's budget has room to time that rival.
pub fn needs_fresh_rival(suite: &PreparedSuite, run: &SuiteRun, rival_s: f64) -> bool {
    let own = rank::ranked_time(&run.entry, suite.options.clock).zip(run.is_settled.as_ref());
    let is_sensitive = own
        .is_some_and(|(own_s, is_settled)| !is_settled([own_s / RIVAL_DRIFT, own_s * RIVAL_DRIFT]));
    run.is_final && is_sensitive && !earns_no_speed(run) && rival_s < budget(suite).as_secs_f64()
}

fn earns_no_speed(run: &SuiteRun) -> bool {
    run.needs_several_cores && sequential::uses_one_core(&run.entry)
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
            // A second turn on a case goes on from the first.
            let so_far = run
                .entry
                .case(&case.name)
                .filter(|_| effort == Effort::UntilSteady);
            let so_far = so_far.map_or(&[][..], |result| &result.samples);
            Progress {
                count: so_far.len(),
                spent: Duration::from_secs_f64(so_far.iter().map(|sample| sample.process_s).sum()),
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
    let budget = budget(suite);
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
            (None, _) if run.is_compared && *count < LEAST_PAIRS => true,
            (None, _) if earlier.is_some() => Effort::Brief.allows_more(*count, *spent, budget),
            (None, Role::Reference) if effort == Effort::UntilSteady => {
                reference_may_repeat(*count, *spent, budget)
            }
            (None, _) if effort == Effort::Half && earns_no_speed(run) => {
                Effort::Least.allows_more(*count, *spent, budget)
            }
            (None, _) => effort.allows_more(*count, *spent, budget),
        };
        wanted && !is_cached && run.runnable_on(case).is_some()
    };
    let is_steady = |&index: &usize| {
        let result = runs[index].entry.case(&case.name);
        let spread =
            result.and_then(|result| result.interval_s.zip(result.time_on(suite.options.clock)));
        spread.is_some_and(|(ends, median)| is_steady(progress[index].count, ends, median))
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
    let observation = match run
        .entry
        .case(&case.name)
        .and_then(|result| result.judged_s)
    {
        None => Observation::UsageAndCounters,
        Some(so_far_s) => Observation::Usage(Duration::from_secs_f64(so_far_s)),
    };
    let mode = RunMode {
        observation,
        meters_cpu: sequential::needs_metering(suite, run, case),
        ..run.mode
    };
    let is_first = progress.disturbed_runs == 0
        && run
            .entry
            .case(&case.name)
            .is_none_or(|result| result.samples.is_empty());
    let mut case_run = match is_first {
        true => run.overtime.run(judge, suite, runnable, timed, mode),
        false => CaseRun::of(judge, suite, runnable, timed, mode),
    };
    let gpu = case_run.gpu;
    if let Ok(sample) = &mut case_run.outcome {
        sample.gpu = gpu;
    }
    let is_disturbed = gpu.is_some_and(|gpu| gpu.is_disturbed());
    let may_repeat = progress.disturbed_runs < MOST_DISTURBED_RUNS
        && case_run.took * (progress.disturbed_runs as u32) < budget(suite);
    if is_disturbed && may_repeat && case_run.outcome.is_ok() {
        (progress.count, progress.disturbed_runs) =
            (progress.count - 1, progress.disturbed_runs + 1);
        return;
    }
    run.entry
        .flags
        .extend(is_disturbed.then_some(Flag::GpuDisturbed));
    progress.spent += case_run.took;
    if let (Some(stand_in), Ok(sample)) = (stand_in, &mut case_run.outcome) {
        stand_in.scale(sample);
        note_reference_time(case, &[*sample]);
        run.result_for(case).estimate = stand_in.estimate;
    }
    run.record(judge, suite, case, case_run, &mut progress.first_answer);
    if let Some(earlier) = (progress.earlier.as_ref()).filter(|_| run.runnable_on(case).is_some()) {
        progress.is_cached = reuse(earlier, run.result_for(case), suite.options.clock);
    }
}

/// Puts `earlier` in the place of `result`'s new times, if the two medians agree.
fn reuse(earlier: &CachedTimes, result: &mut CaseResult, clock: Clock) -> bool {
    let both = median(rank::times_on(&earlier.samples, clock)).zip(result.time_on(clock));
    let holds = both.is_some_and(|(earlier_s, now_s)| confirms(earlier_s, now_s));
    if holds {
        (result.samples, result.cached_at) = (earlier.samples.clone(), Some(earlier.when.clone()));
        rank::summarise(result, clock);
    }
    holds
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

pub fn budget(suite: &PreparedSuite) -> Duration {
    suite
        .spec
        .budget
        .map_or(DEFAULT_BUDGET, |seconds| seconds.0)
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
    let is_wanted = run.mode.role == Role::Reference && !run.is_fresh;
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
