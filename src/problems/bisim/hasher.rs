//! Hashes the signatures of many states at a time.
//!
//! A state's hash is the sum of the hashes of its distinct (label, class of the target) pairs, so
//! order and repeats do not matter. A loop over the few transitions of one state would be slow: the
//! processor would mispredict its end, and wait for each class in turn. So the transitions of a
//! batch of states are copied into one array, and each step is one long loop over that array. Most
//! steps use vector instructions.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{mask32x16, u32x16, u64x8};

use super::lts::Lts;
use super::memory::prefetch;

const LANES: usize = 16;
/// Each pair is compared with all earlier pairs of its state. That is too slow for a state with
/// more transitions than this, so its pairs are sorted instead.
const MAX_DEGREE: usize = 8 * LANES;
/// A batch is full when it has this many transitions.
const BATCH: usize = 512;
/// A batch starts at this index, so that looking back at earlier keys never leaves the arrays.
const START: usize = MAX_DEGREE;
const ROOM: usize = START + BATCH + MAX_DEGREE + LANES;
/// Prefetching looks this many states ahead, which is about one batch.
const STATES_AHEAD: usize = 96;

#[derive(Clone, Copy)]
struct Batch {
    states: usize,
    /// The index at which the batch's transitions end in the arrays.
    end: usize,
    /// The largest number of transitions that a state of the batch has.
    widest: usize,
}

/// The buffers that one thread needs to hash signatures under the partition `class`.
pub struct Hasher<'a> {
    lts: &'a Lts,
    class: &'a [u32],
    /// A pair's key is `label * spacing + class`. If a system has over 2^32 possible pairs, some
    /// share a key. That is handled like any other hash collision.
    spacing: u32,
    keys: [u32; ROOM],
    targets: [u32; ROOM],
    /// For each transition, the number of earlier transitions of the same state.
    ranks: [u32; ROOM],
    /// Entry `i` is the sum of the hashes of the keys before `i`. A key counts once for each state.
    sums: [u64; ROOM],
    sorted_keys: Vec<u32>,
}

impl<'a> Hasher<'a> {
    pub fn new(lts: &'a Lts, class: &'a [u32]) -> Self {
        Self {
            lts,
            class,
            spacing: u32::MAX / lts.label_names.len().max(1) as u32,
            keys: [0; _],
            targets: [0; _],
            ranks: [0; _],
            sums: [0; _],
            sorted_keys: Vec::new(),
        }
    }

    /// Calls `found(i, hash)` with the hash of state `first + i`, for each `i` in `chosen`.
    #[inline(always)]
    pub fn hash<S: Simd>(
        &mut self,
        simd: S,
        first: usize,
        mut chosen: &[u16],
        mut found: impl FnMut(usize, u64),
    ) {
        let offsets = &self.lts.offsets[first..];
        while let Some(&next) = chosen.first() {
            let batch = self.fill_batch(simd, offsets, chosen);
            if batch.states == 0 {
                let next = usize::from(next);
                found(next, self.hash_by_sorting(simd, first + next));
                chosen = &chosen[1..];
                continue;
            }
            for (key, &target) in self.keys[START..batch.end]
                .iter_mut()
                .zip(&self.targets[START..])
            {
                *key = key.wrapping_add(self.class[target as usize]);
            }
            self.sum_distinct(simd, batch);
            let (mut end, mut before) = (START, 0);
            for &i in &chosen[..batch.states] {
                let steps = span(offsets, i);
                end += steps.end - steps.start;
                let after = self.sums[end];
                found(i.into(), after.wrapping_sub(before));
                before = after;
            }
            chosen = &chosen[batch.states..];
        }
    }

    /// Copies the first states of `chosen` into a batch. Stops before a state that must be sorted.
    #[inline(always)]
    fn fill_batch<S: Simd>(&mut self, simd: S, offsets: &[u32], chosen: &[u16]) -> Batch {
        let lts = self.lts;
        let mut batch = Batch {
            states: 0,
            end: START,
            widest: 0,
        };
        while let Some(&i) = chosen.get(batch.states) {
            let steps = span(offsets, i);
            let degree = steps.end - steps.start;
            let is_past_the_end = steps.end + LANES > lts.transitions();
            if degree > MAX_DEGREE || is_past_the_end || batch.end >= START + BATCH {
                break;
            }
            if let Some(&far) = chosen.get(batch.states + STATES_AHEAD) {
                let first = offsets[usize::from(far)] as usize;
                prefetch(&lts.labels, first);
                prefetch(&lts.targets, first);
            }
            self.lay_out(simd, steps, batch.end);
            batch.states += 1;
            batch.end += degree;
            batch.widest = batch.widest.max(degree);
        }
        batch
    }

