//! Times a program on several numbers of workers: for `--scale`, and for a rubric's points.

use std::time::Duration;

use super::case::Case;
use super::case_run::TimeLimit;
use super::growth::Grown;
use super::parallel_results::PARALLEL_SPEEDUP;
use super::rank::times_on;
use super::results::Sample;
use super::runnable::{Runnable, Workers};
use super::scaling::{Timed, one_worker_time};
use super::statistics::{geometric_mean, median};
use super::tally::Eligibility;
use super::timing::{Effort, time_on};
use super::{CaseResult, Judge, Parallelism, PreparedSuite, SuiteRun, Verdict, gpu_work};
use crate::config::{CaseKind, Clock, GpuUse, Rubric, ScalingKind, Toolchain};
use crate::machine::physical_cores;
use crate::problems::Hardware;
use crate::support::error::Result;

/// On fewer workers, a program may take this many times as long as perfect scaling suggests.
const TIME_ALLOWANCE: f64 = 2.0;
/// A speedup within this factor of `PARALLEL_SPEEDUP` is measured a second time.
const CLOSE_CALL: f64 = 1.2;
/// The machine is busy if it lacks both this many cores and this part of those that a run needs.
const MISSING_CORES: f64 = 0.4;
const MISSING_SHARE: f64 = 0.06;

/// One contestant, once for each number of workers.
struct Series {
    runs: Vec<SuiteRun>,
    counts: Vec<usize>,
    /// In MPI one rank often only hands out work. Then the run on one is dropped if it fails.
    may_need_two: bool,
}

impl Series {
    fn new(suite: &PreparedSuite, run: &SuiteRun, counts: &[usize]) -> Self {
        let mut counts = counts.to_vec();
        counts.sort_unstable();
        counts.dedup();
        let with = |&count: &usize| {
            let mut scaled = SuiteRun::new(suite, run.contestant.clone());
            scaled.entry.name += &format!(" on {count}");
            scaled.mode.workers = Workers::Scaled(count);
            scaled
        };
        Self {
            runs: counts.iter().map(with).collect(),
            counts,
            may_need_two: false,
        }
    }

    /// Times the ranked cases. Returns whether other software left too few cores.
    fn time(
        &mut self,
        judge: &Judge,
        suite: &PreparedSuite,
        run: &SuiteRun,
        effort: Effort,
    ) -> Result<bool> {
        let (cores, mut was_busy) = (judge.machine.cores, false);
        let needed = self.counts.last().map_or(1, |&most| most.min(cores));
        for case in suite.cases_of_kind(CaseKind::Ranked) {
            for (scaled, &count) in self.runs.iter_mut().zip(&self.counts) {
                scaled.mode.time_limit = allowance(run, case, cores as f64 / count as f64);
            }
            let free = time_on(judge, suite, case, &mut self.runs, effort)?;
            was_busy |= lacks_cores(needed, free);
            let fails_alone =
                |alone: &SuiteRun| !alone.entry.is_accepted() && alone.entry.verdict.is_judged();
            if self.may_need_two
                && matches!(self.counts[..], [1, _, ..])
                && fails_alone(&self.runs[0])
            {
                self.runs.remove(0);
                self.counts.remove(0);
            }
            if self.has_failed() {
                break;
            }
        }
        Ok(was_busy)
    }

    fn has_failed(&self) -> bool {
        self.runs.iter().any(|scaled| !scaled.entry.is_accepted())
    }

    /// `pick` makes one time out of a case's runs.
    fn times(&self, clock: Clock, pick: Pick) -> Vec<Timed> {
        let each = self.runs.iter().zip(&self.counts);
        each.map_while(|(scaled, &workers)| timed(&scaled.entry.cases, workers, clock, pick))
            .collect()
    }

    /// A failure with any number of workers rejects the program. Returns whether there was one.
    fn pass_on_failure(&self, run: &mut SuiteRun) -> bool {
        let mut each = self.runs.iter().zip(&self.counts);
        let failed = each.find(|(scaled, _)| !scaled.entry.is_accepted());
        if let Some((scaled, workers)) = failed {
            let how = format!("with {workers} threads or ranks");
            run.adopt_failure(&scaled.entry, &how, |repeat| {
                repeat.replacen(" --variants", &format!(" --scale {workers} --variants"), 1)
            });
        }
        failed.is_some()
    }
}

