//! The square roots that `tuned` divides by, and their reciprocals.
//!
//! On a wide layer, loading both would take longer than the arithmetic, because the tables outgrow
//! the cache. But far from a particle, a reciprocal differs little from the one `LANES` cells
//! earlier, so three multiply-adds can *derive* it. That is nearly always correctly rounded. Every
//! entry is tried in advance, and the few that come out wrong are marked as *doubtful*.

use super::distances::TableLayout;
use super::tiles::{LANES, Threads};
use crate::problems::memory;

/// An array of numbers that starts at the beginning of a cache line.
#[derive(Default)]
pub struct Table {
    padded: Vec<f32>,
    start: usize,
}

impl Table {
    fn new(len: usize, threads: Threads, value: impl Fn(usize) -> f32 + Sync) -> Self {
        let mut padded = memory::zeroed::<f32>(LANES + len);
        let start = padded.as_ptr().align_offset(size_of::<[f32; LANES]>()) % LANES;
        threads.fill(&mut padded[start..start + len], value);
        Self { padded, start }
    }

    pub fn of_roots(layout: &TableLayout, threads: Threads) -> Self {
        Self::new(
            layout.len(),
            threads,
            #[inline(always)]
            |entry| root(layout, entry),
        )
    }

    /// Holds `-1 / root` for each root.
    pub fn of_reciprocals(layout: &TableLayout, threads: Threads) -> Self {
        Self::new(
            layout.len(),
            threads,
            #[inline(always)]
            |entry| -1.0 / root(layout, entry),
        )
    }

    #[inline(always)]
    pub fn vectors(&self, entry: usize, count: usize) -> &[[f32; LANES]] {
        &self.padded[self.start + entry..].as_chunks().0[..count]
    }

    /// Says for each `v` whether the `LANES` roots from some entry `e` on include a doubtful one,
    /// where `e / LANES` is `v`.
    pub fn doubts(&self, threads: Threads) -> Vec<bool> {
        let roots = self.vectors(0, self.padded.len() / LANES - 1);
        let mut doubts = vec![true; roots.len()];
        threads.fill(
            &mut doubts,
            #[inline(always)]
            |vector| {
                let mut is_doubtful = vector == 0;
                for (&before, &root) in roots[vector.saturating_sub(1)].iter().zip(&roots[vector]) {
                    is_doubtful |= derive(-1.0 / before, root, 1.0, f32::mul_add) != -1.0 / root;
                }
                is_doubtful
            },
        );
        for vector in 1..doubts.len() {
            doubts[vector - 1] |= doubts[vector];
        }
        doubts
    }
}

#[inline(always)]
fn root(layout: &TableLayout, entry: usize) -> f32 {
    (layout.distance(entry) as f32).sqrt()
}

/// Turns `earlier`, which is near `-1 / root`, into that value. With the relative error e of
/// `earlier`, this multiplies it by 1 + e + e².
#[inline(always)]
pub fn derive<T: Copy>(earlier: T, root: T, one: T, mul_add: impl Fn(T, T, T) -> T) -> T {
    let error = mul_add(earlier, root, one);
    mul_add(mul_add(error, error, error), earlier, earlier)
}
