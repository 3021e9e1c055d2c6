//! Where a miner searches. The candidates are divided into plots, and a file beside the vault
//! names the next free one. A miner claims a plot before it searches any of it, so neither a
//! restart nor a second miner comes back to it, however the first one ends.

use std::hash::{BuildHasher, RandomState};
use std::io::Write;
use std::path::Path;

use super::vault::Vault;
use crate::problems::deti::LastByte;
use crate::problems::search::Span;
use crate::support::error::Result;
use crate::support::output::warn;
use crate::support::{files, text};

/// The first nine digits hold 54 bits. A plot fixes this many of them, whatever the last byte is.
const RANGE_BITS: u32 = 22;
const RANGES: u64 = 1 << RANGE_BITS;

/// Every index that has a candidate.
pub fn candidate_count(last_byte: LastByte) -> u64 {
    1 << (54 + last_byte.bits())
}

pub fn reserve_next(vault: &Vault, last_byte: LastByte) -> Result<Span> {
    let _lock = vault.lock()?;
    let next_file = vault.real_path()?.with_added_extension("next");
    // A random start keeps vaults that share a tag, but not this file, out of each other's way.
    let range = read_next(&next_file).unwrap_or_else(|| RandomState::new().hash_one(()) % RANGES);
    files::write(&next_file, |file| {
        writeln!(file, "{}", (range + 1) % RANGES)
    })?;
    let len = candidate_count(last_byte) / RANGES;
    let first = range * len;
    Ok(Span { first, len })
}

fn read_next(next_file: &Path) -> Option<u64> {
    if !next_file.is_file() {
        return None;
    }
    let number = text::read(next_file, 64).map(|text| text.trim().parse().ok());
    let range = number.ok().flatten().filter(|&range| range < RANGES);
    if range.is_none() {
        let next_file = next_file.display();
        warn(format_args!(
            "{next_file} is damaged; going on from a random place"
        ));
    }
    range
}
