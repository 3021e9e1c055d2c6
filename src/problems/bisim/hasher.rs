//! Hashes the signatures of sixteen states at a time, one in each lane of a vector.
//!
//! A state's hash is the sum of the hashes of its distinct (label, class of the target) pairs, so
//! order and repeats do not matter. A loop over the few transitions of one state would be slow: the
//! processor would mispredict its end. So the states of a task are sorted by their number of
//! transitions, and cut into *slices* of sixteen. A slice is stored as *columns*: the first
//! transition of each state, then the second, and so on. This is the sliced ELLPACK format of
//! sparse matrices.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u32x16, u64x8};
use rayon::prelude::*;

use super::lts::Lts;
use crate::problems::memory::{self, prefetch};

/// A task is this many consecutive states, which one thread handles together.
pub const TASK: usize = 4096;
/// Fewer tasks than this are not worth waking another thread for.
pub const MIN_TASKS: usize = 4;

const LANES: usize = 16;
/// Each pair is compared with all earlier pairs of its state. That is too slow for a *heavy* state,
/// which has more transitions than this, so its pairs are sorted instead.
const MAX_DEGREE: usize = 128;
/// Prefetching looks this many columns ahead.
const COLUMNS_AHEAD: usize = 24;

struct Slice {
    /// The positions of its states in the task. A short slice repeats its last state.
    positions: [u16; LANES],
    /// The number of its columns. A state with fewer transitions repeats its last one.
    width: u16,
}

/// A state without transitions is in neither list, because its hash is always 0.
struct Task {
    slices: Vec<Slice>,
    heavy: Vec<u16>,
    columns: Range<usize>,
}

pub struct Hasher<'a> {
    lts: &'a Lts,
    tasks: Vec<Task>,
    targets: Vec<[u32; LANES]>,
    labels: Vec<[u16; LANES]>,
    /// A pair's key is `label * spacing + class`. If a system has over 2^16 labels or over 2^32
    /// possible pairs, some share a key. That is handled like any other hash collision.
    spacing: u32,
}

impl<'a> Hasher<'a> {
    pub fn new(lts: &'a Lts) -> Self {
        let mut tasks: Vec<Task> = (0..lts.states().div_ceil(TASK))
            .into_par_iter()
            .with_min_len(MIN_TASKS)
            .map(|task| Task::new(&lts.offsets[task * TASK..=lts.states().min((task + 1) * TASK)]))
            .collect();
        let mut columns = 0;
        for task in &mut tasks {
            task.columns = columns..columns + task.columns.len();
            columns = task.columns.end;
        }

        let (mut targets, mut labels) = (memory::zeroed(columns), memory::zeroed(columns));
        let mut free = (&mut targets[..], &mut labels[..]);
        let places = Vec::from_iter(tasks.iter().map(|task| {
            let own = ..task.columns.len();
            (free.0.split_off_mut(own).zip(free.1.split_off_mut(own)))
                .expect("a place for each column")
        }));
        (&tasks, places)
            .into_par_iter()
            .with_min_len(MIN_TASKS)
            .enumerate()
            .for_each(|(number, (task, (targets, labels)))| {
                task.fill(lts, number * TASK, targets, labels)
            });
        Self {
            lts,
            tasks,
            targets,
            labels,
            spacing: u32::MAX / lts.label_names.len().clamp(1, 1 << 16) as u32,
        }
    }

    /// Updates the hashes of a task's states under the partition `class`. `changes` has a bit for
    /// each state whose class has changed since they were last updated; with `None`, any may have.
    pub fn update<C: Copy + Into<u32>>(
        &self,
        task: usize,
        class: &[C],
        changes: Option<&[u32]>,
        hashes: &mut [u64],
    ) {
        let is_stale = |targets: &[u32]| {
            changes.is_none_or(|bits| {
                let bit = |&target: &u32| bits[target as usize / 32] >> (target % 32);
                targets.iter().map(bit).fold(0, |any, bit| any | bit) & 1 != 0
            })
        };
        let Task {
            slices,
            heavy,
            columns,
        } = &self.tasks[task];
        dispatch!(Level::new(), simd => {
            let mut keys = [u32x16::splat(simd, 0); MAX_DEGREE];
            let mut first = columns.start;
            for slice in slices {
                let columns = first..first + usize::from(slice.width);
                first = columns.end;
                if is_stale(self.targets[columns.clone()].as_flattened()) {
                    let found = self.hash_slice(simd, columns, class, &mut keys);
                    // Loading each hash from memory is faster than extracting it from a vector.
                    for (&position, &hash) in slice.positions.iter().zip(std::hint::black_box(&found)) {
                        hashes[usize::from(position)] = hash;
                    }
                }
            }
            for position in heavy.iter().map(|&position| usize::from(position)) {
                let state = task * TASK + position;
                if is_stale(&self.lts.targets[self.lts.span(state..state + 1)]) {
                    hashes[position] = self.hash_by_sorting(simd, class, state);
                }
            }
        });
    }

