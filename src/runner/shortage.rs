//! Finds out whether this machine can give a program all that its limits promise.
//!
//! The question is asked when the program's processes are gone, so they cannot sway the answer.

use std::num::NonZeroUsize;
use std::sync::RwLock;
use std::{env, fs, thread};

use rustix::fs::statvfs;

use super::{Isolation, Process, rlimits};

/// A compiler needs few processes, however many a build may have.
const BUILD_TASKS: usize = 32;
/// A disk with less than this left counts as full. A failed compiler removes its own files.
const FEWEST_FREE_BYTES: u64 = 32 << 20;
const FEWEST_FREE_FILES: u64 = 64;

/// What the machine lacks, if anything.
pub fn shortage(process: &Process) -> Option<String> {
    let most = process.resources?;
    let cores = thread::available_parallelism().map_or(1, NonZeroUsize::get);
    let tasks = match process.is_build() {
        true => BUILD_TASKS,
        false => most.processes.max(2 * cores),
    };
    let tasks = rlimits::MAX_TASKS.min(tasks as u64);
    if let Some(limit) = rlimits::too_low(process, most, tasks, cores as u64) {
        Some(format!(
            "podium was started with too low a hard limit on {limit}"
        ))
    } else if !can_start_threads(tasks) {
        Some(format!(
            "this machine or container does not let podium start {tasks} more threads or processes"
        ))
    } else {
        // In the full sandbox a program writes only to memory.
        let shared_memory = process.confinement.loopback.then(|| "/dev/shm".into());
        let mut folders = [env::temp_dir()].into_iter().chain(shared_memory);
        let is_on_disk = process.confinement.isolation != Isolation::Full;
        let full = folders.find(|folder| {
            is_on_disk
                && statvfs(folder).is_ok_and(|disk| {
                    disk.f_bavail * disk.f_frsize < FEWEST_FREE_BYTES.min(most.disk)
                        || (disk.f_files > 0 && disk.f_favail < FEWEST_FREE_FILES)
                })
        });
        full.map(|folder| format!("the disk of {} is full", folder.display()))
    }
}

/// Trying it covers the limits of the user, the control group and the kernel at once.
fn can_start_threads(count: u64) -> bool {
    let gate = RwLock::new(());
    thread::scope(|scope| {
        let _closed = gate.write();
        (0..count).all(|_| {
            let small = thread::Builder::new().stack_size(64 << 10);
            small.spawn_scoped(scope, || drop(gate.read())).is_ok()
        })
    })
}

/// How many processes the kernel has killed for want of memory since it started.
pub fn out_of_memory_kills() -> Option<u64> {
    let counters = fs::read_to_string("/proc/vmstat").ok()?;
    let mut lines = counters.lines();
    lines.find_map(|line| line.strip_prefix("oom_kill ")?.parse().ok())
}
