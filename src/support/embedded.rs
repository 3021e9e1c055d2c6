//! Files that are embedded in the binary, so that an installed podium needs no checkout.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use include_dir::{Dir, include_dir};

use super::error::Result;
use super::{cache, files};

pub static INPUTS: Dir = include_dir!("$CARGO_MANIFEST_DIR/inputs");
static REFERENCE: Dir = include_dir!("$CARGO_MANIFEST_DIR/reference");

/// A text file of reference/FOLDER/.
pub fn reference(folder: &str, name: &str) -> Option<&'static str> {
    REFERENCE
        .get_file(Path::new(folder).join(name))?
        .contents_utf8()
}

/// The text files in reference/FOLDER/ itself, by their names.
pub fn reference_files(folder: &str) -> Vec<(&'static str, &'static str)> {
    let files = REFERENCE.get_dir(folder).into_iter().flat_map(Dir::files);
    Vec::from_iter(
        files.filter_map(|file| Some((file.path().file_name()?.to_str()?, file.contents_utf8()?))),
    )
}

/// The text files in and below reference/FOLDER/, by their paths from there.
pub fn reference_folder(folder: &str) -> Vec<(String, &'static str)> {
    let (mut folders, mut files) = (Vec::from_iter(REFERENCE.get_dir(folder)), Vec::new());
    while let Some(next) = folders.pop() {
        folders.extend(next.dirs());
        files.extend(next.files().filter_map(|file| {
            let path = file.path().strip_prefix(folder).ok()?.to_str()?;
            Some((path.to_owned(), file.contents_utf8()?))
        }));
    }
    files
}

/// If `path` names an embedded file of inputs/, copies it to the cache and returns the copy's path.
pub fn input(path: &Path) -> Result<Option<PathBuf>> {
    let inside = path.strip_prefix("inputs").ok();
    let Some(file) = inside.and_then(|inside| INPUTS.get_file(inside)) else {
        return Ok(None);
    };
    cache::folder(&path.parent().unwrap_or(path).to_string_lossy())?;
    let copy = cache::root()?.join(path);
    if !fs::read(&copy).is_ok_and(|found| found == file.contents()) {
        files::write(&copy, |out| out.write_all(file.contents()))?;
    }
    Ok(Some(copy))
}
