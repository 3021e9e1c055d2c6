//! The median of a few noisy times, and how far it can be trusted.

/// A shorter time is raised to this, so that ratios stay finite. `Time:` lines have this
/// resolution.
pub const SHORTEST: f64 = 1e-6;
/// With this many samples, the smallest and the largest enclose the median with 95% confidence.
pub const ENOUGH_FOR_RANKS: usize = 6;
/// Student's t at 97.5%, for 2 to 5 samples.
pub const T_VALUES: [f64; 4] = [12.706, 4.303, 3.182, 2.776];
/// With two samples, t alone would give absurd intervals.
pub const WIDEST_FACTOR: f64 = 1.5;

pub fn median(times: impl IntoIterator<Item = f64>) -> Option<f64> {
    let sorted = sorted(times);
    Some((sorted.get(sorted.len() / 2)? + sorted[(sorted.len() - 1) / 2]) / 2.0)
}

pub fn geometric_mean(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let logs: Vec<f64> = values
        .into_iter()
        .map(|value| value.max(SHORTEST).ln())
        .collect();
    (!logs.is_empty()).then(|| (logs.iter().sum::<f64>() / logs.len() as f64).exp())
}

/// A 95% confidence interval for the median. It comes from the samples' ranks, which assumes
/// nothing about their distribution. With too few samples for that, it is a t interval of their
/// logarithms.
pub fn interval(times: impl IntoIterator<Item = f64>) -> Option<[f64; 2]> {
    let sorted = sorted(times);
    let count = sorted.len();
    if count >= ENOUGH_FOR_RANKS {
        let outside = samples_outside(count);
        return Some([sorted[outside], sorted[count - 1 - outside]]);
    }
    let t = T_VALUES.get(count.checked_sub(2)?)?;
    let (centre, mean) = (
        median(sorted.iter().copied())?,
        geometric_mean(sorted.iter().copied())?,
    );
    let squares: f64 = sorted
        .iter()
        .map(|time| (time.max(SHORTEST) / mean).ln().powi(2))
        .sum();
    let factor = (t * (squares / (count * (count - 1)) as f64).sqrt())
        .exp()
        .min(WIDEST_FACTOR);
    Some([
        sorted[0].min(centre / factor),
        sorted[count - 1].max(centre * factor),
    ])
}

/// The most samples that can be dropped from each end. Each falls below the true median with
/// probability 1/2, so this is where the binomial tail reaches 2.5%.
fn samples_outside(count: usize) -> usize {
    let mut log_term = -(count as f64) * 2_f64.ln();
    let (mut tail, mut outside) = (log_term.exp(), 0);
    loop {
        log_term += ((count - outside) as f64 / (outside + 1) as f64).ln();
        tail += log_term.exp();
        if tail > 0.025 {
            return outside;
        }
        outside += 1;
    }
}

fn sorted(times: impl IntoIterator<Item = f64>) -> Vec<f64> {
    let mut times = Vec::from_iter(times);
    times.sort_by(f64::total_cmp);
    times
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::random::Random;

    #[test]
    fn the_median_ignores_an_outlier() {
        assert_eq!(median([3.0, 900.0, 1.0]), Some(3.0));
        assert_eq!(median([4.0, 1.0, 2.0, 900.0]), Some(3.0));
        assert_eq!(median([]), None);
        assert_eq!(interval([1.0]), None);
    }

    #[test]
    fn the_ranks_are_those_of_the_sign_test() {
        for (count, ranks) in [
            (6, [1.0, 6.0]),
            (10, [2.0, 9.0]),
            (20, [6.0, 15.0]),
            (100, [40.0, 61.0]),
        ] {
            assert_eq!(interval((1..=count).map(f64::from)), Some(ranks));
        }
    }

    #[test]
    fn intervals_cover_the_true_median() {
        let mut random = Random::new(1);
        // Skewed to the slow side, as times are. The median is 1.025.
        let mut time = || 1.0 + 0.1 * (random.below(10_000) as f64 / 1e4).powi(2);
        // The t interval assumes normal logarithms, so on these samples it falls a little short.
        for (count, at_least) in [(3, 1750), (5, 1750), (6, 1900), (30, 1900)] {
            let intervals = (0..2000).map(|_| interval((0..count).map(|_| time())).unwrap());
            let covered = intervals
                .filter(|[low, high]| (*low..=*high).contains(&1.025))
                .count();
            assert!(covered >= at_least, "{count} samples: {covered} of 2000");
        }
    }
}
