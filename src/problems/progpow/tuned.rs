//! The fastest variant for one thread. It uses vector instructions.
//!
//! - The 16 lanes of a hash are the lanes of a vector. Each step of the program is decoded once for
//!   several hashes.
//! - A round knows its DAG rows before its body runs, and needs them only afterwards. So the rows
//!   are prefetched, and arrive while the body runs.
//! - Keccak runs on sixteen nonces at once, one in each vector lane.

use std::array;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u32x4, u32x16, u64x8};

use super::dag::{Dag, Row, TABLE_WORDS};
use super::digest::Digest;
use super::input::NonceQuery;
use super::keccak::{f800_side_by_side, rotate_left};
use super::mixers::{FNV_BASIS, FNV_PRIME, fnv1a};
use super::program::{Calc, Fold, LANES, Program, REGISTERS, ROUNDS, Source, WORDS_PER_LANE};
use super::seq;
use crate::problems::search::{Hits, Span};

/// A thread takes this many nonces at a time, which is less than a millisecond of work.
pub const CHUNK: u64 = 64;
/// This many nonces go through Keccak together.
pub const BATCH: usize = 16;
/// This many hashes go through the rounds together. Their registers and the table fit in the L1
/// cache.
const GROUP: usize = 4;

/// Holds one register for every lane of every hash in a group.
type Wide<S> = [u32x16<S>; GROUP];

/// Does what `array::from_fn` does, for a group. It is a macro, because a closure that is not
/// inlined cannot use the vector instructions.
macro_rules! each {
    (|$hash:ident| $value:expr) => {
        [
            {
                let $hash = 0;
                $value
            },
            {
                let $hash = 1;
                $value
            },
            {
                let $hash = 2;
                $value
            },
            {
                let $hash = 3;
                $value
            },
        ]
    };
}

pub fn search(program: &Program, dag: &Dag, query: &NonceQuery, span: Span, hits: &mut Hits) {
    for batch in span.chunks(BATCH as u64) {
        let scores = scores(program, dag, &query.header, batch.first);
        let scored = batch.indices().zip(scores);
        hits.extend(
            scored
                .filter(|&(_, score)| score < query.target)
                .map(|(nonce, _)| nonce),
        );
    }
}

/// The scores of `BATCH` nonces from `first`.
pub fn scores(program: &Program, dag: &Dag, header: &Digest, first: u64) -> [u64; BATCH] {
    let nonce = |i: usize| first.wrapping_add(i as u64);
    let seeds = f800_side_by_side(&array::from_fn(|i| seq::opening(header, nonce(i))));
    let mut condensed = [[0; LANES]; BATCH];
    for (seeds, out) in seeds.as_chunks().0.iter().zip(condensed.as_chunks_mut().0) {
        *out = dispatch!(Level::new(), simd => run_group(simd, program, dag, seeds));
    }
    let closings = array::from_fn(|i| seq::closing(&seeds[i], &seq::mix(&condensed[i])));
    f800_side_by_side(&closings).map(|last| seq::score(&last))
}

/// Steps 2 to 4 of the hash: returns each lane's condensed registers.
#[inline(always)]
fn run_group<S: Simd>(
    simd: S,
    program: &Program,
    dag: &Dag,
    seeds: &[Digest; GROUP],
) -> [[u32; LANES]; GROUP] {
    let mut r = [[u32x16::splat(simd, 0); GROUP]; REGISTERS];
    for (hash, seed) in seeds.iter().enumerate() {
        seed_registers(simd, seed, hash, &mut r);
    }

    let (body, tail) = (program.body(), program.tail());
    for round in 0..ROUNDS {
        let turn = round % LANES;
        let rows = each!(|hash| r[0][hash][turn] % dag.rows);
        for row in rows {
            dag.prefetch(row);
        }
        for step in body {
            let value = match step.source {
                Source::Table(index) => each!(|hash| look_up(simd, &dag.table, &r[index][hash])),
                Source::Arithmetic(calc, a, b) => calculate(calc, &r[a], &r[b]),
                Source::Row(_) => unreachable!("only the tail reads the row"),
            };
            r[step.destination] = fold(step.fold, &r[step.destination], &value);
        }
        let words = each!(|hash| distribute_row(simd, &dag.row(rows[hash]), turn));
        for (word, step) in tail.iter().enumerate().take(WORDS_PER_LANE) {
            let value = each!(|hash| words[hash][word]);
            r[step.destination] = fold(step.fold, &r[step.destination], &value);
        }
    }

    let mut condensed = [u32x16::splat(simd, FNV_BASIS); GROUP];
    for register in &r {
        condensed = each!(|hash| (condensed[hash] ^ register[hash]) * FNV_PRIME);
    }
    each!(|hash| condensed[hash].into())
}

