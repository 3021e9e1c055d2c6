//! Paige and Tarjan's refinement, for the long thin tail of a deep system. It uses no hash.
//!
//! Each block is used once as a splitter: for every label, states with a transition into it are
//! parted from those without. A block that splits off later is used in its turn, and it is always
//! the smaller part, so a state is in a splitter at most log n times: O(m log n) in all.
//!
//! The larger part is never walked. Instead, the transitions of one state with one label into one
//! former splitter form a *bundle* with a count. If a new splitter takes only some of a bundle, its
//! source also reaches the larger part. That is why a state with a million transitions costs no
//! more than a million states with one.

use super::blocks::Blocks;
use super::lts::Lts;
use super::memory::{self, ahead, prefetch};

const NONE: u32 = u32::MAX;

#[derive(Clone, Copy, Default)]
struct Incoming {
    source: u32,
    label: u32,
    /// [`NONE`] if the transition is a bundle on its own.
    group: u32,
}

/// A transition into the current splitter.
#[derive(Clone, Copy)]
struct Arrival {
    source: u32,
    /// Its position in `incoming`, or [`NONE`] if it is a bundle on its own.
    grouped_at: u32,
}

#[derive(Clone, Copy)]
struct Group {
    size: u32,
    /// How many of its transitions enter the current splitter; then, the bundle those now form.
    taken: u32,
}

/// Refines `class`, which keeps equivalent states together, into the coarsest stable partition.
/// Returns that, and the number of splitters used.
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

    /// The transitions into the current splitter, by label, and the labels that have any.
    arrivals: Vec<Vec<Arrival>>,
    labels: Vec<u32>,
    /// The bundles that the current splitter takes from, each after its source.
    touched: Vec<(u32, u32)>,
}

impl Refiner {
    fn new(lts: &Lts, blocks: Blocks) -> Self {
        // A state that is alone in its block has nothing left to be parted from.
        let sources = || (0..lts.states()).filter(|&state| !blocks.is_alone(state));

        // Shifted by one, so that filling `incoming` moves each offset to where it belongs.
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
        // For each label, the state last seen with it, and its latest transition.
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

    /// Parts the states that enter the splitter by `label` from all others.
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

    /// Gives the transitions that enter the splitter by `label` bundles of their own, and parts
    /// the sources that keep some of the old bundle from those that do not.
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
