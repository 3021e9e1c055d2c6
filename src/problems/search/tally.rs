//! The answer of a search, and the collector that builds it.

use std::fmt;

use super::span::Span;
use crate::problems::{AnswerKey, Token};

/// The answer of a search. It prints as `COUNT FIRST SUM`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Tally {
    pub count: u64,
    /// The smallest hit. If the range wraps past 2^64, this may not be the first hit that was
    /// found.
    pub first: Option<u64>,
    /// The sum of the hits, modulo 2^64.
    pub sum: u64,
}

impl Tally {
    pub(super) fn plus(self, other: Self) -> Self {
        Self {
            count: self.count + other.count,
            first: self.first.into_iter().chain(other.first).min(),
            sum: self.sum.wrapping_add(other.sum),
        }
    }

    /// Returns the answer key for a search of `span` that gave this tally.
    pub fn answer_key(self, span: Span) -> AnswerKey {
        AnswerKey {
            tokens: vec![
                Token::integer("number of hits", self.count),
                Token::integer("smallest hit", self.first_as_printed()),
                Token::integer("sum of the hits", self.sum),
            ],
            work: span.len as f64,
        }
    }

    fn first_as_printed(self) -> i128 {
        self.first.map_or(-1, i128::from)
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let first = self.first_as_printed();
        write!(out, "{} {first} {}", self.count, self.sum)
    }
}

/// Collects the hits of a CPU variant. It always counts them, but stores them only if there is a
/// listener.
pub struct Hits {
    pub(super) tally: Tally,
    pub(super) list: Option<Vec<u64>>,
}

impl Hits {
    pub(super) fn gather(span: Span, listed: bool, search: impl FnOnce(Span, &mut Self)) -> Self {
        let mut hits = Self {
            tally: Tally::default(),
            list: listed.then(Vec::new),
        };
        search(span, &mut hits);
        hits
    }

    pub fn push(&mut self, index: u64) {
        self.tally = self.tally.plus(Tally {
            count: 1,
            first: Some(index),
            sum: index,
        });
        if let Some(list) = &mut self.list {
            list.push(index);
        }
    }
}

impl Extend<u64> for Hits {
    fn extend<I: IntoIterator<Item = u64>>(&mut self, indices: I) {
        indices.into_iter().for_each(|index| self.push(index));
    }
}
