//! A class's download, zipped or not, as a list of the entries at its top.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use jiff::Timestamp;
use zip::ZipArchive;

use super::names;
use crate::programs::hand_in::{Files, Reader, Refusable, zip_entries};
use crate::support::error::{Error, Result};

pub struct Download {
    zip: Option<ZipArchive<BufReader<File>>>,
}

pub struct TopEntry {
    pub name: String,
    pub is_folder: bool,
    place: Place,
}

enum Place {
    Disk(PathBuf),
    /// The index of each of its files in the zip. In a folder, each also has its path from there.
    Zip(Vec<(usize, Option<String>)>),
}

impl Download {
    pub fn open(path: &Path) -> Result<(Self, Vec<TopEntry>)> {
        let unreadable = |cause| Error::unreadable(path, &cause);
        let kind = fs::metadata(path).map_err(unreadable)?;
        let (zip, mut entries) = if kind.is_dir() {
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
        // Someone has unpacked the download and zipped its folder, or unpacked it into another.
        let mut with_files = entries.iter().filter(|entry| !entry.holds_no_file());
        if let (Some(only), None) = (with_files.next(), with_files.next())
            && only.is_folder
            && names::of_lms(&only.name).is_none()
        {
            let inner = only.children().map_err(unreadable)?;
            let is_wrapper = only.name == "submissions"
                || (zip.is_some() && path.file_stem() == Some(only.name.as_ref()))
                || inner
                    .iter()
                    .any(|entry| !entry.holds_no_file() && names::of_lms(&entry.name).is_some());
            if is_wrapper {
                entries.retain(TopEntry::holds_no_file);
                entries.extend(inner);
            }
        }
        Ok((Self { zip }, entries))
    }

    pub fn is_zip(&self) -> bool {
        self.zip.is_some()
    }

    /// The files of `entry`, as if it were called `name`.
    pub fn read(&mut self, entry: &TopEntry, name: &str, reader: &mut Reader) -> Refusable<Files> {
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
}

impl TopEntry {
    /// Whether this is a zip's folder without a file. Some systems add such folders by themselves.
    pub fn holds_no_file(&self) -> bool {
        let Place::Zip(members) = &self.place else {
            return false;
        };
        members
            .iter()
            .all(|(_, below)| below.as_deref().is_some_and(is_folder))
    }

    fn children(&self) -> io::Result<Vec<TopEntry>> {
        match &self.place {
            Place::Disk(real) => in_folder(real),
            Place::Zip(members) => {
                let below = |(index, path): &(usize, Option<String>)| Some((*index, path.clone()?));
                Ok(in_zip(members.iter().filter_map(below).collect()))
            }
        }
    }

    /// When a git clone's newest commit was made, by its committer's clock.
    pub fn commit_time(&self) -> Option<Timestamp> {
        let Place::Disk(folder) = &self.place else {
            return None;
        };
        let repository = Some(folder.join(".git")).filter(|path| path.is_dir())?;
        // The repository's own settings are the student's, so git must fetch and run nothing.
        let commit = Command::new("git")
            .args(["--no-pager", "cat-file", "commit", "HEAD"])
            .env("GIT_DIR", repository)
            .env("GIT_ALLOW_PROTOCOL", "none")
            .stdin(Stdio::null())
            .output()
            .ok()?;
        let text = String::from_utf8_lossy(&commit.stdout);
        let committer = text.lines().find(|line| line.starts_with("committer "))?;
        Timestamp::from_second(committer.rsplit(' ').nth(1)?.parse().ok()?).ok()
    }
}

/// What a desktop adds to any folder. `..` is not among it, because that must be reported.
fn is_desktop_file(name: &str) -> bool {
    ["__MACOSX", "Thumbs.db", "desktop.ini", ".DS_Store", ".git"].contains(&name)
        || name.starts_with("._")
}

fn in_folder(folder: &Path) -> io::Result<Vec<TopEntry>> {
    let mut entries = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        entries.push(TopEntry {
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
fn in_zip(members: Vec<(usize, String)>) -> Vec<TopEntry> {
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
    let entry = |(name, members): (String, Vec<(usize, Option<String>)>)| TopEntry {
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
