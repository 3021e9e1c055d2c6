//! What each level of the sandbox achieves on this machine.

use std::time::Duration;

use super::{Confinement, Ending, Isolation, Process, Resources, landlock_version};

impl Isolation {
    /// Tries the full sandbox on a trivial program, and says why if it does not work here.
    pub fn try_full() -> Result<(), String> {
        let process = Process {
            command: ["/bin/sh", "-c", ":"].map(String::from).into(),
            time_limit: Duration::from_secs(30),
            resources: Some(Resources {
                memory: 1 << 30,
                stack: 1 << 20,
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
