//! Generates job files on which a search that skips candidates gives a wrong answer.

use std::io::Write;
use std::path::Path;

use clap::{Args, value_parser};

use super::candidate::{CANDIDATES, LastByte, Tag};
use super::input::CoinQuery;
use super::rayon;
use crate::problems::Argument;
use crate::problems::search::{Search, Span};
use crate::support::error::{Error, Result};
use crate::support::files;
use crate::support::random::Random;

const FILE_NAME: &str = "job.txt";
const MAX_ATTEMPTS: u64 = 1 << 50;
/// At a multiple of this index the six lowest digits roll over, which changes every message word
/// that holds digits.
const CARRY: u64 = 1 << 36;

#[derive(Args)]
pub struct GenOptions {
    /// The number of candidates to try. A few are added so that the first and the last are hits
    #[arg(long, default_value_t = 10_000_000, value_parser = value_parser!(u64).range(1..=MAX_ATTEMPTS))]
    pub(super) attempts: u64,
    /// The number of bits of the signature that a hit must match
    #[arg(long, default_value_t = 12, value_parser = value_parser!(u32).range(1..=32))]
    pub(super) bits: u32,
    /// The tag [default: a random one]
    #[arg(long, allow_hyphen_values = true)]
    pub(super) tag: Option<Tag>,
}

pub fn write(options: &GenOptions, seed: u64, folder: &Path) -> Result<Vec<Argument>> {
    let query = options.draw(seed)?;
    files::write(&folder.join(FILE_NAME), |file| write!(file, "{query}"))?;
    Ok(vec![Argument::Input(FILE_NAME.into())])
}

impl GenOptions {
    pub(super) fn draw(&self, seed: u64) -> Result<CoinQuery> {
        let mut random = Random::new(seed);
        let margin = 2 * MAX_ATTEMPTS;
        let carry = (margin + random.below(CANDIDATES - 2 * margin)) / CARRY * CARRY;
        let first = carry - self.attempts / 4 - random.below(self.attempts / 2);
        let mut query = CoinQuery {
            tag: self.tag.map_or_else(|| random_tag(&mut random), Ok)?,
            last_byte: LastByte::Digit,
            range: Span {
                first,
                len: self.attempts,
            },
            bits: self.bits,
        };
        // Move both ends to hits. With fewer than 8 expected hits, that would cost more than the
        // search itself.
        if self.attempts >> self.bits >= 8 {
            let first = next_hit(&query, first)?;
            let len = next_hit(&query, first + self.attempts - 1)? - first + 1;
            query.range = Span { first, len };
        }
        Ok(query)
    }
}

fn random_tag(random: &mut Random) -> Result<Tag> {
    let len = random.within(16..=32);
    let mut letter = || char::from(random.within(b'!'.into()..=b'~'.into()) as u8);
    let text: String = (0..len).map(|_| letter()).collect();
    text.parse().map_err(Error::failure)
}

/// The first hit at or after `first`.
fn next_hit(query: &CoinQuery, mut first: u64) -> Result<u64> {
    let len = 1 << query.bits.min(26);
    loop {
        if let Some(hit) = rayon::run(query, Search::silent(Span { first, len }))?.first {
            return Ok(hit);
        }
        first += len;
    }
}
