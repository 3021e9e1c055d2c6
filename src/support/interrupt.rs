//! Handles Ctrl+C and similar signals. podium ends its child processes, removes unfinished files,
//! and then exits by the same signal, so that the shell sees what happened.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, Once};
use std::{io, thread};

use rustix::process::{Pid, Signal, WaitOptions, kill_process, waitpid};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::Signals;

use super::remove::remove_all;

/// A file, folder or process to clean up when podium is interrupted.
pub enum Leftover {
    Path(PathBuf),
    /// A child process, which must end its own descendants on SIGTERM.
    #[cfg_attr(not(target_os = "linux"), expect(dead_code))]
    Child(Pid),
}

/// A guard. Dropping it takes its `Leftover` off the clean-up list.
pub struct Tracked(u64);

static LEFTOVERS: Mutex<BTreeMap<u64, Leftover>> = Mutex::new(BTreeMap::new());
static GRACEFUL_STOP: AtomicBool = AtomicBool::new(false);
static STOP_REQUESTED: AtomicBool = AtomicBool::new(false);

/// Calls `create` and adds its `Leftover` to the clean-up list. No signal is handled in between.
pub fn track<T>(create: impl FnOnce() -> io::Result<(T, Leftover)>) -> io::Result<(T, Tracked)> {
    static NEXT_ID: AtomicU64 = AtomicU64::new(0);
    listen();
    let mut list = leftovers();
    let (created, leftover) = create()?;
    let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
    list.insert(id, leftover);
    Ok((created, Tracked(id)))
}

/// From now on the first signal only sets the returned flag; a second ends the process.
pub fn stop_gently() -> &'static AtomicBool {
    GRACEFUL_STOP.store(true, Ordering::SeqCst);
    listen();
    &STOP_REQUESTED
}

impl Drop for Tracked {
    fn drop(&mut self) {
        leftovers().remove(&self.0);
    }
}

fn leftovers() -> MutexGuard<'static, BTreeMap<u64, Leftover>> {
    super::mutex::lock(&LEFTOVERS)
}

fn listen() {
    static STARTED: Once = Once::new();
    STARTED.call_once(|| {
        let hangup = (!hangup_is_ignored()).then_some(SIGHUP);
        let wanted = [SIGINT, SIGTERM, SIGQUIT].into_iter().chain(hangup);
        let Ok(mut signals) = Signals::new(wanted) else {
            return;
        };
        thread::spawn(move || {
            for signal in signals.forever() {
                let first = !STOP_REQUESTED.swap(true, Ordering::SeqCst);
                if !(first && GRACEFUL_STOP.load(Ordering::SeqCst)) {
                    clean_up_and_die(signal);
                }
            }
        });
    });
}

/// True under `nohup`. podium then ignores SIGHUP too.
fn hangup_is_ignored() -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and a null action only reads the current one.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(SIGHUP, std::ptr::null(), &mut current);
        current.sa_sigaction == libc::SIG_IGN
    }
}

fn clean_up_and_die(signal: i32) {
    // The lock is never released, so other threads stop before they create anything more.
    let list = leftovers();
    // The newest comes first, so that a process is ended before its folder is removed.
    for leftover in list.values().rev() {
        match leftover {
            Leftover::Path(path) => remove_all(path),
            Leftover::Child(child) => {
                let _ = kill_process(*child, Signal::TERM);
                let _ = waitpid(Some(*child), WaitOptions::empty());
            }
        }
    }
    let _ = signal_hook::low_level::emulate_default_handler(signal);
    std::process::exit(128 + signal);
}
