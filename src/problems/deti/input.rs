//! Reads and writes the job file, which says what to search.

use std::fmt;
use std::path::Path;

use super::candidate::{CANDIDATES, Candidate, LastByte, SIGNATURE, Tag};
use crate::problems::search::{JobFile, Span, Value};
use crate::support::error::Result;

pub const KEYS: &[&str] = &["tag", "start", "attempts", "bits"];

/// Says which candidates to try, and which of them are hits.
#[derive(Debug, Clone, Copy)]
pub struct CoinQuery {
    pub tag: Tag,
    pub last_byte: LastByte,
    pub range: Span,
    /// How many of the signature's bits a hit must match, from 1 to 32.
    pub bits: u32,
}

impl CoinQuery {
    pub fn read(path: &Path) -> Result<Self> {
        Self::from_file(&JobFile::read(path, KEYS)?)
    }

    pub(super) fn from_file(file: &JobFile) -> Result<Self> {
        let whole_line = |value: Value| value.text.parse().map_err(|cause| value.error(cause));
        let tag = whole_line(file.value("tag")?)?;
        let first = file.number("start", 0..=CANDIDATES)?;
        let len = file.number("attempts", 0..=CANDIDATES)?;
        if first + len > CANDIDATES {
            return Err(file.value("attempts")?.error(format_args!(
                "start + attempts is {}, past the limit of 2^60 = {CANDIDATES}",
                first + len
            )));
        }
        Ok(Self {
            tag,
            last_byte: LastByte::Digit,
            range: Span { first, len },
            bits: file.number("bits", 1..=32)? as u32,
        })
    }

    pub fn candidate(&self, index: u64) -> Candidate {
        self.tag.candidate(self.last_byte, index)
    }

    /// Returns a mask of the bits that must match in the first word of a digest.
    pub(super) fn mask(&self) -> u32 {
        u32::MAX << (32 - self.bits)
    }

    pub(super) fn is_hit(&self, first_word: u32) -> bool {
        (first_word ^ SIGNATURE) & self.mask() == 0
    }
}

/// Writes the text of a job file.
impl fmt::Display for CoinQuery {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Span { first, len } = self.range;
        writeln!(out, "tag {}\nstart {first}", self.tag)?;
        writeln!(out, "attempts {len}\nbits {}", self.bits)
    }
}
