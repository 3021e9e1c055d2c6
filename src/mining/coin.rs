//! Verifies coins with the `sha1` crate, which shares no code with the variants.

use std::fmt;

use sha1::{Digest, Sha1};

use crate::problems::deti::{Candidate, PREFIX, SIGNATURE};

/// A record has only two digits for the value.
const MAX_VALUE: u32 = 99;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Coin {
    bytes: Candidate,
    value: u8,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum NotACoin {
    #[error("the coin does not start with `DETI coin 2 `")]
    Prefix,
    #[error("the coin must end with its only newline")]
    Newline,
    #[error("the coin's SHA-1 starts with {0:08x}, not {SIGNATURE:08x}")]
    Digest(u32),
}

impl Coin {
    pub fn verify(bytes: Candidate) -> Result<Self, NotACoin> {
        if !bytes.starts_with(PREFIX) {
            return Err(NotACoin::Prefix);
        }
        if memchr::memchr(b'\n', &bytes) != Some(bytes.len() - 1) {
            return Err(NotACoin::Newline);
        }
        let value = value_of(Sha1::digest(bytes).into())?;
        Ok(Self { bytes, value })
    }

    /// The number of zero bits that follow the signature.
    pub fn value(&self) -> u8 {
        self.value
    }

    /// Returns the 59 bytes that stand for this coin in a vault.
    pub fn record(&self) -> Vec<u8> {
        [format!("V{:02}:", self.value).as_bytes(), &self.bytes].concat()
    }
}

fn value_of([a, b, c, d, rest @ ..]: [u8; 20]) -> Result<u8, NotACoin> {
    match u32::from_be_bytes([a, b, c, d]) {
        SIGNATURE => Ok(u128::from_be_bytes(rest).leading_zeros().min(MAX_VALUE) as u8),
        other => Err(NotACoin::Digest(other)),
    }
}

/// Shows the record, with escapes for the bytes that are not plain text.
impl fmt::Display for Coin {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}", self.record().escape_ascii())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_value_counts_zero_bits_across_words_and_stops_at_99() {
        for (zeros, value) in [(0, 0), (31, 31), (32, 32), (70, 70), (99, 99), (127, 99)] {
            let rest = u128::MAX >> zeros;
            let digest = [&SIGNATURE.to_be_bytes()[..], &rest.to_be_bytes()].concat();
            assert_eq!(value_of(digest.try_into().unwrap()), Ok(value));
        }
    }
}
