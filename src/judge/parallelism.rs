//! Times a program on several numbers of workers: for `--scale`, and for a rubric's points.

use super::case::Case;
use super::growth::Grown;
use super::layout::{cores_on_a_node, fixed_ranks};
use super::parallel_results::OneWorker;
use super::runnable::Runnable;
use super::scaling::{one_worker_time, usual_one_worker_time};
use super::series::{Series, fastest, lacks_cores};
use super::short_runs::Standing;
use super::statistics::{geometric_mean, median};
use super::tally::Eligibility;
use super::timing::{Effort, budget};
use super::{
    Flag, Judge, Parallelism, PreparedSuite, ScalingPoint, SuiteRun, gpu_work, sequential,
    short_runs,
};
use crate::config::{CaseKind, GpuUse, Rubric, Scaling, ScalingKind, Toolchain};
use crate::machine::physical_cores;
use crate::problems::Hardware;
use crate::support::error::Result;

/// A series that has taken so many of the suite's budgets for each case goes on only if it is in
/// doubt whether the program is parallel.
const PROVISIONAL_BUDGETS: u32 = 4;
const FINAL_BUDGETS: u32 = 16;

fn ranked_cases<'a>(suite: &'a PreparedSuite) -> Vec<(&'a Case, f64)> {
    let ranked = suite.cases_of_kind(CaseKind::Ranked);
    ranked.map(|case| (case, 1.0)).collect()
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
    series.time(judge, suite, run, &ranked_cases(suite), Effort::UntilSteady)?;
    if !series.pass_on_failure(run, "") {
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
    let nodes = toolchain.node_count();
    let mut found = Parallelism {
        cores,
        has_workers: is_mpi || run.runnable().is_some_and(Runnable::has_threads),
        shares_one_core: physical_cores() * nodes < 2,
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
    let most = most.min(judge.machine.cores * nodes);
    if more_counts.is_empty()
        && nodes == 1
        && let Some((found, points)) = sequential::confirm(judge, suite, run, (found, most))?
    {
        (run.entry.parallelism, run.entry.scaling) = (Some(found), points);
        return Ok(());
    }
    let doublings = (0..usize::BITS).map(|power| 1 << power);
    let mut steps = Vec::from_iter(doublings.take_while(|&count| count < most).chain([most]));
    // The program may need just those ranks, as a square grid of them does.
    steps.retain(|&count| count == 1 || !has_fixed_ranks || rubric.scaling.is_some());
    let plan = Plan {
        judge,
        suite,
        counts: [&steps, more_counts, &[cores]].concat(),
        most,
        // With too few cores there are no points for scaling that more runs could win.
        scaling: rubric.scaling.filter(|scaling| scaling.workers == most),
        is_mpi,
        known: found,
    };
    let (found, points) = match plan.time(run, &ranked_cases(suite))? {
        Ok(measured) => measured,
        Err(series) => {
            if series.pass_on_failure(run, "") {
                run.entry.failed_in = rubric.parallel_runs();
            }
            return Ok(());
        }
    };
    (run.entry.parallelism, run.entry.scaling) = (Some(found), points);
    let is_weak = (rubric.scaling).is_some_and(|scaling| scaling.kind == ScalingKind::Weak);
    if is_weak && most > 1 && !measure_weak(judge, suite, run, &steps[1..], found.one_worker_s)? {
        run.entry.failed_in = rubric.parallel_runs();
        return Ok(());
    }
    plan.lengthen_short_runs(run)
}

/// The runs that a rubric needs of one program on the processor.
struct Plan<'a> {
    judge: &'a Judge<'a>,
    suite: &'a PreparedSuite<'a>,
    counts: Vec<usize>,
    /// The number of workers that decides the points for scaling on this machine.
    most: usize,
    scaling: Option<Scaling>,
    is_mpi: bool,
    /// What is known before any run.
    known: Parallelism,
}

type Measured = (Parallelism, Vec<ScalingPoint>);

impl Plan<'_> {
    /// Gives the series itself if a run failed, or if there are no `cases`.
    fn time(&self, run: &SuiteRun, cases: &[(&Case, f64)]) -> Result<Result<Measured, Series>> {
        let (judge, suite, mut found) = (self.judge, self.suite, self.known);
        let mut series = Series::new(suite, run, &self.counts);
        (series.may_need_two, series.deciding) = (self.is_mpi, Some(self.most));
        let (mut points, mut busy_rounds, mut focused_rounds) = (Vec::new(), 0, 0);
        let (wanted_focused_rounds, budgets) = match run.is_final {
            true => (2, FINAL_BUDGETS),
            false => (1, PROVISIONAL_BUDGETS),
        };
        let affordable = budget(suite) * budgets * cases.len() as u32;
        // The first round is a single run, which is too little to show that the machine is quiet.
        for (round, effort) in (0..).zip([Effort::Once, Effort::Brief, Effort::Brief]) {
            let is_busy = series.time(judge, suite, run, cases, effort)?;
            found.was_busy = is_busy && (round < 2 || found.was_busy);
            busy_rounds += usize::from(is_busy && round > 0);
            focused_rounds += usize::from(series.is_focused);
            let times = series.times(suite.options.clock, fastest);
            if series.has_failed() || times.is_empty() {
                return Ok(Err(series));
            }
            (found.one_worker_s, found.one_worker) = one_worker_time(&times, found.was_busy);
            let works = found.one_worker == OneWorker::Works;
            if series.is_focused && works && !is_busy {
                let medians = series.times(suite.options.clock, median);
                found.one_worker_s = usual_one_worker_time(&times, &medians, self.most);
            }
            points = Vec::from_iter(times.iter().map(|timed| timed.point(found.one_worker_s)));
            let decides = |point: &&ScalingPoint| [found.cores, self.most].contains(&point.workers);
            let deciding = || points.iter().filter(decides);
            // Many points hang on this, so one quiet round of the two is not enough.
            let gains_nothing =
                deciding().any(|point| point.uses_several_cores() && !point.is_parallel());
            found.was_busy |= gains_nothing && busy_rounds > 0;
            let standing = Standing::of(self.scaling, self.most, &found, &points);
            let is_settled = !found.was_busy && !deciding().any(ScalingPoint::is_close_call);
            let is_enough = match round {
                0 => works && standing.is_clearly_full(),
                _ if focused_rounds > 0 && !deciding().any(ScalingPoint::is_parallel) => true,
                _ => focused_rounds >= wanted_focused_rounds || !standing.loses_points(),
            };
            // One disturbed run must not cost a program all these points.
            let is_confirmed = round > 0 || (works && deciding().all(ScalingPoint::is_parallel));
            if is_settled && (is_enough || (is_confirmed && series.time_spent() > affordable)) {
                break;
            }
            series.is_focused = is_settled && works && is_confirmed;
        }
        found.was_busy |= lacks_cores(
            found.cores.div_ceil(run.entry.nodes.unwrap_or(1)),
            run.free_cores,
        );
        Ok(Ok((found, points)))
    }

    /// If short runs may have cost the program points, times it on grown cases too, and keeps the
    /// better result. The course did not ask for those cases, so the program may fail on them.
    fn lengthen_short_runs(&self, run: &mut SuiteRun) -> Result<()> {
        let Some(mut kept) = run.entry.parallelism else {
            return Ok(());
        };
        let first = Standing::of(self.scaling, self.most, &kept, &run.entry.scaling);
        let Some(wanted) = first.wanted_growth() else {
            return Ok(());
        };
        let grown = short_runs::grown_cases(self.judge, self.suite, wanted)?;
        let cases = Vec::from_iter(grown.iter().map(|grown| (&grown.case, grown.growth)));
        let flag = match self.time(run, &cases)? {
            Ok((found, points)) => {
                let second = Standing::of(self.scaling, self.most, &found, &points);
                let was_busy = kept.was_busy || found.was_busy;
                if second.is_above(&first) {
                    (kept, run.entry.scaling) = (found, points);
                    kept.growth = geometric_mean(cases.iter().map(|&(_, growth)| growth));
                }
                run.entry.parallelism = Some(Parallelism { was_busy, ..kept });
                second.flag_after(&first)
            }
            Err(series) if series.met_judge_fault() => {
                series.pass_on_failure(run, " on a case that podium had grown");
                None
            }
            Err(_) => first.may_hide_parallelism().then_some(Flag::ShortRuns),
        };
        run.entry.flags.extend(flag);
        Ok(())
    }
}

/// The cores that the timed runs of a program can use.
fn cores_of(toolchain: &Toolchain, available: usize) -> usize {
    let ranks = if toolchain.mpi {
        fixed_ranks(toolchain)
    } else {
        1
    };
    let (workers, nodes) = (
        ranks * usize::from(toolchain.threads),
        toolchain.node_count(),
    );
    let cores = cores_on_a_node(toolchain, available) * nodes;
    if workers > 0 {
        cores.min(workers)
    } else {
        cores
    }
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
        series.deciding = Some(workers);
        for case in suite.cases_of_kind(CaseKind::Ranked) {
            let grown = Grown::prepare(judge, suite, case, workers)?;
            let cases = [(&grown.case, grown.growth)];
            let was_busy = series.time(judge, suite, run, &cases, Effort::Brief)?;
            if let Some(found) = &mut run.entry.parallelism {
                found.was_busy |= was_busy;
            }
            growths.push(grown.growth);
            if series.has_failed() {
                let how = format!("with {workers} threads or ranks and {workers} times the work");
                run.adopt_failure(&series.runs[0].entry, &how, |repeat| {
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
