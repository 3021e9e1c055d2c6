//! The files of a hand-in, and what their names and contents tell.

use std::collections::BTreeMap;

use memchr::memmem;

/// By path, with `/` between its parts.
pub type Files = BTreeMap<String, Vec<u8>>;

/// An empty file of this name stands for an empty folder, such as a Makefile's `bin/`.
pub const FOLDER_MARK: &str = ".keep";
const ARCHIVE_ENDINGS: [&str; 4] = [".zip", ".tar", ".tar.gz", ".tgz"];
const PROSE_ENDINGS: [&str; 4] = [".txt", ".md", ".pdf", ".html"];
/// The extensions of reports, pictures and tables, and the names of notes that have none.
const DOCUMENTS: &str = "txt md rst tex pdf html htm doc docx odt rtf ppt pptx png jpg jpeg gif svg \
    csv tsv xls xlsx ods log yml json ipynb readme license notes todo authors";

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

/// Whether a file with a name like this is for people, and not for a build.
pub fn is_document(path: &str) -> bool {
    let name = file_name(path).to_lowercase();
    let kind = name.rsplit('.').next().unwrap_or_default();
    name != "cmakelists.txt" && DOCUMENTS.split(' ').any(|known| known == kind)
}

pub fn has_main(code: &[u8]) -> bool {
    memmem::find_iter(code, "main").any(|at| {
        let is_in_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
        !code[..at].last().is_some_and(is_in_word)
            && code[at + "main".len()..]
                .trim_ascii_start()
                .starts_with(b"(")
    })
}

/// Whether `code` takes in a file called `name`, as `#include` and `include_str!` do.
pub fn includes(code: &[u8], name: &str) -> bool {
    memmem::find_iter(code, name).any(|at| {
        let (before, after) = (&code[..at], &code[at + name.len()..]);
        let line = || {
            before
                .rsplit(|&byte| byte == b'\n')
                .next()
                .unwrap_or(before)
        };
        matches!(before.last(), Some(b'"' | b'<' | b'/'))
            && matches!(after.first(), Some(b'"' | b'>'))
            && memmem::find(line(), b"include").is_some()
    })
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

/// The files in the folder `prefix`, which is empty or ends in `/`, by their paths from there.
pub fn below(files: Files, prefix: &str) -> Files {
    let inside = |(path, bytes): (String, _)| Some((path.strip_prefix(prefix)?.to_owned(), bytes));
    files.into_iter().filter_map(inside).collect()
}
