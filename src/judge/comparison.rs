//! A program against an earlier version of itself, with which it took turns.
//!
//! The two runs of one round share whatever disturbed the machine, so the statistics are on the
//! logarithms of their ratios.

use serde::{Deserialize, Serialize};

use super::rank::{TIE_MARGIN, ranked_time, times_on};
use super::statistics::{SHORTEST, T_VALUES, WIDEST_FACTOR};
use super::{Entry, Verdict};
use crate::config::{CaseKind, Clock};

/// One pair in this many is left out at each end, so that a disturbed run counts little.
const TRIMMED_ONE_IN: usize = 5;

/// On each case, whatever its budget. Only `--runs` can ask for fewer.
pub const LEAST_PAIRS: usize = 3;

/// The earlier version, and how the program compares with it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Baseline {
    /// As the user gave it.
    pub name: String,
    pub commit: Option<String>,
    /// On the timed cases. It runs no checks.
    pub verdict: Verdict,
    pub message: Option<String>,
    pub time_s: Option<f64>,
    /// Over all ranked cases. `None` unless both versions were timed on each.
    pub comparison: Option<Comparison>,
    pub cases: Vec<CaseComparison>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CaseComparison {
    pub case: String,
    #[serde(flatten)]
    pub comparison: Comparison,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Comparison {
    pub change: Change,
    /// The program's time divided by the baseline's.
    pub ratio: f64,
    /// The ratio's 95% interval.
    pub interval: [f64; 2],
    pub pairs: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Change {
    Faster,
    Slower,
    NoDifference,
}

impl Baseline {
    pub(super) fn of(
        program: &Entry,
        earlier: Entry,
        commit: Option<String>,
        clock: Clock,
    ) -> Self {
        let (mut ranked, mut cases) = (Vec::new(), Vec::new());
        for own in program
            .cases
            .iter()
            .filter(|own| own.kind == CaseKind::Ranked)
        {
            let theirs = earlier
                .case(&own.case)
                .map_or(&[][..], |case| &case.samples);
            let logs = Vec::from_iter(
                (times_on(&own.samples, clock).zip(times_on(theirs, clock)))
                    .map(|(now, then)| (now.max(SHORTEST) / then.max(SHORTEST)).ln()),
            );
            cases.extend(compare(&[&logs]).map(|comparison| CaseComparison {
                case: own.case.clone(),
                comparison,
            }));
            ranked.push(logs);
        }
        let time_s = ranked_time(&earlier, clock);
        let are_timed = program.is_accepted() && time_s.is_some();
        cases.retain(|_| are_timed);
        Self {
            comparison: compare(&ranked).filter(|_| are_timed),
            name: earlier.name,
            commit,
            verdict: earlier.verdict,
            message: earlier.message,
            time_s,
            cases,
        }
    }
}

/// Each case has the logarithms of its pairs' ratios. All cases weigh the same, as in a ranking.
fn compare(cases: &[impl AsRef<[f64]>]) -> Option<Comparison> {
    let logs = || cases.iter().flat_map(|case| case.as_ref());
    let means = cases.iter().map(|case| TrimmedMean::of(case.as_ref()));
    let means = means.collect::<Option<Vec<_>>>()?;
    let sum = |of: fn(&TrimmedMean) -> f64| means.iter().map(of).sum::<f64>();
    let centre = sum(|mean| mean.value) / means.len() as f64;
    // With two pairs t gives an absurd interval. One pair shows no noise at all, so this is a guess.
    let widest = logs().map(|log| (log - centre).abs()).reduce(f64::max)? + WIDEST_FACTOR.ln();
    let variance = sum(|mean| mean.variance);
    // Welch and Satterthwaite's degrees of freedom.
    let freedom = variance.powi(2) / sum(|mean| mean.variance.powi(2) / mean.freedom);
    let reach = (t_value(freedom) * variance.sqrt() / means.len() as f64).min(widest);
    let interval = [(centre - reach).exp(), (centre + reach).exp()];
    Some(Comparison {
        change: match interval {
            [low, _] if low > TIE_MARGIN => Change::Slower,
            [_, high] if high < TIE_MARGIN.recip() => Change::Faster,
            _ => Change::NoDifference,
        },
        ratio: centre.exp(),
        interval,
        pairs: logs().count(),
    })
}

/// As in K. K. Yuen, "The two-sample trimmed t for unequal population variances" (1974).
struct TrimmedMean {
    value: f64,
    /// Of the mean itself. It is infinite for a single value.
    variance: f64,
    freedom: f64,
}

impl TrimmedMean {
    fn of(values: &[f64]) -> Option<Self> {
        let mut sorted = values.to_vec();
        sorted.sort_by(f64::total_cmp);
        let cut = sorted.len() / TRIMMED_ONE_IN;
        let kept = &sorted[cut..sorted.len() - cut];
        let (low, high, count) = (*kept.first()?, *kept.last()?, kept.len() as f64);
        let clamped = || sorted.iter().map(|value| value.clamp(low, high));
        let centre = clamped().sum::<f64>() / sorted.len() as f64;
        let squares: f64 = clamped().map(|value| (value - centre).powi(2)).sum();
        Some(Self {
            value: kept.iter().sum::<f64>() / count,
            variance: match kept.len() {
                1 => f64::INFINITY,
                _ => squares / (count * (count - 1.0)),
            },
            freedom: count - 1.0,
        })
    }
}

/// Student's t at 97.5%. Beyond the table, this expansion is right to 0.5%.
fn t_value(freedom: f64) -> f64 {
    let freedom = freedom.max(1.0);
    let listed = T_VALUES.get(freedom as usize - 1).copied();
    listed.unwrap_or(1.96 + 2.4 / freedom + 3.0 / freedom.powi(2))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::random::Random;

    const TRIALS: usize = 2000;

    /// Compares a program that takes `ratio` times as long, on cases with these numbers of pairs.
    fn trials(ratio: f64, noise: f64, pairs: &[usize]) -> Vec<Comparison> {
        let mut random = Random::new(1);
        // Skewed to the slow side, and one run in ten is disturbed.
        let mut time = || {
            let share = random.below(10_000) as f64 / 1e4;
            let disturbance = if random.below(10) == 0 { 5.0 } else { 1.0 };
            1.0 + noise * disturbance * share.powi(2)
        };
        let mut case =
            |&count: &usize| Vec::from_iter((0..count).map(|_| (ratio * time() / time()).ln()));
        Vec::from_iter(
            (0..TRIALS).map(|_| compare(&Vec::from_iter(pairs.iter().map(&mut case))).unwrap()),
        )
    }

    fn share(found: &[Comparison], holds: impl Fn(&Comparison) -> bool) -> f64 {
        found.iter().filter(|one| holds(one)).count() as f64 / TRIALS as f64
    }

    #[test]
    fn a_program_against_itself_shows_no_difference_19_times_in_20() {
        let shapes: [&[usize]; 7] = [&[2], &[3], &[6], &[30], &[3, 3], &[1, 30], &[5, 12, 30]];
        for (pairs, noise) in shapes
            .into_iter()
            .flat_map(|pairs| [0.01, 0.1, 0.5].map(|noise| (pairs, noise)))
        {
            let found = trials(1.0, noise, pairs);
            let same = share(&found, |one| one.change == Change::NoDifference);
            let covered = share(&found, |one| {
                (one.interval[0]..one.interval[1]).contains(&1.0)
            });
            assert!(
                same >= 0.95 && covered >= 0.93,
                "{pairs:?} at {noise}: {same}, {covered}"
            );
        }
    }

    #[test]
    fn a_change_beyond_the_noise_is_found() {
        for (ratio, noise, pairs, change) in [
            (1.05, 0.01, &[6][..], Change::Slower),
            (0.9, 0.1, &[30, 30], Change::Faster),
            (1.5, 0.1, &[3, 3], Change::Slower),
            (0.5, 0.1, &[1], Change::Faster),
            (1.01, 0.001, &[30], Change::NoDifference),
        ] {
            let found = share(&trials(ratio, noise, pairs), |one| one.change == change);
            assert!(found >= 0.9, "{ratio} on {pairs:?}: {found}");
        }
    }

    #[test]
    fn the_interval_is_students() {
        // The mean is 0.2 with a standard error of 0.1 / √3, and t is 4.303.
        let [low, high] = compare(&[[0.1, 0.2, 0.3]]).unwrap().interval.map(f64::ln);
        assert!((low + 0.0484).abs() < 1e-3 && (high - 0.4484).abs() < 1e-3);
        for (freedom, t) in [(5.0, 2.571), (10.0, 2.228), (60.0, 2.0)] {
            assert!((t_value(freedom) / t - 1.0).abs() < 0.005);
        }
        assert_eq!(compare(&[[0.0; 4]]).unwrap().interval, [1.0; 2]);
        assert!(compare(&[vec![0.1], vec![]]).is_none() && compare(&[[0.0; 1]; 0]).is_none());
    }
}
