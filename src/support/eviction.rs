//! Keeps the cache within its size limit, and removes what killed podium processes left behind.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use walkdir::WalkDir;

use super::cache;
use super::environment::variable;
use super::error::{Context, Error, Result};
use super::files::{PARTIAL_PREFIX, SCRATCH_PREFIX, remove_all};

const LIMIT_VARIABLE: &str = "PODIUM_CACHE_MB";
const DEFAULT_LIMIT_MB: u64 = 20 << 10;
/// The cache's folders, and what each holds.
pub const KINDS: [(&str, &str); 10] = [
    ("programs", "built programs"),
    ("cases", "generated inputs"),
    ("generated", "the arguments of generated cases"),
    ("answers", "answer keys"),
    ("references", "the reference's times"),
    ("self-tests", "toolchains that were tested"),
    ("kernels", "compiled CUDA kernels"),
    ("crates", "crates for cargo projects"),
    ("progpow", "ProgPoW's datasets"),
    ("builds", "programs that an older podium built"),
];
/// A half-written file that nobody has touched for this long is abandoned.
const ABANDONED_AFTER: Duration = Duration::from_secs(60);

/// While one exists in any process, no entry is evicted. The last one to go trims the cache.
pub struct CacheInUse {
    lock: Option<File>,
    limit: u64,
}

impl CacheInUse {
    pub fn new() -> Result<Self> {
        // Without a lock the cache still works, but it is not trimmed.
        let lock = open_lock().ok().filter(|lock| lock.lock_shared().is_ok());
        Ok(Self {
            lock,
            limit: limit()?,
        })
    }
}

impl Drop for CacheInUse {
    fn drop(&mut self) {
        remove_abandoned(&std::env::temp_dir(), SCRATCH_PREFIX);
        if self
            .lock
            .as_ref()
            .is_some_and(|lock| lock.try_lock().is_ok())
        {
            trim(self.limit);
        }
    }
}

fn open_lock() -> Result<File> {
    let mut options = File::options();
    let options = options.read(true).append(true).create(true);
    options
        .open(cache::root()?.join(".podium-lock"))
        .cannot("lock the cache")
}

/// In bytes.
pub fn limit() -> Result<u64> {
    let megabytes = variable(LIMIT_VARIABLE).map_or(Some(DEFAULT_LIMIT_MB), |given| {
        given.to_str()?.trim().parse().ok()
    });
    megabytes
        .map(|megabytes| megabytes.saturating_mul(1 << 20))
        .ok_or_else(|| {
            Error::input(format_args!(
                "{LIMIT_VARIABLE} must be a whole number of MiB, such as 5000"
            ))
        })
}

/// Removes every entry. It waits, after calling `on_wait`, while another podium process judges.
pub fn clear(on_wait: impl FnOnce()) -> Result<()> {
    let lock = open_lock()?;
    if let Err(fs::TryLockError::WouldBlock) = lock.try_lock() {
        on_wait();
        lock.lock().cannot("lock the cache")?;
    }
    remove_abandoned(&std::env::temp_dir(), SCRATCH_PREFIX);
    trim(0);
    Ok(())
}

pub struct CacheEntry {
    pub kind: &'static str,
    pub bytes: u64,
    path: PathBuf,
    used_at: SystemTime,
}

pub fn entries() -> Vec<CacheEntry> {
    let mut entries = Vec::new();
    for (kind, folder) in kind_folders() {
        for path in children(&folder).filter(|path| is_entry(path)) {
            let Ok(found) = path.symlink_metadata() else {
                continue;
            };
            let read_at = found.accessed().ok().filter(|_| found.is_file());
            let inside = WalkDir::new(&path).into_iter().flatten();
            let sizes = inside
                .filter_map(|inner| Some(inner.path().symlink_metadata().ok()?.blocks() * 512));
            entries.push(CacheEntry {
                kind,
                bytes: sizes.sum(),
                used_at: read_at
                    .max(found.modified().ok())
                    .unwrap_or(SystemTime::UNIX_EPOCH),
                path,
            });
        }
    }
    entries
}

/// Only what podium has named is removed, in case the cache was pointed at a folder of the user's.
fn is_entry(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let key = name.rsplit('-').next().unwrap_or_default();
    let is_key = matches!(key.len(), 12 | 32) && key.bytes().all(|digit| digit.is_ascii_hexdigit());
    is_key || name.starts_with("epoch-")
}

/// Evicts the entries that were used longest ago. The cache also leaves half of the room on its
/// disk to others.
fn trim(limit: u64) {
    for (kind, folder) in kind_folders() {
        remove_abandoned(&folder, PARTIAL_PREFIX);
        if kind == "cases" {
            children(&folder).for_each(|case| remove_abandoned(&case, PARTIAL_PREFIX));
        }
    }
    let mut entries = entries();
    entries.sort_by_key(|entry| entry.used_at);
    let mut size: u64 = entries.iter().map(|entry| entry.bytes).sum();
    let disk = cache::root()
        .ok()
        .and_then(|root| rustix::fs::statvfs(root).ok());
    let free = disk
        .filter(|disk| disk.f_blocks > 0)
        .map(|disk| disk.f_bavail * disk.f_frsize);
    let limit = free.map_or(limit, |free| limit.min((size + free) / 2));
    for entry in entries {
        if size > limit || limit == 0 {
            remove_all(&entry.path);
            size -= entry.bytes;
        }
    }
}

/// Removes this user's scratch folders and half-written files that have no owner any more.
pub fn remove_abandoned(parent: &Path, prefix: &str) {
    let has_prefix = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default();
        name.as_encoded_bytes().starts_with(prefix.as_bytes())
    };
    for path in children(parent).filter(has_prefix) {
        let Ok(found) = path.symlink_metadata() else {
            continue;
        };
        let age = found.modified().ok().and_then(|at| at.elapsed().ok());
        let is_old = age.is_some_and(|age| age > ABANDONED_AFTER);
        // A new folder is empty until its owner has locked it.
        let is_ownerless = || {
            (is_old || children(&path).next().is_some())
                && File::open(&path).is_ok_and(|folder| folder.try_lock().is_ok())
        };
        if found.uid() == rustix::process::geteuid().as_raw()
            && if found.is_dir() {
                is_ownerless()
            } else {
                is_old
            }
        {
            remove_all(&path);
        }
    }
}

fn kind_folders() -> impl Iterator<Item = (&'static str, PathBuf)> {
    let in_root = |(kind, _)| Some((kind, cache::root().ok()?.join(kind)));
    KINDS.into_iter().filter_map(in_root)
}

fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| entry.path())
}
