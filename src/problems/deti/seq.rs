//! The reference: SHA-1 as FIPS 180-4 gives it, on one candidate after another.

use super::candidate::Candidate;
use super::input::CoinQuery;
use crate::problems::search::{Search, Tally};
use crate::support::error::Result;

const CHUNK: u64 = 1 << 16;

/// The words a, b, c, d and e.
pub type State = [u32; 5];
/// The message schedule has one word for each of the 80 rounds.
pub type Schedule = [u32; 80];

pub const INITIAL: State = [
    0x6745_2301,
    0xefcd_ab89,
    0x98ba_dcfe,
    0x1032_5476,
    0xc3d2_e1f0,
];
/// Each constant is used for 20 rounds.
pub const CONSTANTS: [u32; 4] = [0x5a82_7999, 0x6ed9_eba1, 0x8f1b_bcdc, 0xca62_c1d6];

pub fn run(query: &CoinQuery, search: Search) -> Result<Tally> {
    search.on_one_thread(CHUNK, |span, hits| {
        let is_hit = |&index: &u64| query.is_hit(first_word(&query.candidate(index)));
        hits.extend(span.indices().filter(is_hit));
    })
}

/// The first 32 bits of the candidate's SHA-1.
pub fn first_word(candidate: &Candidate) -> u32 {
    let schedule = expand(block(candidate));
    let mut state = INITIAL;
    for stage in 0..4 {
        for &word in &schedule[20 * stage..][..20] {
            state = round(stage, state, word);
        }
    }
    state[0].wrapping_add(INITIAL[0])
}

/// Pads the candidate. With SHA-1's one bit and the length, it fills exactly one block.
pub fn block(candidate: &Candidate) -> [u32; 16] {
    let mut bytes = [0; 64];
    bytes[..55].copy_from_slice(candidate);
    bytes[55] = 0x80;
    bytes[56..].copy_from_slice(&(55 * 8u64).to_be_bytes());
    std::array::from_fn(|t| u32::from_be_bytes(bytes.as_chunks().0[t]))
}

pub const fn expand(block: [u32; 16]) -> Schedule {
    let mut w = [0; 80];
    let mut t = 0;
    while t < 80 {
        w[t] = match t {
            ..16 => block[t],
            _ => (w[t - 3] ^ w[t - 8] ^ w[t - 14] ^ w[t - 16]).rotate_left(1),
        };
        t += 1;
    }
    w
}

/// Runs one round. `stage` is the round's number divided by 20.
#[inline]
pub fn round(stage: usize, [a, b, c, d, e]: State, word: u32) -> State {
    let mixed = match stage {
        0 => (b & c) | (!b & d),
        2 => (b & c) | (b & d) | (c & d),
        _ => b ^ c ^ d,
    };
    let terms = [a.rotate_left(5), mixed, e, CONSTANTS[stage], word];
    let sum = terms.into_iter().fold(0, u32::wrapping_add);
    [sum, a, b.rotate_left(30), c, d]
}
