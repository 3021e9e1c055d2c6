//! A submission's files in memory, so that what is built is exactly what was hashed.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::io::{self, Cursor, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use zip::write::{SimpleFileOptions, ZipWriter};

use crate::config::Rung;
use crate::config::Toolchain;
use crate::runner::is_native_program;
use crate::support::content_hash::ContentHash;
use crate::support::error::{Context, Result};
use crate::support::{embedded, text};

/// Tools leave these, and no build needs them.
const TOOL_FOLDERS: [&str; 4] = ["target", "__MACOSX", "__pycache__", "node_modules"];
/// The extensions of C, C++ and CUDA, with their headers.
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
    /// A source with only one file is named after that file.
    pub fn from_files(files: impl IntoIterator<Item = (String, Vec<u8>)>) -> Self {
        let files = BTreeMap::from_iter(
            files
                .into_iter()
                .map(|(path, bytes)| (PathBuf::from(path), bytes)),
        );
        let only = files.keys().next().filter(|_| files.len() == 1);
        let name = only.map_or("project".into(), |path| path.to_string_lossy().into_owned());
        Self { name, files }
    }

    pub fn of_rung(rung: Rung) -> Self {
        Self {
            name: rung.name.to_owned(),
            ..Self::from_files([(rung.file.to_owned(), rung.code.into())])
        }
    }

    /// The name for the program at `path`, which may be `.`.
    pub fn name_of(path: &Path) -> String {
        let real = path.canonicalize().unwrap_or_default();
        path.file_name()
            .or(real.file_name())
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned()
    }

    pub fn size(&self) -> u64 {
        self.files.values().map(|bytes| bytes.len() as u64).sum()
    }

    /// A zip with the files in a folder that is named after the source.
    pub fn zipped(&self) -> Result<Vec<u8>> {
        let folder = self
            .name
            .replace(|letter: char| !letter.is_alphanumeric(), "-");
        // A reader would drop a folder with a tool's name.
        let folder = if is_tool_folder(&folder) || folder.is_empty() {
            "project"
        } else {
            &folder
        };
        let pack = || -> zip::result::ZipResult<Vec<u8>> {
            let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
            for (path, bytes) in &self.files {
                zip.start_file(
                    format!("{folder}/{}", path.display()),
                    SimpleFileOptions::default().unix_permissions(if is_runnable(bytes) {
                        0o755
                    } else {
                        0o644
                    }),
                )?;
                zip.write_all(bytes)?;
            }
            Ok(zip.finish()?.into_inner())
        };
        pack().cannot("make a zip")
    }

    /// Converts code that a Windows editor saved in a form which Linux's tools reject.
    pub fn converted(mut self) -> Self {
        for (path, bytes) in &mut self.files {
            if let Some(plain) = code_as_utf8(path, bytes).or_else(|| script_for_unix(bytes)) {
                *bytes = plain;
            }
        }
        self
    }

    /// Converts the UTF-16 that `converted` leaves, because only some toolchains read those files.
    pub(super) fn convert_for(&mut self, toolchain: &Toolchain) {
        for (path, bytes) in &mut self.files {
            let extension = path.extension().unwrap_or_default();
            let is_read = (toolchain.sources.iter()).any(|own| extension.eq_ignore_ascii_case(own))
                || (toolchain.detect.files.iter()).any(|name| path.ends_with(name));
            if is_read && text::is_utf16(bytes) {
                *bytes = text::decode(bytes).into_owned().into_bytes();
            }
        }
    }

    /// With --toolchain, a lone file of any name is taken at the user's word. This is its copy under
    /// a name that the toolchain knows.
    pub(super) fn lone_file_as(&self, toolchain: &Toolchain) -> Option<(PathBuf, Vec<u8>)> {
        let is_known = self.with_extensions(&toolchain.sources).next().is_some();
        let (path, bytes) =
            (self.files.first_key_value()).filter(|_| self.files.len() == 1 && !is_known)?;
        Some((
            path.with_added_extension(toolchain.sources.first()?),
            bytes.clone(),
        ))
    }

    /// Adds a file of reference/projects.
    pub(super) fn add_embedded(&mut self, name: &str) {
        let code = embedded::reference("projects", name).unwrap_or_default();
        self.files.insert(name.into(), code.into());
    }

    /// The only file of a submission that is one executable or script.
    pub fn executable(&self) -> Option<&Path> {
        let (path, bytes) = self
            .files
            .first_key_value()
            .filter(|_| self.files.len() == 1)?;
        is_runnable(bytes).then_some(path)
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
    pub fn hash(&self) -> ContentHash {
        let add = |hash: ContentHash, (path, bytes): (&PathBuf, _)| {
            hash.with(path.as_os_str().as_encoded_bytes()).with(bytes)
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

/// Whether a folder of this name is left out of a project.
pub fn is_tool_folder(name: &str) -> bool {
    name.starts_with('.') || TOOL_FOLDERS.contains(&name)
}

/// Whether a compiler or a build tool reads files with a name like this.
pub fn is_code(path: &Path) -> bool {
    let kind = path.extension().or(path.file_name()).unwrap_or_default();
    C_FAMILY
        .iter()
        .chain(&OTHER_CODE)
        .any(|known| kind.eq_ignore_ascii_case(known))
}

/// Whether a file with a name like this is C, C++, CUDA or Rust.
pub fn is_compiled(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    (C_FAMILY.iter().chain(&["rs"])).any(|known| extension.eq_ignore_ascii_case(known))
}

pub(super) fn is_runnable(bytes: &[u8]) -> bool {
    is_native_program(bytes) || is_script(bytes)
}

/// `#![` opens a Rust file instead.
fn is_script(bytes: &[u8]) -> bool {
    bytes.starts_with(b"#!") && !bytes.starts_with(b"#![")
}

/// `None` unless this is code in UTF-16. Other files may be data, whose bytes matter.
fn code_as_utf8(path: &Path, bytes: &[u8]) -> Option<Vec<u8>> {
    (is_code(path) && text::is_utf16(bytes)).then(|| text::decode(bytes).into_owned().into_bytes())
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
