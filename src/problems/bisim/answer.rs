//! Computes the `Result:` line from a partition, and checks that a partition is stable.

use std::fmt;

use rayon::prelude::*;

use super::lts::{Lts, PARALLEL_CHUNK, Sparse};
use super::seq;
use crate::problems::{AnswerKey, Token};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Answer {
    pub classes: usize,
    pub checksum: u64,
}

impl Answer {
    /// `smallest` gives, for each state, the smallest state in its class.
    pub fn of(sparse: Option<&Sparse>, smallest: &[u32]) -> Self {
        let weight =
            |state: usize| 1 + sparse.map_or(state as u64, |sparse| sparse.numbers[state].into());
        let (classes, mut checksum) =
            (smallest.par_iter().enumerate().with_min_len(PARALLEL_CHUNK))
                .map(|(state, &first)| {
                    (
                        usize::from(state == first as usize),
                        weight(state) * weight(first as usize),
                    )
                })
                .reduce(|| (0, 0), |a, b| (a.0 + b.0, a.1.wrapping_add(b.1)));
        if let Some(sparse) = sparse {
            let declared = u64::from(sparse.declared_states);
            let left_out =
                declared * (declared + 1) / 2 - (0..smallest.len()).map(weight).sum::<u64>();
            let first = smallest[sparse.representative as usize] as usize;
            checksum = checksum.wrapping_add(left_out.wrapping_mul(weight(first)));
        }
        Self { classes, checksum }
    }

    pub fn key(self, lts: &Lts) -> AnswerKey {
        AnswerKey {
            tokens: vec![
                Token::integer("number of classes", self.classes),
                Token::integer("checksum", self.checksum),
            ],
            work: lts.transitions() as f64,
        }
    }
}

impl fmt::Display for Answer {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} {}", self.classes, self.checksum)
    }
}

/// Returns the first state whose signature differs from that of the smallest state in its class.
/// This check shares no code with the fast variants.
pub fn first_unstable_state(lts: &Lts, smallest: &[u32]) -> Option<usize> {
    let mut states: Vec<u32> = (0..lts.states() as u32).collect();
    states.par_sort_by_key(|&state| smallest[state as usize]);
    let signature = |state: u32| seq::signature(lts, smallest, state as usize);
    let unstable = states
        .par_chunk_by(|&a, &b| smallest[a as usize] == smallest[b as usize])
        .filter_map(|members| {
            let expected = signature(members[0]);
            members[1..]
                .iter()
                .find(|&&state| signature(state) != expected)
        });
    unstable.min().map(|&state| state as usize)
}
