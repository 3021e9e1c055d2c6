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

use std::cmp::Reverse;

use super::blocks::Blocks;
use super::lts::Lts;
use super::pages;

const NONE: u32 = u32::MAX;

#[derive(Clone, Copy, Default)]
struct Incoming {
    source: u32,
    label: u32,
    /// [`NONE`] if the transition is a bundle on its own.
    bundle: u32,
}

#[derive(Clone, Copy)]
struct Bundle {
    size: u32,
    /// How many of its transitions enter the current splitter; then, the bundle those now form.
    taken: u32,
}

/// Refines `class`, which keeps equivalent states together, into the coarsest stable partition.
/// Returns the number of splitters used.
pub fn refine(lts: &Lts, class: &mut [u32]) -> usize {
    let mut refiner = Refiner::new(lts, Blocks::new(class));
    let mut splitters = 0;
    while refiner.blocks.len() < class.len() as u32
        && let Some(splitter) = refiner.pending.pop()
    {
        refiner.split_by(splitter);
        splitters += 1;
    }
    for (state, class) in class.iter_mut().enumerate() {
        *class = refiner.blocks.block_of(state);
    }
    splitters
}

struct Refiner {
    blocks: Blocks,
    /// Blocks not used as a splitter yet. The newest goes first: it is still in the cache.
    pending: Vec<u32>,
    /// State `t` is the target of `incoming[offsets[t]..offsets[t + 1]]`.
    offsets: Vec<u32>,
    incoming: Vec<Incoming>,
    bundles: Vec<Bundle>,

    /// The transitions into the current splitter, as one linked list for each label in `labels`:
    /// an entry is a position in `incoming` and the next entry.
    entries: Vec<(u32, u32)>,
    first_entry: Vec<u32>,
    labels: Vec<u32>,
    /// The bundles that the current list takes from, each after its source.
    touched: Vec<(u32, u32)>,
}

impl Refiner {
    fn new(lts: &Lts, blocks: Blocks) -> Self {
        // A state that is alone in its block has nothing left to be parted from.
        let sources =
            || (0..lts.states()).filter(|&state| blocks.members(blocks.block_of(state)).len() > 1);

        // Shifted by one, so that filling `incoming` moves each offset to where it belongs.
        let mut offsets: Vec<u32> = pages::zeroed(lts.states() + 2);
        for (_, target) in sources().flat_map(|source| lts.steps(source)) {
            offsets[target as usize + 2] += 1;
        }
        let mut total = 0;
        for offset in &mut offsets {
            total += *offset;
            *offset = total;
        }

        let mut incoming = pages::with_capacity(total as usize);
        incoming.resize(total as usize, Incoming::default());
        let mut bundles = pages::with_capacity::<Bundle>(total as usize);
        // For each label, the state last seen with it, and its latest transition.
        let mut latest = vec![(NONE, 0); lts.label_names.len()];
        for source in sources() {
            for (label, target) in lts.steps(source) {
                let position = offsets[target as usize + 1];
                offsets[target as usize + 1] += 1;
                let (seen_at, sibling) =
                    std::mem::replace(&mut latest[label as usize], (source as u32, position));
                let mut bundle = NONE;
                if seen_at == source as u32 {
                    let sibling = &mut incoming[sibling as usize];
                    if sibling.bundle == NONE {
                        sibling.bundle = bundles.len() as u32;
                        bundles.push(Bundle { size: 1, taken: 0 });
                    }
                    bundle = sibling.bundle;
                    bundles[bundle as usize].size += 1;
                }
                incoming[position as usize] = Incoming {
                    source: source as u32,
                    label,
                    bundle,
                };
            }
        }

        // Large blocks wait: by their turn, little may be left of them.
        let mut pending: Vec<u32> = (0..blocks.len()).collect();
        pending.sort_unstable_by_key(|&block| Reverse(blocks.members(block).len()));
        Self {
            blocks,
            pending,
            offsets,
            incoming,
            bundles,
            entries: Vec::new(),
            first_entry: vec![NONE; lts.label_names.len()],
            labels: Vec::new(),
            touched: Vec::new(),
        }
    }

    fn split_by(&mut self, splitter: u32) {
        self.entries.clear();
        for &target in self.blocks.members(splitter) {
            for position in self.offsets[target as usize]..self.offsets[target as usize + 1] {
                let label = self.incoming[position as usize].label;
                let next = std::mem::replace(
                    &mut self.first_entry[label as usize],
                    self.entries.len() as u32,
                );
                if next == NONE {
                    self.labels.push(label);
                }
                self.entries.push((position, next));
            }
        }
        while let Some(label) = self.labels.pop() {
            let first = std::mem::replace(&mut self.first_entry[label as usize], NONE);
            self.part_sources(first);
            if !self.touched.is_empty() {
                self.part_bundles(first);
            }
        }
    }

    /// Parts the sources of a list of transitions from all other states.
    #[inline(always)]
    fn part_sources(&mut self, first: u32) {
        for position in list(&self.entries, first) {
            let Incoming { source, bundle, .. } = self.incoming[position];
            if bundle != NONE {
                let taken = &mut self.bundles[bundle as usize].taken;
                *taken += 1;
                if *taken > 1 {
                    continue;
                }
                self.touched.push((source, bundle));
            }
            self.blocks.mark(source);
        }
        self.blocks.split(&mut self.pending);
    }

    /// Gives a list of transitions bundles of their own, and parts the sources that keep some of
    /// the old bundle from those that do not.
    fn part_bundles(&mut self, first: u32) {
        for &(source, old) in &self.touched {
            let Bundle { size, taken } = self.bundles[old as usize];
            let new = match taken {
                1 => NONE,
                _ if taken == size => old,
                _ => {
                    self.bundles.push(Bundle {
                        size: taken,
                        taken: 0,
                    });
                    self.bundles.len() as u32 - 1
                }
            };
            self.bundles[old as usize].taken = new;
            if taken < size {
                self.bundles[old as usize].size -= taken;
                self.blocks.mark(source);
            }
        }
        self.blocks.split(&mut self.pending);

        for position in list(&self.entries, first) {
            let bundle = &mut self.incoming[position].bundle;
            if *bundle != NONE {
                *bundle = self.bundles[*bundle as usize].taken;
            }
        }
        for (_, old) in self.touched.drain(..) {
            self.bundles[old as usize].taken = 0;
        }
    }
}

#[inline(always)]
fn list(entries: &[(u32, u32)], mut next: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let position;
        (position, next) = *entries.get(next as usize)?;
        Some(position as usize)
    })
}
