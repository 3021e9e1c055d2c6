//! The block number and the job file.

use std::fmt;
use std::path::Path;

use super::digest::{Digest, hex};
use super::epoch::BLOCKS_PER_EPOCH;
use crate::problems::search::{JobFile, Span, Value};
use crate::support::error::Result;
use crate::support::text::quote;

/// The last block of epoch 2047, whose DAG has 17 GiB.
pub const LAST_BLOCK: u32 = 2048 * BLOCKS_PER_EPOCH - 1;
pub const KEYS: &[&str] = &["header", "start", "attempts", "target"];

/// Says which nonces to try, and which of them are hits.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct NonceQuery {
    pub header: Digest,
    pub nonces: Span,
    /// A nonce is a hit when its score is below this.
    pub target: u64,
}

impl NonceQuery {
    pub fn read(path: &Path) -> Result<Self> {
        Self::from_file(&JobFile::read(path, KEYS)?)
    }

    pub fn from_file(file: &JobFile) -> Result<Self> {
        Ok(Self {
            header: header(file.value("header")?)?,
            nonces: Span {
                first: file.number("start", 0..=u64::MAX)?,
                len: file.number("attempts", 0..=u64::MAX)?,
            },
            target: target(file.value("target")?)?,
        })
    }
}

fn header(value: Value) -> Result<Digest> {
    let digits = hex_digits(value)?;
    if digits.len() != 64 {
        let found = digits.len();
        return Err(value.error(format_args!(
            "`header` must have 64 hex digits (32 bytes), not {found}"
        )));
    }
    // The text starts with the first byte, which is the lowest byte of its word.
    Ok(std::array::from_fn(|word| {
        (number(&digits[8 * word..][..8]) as u32).swap_bytes()
    }))
}

fn target(value: Value) -> Result<u64> {
    let digits = hex_digits(value)?;
    if digits.len() > 16 {
        let found = digits.len();
        return Err(value.error(format_args!(
            "`target` must have at most 16 hex digits (64 bits), not {found}"
        )));
    }
    Ok(number(&digits))
}

fn hex_digits(value: Value) -> Result<Vec<u32>> {
    let [Value { key, text, .. }] = value.words()?;
    let bare = text
        .strip_prefix("0x")
        .or(text.strip_prefix("0X"))
        .unwrap_or(text);
    let digits: Option<Vec<u32>> = bare.chars().map(|digit| digit.to_digit(16)).collect();
    let refuse = || {
        value.error(format_args!(
            "`{key}` must be hex digits, not {}",
            quote(text)
        ))
    };
    digits
        .filter(|digits| !digits.is_empty())
        .ok_or_else(refuse)
}

fn number(digits: &[u32]) -> u64 {
    digits
        .iter()
        .fold(0, |number, &digit| number << 4 | u64::from(digit))
}

/// Writes the text of a job file.
impl fmt::Display for NonceQuery {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(out, "header {}", hex(&self.header))?;
        writeln!(
            out,
            "start {}\nattempts {}",
            self.nonces.first, self.nonces.len
        )?;
        writeln!(out, "target {:016x}", self.target)
    }
}
