//! A program that uses only one core is not parallel, and needs no series of runs to show that.

use super::case::Case;
use super::repeats::Effort;
use super::results::Sample;
use super::scaling::Timed;
use super::series::{Series, fastest, lacks_cores};
use super::short_runs::SHORT_S;
use super::{CaseResult, Entry, Judge, Parallelism, PreparedSuite, ScalingPoint, SuiteRun};
use crate::config::{CaseKind, Clock, Start};
use crate::support::error::Result;

/// The most processor time for each second, in a run that uses just one core.
const ONE_CORE: f64 = 1.05;

fn cpu_s(run: &Sample) -> Option<f64> {
    run.cpu_s.or(run.usage.map(|usage| usage.cpu_s))
}

/// A hidden case has no `usage`, so its runs must be metered. That keeps the program waiting a
/// moment before its clock starts, which could show in a short run, or in the set-up before a mark.
pub fn needs_metering(suite: &PreparedSuite, run: &SuiteRun, case: &Case) -> bool {
    let is_short =
        |result: &CaseResult| result.judged_s.is_some_and(|time_s| time_s < 2.0 * SHORT_S);
    run.needs_several_cores
        && case.hidden
        && !suite.options.reveal
        && case.spec.kind == CaseKind::Ranked
        && suite.problem.spec.start != Start::Mark
        && !run.entry.case(&case.name).is_some_and(is_short)
}

/// Whether no run of a ranked case has used more than one core.
pub fn uses_one_core(entry: &Entry) -> bool {
    let ranked = entry
        .cases
        .iter()
        .filter(|result| result.kind == CaseKind::Ranked);
    let mut runs = ranked.flat_map(|result| &result.samples).peekable();
    // On several nodes, only the first one's processor time is known.
    entry.nodes.is_none()
        && runs.peek().is_some()
        && runs.all(|run| cpu_s(run).is_some_and(|cpu_s| cpu_s <= ONE_CORE * run.judged_s))
}

/// The scaling of a program that used one core in its timed runs. If it has threads, it must do so on
/// the rubric's number of `workers` too. It is for the first ranked case. `None` if there is any doubt.
pub fn confirm(
    judge: &Judge,
    suite: &PreparedSuite,
    run: &SuiteRun,
    (mut found, workers): (Parallelism, usize),
) -> Result<Option<(Parallelism, Vec<ScalingPoint>)>> {
    let was_quiet = run.free_cores.is_some() && !lacks_cores(found.cores, run.free_cores);
    let is_telling =
        (2..=found.cores).contains(&workers) && was_quiet && suite.options.clock == Clock::Judged;
    let first = suite.cases_of_kind(CaseKind::Ranked).next();
    let Some(case) = first.filter(|_| is_telling && uses_one_core(&run.entry)) else {
        return Ok(None);
    };
    let timed = run
        .entry
        .case(&case.name)
        .into_iter()
        .flat_map(|result| &result.samples);
    let on_all = timed.filter_map(|sample| {
        Some(Timed {
            workers: found.cores,
            time_s: sample.judged_s,
            cpu_s: cpu_s(sample)?,
        })
    });
    // Short runs are timed again on larger cases, where the program may start its threads.
    let is_long = |timed: &Timed| timed.time_s > 2.0 * SHORT_S * workers as f64;
    let Some(on_all) = on_all
        .min_by(|a, b| a.time_s.total_cmp(&b.time_s))
        .filter(is_long)
    else {
        return Ok(None);
    };
    let mut times = vec![on_all];
    if workers < found.cores && found.has_workers {
        let mut series = Series::new(suite, run, &[workers]);
        let was_busy = series.time(judge, suite, run, &[(case, 1.0)], Effort::Once)?;
        match series.times(Clock::Judged, fastest)[..] {
            [timed] if !was_busy && timed.cpu_s <= ONE_CORE * timed.time_s => {
                times.insert(0, timed)
            }
            _ => return Ok(None),
        }
    }
    // With one core in use, the time of a run is also its time on one worker.
    found.one_worker_s = times
        .iter()
        .map(|timed| timed.time_s)
        .fold(f64::MAX, f64::min);
    let points = times.iter().map(|timed| timed.point(found.one_worker_s));
    Ok(Some((found, points.collect())))
}
