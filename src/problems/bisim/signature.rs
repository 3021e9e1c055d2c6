//! Compares signatures exactly, mostly without sorting.
//!
//! A state's signature is the set of (label, class of the target) pairs that it can reach.

use super::lts::Lts;
use crate::problems::memory::prefetch;

const SLOT_BITS: u32 = 10;
/// A state with more transitions than this is compared by sorting, instead of with the hash set.
pub const MAX_TABLE_DEGREE: usize = 128;

/// The buffers that one thread needs to compare signatures under the partition `class`.
pub struct Signatures<'a> {
    lts: &'a Lts,
    class: &'a [u32],
    /// A small hash set of pairs. A slot is in use only if it carries the current stamp, so
    /// emptying the set is one increment.
    pairs: [u64; 1 << SLOT_BITS],
    stamps: [u32; 1 << SLOT_BITS],
    stamp: u32,
}

impl<'a> Signatures<'a> {
    pub fn new(lts: &'a Lts, class: &'a [u32]) -> Self {
        Self {
            lts,
            class,
            pairs: [0; _],
            stamps: [0; _],
            stamp: 0,
        }
    }

    /// Whether two states have the same signature. The comparison is exact.
    #[inline(always)]
    pub fn are_equal(&mut self, a: usize, b: usize) -> bool {
        let (of_a, of_b) = (
            pairs_of(self.lts, self.class, a),
            pairs_of(self.lts, self.class, b),
        );
        // Equivalent states usually list their transitions in the same order.
        if of_a.len() == of_b.len() && of_a.clone().zip(of_b.clone()).all(|(a, b)| a == b) {
            return true;
        }
        if of_a.len().max(of_b.len()) > MAX_TABLE_DEGREE {
            return sorted(self.lts, self.class, a) == sorted(self.lts, self.class, b);
        }
        // Two sets are equal if each is as large as their union.
        self.stamp += 1;
        let size_of_a = of_a.filter(|&pair| self.insert(pair)).count();
        let only_in_b = of_b.clone().filter(|&pair| self.insert(pair)).count();
        self.stamp += 1;
        only_in_b == 0 && size_of_a == of_b.filter(|&pair| self.insert(pair)).count()
    }

    /// Prefetches the transitions of a state.
    #[inline(always)]
    pub fn prefetch_steps(&self, state: usize) {
        let first = self.lts.offsets[state] as usize;
        prefetch(&self.lts.labels, first);
        prefetch(&self.lts.targets, first);
    }

    /// Prefetches the classes of a state's targets. It always takes six targets, which is a typical
    /// number and avoids a branch.
    #[inline(always)]
    pub fn prefetch_classes(&self, state: usize) {
        let first = self.lts.offsets[state] as usize;
        if let Some(targets) = self.lts.targets[first..].first_chunk::<6>() {
            for &target in targets {
                prefetch(self.class, target as usize);
            }
        }
    }

    /// Adds `pair` to the set and says whether it is new. Only a collision takes a branch.
    #[inline(always)]
    fn insert(&mut self, pair: u64) -> bool {
        let mut slot = (spread(pair) >> (64 - SLOT_BITS)) as usize;
        loop {
            let is_free = self.stamps[slot] != self.stamp;
            if std::hint::select_unpredictable(is_free, pair, self.pairs[slot]) == pair {
                self.pairs[slot] = pair;
                self.stamps[slot] = self.stamp;
                return is_free;
            }
            slot = (slot + 1) % self.pairs.len();
        }
    }
}

/// Returns a state's signature as a sorted list.
pub fn sorted(lts: &Lts, class: &[u32], state: usize) -> Vec<u64> {
    let mut pairs: Vec<u64> = pairs_of(lts, class, state).collect();
    pairs.sort_unstable();
    pairs.dedup();
    pairs
}

#[inline(always)]
fn pairs_of(lts: &Lts, class: &[u32], state: usize) -> impl ExactSizeIterator<Item = u64> + Clone {
    lts.steps(state)
        .map(|(label, target)| u64::from(label) << 32 | u64::from(class[target as usize]))
}

#[inline(always)]
fn spread(pair: u64) -> u64 {
    pair.wrapping_mul(0xd6e8_feb8_6659_fd93)
}
