//! Refines a partition in rounds, on every thread of the current pool.
//!
//! A class is named after one of its states, its *leader*. In a round, a state moves if the hash of
//! its signature differs from its leader's. The moving states with the same hash form a new class.
//! Leaders are picked pseudo-randomly, so the largest part of a class usually keeps its name. Only
//! the predecessors of moved states need a new hash. Every pass reads the transitions in order.
//!
//! Equal signatures have equal hashes, so equivalent states are never separated. A collision can
//! only keep different states together, and the exact comparison at the end detects that.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use fearless_simd::{Level, dispatch};
use rayon::prelude::*;

use super::hasher::Hasher;
use super::lts::Lts;
use super::memory::{self, STEP, ahead, prefetch};
use super::signature::{self, MAX_TABLE_DEGREE, Signatures};
use super::switch::{PartialRefinement, RoundBudget};

/// A task is this many consecutive states, which one thread handles together.
const TASK: usize = 4096;
/// Fewer tasks than this are not worth waking another thread for.
const MIN_TASKS: usize = 8;

/// Refines until no state moves or the budget of rounds is spent. Only the bits of `hash_mask`
/// count in a hash. Tests clear most of them to force collisions.
pub fn refine(lts: &Lts, hash_mask: u64) -> PartialRefinement {
    let states = lts.states();
    let threads = rayon::current_num_threads().min(states.div_ceil(TASK * MIN_TASKS));
    // A round that moves few states mostly waits for memory, so more threads help it only a little.
    let mut budget = RoundBudget::new(states, threads.isqrt());

    let mut class = memory::zeroed(states);
    let mut hashes = memory::zeroed(states);
    // This has one bit for each state, so it usually fits in a core's own cache.
    let mut has_moved = memory::zeroed(states.div_ceil(32));
    let mut movers = memory::with_capacity(states.div_ceil(TASK));
    movers.par_extend(
        rayon::iter::repeat_n(Selection::NONE, states.div_ceil(TASK)).with_min_len(MIN_TASKS),
    );
    let mut election = Election {
        tickets: memory::with_capacity(2 * states),
    };

    let mut moved = states;
    let mut rounds = 0;
    loop {
        rounds += 1;
        // After a round that moved many states, it is cheaper to hash all states than to find the
        // few unchanged ones.
        let changes = (moved < states / 3).then_some(&has_moved[..]);
        update_hashes(lts, &class, changes, hash_mask, &mut hashes);
        moved = find_movers(&class, &hashes, &mut movers, &mut has_moved);
        if moved == 0 {
            let is_stable = is_stable(lts, &class);
            return PartialRefinement {
                class,
                rounds,
                is_stable,
            };
        }
        election.regroup(moved, &movers, &hashes, &mut class);
        if !budget.allows_another_round(moved) {
            return PartialRefinement {
                class,
                rounds,
                is_stable: false,
            };
        }
    }
}

/// A subset of a task's states, given by their positions in the task.
#[derive(Clone)]
struct Selection {
    len: usize,
    positions: [u16; TASK],
}

impl Selection {
    const NONE: Self = Self {
        len: 0,
        positions: [0; TASK],
    };

    /// Selects the positions at which `flags` is true, without a branch.
    #[inline(always)]
    fn choose(&mut self, flags: impl Iterator<Item = bool>) {
        let mut len = 0;
        for (position, flag) in flags.enumerate() {
            self.positions[len % TASK] = position as u16;
            len += usize::from(flag);
        }
        self.len = len;
    }

    fn iter(&self) -> impl Iterator<Item = usize> {
        self.positions[..self.len]
            .iter()
            .map(|&position| position.into())
    }

    #[inline(always)]
    fn ahead(&self, index: usize) -> Option<[usize; 2]> {
        ahead(&self.positions[..self.len], index).map(|positions| positions.map(usize::from))
    }
}

