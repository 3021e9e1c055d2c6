//! A class's download, zipped or not, as a list of the entries at its top.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use jiff::Timestamp;
use zip::ZipArchive;

use super::bundle::{Allowance, Files, Taken, zip_entries};
use super::names;
use crate::support::error::{Error, Result};

pub struct Download {
    zip: Option<ZipArchive<BufReader<File>>>,
}

pub struct Top {
    pub name: String,
    pub is_folder: bool,
    place: Place,
}

enum Place {
    Disk(PathBuf),
    /// Each entry's index, and its path below the top, if it has one.
    Zip(Vec<(usize, Option<String>)>),
}

impl Download {
    pub fn open(path: &Path) -> Result<(Self, Vec<Top>)> {
        let unreadable = |cause| Error::unreadable(path, &cause);
        let kind = fs::metadata(path).map_err(unreadable)?;
        let (zip, mut tops) = if kind.is_dir() {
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
        let mut with_files = tops.iter().filter(|top| !top.is_hollow());
        if let (Some(only), None) = (with_files.next(), with_files.next())
            && only.is_folder
            && names::of_lms(&only.name).is_none()
        {
            let inner = only.children().map_err(unreadable)?;
            let is_wrapper = only.name == "submissions"
                || (zip.is_some() && path.file_stem() == Some(only.name.as_ref()))
                || inner
                    .iter()
                    .any(|top| !top.is_hollow() && names::of_lms(&top.name).is_some());
            if is_wrapper {
                tops.retain(Top::is_hollow);
                tops.extend(inner);
            }
        }
        Ok((Self { zip }, tops))
    }

    pub fn is_zip(&self) -> bool {
        self.zip.is_some()
    }

    /// The files of `top`, as if it were called `name`.
    pub fn read(&mut self, top: &Top, name: &str, allowance: &mut Allowance) -> Taken<Files> {
        let mut files = Files::new();
        match (&top.place, &mut self.zip) {
            (Place::Disk(real), _) => allowance.take_from_disk(&mut files, real, name)?,
            (Place::Zip(members), Some(zip)) => {
                for (index, below) in members {
                    let path = match below {
                        Some(below) if is_folder(below) => continue,
                        Some(below) if name.is_empty() => below.clone(),
                        Some(below) => format!("{name}/{below}"),
                        None => name.to_owned(),
                    };
                    allowance.take_from_zip(&mut files, zip, *index, &path)?;
                }
            }
            (Place::Zip(_), None) => {}
        }
        Ok(files)
    }
}

impl Top {
    /// Whether this is a zip's folder without a file. Systems add those for nobody's work too.
    pub fn is_hollow(&self) -> bool {
        let Place::Zip(members) = &self.place else {
            return false;
        };
        members
            .iter()
            .all(|(_, below)| below.as_deref().is_some_and(is_folder))
    }

    fn children(&self) -> io::Result<Vec<Top>> {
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
fn is_litter(name: &str) -> bool {
    ["__MACOSX", "Thumbs.db", "desktop.ini", ".DS_Store", ".git"].contains(&name)
        || name.starts_with("._")
}

fn in_folder(folder: &Path) -> io::Result<Vec<Top>> {
    let mut tops = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        tops.push(Top {
            name: entry.file_name().to_string_lossy().into_owned(),
            is_folder: entry.file_type()?.is_dir(),
            place: Place::Disk(entry.path()),
        });
    }
    tops.retain(|top| !is_litter(&top.name));
    tops.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(tops)
}

/// Of a zip entry's path, or of what remains of it below a folder.
fn is_folder(path: &str) -> bool {
    path.is_empty() || path.ends_with('/')
}

/// A folder without files is a top too, so that its student is not overlooked.
fn in_zip(entries: Vec<(usize, String)>) -> Vec<Top> {
    let mut tops: BTreeMap<String, Vec<_>> = BTreeMap::new();
    for (index, path) in entries {
        let path = path.trim_start_matches("./");
        let (top, below) = match path.split_once('/') {
            Some((top, below)) if !["", ".."].contains(&top) => (top, Some(below.to_owned())),
            _ if is_folder(path) => continue,
            _ => (path, None),
        };
        tops.entry(top.to_owned()).or_default().push((index, below));
    }
    let top = |(name, members): (String, Vec<(usize, Option<String>)>)| Top {
        name,
        is_folder: members.iter().any(|(_, below)| below.is_some()),
        place: Place::Zip(members),
    };
    tops.into_iter()
        .map(top)
        .filter(|top| !is_litter(&top.name))
        .collect()
}
