//! One timed run at a time on a machine, across all podium processes and users.
//!
//! A stopped process cannot give its lock back. While only such processes hold it, the others use a
//! spare lock. Whoever gets the main lock waits for the spare one too.

use std::collections::BTreeSet;
use std::fs::{File, Permissions, TryLockError};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError, RwLockReadGuard, RwLockWriteGuard, Weak};
use std::time::{Duration, Instant};
use std::{io, thread};

use super::Slot;
use super::lock_holders::Holder;
use crate::support::environment::variable;
use crate::support::error::{Context, Result};
use crate::support::mutex::lock;

/// Not under `TMPDIR`, which differs between users and jobs.
const DEFAULT_PATH: &str = "/tmp/podium.lock";
/// A waiting process tries the lock this often, and looks at its holders this often.
const BETWEEN_TRIES: Duration = Duration::from_millis(10);
const BETWEEN_LOOKS: Duration = Duration::from_secs(1);

/// Why a lock was not taken at once.
pub enum Delay {
    /// Another process is at work.
    Waiting,
    /// A stopped process holds the lock, so podium goes on without it. Each is reported once.
    PassedOver(Holder),
}

/// Held until dropped. The kernel releases it when a process dies. In a slot, it locks that slot.
pub struct MachineLock {
    _shared_slot: Option<RwLockReadGuard<'static, ()>>,
    _whole_slot: Option<RwLockWriteGuard<'static, ()>>,
    _files: Arc<LockedFiles>,
}

/// The main lock and the spare one.
type LockedFiles = [File; 2];
type Attempt = fn(&File) -> Result<(), TryLockError>;

impl MachineLock {
    /// For untimed work, such as builds and checks, which may run beside its like.
    pub fn shared(on_delay: &dyn Fn(Delay)) -> Result<Self> {
        let slot = Slot::of_this_thread();
        Ok(Self {
            _shared_slot: slot.map(|slot| slot.lock.read().unwrap_or_else(PoisonError::into_inner)),
            _whole_slot: None,
            _files: Self::files(slot, File::try_lock_shared, on_delay)?,
        })
    }

    /// For timed runs.
    pub fn exclusive(on_delay: &dyn Fn(Delay)) -> Result<Self> {
        let slot = Slot::of_this_thread();
        Ok(Self {
            _shared_slot: None,
            _whole_slot: slot.map(|slot| slot.lock.write().unwrap_or_else(PoisonError::into_inner)),
            _files: Self::files(slot, File::try_lock, on_delay)?,
        })
    }

    /// While any slot is at work, the slots together keep other processes off the machine.
    fn files(
        slot: Option<&Slot>,
        attempt: Attempt,
        on_delay: &dyn Fn(Delay),
    ) -> Result<Arc<LockedFiles>> {
        static OF_SLOTS: Mutex<Weak<LockedFiles>> = Mutex::new(Weak::new());
        if slot.is_none() {
            return Self::take(attempt, on_delay).map(Arc::new);
        }
        let mut joint = lock(&OF_SLOTS);
        if let Some(files) = joint.upgrade().filter(|_| !Self::is_wanted()) {
            return Ok(files);
        }
        let files = Arc::new(Self::take(File::try_lock, on_delay)?);
        *joint = Arc::downgrade(&files);
        Ok(files)
    }

    /// Names the processes that hold it now. `None` if the system does not say.
    pub fn holders() -> Option<String> {
        let mut holders = Holder::all_of(&path())?;
        holders.extend(Holder::all_of(&path().with_added_extension("spare"))?);
        Some(Vec::from_iter(holders.iter().map(Holder::to_string)).join(", "))
    }

    /// Whether a process waits for the lock. The holder should then let go soon.
    fn is_wanted() -> bool {
        let gate = path().with_added_extension("gate");
        let is_taken = |gate: File| matches!(gate.try_lock(), Err(TryLockError::WouldBlock));
        open(&gate).is_ok_and(is_taken) && dormant_holders(&gate).is_none()
    }

    fn take(attempt: Attempt, on_delay: &dyn Fn(Delay)) -> Result<LockedFiles> {
        let (path, mut has_waited) = (path(), false);
        let mut on_wait = || {
            if !std::mem::replace(&mut has_waited, true) {
                on_delay(Delay::Waiting);
            }
        };
        let mut take = || -> io::Result<LockedFiles> {
            // Everyone queues at a gate first, so a stream of builds cannot starve a timed run.
            let gate = path.with_added_extension("gate");
            let _gate = wait_for(&gate, File::try_lock, &mut on_wait)?;
            let (main, stopped) = wait_for(&path, attempt, &mut on_wait)?;
            let spare = path.with_added_extension("spare");
            let (spare, also_stopped) = wait_for(&spare, attempt, &mut on_wait)?;
            static REPORTED: Mutex<BTreeSet<Holder>> = Mutex::new(BTreeSet::new());
            for holder in stopped.into_iter().chain(also_stopped) {
                if lock(&REPORTED).insert(holder) {
                    on_delay(Delay::PassedOver(holder));
                }
            }
            // If this process is stopped too, the spare lock must still be free for the others.
            if attempt(&main).is_ok() {
                spare.unlock()?;
            }
            Ok([main, spare])
        };
        take().cannot(format_args!(
            "lock {} (PODIUM_LOCK names another file)",
            path.display()
        ))
    }
}

/// Returns when the file is locked, or when all its holders are dormant. Those are returned too.
fn wait_for(
    path: &Path,
    attempt: Attempt,
    on_wait: &mut dyn FnMut(),
) -> io::Result<(File, BTreeSet<Holder>)> {
    let (file, mut next_look) = (open(path)?, Instant::now());
    loop {
        match attempt(&file) {
            Ok(()) => return Ok((file, BTreeSet::new())),
            Err(TryLockError::Error(error)) => return Err(error),
            Err(TryLockError::WouldBlock) if Instant::now() < next_look => {}
            Err(TryLockError::WouldBlock) => {
                if let Some(holders) = dormant_holders(path) {
                    return Ok((file, holders));
                }
                on_wait();
                next_look = Instant::now() + BETWEEN_LOOKS;
            }
        }
        thread::sleep(BETWEEN_TRIES);
    }
}

/// The file's holders, if there are some and all are dormant.
fn dormant_holders(path: &Path) -> Option<BTreeSet<Holder>> {
    Holder::all_of(path)
        .filter(|all| !all.is_empty() && all.iter().all(|holder| holder.is_dormant()))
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
