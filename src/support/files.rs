//! Atomic file writes, and temporary folders that are always removed.

use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use super::content_hash::ContentHash;
use super::error::{Context, Error, Result};
use super::interrupt::{self, Leftover, Tracked};
pub use super::remove::remove_all;

pub(super) const PARTIAL_PREFIX: &str = ".podium-partial-";
pub const SCRATCH_PREFIX: &str = "podium.tmp.";

/// Writes `path` under another name and renames it when it is complete. A file that is replaced
/// keeps its permissions.
pub fn write(
    path: &Path,
    fill: impl FnOnce(&mut BufWriter<&File>) -> io::Result<()>,
) -> Result<()> {
    replace(path, 0o666, fill).map_err(|cause| Error::unwritable(path, &cause))
}

/// Like `write`, but if the file is new, only its owner can read it.
pub fn write_private(path: &Path, bytes: &[u8]) -> Result<()> {
    replace(path, 0o600, |file| file.write_all(bytes))
        .map_err(|cause| Error::unwritable(path, &cause))
}

fn replace(
    path: &Path,
    mode_if_new: u32,
    fill: impl FnOnce(&mut BufWriter<&File>) -> io::Result<()>,
) -> io::Result<()> {
    let fill_and_flush = |file: &File| {
        let mut writer = BufWriter::with_capacity(1 << 16, file);
        fill(&mut writer)?;
        writer.flush()
    };
    if let Some(stream) = own_stream(path) {
        return fill_and_flush(&stream);
    }
    // A rename would replace a device or pipe such as /dev/stdout instead of writing to it.
    let old = fs::metadata(path).ok();
    if old.as_ref().is_some_and(|found| !found.is_file()) {
        return fill_and_flush(&File::options().write(true).open(path)?);
    }
    // Write through a symbolic link, as a plain `open` would.
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let folder = path.parent().unwrap_or(&path);
    fs::metadata(folder)?;
    let (partial, _tracked) = interrupt::track(|| {
        let file = tempfile::Builder::new()
            .prefix(PARTIAL_PREFIX)
            .permissions(Permissions::from_mode(if old.is_some() {
                0o600
            } else {
                mode_if_new
            }))
            .tempfile_in(folder)?;
        let leftover = Leftover::Path(file.path().to_owned());
        Ok((file, leftover))
    })?;
    fill_and_flush(partial.as_file())?;
    if let Some(old) = old {
        inherit_access(partial.as_file(), &old);
    }
    partial.persist(&path)?;
    Ok(())
}

/// Failures leave the file private: only root may give a file away, and some disks have no modes.
fn inherit_access(file: &File, old: &fs::Metadata) {
    let has_group = fchown(file, None, Some(old.gid())).is_ok();
    // Another group must not get the old group's rights.
    let mode = old.mode() & if has_group { 0o777 } else { 0o707 };
    let _ = file.set_permissions(Permissions::from_mode(mode));
    let _ = fchown(file, Some(old.uid()), None);
}

/// podium's standard output or error, if `path` is the same file, as /dev/stdout is. Opening the
/// file again would give it a second write position, and the two writers would overwrite each other.
pub fn own_stream(path: &Path) -> Option<File> {
    let identity = |found: fs::Metadata| (found.dev(), found.ino());
    let target = fs::metadata(path).map(identity).ok()?;
    let streams = [io::stdout().as_fd(), io::stderr().as_fd()].map(|fd| fd.try_clone_to_owned());
    let mut files = streams.into_iter().flatten().map(File::from);
    files.find(|file| {
        file.metadata()
            .map(identity)
            .is_ok_and(|ours| ours == target)
    })
}

/// Opens `path` for appending, and creates it if it is missing.
pub fn open_to_append(path: &Path) -> io::Result<File> {
    own_stream(path).map_or_else(|| File::options().append(true).create(true).open(path), Ok)
}

/// Appends `lines`, starting on a new line. It uses one write, so that lines from several
/// processes do not mix.
pub fn append_lines(path: &Path, lines: &[u8]) -> Result<()> {
    let append = || {
        let mut file = open_to_append(path)?;
        let mut last = *b"\n";
        if let Some(end) = file.metadata()?.len().checked_sub(1) {
            File::open(path)?.read_exact_at(&mut last, end)?;
        }
        let gap: &[u8] = if last == *b"\n" { b"" } else { b"\n" };
        file.write_all(&[gap, lines].concat())
    };
    append().map_err(|cause| Error::unwritable(path, &cause))
}

/// A private folder, removed when dropped or on Ctrl+C.
pub struct Scratch {
    path: PathBuf,
    _tracked: Tracked,
    /// Tells other podium processes, and systemd's cleaner of /tmp, that the folder is in use.
    _lock: File,
}

impl Scratch {
    /// Creates the folder in the system's temporary folder.
    pub fn new() -> Result<Self> {
        let parent = std::env::temp_dir();
        Self::create(&parent, SCRATCH_PREFIX)
            .cannot(format_args!("make a folder in {}", parent.display()))
    }

