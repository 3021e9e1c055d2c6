//! Sees a program's first opening of an input, without any privilege.
//!
//! We hold a write lease on each input. The kernel stops whoever opens one, sends us SIGIO, and
//! lets them go on when we release it, so no byte can be read before our clock has started.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::path::PathBuf;

pub struct Leases(Vec<File>);

impl Leases {
    /// `None` where leases do not work. SIGIO must already have a handler.
    pub fn take(inputs: &[PathBuf]) -> Option<Self> {
        let lease = |path| {
            File::open(path)
                .ok()
                .filter(|file| fcntl(file, libc::F_SETLEASE, libc::F_WRLCK) == 0)
        };
        inputs.iter().map(lease).collect::<Option<_>>().map(Self)
    }

    /// Whether someone waits to open an input. Drop the leases to let them.
    pub fn challenged(&self) -> bool {
        self.0
            .iter()
            .any(|file| fcntl(file, libc::F_GETLEASE, 0) != libc::F_WRLCK)
    }
}

fn fcntl(file: &File, command: i32, argument: i32) -> i32 {
    // SAFETY: the descriptor is open, and the lease commands take a plain integer.
    unsafe { libc::fcntl(file.as_raw_fd(), command, argument) }
}
