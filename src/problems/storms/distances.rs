//! Lays out a table of a function of the distance, such as its square root. For each particle,
//! consecutive cells use consecutive entries.

use std::ops::RangeInclusive;

use super::input::{Particle, Scenario};
use super::tiles::{LANES, Threads};

/// With fewer particles than this for each thread, filling a table costs more than it saves.
const MIN_PARTICLES: usize = 32;
/// A larger table lies in main memory, and reading it is no faster than computing the roots.
const MAX_ENTRIES: usize = 1 << 23;

/// Returns `|position - cell| + 1`. This fits in 32 bits for every cell of a layer. It may wrap for
/// the padding after the last cell, whose values are never used.
#[inline(always)]
pub fn distance(particle: Particle, cell: usize) -> u32 {
    particle.position.abs_diff(cell as i32).wrapping_add(1)
}

/// Says which particle positions the table covers, and where the entries for each position start.
pub struct TableLayout {
    covered: RangeInclusive<i64>,
    length: usize,
}

impl TableLayout {
    pub fn new(scenario: &Scenario, threads: Threads) -> Self {
        let size = scenario.size as i64;
        let (mut lowest, mut highest, mut count) = (i64::MAX, i64::MIN, 0);
        for particle in scenario.storms.iter().flat_map(|storm| storm.iter()) {
            let position = i64::from(particle.position);
            if (-size..2 * size).contains(&position) {
                (lowest, highest, count) = (lowest.min(position), highest.max(position), count + 1);
            }
        }
        let length = highest.saturating_sub(lowest).max(0) as usize + scenario.size;
        // A tile is padded to whole vectors, and an aligned load may read one more vector.
        let length = (length + 2 * LANES).next_multiple_of(LANES);
        let worthwhile = count >= MIN_PARTICLES * threads.count() && length <= MAX_ENTRIES;
        match worthwhile {
            true => Self {
                covered: lowest..=highest,
                length,
            },
            false => Self {
                covered: RangeInclusive::new(1, 0),
                length: 0,
            },
        }
    }

    pub fn len(&self) -> usize {
        self.length
    }

    /// Returns the distance of an entry. The distances fall to 1, and then rise again.
    #[inline(always)]
    pub fn distance(&self, entry: usize) -> u32 {
        (entry as i32).abs_diff(*self.covered.end() as i32) + 1
    }

    /// Returns the entry for `particle` and the cell `first`, or `None` if the table does not cover
    /// the particle. The next cell has the next entry.
    #[inline(always)]
    pub fn entry(&self, particle: Particle, first: usize) -> Option<usize> {
        let position = i64::from(particle.position);
        self.covered
            .contains(&position)
            .then(|| (self.covered.end() - position) as usize + first)
    }
}
