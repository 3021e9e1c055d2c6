//! A partition that splits in time proportional to the states marked.

use super::memory::{self, ahead, prefetch};

/// Each block's states lie side by side in `members`, the marked ones first.
pub struct Blocks {
    members: Vec<u32>,
    places: Vec<Place>,
    blocks: Vec<Block>,
    with_marks: Vec<u32>,
}

#[derive(Clone, Copy)]
struct Place {
    block: u32,
    position: u32,
}

#[derive(Clone, Copy)]
struct Block {
    start: u32,
    marked_end: u32,
    end: u32,
}

impl Blocks {
    /// Makes a block of each class. Class numbers are below the number of states.
    pub fn new(class: &[u32]) -> Self {
        let mut block_of_class: Vec<u32> = memory::zeroed(class.len());
        for &class in class {
            block_of_class[class as usize] += 1;
        }
        let mut blocks = memory::with_capacity(class.len());
        let mut start = 0;
        for entry in block_of_class.iter_mut().filter(|size| **size > 0) {
            let size = std::mem::replace(entry, blocks.len() as u32);
            blocks.push(Block {
                start,
                marked_end: start,
                end: start,
            });
            start += size;
        }

        let mut members = memory::zeroed(class.len());
        let mut places = memory::with_capacity(class.len());
        places.extend(class.iter().zip(0..).map(|(&class, state)| {
            let block = block_of_class[class as usize];
            let position = blocks[block as usize].end;
            blocks[block as usize].end += 1;
            members[position as usize] = state;
            Place { block, position }
        }));
        Self {
            members,
            places,
            blocks,
            with_marks: Vec::new(),
        }
    }

    pub fn len(&self) -> u32 {
        self.blocks.len() as u32
    }

    pub fn members(&self, block: u32) -> &[u32] {
        let Block { start, end, .. } = self.blocks[block as usize];
        &self.members[start as usize..end as usize]
    }

    pub fn block_of(&self, state: usize) -> u32 {
        self.places[state].block
    }

    /// The first step of fetching what marking `state` needs.
    #[inline(always)]
    pub fn prefetch_place(&self, state: u32) {
        prefetch(&self.places, state as usize);
    }

    /// The second step.
    #[inline(always)]
    pub fn prefetch_member(&self, state: u32) {
        prefetch(&self.members, self.places[state as usize].position as usize);
    }

    /// Marks a state that is not marked yet.
    #[inline(always)]
    pub fn mark(&mut self, state: u32) {
        let place = self.places[state as usize];
        let block = &mut self.blocks[place.block as usize];
        if block.end - block.start == 1 {
            return;
        }
        let front = block.marked_end;
        block.marked_end += 1;
        if front == block.start {
            self.with_marks.push(place.block);
        }
        if let Some([soon_displaced, _]) =
            ahead(&self.members[..block.end as usize], front as usize)
        {
            prefetch(&self.places, soon_displaced as usize);
        }
        let displaced = std::mem::replace(&mut self.members[front as usize], state);
        if displaced != state {
            self.members[place.position as usize] = displaced;
            self.places[displaced as usize].position = place.position;
            self.places[state as usize].position = front;
        }
    }

    /// Parts marked from unmarked states in every block, and clears the marks. The smaller part
    /// becomes a new block, whose number is added to `new_blocks`.
    #[inline(always)]
    pub fn split(&mut self, new_blocks: &mut Vec<u32>) {
        while let Some(old) = self.with_marks.pop() {
            let new = self.len();
            let block = &mut self.blocks[old as usize];
            let Block {
                start,
                marked_end: middle,
                end,
            } = *block;
            let part = |start, end| Block {
                start,
                marked_end: start,
                end,
            };
            let (smaller, larger) = if middle - start <= end - middle {
                (part(start, middle), part(middle, end))
            } else {
                (part(middle, end), part(start, middle))
            };
            *block = larger;
            if middle < end {
                let states = &self.members[smaller.start as usize..smaller.end as usize];
                for (index, &state) in states.iter().enumerate() {
                    if let Some([_, far]) = ahead(states, index) {
                        prefetch(&self.places, far as usize);
                    }
                    self.places[state as usize].block = new;
                }
                self.blocks.push(smaller);
                new_blocks.push(new);
            }
        }
    }
}
