//! A snapshot of a submission, so that what is built is what was hashed.

use std::collections::BTreeMap;
use std::fs::{self, File, Permissions};
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::runner::is_native_program;
use crate::support::error::{Error, Result};
use crate::support::fingerprint::Fingerprint;

const MAX_FILES: usize = 10_000;
const MAX_BYTES: u64 = 256 << 20;
/// An empty file that keeps a folder with no files of its own, such as a Makefile's `bin/`.
const FOLDER_MARK: &str = ".keep";
/// Left by tools, never needed to build.
const SKIPPED_FOLDERS: [&str; 3] = ["target", "__MACOSX", "node_modules"];

#[derive(Debug, Clone, PartialEq)]
pub struct Source {
    /// The file's or folder's name.
    pub name: String,
    /// By relative path.
    pub files: BTreeMap<PathBuf, Vec<u8>>,
}

impl Source {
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
            return Ok(source);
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
        Ok(source)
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
    pub fn fingerprint(&self) -> Fingerprint {
        let add = |print: Fingerprint, (path, bytes): (&PathBuf, _)| {
            print.with(path.as_os_str().as_encoded_bytes()).with(bytes)
        };
        self.files.iter().fold(Fingerprint::default(), add)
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
