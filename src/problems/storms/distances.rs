//! Tables of a function of the distance, in which a particle's values for consecutive cells are
//! consecutive too.

use std::ops::RangeInclusive;

use super::input::{Particle, Scenario};
use super::tiles::{LANES, Threads};

/// With fewer particles a thread, filling a table costs more than it saves.
const MIN_PARTICLES: usize = 32;
/// A table of more entries comes from main memory no faster than roots are computed.
const MAX_ENTRIES: usize = 1 << 23;

/// Fits 32 bits for every cell of a layer, and wraps harmlessly in the padding beyond.
#[inline(always)]
pub fn distance(particle: Particle, cell: usize) -> u32 {
    particle.position.abs_diff(cell as i32).wrapping_add(1)
}

/// The positions whose distances to every cell are worth a table, and where each finds them.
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
        // A tile is padded to whole vectors, and one more may be read to align the loads.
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

    /// The distance that each entry is for: falling to 1, then rising again.
    pub fn distances(&self) -> impl Iterator<Item = u32> {
        let middle = *self.covered.end();
        (0..self.length as i64).map(move |entry| entry.abs_diff(middle) as u32 + 1)
    }

    /// The entry for `particle` and the cell at `first`; the next cell has the next entry.
    #[inline(always)]
    pub fn entry(&self, particle: Particle, first: usize) -> Option<usize> {
        let position = i64::from(particle.position);
        self.covered
            .contains(&position)
            .then(|| (self.covered.end() - position) as usize + first)
    }
}
