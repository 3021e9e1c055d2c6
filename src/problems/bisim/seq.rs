//! The reference: plain signature refinement, as the statement describes it.

use std::collections::HashMap;

use super::lts::Lts;
use super::refinement::Refinement;

pub fn refine(lts: &Lts) -> Refinement {
    let mut class = vec![0; lts.states()];
    let mut classes = 1;
    let mut rounds = 0;
    loop {
        rounds += 1;
        let mut numbers = HashMap::new();
        let next: Vec<u32> = (0..lts.states())
            .map(|state| {
                let unused = numbers.len() as u32;
                *numbers
                    .entry(signature(lts, &class, state))
                    .or_insert(unused)
            })
            .collect();
        // Classes only ever split, so the same count means the same partition.
        if numbers.len() == classes {
            return Refinement {
                class,
                rounds,
                splitters: 0,
            };
        }
        (class, classes) = (next, numbers.len());
    }
}

/// The set of (label, class) pairs that `state` reaches, in order.
pub fn signature(lts: &Lts, class: &[u32], state: usize) -> Vec<(u32, u32)> {
    let mut pairs: Vec<_> = lts
        .steps(state)
        .map(|(label, target)| (label, class[target as usize]))
        .collect();
    pairs.sort_unstable();
    pairs.dedup();
    pairs
}
