//! The files of a hand-in, and what their names and contents tell.

use std::collections::BTreeMap;

use memchr::memmem;

use crate::runner::is_native_program;

/// By path, with `/` between its parts.
pub type Files = BTreeMap<String, Vec<u8>>;

/// An empty file of this name stands for an empty folder, such as a Makefile's `bin/`.
pub const FOLDER_MARK: &str = ".keep";
const ARCHIVE_ENDINGS: [&str; 4] = [".zip", ".tar", ".tar.gz", ".tgz"];
const PROSE_ENDINGS: [&str; 4] = [".txt", ".md", ".pdf", ".html"];

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

pub fn is_folder_mark(path: &str) -> bool {
    file_name(path) == FOLDER_MARK
}

/// `None` unless `name` is that of an archive.
pub fn archive_stem(name: &str) -> Option<&str> {
    let lower = name.to_ascii_lowercase();
    let ending = ARCHIVE_ENDINGS
        .iter()
        .find(|ending| lower.ends_with(*ending))?;
    Some(&name[..name.len() - ending.len()])
}

pub fn has_main(code: &[u8]) -> bool {
    ["main(", "main ("]
        .iter()
        .any(|main| memmem::find(code, main.as_bytes()).is_some())
}

/// Whether another file uses `name`, as an `#include` or a Makefile does.
pub fn is_mentioned(files: &Files, name: &str) -> bool {
    let is_prose = |path: &str| {
        PROSE_ENDINGS
            .iter()
            .any(|end| path.to_lowercase().ends_with(end))
    };
    files.iter().any(|(path, bytes)| {
        path != name
            && !is_prose(path)
            && archive_stem(path).is_none()
            && memmem::find(bytes, name.as_bytes()).is_some()
    })
}

/// The folders that hold all the files, as in `lab/src/`.
pub fn wrapping_folders(files: &Files) -> String {
    let paths = || files.keys().filter(|path| !is_folder_mark(path));
    let first = paths().next().cloned().unwrap_or_default();
    let prefixes = first.match_indices('/').map(|(slash, _)| &first[..=slash]);
    let shared = prefixes.take_while(|prefix| paths().all(|path| path.starts_with(prefix)));
    shared.last().unwrap_or_default().to_owned()
}

pub fn without_wrapping_folders(files: Files) -> Files {
    let wrapper = wrapping_folders(&files);
    below(files, &wrapper)
}

/// The files in the folder `prefix`, which is empty or ends in `/`, by their paths from there.
pub fn below(files: Files, prefix: &str) -> Files {
    let inside = |(path, bytes): (String, _)| Some((path.strip_prefix(prefix)?.to_owned(), bytes));
    files.into_iter().filter_map(inside).collect()
}

/// Drops what an earlier build left, and the marks of folders that are not empty. An executable
/// stays only if it comes alone.
pub fn tidy(files: &mut Files) {
    let count = |files: &Files| files.keys().filter(|path| !is_folder_mark(path)).count();
    if count(files) > 1 {
        let built = Vec::from_iter(files.extract_if(.., |_, bytes| is_native_program(bytes)));
        for (folder, _) in built.iter().filter_map(|(path, _)| path.rsplit_once('/')) {
            files.insert(format!("{folder}/{FOLDER_MARK}"), Vec::new());
        }
    }
    // A single file has no Makefile, so it needs no empty folder.
    let is_alone = count(files) <= 1;
    let is_needless = |mark: &&String| {
        let folder = mark.strip_suffix(FOLDER_MARK).unwrap_or_default();
        let inside = files
            .range(folder.to_owned()..)
            .take_while(|(path, _)| path.starts_with(folder));
        is_alone || inside.take(2).count() > 1
    };
    let marks = files.keys().filter(|path| is_folder_mark(path));
    for mark in Vec::from_iter(marks.filter(is_needless).cloned()) {
        files.remove(&mark);
    }
}