/// Hashes the signature of each state that has a successor in `changes`. With `None`, hashes every
/// state.
fn update_hashes(
    lts: &Lts,
    class: &[u32],
    changes: Option<&[u32]>,
    hash_mask: u64,
    hashes: &mut [u64],
) {
    hashes
        .par_chunks_mut(TASK)
        .with_min_len(MIN_TASKS)
        .enumerate()
        .for_each_init(
            || (Hasher::new(lts, class), Selection::NONE),
            |(hasher, stale), (task, hashes)| {
                let states = task * TASK..task * TASK + hashes.len();
                dispatch!(Level::new(), simd => {
                    match changes {
                        Some(has_moved) => find_stale(lts, states.clone(), has_moved, stale),
                        None => stale.choose(states.clone().map(|_| true)),
                    }
                    let found = |position: usize, hash| hashes[position] = hash & hash_mask;
                    hasher.hash(simd, states.start, &stale.positions[..stale.len], found);
                });
            },
        );
}

/// Selects those of `states` that have a successor that moved.
#[inline(always)]
fn find_stale(lts: &Lts, states: Range<usize>, has_moved: &[u32], stale: &mut Selection) {
    // Keep a running count of the transitions into moved states, which needs no branch. A state
    // needs a new hash if the count rises during its transitions.
    let span = lts.span(states.clone());
    let mut counts = Vec::with_capacity(span.len() + 1);
    counts.push(0u32);
    let mut count = 0;
    counts.extend(lts.targets[span.clone()].iter().map(|&target| {
        count += has_moved[target as usize / 32] >> (target % 32) & 1;
        count
    }));
    let ends = if count == 0 {
        &[]
    } else {
        &lts.offsets[1..][states]
    };
    let mut before = 0;
    stale.choose(ends.iter().map(|&end| {
        let after = counts[end as usize - span.start];
        std::mem::replace(&mut before, after) != after
    }));
}

/// Lists, marks and counts the states whose hash differs from their leader's.
fn find_movers(
    class: &[u32],
    hashes: &[u64],
    movers: &mut [Selection],
    has_moved: &mut [u32],
) -> usize {
    (
        class.par_chunks(TASK),
        hashes.par_chunks(TASK),
        movers,
        has_moved.par_chunks_mut(TASK / 32),
    )
        .into_par_iter()
        .with_min_len(MIN_TASKS)
        .map(|(leaders, own, movers, has_moved)| {
            movers.choose(
                leaders
                    .iter()
                    .zip(own)
                    .map(|(&leader, &hash)| hash != hashes[leader as usize]),
            );
            has_moved.fill(0);
            for position in movers.iter() {
                has_moved[position / 32] |= 1 << (position % 32);
            }
            movers.len
        })
        .sum()
}

fn is_stable(lts: &Lts, class: &[u32]) -> bool {
    // Sort each large signature only once: a leader with a million transitions may lead a million
    // states.
    let heavy_leaders: HashMap<usize, Vec<u64>> = (0..class.len())
        .into_par_iter()
        .with_min_len(TASK * MIN_TASKS)
        .filter(|&state| {
            class[state] as usize == state && lts.span(state..state + 1).len() > MAX_TABLE_DEGREE
        })
        .map(|leader| (leader, signature::sorted(lts, class, leader)))
        .collect();
    class
        .par_chunks(TASK)
        .with_min_len(MIN_TASKS)
        .enumerate()
        .all(|(task, leaders)| {
            let mut signatures = Signatures::new(lts, class);
            leaders.iter().enumerate().all(|(position, &leader)| {
                if let Some([near, far]) = ahead(leaders, position) {
                    prefetch(&lts.offsets, far as usize);
                    signatures.prefetch_steps(near as usize);
                    signatures.prefetch_classes(task * TASK + position + STEP / 2);
                    signatures.prefetch_classes(leaders[position + STEP / 2] as usize);
                }
                let (state, leader) = (task * TASK + position, leader as usize);
                if state == leader {
                    true
                } else if lts.span(leader..leader + 1).len() > MAX_TABLE_DEGREE {
                    signature::sorted(lts, class, state) == heavy_leaders[&leader]
                } else {
                    signatures.are_equal(state, leader)
                }
            })
        })
}

