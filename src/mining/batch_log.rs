//! The statistics CSV has one row for each batch. A row is written as soon as its batch ends, so a
//! crash loses no finished batch.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::support::error::{Error, Result};
use crate::support::files;

const HEADING: &str = "kernel_id,time_seconds,coins_found";

pub struct BatchLog {
    pub path: PathBuf,
    file: File,
    rows: u64,
}

impl BatchLog {
    /// Replaces the log of an earlier run. If that run is still going, this run writes to
    /// `NAME-2.csv`, or to the next free number.
    pub fn create(wanted: &Path, vault: &Path) -> Result<Self> {
        let mut path = wanted.to_owned();
        for number in 2.. {
            if fs::canonicalize(&path).is_ok_and(|real| real == vault) {
                return Err(Error::in_file(
                    &path,
                    "--stats and --vault are the same file",
                ));
            }
            match open_for_overwrite(&path) {
                Ok(Some(file)) => {
                    return Ok(Self {
                        path,
                        file,
                        rows: 0,
                    });
                }
                Ok(None) => path = numbered(wanted, number),
                Err(cause) => return Err(Error::unwritable(&path, &cause)),
            }
        }
        unreachable!("there are fewer miners than numbers")
    }

    pub fn add(&mut self, time: Duration, coins: u64) -> Result<()> {
        let row = format!("{},{:.9},{coins}\n", self.rows, time.as_secs_f64());
        self.rows += 1;
        let written = self.file.write_all(row.as_bytes());
        written.map_err(|cause| Error::unwritable(&self.path, &cause))
    }
}

/// Locks and empties the log, and writes its heading. Returns `None` if another miner is using it.
fn open_for_overwrite(path: &Path) -> io::Result<Option<File>> {
    let mut file = files::open_to_append(path)?;
    if file.metadata()?.is_file() && files::own_stream(path).is_none() {
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            return Ok(None);
        }
        let mut start = Vec::new();
        File::open(path)?.take(64).read_to_end(&mut start)?;
        if !start.is_empty() && memchr::memmem::find(&start, HEADING.as_bytes()).is_none() {
            let cause = "it holds something other than mining statistics; choose another --stats";
            return Err(io::Error::other(cause));
        }
        file.set_len(0)?;
    }
    writeln!(file, "{HEADING}")?;
    Ok(Some(file))
}

fn numbered(path: &Path, number: u64) -> PathBuf {
    let mut name = path.file_stem().unwrap_or_default().to_owned();
    name.push(format!("-{number}"));
    let extension = path.extension().unwrap_or_default();
    path.with_file_name(name).with_added_extension(extension)
}
