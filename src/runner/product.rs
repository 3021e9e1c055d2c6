//! Packs the files that a build has made into a tar file, to bring them out of the sandbox.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use tar::{EntryType, Header};
use walkdir::WalkDir;

/// Only a compiler or a linker reads these, and they would fill the cache.
const INTERMEDIATE_EXTENSIONS: [&str; 5] = ["o", "a", "d", "rlib", "rmeta"];
/// A longer path might not fit under the cache's folder.
const LONGEST_PATH: usize = 2048;

pub fn is_native_program(start: &[u8]) -> bool {
    start.starts_with(b"\x7fELF")
}

/// Returns false if the files hold more than `max_bytes`, as sparse or hard-linked ones can.
/// Nothing else may be running in the sandbox, or it could swap a file for a link.
pub fn pack(folder: &Path, archive: File, mut max_bytes: u64) -> io::Result<bool> {
    let mut tar = tar::Builder::new(BufWriter::new(archive));
    // A link in the folder's own path could lead to the judge's files.
    let is_free_of_links = fs::canonicalize(folder).is_ok_and(|real| real == folder);
    let walk = WalkDir::new(folder)
        .min_depth(1)
        .into_iter()
        .filter_entry(|found| {
            let extension = found.path().extension().unwrap_or_default();
            let is_intermediate = INTERMEDIATE_EXTENSIONS
                .iter()
                .any(|known| extension == *known);
            // `cc -o prog.o` and the like make an executable all the same.
            let may_run = fs::symlink_metadata(found.path())
                .is_ok_and(|found| found.permissions().mode() & 0o100 != 0);
            let is_short =
                found.path().as_os_str().len() <= folder.as_os_str().len() + LONGEST_PATH;
            is_free_of_links && is_short && (may_run || !is_intermediate)
        });
    // What the build has made unreadable is left out.
    for found in walk.flatten() {
        let path = found.path().strip_prefix(folder).unwrap_or(found.path());
        let mut header = Header::new_gnu();
        header.set_size(0);
        if found.path_is_symlink() {
            header.set_entry_type(EntryType::Symlink);
            tar.append_link(&mut header, path, fs::read_link(found.path())?)?;
        } else if found.file_type().is_file()
            && let Ok(file) = File::open(found.path())
        {
            let metadata = file.metadata()?;
            let Some(left) = max_bytes.checked_sub(metadata.len()) else {
                return Ok(false);
            };
            max_bytes = left;
            header.set_size(metadata.len());
            header.set_mode(if metadata.permissions().mode() & 0o100 == 0 {
                0o644
            } else {
                0o755
            });
            tar.append_data(&mut header, path, file)?;
        }
    }
    tar.into_inner()?.flush().map(|()| true)
}