fn lacks_cores(needed: usize, free: Option<f64>) -> bool {
    let needed = needed as f64;
    free.is_some_and(|free| needed - free > MISSING_CORES.max(MISSING_SHARE * needed))
}

type Pick = fn(Vec<f64>) -> Option<f64>;

/// Other work on the machine only ever adds time, so the fastest run is the least disturbed.
fn fastest(times: Vec<f64>) -> Option<f64> {
    times.into_iter().reduce(f64::min)
}

fn timed(results: &[CaseResult], workers: usize, clock: Clock, pick: Pick) -> Option<Timed> {
    let over_cases = |of: &dyn Fn(&[Sample]) -> Vec<f64>| {
        let each = results.iter().map(|result| pick(of(&result.samples)));
        geometric_mean(each.collect::<Option<Vec<f64>>>()?)
    };
    // Set-up that is charged to the time came before the processor time was counted.
    let cpu_s = |run: &Sample| Some(run.cpu_s? + run.charged_s.unwrap_or(0.0));
    Some(Timed {
        workers,
        time_s: over_cases(&|samples| times_on(samples, clock).collect())?,
        cpu_s: over_cases(&|samples| samples.iter().filter_map(cpu_s).collect())?,
    })
}

/// For a run that should take up to `factor` times as long as the program's own on `case`.
fn allowance(run: &SuiteRun, case: &Case, factor: f64) -> TimeLimit {
    let samples = run.entry.case(&case.name).into_iter();
    let samples = samples.flat_map(|result| &result.samples);
    let usual_s = median(samples.map(|sample| sample.process_s)).unwrap_or(0.0);
    TimeLimit::AtLeast(Duration::from_secs_f64(TIME_ALLOWANCE * factor * usual_s))
}

/// For `--scale`: times an accepted contestant on the processor with one worker and with `counts`.
pub fn scale(
    judge: &Judge,
    suite: &PreparedSuite,
    run: &mut SuiteRun,
    counts: &[usize],
) -> Result<()> {
    let is_parallel = |runnable: &Runnable| match runnable.toolchain() {
        Some(toolchain) => toolchain.gpu != GpuUse::Required && !run.entry.built_in,
        None => runnable.hardware() == Some(Hardware::AllCores),
    };
    if !run.entry.is_accepted() || !run.runnable().is_some_and(is_parallel) {
        return Ok(());
    }
    let mut series = Series::new(suite, run, &[&[1], counts].concat());
    series.time(judge, suite, run, Effort::UntilSteady)?;
    if !series.pass_on_failure(run) {
        let times = series.times(suite.options.clock, median);
        let alone_s = times.first().map_or(0.0, |alone| alone.time_s);
        run.entry.scaling = times.iter().map(|timed| timed.point(alone_s)).collect();
    }
    Ok(())
}

