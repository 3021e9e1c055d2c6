//! A new course folder.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use super::ci;
use crate::config::{DEFAULT_SECRET_FILE, FILE_NAME};
use crate::support::embedded::reference;
use crate::support::error::{Error, Result};
use crate::support::{files, secret};

/// The problem that the commented judge.toml takes as its example.
const EXAMPLE: &str = "storms";
const IGNORED: [&str; 3] = ["/secret", "/podium.db*", "*-links.csv"];

/// Writes what `folder` lacks and changes nothing else, so a secret is never replaced. Returns
/// each file's path, and whether it was written.
pub fn write_course(folder: &Path, problem: &str) -> Result<Vec<(&'static str, bool)>> {
    let settings = reference("course", FILE_NAME).unwrap_or_default();
    let mut files = vec![
        (FILE_NAME, settings.replace(EXAMPLE, problem), 0o666),
        (DEFAULT_SECRET_FILE, secret::of_length(32)? + "\n", 0o600),
    ];
    let with_mode = |(name, text, runs)| (name, text, if runs { 0o777 } else { 0o666 });
    files.extend(ci::files(problem).into_iter().map(with_mode));

    // This is written first, so that git ignores the secret from the start.
    let mut written = vec![(".gitignore", ignore_private_files(folder)?)];
    for (name, text, mode) in files {
        let path = folder.join(name);
        let is_new = path.symlink_metadata().is_err();
        if is_new {
            create(&path, &text, mode)?;
        }
        written.push((name, is_new));
    }
    Ok(written)
}

fn ignore_private_files(folder: &Path) -> Result<bool> {
    let path = folder.join(".gitignore");
    let old = String::from_utf8_lossy(&fs::read(&path).unwrap_or_default()).into_owned();
    let is_missing = |rule: &&str| !old.lines().any(|line| line.trim() == *rule);
    let missing = Vec::from_iter(IGNORED.into_iter().filter(is_missing));
    if !missing.is_empty() {
        fs::create_dir_all(folder).map_err(|cause| Error::unwritable(folder, &cause))?;
        files::append_lines(&path, (missing.join("\n") + "\n").as_bytes())?;
    }
    Ok(!missing.is_empty())
}

fn create(path: &Path, text: &str, mode: u32) -> Result<()> {
    fs::create_dir_all(path.parent().unwrap_or(path))
        .and_then(|()| {
            File::options()
                .write(true)
                .create_new(true)
                .mode(mode)
                .open(path)
        })
        .and_then(|mut file| file.write_all(text.as_bytes()))
        .map_err(|cause| Error::unwritable(path, &cause))
}
