//! Builds the 55-byte message, or *candidate*, that belongs to an index.

use std::fmt;
use std::str::FromStr;

pub const PREFIX: &[u8; 12] = b"DETI coin 2 ";
/// The first 32 bits of a coin's SHA-1.
pub const SIGNATURE: u32 = 0xaad2_0250;
/// The number of values that ten base-64 digits can hold.
pub const CANDIDATES: u64 = 1 << 60;
pub const DIGIT_ZERO: u8 = b'0';
const TAG_LEN: usize = 32;

/// A candidate consists of the prefix, the padded tag, ten digits and a newline.
pub type Candidate = [u8; 55];

/// 1 to 32 printable ASCII characters, padded with spaces.
#[derive(Debug, Clone, Copy)]
pub struct Tag([u8; TAG_LEN]);

/// The values that the tenth digit of a candidate can take.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LastByte {
    /// It is a base-64 digit like the other nine, as in the judged problem.
    Digit,
    /// It takes all 256 values of a byte, as in `podium mine scan`.
    Any,
}

impl LastByte {
    /// Returns how many of the lowest bits of an index go into this byte.
    pub fn bits(self) -> u32 {
        match self {
            Self::Digit => 6,
            Self::Any => 8,
        }
    }

    pub const fn lowest(self) -> u8 {
        match self {
            Self::Digit => DIGIT_ZERO,
            Self::Any => 0,
        }
    }
}

impl Tag {
    pub fn candidate(&self, last_byte: LastByte, index: u64) -> Candidate {
        let mut bytes = [b'\n'; 55];
        bytes[..12].copy_from_slice(PREFIX);
        bytes[12..44].copy_from_slice(&self.0);
        bytes[53] = last_byte.lowest() + (index % (1 << last_byte.bits())) as u8;
        let mut rest = index >> last_byte.bits();
        for digit in bytes[44..53].iter_mut().rev() {
            *digit = DIGIT_ZERO + (rest % 64) as u8;
            rest /= 64;
        }
        bytes
    }
}

impl FromStr for Tag {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        if let Some(letter) = text.chars().find(|letter| !matches!(letter, ' '..='~')) {
            return Err(format!("a tag is printable ASCII, and {letter:?} is not"));
        }
        let len = text.len();
        if !(1..=TAG_LEN).contains(&len) {
            return Err(format!("a tag has 1 to {TAG_LEN} characters, not {len}"));
        }
        let mut padded = [b' '; TAG_LEN];
        padded[..len].copy_from_slice(text.as_bytes());
        Ok(Self(padded))
    }
}

impl fmt::Display for Tag {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(String::from_utf8_lossy(&self.0).trim_end())
    }
}
