//! How often a timed case is run. docs/timing.md has the rules.

use std::time::Duration;

use super::statistics::ENOUGH_FOR_RANKS;

/// Fewer runs give no useful interval, so these may take twice the budget.
const MIN_RUNS: usize = 3;
const MAX_RUNS: usize = 30;
/// With so many runs, the interval leaves out the fastest and the slowest.
const ENOUGH_FOR_OUTLIERS: usize = 9;
/// A median is steady when its interval is narrower than this part of it.
const STEADY: f64 = 0.03;
/// For `Effort::Brief`: so many runs, while they have used less than this part of the budget.
const BRIEF_RUNS: [(usize, f64); 3] = [(2, 1.0), (5, 0.25), (10, 0.05)];

#[derive(Clone, Copy, PartialEq)]
pub enum Effort {
    UntilSteady,
    /// About half of that, for an interval of the same kind.
    Half,
    /// A few runs, for a time that is not ranked.
    Brief,
    Once,
}

impl Effort {
    /// Whether a contestant gets another run, after `count` that have taken `spent`.
    pub fn allows_more(self, count: usize, spent: Duration, budget: Duration) -> bool {
        match self {
            Self::UntilSteady => {
                (spent < budget && count < MAX_RUNS) || (count < MIN_RUNS && spent < 2 * budget)
            }
            Self::Half => {
                let each = spent / count.max(1) as u32;
                let fits =
                    |runs: usize, time: Duration| count < runs && each * (runs as u32 - 1) < time;
                Self::UntilSteady.allows_more(count, spent, budget)
                    && (spent < budget / 2
                        || count < MIN_RUNS
                        || fits(ENOUGH_FOR_RANKS, budget)
                        || fits(ENOUGH_FOR_OUTLIERS, budget * 2 / 3))
            }
            Self::Brief => (BRIEF_RUNS.iter())
                .any(|&(most, part)| count < most && spent < budget.mul_f64(part)),
            Self::Once => count == 0,
        }
    }
}

/// The reference's first runs get no extra time.
pub fn reference_may_repeat(count: usize, spent: Duration, budget: Duration) -> bool {
    spent < budget && count < MAX_RUNS
}

pub fn is_steady(count: usize, [low, high]: [f64; 2], median: f64) -> bool {
    count >= ENOUGH_FOR_RANKS && high - low <= STEADY * median
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::judge::statistics::{interval, median};
    use crate::support::random::Random;

    const BUDGET: Duration = Duration::from_secs(3);

    /// Times whose median is `usual_s`, skewed to the slow side.
    fn times(effort: Effort, usual_s: f64, noise: f64, random: &mut Random) -> Vec<f64> {
        let mut times = Vec::new();
        loop {
            let share = random.below(10_000) as f64 / 1e4;
            times.push(usual_s * (1.0 + noise * (share * share - 0.25)));
            let spread = interval(times.clone()).zip(median(times.clone()));
            let spent = Duration::from_secs_f64(times.iter().sum());
            if spread.is_some_and(|(ends, median)| is_steady(times.len(), ends, median))
                || !effort.allows_more(times.len(), spent, BUDGET)
            {
                return times;
            }
        }
    }

    #[test]
    fn half_the_effort_covers_the_true_median_as_often() {
        let mut random = Random::new(1);
        for (usual_s, noise) in [0.1, 0.2, 0.3, 0.45, 0.7, 2.0]
            .into_iter()
            .flat_map(|time| [(time, 0.05), (time, 0.3)])
        {
            let [full, half] = [Effort::UntilSteady, Effort::Half].map(|effort| {
                let ends = (0..1000)
                    .map(|_| interval(times(effort, usual_s, noise, &mut random)).unwrap());
                ends.filter(|[low, high]| (*low..=*high).contains(&usual_s))
                    .count()
            });
            assert!(
                half >= 940.min(full - 30),
                "{usual_s} s, {noise}: {half} against {full} of 1000"
            );
        }
    }

    #[test]
    fn half_the_effort_keeps_the_runs_that_an_interval_needs() {
        let runs = |effort: Effort, milliseconds: u64| {
            let spent = |count: usize| Duration::from_millis(milliseconds * count as u64);
            (0..)
                .find(|&count| !effort.allows_more(count, spent(count), BUDGET))
                .unwrap()
        };
        for (each, expected) in [
            (10, [30, 30]),
            (100, [30, 15]),
            (200, [15, 9]),
            (450, [7, 6]),
            (700, [5, 3]),
            (7000, [1, 1]),
        ] {
            assert_eq!(
                [Effort::UntilSteady, Effort::Half].map(|effort| runs(effort, each)),
                expected
            );
        }
    }
}
