//! The reference variant. It computes one hash at a time, as §8 of the statement describes.

use std::array;

use super::dag::{Dag, TABLE_WORDS};
use super::digest::Digest;
use super::input::NonceQuery;
use super::keccak::f800;
use super::mixers::{FNV_BASIS, Kiss, fnv1a};
use super::program::{LANES, Program, REGISTERS, ROUNDS, Source, WORDS_PER_LANE};
use crate::problems::search::{Hits, Span};

pub struct Hash {
    pub mix: Digest,
    /// The statement calls this hash *final*.
    pub last: Digest,
}

pub fn search(program: &Program, dag: &Dag, query: &NonceQuery, span: Span, hits: &mut Hits) {
    for nonce in span.indices() {
        if score(&hash(program, dag, &query.header, nonce).last) < query.target {
            hits.push(nonce);
        }
    }
}

pub fn hash(program: &Program, dag: &Dag, header: &Digest, nonce: u64) -> Hash {
    let seed = permuted(opening(header, nonce));

    let mut lanes: [[u32; REGISTERS]; LANES] = array::from_fn(|lane| {
        let mut kiss = Kiss::new([seed[0], seed[1], lane as u32, lane as u32]);
        array::from_fn(|_| kiss.draw())
    });

    for round in 0..ROUNDS {
        let row = dag.row(lanes[round % LANES][0] % dag.rows);
        for step in &program.steps {
            for (lane, r) in lanes.iter_mut().enumerate() {
                let value = match step.source {
                    Source::Table(index) => dag.table[r[index] as usize % TABLE_WORDS],
                    Source::Arithmetic(calc, a, b) => calc.apply(r[a], r[b]),
                    Source::Row(word) => row[WORDS_PER_LANE * ((lane ^ round) % LANES) + word],
                };
                r[step.destination] = step.fold.apply(r[step.destination], value);
            }
        }
    }

    let mix = mix(&lanes.map(|registers| registers.into_iter().fold(FNV_BASIS, fnv1a)));
    let last = permuted(closing(&seed, &mix));
    Hash { mix, last }
}

pub fn opening(header: &Digest, nonce: u64) -> [u32; 25] {
    let mut state = [0; 25];
    state[..8].copy_from_slice(header);
    state[8] = nonce as u32;
    state[9] = (nonce >> 32) as u32;
    state[10] = 0x0000_0001;
    state[18] = 0x8000_8081;
    state
}

/// Computes the mix hash from the condensed registers of each lane.
pub fn mix(condensed: &[u32; LANES]) -> Digest {
    array::from_fn(|j| fnv1a(fnv1a(FNV_BASIS, condensed[j]), condensed[j + 8]))
}

pub fn closing(seed: &Digest, mix: &Digest) -> [u32; 25] {
    let mut state = [0; 25];
    state[..8].copy_from_slice(seed);
    state[8..16].copy_from_slice(mix);
    state[17] = 0x0000_0001;
    state[24] = 0x8000_8081;
    state
}

fn permuted(mut state: [u32; 25]) -> Digest {
    f800(&mut state);
    array::from_fn(|word| state[word])
}

/// The first eight bytes of the final hash as a big-endian number.
pub fn score(last: &Digest) -> u64 {
    u64::from(last[0].swap_bytes()) << 32 | u64::from(last[1].swap_bytes())
}
