//! Finds the executable that a build left, and copies it out of the sandbox.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

/// With several executables, the one of this name is meant.
const PREFERRED_NAME: &str = "program";
const USUAL_FOLDERS: [&str; 3] = ["", "bin", "build"];

pub fn is_native_program(start: &[u8]) -> bool {
    start.starts_with(b"\x7fELF")
}

/// Nothing else may be running in the sandbox, or it could swap a file for a link.
pub fn take(folder: &Path, mut destination: File) -> Result<(), String> {
    let entries = USUAL_FOLDERS
        .iter()
        .filter_map(|name| fs::read_dir(folder.join(name)).ok());
    let mut programs: Vec<PathBuf> = entries
        .flatten()
        .flatten()
        .map(|entry| entry.path())
        .filter(|path| is_program(path))
        .collect();
    programs.sort();
    let chosen = match &programs[..] {
        [] => return Err("made no executable".to_owned()),
        [only] => only,
        several => several
            .iter()
            .find(|path| path.ends_with(PREFERRED_NAME))
            .ok_or_else(|| {
                let names = several.iter().filter_map(|path| path.file_name()?.to_str());
                let names = Vec::from_iter(names).join(", ");
                format!(
                    "made several executables ({names}); call the one to judge `{PREFERRED_NAME}`"
                )
            })?,
    };
    let copied =
        File::open(chosen).and_then(|mut program| io::copy(&mut program, &mut destination));
    copied
        .map(drop)
        .map_err(|error| format!("made an executable that cannot be copied: {error}"))
}

fn is_program(path: &Path) -> bool {
    let mut start = [0; 4];
    let is_link_free = fs::canonicalize(path).is_ok_and(|real| real == path);
    is_link_free
        && path.extension().is_none_or(|extension| extension != "so")
        && fs::metadata(path)
            .is_ok_and(|found| found.is_file() && found.permissions().mode() & 0o100 != 0)
        && File::open(path)
            .and_then(|mut file| file.read_exact(&mut start))
            .is_ok()
        && is_native_program(&start)
}
