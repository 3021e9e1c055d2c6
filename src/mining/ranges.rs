//! Chooses where a miner searches.
//!
//! The candidates are divided into equal ranges, and the file `VAULT.next` holds the number of the
//! next free range. A miner reserves a range before it searches any of it. So no later run and no
//! other miner searches that range again, even if the first miner crashes.

use std::hash::{BuildHasher, RandomState};
use std::io::Write;
use std::path::Path;

use super::vault::Vault;
use crate::problems::deti::LastByte;
use crate::problems::search::Span;
use crate::support::error::Result;
use crate::support::output::warn;
use crate::support::{files, text};

/// The first nine digits of a candidate hold 54 bits. The highest 22 of them number the range.
const RANGE_BITS: u32 = 22;
const RANGES: u64 = 1 << RANGE_BITS;

/// Returns how many different candidates one tag has.
pub fn candidate_count(last_byte: LastByte) -> u64 {
    1 << (54 + last_byte.bits())
}

pub fn reserve_next(vault: &Vault, last_byte: LastByte) -> Result<Span> {
    let _lock = vault.lock()?;
    let next_file = vault.real_path()?.with_added_extension("next");
    // Without the file, start at random. Two vaults with the same tag then rarely overlap.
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
            "{next_file} is damaged, so mining continues at a random candidate"
        ));
    }
    range
}
