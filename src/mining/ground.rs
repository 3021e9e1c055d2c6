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
const PLOT_BITS: u32 = 22;
const PLOTS: u64 = 1 << PLOT_BITS;

/// Every index that has a candidate.
pub fn everything(last_byte: LastByte) -> u64 {
    1 << (54 + last_byte.bits())
}

pub fn claim_plot(vault: &Vault, last_byte: LastByte) -> Result<Span> {
    let _lock = vault.lock()?;
    let ledger = vault.real_path()?.with_added_extension("next");
    // A random start keeps vaults that share a tag, but not this file, out of each other's way.
    let plot = read_next(&ledger).unwrap_or_else(|| RandomState::new().hash_one(()) % PLOTS);
    files::write(&ledger, |file| writeln!(file, "{}", (plot + 1) % PLOTS))?;
    let len = everything(last_byte) / PLOTS;
    let first = plot * len;
    Ok(Span { first, len })
}

fn read_next(ledger: &Path) -> Option<u64> {
    if !ledger.is_file() {
        return None;
    }
    let number = text::read(ledger, 64).map(|text| text.trim().parse().ok());
    let plot = number.ok().flatten().filter(|&plot| plot < PLOTS);
    if plot.is_none() {
        let ledger = ledger.display();
        warn(format_args!(
            "{ledger} is damaged; going on from a random place"
        ));
    }
    plot
}
