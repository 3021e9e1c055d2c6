//! Brings the file that holds a program's answer out of the sandbox.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;

use rustix::fs::{Mode, OFlags, open};

/// The copy's name in the run's scratch folder.
const COPY: &str = "answer";
/// Follows the contents, so that an empty answer differs from none.
const END: u8 = b'.';

/// The launcher opens the copy before it enters the sandbox.
pub fn create_copy(scratch: &Path) -> io::Result<File> {
    File::create(scratch.join(COPY))
}

/// Copies the file `name` in `folder`, if it is a plain file. Nothing else may be running in the
/// sandbox, or it could swap a file for a link.
pub fn copy(folder: &Path, name: &str, mut copy: File, max_bytes: u64) -> io::Result<()> {
    // A link could lead to the judge's files, and opening a pipe would wait for ever.
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK;
    if fs::canonicalize(folder).is_ok_and(|real| real == folder)
        && let Ok(file) = open(folder.join(name), flags, Mode::empty()).map(File::from)
        && file.metadata()?.is_file()
    {
        io::copy(&mut file.take(max_bytes), &mut copy)?;
        copy.write_all(&[END])?;
    }
    Ok(())
}

/// `None` if the program wrote no such file.
pub fn read_copy(scratch: &Path) -> io::Result<Option<Vec<u8>>> {
    let mut bytes = fs::read(scratch.join(COPY))?;
    Ok(bytes.pop().map(|_| bytes))
}