    /// Copies transitions to index `at`, in whole vectors. The next state overwrites the excess.
    #[inline(always)]
    fn lay_out<S: Simd>(&mut self, simd: S, steps: Range<usize>, at: usize) {
        let mut done = 0;
        loop {
            let (from, to) = (steps.start + done, at + done);
            let labels = u32x16::from_slice(simd, &self.lts.labels[from..from + LANES]);
            (labels * self.spacing).store_slice(&mut self.keys[to..to + LANES]);
            self.targets[to..to + LANES].copy_from_slice(&self.lts.targets[from..from + LANES]);
            let ranks = u32x16::from_fn(simd, |lane| lane as u32) + done as u32;
            ranks.store_slice(&mut self.ranks[to..to + LANES]);
            done += LANES;
            if steps.start + done >= steps.end {
                return;
            }
        }
    }

    /// Fills `sums`.
    #[inline(always)]
    fn sum_distinct<S: Simd>(&mut self, simd: S, Batch { end, widest, .. }: Batch) {
        for at in (START..end).step_by(LANES) {
            let recent = &self.keys[at - MAX_DEGREE..at + LANES];
            let keys = u32x16::from_slice(simd, &recent[MAX_DEGREE..]);
            let ranks = u32x16::from_slice(simd, &self.ranks[at..at + LANES]);
            // The processor predicts a loop of fixed length well. But if the batch has a state with
            // many transitions, the length is chosen for each vector, so that only that state is
            // slow.
            let reach = if widest <= LANES {
                widest
            } else {
                1 + ranks.reduce_max() as usize
            };
            // The distance back to the nearest equal key.
            let mut nearest = u32x16::splat(simd, MAX_DEGREE as u32);
            for back in (1..reach.min(MAX_DEGREE)).rev() {
                let earlier = u32x16::from_slice(simd, &recent[MAX_DEGREE - back..][..LANES]);
                nearest = (keys.simd_eq(earlier)).select(u32x16::splat(simd, back as u32), nearest);
            }
            let is_new = nearest.simd_gt(ranks);
            let hashes = hash_keys(simd, keys, is_new);
            self.sums[at + 1..][..LANES].copy_from_slice(&hashes);
        }
        let mut sum = 0u64;
        for entry in &mut self.sums[START + 1..end + 1] {
            sum = sum.wrapping_add(*entry);
            *entry = sum;
        }
    }

    #[inline(always)]
    fn hash_by_sorting<S: Simd>(&mut self, simd: S, state: usize) -> u64 {
        let key = |(label, target): (u32, u32)| {
            (label.wrapping_mul(self.spacing)).wrapping_add(self.class[target as usize])
        };
        self.sorted_keys.clear();
        self.sorted_keys.extend(self.lts.steps(state).map(key));
        self.sorted_keys.sort_unstable();
        self.sorted_keys.dedup();
        let mut sum = 0;
        for keys in self.sorted_keys.chunks(LANES) {
            let mut padded = [0; LANES];
            padded[..keys.len()].copy_from_slice(keys);
            let is_key = u32x16::from_fn(simd, |lane| lane as u32).simd_lt(keys.len() as u32);
            let hashes = hash_keys(simd, padded.simd_into(simd), is_key);
            sum = hashes.into_iter().fold(sum, u64::wrapping_add);
        }
        sum
    }
}

#[inline(always)]
fn span(offsets: &[u32], i: u16) -> Range<usize> {
    offsets[usize::from(i)] as usize..offsets[usize::from(i) + 1] as usize
}

/// Returns the hash of each `wanted` key, and 0 for the others. The two halves of a hash come from
/// 32-bit multiplications, which every vector unit has.
#[inline(always)]
fn hash_keys<S: Simd>(simd: S, keys: u32x16<S>, wanted: mask32x16<S>) -> [u64; LANES] {
    let low = stir(stir(keys, 0x9e37_79b1), 0x85eb_ca77);
    let high = stir(low, 0xc2b2_ae3d);
    let zero = u32x16::splat(simd, 0);
    let (front, back) = wanted
        .select(low, zero)
        .interleave(wanted.select(high, zero));
    let mut hashes = [0; LANES];
    front
        .bitcast::<u64x8<S>>()
        .store_slice(&mut hashes[..LANES / 2]);
    back.bitcast::<u64x8<S>>()
        .store_slice(&mut hashes[LANES / 2..]);
    hashes
}

#[inline(always)]
fn stir<S: Simd>(words: u32x16<S>, factor: u32) -> u32x16<S> {
    let products = (words ^ 0x243f_6a88) * factor;
    products ^ products >> 15
}
