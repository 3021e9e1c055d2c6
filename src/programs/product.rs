//! What builds leave: folders in the cache, and the executable in each.

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::program::BuildFailure;
use crate::runner::is_native_program;
use crate::support::cache;
use crate::support::content_hash::ContentHash;
use crate::support::error::{Context, Result};
use crate::support::files::{self, Scratch};
use crate::support::text::one_line;

/// Of several executables, the one of this name is judged.
const PREFERRED_NAME: &str = "program";
const USUAL_FOLDERS: [&str; 4] = ["", "bin", "build", "podium-build/bin"];

/// The folder that `fill` fills. It is called only if the cache has no sound copy under `key`.
pub fn cached(
    key: ContentHash,
    fill: impl FnOnce(&Path) -> Result<(), BuildFailure>,
) -> Result<PathBuf, BuildFailure> {
    let parent = cache::folder("programs")?;
    let entry = parent.join(key.key());
    let is_sound = || is_intact(&entry.join("files"));
    if is_sound() {
        cache::mark_used(&entry);
    } else {
        let scratch = Scratch::inside(&parent)?;
        let (fresh, folder) = (scratch.path().join("new"), scratch.path().join("new/files"));
        fs::create_dir_all(&folder).cannot("keep a built program")?;
        fill(&folder)?;
        fs::write(fresh.join("checksum"), checksum(&folder)?)
            .and_then(|()| files::share(&fresh))
            .cannot("keep a built program")?;
        // Another build of the same source may have finished first, and its program may be running.
        if fs::rename(&fresh, &entry).is_err() && !is_sound() {
            files::remove_all(&entry);
            fs::rename(&fresh, &entry).cannot("keep a built program")?;
        }
    }
    Ok(entry.join("files"))
}

/// Whether a folder that `cached` returned still holds what the build left.
pub fn is_intact(folder: &Path) -> bool {
    let kept = fs::read_to_string(folder.with_file_name("checksum"));
    kept.is_ok_and(|kept| checksum(folder).is_ok_and(|found| found == kept))
}

/// Takes a folder that `cached` returned out of the cache.
pub fn discard(folder: &Path) {
    files::remove_all(folder.parent().unwrap_or(folder));
}

fn checksum(folder: &Path) -> Result<String> {
    let mut hash = ContentHash::default();
    for found in WalkDir::new(folder).min_depth(1).sort_by_file_name() {
        let found = found.cannot("read a built program")?;
        hash = hash.with(found.file_name().as_encoded_bytes());
        if found.file_type().is_file() {
            hash = hash
                .with([u8::from(may_run(found.path()))])
                .with_file(found.path())?;
        }
    }
    Ok(hash.key())
}

/// `target` is what make or CMake was asked to build.
pub fn find_executable(folder: &Path, target: Option<&str>) -> Result<PathBuf, BuildFailure> {
    let entries = USUAL_FOLDERS
        .iter()
        .filter_map(|name| fs::read_dir(folder.join(name)).ok());
    let mut found = Vec::from_iter(
        entries
            .flatten()
            .flatten()
            .map(|entry| entry.path())
            .filter(|path| is_executable(path)),
    );
    if found.is_empty() {
        // A CMake project, for one, may name a folder of its own.
        let everywhere = WalkDir::new(folder).into_iter().flatten();
        found
            .extend((everywhere.map(|entry| entry.into_path())).filter(|path| is_executable(path)));
    }
    found.sort();
    let named = |name| found.iter().find(|path| path.ends_with(name));
    let preferred = target.and_then(named).or_else(|| named(PREFERRED_NAME));
    match (&found[..], preferred) {
        ([], _) => Err(BuildFailure::rejected("the build made no executable")),
        ([chosen], _) | (_, Some(chosen)) => Ok(chosen.clone()),
        (several, None) => {
            let names =
                Vec::from_iter(several.iter().filter_map(|path| path.file_name()?.to_str()));
            Err(BuildFailure::rejected(format!(
                "the build made several executables ({}); call the one to judge `{PREFERRED_NAME}`",
                one_line(&names.join(", "))
            )))
        }
    }
}

fn is_executable(path: &Path) -> bool {
    let mut start = [0; 4];
    let is_free_of_links = fs::canonicalize(path).is_ok_and(|real| real == path);
    let is_library = path.file_name().is_some_and(|name| {
        name.to_string_lossy()
            .split('.')
            .skip(1)
            .any(|part| part == "so")
    });
    is_free_of_links
        && !is_library
        && may_run(path)
        && File::open(path)
            .and_then(|mut file| file.read_exact(&mut start))
            .is_ok()
        && is_native_program(&start)
}

fn may_run(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|found| found.permissions().mode() & 0o100 != 0)
}
