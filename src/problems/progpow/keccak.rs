//! The Keccak functions of §2 of the statement, built on the permutations of the `keccak` crate.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u32x16};
use keccak::Keccak;

#[rustfmt::skip]
const ROTATIONS: [u32; 25] = [
    0, 1, 30, 28, 27,  4, 12, 6, 23, 20,  3, 10, 11, 25, 7,  9, 13, 15, 21, 8,  18, 2, 29, 24, 14,
];
#[rustfmt::skip]
const ROUND_CONSTANTS: [u32; 22] = [
    0x00000001, 0x00008082, 0x0000808a, 0x80008000, 0x0000808b, 0x80000001, 0x80008081, 0x00008009,
    0x0000008a, 0x00000088, 0x80008009, 0x8000000a, 0x8000808b, 0x0000008b, 0x00008089, 0x00008003,
    0x00008002, 0x00000080, 0x0000800a, 0x8000000a, 0x80008081, 0x00008080,
];

pub fn f800(state: &mut [u32; 25]) {
    Keccak::new().with_f800(|permute| permute(state));
}

pub fn k256(words: &[u32; 8]) -> [u32; 8] {
    digest(words)
}

pub fn k512(words: &[u32]) -> [u32; 16] {
    digest(words)
}

/// Computes the pre-standard Keccak hash of a message that fits in one block. The hash has `WORDS`
/// words.
fn digest<const WORDS: usize>(message: &[u32]) -> [u32; WORDS] {
    let mut state = [0; 25];
    for (cell, pair) in state.iter_mut().zip(message.chunks_exact(2)) {
        *cell = u64::from(pair[0]) | u64::from(pair[1]) << 32;
    }
    let cells_per_block = 25 - WORDS;
    state[message.len() / 2] ^= 0x01;
    state[cells_per_block - 1] ^= 0x80 << 56;
    Keccak::new().with_f1600(|permute| permute(&mut state));
    std::array::from_fn(|word| (state[word / 2] >> (word % 2 * 32)) as u32)
}

/// Applies `f800` to sixteen states, one in each vector lane, and returns the first eight words of
/// each.
pub fn f800_side_by_side(states: &[[u32; 25]; 16]) -> [[u32; 8]; 16] {
    let mut cells = std::array::from_fn(|cell| states.each_ref().map(|state| state[cell]));
    dispatch!(Level::new(), simd => permute_lanes(simd, &mut cells));
    std::array::from_fn(|lane| std::array::from_fn(|cell| cells[cell][lane]))
}

#[inline(always)]
fn permute_lanes<S: Simd>(simd: S, state: &mut [[u32; 16]; 25]) {
    let zero = u32x16::splat(simd, 0);
    let mut cells = [zero; 25];
    for (cell, lanes) in cells.iter_mut().zip(&*state) {
        *cell = (*lanes).simd_into(simd);
    }
    for constant in ROUND_CONSTANTS {
        let (mut columns, mut moved) = ([zero; 5], [zero; 25]);
        for (i, &cell) in cells.iter().enumerate() {
            columns[i % 5] ^= cell;
        }
        for x in 0..5 {
            let parity = columns[(x + 4) % 5] ^ rotate_left(columns[(x + 1) % 5], 1);
            for y in 0..5 {
                let cell = cells[x + 5 * y] ^ parity;
                moved[y + 5 * ((2 * x + 3 * y) % 5)] = rotate_left(cell, ROTATIONS[x + 5 * y]);
            }
        }
        for (cells, row) in cells.chunks_exact_mut(5).zip(moved.chunks_exact(5)) {
            for x in 0..5 {
                cells[x] = row[x] ^ (!row[(x + 1) % 5] & row[(x + 2) % 5]);
            }
        }
        cells[0] ^= constant;
    }
    for (lanes, cell) in state.iter_mut().zip(cells) {
        *lanes = cell.into();
    }
}

#[inline(always)]
pub fn rotate_left<S: Simd>(lanes: u32x16<S>, bits: u32) -> u32x16<S> {
    lanes << bits | lanes >> ((32 - bits) % 32)
}
