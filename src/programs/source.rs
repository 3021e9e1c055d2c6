//! A snapshot of a submission, so that what is built is what was hashed.

use std::collections::BTreeMap;
use std::fs::{self, File, Permissions};
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::runner::is_native_program;
use crate::support::content_hash::ContentHash;
use crate::support::error::{Error, Result};

const MAX_FILES: usize = 10_000;
const MAX_BYTES: u64 = 256 << 20;
/// An empty file that keeps a folder with no files of its own, such as a Makefile's `bin/`.
const FOLDER_MARK: &str = ".keep";
/// Left by tools, never needed to build.
const SKIPPED_FOLDERS: [&str; 3] = ["target", "__MACOSX", "node_modules"];
/// Of C, C++ and CUDA, with their headers.
pub(super) const C_FAMILY: [&str; 9] = ["c", "cc", "cpp", "cxx", "cu", "h", "hh", "hpp", "cuh"];
/// The extensions and names of whatever else a compiler or build tool reads.
const OTHER_CODE: [&str; 5] = ["rs", "toml", "mk", "makefile", "gnumakefile"];

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Source {
    /// The file's or folder's name.
    pub name: String,
    /// By relative path.
    pub files: BTreeMap<PathBuf, Vec<u8>>,
}

impl Source {
    /// Code that a Windows editor saved in a form that Linux's tools reject is converted.
    pub fn converted(mut self) -> Self {
        for (path, bytes) in &mut self.files {
            if let Some(plain) = code_as_utf8(path, bytes).or_else(|| script_for_unix(bytes)) {
                *bytes = plain;
            }
        }
        self
    }

    /// Reads a file, or a folder without its links, hidden files, executables and `private` paths.
    pub fn read(path: &Path, private: &[PathBuf]) -> Result<Self> {
        let real = path
            .canonicalize()
            .map_err(|cause| Error::unreadable(path, &cause))?;
        if private.contains(&real) {
            return Err(Error::in_file(
                path,
                "this is the course's secret, or a link to it",
            ));
        }
        let name = path.file_name().or(real.file_name()).unwrap_or_default();
        let mut source = Self {
            name: name.to_string_lossy().into_owned(),
            files: BTreeMap::new(),
        };
        let mut room = MAX_BYTES;
        if !real.is_dir() {
            source
                .files
                .insert(as_text(name.as_ref()), read_within(path, &mut room)?);
            return Ok(source.converted());
        }
        let (mut folders, mut seen) = (vec![PathBuf::new()], 0);
        while let Some(folder) = folders.pop() {
            let unreadable = |cause| Error::unreadable(&path.join(&folder), &cause);
            let files_before = source.files.len();
            for entry in fs::read_dir(real.join(&folder)).map_err(unreadable)? {
                let entry = entry.map_err(unreadable)?;
                let (name, kind) = (entry.file_name(), entry.file_type().map_err(unreadable)?);
                let relative = folder.join(&name);
                seen += 1;
                if seen > MAX_FILES {
                    return Err(Error::in_file(
                        path,
                        format_args!("a project may hold at most {MAX_FILES} files"),
                    ));
                } else if name.as_encoded_bytes().starts_with(b".")
                    || private.contains(&entry.path())
                {
                } else if kind.is_dir() && !SKIPPED_FOLDERS.iter().any(|skipped| name == *skipped) {
                    folders.push(relative);
                } else if kind.is_file() {
                    let bytes = read_within(&path.join(&relative), &mut room)?;
                    source
                        .files
                        .extend((!is_native_program(&bytes)).then(|| (as_text(&relative), bytes)));
                }
            }
            if source.files.len() == files_before && folder != Path::new("") {
                source
                    .files
                    .insert(as_text(&folder).join(FOLDER_MARK), Vec::new());
            }
        }
        Ok(source.converted())
    }

    /// Whether a folder of this name is left out of a project.
    pub fn ignores_folder(name: &str) -> bool {
        name.starts_with('.') || SKIPPED_FOLDERS.contains(&name)
    }

    /// The bytes of a submission that is one executable or script.
    pub fn executable(&self) -> Option<&[u8]> {
        let (_, bytes) = self
            .files
            .first_key_value()
            .filter(|_| self.files.len() == 1)?;
        (is_native_program(bytes) || is_script(bytes)).then_some(bytes)
    }

