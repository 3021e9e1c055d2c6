//! A partition of the states into blocks, with a list of the blocks that still have to be used as
//! splitters. A split takes time in proportion to the number of marked states.
//!
//! Marked states move to a new block, which has a new list. They also stay in their old list until
//! that list is next read. So a split writes one word for each marked state and touches no other
//! state, and every list stays in memory order.

use std::cmp::Reverse;
use std::mem::{replace, take};
use std::ops::Range;

use crate::problems::memory::{self, ahead, prefetch};

const NONE: u32 = u32::MAX;
/// The lists are rebuilt when they hold this many entries for each state.
const ENTRIES_PER_STATE: usize = 3;

pub struct Blocks {
    block_of: Vec<u32>,
    blocks: Vec<Block>,
    lists: Vec<u32>,
    /// The blocks that still have to be used as splitters. The newest is used first, because it is
    /// still in the cache.
    pending: Vec<u32>,
    marked: Vec<u32>,
    with_marks: Vec<u32>,
}

#[derive(Clone, Copy)]
struct Block {
    /// `lists[start..end]` holds the block's states, and some states that have left the block.
    start: u32,
    end: u32,
    size: u32,
    /// The number of marked states. During a split, this holds the block that they move to.
    marks: u32,
    /// The block's position in `pending`, or [`NONE`].
    turn: u32,
}

impl Block {
    fn new(start: u32, size: u32) -> Self {
        Self {
            start,
            end: start,
            size,
            marks: 0,
            turn: NONE,
        }
    }

    fn list(&self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

impl Blocks {
    /// Makes a block of each class. Class numbers are below the number of states.
    pub fn new(mut class: Vec<u32>) -> Self {
        let states = class.len();
        let mut blocks = memory::with_capacity(states);
        // Holds each class's block number plus one, or 0 while the class has no block.
        let mut numbers: Vec<u32> = memory::zeroed(states);
        for class in &mut class {
            let number = &mut numbers[*class as usize];
            if *number == 0 {
                blocks.push(Block::new(0, 0));
                *number = blocks.len() as u32;
            }
            *class = *number - 1;
            blocks[*class as usize].size += 1;
        }

        // Large blocks are used last, because earlier splits may make them much smaller.
        let mut pending: Vec<u32> = (0..blocks.len() as u32).collect();
        pending.sort_unstable_by_key(|&block| Reverse(blocks[block as usize].size));
        for (&block, turn) in pending.iter().zip(0..) {
            blocks[block as usize].turn = turn;
        }
        let mut partition = Self {
            block_of: class,
            blocks,
            lists: memory::with_capacity(room(states)),
            pending,
            marked: Vec::new(),
            with_marks: Vec::new(),
        };
        partition.rewrite_lists();
        partition
    }

    pub fn into_classes(self) -> Vec<u32> {
        self.block_of
    }

    pub fn is_alone(&self, state: usize) -> bool {
        self.blocks[self.block_of[state] as usize].size == 1
    }

    /// Returns the next block to use as a splitter, or `None` if no block can split any more.
    #[inline(always)]
    pub fn next_splitter(&mut self) -> Option<u32> {
        let can_split = self.blocks.len() < self.block_of.len();
        let number = self.pending.pop().filter(|_| can_split)?;
        let block = &mut self.blocks[number as usize];
        block.turn = NONE;
        let list = &mut self.lists[block.list()];
        if list.len() > block.size as usize {
            let mut kept = 0;
            for index in 0..list.len() {
                if let Some([_, far]) = ahead(list, index) {
                    prefetch(&self.block_of, far as usize);
                }
                let state = list[index];
                list[kept] = state;
                kept += usize::from(self.block_of[state as usize] == number);
            }
            block.end = block.start + block.size;
        }
        Some(number)
    }

    /// The states of the block that `next_splitter` has just returned.
    #[inline(always)]
    pub fn members(&self, splitter: u32) -> &[u32] {
        &self.lists[self.blocks[splitter as usize].list()]
    }

    /// Prefetches the memory that `mark(state)` will read.
    #[inline(always)]
    pub fn prefetch(&self, state: u32) {
        prefetch(&self.block_of, state as usize);
    }

    /// Marks a state that is not marked yet.
    #[inline(always)]
    pub fn mark(&mut self, state: u32) {
        let number = self.block_of[state as usize];
        let block = &mut self.blocks[number as usize];
        if block.size > 1 {
            if block.marks == 0 {
                self.with_marks.push(number);
            }
            block.marks += 1;
            self.marked.push(state);
        }
    }

    /// Separates the marked states from the unmarked ones in every block, and clears the marks.
    #[inline(always)]
    pub fn split(&mut self) {
        if self.lists.len() + self.marked.len() > room(self.block_of.len()) {
            self.rewrite_lists();
        }
        let known = self.blocks.len();
        for index in 0..self.with_marks.len() {
            self.add_block_for_marks(self.with_marks[index]);
        }
        if self.blocks.len() > known {
            for (index, &state) in self.marked.iter().enumerate() {
                if let Some([_, far]) = ahead(&self.marked, index) {
                    prefetch(&self.block_of, far as usize);
                }
                let number = &mut self.block_of[state as usize];
                let new = self.blocks[*number as usize].marks;
                if new != 0 {
                    *number = new;
                    let end = &mut self.blocks[new as usize].end;
                    self.lists[*end as usize] = state;
                    *end += 1;
                }
            }
            for &old in &self.with_marks {
                self.blocks[old as usize].marks = 0;
            }
        }
        self.with_marks.clear();
        self.marked.clear();
    }

    /// Makes a new block for the marked states of `old`. The smaller part becomes the next
    /// splitter. If `old` was pending, the larger part takes its place in `pending`.
    #[inline(always)]
    fn add_block_for_marks(&mut self, old: u32) {
        let new = self.blocks.len() as u32;
        let block = &mut self.blocks[old as usize];
        let size = take(&mut block.marks);
        if size == block.size {
            return;
        }
        block.size -= size;
        block.marks = new;
        let mut part = Block::new(self.lists.len() as u32, size);
        let next_turn = self.pending.len() as u32;
        if size <= block.size {
            part.turn = next_turn;
            self.pending.push(new);
        } else {
            part.turn = replace(&mut block.turn, next_turn);
            if let Some(waiting) = self.pending.get_mut(part.turn as usize) {
                *waiting = new;
            }
            self.pending.push(old);
        }
        self.lists.resize(self.lists.len() + size as usize, 0);
        self.blocks.push(part);
    }

    #[cold]
    fn rewrite_lists(&mut self) {
        let mut start = 0;
        for block in &mut self.blocks {
            (block.start, block.end) = (start, start);
            start += block.size;
        }
        self.lists.resize(self.block_of.len(), 0);
        for (state, &number) in self.block_of.iter().enumerate() {
            if let Some([_, far]) = ahead(&self.block_of, state) {
                prefetch(&self.blocks, far as usize);
            }
            let end = &mut self.blocks[number as usize].end;
            self.lists[*end as usize] = state as u32;
            *end += 1;
        }
    }
}

/// Returns the capacity of `lists`. It is at least twice `states`, because `states` is below 2^31.
fn room(states: usize) -> usize {
    (ENTRIES_PER_STATE * states).min(u32::MAX as usize)
}
