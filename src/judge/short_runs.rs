//! The fastest programs end a case in a few milliseconds, most of which go to starting threads and
//! reading. Such runs hide their scaling, so podium times these programs again on larger cases.

use super::case::Case;
use super::growth::Grown;
use super::parallel_results::{OneWorker, PARALLEL_SPEEDUP};
use super::{Flag, Judge, Parallelism, PreparedSuite, ScalingPoint};
use crate::config::{CaseKind, Scaling, ScalingKind};
use crate::support::error::{Error, Result};

/// Runs are short if they give each worker less work than this. Grown ones give twice as much.
pub const SHORT_S: f64 = 0.025;
/// A speedup from single runs may be too high by this factor.
const NOISE: f64 = 1.06;
const MOST_GROWTH: usize = 32;
/// A case grows only while its input, and the reference's time on it, stay below these.
const MOST_INPUT_BYTES: u64 = 256 << 20;
const MOST_REFERENCE_S: f64 = 120.0;

/// Where a program counts as parallel, from worst to best.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Parallel {
    Nowhere,
    /// This is enough for the points for speed, but not for those for scaling.
    OnlyOnAllCores,
    OnTheRubricsWorkers,
}

/// What a program's scaling points are worth under a rubric.
pub struct Standing {
    parallel: Parallel,
    /// On the rubric's number of workers.
    speedup: f64,
    uses_several_cores: bool,
    one_worker_s: f64,
    has_all_points: bool,
    /// The least speedup that earns them.
    full_speedup: f64,
    work_per_worker_s: f64,
    /// It sleeps or stalls long on one worker. On a larger case, that could pass for work.
    delays: bool,
}

impl Standing {
    /// `workers` is the number that decides the points for scaling on this machine.
    pub fn of(
        scaling: Option<Scaling>,
        workers: usize,
        found: &Parallelism,
        points: &[ScalingPoint],
    ) -> Self {
        let on = |count: usize| points.iter().find(|point| point.workers == count);
        let (on_workers, on_all) = (on(workers).or(on(found.cores)), on(found.cores));
        let parallel = if on_workers.is_some_and(ScalingPoint::is_parallel) {
            Parallel::OnTheRubricsWorkers
        } else if on_all.is_some_and(ScalingPoint::is_parallel) {
            Parallel::OnlyOnAllCores
        } else {
            Parallel::Nowhere
        };
        let earns_all = |scaling: Scaling| {
            on_workers.is_some_and(|point| {
                point.is_parallel()
                    && (scaling.kind == ScalingKind::Weak || scaling.share(point.efficiency) == 1.0)
            })
        };
        Self {
            parallel,
            uses_several_cores: points.iter().any(ScalingPoint::uses_several_cores),
            one_worker_s: found.one_worker_s,
            speedup: on_workers.map_or(0.0, |point| point.speedup),
            has_all_points: scaling.map_or(parallel != Parallel::Nowhere, earns_all),
            full_speedup: scaling
                .map_or(0.0, |scaling| scaling.to * workers as f64)
                .max(PARALLEL_SPEEDUP),
            work_per_worker_s: found.one_worker_s / workers as f64,
            delays: matches!(found.one_worker, OneWorker::Idles | OneWorker::Stalls)
                && on(1).is_some_and(|alone| alone.time_s > SHORT_S),
        }
    }

    /// How many times more work the cases need, if short runs may cost the program points. It is a
    /// power of two, so that a class shares a few sets of cases.
    pub fn wanted_growth(&self) -> Option<usize> {
        let factor = (2.0 * SHORT_S / self.work_per_worker_s).ceil() as usize;
        (self.work_per_worker_s < SHORT_S && !self.has_all_points && !self.delays)
            .then(|| factor.min(MOST_GROWTH).next_power_of_two())
    }

    /// Whether it works on several cores, but not well enough for all points.
    pub fn loses_points(&self) -> bool {
        self.uses_several_cores && !self.has_all_points
    }

    /// Whether it has all points with so much to spare that more runs would not change that.
    pub fn is_clearly_full(&self) -> bool {
        self.has_all_points && self.speedup >= self.full_speedup * NOISE
    }

    /// A run that is long enough shows at least whether the program has several workers.
    pub fn may_hide_parallelism(&self) -> bool {
        self.wanted_growth().is_some() && (self.uses_several_cores || self.one_worker_s < SHORT_S)
    }

    /// What staff must know of this result on grown cases, which followed `first` on the suite's.
    pub fn flag_after(&self, first: &Self) -> Option<Flag> {
        match self.parallel > first.parallel {
            true => Some(Flag::GrownCases),
            false => self.may_hide_parallelism().then_some(Flag::ShortRuns),
        }
    }

