//! A class's download, zipped or not, as a tree of entries.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};

use walkdir::WalkDir;
use zip::ZipArchive;

use crate::programs::hand_in::{Files, Reader, Refusable, is_document, zip_entries};
use crate::support::error::{Error, Result};

pub struct Download {
    zip: Option<ZipArchive<BufReader<File>>>,
}

#[derive(Clone)]
pub struct Entry {
    pub name: String,
    pub is_folder: bool,
    place: Place,
}

#[derive(Clone)]
enum Place {
    Disk(PathBuf),
    /// The index of each of its files in the zip. In a folder, each also has its path from there.
    Zip(Vec<(usize, Option<String>)>),
}

impl Download {
    pub fn open(path: &Path) -> Result<(Self, Vec<Entry>)> {
        let unreadable = |cause| Error::unreadable(path, &cause);
        let kind = fs::metadata(path).map_err(unreadable)?;
        let (zip, entries) = if kind.is_dir() {
            (None, in_folder(path).map_err(unreadable)?)
        } else {
            let not_zip = |cause: &dyn std::fmt::Display| {
                let wanted = "expected a zip file, or a folder with an entry for each student";
                Error::in_file(path, format_args!("{wanted} ({cause})"))
            };
            if !kind.is_file() {
                return Err(not_zip(&"this is not a plain file"));
            }
            let file = BufReader::new(File::open(path).map_err(unreadable)?);
            let zip = ZipArchive::new(file).map_err(|cause| not_zip(&cause))?;
            let entries = zip_entries(&zip).map_err(|cause| not_zip(&cause))?;
            (Some(zip), in_zip(entries))
        };
        Ok((Self { zip }, entries))
    }

    /// The files of `entry`, as if it were called `name`.
    pub fn read(&mut self, entry: &Entry, name: &str, reader: &mut Reader) -> Refusable<Files> {
        let renamed = |(index, below): &(usize, Option<String>)| match below {
            Some(below) if name.is_empty() => (*index, below.clone()),
            Some(below) => (*index, format!("{name}/{below}")),
            None => (*index, name.to_owned()),
        };
        match (&entry.place, &mut self.zip) {
            (Place::Disk(real), _) => reader.read_disk(real, name, &[]),
            (Place::Zip(members), Some(zip)) => reader.read_zip(zip, members.iter().map(renamed)),
            (Place::Zip(_), None) => Ok(Files::new()),
        }
    }

    /// The bytes of an entry that is a file.
    pub fn bytes(&mut self, entry: &Entry) -> Refusable<Vec<u8>> {
        let mut files = self.read(entry, "it", &mut Reader::default())?;
        files
            .remove("it")
            .ok_or_else(|| "it is not a plain file".to_owned())
    }

    /// Shows `visit` each plain file in the `.git` folder of `clone`, with its path from there.
    pub fn visit_repository(
        &mut self,
        clone: &Entry,
        visit: &mut dyn FnMut(&str, &mut dyn Read) -> io::Result<()>,
    ) -> io::Result<()> {
        match (&clone.place, &mut self.zip) {
            (Place::Disk(real), _) => {
                let repository = real.join(".git");
                for found in WalkDir::new(&repository).follow_root_links(false) {
                    let found = found?;
                    let path = found.path().strip_prefix(&repository).ok();
                    if let Some(path) = path.and_then(Path::to_str)
                        && found.file_type().is_file()
                    {
                        visit(path, &mut File::open(found.path())?)?;
                    }
                }
            }
            (Place::Zip(members), Some(zip)) => {
                for (index, below) in members {
                    let path = below.as_ref().and_then(|path| path.strip_prefix(".git/"));
                    if let Some(path) = path.filter(|path| !is_folder(path)) {
                        visit(path, &mut zip.by_index(*index)?)?;
                    }
                }
            }
            (Place::Zip(_), None) => {}
        }
        Ok(())
    }
}

impl Entry {
    /// Whether this is a zip's folder without a file. Some systems add such folders by themselves.
    pub fn holds_no_file(&self) -> bool {
        let Place::Zip(members) = &self.place else {
            return false;
        };
        members
            .iter()
            .all(|(_, below)| below.as_deref().is_some_and(is_folder))
    }

    /// False for a report or a sheet, and for what is hidden or empty.
    pub fn may_hold_program(&self) -> bool {
        !self.holds_no_file()
            && !self.name.starts_with('.')
            && (self.is_folder || !is_document(&self.name))
    }

    pub fn is_clone(&self) -> bool {
        match &self.place {
            Place::Disk(real) => {
                self.is_folder
                    && (real.join(".git").symlink_metadata()).is_ok_and(|git| git.is_dir())
            }
            Place::Zip(members) => {
                (members.iter()).any(|(_, path)| path.as_deref() == Some(".git/HEAD"))
            }
        }
    }

    /// `None` for a file, or for a folder that cannot be listed. Reading that folder will say why.
    pub fn children(&self) -> Option<Vec<Entry>> {
        match &self.place {
            _ if !self.is_folder => None,
            Place::Disk(real) => in_folder(real).ok(),
            Place::Zip(members) => {
                let below = |(index, path): &(usize, Option<String>)| Some((*index, path.clone()?));
                Some(in_zip(members.iter().filter_map(below).collect()))
            }
        }
    }
}

/// What a desktop adds to any folder. `..` is not among it, because that must be reported.
fn is_desktop_file(name: &str) -> bool {
    ["__MACOSX", "Thumbs.db", "desktop.ini", ".DS_Store", ".git"].contains(&name)
        || name.starts_with("._")
}

fn in_folder(folder: &Path) -> io::Result<Vec<Entry>> {
    let mut entries = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        entries.push(Entry {
            name: entry.file_name().to_string_lossy().into_owned(),
            is_folder: entry.file_type()?.is_dir(),
            place: Place::Disk(entry.path()),
        });
    }
    entries.retain(|entry| !is_desktop_file(&entry.name));
    entries.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(entries)
}

/// `path` is a zip entry's path, or the part of it below a folder.
fn is_folder(path: &str) -> bool {
    path.is_empty() || path.ends_with('/')
}

/// A folder without files is an entry too, so that its student is not overlooked.
fn in_zip(members: Vec<(usize, String)>) -> Vec<Entry> {
    let mut entries: BTreeMap<String, Vec<_>> = BTreeMap::new();
    for (index, path) in members {
        let path = path.trim_start_matches("./");
        let (entry, below) = match path.split_once('/') {
            Some((entry, below)) if !["", ".."].contains(&entry) => (entry, Some(below.to_owned())),
            _ if is_folder(path) => continue,
            _ => (path, None),
        };
        entries
            .entry(entry.to_owned())
            .or_default()
            .push((index, below));
    }
    let entry = |(name, members): (String, Vec<(usize, Option<String>)>)| Entry {
        name,
        is_folder: members.iter().any(|(_, below)| below.is_some()),
        place: Place::Zip(members),
    };
    entries
        .into_iter()
        .map(entry)
        .filter(|entry| !is_desktop_file(&entry.name))
        .collect()
}
