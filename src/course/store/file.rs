//! The store's file: creating it, noticing that it was emptied, and choosing a journal for its disk.

use std::fs::File;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::time::Duration;

use rusqlite::Connection;
use rusqlite::config::DbConfig;

use crate::support::error::{Error, Result};
use crate::support::files::set_mode;

const BUSY_TIMEOUT: Duration = Duration::from_secs(60);
const MODE: u32 = 0o600;
/// A file has this bit until SQLite has written to it. Without the bit, an empty file has lost its data.
const BEING_CREATED: u32 = 0o100;
const SMALLEST_PAGE: u64 = 512;
/// What `statfs` calls ext2 to ext4, XFS, Btrfs, ZFS, F2FS, bcachefs, tmpfs and overlayfs.
const LOCAL_FILE_SYSTEMS: [u32; 8] = [
    0xEF53,
    0x5846_5342,
    0x9123_683E,
    0x2FC1_2FC1,
    0xF2F5_2010,
    0xCA45_1A4E,
    0x0102_1994,
    0x794C_7630,
];

/// Does nothing if the file exists. Opening and closing it here would drop this process's SQLite locks.
pub fn create(path: &Path) -> Result<()> {
    let mut options = File::options();
    match options
        .write(true)
        .create_new(true)
        .mode(MODE | BEING_CREATED)
        .open(path)
    {
        Err(cause) if !path.exists() => Err(Error::unwritable(path, &cause)),
        _ => Ok(()),
    }
}

pub fn connect(path: &Path) -> Result<Connection> {
    let found = path
        .metadata()
        .map_err(|cause| Error::unreadable(path, &cause))?;
    let is_new = found.len() < SMALLEST_PAGE;
    if is_new && found.mode() & BEING_CREATED == 0 {
        return Err(Error::in_file(
            path,
            "this store is empty, so its submissions and results are lost. Restore it from a backup, or delete it to start a new one",
        ));
    }
    // A write-ahead log lets pages be read during a write, but it needs every process on one host.
    // A store without one keeps to that, because another host may share it from this one's disk.
    let is_local = rustix::fs::statfs(path)
        .is_ok_and(|disk| LOCAL_FILE_SYSTEMS.contains(&(disk.f_type as u32)));
    let journal = match (is_local, is_new) {
        (true, true) => "PRAGMA journal_mode = WAL;",
        (true, false) => "",
        (false, _) => "PRAGMA journal_mode = DELETE;",
    };
    let connect = || {
        let connection = Connection::open(path)?;
        connection.busy_timeout(BUSY_TIMEOUT)?;
        // Otherwise SQLite compiles a cached statement again for each new value of its parameters.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
        connection.execute_batch(&format!(
            "{journal} PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON;"
        ))?;
        Ok(connection)
    };
    connect().map_err(|cause: rusqlite::Error| {
        Error::in_file(path, format_args!("cannot open this store: {cause}"))
    })
}

/// For a store that has its tables.
pub fn finish_creating(path: &Path) {
    if path
        .metadata()
        .is_ok_and(|found| found.mode() & 0o777 == MODE | BEING_CREATED)
    {
        let _ = set_mode(path, MODE);
    }
}
