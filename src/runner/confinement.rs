//! The levels of the sandbox, and what a process asks of it.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Ending, Process, Resources, landlock_version};

#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    clap::ValueEnum,
)]
#[serde(rename_all = "lowercase")]
pub enum Isolation {
    /// Limits only: a program can do whatever you can
    #[default]
    Off,
    /// Landlock and seccomp, for machines that forbid user namespaces
    Partial,
    /// Its own files, network and processes
    Full,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Confinement {
    pub isolation: Isolation,
    /// Files and folders that the program may read and execute, besides the system's.
    pub readable: Vec<PathBuf>,
    /// Covered up, should they lie in a folder that is visible.
    /// Not `PathBuf`, which serialises only if it is UTF-8.
    pub hidden: Vec<OsString>,
    pub gpu: bool,
    /// Its processes talk over sockets, as MPI's do.
    pub loopback: bool,
    pub profiling: bool,
}

impl Isolation {
    /// Tries the full sandbox on a trivial program, and says why if it does not work here.
    pub fn try_full() -> Result<(), String> {
        let process = Process {
            command: ["/bin/sh", "-c", ":"].map(String::from).into(),
            time_limit: Duration::from_secs(30),
            resources: Some(Resources {
                memory: 1 << 30,
                disk: 1 << 20,
                processes: 4,
            }),
            confinement: Confinement {
                isolation: Self::Full,
                loopback: true,
                ..Confinement::default()
            },
            ..Process::default()
        };
        match super::run(&process)
            .map_err(|error| error.to_string())?
            .ending
        {
            Ending::Exited(0) => Ok(()),
            ending => Err(format!("a trial program ended with {ending:?}")),
        }
    }

    /// What a program can do at this level, on this kernel, that the full sandbox would stop.
    pub fn gaps(self) -> Vec<&'static str> {
        let landlock = landlock_version();
        let gaps = match self {
            Self::Full => vec![],
            Self::Off => vec![(true, "do whatever you can do")],
            Self::Partial => vec![
                (landlock < 1, "read and change all your files (no Landlock)"),
                (
                    (1..3).contains(&landlock),
                    "truncate your files (Linux 6.2 stops that)",
                ),
                (
                    landlock < 6,
                    "signal the judge and your other processes (Linux 6.12 stops that)",
                ),
                (
                    true,
                    "see the names of processes and files, and in its build change your files' modes and dates",
                ),
                (
                    true,
                    "read all under the system folders, podium too if it is installed there",
                ),
                (
                    true,
                    "use the network, and keep an answer in /dev/shm, if it is an MPI program",
                ),
            ],
        };
        gaps.into_iter()
            .filter_map(|(open, gap)| open.then_some(gap))
            .collect()
    }
}