/// Fills the registers of one hash from its lanes' generators: `Kiss::draw` on vectors.
#[inline(always)]
fn seed_registers<S: Simd>(simd: S, seed: &Digest, hash: usize, r: &mut [Wide<S>; REGISTERS]) {
    let lanes = u32x16::from_fn(simd, |lane| lane as u32);
    let mut z = u32x16::splat(simd, fnv1a(FNV_BASIS, seed[0]));
    let mut w = (z ^ seed[1]) * FNV_PRIME;
    let mut s = (w ^ lanes) * FNV_PRIME;
    let mut c = (s ^ lanes) * FNV_PRIME;
    for register in r {
        z = (z & 0xffff) * 36969 + (z >> 16);
        w = (w & 0xffff) * 18000 + (w >> 16);
        s ^= s << 17;
        s ^= s >> 13;
        s ^= s << 5;
        c = c * 69069 + 1_234_567;
        register[hash] = (((z << 16) + w) ^ c) + s;
    }
}

/// Returns, for each step of the tail, the word of `row` that each lane takes.
#[inline(always)]
fn distribute_row<S: Simd>(simd: S, row: &Row, turn: usize) -> [u32x16<S>; WORDS_PER_LANE] {
    let shares: &[[u32; WORDS_PER_LANE]] = row.as_chunks().0;
    let mut quarters = [u32x16::splat(simd, 0); 4];
    for (quarter, lanes) in quarters.iter_mut().enumerate() {
        let [a, b, c, d] =
            each!(|lane| u32x4::simd_from(simd, shares[(4 * quarter + lane) ^ turn]));
        *lanes = a.combine(b).combine(c.combine(d));
    }
    let (low_even, low_odd) = quarters[0].deinterleave(quarters[1]);
    let (high_even, high_odd) = quarters[2].deinterleave(quarters[3]);
    let (first, third) = low_even.deinterleave(high_even);
    let (second, fourth) = low_odd.deinterleave(high_odd);
    [first, second, third, fourth]
}

#[inline(always)]
fn look_up<S: Simd>(simd: S, table: &[u32; TABLE_WORDS], indices: &u32x16<S>) -> u32x16<S> {
    let mut words = [0; LANES];
    for lane in 0..LANES {
        words[lane] = table[indices[lane] as usize % TABLE_WORDS];
    }
    words.simd_into(simd)
}

#[inline(always)]
fn calculate<S: Simd>(calc: Calc, x: &Wide<S>, y: &Wide<S>) -> Wide<S> {
    match calc {
        Calc::Add => each!(|i| x[i] + y[i]),
        Calc::Multiply => each!(|i| x[i] * y[i]),
        Calc::MultiplyHigh => each!(|i| multiply_high(x[i], y[i])),
        Calc::Min => each!(|i| x[i].min(y[i])),
        Calc::RotateLeft => each!(|i| x[i] << (y[i] & 31) | x[i] >> ((!y[i] + 1) & 31)),
        Calc::RotateRight => each!(|i| x[i] >> (y[i] & 31) | x[i] << ((!y[i] + 1) & 31)),
        Calc::And => each!(|i| x[i] & y[i]),
        Calc::Or => each!(|i| x[i] | y[i]),
        Calc::Xor => each!(|i| x[i] ^ y[i]),
        Calc::LeadingZeros => each!(|i| leading_zeros(x[i]) + leading_zeros(y[i])),
        Calc::OneBits => each!(|i| x[i].count_ones() + y[i].count_ones()),
    }
}

#[inline(always)]
fn multiply_high<S: Simd>(x: u32x16<S>, y: u32x16<S>) -> u32x16<S> {
    let (x, y): (u64x8<S>, u64x8<S>) = (x.bitcast(), y.bitcast());
    let low = u64::from(u32::MAX);
    (((x & low) * (y & low)) >> 32 | ((x >> 32) * (y >> 32)) & !low).bitcast()
}

#[inline(always)]
fn leading_zeros<S: Simd>(mut x: u32x16<S>) -> u32x16<S> {
    for lane in 0..LANES {
        x[lane] = x[lane].leading_zeros();
    }
    x
}

#[inline(always)]
fn fold<S: Simd>(fold: Fold, x: &Wide<S>, y: &Wide<S>) -> Wide<S> {
    match fold {
        Fold::MultiplyAdd => each!(|i| x[i] * 33 + y[i]),
        Fold::XorMultiply => each!(|i| (x[i] ^ y[i]) * 33),
        Fold::RotateXor(bits) => each!(|i| rotate_left(x[i], bits) ^ y[i]),
    }
}
