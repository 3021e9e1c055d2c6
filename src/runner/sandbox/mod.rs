//! What a program may see and do. docs/sandbox.md says what each level promises.

mod file_rules;
mod namespaces;
mod system_calls;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use rustix::thread::{CapabilitySet, CapabilitySets, set_capabilities, set_no_new_privs};
use serde::{Deserialize, Serialize};

pub use namespaces::{NOBODY, map_users};

use super::{Ending, Job, Resources};
use crate::support::error::{Context, Result};

/// Visible, read-only, to every program.
const SYSTEM_FOLDERS: [&str; 11] = [
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/libx32",
    "/etc",
    "/opt",
    "/sys",
    "/nix/store",
];
const PLAIN_DEVICES: [&str; 5] = ["null", "zero", "full", "random", "urandom"];
/// Files and folders that a program may create.
const MAX_FILES: u64 = 50_000;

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
        let job = Job {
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
            ..Job::default()
        };
        match super::run(&job).map_err(|error| error.to_string())?.ending {
            Ending::Exited(0) => Ok(()),
            ending => Err(format!("a trial program ended with {ending:?}")),
        }
    }

    /// What a program can do at this level, on this kernel, that the full sandbox would stop.
    pub fn gaps(self) -> Vec<&'static str> {
        let landlock = file_rules::kernel_version();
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

/// The flags for `clone` that start a process at this level.
pub fn namespaces(isolation: Isolation) -> i32 {
    match isolation {
        Isolation::Full => namespaces::ALL,
        Isolation::Partial | Isolation::Off => 0,
    }
}

/// Moves the keeper into the sandbox, after `furnish` has made the program's `folder` there.
pub fn enter(
    job: &Job,
    folder: &Path,
    furnish: impl FnOnce(&Path) -> io::Result<()>,
) -> io::Result<()> {
    match job.confinement.isolation {
        Isolation::Full => namespaces::enter(job, folder, furnish),
        Isolation::Partial | Isolation::Off => furnish(folder),
    }
}

/// What the program's own process gives up just before it is executed.
pub struct Restrictions {
    isolation: Isolation,
    file_rules: Option<landlock::RulesetCreated>,
    filters: Vec<seccompiler::BpfProgram>,
}

impl Restrictions {
    pub fn prepare(job: &Job, folder: &Path) -> Result<Self> {
        let isolation = job.confinement.isolation;
        let file_rules = (isolation == Isolation::Partial)
            .then(|| file_rules::prepare(&job.confinement, folder));
        let filters = match isolation {
            Isolation::Off => Vec::new(),
            _ => system_calls::filters(job).cannot("build a seccomp filter")?,
        };
        Ok(Self {
            isolation,
            file_rules: file_rules.transpose().cannot("build Landlock rules")?,
            filters,
        })
    }

    pub fn apply(&mut self) -> io::Result<()> {
        if self.isolation == Isolation::Off {
            return Ok(());
        }
        if self.isolation == Isolation::Full {
            namespaces::become_nobody()?;
        }
        let none = CapabilitySet::empty();
        set_capabilities(
            None,
            CapabilitySets {
                effective: none,
                permitted: none,
                inheritable: none,
            },
        )?;
        set_no_new_privs(true)?;
        if let Some(rules) = self.file_rules.take() {
            rules.restrict_self().map_err(io::Error::other)?;
        }
        self.filters
            .iter()
            .try_for_each(|filter| seccompiler::apply_filter(filter).map_err(io::Error::other))
    }
}

/// The devices in /dev that a program may use.
fn devices(confinement: &Confinement) -> Vec<PathBuf> {
    let mut devices = Vec::from(PLAIN_DEVICES.map(|name| Path::new("/dev").join(name)));
    if confinement.gpu {
        let entries = fs::read_dir("/dev").into_iter().flatten().flatten();
        // Under WSL the GPU is `dxg`.
        let is_gpu = |name: &str| name.starts_with("nvidia") || name == "dxg";
        devices.extend(
            entries
                .filter(|entry| entry.file_name().to_str().is_some_and(is_gpu))
                .map(|entry| entry.path()),
        );
    }
    devices
}

pub fn disk_is_full(isolation: Isolation, folder: &Path, limit: u64) -> io::Result<bool> {
    if isolation == Isolation::Full {
        let root = rustix::fs::statvfs("/")?;
        return Ok(root.f_bfree == 0 || root.f_ffree == 0);
    }
    let (mut bytes, mut files, mut folders) = (0, 0, vec![folder.to_owned()]);
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let Ok(found) = entry.metadata() else {
                continue;
            };
            bytes += std::os::unix::fs::MetadataExt::blocks(&found) * 512;
            files += 1;
            if bytes >= limit || files >= MAX_FILES {
                return Ok(true);
            }
            folders.extend(found.is_dir().then(|| entry.path()));
        }
    }
    Ok(false)
}
