//! Adds coins to a vault. A miner only appends whole records, and holds a lock while it does.
//!
//! Each deposit opens the path again, so the user may move or replace a vault during mining.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Seek, SeekFrom, Write};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use super::coin::Coin;
use super::vault_reader;
use crate::support::error::{Error, Result};
use crate::support::files;
use crate::support::output::warn;

pub struct Vault {
    path: PathBuf,
    /// The coins in the part of the file that has been read.
    coins: HashSet<Coin>,
    read_len: u64,
    /// The device and inode of the file that was read.
    identity: (u64, u64),
}

/// What `catch_up` found in the new part of the vault.
#[derive(Default)]
struct ReadSummary {
    damaged: u64,
    any_record: bool,
}

impl Vault {
    /// Creates the file if it is missing, so that a bad path is reported before any coin is found.
    pub fn open(path: &Path) -> Result<Self> {
        if path.is_file() && files::own_stream(path).is_some() {
            let cause = "podium's own messages go to this file, and would overwrite coins; choose another vault";
            return Err(Error::in_file(path, cause));
        }
        let mut vault = Self {
            path: path.to_owned(),
            coins: HashSet::new(),
            read_len: 0,
            identity: (0, 0),
        };
        let summary = vault.catch_up(&vault.lock()?)?;
        if summary.damaged > 0 {
            if !summary.any_record {
                let cause =
                    "this file is not a vault: none of its lines is a record; choose another file";
                return Err(Error::in_file(path, cause));
            }
            warn(format_args!(
                "{}: damaged records: {}; they are left unchanged, and `podium vault` lists them",
                path.display(),
                summary.damaged
            ));
        }
        Ok(vault)
    }

    /// Returns after the coin is safely on the disk. The result is false if the vault already had
    /// it.
    pub fn deposit(&mut self, coin: Coin) -> Result<bool> {
        let file = self.lock()?;
        self.catch_up(&file)?;
        if self.coins.contains(&coin) {
            return Ok(false);
        }
        self.append(&file, coin.record())
            .map_err(|cause| Error::unwritable(&self.path, &cause))?;
        Ok(true)
    }

    /// Locks other miners out until the returned file is dropped or this process ends.
    pub fn lock(&self) -> Result<File> {
        if fs::metadata(&self.path).is_ok_and(|found| !found.is_file()) {
            return Err(Error::in_file(&self.path, "a vault must be a regular file"));
        }
        let mut options = File::options();
        let file = options
            .read(true)
            .append(true)
            .create(true)
            .open(&self.path);
        file.and_then(|file| file.lock().map(|()| file))
            .map_err(|cause| Error::unwritable(&self.path, &cause))
    }

    /// Returns the path without symbolic links, which is the same for every miner of this vault.
    pub fn real_path(&self) -> Result<PathBuf> {
        fs::canonicalize(&self.path).map_err(|cause| Error::unreadable(&self.path, &cause))
    }

    /// Reads the records that were added since the last call.
    fn catch_up(&mut self, mut file: &File) -> Result<ReadSummary> {
        let unreadable = |cause| Error::unreadable(&self.path, &cause);
        let found = file.metadata().map_err(unreadable)?;
        let identity = (found.dev(), found.ino());
        if identity != self.identity || found.len() < self.read_len {
            self.coins.clear();
            (self.identity, self.read_len) = (identity, 0);
        }
        file.seek(SeekFrom::Start(self.read_len))
            .map_err(unreadable)?;
        let mut summary = ReadSummary::default();
        vault_reader::read(&self.path, file, |line| {
            self.coins.extend(line.coin);
            summary.damaged += u64::from(line.damage.is_some());
            summary.any_record |= line.resembles_record;
            Ok(())
        })?;
        self.read_len = found.len();
        Ok(summary)
    }

    fn append(&self, mut file: &File, mut record: Vec<u8>) -> io::Result<()> {
        let mut last = [b'\n'];
        if let Some(at) = self.read_len.checked_sub(1) {
            file.read_exact_at(&mut last, at)?;
        }
        // If the last record was cut off, start this one on a new line.
        if last != [b'\n'] {
            record.insert(0, b'\n');
        }
        file.write_all(&record)?;
        file.sync_data()?;
        // A new file survives a power cut only if its folder is synced too. Some systems refuse
        // that, so a failure is ignored.
        if self.read_len == 0
            && let Some(folder) = fs::canonicalize(&self.path)?.parent()
        {
            let _ = File::open(folder).and_then(|folder| folder.sync_all());
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn coin() -> Coin {
        Coin::verify(*b"DETI coin 2 podium                          0000795JY\\\n").unwrap()
    }

    #[test]
    fn of_many_miners_with_one_coin_exactly_one_stores_it() {
        let folder = tempfile::tempdir().unwrap();
        for round in 0..50 {
            let path = folder.path().join(round.to_string());
            let together = std::sync::Barrier::new(4);
            let deposit = || {
                let mut vault = Vault::open(&path).unwrap();
                together.wait();
                u32::from(vault.deposit(coin()).unwrap())
            };
            let stored: u32 = std::thread::scope(|scope| {
                let miners = [(); 4].map(|()| scope.spawn(deposit));
                miners.map(|miner| miner.join().unwrap()).iter().sum()
            });
            assert_eq!((stored, fs::read(&path).unwrap()), (1, coin().record()));
        }
    }

    #[test]
    fn a_vault_that_is_moved_away_or_emptied_starts_again() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("vault");
        let mut vault = Vault::open(&path).unwrap();
        let changes: [&dyn Fn() -> io::Result<()>; 3] = [
            &|| Ok(()),
            &|| fs::rename(&path, folder.path().join("handed-in")),
            &|| fs::write(&path, ""),
        ];
        for change in changes {
            change().unwrap();
            assert!(vault.deposit(coin()).unwrap());
            assert!(!vault.deposit(coin()).unwrap());
            assert_eq!(fs::read(&path).unwrap(), coin().record());
        }
    }
}
