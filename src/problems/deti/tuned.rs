//! The fastest variant for one thread. Each SIMD lane hashes one candidate. A whole row of a matrix
//! shares rounds 0 to 12, no message schedule is computed (see matrix.rs), and only the first word
//! of the digest is finished.

use fearless_simd::{Level, dispatch, prelude::*};

use super::candidate::SIGNATURE;
use super::input::CoinQuery;
use super::matrix::{self, CandidateMatrix, Join, Row, SIDE};
use super::seq::{CONSTANTS, INITIAL};
use crate::problems::search::{Hits, Search, Span, Tally};
use crate::support::error::Result;

/// Each round waits for the previous one, so two vectors are hashed together to keep the core busy.
/// More would not fit in AVX2's registers.
const VECTORS: usize = 2;

type States<S> = [[<S as Simd>::u32s; 5]; VECTORS];

pub fn run(query: &CoinQuery, search: Search) -> Result<Tally> {
    search.on_one_thread(matrix::tile_len(query), |span, hits| {
        search_on(Level::new(), query, span, hits);
    })
}

pub fn search_on(level: Level, query: &CoinQuery, span: Span, hits: &mut Hits) {
    dispatch!(level, simd => search_span(simd, query, span, hits));
}

#[inline(always)]
fn search_span<S: Simd>(simd: S, query: &CoinQuery, span: Span, hits: &mut Hits) {
    let mut matrix = CandidateMatrix::BLANK;
    for corner in matrix::corners(query, span) {
        matrix.move_to(query, corner);
        for number in 0..SIDE {
            let row_start = corner + number as u64 * matrix::row_stride(query);
            if row_start > span.last() || row_start + SIDE as u64 <= span.first {
                continue;
            }
            let mut columns = matching_columns(simd, &matrix, &matrix.row(number), query.mask());
            while columns != 0 {
                let index = row_start + u64::from(columns.trailing_zeros());
                if span.contains(index) {
                    hits.push(index);
                }
                columns &= columns - 1;
            }
        }
    }
}

/// Returns one bit for each column of the row. The bit is set for a hit.
#[inline(always)]
fn matching_columns<S: Simd>(simd: S, matrix: &CandidateMatrix, row: &Row, mask: u32) -> u64 {
    let lanes = S::u32s::LEN;
    let mut matching = 0;
    for column in (0..SIDE).step_by(VECTORS * lanes) {
        let mut states = [[S::u32s::splat(simd, 0); 5]; VECTORS];
        for state in &mut states {
            for (vector, &word) in state.iter_mut().zip(&row.state) {
                *vector = S::u32s::splat(simd, word);
            }
        }
        macro_rules! rounds {
            ($($t:literal)*) => { $(round::<S, $t>(simd, &mut states, matrix, row, column);)* };
        }
        rounds!(13 14 15 16 17 18 19);
        rounds!(20 21 22 23 24 25 26 27 28 29 30 31 32 33 34 35 36 37 38 39);
        rounds!(40 41 42 43 44 45 46 47 48 49 50 51 52 53 54 55 56 57 58 59);
        rounds!(60 61 62 63 64 65 66 67 68 69 70 71 72 73 74 75 76 77 78 79);
        for (vector, [a, ..]) in states.into_iter().enumerate() {
            let hit = ((a + INITIAL[0]) & mask).simd_eq(SIGNATURE & mask);
            matching |= hit.to_bitmask() << (column + vector * lanes);
        }
    }
    matching
}

/// Runs round `T` for the candidates from `column` on. Every `match` is resolved at compile time.
#[inline(always)]
fn round<S: Simd, const T: usize>(
    simd: S,
    states: &mut States<S>,
    matrix: &CandidateMatrix,
    row: &Row,
    column: usize,
) {
    let lanes = S::u32s::LEN;
    let of_row = S::u32s::splat(simd, row.words[T]);
    for (vector, state) in states.iter_mut().enumerate() {
        let parts = &matrix.columns[T][column + vector * lanes..][..lanes];
        let of_column = S::u32s::from_slice(simd, parts);
        let word_and_constant = match const { matrix::join(T) } {
            Join::Row => of_row,
            Join::Column => of_column,
            Join::Add => of_row + of_column,
            Join::Xor => (of_row ^ of_column) + CONSTANTS[T / 20],
        };
        let [a, b, c, d, e] = *state;
        let mixed = match T / 20 {
            0 => d ^ (b & (c ^ d)),
            2 => (b & c) | (d & (b | c)),
            _ => b ^ c ^ d,
        };
        let sum = ((a << 5) | (a >> 27)) + (mixed + (e + word_and_constant));
        *state = [sum, a, (b << 30) | (b >> 2), c, d];
    }
}