    #[inline(always)]
    fn hash_slice<S: Simd>(
        &self,
        simd: S,
        columns: Range<usize>,
        class: &[impl Copy + Into<u32>],
        keys: &mut [u32x16<S>; MAX_DEGREE],
    ) -> [u64; LANES] {
        let keys = &mut keys[..columns.len()];
        for (classes, column) in keys.iter_mut().zip(columns.clone()) {
            prefetch(&self.targets, column + COLUMNS_AHEAD);
            prefetch(&self.labels, column + COLUMNS_AHEAD);
            for (slot, &target) in classes.as_mut_slice().iter_mut().zip(&self.targets[column]) {
                *slot = class[target as usize].into();
            }
        }
        let zero = u32x16::splat(simd, 0);
        let (mut low, mut high) = (zero, zero);
        for (index, labels) in self.labels[columns].iter().enumerate() {
            let labels = u32x16::from_fn(
                simd,
                #[inline(always)]
                |lane| labels[lane].into(),
            );
            let own = labels * self.spacing + keys[index];
            keys[index] = own;
            // This becomes 0 in each lane that has had its key before.
            let mut difference = !zero;
            for &earlier in &keys[..index] {
                difference = difference.min(own ^ earlier);
            }
            let (is_repeat, halves) = (difference.simd_eq(zero), hash_keys(own));
            low += is_repeat.select(zero, halves[0]);
            high += is_repeat.select(zero, halves[1]);
        }
        let (front, back) = low.interleave(high);
        let mut hashes = [0; LANES];
        front
            .bitcast::<u64x8<S>>()
            .store_slice(&mut hashes[..LANES / 2]);
        back.bitcast::<u64x8<S>>()
            .store_slice(&mut hashes[LANES / 2..]);
        hashes
    }

    #[inline(always)]
    fn hash_by_sorting<S: Simd>(
        &self,
        simd: S,
        class: &[impl Copy + Into<u32>],
        state: usize,
    ) -> u64 {
        let key = |(label, target): (u32, u32)| {
            (u32::from(label as u16) * self.spacing).wrapping_add(class[target as usize].into())
        };
        let mut keys = Vec::from_iter(self.lts.steps(state).map(key));
        keys.sort_unstable();
        keys.dedup();
        let mut sums = [0u32; 2];
        for keys in keys.chunks(LANES) {
            let mut padded = [0; LANES];
            padded[..keys.len()].copy_from_slice(keys);
            for (sum, half) in sums.iter_mut().zip(hash_keys(padded.simd_into(simd))) {
                let own = half.to_array().into_iter().take(keys.len());
                *sum = own.fold(*sum, u32::wrapping_add);
            }
        }
        u64::from(sums[1]) << 32 | u64::from(sums[0])
    }
}

impl Task {
    fn new(offsets: &[u32]) -> Self {
        // A counting sort, in which all heavy states count as one degree.
        let degree = |ends: &[u32]| ((ends[1] - ends[0]) as usize).min(MAX_DEGREE + 1);
        let mut starts = [0; MAX_DEGREE + 2];
        offsets
            .windows(2)
            .for_each(|ends| starts[degree(ends)] += 1);
        let mut total = 0;
        for start in &mut starts {
            total += std::mem::replace(start, total);
        }
        let light = starts[1]..starts[MAX_DEGREE + 1];
        let mut sorted = [0; TASK];
        for (ends, position) in offsets.windows(2).zip(0..) {
            sorted[starts[degree(ends)]] = position;
            starts[degree(ends)] += 1;
        }

        let slices = Vec::from_iter(sorted[light.clone()].chunks(LANES).map(|states| {
            let last = states[states.len() - 1];
            Slice {
                positions: std::array::from_fn(|lane| *states.get(lane).unwrap_or(&last)),
                width: degree(&offsets[usize::from(last)..]) as u16,
            }
        }));
        Self {
            heavy: sorted[light.end..total].to_vec(),
            columns: 0..slices.iter().map(|slice| usize::from(slice.width)).sum(),
            slices,
        }
    }

    fn fill(
        &self,
        lts: &Lts,
        first: usize,
        targets: &mut [[u32; LANES]],
        labels: &mut [[u16; LANES]],
    ) {
        let mut columns = targets.iter_mut().zip(labels);
        for slice in &self.slices {
            let spans = slice.positions.map(|position| {
                let state = first + usize::from(position);
                lts.span(state..state + 1)
            });
            for (index, (targets, labels)) in columns.by_ref().take(slice.width.into()).enumerate()
            {
                for (lane, span) in spans.iter().enumerate() {
                    let transition = (span.start + index).min(span.end - 1);
                    (targets[lane], labels[lane]) =
                        (lts.targets[transition], lts.labels[transition] as u16);
                }
            }
        }
    }
}

/// Returns the two halves of each key's hash. They come from 32-bit multiplications, which every
/// vector unit has.
#[inline(always)]
fn hash_keys<S: Simd>(keys: u32x16<S>) -> [u32x16<S>; 2] {
    let low = stir(stir(keys, 0x9e37_79b1), 0x85eb_ca77);
    [low, stir(low, 0xc2b2_ae3d)]
}

#[inline(always)]
fn stir<S: Simd>(words: u32x16<S>, factor: u32) -> u32x16<S> {
    let products = (words ^ 0x243f_6a88) * factor;
    products ^ products >> 15
}
