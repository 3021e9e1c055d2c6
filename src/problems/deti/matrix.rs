//! Arranges candidates in matrices of 64 × 64, whose message schedules cost almost nothing.
//!
//! SHA-1's schedule is made of XORs and rotations, so changing one byte of the message XORs a
//! fixed pattern into it, whatever the other bytes are. In a matrix, the third digit from the end
//! changes from row to row, and the last byte from column to column. The *corner* is its first
//! candidate. So:
//!
//! ```text
//! schedule(row, column) = schedule(corner) ^ ROWS[row] ^ COLUMNS[column]
//! ```
//!
//! These two digits are chosen because their patterns overlap least: in all but 15 words they
//! change different bits. There XOR equals addition, so the round's constant can be added first.

use super::candidate::{DIGIT_ZERO, LastByte};
use super::input::CoinQuery;
use super::seq::{self, CONSTANTS, INITIAL, Schedule, State};
use crate::problems::search::Span;

pub const SIDE: usize = 64;
/// The positions of the row's byte and the column's byte in the message, as (word, shift).
const ROW_BYTE: (usize, u32) = (12, 0);
const COLUMN_BYTE: (usize, u32) = (13, 16);

static ROWS: [Schedule; SIDE] = patterns(ROW_BYTE, DIGIT_ZERO);
static DIGIT_COLUMNS: ByWord = by_word(patterns(COLUMN_BYTE, LastByte::Digit.lowest()));
static BYTE_COLUMNS: ByWord = by_word(patterns(COLUMN_BYTE, LastByte::Any.lowest()));

/// These hold the bits of each word that can differ between rows, and between columns.
const ROW_BITS: Schedule = any_of(patterns(ROW_BYTE, DIGIT_ZERO));
const COLUMN_BITS: Schedule = any_of(patterns(COLUMN_BYTE, DIGIT_ZERO));

type ByWord = [[u32; SIDE]; 80];

/// Says how a round computes its word plus its constant from the row's part and the column's part.
#[derive(Clone, Copy)]
pub enum Join {
    /// `row`
    Row,
    /// `column`
    Column,
    /// `row + column`
    Add,
    /// `(row ^ column) + constant`
    Xor,
}

pub const fn join(t: usize) -> Join {
    match (ROW_BITS[t], COLUMN_BITS[t]) {
        (_, 0) => Join::Row,
        (0, _) => Join::Column,
        (row, column) if row & column == 0 => Join::Add,
        _ => Join::Xor,
    }
}

/// For each word: the bits that belong to the row's part, and the constant that is added to that
/// part.
const ROW_SHARE: (Schedule, Schedule) = {
    let (mut bits, mut constants) = ([0; 80], [0; 80]);
    let mut t = 0;
    while t < 80 {
        (bits[t], constants[t]) = match join(t) {
            Join::Row => (u32::MAX, CONSTANTS[t / 20]),
            Join::Column | Join::Add => (ROW_BITS[t], 0),
            Join::Xor => (u32::MAX, 0),
        };
        t += 1;
    }
    (bits, constants)
};

/// The columns come first, so that no vector of them straddles two cache lines.
#[repr(C, align(64))]
pub struct CandidateMatrix {
    /// For each word of the schedule, the parts of all 64 columns.
    pub columns: ByWord,
    corner: Schedule,
    /// The state of SHA-1 after the rounds that come before the row's byte.
    shared: State,
}

/// What the candidates of a row have in common.
pub struct Row {
    /// For each word of the schedule, the row's part.
    pub words: Schedule,
    /// The state of SHA-1 after round 12, which is the last round before the column's byte.
    pub state: State,
}

/// The distance in indices from one row to the next.
pub fn row_stride(query: &CoinQuery) -> u64 {
    (SIDE as u64) << query.last_byte.bits()
}

/// Returns the length of a *tile*. The indices of different matrices interleave, and a tile is the
/// shortest run of consecutive indices that holds only whole matrices. It starts at a multiple of
/// its length.
pub fn tile_len(query: &CoinQuery) -> u64 {
    SIDE as u64 * row_stride(query)
}

/// Returns the first index of each matrix in the tiles that `span` touches.
pub fn corners(query: &CoinQuery, span: Span) -> impl Iterator<Item = u64> {
    let (stride, tile_len) = (row_stride(query), tile_len(query));
    let tiles = span.first / tile_len..=span.last() / tile_len;
    tiles.flat_map(move |tile| (tile * tile_len..tile * tile_len + stride).step_by(SIDE))
}

impl CandidateMatrix {
    pub const BLANK: Self = Self {
        columns: [[0; SIDE]; 80],
        corner: [0; 80],
        shared: INITIAL,
    };

    #[inline(always)]
    pub fn move_to(&mut self, query: &CoinQuery, corner: u64) {
        self.corner = seq::expand(seq::block(&query.candidate(corner)));
        let shared_words = self.corner[..ROW_BYTE.0].iter();
        self.shared = shared_words.fold(INITIAL, |state, &word| seq::round(0, state, word));
        let patterns = match query.last_byte {
            LastByte::Digit => &DIGIT_COLUMNS,
            LastByte::Any => &BYTE_COLUMNS,
        };
        for (t, (parts, patterns)) in self.columns.iter_mut().zip(patterns).enumerate() {
            let (rest, constant) = match join(t) {
                Join::Row => continue,
                Join::Column | Join::Add => (self.corner[t] & !ROW_BITS[t], CONSTANTS[t / 20]),
                Join::Xor => (0, 0),
            };
            for (part, pattern) in parts.iter_mut().zip(patterns) {
                *part = (rest ^ pattern).wrapping_add(constant);
            }
        }
    }

    #[inline(always)]
    pub fn row(&self, row: usize) -> Row {
        let word = |t: usize| self.corner[t] ^ ROWS[row][t];
        let (bits, constants) = &ROW_SHARE;
        let mut words = [0; 80];
        for (t, part) in words.iter_mut().enumerate() {
            *part = (word(t) & bits[t]).wrapping_add(constants[t]);
        }
        let state = seq::round(0, self.shared, word(ROW_BYTE.0));
        Row { words, state }
    }
}

/// Returns what is XORed into the schedule when one byte changes from `lowest` to `lowest + i`, for
/// each `i` below 64.
const fn patterns((word, shift): (usize, u32), lowest: u8) -> [Schedule; SIDE] {
    let mut patterns = [[0; 80]; SIDE];
    let mut step = 0;
    while step < SIDE {
        let mut change = [0; 16];
        change[word] = ((lowest ^ (lowest + step as u8)) as u32) << shift;
        patterns[step] = seq::expand(change);
        step += 1;
    }
    patterns
}

const fn any_of(patterns: [Schedule; SIDE]) -> Schedule {
    let mut bits = [0; 80];
    let mut i = 0;
    while i < 80 * SIDE {
        bits[i % 80] |= patterns[i / 80][i % 80];
        i += 1;
    }
    bits
}

const fn by_word(patterns: [Schedule; SIDE]) -> ByWord {
    let mut turned = [[0; SIDE]; 80];
    let mut i = 0;
    while i < 80 * SIDE {
        turned[i % 80][i / 80] = patterns[i / 80][i % 80];
        i += 1;
    }
    turned
}
