//! Gives a node those of a run's files that it cannot see, under the paths that they have on the head.

use std::collections::BTreeSet;
use std::fs::{self, DirBuilder, File};
use std::io::{self, BufRead, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use crate::runner::Process;
use crate::support::cache;
use crate::support::error::{Context, Result};
use crate::support::files::{SCRATCH_PREFIX, Scratch, remove_all};
use crate::support::interrupt::{self, Leftover, Tracked};

/// The name of the one file or folder in an archive.
const ITEM: &str = "item";

/// podium's own files among those that `process` reads, unless this node has them. Compilers and
/// the course's files are for the cluster to share.
pub fn lacking(process: &Process, shares_temporary_folder: bool) -> Vec<PathBuf> {
    let cache = cache::root().ok();
    let lacking = |path: &PathBuf| match scratch_of(path) {
        // One that is here all the same was left by a run that was killed.
        Some(scratch) => (!shares_temporary_folder).then(|| scratch.to_owned()),
        None => (path.starts_with(cache?) && !path.exists()).then(|| path.clone()),
    };
    let read = process.confinement.readable.iter();
    let paths = read.chain(&process.starting_files).filter_map(lacking);
    Vec::from_iter(BTreeSet::from_iter(paths))
}

fn scratch_of(path: &Path) -> Option<&Path> {
    path.ancestors().find(|folder| {
        let name = folder.file_name().unwrap_or_default();
        name.as_encoded_bytes()
            .starts_with(SCRATCH_PREFIX.as_bytes())
    })
}

pub fn send(path: &Path, stream: &mut impl Write) -> io::Result<()> {
    let mut archive = tar::Builder::new(stream);
    archive.follow_symlinks(false);
    match path.is_dir() {
        true => archive.append_dir_all(ITEM, path)?,
        false => archive.append_path_with_name(path, ITEM)?,
    }
    // The reader stops before the archive's last block, and skips the rest of the line.
    let stream = archive.into_inner()?;
    stream.write_all(b"\n").and_then(|()| stream.flush())
}

/// Removed when dropped, or when Slurm ends the job.
pub struct Received {
    path: PathBuf,
    _tracked: Tracked,
    /// Tells other podium processes that it is in use.
    _lock: Option<File>,
}

impl Received {
    pub fn from(stream: &mut impl BufRead, path: &Path) -> Result<Self> {
        let action = format!("receive {}", path.display());
        let parent = path.parent().unwrap_or(path);
        let mut folders = DirBuilder::new();
        folders.recursive(true).mode(0o700);
        folders.create(parent).cannot(&action)?;
        let partial = Scratch::inside(parent)?;
        let mut unpack = || {
            let mut archive = tar::Archive::new(&mut *stream);
            archive.set_preserve_permissions(true);
            archive.unpack(partial.path())?;
            stream.skip_until(b'\n')?;
            let item = partial.path().join(ITEM);
            let lock = item.is_dir().then(|| File::open(&item)).transpose()?;
            let _ = lock.as_ref().map(File::lock_shared);
            remove_all(path);
            interrupt::track(|| {
                fs::rename(&item, path)?;
                Ok((lock, Leftover::Path(path.to_owned())))
            })
        };
        let (_lock, _tracked) = unpack().cannot(&action)?;
        Ok(Self {
            path: path.to_owned(),
            _tracked,
            _lock,
        })
    }
}

impl Drop for Received {
    fn drop(&mut self) {
        remove_all(&self.path);
    }
}
