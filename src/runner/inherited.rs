//! Undoes what a process inherits from the shell that started podium, so that no verdict depends on
//! that shell. `rlimits.rs` does the same for `ulimit`.

use std::{fs, mem, ptr};

/// A parent that ignores SIGCHLD passes that on, and the kernel then discards every exit status.
pub fn keep_exit_statuses() {
    // SAFETY: the default action runs no code of ours.
    unsafe { libc::signal(libc::SIGCHLD, libc::SIG_DFL) };
}

/// For the supervisor, before it opens a file or catches a signal.
pub fn reset() {
    close_files();
    // SAFETY: the set is initialised before it is used, and no handler of ours is installed yet.
    unsafe {
        // Rust ignores SIGPIPE itself, and restores it in the programs that it starts.
        for signal in (1..=libc::SIGRTMAX()).filter(|&signal| signal != libc::SIGPIPE) {
            libc::signal(signal, libc::SIG_DFL);
        }
        let mut none: libc::sigset_t = mem::zeroed();
        libc::sigemptyset(&mut none);
        libc::sigprocmask(libc::SIG_SETMASK, &none, ptr::null_mut());
        // `setarch` can turn off address randomisation, or make compilers see a 32-bit machine.
        libc::personality(0);
    }
}

fn close_files() {
    let entries = fs::read_dir("/proc/self/fd")
        .into_iter()
        .flatten()
        .flatten();
    let numbers: Vec<i32> = entries
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
        .collect();
    for number in numbers.into_iter().filter(|&number| number > 2) {
        // SAFETY: this process has just started, so nothing in it owns these descriptors.
        unsafe { libc::close(number) };
    }
}
