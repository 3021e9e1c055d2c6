//! The fastest variant for one thread. Its results equal those of `seq` bit for bit.
//!
//! A square root depends only on the distance, so the roots come from a table. For one particle and
//! one tile, they are consecutive entries. That leaves one division for each cell. The processor's
//! divider does some of them. At the same time, the multiply-add units compute the others from a
//! table of reciprocals.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x16, u32x16};

use super::distances::{TableLayout, distance};
use super::input::{Particle, Scenario};
use super::peak::Peak;
use super::tiles::{self, Impacts, LANES, Threads};
use crate::support::error::Result;

/// Two tables of this many entries fit in a core's L2 cache. With larger tables, loading
/// reciprocals costs more.
const CACHED_ENTRIES: usize = 1 << 17;

pub fn peaks(scenario: &Scenario) -> Result<Vec<Peak>> {
    peaks_on(scenario, Threads::One)
}

pub fn peaks_on(scenario: &Scenario, threads: Threads) -> Result<Vec<Peak>> {
    tiles::simulate(scenario, &Tuned::new(scenario, threads), threads, |_| {
        Peak::default()
    })
}

/// An array of numbers that starts at the beginning of a cache line.
struct Table {
    padded: Vec<f32>,
    start: usize,
}

impl Table {
    fn new(values: impl Iterator<Item = f32>) -> Self {
        let mut padded: Vec<f32> = Vec::with_capacity(LANES + values.size_hint().0);
        let start = padded.as_ptr().align_offset(size_of::<[f32; LANES]>()) % LANES;
        padded.resize(start, 0.0);
        padded.extend(values);
        Self { padded, start }
    }

    #[inline(always)]
    fn vectors(&self, entry: usize, count: usize) -> &[[f32; LANES]] {
        &self.padded[self.start + entry..].as_chunks().0[..count]
    }
}

pub struct Tuned {
    size: usize,
    layout: TableLayout,
    roots: Table,
    /// Holds `-1 / root` for each root.
    reciprocals: Table,
}

impl Tuned {
    pub fn new(scenario: &Scenario, threads: Threads) -> Self {
        let layout = TableLayout::new(scenario, threads);
        let roots = Table::new(layout.distances().map(|distance| (distance as f32).sqrt()));
        let reciprocals = Table::new(roots.padded[roots.start..].iter().map(|root| -1.0 / root));
        Self {
            size: scenario.size,
            layout,
            roots,
            reciprocals,
        }
    }

