//! `podium vault`: verifies every record and changes nothing.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use super::coin::Coin;
use super::statistics::bars;
use super::vault_reader::{self, VaultLine};
use crate::support::error::{Error, Exit, Result};
use crate::support::output::{Output, warn};
use crate::support::text::printable;
use crate::support::units;

#[derive(Default)]
struct Findings {
    /// Every valid coin, with the number of the line that holds it.
    coins: HashMap<Coin, u64>,
    damaged: u64,
    repeated: u64,
    /// For each kind of irregularity: the first line that has it, and how many lines have it.
    irregularities: BTreeMap<&'static str, (u64, u64)>,
}

/// Names each damaged or repeated record, and counts the coins by value.
pub fn audit(path: &Path, out: &mut Output) -> Result<Exit> {
    let source = open_snapshot(path).map_err(|cause| Error::unreadable(path, &cause))?;
    let name = printable(&path.to_string_lossy());
    let mut findings = Findings::default();
    vault_reader::read(path, source, |line| {
        let mut faults = findings.add_line(&line).into_iter();
        faults.try_for_each(|fault| out.line(format_args!("{name}:{}: {fault}", line.number)))
    })?;
    findings.summarise(out)?;
    out.flush()?;
    for (irregularity, (first, count)) in &findings.irregularities {
        warn(format_args!(
            "{name}:{first}: lines {irregularity}: {count}; no coin is lost, but a program that expects \
             exact 59-byte records may fail"
        ));
    }
    Ok(match findings.damaged + findings.repeated {
        0 => Exit::Success,
        _ => Exit::Rejected,
    })
}

/// Opens the vault for reading up to its present length. The lock is held only while that length is
/// taken, so the reader sees no half-written record and miners do not have to wait.
fn open_snapshot(path: &Path) -> io::Result<impl Read + use<>> {
    let file = File::open(path)?;
    // Miners need locks, so nobody is writing to a file that cannot be locked.
    let _ = file.lock_shared();
    let found = file.metadata()?;
    let _ = file.unlock();
    Ok(file.take(if found.is_file() {
        found.len()
    } else {
        u64::MAX
    }))
}

impl Findings {
    /// Counts the line, and returns what is wrong with it.
    fn add_line(&mut self, line: &VaultLine) -> Vec<String> {
        let mut faults = Vec::new();
        if let Some(cause) = &line.damage {
            self.damaged += 1;
            faults.push(format!("damaged: {cause}"));
        }
        match line.coin.map(|coin| self.coins.entry(coin)) {
            Some(Entry::Occupied(first)) => {
                self.repeated += 1;
                faults.push(format!(
                    "repeated: the coin is also on line {}",
                    first.get()
                ));
            }
            Some(Entry::Vacant(place)) => drop(place.insert(line.number)),
            None => {}
        }
        if let Some(irregularity) = line.irregularity {
            self.irregularities
                .entry(irregularity)
                .or_insert((line.number, 0))
                .1 += 1;
        }
        faults
    }

    fn summarise(&self, out: &mut Output) -> Result<()> {
        let mut by_value = BTreeMap::new();
        for coin in self.coins.keys() {
            *by_value.entry(coin.value()).or_default() += 1;
        }
        let label = |(value, count)| (format!("value {value:2}"), count);
        for bar in bars(by_value.into_iter().map(label).collect()) {
            out.line(bar)?;
        }
        let (valid, damaged, repeated) = (self.coins.len(), self.damaged, self.repeated);
        let valid = units::count(valid, "valid coin");
        out.line(format_args!(
            "{valid}, {damaged} damaged, {repeated} repeated"
        ))
    }
}
