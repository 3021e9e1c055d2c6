//! The fastest variant for one thread. Its results equal those of `seq` bit for bit.
//!
//! A square root depends only on the distance, so the roots come from a table. For one particle and
//! one tile, they are consecutive entries. That leaves one division for each cell. The processor's
//! divider does some of them. At the same time, the multiply-add units compute the others from a
//! table of reciprocals. On a wide layer, the reciprocals are derived instead; see roots.rs.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x16, u32x16};

use super::distances::{TableLayout, distance};
use super::input::{Particle, Scenario};
use super::peak::Peak;
use super::roots::{Table, derive};
use super::tiles::{self, Impacts, LANES, TILE_CELLS, Threads};
use crate::problems::memory::prefetch;
use crate::support::error::Result;

/// Two tables of this many entries fit in a core's L2 cache. With larger tables, loading
/// reciprocals costs more.
const CACHED_ENTRIES: usize = 1 << 17;
/// With more entries than this, deriving reciprocals is faster than loading them.
const MAX_RECIPROCALS: usize = 1 << 19;
const VECTORS_AHEAD: usize = 8;

pub fn peaks(scenario: &Scenario) -> Result<Vec<Peak>> {
    peaks_on(scenario, Threads::One)
}

pub fn peaks_on(scenario: &Scenario, threads: Threads) -> Result<Vec<Peak>> {
    tiles::simulate(scenario, &Tuned::new(scenario, threads), threads, |_| {
        Peak::default()
    })
}

pub struct Tuned {
    size: usize,
    layout: TableLayout,
    roots: Table,
    /// Only one of these two is filled.
    reciprocals: Table,
    doubts: Vec<bool>,
}

impl Tuned {
    pub fn new(scenario: &Scenario, threads: Threads) -> Self {
        let layout = TableLayout::new(scenario, threads);
        let has_avx512 =
            dispatch!(Level::new(), simd => matches!(features(simd), Features::Avx512));
        let derives = has_avx512 && layout.len() > MAX_RECIPROCALS;
        Self::with_tables(scenario.size, layout, derives, threads)
    }