    pub fn is_above(&self, other: &Self) -> bool {
        (self.parallel, self.speedup) > (other.parallel, other.speedup)
    }
}

/// The ranked cases with up to `wanted` times their work. There are none unless all can grow.
pub fn grown_cases(judge: &Judge, suite: &PreparedSuite, wanted: usize) -> Result<Vec<Grown>> {
    let ranked = || suite.cases_of_kind(CaseKind::Ranked);
    // In a course's own problem, a wrong guess at the power could keep the reference busy for hours.
    let knows_size =
        |case: &Case| suite.problem.spec.is_built_in() || case.spec.grow_power.is_some();
    let fits = |case: &Case, factor: usize| {
        let reference_s = case.reference_s.get().copied().unwrap_or(0.0);
        case.input_bytes * factor as u64 <= MOST_INPUT_BYTES
            && reference_s * factor as f64 <= MOST_REFERENCE_S
    };
    let mut factors = (1..=wanted.ilog2()).rev().map(|power| 1 << power);
    let Some(factor) =
        factors.find(|&factor| ranked().all(|case| knows_size(case) && fits(case, factor)))
    else {
        return Ok(Vec::new());
    };
    match ranked()
        .map(|case| Grown::prepare(judge, suite, case, factor))
        .collect()
    {
        Err(Error::Input(_)) => Ok(Vec::new()),
        grown => grown,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::judge::scaling::Timed;

    const SCALING: Scaling = Scaling {
        kind: ScalingKind::Strong,
        workers: 2,
        from: 0.6,
        to: 0.8,
        points: 20.0,
    };

    fn standing(
        scaling: Option<Scaling>,
        milliseconds: [f64; 2],
        one_worker: OneWorker,
    ) -> Standing {
        let [alone_s, both_s] = milliseconds.map(|time| time / 1000.0);
        let found = Parallelism {
            cores: 2,
            one_worker_s: alone_s,
            one_worker,
            ..Parallelism::default()
        };
        let points = [(1, alone_s), (2, both_s)].map(|(workers, time_s)| {
            let cpu_s = time_s * workers as f64;
            Timed {
                workers,
                time_s,
                cpu_s,
            }
            .point(alone_s)
        });
        Standing::of(scaling, 2, &found, &points)
    }

    #[test]
    fn cases_grow_only_where_short_runs_may_cost_points() {
        for (scaling, times, one_worker, expected) in [
            (Some(SCALING), [10.5, 9.9], OneWorker::Works, Some(16)),
            (Some(SCALING), [15.4, 11.1], OneWorker::Works, Some(8)),
            (
                Some(SCALING),
                [0.0, 0.1],
                OneWorker::Works,
                Some(MOST_GROWTH),
            ),
            (Some(SCALING), [15.4, 8.0], OneWorker::Works, None),
            (Some(SCALING), [735.0, 774.0], OneWorker::Works, None),
            (Some(SCALING), [40.0, 9.9], OneWorker::Stalls, None),
            (Some(SCALING), [10.5, 9.9], OneWorker::Idles, Some(16)),
            (None, [15.4, 11.1], OneWorker::Works, None),
            (None, [10.5, 9.9], OneWorker::Works, Some(16)),
        ] {
            let wanted = standing(scaling, times, one_worker).wanted_growth();
            assert_eq!(wanted, expected, "{times:?}");
        }
    }

    #[test]
    fn a_speedup_of_less_than_a_millisecond_does_not_beat_a_real_one() {
        let of = |times| standing(Some(SCALING), times, OneWorker::Works);
        assert!(of([48.0, 32.0]).is_above(&of([1.5, 0.8])));
        assert!(!of([160.0, 120.0]).is_above(&of([15.4, 11.1])));
    }

    #[test]
    fn staff_hear_of_a_program_that_is_parallel_only_on_grown_cases_or_still_too_short() {
        let of = |times| standing(Some(SCALING), times, OneWorker::Works);
        for (first, second, expected) in [
            ([10.5, 9.9], [160.0, 90.0], Some(Flag::GrownCases)),
            ([10.5, 9.9], [20.0, 19.0], Some(Flag::ShortRuns)),
            ([10.5, 9.9], [160.0, 159.0], None),
            ([15.4, 11.1], [160.0, 90.0], None),
        ] {
            assert_eq!(of(second).flag_after(&of(first)), expected, "{second:?}");
        }
    }
}