    /// Passes over the tile once for every `N` particles. `DIVIDED` of those use the divider.
    #[inline(always)]
    fn strike_in_batches<S: Simd, const N: usize, const DIVIDED: usize, const ALIGNED: bool>(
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
                .first_chunk::<N>()
                .filter(|batch| batch.iter().all(in_table));
            match batch {
                Some(batch) => self.sweep::<S, N, DIVIDED, ALIGNED>(simd, batch, first, cells),
                None if in_table(next) => {
                    self.sweep::<S, 1, 1, false>(simd, &[*next], first, cells)
                }
                None => self.sweep_without_table(*next, first, cells),
            }
            rest = &rest[batch.map_or(1, |_| N)..];
        }
    }

    /// Adds `N` particles that the table covers. With `ALIGNED`, it loads whole cache lines of the
    /// table and shifts the results into place, because a load across two lines costs twice as
    /// much.
    #[inline(always)]
    fn sweep<S: Simd, const N: usize, const DIVIDED: usize, const ALIGNED: bool>(
        &self,
        simd: S,
        particles: &[Particle; N],
        first: usize,
        cells: &mut [f32],
    ) {
        let cells = cells.as_chunks_mut::<LANES>().0;
        let (count, ahead) = (cells.len(), usize::from(ALIGNED));
        let mut amplitudes = [0.0; N];
        let (mut entries, mut shifts) = ([0; N], [0; N]);
        for (i, &particle) in particles.iter().enumerate() {
            amplitudes[i] = particle.amplitude(self.size);
            entries[i] = self.layout.entry(particle, first).unwrap_or_default();
            shifts[i] = ahead * (entries[i] % LANES);
        }
        let roots: [_; N] = each(|i| self.roots.vectors(entries[i] - shifts[i], count + ahead));
        let reciprocals: [_; N] = each(|i| {
            self.reciprocals
                .vectors(entries[i] - shifts[i], count + ahead)
        });
        let lanes: [_; N] = each(
            #[inline(always)]
            |i| u32x16::from_fn(simd, |lane| lane as u32) + shifts[i] as u32,
        );
        let divided = |i: usize| i.is_multiple_of(N / DIVIDED);
        let mut previous: [_; N] = each(
            #[inline(always)]
            |i| {
                shares(
                    simd,
                    amplitudes[i],
                    &roots[i][0],
                    &reciprocals[i][0],
                    divided(i),
                )
            },
        );
        for k in ahead..count + ahead {
            let mut sum = f32x16::load_array_ref(simd, &cells[k - ahead]);
            for i in 0..N {
                let next = shares(
                    simd,
                    amplitudes[i],
                    &roots[i][k],
                    &reciprocals[i][k],
                    divided(i),
                );
                sum += if ALIGNED {
                    pick(simd, previous[i], next, lanes[i])
                } else {
                    next
                };
                previous[i] = next;
            }
            sum.store_array(&mut cells[k - ahead]);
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

    /// Chooses batch sizes that keep the divider, the multiply-add units and the caches equally
    /// busy.
    fn strike(&self, particles: &[Particle], first: usize, cells: &mut [f32]) {
        dispatch!(Level::new(), simd => match features(simd) {
            Features::Avx512 if self.roots.padded.len() <= CACHED_ENTRIES => self.strike_in_batches::<_, 5, 1, true>(simd, particles, first, cells),
            Features::Avx512 => self.strike_in_batches::<_, 3, 1, true>(simd, particles, first, cells),
            Features::FusedMultiplyAdd => self.strike_in_batches::<_, 4, 2, false>(simd, particles, first, cells),
            Features::Basic => self.strike_in_batches::<_, 4, 4, false>(simd, particles, first, cells),
        });
    }
}

enum Features {
    #[cfg_attr(not(target_arch = "x86_64"), expect(dead_code))]
    Avx512,
    FusedMultiplyAdd,
    Basic,
}

#[inline(always)]
fn features(simd: impl Simd) -> Features {
    match simd.level() {
        #[cfg(target_arch = "x86_64")]
        Level::Avx512(_) => Features::Avx512,
        #[cfg(target_arch = "x86_64")]
        Level::Avx2(_) => Features::FusedMultiplyAdd,
        #[cfg(target_arch = "aarch64")]
        Level::Neon(_) => Features::FusedMultiplyAdd,
        _ => Features::Basic,
    }
}

/// Does what `array::from_fn` does, but is always inlined, so it can use the caller's vector
/// instructions.
#[inline(always)]
fn each<T: Copy, const N: usize>(item: impl Fn(usize) -> T) -> [T; N] {
    let mut items = [item(0); N];
    for (i, slot) in items.iter_mut().enumerate().skip(1) {
        *slot = item(i);
    }
    items
}

/// Divides the amplitude by each root, with correct rounding. Without the divider, it estimates the
/// quotient, computes the exact error of the estimate, and corrects it once.
#[inline(always)]
fn shares<S: Simd>(
    simd: S,
    amplitude: f32,
    roots: &[f32; LANES],
    negated_reciprocals: &[f32; LANES],
    by_divider: bool,
) -> f32x16<S> {
    let roots = f32x16::load_array_ref(simd, roots);
    if by_divider {
        return f32x16::splat(simd, amplitude) / roots;
    }
    let negated_amplitude = f32x16::splat(simd, -amplitude);
    let negated_reciprocals = f32x16::load_array_ref(simd, negated_reciprocals);
    let estimate = negated_amplitude * negated_reciprocals;
    let excess = estimate.mul_add_precise(roots, negated_amplitude);
    excess.mul_add_precise(negated_reciprocals, estimate)
}

/// Treats `low` and `high` as one vector of 32 lanes, and returns the lanes that `lanes` names.
#[inline(always)]
fn pick<S: Simd>(simd: S, low: f32x16<S>, high: f32x16<S>, lanes: u32x16<S>) -> f32x16<S> {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx512) = simd.level().as_avx512() {
        fearless_simd::kernel!(
            #[inline(always)]
            fn permute(
                avx512: Avx512,
                low: [f32; LANES],
                high: [f32; LANES],
                lanes: [u32; LANES],
            ) -> [f32; LANES] {
                let [low, high] = [low, high].map(|half| f32x16::load_array(avx512, half).into());
                let picked = std::arch::x86_64::_mm512_permutex2var_ps(
                    low,
                    u32x16::load_array(avx512, lanes).into(),
                    high,
                );
                f32x16::simd_from(avx512, picked).to_array()
            }
        );
        return f32x16::load_array(
            simd,
            permute(avx512, low.to_array(), high.to_array(), lanes.to_array()),
        );
    }
    let both = [low.to_array(), high.to_array()];
    f32x16::from_fn(simd, |lane| both.as_flattened()[lanes[lane] as usize])
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::support::random::Random;

    /// The tests of the variants cover only the batch sizes that are chosen for this processor.
    #[test]
    fn every_mix_gives_the_bits_of_plain_division() {
        let mut random = Random::new(1);
        let particle = |_| Particle {
            position: random.within(-150..=300) as i32,
            energy: random.word() as i32,
        };
        let storm = Arc::new(Vec::from_iter((0..2000).map(particle)));
        let tuned = Tuned::new(
            &Scenario {
                size: 131,
                storms: vec![storm.clone()],
            },
            Threads::One,
        );
        let mut expected = [0.0; 48];
        storm
            .iter()
            .for_each(|&particle| tuned.sweep_without_table(particle, 98, &mut expected));
        let mut found = [[0.0; 48]; 4];
        dispatch!(Level::new(), simd => {
            tuned.strike_in_batches::<_, 5, 1, true>(simd, &storm, 98, &mut found[0]);
            tuned.strike_in_batches::<_, 3, 1, true>(simd, &storm, 98, &mut found[1]);
            tuned.strike_in_batches::<_, 4, 2, false>(simd, &storm, 98, &mut found[2]);
            tuned.strike_in_batches::<_, 4, 4, false>(simd, &storm, 98, &mut found[3]);
        });
        assert_eq!(found, [expected; 4]);
    }
}
