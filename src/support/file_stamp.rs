//! A cheap way to notice that a file has changed.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::SystemTime;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct FileStamp {
    inode: u64,
    mode: u32,
    pub length: u64,
    pub modified: SystemTime,
}

impl FileStamp {
    /// `None` if the file is missing.
    pub fn of(path: &Path) -> Option<Self> {
        let found = path.metadata().ok()?;
        Some(Self {
            inode: found.ino(),
            mode: found.mode(),
            length: found.len(),
            modified: found.modified().ok()?,
        })
    }
}