/// Measures what `rubric` asks for, as far as this machine can, and on `more_counts` of workers too.
pub fn measure(
    judge: &Judge,
    suite: &PreparedSuite,
    run: &mut SuiteRun,
    (rubric, more_counts): (&Rubric, &[usize]),
) -> Result<()> {
    let toolchain = run.runnable().and_then(Runnable::toolchain);
    let Some(toolchain) = toolchain.filter(|_| {
        rubric.measures_parallelism()
            && Eligibility::of(rubric, &suite.summaries(), &run.entry) == Eligibility::Eligible
    }) else {
        return Ok(());
    };
    let (gpu, cores) = (toolchain.gpu, cores_of(toolchain, judge.machine.cores));
    let (is_mpi, has_fixed_ranks) = (toolchain.mpi, toolchain.mpi && toolchain.ranks > 0);
    let mut found = Parallelism {
        cores,
        shares_one_core: physical_cores() < 2,
        ..Parallelism::default()
    };
    if gpu != GpuUse::Hidden && judge.machine.gpu.is_some() {
        found.gpu = gpu_work::measure(judge, suite, run)?;
    }
    if gpu == GpuUse::Required || found.is_on_gpu() {
        run.entry.parallelism = found.gpu.is_some().then_some(found);
        return Ok(());
    }
    found.gpu = None;

    let most = rubric.scaling.map_or(2, |scaling| scaling.workers);
    let most = most.min(judge.machine.cores);
    let doublings = (0..usize::BITS).map(|power| 1 << power);
    let mut steps = Vec::from_iter(doublings.take_while(|&count| count < most).chain([most]));
    // The program may need just those ranks, as a square grid of them does.
    steps.retain(|&count| count == 1 || !has_fixed_ranks || rubric.scaling.is_some());
    let mut series = Series::new(suite, run, &[&steps, more_counts, &[cores]].concat());
    series.may_need_two = is_mpi;
    let mut times = Vec::new();
    for _ in 0..2 {
        let was_busy = series.time(judge, suite, run, Effort::Brief)?;
        if series.pass_on_failure(run) {
            run.entry.failed_in = rubric.parallel_runs();
            return Ok(());
        }
        found.was_busy = was_busy && (found.was_busy || times.is_empty());
        times = series.times(suite.options.clock, fastest);
        if times.is_empty() {
            return Ok(());
        }
        (found.one_worker_s, found.one_worker) = one_worker_time(&times, found.was_busy);
        let is_close = |timed: &Timed| {
            let margin = found.one_worker_s / timed.time_s / PARALLEL_SPEEDUP;
            [cores, most].contains(&timed.workers) && margin.ln().abs() < CLOSE_CALL.ln() / 2.0
        };
        if !found.was_busy && !times.iter().any(is_close) {
            break;
        }
    }
    found.was_busy |= lacks_cores(cores, run.free_cores);
    let alone_s = found.one_worker_s;
    run.entry.scaling = times.iter().map(|timed| timed.point(alone_s)).collect();
    run.entry.parallelism = Some(found);
    let is_weak = (rubric.scaling).is_some_and(|scaling| scaling.kind == ScalingKind::Weak);
    if is_weak && most > 1 && !measure_weak(judge, suite, run, &steps[1..], alone_s)? {
        run.entry.failed_in = rubric.parallel_runs();
    }
    Ok(())
}

/// The cores that the timed runs of a program can use.
fn cores_of(toolchain: &Toolchain, available: usize) -> usize {
    let ranks = if toolchain.mpi { toolchain.ranks } else { 1 };
    let workers = usize::from(ranks) * usize::from(toolchain.threads);
    let limits = [usize::from(toolchain.cores), workers].into_iter();
    limits
        .filter(|&limit| limit > 0)
        .fold(available, usize::min)
}

/// Times each ranked case with each of `counts` workers, grown to as many times its work. Returns
/// whether the program passed.
fn measure_weak(
    judge: &Judge,
    suite: &PreparedSuite,
    run: &mut SuiteRun,
    counts: &[usize],
    alone_s: f64,
) -> Result<bool> {
    let mut points = Vec::from_iter(run.entry.scaling_on(1).copied());
    for &workers in counts {
        let (mut series, mut growths) = (Series::new(suite, run, &[workers]), Vec::new());
        let scaled = &mut series.runs[0];
        for case in suite.cases_of_kind(CaseKind::Ranked) {
            let grown = Grown::prepare(judge, suite, case, workers)?;
            scaled.mode.time_limit = allowance(
                run,
                case,
                grown.growth * (judge.machine.cores as f64 / workers as f64),
            );
            scaled.mode.memory_factor = workers as u64;
            let free = time_on(
                judge,
                suite,
                &grown.case,
                std::slice::from_mut(scaled),
                Effort::Brief,
            )?;
            if let Some(found) = &mut run.entry.parallelism {
                found.was_busy |= lacks_cores(workers, free);
            }
            growths.push(grown.growth);
            if scaled.entry.verdict != Verdict::Accepted {
                let how = format!("with {workers} threads or ranks and {workers} times the work");
                run.adopt_failure(&scaled.entry, &how, |repeat| {
                    repeat.replacen(&format!(" --case {}", case.name), " --points", 1)
                });
                return Ok(false);
            }
        }
        let timed = series.times(suite.options.clock, fastest);
        let measured = timed.first().zip(geometric_mean(growths));
        points.extend(measured.map(|(timed, growth)| timed.weak_point(alone_s, growth)));
    }
    run.entry.weak_scaling = points;
    Ok(true)
}
