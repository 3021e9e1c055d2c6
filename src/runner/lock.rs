//! One timed run at a time on a machine, across all podium processes and users.

use std::collections::BTreeSet;
use std::fs::{self, File, Permissions, TryLockError};
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use crate::support::environment::variable;
use crate::support::error::{Context, Result};

/// Not under `TMPDIR`, which differs between users and jobs.
const DEFAULT_PATH: &str = "/tmp/podium.lock";

/// Held until dropped. The kernel releases it when a process dies.
pub struct MachineLock {
    _file: File,
}

impl MachineLock {
    /// For untimed work, such as builds and checks, which may run beside its like.
    pub fn shared(on_wait: &dyn Fn()) -> Result<Self> {
        Self::take(File::try_lock_shared, File::lock_shared, on_wait)
    }

    /// For timed runs.
    pub fn exclusive(on_wait: &dyn Fn()) -> Result<Self> {
        Self::take(File::try_lock, File::lock, on_wait)
    }

    /// The ids of the processes that hold it now. `None` if the system does not say.
    pub fn holders() -> Option<Vec<u32>> {
        let locks = fs::read_to_string("/proc/locks").ok()?;
        let Ok(file) = fs::metadata(path()) else {
            return Some(Vec::new());
        };
        // The device is not compared, because overlayfs and Btrfs give `stat` another one.
        let inode = format!(":{}", file.ino());
        let holder = |line: &str| match Vec::from_iter(line.split_whitespace())[..] {
            [_, "FLOCK", _, _, process, file, ..] if file.ends_with(&inode) => process.parse().ok(),
            _ => None,
        };
        Some(
            BTreeSet::from_iter(locks.lines().filter_map(holder))
                .into_iter()
                .collect(),
        )
    }

    fn take(
        attempt: fn(&File) -> Result<(), TryLockError>,
        wait: fn(&File) -> io::Result<()>,
        on_wait: &dyn Fn(),
    ) -> Result<Self> {
        let path = path();
        let take = || -> io::Result<Self> {
            // Everyone queues at a gate first, so a stream of builds cannot starve a timed run.
            let (gate, file) = (open(&path.with_added_extension("gate"))?, open(&path)?);
            if gate.try_lock().is_err() || attempt(&file).is_err() {
                on_wait();
                gate.lock()?;
                wait(&file)?;
            }
            Ok(Self { _file: file })
        };
        take().cannot(format_args!(
            "lock {} (PODIUM_LOCK names another file)",
            path.display()
        ))
    }
}

fn path() -> PathBuf {
    variable("PODIUM_LOCK").map_or(DEFAULT_PATH.into(), PathBuf::from)
}

/// Another user may own the file; reading is enough to lock it.
fn open(path: &Path) -> io::Result<File> {
    match File::create_new(path) {
        Ok(file) => file
            .set_permissions(Permissions::from_mode(0o644))
            .map(|()| file),
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => File::options()
            .read(true)
            .custom_flags(libc::O_NONBLOCK)
            .open(path),
        Err(error) => Err(error),
    }
}
