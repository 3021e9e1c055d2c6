//! Separates states by what lies far along one path from each, in log n steps of pointer jumping.
//!
//! A round looks one transition further than the round before, so a deep system needs very many.
//! Here each state picks one successor. The classes along the resulting path are hashed, and each
//! step doubles the length that a hash covers.
//!
//! Equivalent states must pick equivalent successors. So all states rank the labels in the same
//! order, and each follows its best label. If that label leads it to several classes, its path ends.
//! If it leads to several states of one class, the state *assumes* that these are equivalent. The
//! assumptions are checked against the final partition; see switch.rs.

use rayon::prelude::*;

use super::lts::Lts;
use super::switch::Assumption;
use crate::problems::memory;

/// The ranking of the labels looks at every so many states. Any ranking gives the right answer.
pub const SAMPLE_STEP: usize = 61;
const CHUNK: usize = 1 << 14;

/// The hash of the classes along a part of a path, and the state that follows that part.
type Jump = [u32; 2];

/// Returns how many doublings make a path longer than any without a repeated state.
pub fn doublings(states: usize) -> u32 {
    states.ilog2() + 1
}

/// Sets `hashes` to the hash of each state's path, and returns the assumptions made. Returns `None`
/// and changes nothing if an assumption has proved wrong.
pub fn hash(lts: &Lts, class: &[u32], hashes: &mut [u64]) -> Option<Vec<Assumption>> {
    let (mut jumps, assumptions) = first_jumps(lts, class);
    let mut doubled = memory::zeroed(jumps.len());
    for _ in 0..doublings(jumps.len()) {
        let goes_on = double(&jumps, &mut doubled);
        std::mem::swap(&mut jumps, &mut doubled);
        let differ = |&[a, b]: &Assumption| jumps[a as usize][0] != jumps[b as usize][0];
        if assumptions.par_iter().with_min_len(CHUNK).any(differ) {
            return None;
        }
        if !goes_on {
            break;
        }
    }
    (hashes, &jumps, class)
        .into_par_iter()
        .with_min_len(CHUNK)
        .for_each(|(hash, &[path, _], &class)| *hash = u64::from(path) << 32 | u64::from(class));
    Some(assumptions)
}

fn first_jumps(lts: &Lts, class: &[u32]) -> (Vec<Jump>, Vec<Assumption>) {
    // The labels that most often lead to another state make the longest paths.
    let mut uses = vec![0u32; lts.label_names.len()];
    for state in (0..lts.states()).step_by(SAMPLE_STEP) {
        for (label, target) in lts.steps(state) {
            uses[label as usize] += u32::from(target as usize != state);
        }
    }
    let rank = |&(label, _): &(u32, u32)| u64::from(uses[label as usize]) << 32 | u64::from(label);

    let mut jumps = memory::zeroed(lts.states());
    let assumptions = jumps
        .par_chunks_mut(CHUNK)
        .enumerate()
        .flat_map_iter(|(task, jumps)| {
            let mut assumptions = Vec::new();
            for (jump, state) in jumps.iter_mut().zip(task * CHUNK..) {
                *jump = [class[state], state as u32];
                let Some((best, next)) = lts.steps(state).max_by_key(rank) else {
                    continue;
                };
                let others = lts
                    .steps(state)
                    .filter(|&(label, target)| label == best && target != next);
                if others
                    .clone()
                    .all(|(_, other)| class[other as usize] == class[next as usize])
                {
                    jump[1] = next;
                    assumptions.extend(others.map(|(_, other)| [next, other]));
                }
            }
            assumptions
        });
    let assumptions = assumptions.collect();
    (jumps, assumptions)
}

/// Joins each jump with the one that follows it. Returns whether any path has not ended yet.
fn double(jumps: &[Jump], doubled: &mut [Jump]) -> bool {
    (jumps.par_chunks(CHUNK), doubled.par_chunks_mut(CHUNK))
        .into_par_iter()
        .map(|(own, doubled)| {
            let mut progress = 0;
            for (&[near, middle], doubled) in own.iter().zip(doubled) {
                let [far, end] = jumps[middle as usize];
                let product =
                    u128::from((u64::from(near) << 32 | u64::from(far)) ^ 0x243f_6a88_85a3_08d3)
                        * 0xd6e8_feb8_6659_fd93;
                *doubled = [(product >> 32) as u32 ^ (product >> 64) as u32, end];
                progress |= middle ^ end;
            }
            progress != 0
        })
        .reduce(|| false, |a, b| a | b)
}
