//! Histograms of a run's batches. Their memory does not grow with the length of the run.

use std::collections::BTreeMap;
use std::time::Duration;

const TIME_BINS: usize = 10;
const WIDEST_BAR: u64 = 40;
/// A time is rounded down to this many significant bits, which is much finer than a bin.
const TIME_PRECISION: u32 = 16;

#[derive(Default)]
pub struct Statistics {
    pub batches: u64,
    pub attempts: u64,
    pub coins: u64,
    total_time: Duration,
    /// `times` maps a time in nanoseconds to the number of batches that took it. `coin_counts` maps
    /// a number of coins to the number of batches that found that many.
    times: BTreeMap<u64, u64>,
    coin_counts: BTreeMap<u64, u64>,
}

impl Statistics {
    pub fn add(&mut self, attempts: u64, time: Duration, coins: u64) {
        self.batches += 1;
        self.attempts += attempts;
        self.coins += coins;
        self.total_time += time;
        let nanos = time.as_nanos() as u64;
        let dropped = (u64::BITS - TIME_PRECISION).saturating_sub(nanos.leading_zeros());
        *self.times.entry(nanos >> dropped << dropped).or_default() += 1;
        *self.coin_counts.entry(coins).or_default() += 1;
    }

    /// Returns the lines of both histograms.
    pub fn histograms(&self) -> Vec<String> {
        let mut times = self.times.keys().copied();
        let Some(least) = times.next() else {
            return Vec::new();
        };
        let most = times.next_back().unwrap_or(least);
        let ms = |nanos: u64| nanos as f64 / 1e6;
        let mean = self.total_time.as_secs_f64() * 1e3 / self.batches as f64;
        let (min, max) = (ms(least), ms(most));
        let mut lines = vec![format!(
            "\nTime per batch, in ms: min {min:.3}, mean {mean:.3}, max {max:.3}"
        )];
        let bins = TIME_BINS.min(self.times.len());
        let mut counts = vec![0; bins];
        for (time, count) in &self.times {
            counts[((time - least) * bins as u64 / (most - least + 1)) as usize] += count;
        }
        let edge = |bin: usize| min + (max - min) * bin as f64 / bins as f64;
        let label = |bin| format!("{:.3} to {:.3}", edge(bin), edge(bin + 1));
        lines.extend(bars((0..).map(label).zip(counts).collect()));

        let mean = self.coins as f64 / self.batches as f64;
        lines.push(format!("\nCoins per batch: mean {mean:.4}"));
        let most_coins = self.coin_counts.keys().copied().max().unwrap_or(0);
        let row = |coins: u64| {
            (
                coins.to_string(),
                *self.coin_counts.get(&coins).unwrap_or(&0),
            )
        };
        lines.extend(bars((0..=most_coins).map(row).collect()));
        lines
    }
}

/// Draws one line for each label and count. Every count above zero gets a visible bar.
pub fn bars(rows: Vec<(String, u64)>) -> Vec<String> {
    let label_width = rows.iter().map(|row| row.0.len()).max().unwrap_or(0);
    let highest = rows.iter().map(|row| row.1).max().unwrap_or(0).max(1);
    let count_width = highest.to_string().len();
    let draw = |(label, count): (String, u64)| {
        let bar = "#".repeat((count * WIDEST_BAR).div_ceil(highest) as usize);
        let line = format!("  {label:>label_width$}  {count:>count_width$}  {bar}");
        line.trim_end().to_owned()
    };
    rows.into_iter().map(draw).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn batches_fall_into_bins_and_the_mean_is_no_mid_range() {
        let mut statistics = Statistics::default();
        for (micros, coins) in [(10, 0), (10, 0), (10, 2), (12, 0), (58, 0)] {
            statistics.add(1, Duration::from_micros(micros), coins);
        }
        let expected = "
Time per batch, in ms: min 0.010, mean 0.020, max 0.058
  0.010 to 0.026  4  ########################################
  0.026 to 0.042  0
  0.042 to 0.058  1  ##########

Coins per batch: mean 0.4000
  0  4  ########################################
  1  0
  2  1  ##########";
        assert_eq!(statistics.histograms().join("\n"), expected);
    }
}
