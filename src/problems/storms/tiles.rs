//! Simulates the layer tile by tile, instead of storm by storm.
//!
//! A *tile* is a run of cells. In one storm, a cell affects only its two neighbours. So a tile
//! needs nothing from other tiles if it also computes a *halo*: one extra cell on each side for
//! each storm. The tile stays in the L1 cache through all its storms, threads never wait for each
//! other, and the whole layer need not be stored.

use std::ops::{Add, Div, Range};

use fearless_simd::{Level, dispatch};
use rayon::prelude::*;

use super::input::{Particle, Scenario, Storm};
use crate::support::error::{Context, Result};

/// This limits the size of the halo. More storms take several passes, and the whole layer is stored
/// between them.
pub const STORMS_PER_PASS: usize = 32;
/// `Impacts::strike` gets a multiple of this many cells.
pub const LANES: usize = 16;
/// The number of cells in a tile, including its halo.
const TILE_CELLS: usize = 2048;

pub trait Cell:
    Copy
    + Default
    + PartialOrd
    + Add<Output = Self>
    + Div<Output = Self>
    + From<u8>
    + Into<f64>
    + Send
    + Sync
{
}
impl Cell for f32 {}
impl Cell for f64 {}

/// Computes the impacts of particles, which is step 1 of a storm.
pub trait Impacts: Sync {
    type Cell: Cell;
    /// Adds the particles, in order, to the cells from position `first` on.
    fn strike(&self, particles: &[Particle], first: usize, cells: &mut [Self::Cell]);
}

/// Collects a result, such as the highest peak, from the layer after one storm.
pub trait Observer<C>: Clone + Send + Sync {
    /// Receives the cells from position `first` on. The slices of neighbouring tiles overlap, so
    /// that every interior cell is seen once with both its neighbours.
    fn see(&mut self, first: usize, cells: &[C]);
    /// Adds the result of an observer that saw cells further to the right.
    fn merge(&mut self, right: Self);
}

#[derive(Clone, Copy, PartialEq)]
pub enum Threads {
    One,
    All,
}

impl Threads {
    pub fn count(self) -> usize {
        match self {
            Self::One => 1,
            Self::All => rayon::current_num_threads(),
        }
    }
}

/// Returns the width of the halo: one cell for each storm, and one more to compare a peak with its
/// neighbours.
pub fn halo(storms: usize) -> usize {
    storms + 1
}

pub fn zeroed_layer<C: Cell>(size: usize) -> Result<Vec<C>> {
    let mut layer = Vec::new();
    layer
        .try_reserve_exact(size)
        .cannot(format_args!("hold {size} cells in memory"))?;
    layer.resize(size, C::default());
    Ok(layer)
}

/// Runs all storms. Returns one observer for each storm, made by `observer(storm)`, which has seen
/// the layer after that storm.
pub fn simulate<I: Impacts, O: Observer<I::Cell>>(
    scenario: &Scenario,
    impacts: &I,
    threads: Threads,
    observer: impl Fn(usize) -> O,
) -> Result<Vec<O>> {
    let mut seen = Vec::with_capacity(scenario.storms.len());
    let (mut before, mut after) = (Vec::new(), Vec::new());
    for storms in scenario.storms.chunks(STORMS_PER_PASS) {
        let indices = seen.len()..seen.len() + storms.len();
        if indices.end == scenario.storms.len() {
            after = Vec::new();
        } else if after.is_empty() {
            after = zeroed_layer(scenario.size)?;
        }
        let pass = Pass {
            size: scenario.size,
            storms,
            impacts,
            before: &before,
        };
        seen.extend(pass.run(threads, &mut after, indices.map(&observer).collect()));
        std::mem::swap(&mut before, &mut after);
    }
    Ok(seen)
}

struct Pass<'a, I: Impacts> {
    size: usize,
    storms: &'a [Storm],
    impacts: &'a I,
    /// The layer before this pass. It is empty in the first pass, where every cell starts at zero.
    before: &'a [I::Cell],
}

impl<I: Impacts> Pass<'_, I> {
    /// Writes the resulting layer to `after`. In the last pass `after` is empty, and nothing is
    /// written.
    fn run<O: Observer<I::Cell>>(
        &self,
        threads: Threads,
        after: &mut [I::Cell],
        blank: Vec<O>,
    ) -> Vec<O> {
        let widest = TILE_CELLS - 2 * halo(self.storms.len());
        let tile_count = self.size.div_ceil(widest).next_multiple_of(threads.count());
        let width = self.size.div_ceil(tile_count);
        let mut outputs = after.chunks_mut(width);
        let tiles = (0..self.size)
            .step_by(width)
            .map(|start| (start..self.size.min(start + width), outputs.next()));
        let run_tile = |mut observers: Vec<O>, (owned, output)| {
            self.run_tile(owned, output, &mut observers);
            observers
        };
        if threads == Threads::One {
            return tiles.fold(blank, run_tile);
        }
        let merge = |mut left: Vec<O>, right: Vec<O>| {
            left.iter_mut()
                .zip(right)
                .for_each(|(left, right)| left.merge(right));
            left
        };
        Vec::from_iter(tiles)
            .into_par_iter()
            .with_max_len(tile_count.div_ceil(64 * threads.count()))
            .fold(|| blank.clone(), run_tile)
            .reduce(|| blank.clone(), merge)
    }

    fn run_tile<O: Observer<I::Cell>>(
        &self,
        owned: Range<usize>,
        output: Option<&mut [I::Cell]>,
        observers: &mut [O],
    ) {
        let widen = |by: usize| owned.start.saturating_sub(by)..self.size.min(owned.end + by);
        let (window, observed) = (widen(halo(self.storms.len())), widen(1));
        let local = |cells: &Range<usize>| cells.start - window.start..cells.end - window.start;
        let length = window.len();

        let mut buffers = [Aligned([I::Cell::default(); TILE_CELLS]); 2];
        let [Aligned(cells), Aligned(spare)] = &mut buffers;
        let (mut cells, mut spare) = (cells, spare);
        if !self.before.is_empty() {
            cells[..length].copy_from_slice(&self.before[window.clone()]);
        }
        for (storm, observer) in self.storms.iter().zip(observers) {
            self.impacts.strike(
                storm,
                window.start,
                &mut cells[..length.next_multiple_of(LANES)],
            );
            dispatch!(Level::new(), _ => relax(&cells[..length], &mut spare[..length]));
            std::mem::swap(&mut cells, &mut spare);
            observer.see(observed.start, &cells[local(&observed)]);
        }
        if let Some(output) = output {
            output.copy_from_slice(&cells[local(&owned)]);
        }
    }
}

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Aligned<T>(T);

/// Computes the relaxation, which is step 2 of a storm. The two end cells keep their values. That
/// is correct at the ends of the layer, and elsewhere it affects only the halo.
#[inline(always)]
fn relax<C: Cell>(old: &[C], new: &mut [C]) {
    let last = old.len() - 1;
    (new[0], new[last]) = (old[0], old[last]);
    for (cell, near) in new[1..].iter_mut().zip(old.windows(3)) {
        *cell = (near[0] + near[1] + near[2]) / C::from(3);
    }
}
