//! Which processes hold a lock file, as /proc shows them.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::{fmt, fs};

/// The id of a process that holds a lock.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Holder(u32);

impl Holder {
    /// `None` if the system does not say.
    pub(super) fn all_of(file: &Path) -> Option<BTreeSet<Self>> {
        let locks = fs::read_to_string("/proc/locks").ok()?;
        let Ok(file) = fs::metadata(file) else {
            return Some(BTreeSet::new());
        };
        // The device is not compared, because overlayfs and Btrfs give `stat` another one.
        let inode = format!(":{}", file.ino());
        let holder = |line: &str| match Vec::from_iter(line.split_whitespace())[..] {
            [_, "FLOCK", _, _, process, file, ..] if file.ends_with(&inode) => process.parse().ok(),
            _ => None,
        };
        Some(locks.lines().filter_map(holder).map(Self).collect())
    }

    /// Whether it is stopped, as by Ctrl+Z, and the programs that it started have ended.
    pub(super) fn is_dormant(self) -> bool {
        let is_living_child = |other: Self| {
            other.status("PPid:") == Some(self.0.to_string())
                && other.status("State:").is_some_and(|state| state != "Z")
        };
        let processes = || {
            let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
            entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
        };
        self.is_stopped() && !processes().map(Self).any(is_living_child)
    }

    fn is_stopped(self) -> bool {
        self.status("State:").is_some_and(|state| state == "T")
    }

    /// The first word of a line in proc_pid_status(5).
    fn status(self, name: &str) -> Option<String> {
        let status = fs::read(format!("/proc/{}/status", self.0)).ok()?;
        let status = String::from_utf8_lossy(&status);
        let line = status.lines().find_map(|line| line.strip_prefix(name))?;
        line.split_whitespace().next().map(str::to_owned)
    }
}

impl fmt::Display for Holder {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        if self.0 == std::process::id() {
            return out.write_str("this podium");
        }
        let [name, user] =
            ["Name:", "Uid:"].map(|key| self.status(key).unwrap_or("unknown".into()));
        write!(out, "process {} ({name}) of user {user}", self.0)?;
        match self.is_stopped() {
            true => out.write_str(", which is stopped"),
            false => Ok(()),
        }
    }
}
