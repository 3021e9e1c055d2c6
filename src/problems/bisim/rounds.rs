//! Refines a partition in rounds, on every thread of the current pool.
//!
//! A class is named after one of its states, its *leader*. In a round, a state moves if the hash of
//! its signature differs from its leader's. The moving states with the same hash form a new class.
//! Leaders are picked pseudo-randomly, so the largest part of a class usually keeps its name. If
//! few states move, only their predecessors need a new hash. The first rounds are cheaper still, and
//! form no classes; see colours.rs.
//!
//! Equal signatures have equal hashes, so equivalent states are never separated. A collision can
//! only keep different states together, and the exact comparison at the end detects that.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use rayon::prelude::*;

use super::colours::Colours;
use super::hasher::{Hasher, MIN_TASKS, TASK};
use super::lts::Lts;
use super::paths;
use super::signature::{self, MAX_TABLE_DEGREE, Signatures};
use super::switch::{self, Assumption, PartialRefinement, Progress, Refiner, RoundBudget};
use crate::problems::memory::{self, STEP, ahead, prefetch};

/// After a round that moved more than one state in this many, it is cheaper to hash all states than
/// to find those whose successors have not moved.
const FEW_MOVERS: usize = 64;

/// Refines until no state moves or the budget of rounds is spent. Only the bits of `hash_mask`
/// count in a hash. Tests clear most of them to force collisions.
pub fn refine(lts: &Lts, hash_mask: u64) -> PartialRefinement {
    let states = lts.states();
    let mut movers = memory::with_capacity(states.div_ceil(TASK));
    movers.par_extend(
        rayon::iter::repeat_n(Selection::NONE, states.div_ceil(TASK)).with_min_len(MIN_TASKS),
    );
    let Ok(partial) = switch::refine(Rounds {
        lts,
        hasher: Hasher::new(lts),
        hash_mask,
        colours: Some(Colours::new(states)),
        class: memory::zeroed(states),
        hashes: memory::zeroed(states),
        movers,
        has_moved: memory::zeroed(states.div_ceil(32)),
        moved: states,
        election: Election {
            tickets: memory::with_capacity(2 * states),
        },
    });
    partial
}

struct Rounds<'a> {
    lts: &'a Lts,
    hasher: Hasher<'a>,
    hash_mask: u64,
    /// While there are colours, `class` is still all one class.
    colours: Option<Colours>,
    class: Vec<u32>,
    hashes: Vec<u64>,
    /// The states that moved last: listed for each task, as one bit for each state, and counted.
    movers: Vec<Selection>,
    has_moved: Vec<u32>,
    moved: usize,
    election: Election,
}

impl Rounds<'_> {
    /// Runs a round that forms classes. There are no colours after it.
    fn exact_round(&mut self) -> Progress {
        let colours = self.colours.take();
        let changes = (self.moved < self.class.len() / FEW_MOVERS).then_some(&self.has_moved[..]);
        let tasks = self.hashes.par_chunks_mut(TASK).with_min_len(MIN_TASKS);
        tasks.enumerate().for_each(|(task, hashes)| {
            match &colours {
                Some(colours) => colours.hash(&self.hasher, task, hashes),
                None => self.hasher.update(task, &self.class, changes, hashes),
            }
            if self.hash_mask != u64::MAX {
                hashes.iter_mut().for_each(|hash| *hash &= self.hash_mask);
            }
        });
        let progress = self.regroup();
        if colours.is_some() {
            self.forget_hashes();
        }
        progress
    }

    /// Makes the next round hash every state, because `hashes` holds something else.
    fn forget_hashes(&mut self) {
        let tasks = self.hashes.par_chunks_mut(TASK).with_min_len(MIN_TASKS);
        tasks.for_each(|hashes| hashes.fill(0));
        self.moved = self.class.len();
    }

    fn leave_colours(&mut self) {
        if self.colours.is_some() {
            self.exact_round();
        }
    }

    fn regroup(&mut self) -> Progress {
        let moved = find_movers(
            &self.class,
            &self.hashes,
            &mut self.movers,
            &mut self.has_moved,
        );
        let new_classes = self
            .election
            .regroup(moved, &self.movers, &self.hashes, &mut self.class);
        self.moved = moved;
        Progress { moved, new_classes }
    }
}

