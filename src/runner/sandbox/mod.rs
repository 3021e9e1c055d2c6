//! What a program may see and do. docs/sandbox.md says what each level promises.

mod allowed;
mod file_rules;
mod namespaces;
mod peers;
mod system_calls;

use std::path::Path;
use std::{fs, io};

use rustix::process::Gid;
use rustix::thread::{CapabilitySet, CapabilitySets, set_capabilities, set_no_new_privs};

pub use allowed::NOBODY;
pub use file_rules::landlock_version;
pub use namespaces::map_users;
pub use peers::{LOWEST_SAFE_PORT, restrict_to};

use self::allowed::{MAX_FILES, device_groups};
use super::process::Inquiry;
use super::{Confinement, Isolation, Process};
use crate::support::error::{Context, Result};

/// The flags for `clone` that start a process at this level.
pub fn namespaces(confinement: &Confinement) -> i32 {
    match confinement.isolation {
        Isolation::Full if confinement.network.is_some() => namespaces::ALL & !libc::CLONE_NEWNET,
        Isolation::Full => namespaces::ALL,
        Isolation::Partial | Isolation::Off => 0,
    }
}

/// Moves the launcher into the sandbox, after `populate` has made the program's `folder` there.
pub fn enter(
    process: &Process,
    folder: &Path,
    populate: impl FnOnce(&Path) -> io::Result<()>,
) -> io::Result<()> {
    match process.confinement.isolation {
        Isolation::Full => namespaces::enter(process, folder, populate),
        Isolation::Partial | Isolation::Off => populate(folder),
    }
}

/// What the program's own process gives up just before it is executed.
pub struct Restrictions {
    isolation: Isolation,
    groups: Vec<Gid>,
    file_rules: Option<landlock::RulesetCreated>,
    filters: Vec<seccompiler::BpfProgram>,
}

impl Restrictions {
    pub fn prepare(process: &Process, inquiry: Inquiry, folder: &Path) -> Result<Self> {
        let isolation = process.confinement.isolation;
        let file_rules = (isolation == Isolation::Partial)
            .then(|| file_rules::prepare(&process.confinement, folder));
        // Landlock would pass over a missing path, and the program would be blamed.
        for path in &process.confinement.readable {
            fs::metadata(path).cannot(format_args!("find {}", path.display()))?;
        }
        let mut filters = match isolation {
            Isolation::Off => Vec::new(),
            _ => system_calls::filters(process).cannot("build a seccomp filter")?,
        };
        if inquiry == Inquiry::OwnSignals {
            // The last one, because it forbids further filters.
            filters.push(system_calls::own_signals().cannot("build a seccomp filter")?);
        }
        Ok(Self {
            isolation,
            groups: device_groups(&process.confinement),
            file_rules: file_rules.transpose().cannot("build Landlock rules")?,
            filters,
        })
    }

    pub fn apply(&mut self) -> io::Result<()> {
        if self.isolation == Isolation::Off {
            return self.apply_filters();
        }
        if self.isolation == Isolation::Full {
            namespaces::become_nobody(&self.groups)?;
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
        self.apply_filters()
    }

    fn apply_filters(&self) -> io::Result<()> {
        self.filters
            .iter()
            .try_for_each(|filter| seccompiler::apply_filter(filter).map_err(io::Error::other))
    }
}

pub fn disk_is_full(isolation: Isolation, folder: &Path, limit: u64) -> io::Result<bool> {
    if isolation == Isolation::Full {
        let root = rustix::fs::statvfs("/")?;
        return Ok(root.f_bfree == 0 || (root.f_files > 0 && root.f_ffree == 0));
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
