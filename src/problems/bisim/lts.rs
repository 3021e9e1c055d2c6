//! A labelled transition system, indexed by source state.

use std::ops::Range;

use rayon::prelude::*;

use super::input::Aut;
use super::labels::Labels;
use super::syntax::Header;
use crate::problems::memory;

/// State `s` has the transitions `offsets[s]..offsets[s + 1]` of `labels` and `targets`.
#[derive(Debug)]
pub struct Lts {
    pub initial: u32,
    pub offsets: Vec<u32>,
    pub labels: Vec<u32>,
    pub targets: Vec<u32>,
    pub label_names: Labels,
    /// This is set if the file declares far more states than it uses.
    pub sparse: Option<Sparse>,
}

/// Maps the states of an [`Lts`] to those of a file that declares far more states than it uses.
///
/// A short file may declare two billion states. All states that no transition mentions are
/// equivalent, so only one of them is kept. Memory then depends on the file's size, not on its
/// header.
#[derive(Debug)]
pub struct Sparse {
    pub declared_states: u32,
    /// Each state's number in the file, ascending.
    pub numbers: Vec<u32>,
    /// The unused state that is kept. It is smaller than all the states that were left out.
    pub representative: u32,
}

/// Whether a file declares far more states than it can use.
pub fn is_sparse(header: Header) -> bool {
    header.states as usize > 2 * header.transitions as usize + 2
}

impl Lts {
    pub fn new(mut aut: Aut) -> Self {
        let sparse = is_sparse(aut.header).then(|| drop_unused_states(&mut aut));
        Self {
            sparse,
            ..Self::with_every_state(aut)
        }
    }

    /// Like `new`, but allocates memory for every state that the header declares.
    pub fn with_every_state(aut: Aut) -> Self {
        let Aut {
            header,
            sources,
            mut labels,
            mut targets,
            label_names,
        } = aut;

        let mut offsets = memory::zeroed(header.states as usize + 1);
        if is_sorted(&sources) {
            find_ends(&sources, &mut offsets[1..]);
        } else {
            [labels, targets] = sort_by_source(&sources, [&labels, &targets], &mut offsets[1..]);
        }
        Self {
            initial: header.initial,
            offsets,
            labels,
            targets,
            label_names,
            sparse: None,
        }
    }

    /// A system without states, to be filled by `add_step` and `end_state`.
    pub fn empty(label_names: Labels) -> Self {
        Self {
            initial: 0,
            offsets: vec![0],
            labels: Vec::new(),
            targets: Vec::new(),
            label_names,
            sparse: None,
        }
    }

    /// Adds a transition to the state that is being built. `end_state` completes that state.
    pub fn add_step(&mut self, label: u32, target: u32) {
        self.labels.push(label);
        self.targets.push(target);
    }

    pub fn end_state(&mut self) {
        self.offsets.push(self.targets.len() as u32);
    }

    pub fn states(&self) -> usize {
        self.offsets.len() - 1
    }

    pub fn transitions(&self) -> usize {
        self.targets.len()
    }

    pub fn number_in_file(&self, state: usize) -> u32 {
        self.sparse
            .as_ref()
            .map_or(state as u32, |sparse| sparse.numbers[state])
    }

    /// The positions of the transitions that leave `states`.
    #[inline(always)]
    pub fn span(&self, states: Range<usize>) -> Range<usize> {
        self.offsets[states.start] as usize..self.offsets[states.end] as usize
    }

    /// The (label, target) pairs of a state.
    #[inline(always)]
    pub fn steps(&self, state: usize) -> impl ExactSizeIterator<Item = (u32, u32)> + Clone {
        let span = self.span(state..state + 1);
        self.labels[span.clone()]
            .iter()
            .copied()
            .zip(self.targets[span].iter().copied())
    }
}

/// A parallel loop gives a thread at least this many items. Fewer are not worth waking it for.
pub const PARALLEL_CHUNK: usize = 1 << 16;

fn is_sorted(sources: &[u32]) -> bool {
    (0..sources.len().div_ceil(PARALLEL_CHUNK))
        .into_par_iter()
        .all(|task| {
            sources[task * PARALLEL_CHUNK..sources.len().min((task + 1) * PARALLEL_CHUNK + 1)]
                .is_sorted()
        })
}

/// Writes where each state's transitions end in the sorted `sources`.
fn find_ends(sources: &[u32], ends: &mut [u32]) {
    ends.par_chunks_mut(PARALLEL_CHUNK)
        .enumerate()
        .for_each(|(task, ends)| {
            let first = task * PARALLEL_CHUNK;
            let [start, end] = [first, first + ends.len()]
                .map(|state| sources.partition_point(|&s| (s as usize) < state));
            for (&source, position) in sources[start..end].iter().zip(start as u32..) {
                ends[source as usize - first] = position + 1;
            }
            let mut latest = start as u32;
            for end in ends {
                latest = latest.max(*end);
                *end = latest;
            }
        });
}

/// Sorts two columns by source with a counting sort, and writes where each state's transitions end.
/// Every thread scans all the sources and handles only its own states, so no two threads write to
/// the same place.
fn sort_by_source(sources: &[u32], columns: [&[u32]; 2], ends: &mut [u32]) -> [Vec<u32>; 2] {
    let share = ends
        .len()
        .div_ceil(rayon::current_num_threads())
        .max(PARALLEL_CHUNK);
    let local = |task: usize, source: u32| (source as usize).wrapping_sub(task * share);

    let totals: Vec<usize> = (ends.par_chunks_mut(share).enumerate())
        .map(|(task, counts)| {
            for &source in sources {
                if let Some(count) = counts.get_mut(local(task, source)) {
                    *count += 1;
                }
            }
            let mut total = 0;
            for count in counts {
                total += std::mem::replace(count, total);
            }
            total as usize
        })
        .collect();

    let mut sorted = columns.map(|column| memory::zeroed(column.len()));
    let mut free = sorted.each_mut().map(Vec::as_mut_slice);
    let mut parts = Vec::new();
    for total in totals {
        let start = (sources.len() - free[0].len()) as u32;
        parts.push((
            start,
            free.each_mut().map(|column| {
                column
                    .split_off_mut(..total)
                    .expect("a place for each transition")
            }),
        ));
    }
    (ends.par_chunks_mut(share).zip(parts).enumerate()).for_each(
        |(task, (next, (start, [labels, targets])))| {
            for (position, &source) in sources.iter().enumerate() {
                if let Some(next) = next.get_mut(local(task, source)) {
                    labels[*next as usize] = columns[0][position];
                    targets[*next as usize] = columns[1][position];
                    *next += 1;
                }
            }
            next.iter_mut().for_each(|end| *end += start);
        },
    );
    sorted
}

fn drop_unused_states(aut: &mut Aut) -> Sparse {
    let mut numbers = [&aut.sources[..], &aut.targets, &[aut.header.initial]].concat();
    numbers.par_sort_unstable();
    numbers.dedup();
    let representative = (0..)
        .zip(&numbers)
        .take_while(|&(state, &number)| state == number)
        .count();
    numbers.insert(representative, representative as u32);

    let renumber =
        |state: &mut u32| *state = numbers.partition_point(|number| number < state) as u32;
    aut.sources
        .par_iter_mut()
        .chain(&mut aut.targets)
        .for_each(renumber);
    renumber(&mut aut.header.initial);
    let declared_states = std::mem::replace(&mut aut.header.states, numbers.len() as u32);
    Sparse {
        declared_states,
        numbers,
        representative: representative as u32,
    }
}
