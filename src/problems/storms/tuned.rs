//! One thread, as fast as it goes, with the reference's exact bits.
//!
//! Square roots depend only on the distance, so they come from a table, and a particle's share
//! for a tile is one contiguous stretch of it. That leaves a division per cell. Some go to the
//! divider; the others are done at the same time by the multiply-add units, from the reciprocal.

use std::array;
use std::ops::RangeInclusive;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x16};

use super::answer::Peak;
use super::input::{Particle, Scenario};
use super::tiles::{self, Impacts, LANES, Threads};
use crate::support::error::Result;

/// Particles applied in one sweep of a tile.
const BATCH: usize = 4;
/// How many of them use the divider.
const DIVIDED: usize = 2;
/// With fewer particles a thread, filling the table costs more than it saves.
const MIN_PARTICLES: usize = 32;
/// A table of more entries comes from main memory no faster than roots are computed.
const MAX_ROOTS: usize = 1 << 23;
/// Reciprocals double the traffic, which pays only while the table stays near the core.
const MAX_RECIPROCALS: usize = 1 << 23;

pub fn peaks(scenario: &Scenario) -> Result<Vec<Peak>> {
    peaks_on(scenario, Threads::One)
}

pub fn peaks_on(scenario: &Scenario, threads: Threads) -> Result<Vec<Peak>> {
    tiles::simulate(scenario, &Tuned::new(scenario, threads), threads, |_| {
        Peak::default()
    })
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
        let length = highest.saturating_sub(lowest).max(0) as usize + scenario.size + LANES;
        let worthwhile = count >= MIN_PARTICLES * threads.count() && length <= MAX_ROOTS;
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

pub struct Tuned {
    size: usize,
    level: Level,
    layout: TableLayout,
    roots: Vec<f32>,
    /// Minus one over each root; empty where only the divider is used.
    negated_reciprocals: Vec<f32>,
}

impl Tuned {
    pub fn new(scenario: &Scenario, threads: Threads) -> Self {
        let layout = TableLayout::new(scenario, threads);
        let roots: Vec<f32> = layout
            .distances()
            .map(|distance| (distance as f32).sqrt())
            .collect();
        let negated_reciprocals = match has_fused_multiply_add() && roots.len() <= MAX_RECIPROCALS {
            true => roots.iter().map(|root| -1.0 / root).collect(),
            false => Vec::new(),
        };
        Self {
            size: scenario.size,
            level: Level::new(),
            layout,
            roots,
            negated_reciprocals,
        }
    }

    #[inline(always)]
    fn strike_with<S: Simd>(
        &self,
        simd: S,
        particles: &[Particle],
        first: usize,
        cells: &mut [f32],
    ) {
        let in_table = |particle: &Particle| self.layout.entry(*particle, first).is_some();
        let mut rest = particles;
        while let [next, ..] = rest {
            let batch = rest
                .first_chunk::<BATCH>()
                .filter(|batch| batch.iter().all(in_table));
            match batch {
                Some(batch) if self.negated_reciprocals.is_empty() => {
                    self.sweep::<S, BATCH, BATCH>(simd, batch, first, cells);
                }
                Some(batch) => self.sweep::<S, BATCH, DIVIDED>(simd, batch, first, cells),
                None if in_table(next) => self.sweep::<S, 1, 1>(simd, &[*next], first, cells),
                None => self.sweep_without_table(*next, first, cells),
            }
            rest = &rest[batch.map_or(1, |_| BATCH)..];
        }
    }

    /// Adds `N` particles that the table covers; the first `D` of them use the divider.
    #[inline(always)]
    fn sweep<S: Simd, const N: usize, const D: usize>(
        &self,
        simd: S,
        particles: &[Particle; N],
        first: usize,
        cells: &mut [f32],
    ) {
        let cells = cells.as_chunks_mut::<LANES>().0;
        let count = cells.len();
        let mut roots: [&[[f32; LANES]]; N] = [&[]; N];
        let mut reciprocals = roots;
        for (i, &particle) in particles.iter().enumerate() {
            let entry = self.layout.entry(particle, first).unwrap_or_default();
            roots[i] = &self.roots[entry..].as_chunks().0[..count];
            if i >= D {
                reciprocals[i] = &self.negated_reciprocals[entry..].as_chunks().0[..count];
            }
        }
        let amplitudes: [f32; N] = array::from_fn(|i| particles[i].amplitude(self.size));
        for k in 0..count {
            let mut sum = f32x16::load_array_ref(simd, &cells[k]);
            for i in 0..N {
                let root = f32x16::load_array_ref(simd, &roots[i][k]);
                sum += if i < D {
                    f32x16::splat(simd, amplitudes[i]) / root
                } else {
                    let reciprocal = f32x16::load_array_ref(simd, &reciprocals[i][k]);
                    quotient(f32x16::splat(simd, -amplitudes[i]), root, reciprocal)
                };
            }
            sum.store_array(&mut cells[k]);
        }
    }

    #[inline(always)]
    fn sweep_without_table(&self, particle: Particle, first: usize, cells: &mut [f32]) {
        let amplitude = particle.amplitude(self.size);
        for (k, cell) in cells.iter_mut().enumerate() {
            *cell += amplitude / (distance(particle, first + k) as f32).sqrt();
        }
    }
}

impl Impacts for Tuned {
    type Cell = f32;

    fn strike(&self, particles: &[Particle], first: usize, cells: &mut [f32]) {
        dispatch!(self.level, simd => self.strike_with(simd, particles, first, cells));
    }
}

/// Fits 32 bits for every cell of a layer, and wraps harmlessly in the padding beyond.
#[inline(always)]
pub fn distance(particle: Particle, cell: usize) -> u32 {
    particle.position.abs_diff(cell as i32).wrapping_add(1)
}

/// `a / s`, correctly rounded, from `-a`, `s` and the correctly rounded `-1 / s`: an estimate,
/// its exact excess, and one correction.
#[inline(always)]
fn quotient<S: Simd>(minus_a: f32x16<S>, s: f32x16<S>, minus_reciprocal: f32x16<S>) -> f32x16<S> {
    let estimate = minus_a * minus_reciprocal;
    let excess = estimate.mul_add_precise(s, minus_a);
    excess.mul_add_precise(minus_reciprocal, estimate)
}

fn has_fused_multiply_add() -> bool {
    #[cfg(target_arch = "x86_64")]
    return Level::new().as_avx2().is_some();
    #[cfg(not(target_arch = "x86_64"))]
    cfg!(target_arch = "aarch64")
}