    pub fn with_extensions<'a>(
        &'a self,
        extensions: &'a [impl AsRef<str>],
    ) -> impl Iterator<Item = (&'a PathBuf, &'a Vec<u8>)> {
        self.files.iter().filter(|(path, _)| {
            let extension = path.extension().unwrap_or_default();
            extensions
                .iter()
                .any(|wanted| extension.eq_ignore_ascii_case(wanted.as_ref()))
        })
    }

    /// Depends on the files' names and contents alone.
    pub fn fingerprint(&self) -> ContentHash {
        let add = |print: ContentHash, (path, bytes): (&PathBuf, _)| {
            print.with(path.as_os_str().as_encoded_bytes()).with(bytes)
        };
        self.files.iter().fold(ContentHash::default(), add)
    }

    /// Writes the files for a build, which may run as another user, into a private `folder`.
    pub fn unpack(&self, folder: &Path) -> io::Result<()> {
        for (relative, bytes) in &self.files {
            let path = folder.join(relative);
            fs::create_dir_all(path.parent().unwrap_or(folder))?;
            fs::write(&path, bytes)?;
            fs::set_permissions(
                &path,
                Permissions::from_mode(if is_script(bytes) { 0o777 } else { 0o666 }),
            )?;
        }
        Ok(())
    }
}

/// A name in another encoding must still be the same on a compiler's command line and on disk.
fn as_text(path: &Path) -> PathBuf {
    path.to_string_lossy().into_owned().into()
}

/// `#![` opens a Rust file instead.
fn is_script(bytes: &[u8]) -> bool {
    bytes.starts_with(b"#!") && !bytes.starts_with(b"#![")
}

/// `None` unless this is code in UTF-16. Other files may be data, whose bytes matter.
fn code_as_utf8(path: &Path, bytes: &[u8]) -> Option<Vec<u8>> {
    let kind = path.extension().or(path.file_name())?;
    let mut kinds = C_FAMILY.iter().chain(&OTHER_CODE);
    kinds.find(|known| kind.eq_ignore_ascii_case(known))?;
    let (unit, rest): (fn([u8; 2]) -> u16, _) = match bytes {
        [0xFF, 0xFE, rest @ ..] => (u16::from_le_bytes, rest),
        [0xFE, 0xFF, rest @ ..] => (u16::from_be_bytes, rest),
        _ => return None,
    };
    let (pairs, []) = rest.as_chunks() else {
        return None;
    };
    let text: Result<String, _> = char::decode_utf16(pairs.iter().copied().map(unit)).collect();
    text.ok().map(String::into_bytes)
}

/// `None` unless this is a script that a byte-order mark or CRLF would keep from starting.
fn script_for_unix(bytes: &[u8]) -> Option<Vec<u8>> {
    let script = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    if !is_script(script) {
        return None;
    }
    let lines = || script.split_inclusive(|&byte| byte == b'\n');
    if !lines().next()?.ends_with(b"\r\n") {
        return (script.len() < bytes.len()).then(|| script.to_vec());
    }
    let parts = lines().flat_map(|line| match line.strip_suffix(b"\r\n") {
        Some(text) => [text, b"\n"],
        None => [line, b""],
    });
    Some(parts.flatten().copied().collect())
}

fn read_within(path: &Path, room: &mut u64) -> Result<Vec<u8>> {
    let unreadable = |cause| Error::unreadable(path, &cause);
    let found = fs::metadata(path).map_err(unreadable)?;
    if !found.is_file() {
        return Err(Error::in_file(
            path,
            "this is neither a plain file nor a folder",
        ));
    }
    *room = room.checked_sub(found.len()).ok_or_else(|| {
        Error::in_file(
            path,
            format_args!("a submission may hold at most {} MiB", MAX_BYTES >> 20),
        )
    })?;
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(found.len()).read_to_end(&mut bytes))
        .map_err(unreadable)?;
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_code_that_could_not_work_is_converted() {
        let unchanged = None;
        for (name, saved, expected) in [
            ("a.C", &b"\xFF\xFEa\0\xE9\0"[..], Some("aé")),
            ("sub/Makefile", b"\xFE\xFF\0a", Some("a")),
            ("table.bin", b"\xFF\xFEa\0", unchanged),
            ("odd.c", b"\xFF\xFEa\0b", unchanged),
            ("half.c", b"\xFF\xFE\0\xD8", unchanged),
            ("a.c", b"\xEF\xBB\xBFa\r\n", unchanged),
            ("run", b"#!/bin/sh\r\na\rb\r\nc", Some("#!/bin/sh\na\rb\nc")),
            ("run", b"\xEF\xBB\xBF#!/bin/sh\n", Some("#!/bin/sh\n")),
            ("run", b"#!/bin/sh\npayload\r\n", unchanged),
            ("a.rs", b"#![allow(unused)]\r\n", unchanged),
        ] {
            let source = Source {
                name: String::new(),
                files: [(name.into(), saved.to_vec())].into(),
            }
            .converted();
            let expected = expected.map_or(saved, str::as_bytes);
            assert_eq!(source.files[Path::new(name)], expected, "{name}");
        }
    }
}
