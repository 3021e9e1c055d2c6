//! Runs the first rounds without forming classes, which would take as long as the hashing.
//!
//! A state's *colour* is a short hash of its signature and its previous colour, and stands in for
//! its class. Equivalent states always have the same colour. Two classes may share one, but that
//! only delays a split. A sample of the states shows whether the rounds still find new classes.

use rayon::prelude::*;

use super::hasher::{Hasher, MIN_TASKS, TASK};
use crate::problems::memory;

/// The sample has one state in this many.
const SAMPLE_STEP: usize = 67;
/// Rounds that add fewer classes than one in this many are cheaper with real classes, because they
/// can then skip most states.
const SLOW_GROWTH: usize = 128;

pub struct Colours {
    current: Vec<u16>,
    next: Vec<u16>,
    sampled_classes: usize,
}

impl Colours {
    pub fn new(states: usize) -> Self {
        Self {
            current: memory::zeroed(states),
            next: memory::zeroed(states),
            sampled_classes: 1,
        }
    }

    /// Runs a round. Returns the number of new classes in the sample, unless that is too small for
    /// another such round.
    pub fn round(&mut self, hasher: &Hasher) -> Option<usize> {
        let mut next = std::mem::take(&mut self.next);
        let tasks = next.par_chunks_mut(TASK).with_min_len(MIN_TASKS);
        let samples = tasks.enumerate().flat_map_iter(|(task, next)| {
            let hashes = &mut [0; TASK][..next.len()];
            self.hash(hasher, task, hashes);
            for (colour, &hash) in next.iter_mut().zip(&*hashes) {
                *colour = (hash >> 48) as u16;
            }
            Vec::from_iter(hashes.iter().copied().step_by(SAMPLE_STEP))
        });
        let mut sample: Vec<u64> = samples.collect();
        self.next = std::mem::replace(&mut self.current, next);

        sample.par_sort_unstable();
        sample.dedup();
        let known = std::mem::replace(&mut self.sampled_classes, sample.len());
        Some(sample.len().saturating_sub(known)).filter(|&new| new > known / SLOW_GROWTH)
    }

    /// Hashes the signatures and colours of a task's states. `hashes` must be all 0.
    pub fn hash(&self, hasher: &Hasher, task: usize, hashes: &mut [u64]) {
        hasher.update(task, &self.current, None, hashes);
        for (hash, &colour) in hashes.iter_mut().zip(&self.current[task * TASK..]) {
            *hash ^= u64::from(u32::from(colour).wrapping_mul(0x9e37_79b1)) << 32;
        }
    }
}
