//! The partition that a variant finds, and its canonical form.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use rayon::prelude::*;

use super::lts::PARALLEL_CHUNK;
use crate::problems::memory;

/// What a variant finds.
#[derive(Debug)]
pub struct Refinement {
    /// The class of each state. Any number below the number of states can name a class.
    pub class: Vec<u32>,
    pub rounds: usize,
    pub splitters: usize,
}

impl Refinement {
    /// Renames each class after its smallest state.
    pub fn normalise(&mut self) {
        let mut smallest = memory::with_capacity(self.class.len());
        smallest.par_extend(
            self.class
                .par_iter()
                .with_min_len(PARALLEL_CHUNK)
                .map(|_| AtomicU32::new(u32::MAX)),
        );
        self.class
            .par_chunks(PARALLEL_CHUNK)
            .enumerate()
            .for_each(|(task, class)| {
                for (&class, state) in class.iter().zip((task * PARALLEL_CHUNK) as u32..) {
                    let smallest = &smallest[class as usize];
                    // Most states only read the entry, so threads rarely contend for the entry of a
                    // large class.
                    if state < smallest.load(Relaxed) {
                        smallest.fetch_min(state, Relaxed);
                    }
                }
            });
        self.class
            .par_iter_mut()
            .with_min_len(PARALLEL_CHUNK)
            .for_each(|class| *class = smallest[*class as usize].load(Relaxed));
    }
}