    fn with_tables(size: usize, layout: TableLayout, derives: bool, threads: Threads) -> Self {
        let roots = Table::of_roots(&layout, threads);
        let (reciprocals, doubts) = match derives {
            true => (Table::default(), roots.doubts(threads)),
            false => (Table::of_reciprocals(&layout, threads), Vec::new()),
        };
        Self {
            size,
            layout,
            roots,
            reciprocals,
            doubts,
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
        self.in_batches(
            simd,
            particles,
            first,
            cells,
            #[inline(always)]
            |batch, cells| self.sweep::<S, N, DIVIDED, ALIGNED>(simd, batch, first, cells),
        );
    }

    /// Like `strike_in_batches`, but without a table of reciprocals.
    #[inline(always)]
    fn strike_deriving<S: Simd, const N: usize>(
        &self,
        simd: S,
        particles: &[Particle],
        first: usize,
        cells: &mut [f32],
    ) {
        self.in_batches(
            simd,
            particles,
            first,
            cells,
            #[inline(always)]
            |batch, cells| self.sweep_deriving::<S, N>(simd, batch, first, cells),
        );
    }

    /// Gives `sweep` every `N` consecutive particles that the table covers, and adds the others one
    /// by one.
    #[inline(always)]
    fn in_batches<S: Simd, const N: usize>(
        &self,
        simd: S,
        particles: &[Particle],
        first: usize,
        cells: &mut [f32],
        sweep: impl Fn(&[Particle; N], &mut [f32]),
    ) {
        let in_table = |particle: &Particle| self.layout.entry(*particle, first).is_some();
        let mut rest = particles;
        while let [next, ..] = rest {
            let batch = rest
                .first_chunk::<N>()
                .filter(|batch| batch.iter().all(in_table));
            match batch {
                Some(batch) => sweep(batch, cells),
                None if in_table(next) => self.sweep_deriving::<S, 1>(simd, &[*next], first, cells),
                None => self.sweep_without_table(*next, first, cells),
            }
            rest = &rest[batch.map_or(1, |_| N)..];
        }
    }

    /// Adds `N` particles that the table covers. The first uses the divider, and the others derive
    /// their reciprocals.
    #[inline(always)]
    fn sweep_deriving<S: Simd, const N: usize>(
        &self,
        simd: S,
        particles: &[Particle; N],
        first: usize,
        cells: &mut [f32],
    ) {
        let cells = cells.as_chunks_mut::<LANES>().0;
        let count = cells.len();
        let amplitudes: [_; N] = each(
            #[inline(always)]
            |i| particles[i].amplitude(self.size),
        );
        let entries: [_; N] = each(
            #[inline(always)]
            |i| self.layout.entry(particles[i], first).unwrap_or_default(),
        );
        let roots: [_; N] = each(
            #[inline(always)]
            |i| self.roots.vectors(entries[i], count),
        );
        let doubts: [_; N] = each(
            #[inline(always)]
            |i| match i {
                0 => &[],
                _ => &self.doubts[entries[i] / LANES..][..count],
            },
        );
        // The first vector has no earlier one to derive from.
        let any_doubt = &mut [false; TILE_CELLS / LANES][..count];
        for doubts in doubts {
            any_doubt
                .iter_mut()
                .zip(doubts)
                .for_each(|(any, doubt)| *any |= doubt);
        }
        any_doubt[0] = true;

        let (one, minus_one) = (f32x16::splat(simd, 1.0), f32x16::splat(simd, -1.0));
        let mut reciprocals = [one; N];
        for k in 0..count {
            for roots in roots {
                prefetch(roots, k + VECTORS_AHEAD);
            }
            let roots: [_; N] = each(
                #[inline(always)]
                |i| f32x16::load_array_ref(simd, &roots[i][k]),
            );
            for i in 1..N {
                reciprocals[i] = derive(
                    reciprocals[i],
                    roots[i],
                    one,
                    #[inline(always)]
                    |a, b, c| a.mul_add_precise(b, c),
                );
            }
            if any_doubt[k] {
                std::hint::cold_path();
                for i in 1..N {
                    if k == 0 || doubts[i][k] {
                        reciprocals[i] = minus_one / roots[i];
                    }
                }
            }
            let mut sum = f32x16::load_array_ref(simd, &cells[k]);
            sum += f32x16::splat(simd, amplitudes[0]) / roots[0];
            for i in 1..N {
                sum += quotients(simd, amplitudes[i], roots[i], reciprocals[i]);
            }
            sum.store_array(&mut cells[k]);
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
            Features::Avx512 if !self.doubts.is_empty() => self.strike_deriving::<_, 4>(simd, particles, first, cells),
            Features::Avx512 if self.layout.len() <= CACHED_ENTRIES => self.strike_in_batches::<_, 5, 1, true>(simd, particles, first, cells),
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

/// Divides the amplitude by each root, with correct rounding.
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
    quotients(
        simd,
        amplitude,
        roots,
        f32x16::load_array_ref(simd, negated_reciprocals),
    )
}

/// Divides without the divider. It estimates the quotient, computes the exact error of the
/// estimate, and corrects it once.
#[inline(always)]
fn quotients<S: Simd>(
    simd: S,
    amplitude: f32,
    roots: f32x16<S>,
    negated_reciprocals: f32x16<S>,
) -> f32x16<S> {
    let negated_amplitude = f32x16::splat(simd, -amplitude);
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

    /// Each particle is added to empty cells, because a sum would hide a wrong last bit.
    #[test]
    fn derived_reciprocals_give_the_bits_of_plain_division_near_and_far() {
        const SIZE: usize = 300_000;
        let mut random = Random::new(2);
        let particle = |_| Particle {
            position: random.below(SIZE as u64) as i32,
            energy: random.word() as i32,
        };
        let scenario = Scenario {
            size: SIZE,
            storms: vec![Arc::new(Vec::from_iter((0..1500).map(particle)))],
        };
        let layout = TableLayout::new(&scenario, Threads::One);
        let tuned = Tuned::with_tables(SIZE, layout, true, Threads::All);
        let doubtful = tuned.doubts.iter().filter(|&&doubt| doubt).count();
        assert!(
            (1..tuned.doubts.len() / 10).contains(&doubtful),
            "{doubtful}"
        );
        for &particle in scenario.storms[0].iter() {
            let first = random.below(SIZE as u64 - 512) as usize;
            let (mut expected, mut found) = ([0.0; 512], [0.0; 512]);
            tuned.sweep_without_table(particle, first, &mut expected);
            let batch = [
                Particle {
                    energy: 0,
                    ..particle
                },
                particle,
            ];
            dispatch!(Level::new(), simd => tuned.strike_deriving::<_, 2>(simd, &batch, first, &mut found));
            assert_eq!(found, expected, "{particle:?} from {first}");
        }
    }
}
