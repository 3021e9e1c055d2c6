//! Sees a program's first opening of an input, without any privilege.
//!
//! We hold a write lease on each input. The kernel stops whoever opens one, sends us SIGIO, and
//! lets them go on when we release it, so no byte can be read before our clock has started.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Process;
use crate::support::error::{Context, Result};

/// A moment of a run that a lease shows.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Moment {
    FirstOpen,
    Mark,
}

impl Moment {
    pub const ALL: [Self; 2] = [Self::FirstOpen, Self::Mark];

    /// The files whose opening is this moment.
    pub fn files(self, process: &Process) -> Vec<PathBuf> {
        match self {
            Self::FirstOpen => process.inputs.clone(),
            Self::Mark => Vec::from_iter(process.mark.iter().map(|mark| mark.file.clone())),
        }
    }

    /// The supervisor tells its caller at once, with one byte before its reply, if other nodes wait.
    pub fn announce(self, process: &Process) {
        if process.confinement.network.is_some() {
            let mut out = io::stdout();
            let _ = out.write_all(&[self as u8]).and_then(|()| out.flush());
        }
    }

    pub fn announced_by(output: &[u8]) -> Option<Self> {
        Self::ALL.get(usize::from(*output.first()?)).copied()
    }
}

pub struct Leases(Vec<File>);

impl Leases {
    /// `None` where leases do not work. SIGIO must already have a handler.
    pub fn take(inputs: &[PathBuf]) -> Result<Option<Self>> {
        let open = |path: &PathBuf| {
            File::open(path).cannot(format_args!("open the input {}", path.display()))
        };
        let files = inputs.iter().map(open).collect::<Result<Vec<_>>>()?;
        let lease = |file| fcntl(file, libc::F_SETLEASE, libc::F_WRLCK) == 0;
        Ok(files.iter().all(lease).then_some(Self(files)))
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
