//! Simulates the layer tile by tile, instead of storm by storm.
//!
//! A *tile* is a run of cells. In one storm, a cell affects only its two neighbours. So a tile
//! needs nothing from other tiles if it also computes a *halo*: one extra cell on each side for
//! each storm. The tile stays in the L1 cache through all its storms, threads never wait for each
//! other, and the whole layer need not be stored.

use std::collections::VecDeque;
use std::ops::{Add, Div, Range};
use std::sync::Mutex;

use fearless_simd::{Level, dispatch};
use rayon::prelude::*;

use super::input::{Particle, Scenario, Storm};
use crate::support::error::{Context, Result};
use crate::support::mutex::lock;

/// This limits the size of the halo. More storms take several passes, and the whole layer is stored
/// between them.
pub const STORMS_PER_PASS: usize = 32;
/// `Impacts::strike` gets a multiple of this many cells.
pub const LANES: usize = 16;
/// The number of cells in a tile, including its halo.
pub const TILE_CELLS: usize = 2048;
/// With fewer tiles than this for each thread, the threads take turns on the tiles.
const FEW_TILES: usize = 8;
/// A turn adds this many particles to a tile, which takes about 0.2 ms.
const TURN: usize = 1000;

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

    /// Sets each item to `value(index)`. `value` must be inlined to use vector instructions.
    pub fn fill<T: Send>(self, items: &mut [T], value: impl Fn(usize) -> T + Sync) {
        const CHUNK: usize = 1 << 13;
        let fill_chunk = |(number, chunk): (usize, &mut [T])| {
            dispatch!(Level::new(), _ => for (k, item) in chunk.iter_mut().enumerate() {
                *item = value(number * CHUNK + k);
            })
        };
        match self {
            Self::One => items.chunks_mut(CHUNK).enumerate().for_each(fill_chunk),
            Self::All => items.par_chunks_mut(CHUNK).enumerate().for_each(fill_chunk),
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
        // One tile more than there are threads lets them take turns.
        let fewest = threads.count() + usize::from(threads.count() > 1);
        let tile_count = self.size.div_ceil(widest).max(fewest);
        let width = self.size.div_ceil(tile_count);
        let mut outputs = after.chunks_mut(width);
        let tiles = (0..self.size)
            .step_by(width)
            .map(|start| (start..self.size.min(start + width), outputs.next()));
        let run_tile = |observers, (owned, output)| {
            let mut tile = self.tile(owned, output, observers);
            while self.take_turn(&mut tile) {}
            tile.observers
        };
        let merge = |mut left: Vec<O>, right: Vec<O>| {
            left.iter_mut()
                .zip(right)
                .for_each(|(left, right)| left.merge(right));
            left
        };
        if threads.count() == 1 {
            tiles.fold(blank, run_tile)
        } else if tile_count < FEW_TILES * threads.count() {
            let mut tiles = Vec::from_iter(
                tiles.map(|(owned, output)| self.tile(owned, output, blank.clone())),
            );
            self.run_in_turns(&mut tiles);
            tiles
                .into_iter()
                .map(|tile| tile.observers)
                .fold(blank, merge)
        } else {
            Vec::from_iter(tiles)
                .into_par_iter()
                .with_max_len(tile_count.div_ceil(64 * threads.count()))
                .fold(|| blank.clone(), run_tile)
                .reduce(|| blank.clone(), merge)
        }
    }

    /// Cores differ in speed, so a thread that kept its tile could make all others wait. Instead
    /// every tile passes through fast and slow threads, and all end at about the same time.
    fn run_in_turns<O: Observer<I::Cell>>(&self, tiles: &mut [Tile<I::Cell, O>]) {
        let waiting = Mutex::new(VecDeque::from_iter(tiles));
        let exchange = |unfinished| {
            let mut waiting = lock(&waiting);
            waiting.extend(unfinished);
            waiting.pop_front()
        };
        rayon::broadcast(|_| {
            let mut unfinished = None;
            while let Some(tile) = exchange(unfinished) {
                unfinished = self.take_turn(tile).then_some(tile);
            }
        });
    }

    fn tile<'a, O>(
        &self,
        owned: Range<usize>,
        output: Option<&'a mut [I::Cell]>,
        observers: Vec<O>,
    ) -> Tile<'a, I::Cell, O> {
        Tile {
            owned,
            output,
            observers,
            storm: 0,
            particle: 0,
            buffers: [Aligned([I::Cell::default(); TILE_CELLS]); 2],
        }
    }

    /// Adds the next particles of a storm to a tile, and after the last of them ends that storm.
    /// Returns whether the tile needs more turns.
    fn take_turn<O: Observer<I::Cell>>(&self, tile: &mut Tile<I::Cell, O>) -> bool {
        let owned = &tile.owned;
        let widen = |by: usize| owned.start.saturating_sub(by)..self.size.min(owned.end + by);
        let (window, observed) = (widen(halo(self.storms.len())), widen(1));
        let local = |cells: &Range<usize>| cells.start - window.start..cells.end - window.start;
        let length = window.len();

        let [Aligned(even), Aligned(odd)] = &mut tile.buffers;
        let (cells, relaxed) = match tile.storm % 2 {
            0 => (even, odd),
            _ => (odd, even),
        };
        if (tile.storm, tile.particle) == (0, 0) && !self.before.is_empty() {
            cells[..length].copy_from_slice(&self.before[window.clone()]);
        }
        let rest = &self.storms[tile.storm][tile.particle..];
        self.impacts.strike(
            &rest[..rest.len().min(TURN)],
            window.start,
            &mut cells[..length.next_multiple_of(LANES)],
        );
        if rest.len() > TURN {
            tile.particle += TURN;
            return true;
        }

        dispatch!(Level::new(), _ => relax(&cells[..length], &mut relaxed[..length]));
        tile.observers[tile.storm].see(observed.start, &relaxed[local(&observed)]);
        (tile.storm, tile.particle) = (tile.storm + 1, 0);
        let is_unfinished = tile.storm < self.storms.len();
        if !is_unfinished && let Some(output) = &mut tile.output {
            output.copy_from_slice(&relaxed[local(owned)]);
        }
        is_unfinished
    }
}

/// A tile on its way through a pass.
struct Tile<'a, C, O> {
    /// The positions of its cells, without the halo.
    owned: Range<usize>,
    output: Option<&'a mut [C]>,
    observers: Vec<O>,
    /// The storm that it has reached, and the next particle of that storm.
    storm: usize,
    particle: usize,
    /// The two take turns to hold the cells, because each relaxation copies them.
    buffers: [Aligned<[C; TILE_CELLS]>; 2],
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
