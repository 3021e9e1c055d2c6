//! Paige and Tarjan's refinement. It finishes deep systems, where a round would move only a few
//! states. It uses no hashes.
//!
//! Each block is used once as a *splitter*: for every label, the states with a transition into the
//! splitter are separated from those without. When a block splits, its smaller part becomes a new
//! splitter. So a state is in a splitter at most log n times, and the total time is O(m log n).
//!
//! The larger part is never visited. Instead, the transitions of one state with one label into one
//! former splitter form a *group*, whose size is stored. If only some transitions of a group enter
//! a new splitter, then their source also reaches the larger part. So a state with a million
//! transitions costs no more than a million states with one each.

use super::blocks::Blocks;
use super::lts::Lts;
use crate::problems::memory::{self, ahead, prefetch};

const NONE: u32 = u32::MAX;

#[derive(Clone, Copy, Default)]
struct Incoming {
    source: u32,
    label: u32,
    /// The transition's group, or [`NONE`] if it is alone in its group.
    group: u32,
}

/// A transition into the current splitter.
#[derive(Clone, Copy)]
struct Arrival {
    source: u32,
    /// The transition's position in `incoming`, or [`NONE`] if it is alone in its group.
    grouped_at: u32,
}

#[derive(Clone, Copy)]
struct Group {
    size: u32,
    /// The number of the group's transitions that enter the current splitter. In `split_groups`, it
    /// becomes the number of the new group that they form.
    taken: u32,
}

/// Refines `class` into the coarsest stable partition. `class` must keep equivalent states
/// together. Returns the partition and the number of splitters used.
pub fn refine(lts: &Lts, class: Vec<u32>) -> (Vec<u32>, usize) {
    let mut refiner = Refiner::new(lts, Blocks::new(class));
    let mut splitters = 0;
    while let Some(splitter) = refiner.blocks.next_splitter() {
        refiner.split_by(splitter);
        splitters += 1;
    }
    (refiner.blocks.into_classes(), splitters)
}

struct Refiner {
    blocks: Blocks,
    /// State `t` is the target of `incoming[offsets[t]..offsets[t + 1]]`.
    offsets: Vec<u32>,
    incoming: Vec<Incoming>,
    groups: Vec<Group>,

    /// `arrivals` holds the transitions into the current splitter, by label. `labels` lists the
    /// labels that have such a transition.
    arrivals: Vec<Vec<Arrival>>,
    labels: Vec<u32>,
    /// The (source, group) pairs of the groups that have a transition into the current splitter.
    touched: Vec<(u32, u32)>,
}

impl Refiner {
    fn new(lts: &Lts, blocks: Blocks) -> Self {
        // A state that is alone in its block cannot be split off, so its transitions are left out.
        let sources = || (0..lts.states()).filter(|&state| !blocks.is_alone(state));

        // The offsets start shifted by one place. Filling `incoming` moves each to its final value.
        let mut offsets: Vec<u32> = memory::zeroed(lts.states() + 2);
        for (_, target) in sources().flat_map(|source| lts.steps(source)) {
            offsets[target as usize + 2] += 1;
        }
        let mut total = 0;
        for offset in &mut offsets {
            total += *offset;
            *offset = total;
        }

        let mut incoming = memory::with_capacity(total as usize);
        incoming.resize(total as usize, Incoming::default());
        let mut groups = memory::with_capacity::<Group>(total as usize);
        // For each label: the last state that had it, and the position of that transition.
        let mut latest = vec![(NONE, 0); lts.label_names.len()];
        for source in sources() {
            for (label, target) in lts.steps(source) {
                let position = offsets[target as usize + 1];
                offsets[target as usize + 1] += 1;
                let (seen_at, sibling) =
                    std::mem::replace(&mut latest[label as usize], (source as u32, position));
                let mut group = NONE;
                if seen_at == source as u32 {
                    let sibling = &mut incoming[sibling as usize];
                    if sibling.group == NONE {
                        sibling.group = groups.len() as u32;
                        groups.push(Group { size: 1, taken: 0 });
                    }
                    group = sibling.group;
                    groups[group as usize].size += 1;
                }
                incoming[position as usize] = Incoming {
                    source: source as u32,
                    label,
                    group,
                };
            }
        }

        Self {
            blocks,
            offsets,
            incoming,
            groups,
            arrivals: vec![Vec::new(); lts.label_names.len()],
            labels: Vec::new(),
            touched: Vec::new(),
        }
    }

    fn split_by(&mut self, splitter: u32) {
        let targets = self.blocks.members(splitter);
        for (index, &target) in targets.iter().enumerate() {
            if let Some([near, far]) = ahead(targets, index) {
                prefetch(&self.offsets, far as usize);
                prefetch(&self.incoming, self.offsets[near as usize] as usize);
            }
            for position in self.offsets[target as usize]..self.offsets[target as usize + 1] {
                let Incoming {
                    source,
                    label,
                    group,
                } = self.incoming[position as usize];
                let arrivals = &mut self.arrivals[label as usize];
                if arrivals.is_empty() {
                    self.labels.push(label);
                }
                self.blocks.prefetch(source);
                arrivals.push(Arrival {
                    source,
                    grouped_at: if group == NONE { NONE } else { position },
                });
            }
        }
        while let Some(label) = self.labels.pop() {
            self.split_sources(label);
            if !self.touched.is_empty() {
                self.split_groups(label);
            }
            self.arrivals[label as usize].clear();
        }
    }

    /// Separates the states that enter the splitter by `label` from all other states.
    #[inline(always)]
    fn split_sources(&mut self, label: u32) {
        let arrivals = &self.arrivals[label as usize];
        for (index, &Arrival { source, grouped_at }) in arrivals.iter().enumerate() {
            if let Some([_, far]) = ahead(arrivals, index) {
                self.blocks.prefetch(far.source);
            }
            if let Some(&Incoming { group, .. }) = self.incoming.get(grouped_at as usize) {
                let taken = &mut self.groups[group as usize].taken;
                *taken += 1;
                if *taken > 1 {
                    continue;
                }
                self.touched.push((source, group));
            }
            self.blocks.mark(source);
        }
        self.blocks.split();
    }

    /// Moves the transitions that enter the splitter by `label` into new groups. Then separates the
    /// sources that still have transitions in the old group from those that have none.
    fn split_groups(&mut self, label: u32) {
        for &(source, old) in &self.touched {
            let Group { size, taken } = self.groups[old as usize];
            let new = match taken {
                1 => NONE,
                _ if taken == size => old,
                _ => {
                    self.groups.push(Group {
                        size: taken,
                        taken: 0,
                    });
                    self.groups.len() as u32 - 1
                }
            };
            self.groups[old as usize].taken = new;
            if taken < size {
                self.groups[old as usize].size -= taken;
                self.blocks.mark(source);
            }
        }
        self.blocks.split();

        for arrival in &self.arrivals[label as usize] {
            if let Some(Incoming { group, .. }) = self.incoming.get_mut(arrival.grouped_at as usize)
            {
                *group = self.groups[*group as usize].taken;
            }
        }
        for (_, old) in self.touched.drain(..) {
            self.groups[old as usize].taken = 0;
        }
    }
}