impl Refiner for Rounds<'_> {
    type Error = Infallible;

    /// A round that moves few states mostly waits for memory, so more threads help it only a little.
    fn budget(&self) -> RoundBudget {
        let states = self.lts.states();
        let threads = rayon::current_num_threads().min(states.div_ceil(TASK * MIN_TASKS));
        RoundBudget::new(states, threads.isqrt())
    }

    fn round(&mut self) -> Result<Progress, Infallible> {
        let sampled = self
            .colours
            .as_mut()
            .and_then(|colours| colours.round(&self.hasher));
        Ok(match sampled {
            Some(new_classes) => Progress {
                moved: self.class.len(),
                new_classes,
            },
            None => self.exact_round(),
        })
    }

    fn is_stable(&mut self) -> Result<bool, Infallible> {
        Ok(is_stable(self.lts, &self.class))
    }

    fn follow_paths(&mut self) -> Result<Option<Vec<Assumption>>, Infallible> {
        self.leave_colours();
        let Some(assumptions) = paths::hash(self.lts, &self.class, &mut self.hashes) else {
            return Ok(None);
        };
        let has_split = self.regroup().moved > 0;
        self.forget_hashes();
        Ok(has_split.then_some(assumptions))
    }

    fn into_classes(mut self) -> Result<Vec<u32>, Infallible> {
        self.leave_colours();
        Ok(self.class)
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

    /// Selects the positions whose bits are set.
    fn choose(&mut self, bits: &[u32]) {
        let mut len = 0;
        for (first, mut word) in (0..).step_by(32).zip(bits.iter().copied()) {
            while word != 0 {
                self.positions[len] = first + word.trailing_zeros() as u16;
                len += 1;
                word &= word - 1;
            }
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
            for (word, (leaders, own)) in has_moved
                .iter_mut()
                .zip(leaders.chunks(32).zip(own.chunks(32)))
            {
                let moves = leaders
                    .iter()
                    .zip(own)
                    .map(|(&leader, &hash)| hash != hashes[leader as usize]);
                *word = moves.rfold(0, |word, moves| word << 1 | u32::from(moves));
            }
            movers.choose(has_moved);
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
    /// Puts each of the `moved` states in the class of its hash's leader. Returns the number of
    /// those classes.
    fn regroup(
        &mut self,
        moved: usize,
        movers: &[Selection],
        hashes: &[u64],
        class: &mut [u32],
    ) -> usize {
        self.tickets.clear();
        self.tickets.par_extend(
            (0..2 * moved)
                .into_par_iter()
                .with_min_len(1 << 16)
                .map(|_| AtomicU32::new(0)),
        );
        // Until the election is over, the `class` entry of a moving state holds its slot in the
        // table.
        tasks(movers, class).for_each(|(first, movers, class)| {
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
        let leaders = tasks(movers, class).map(|(first, movers, class)| {
            let mut leaders = 0;
            for position in movers.iter() {
                class[position] = holder(self.tickets[class[position] as usize].load(Relaxed));
                leaders += usize::from(class[position] as usize == first + position);
            }
            leaders
        });
        leaders.sum()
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

/// Gives each task's first state, its movers and its part of `class`.
fn tasks<'a>(
    movers: &'a [Selection],
    class: &'a mut [u32],
) -> impl ParallelIterator<Item = (usize, &'a Selection, &'a mut [u32])> {
    (movers, class.par_chunks_mut(TASK))
        .into_par_iter()
        .with_min_len(MIN_TASKS)
        .enumerate()
        .map(|(task, (movers, class))| (task * TASK, movers, class))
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