/// A lock-free hash table that elects a leader for each hash: the state with the highest ticket.
/// Few states beat the best ticket so far, so the threads mostly only read the table.
struct Election {
    tickets: Vec<AtomicU32>,
}

impl Election {
    /// Puts each of the `moved` states in the class of its hash's leader.
    fn regroup(&mut self, moved: usize, movers: &[Selection], hashes: &[u64], class: &mut [u32]) {
        self.tickets.clear();
        self.tickets.par_extend(
            (0..2 * moved)
                .into_par_iter()
                .with_min_len(1 << 18)
                .map(|_| AtomicU32::new(0)),
        );
        // Until the election is over, the `class` entry of a moving state holds its slot in the
        // table.
        for_each_task(movers, class, |first, movers, class| {
            let slot_of = |position: usize| self.first_slot(hashes[first + position]);
            for (index, position) in movers.iter().enumerate() {
                if let Some([near, far]) = movers.ahead(index) {
                    prefetch(&self.tickets, slot_of(far));
                    prefetch(
                        hashes,
                        holder(self.tickets[slot_of(near)].load(Relaxed)) as usize,
                    );
                }
                class[position] = self.enter((first + position) as u32, hashes);
            }
        });
        for_each_task(movers, class, |_, movers, class| {
            for position in movers.iter() {
                class[position] = holder(self.tickets[class[position] as usize].load(Relaxed));
            }
        });
    }

    #[inline(always)]
    fn first_slot(&self, hash: u64) -> usize {
        (((hash >> 32) * self.tickets.len() as u64) >> 32) as usize
    }

    /// Enters `state` in the election for its hash, and returns the slot of that election.
    #[inline(always)]
    fn enter(&self, state: u32, hashes: &[u64]) -> u32 {
        let (hash, own) = (hashes[state as usize], ticket(state));
        let mut slot = self.first_slot(hash);
        loop {
            let mut best = self.tickets[slot].load(Relaxed);
            if best == 0 {
                match self.tickets[slot].compare_exchange(0, own, Relaxed, Relaxed) {
                    Ok(_) => return slot as u32,
                    Err(rival) => best = rival,
                }
            }
            if hashes[holder(best) as usize] == hash {
                if own > best {
                    self.tickets[slot].fetch_max(own, Relaxed);
                }
                return slot as u32;
            }
            slot = if slot + 1 == self.tickets.len() {
                0
            } else {
                slot + 1
            };
        }
    }
}

/// Calls `visit` with each task's first state, its movers and its part of `class`.
fn for_each_task(
    movers: &[Selection],
    class: &mut [u32],
    visit: impl Fn(usize, &Selection, &mut [u32]) + Sync,
) {
    let tasks = (movers, class.par_chunks_mut(TASK)).into_par_iter();
    tasks
        .with_min_len(MIN_TASKS)
        .enumerate()
        .for_each(|(task, (movers, class))| visit(task * TASK, movers, class));
}

/// Returns the state's ticket, a pseudo-random number that `holder` turns back into the state. Runs
/// of 256 states are shuffled first, and then the states within each run. So the leaders lie in
/// only a few runs, and looking them up is cheap. No ticket is 0.
#[inline(always)]
fn ticket(state: u32) -> u32 {
    ((state >> 8) + 1).wrapping_mul(0x9e_3779) << 8 | state.wrapping_mul(0x9d) & 0xff
}

#[inline(always)]
fn holder(ticket: u32) -> u32 {
    (ticket >> 8).wrapping_mul(0xb382c9).wrapping_sub(1) << 8 | ticket.wrapping_mul(0xb5) & 0xff
}