    /// Creates the folder in `parent`, so that its contents can be moved there by renaming.
    pub fn inside(parent: &Path) -> Result<Self> {
        Self::create(parent, PARTIAL_PREFIX).map_err(|cause| Error::unwritable(parent, &cause))
    }

    fn create(parent: &Path, prefix: &str) -> io::Result<Self> {
        let parent = fs::canonicalize(parent)?;
        let (path, _tracked) = interrupt::track(|| {
            let path = tempfile::Builder::new()
                .prefix(prefix)
                .permissions(Permissions::from_mode(0o700))
                .tempdir_in(parent)?
                .keep();
            Ok((path.clone(), Leftover::Path(path)))
        })?;
        let _lock = File::open(&path).inspect_err(|_| remove_all(&path))?;
        // Some file systems have no locks. Nothing is taken for abandoned there.
        let _ = _lock.lock_shared();
        Ok(Self {
            path,
            _tracked,
            _lock,
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Fails unless `bytes` more can be written here. Only a real write notices a quota.
    pub fn check_room(&self, bytes: usize) -> Result<()> {
        let disk = self.path.parent().unwrap_or(&self.path).display();
        tempfile::tempfile_in(&self.path)
            .and_then(|mut file| file.write_all(&vec![0; bytes]))
            .cannot(format_args!("write in {disk}"))
    }

    /// Moves every entry to `folder`. Without `force`, nothing is moved if an entry would replace
    /// a file that has different contents.
    pub fn deliver(self, folder: &Path, force: bool) -> Result<()> {
        let entries = fs::read_dir(&self.path).and_then(Iterator::collect::<io::Result<Vec<_>>>);
        let moves: Vec<(PathBuf, PathBuf)> = entries
            .cannot("list the new files")?
            .iter()
            .map(|entry| (entry.path(), folder.join(entry.file_name())))
            .collect();
        let clashes = |(new, old): &&(PathBuf, PathBuf)| old.exists() && !same_contents(new, old);
        if !force && let Some((_, old)) = moves.iter().find(clashes) {
            let cause = "it exists and differs; choose another folder, or replace it with --force";
            return Err(Error::in_file(old, cause));
        }
        for (new, old) in moves {
            fs::rename(new, &old).map_err(|cause| Error::unwritable(&old, &cause))?;
        }
        Ok(())
    }
}

fn same_contents(one: &Path, other: &Path) -> bool {
    let key = |path: &Path| ContentHash::default().with_file(path).map(ContentHash::key);
    other.is_file() && matches!((key(one), key(other)), (Ok(one), Ok(other)) if one == other)
}

impl Drop for Scratch {
    fn drop(&mut self) {
        remove_all(&self.path);
    }
}

pub fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    fs::set_permissions(path, Permissions::from_mode(mode))
}

/// Makes everything under `path` readable by all users, whatever the umask was, because a sandboxed
/// program may run as another user.
pub fn share(path: &Path) -> io::Result<()> {
    let found = fs::symlink_metadata(path)?;
    if found.is_dir() {
        set_mode(path, 0o755)?;
        fs::read_dir(path)?.try_for_each(|entry| share(&entry?.path()))
    } else if found.is_file() {
        set_mode(path, found.permissions().mode() | 0o444)
    } else {
        Ok(())
    }
}

/// Copies the files and folders in `from` into `to`, which exists.
#[cfg(target_os = "linux")]
pub fn copy_tree(from: &Path, to: &Path) -> io::Result<()> {
    for entry in walkdir::WalkDir::new(from).min_depth(1) {
        let entry = entry?;
        let target = to.join(entry.relative_path());
        match entry.file_type().is_dir() {
            true => fs::create_dir(target)?,
            false => drop(fs::copy(entry.path(), target)?),
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_replaced_file_keeps_its_mode() {
        let folder = Scratch::new().unwrap();
        let path = folder.path().join("grades");
        let mode = || fs::metadata(&path).unwrap().mode() & 0o777;
        write_private(&path, b"new").unwrap();
        assert_eq!(mode(), 0o600);
        for wanted in [0o600, 0o640, 0o666, 0o400] {
            set_mode(&path, wanted).unwrap();
            write(&path, |file| file.write_all(b"again")).unwrap();
            assert_eq!(mode(), wanted);
        }
    }

    #[test]
    fn a_failed_write_keeps_the_old_file_and_leaves_nothing_else() {
        let folder = Scratch::new().unwrap();
        let path = folder.path().join("kept");
        write(&path, |file| file.write_all(b"old")).unwrap();
        let failed = write(&path, |file| {
            file.write_all(b"new")?;
            Err(io::Error::other("disk full"))
        });
        assert!(failed.unwrap_err().to_string().contains("disk full"));
        assert_eq!(fs::read(&path).unwrap(), b"old");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }
}
