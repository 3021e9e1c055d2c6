//! Gathers one hand-in's files in memory, within limits. Nothing is unpacked onto the disk.

use std::fmt;
use std::fs::{self, File};
use std::io::{self, Cursor, Read, Seek};
use std::path::{Path, PathBuf};

use flate2::bufread::GzDecoder;
use unicode_normalization::UnicodeNormalization;
use walkdir::{DirEntry, WalkDir};
use zip::ZipArchive;
use zip::result::ZipError;

use super::files::{FOLDER_MARK, Files, below, wrapping_folders};
use super::left_overs::tidy;
use crate::config::Config;
use crate::programs::source::is_tool_folder;
use crate::support::error::describe;
use crate::support::text::one_line;

const MAX_BYTES: u64 = 256 << 20;
const MAX_FILES: usize = 10_000;
const MAX_LINK_BYTES: u64 = 4096;
/// A tar file must be read through even where its entries are left out, so it may be this many
/// times larger than the limit.
const TAR_FACTOR: u64 = 4;
const GZIP_MARK: &[u8] = &[0x1f, 0x8b];

/// The error says why the hand-in is refused.
pub type Refusable<T = ()> = Result<T, String>;

/// Something that its author may have meant to hand in, but that is not judged.
#[derive(Debug, Clone, PartialEq)]
pub struct LeftOut {
    pub path: String,
    pub reason: &'static str,
}

impl fmt::Display for LeftOut {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} {}", one_line(&self.path), self.reason)
    }
}

/// Reads one hand-in. Its limits hold for all the files and archives together.
pub struct Reader {
    max_bytes: u64,
    bytes_left: u64,
    files_left: usize,
    /// The links in the folder or archive that is being read: each one's path and target.
    links: Vec<(String, String)>,
    /// The folders of the assignment's parts. They look like wrapping folders, but must stay.
    part_folders: Vec<String>,
    pub left_out: Vec<LeftOut>,
}

enum Entry<R> {
    File(R),
    Folder,
    Link(String),
}

impl Default for Reader {
    fn default() -> Self {
        Self::within(MAX_BYTES)
    }
}

impl Reader {
    pub fn within(max_bytes: u64) -> Self {
        Self {
            max_bytes,
            bytes_left: max_bytes,
            files_left: MAX_FILES,
            links: Vec::new(),
            part_folders: Vec::new(),
            left_out: Vec::new(),
        }
    }

    pub fn for_problem(self, config: &Config, problem: &str) -> Self {
        let parts = config.parts(problem, None).into_iter();
        Self {
            part_folders: parts
                .filter_map(|part| Some(part.choice.folder? + "/"))
                .collect(),
            ..self
        }
    }

    /// As much of the folders in `prefix` as can go without taking a part's folder along.
    pub(super) fn removable<'a>(&self, files: &Files, prefix: &'a str) -> &'a str {
        let ends = prefix.rmatch_indices('/').map(|(slash, _)| slash + 1);
        let mut starts = ends.chain([0]).map(|end| &prefix[..end]);
        starts
            .find(|start| self.has_part_in(files, start))
            .unwrap_or(prefix)
    }

    pub(super) fn has_part_in(&self, files: &Files, folder: &str) -> bool {
        let mut paths = files.keys().filter_map(|path| path.strip_prefix(folder));
        paths.any(|path| self.part_folders.iter().any(|own| path.starts_with(own)))
    }

    pub(super) fn is_part_folder(&self, name: &str) -> bool {
        self.part_folders.contains(&format!("{name}/"))
    }

    pub fn without_wrapping_folders(&self, files: Files) -> Files {
        let wrapper = wrapping_folders(&files);
        let wrapper = self.removable(&files, &wrapper);
        below(files, wrapper)
    }

    /// The file or folder that a user has named, without the `private` paths in it.
    pub fn read_path(&mut self, path: &Path, private: &[PathBuf]) -> Refusable<Files> {
        let real = path
            .canonicalize()
            .map_err(|cause| unreadable("it", cause))?;
        if private.contains(&real) {
            return Err("this is the course's secret, or a link to it".to_owned());
        } else if !real.is_dir() && !real.is_file() {
            return Err("this is neither a plain file nor a folder".to_owned());
        }
        let name = path
            .file_name()
            .filter(|_| real.is_file())
            .unwrap_or_default();
        self.read_disk(
            &real,
            name.to_string_lossy().trim_start_matches('.'),
            private,
        )
    }

    /// The file, folder or link at `real`, as if it were called `name`.
    pub fn read_disk(&mut self, real: &Path, name: &str, private: &[PathBuf]) -> Refusable<Files> {
        let mut files = Files::new();
        let is_wanted = |found: &DirEntry| {
            let is_skipped =
                found.file_type().is_dir() && is_tool_folder(&found.file_name().to_string_lossy());
            found.depth() == 0 || !(is_skipped || private.iter().any(|path| path == found.path()))
        };
        let walk = WalkDir::new(real)
            .follow_root_links(false)
            .sort_by_file_name();
        for found in walk.into_iter().filter_entry(is_wanted) {
            let found = found.map_err(|cause| unreadable("it", cause.into()))?;
            let below = found.path().strip_prefix(real).unwrap_or(found.path());
            let path = PathBuf::from_iter(Path::new(name).iter().chain(below));
            let (path, kind) = (path.to_string_lossy(), found.file_type());
            let failed = |cause| unreadable(&path, cause);
            let entry = if kind.is_dir() {
                Entry::Folder
            } else if kind.is_symlink() {
                let target = fs::read_link(found.path()).map_err(failed)?;
                Entry::Link(target.to_string_lossy().into_owned())
            } else if kind.is_file()
                && !(found.depth() > 0 && found.file_name().as_encoded_bytes().starts_with(b"."))
            {
                Entry::File(File::open(found.path()).map_err(failed)?)
            } else {
                continue;
            };
            self.add(&mut files, &path, entry)?;
        }
        self.finish(files)
    }

    /// The files of a form, given by their paths and sizes. They lie one after another in `contents`.
    pub fn read_form(
        &mut self,
        parts: &[(String, u64)],
        mut contents: impl Read,
    ) -> Refusable<Files> {
        let mut files = Files::new();
        for (path, size) in parts {
            let mut own = (&mut contents).take(*size);
            self.add(&mut files, path, Entry::File(&mut own))?;
            io::copy(&mut own, &mut io::sink()).map_err(|cause| unreadable(path, cause))?;
        }
        self.finish(files)
    }

    /// Some of a zip's entries, each given by its index and the path that it is to have.
    pub fn read_zip(
        &mut self,
        zip: &mut ZipArchive<impl Read + Seek>,
        entries: impl IntoIterator<Item = (usize, String)>,
    ) -> Refusable<Files> {
        let mut files = Files::new();
        for (index, path) in entries {
            let found = zip
                .by_index(index)
                .map_err(|cause| unreadable(&path, cause.into()))?;
            let entry = if path.is_empty() || path.ends_with('/') {
                Entry::Folder
            } else if found.is_symlink() {
                Entry::Link(io::read_to_string(found.take(MAX_LINK_BYTES)).unwrap_or_default())
            } else {
                Entry::File(found)
            };
            self.add(&mut files, &path, entry)?;
        }
        self.finish(files)
    }

    /// The files in a zip, tar or gzipped tar file. Its bytes decide which it is, and not its name.
    pub fn read_archive(&mut self, name: &str, bytes: &[u8]) -> Refusable<Files> {
        // A damaged archive that was read before may have left links in the list.
        self.links.clear();
        let damaged = |cause| unreadable(name, cause);
        let stream: Box<dyn Read> = match bytes {
            _ if bytes.starts_with(GZIP_MARK) => Box::new(Gunzipped(GzDecoder::new(bytes))),
            _ if bytes.get(257..262) == Some(b"ustar") => Box::new(bytes),
            _ => {
                let mut zip = ZipArchive::new(Cursor::new(bytes)).map_err(|e| damaged(e.into()))?;
                let entries = zip_entries(&zip).map_err(damaged)?;
                return self.read_zip(&mut zip, entries);
            }
        };
        let mut files = Files::new();
        let mut tar = tar::Archive::new(stream.take(TAR_FACTOR * self.max_bytes));
        for found in tar.entries().map_err(damaged)? {
            let found = found.map_err(damaged)?;
            let kind = found.header().entry_type();
            let path = String::from_utf8_lossy(&found.path_bytes()).into_owned();
            let target =
                String::from_utf8_lossy(&found.link_name_bytes().unwrap_or_default()).into_owned();
            let entry = if kind.is_dir() {
                Entry::Folder
            } else if kind.is_symlink() {
                Entry::Link(target)
            } else if kind.is_hard_link() {
                // Its target starts at the top of the archive.
                let depth = parts_of(&path).map_or(0, |parts| parts.len().saturating_sub(1));
                Entry::Link("../".repeat(depth) + &target)
            } else if kind.is_file() || kind.is_gnu_sparse() {
                Entry::File(found)
            } else {
                continue;
            };
            self.add(&mut files, &path, entry)?;
        }
        // gzip's checksum comes after the end of the tar file.
        let mut rest = tar.into_inner();
        io::copy(&mut rest, &mut io::sink()).map_err(damaged)?;
        match rest.limit() {
            0 => Err(format!(
                "{} is too large once it is unpacked",
                one_line(name)
            )),
            _ => self.finish(files),
        }
    }

    /// Hidden files and tools' folders are dropped, and count against no limit.
    fn add(&mut self, files: &mut Files, path: &str, entry: Entry<impl Read>) -> Refusable {
        // Some Windows programs write their own separator, and macOS splits accents from letters.
        let path: String = path.replace('\\', "/").nfc().collect();
        let is_folder = matches!(entry, Entry::Folder);
        let Some(parts) = parts_of(&path).filter(|parts| is_folder || !parts.is_empty()) else {
            return match is_folder {
                true => Ok(()),
                false => Err(format!("{} leads out of its folder", one_line(&path))),
            };
        };
        let (folders, name) = parts.split_at(parts.len() - usize::from(!is_folder));
        let kept = folders
            .iter()
            .take_while(|name| !is_tool_folder(name))
            .count();
        let is_dropped = kept < folders.len() || name.iter().any(|name| name.starts_with('.'));
        match entry {
            Entry::File(contents) if !is_dropped => self.keep(files, parts.join("/"), contents),
            Entry::Link(target) if !is_dropped => {
                self.links.push((parts.join("/"), target));
                self.count_file()
            }
            _ => {
                let mark = [&folders[..kept], &[FOLDER_MARK]].concat().join("/");
                match files.contains_key(&mark) {
                    true => Ok(()),
                    false => self.keep(files, mark, io::empty()),
                }
            }
        }
    }

    fn keep(&mut self, files: &mut Files, path: String, contents: impl Read) -> Refusable {
        self.count_file()?;
        let mut bytes = Vec::new();
        let read = contents.take(self.bytes_left + 1).read_to_end(&mut bytes);
        let size = read.map_err(|cause| unreadable(&path, cause))? as u64;
        let too_large = || format!("it holds more than {} MiB", self.max_bytes >> 20);
        self.bytes_left = self.bytes_left.checked_sub(size).ok_or_else(too_large)?;
        match files.insert(path.clone(), bytes) {
            None => Ok(()),
            Some(_) => Err(format!("it has two files called {}", one_line(&path))),
        }
    }

    fn count_file(&mut self) -> Refusable {
        let too_many = || format!("it holds more than {MAX_FILES} files");
        self.files_left = self.files_left.checked_sub(1).ok_or_else(too_many)?;
        Ok(())
    }

    /// Turns each link into a copy of its target. Only what was gathered can be a target, so a link
    /// never reaches the judge's own files.
    fn finish(&mut self, mut files: Files) -> Refusable<Files> {
        let mut copies = Files::new();
        for (link, target) in std::mem::take(&mut self.links) {
            let target =
                target_of(&link, &target).filter(|target| !Path::new(&link).starts_with(target));
            let originals = target.iter().flat_map(|target| {
                let folder = format!("{target}/");
                let inside = files
                    .range(folder.clone()..)
                    .take_while(move |(path, _)| path.starts_with(&folder));
                let all = files.get_key_value(target).into_iter().chain(inside);
                all.map(|(path, bytes)| (&path[target.len()..], bytes))
            });
            let before = copies.len();
            for (rest, bytes) in originals {
                self.keep(&mut copies, format!("{link}{rest}"), &bytes[..])?;
            }
            if copies.len() == before {
                let reason = "is a link to something that was not handed in";
                self.left_out.push(LeftOut { path: link, reason });
            }
        }
        copies.append(&mut files);
        tidy(&mut copies);
        Ok(copies)
    }
}

/// Every member of a gzip file. `MultiGzDecoder` would refuse the zeros that bsdtar pads one with.
struct Gunzipped<'a>(GzDecoder<&'a [u8]>);

impl Read for Gunzipped<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let (count, rest) = (self.0.read(buffer)?, *self.0.get_ref());
            if count > 0 || buffer.is_empty() || !rest.starts_with(GZIP_MARK) {
                return Ok(count);
            }
            self.0 = GzDecoder::new(rest);
        }
    }
}

/// Names the methods of compression that podium does not read, by their numbers in the zip format.
fn unknown_compression(cause: &io::Error) -> Option<String> {
    let ZipError::CompressionMethodNotSupported(number) = cause.get_ref()?.downcast_ref()? else {
        return None;
    };
    let method = match number {
        12 => "bzip2",
        14 => "LZMA",
        93 => "Zstandard",
        95 => "XZ",
        98 => "PPMd",
        _ => "a rare method",
    };
    Some(format!(
        "it is compressed with {method}; zip it again with the usual method, Deflate"
    ))
}

/// The index and path of each entry. The path of a folder ends in `/`.
pub fn zip_entries(zip: &ZipArchive<impl Read + Seek>) -> io::Result<Vec<(usize, String)>> {
    let mut entries = Vec::new();
    for index in 0..zip.len() {
        let entry = zip.by_index_data(index)?;
        // Many tools write UTF-8 without saying so, and some write Windows's separator.
        let path = match std::str::from_utf8(entry.name_raw()) {
            Ok(path) => path.replace('\\', "/"),
            Err(_) => entry.name()?.replace('\\', "/"),
        };
        entries.push((index, path));
    }
    Ok(entries)
}

/// `None` for a path that does not stay inside its folder.
fn parts_of(path: &str) -> Option<Vec<&str>> {
    let parts = Vec::from_iter(path.split('/').filter(|part| !["", "."].contains(part)));
    let has_drive = parts.first().is_some_and(|first| first.ends_with(':'));
    let escapes = path.starts_with('/') || has_drive || parts.contains(&"..");
    (!escapes && !path.contains('\0')).then_some(parts)
}

/// The path that the link at `link` leads to, or `None` if that is outside the hand-in.
fn target_of(link: &str, target: &str) -> Option<String> {
    let mut parts = Vec::from_iter(link.split('/'));
    parts.pop();
    for part in target.split('/') {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()?),
            name => parts.push(name),
        }
    }
    (!target.starts_with('/')).then(|| parts.join("/").nfc().collect())
}

fn unreadable(path: &str, cause: io::Error) -> String {
    let cause = unknown_compression(&cause).unwrap_or_else(|| describe(&cause));
    format!("cannot read {}: {}", one_line(path), one_line(&cause))
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;
    use crate::testing::feed_damaged;

    const TEXT: &[u8] = b"int main(void) { return 0; }";

    fn gzipped(bytes: &[u8]) -> Vec<u8> {
        let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::none());
        gzip.write_all(bytes).unwrap();
        gzip.finish().unwrap()
    }

    fn archives() -> [Vec<u8>; 3] {
        let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
        let mut tar = tar::Builder::new(Vec::new());
        for path in ["a/main.c", "a/.hidden", "a/target/x"] {
            zip.start_file(path, zip::write::SimpleFileOptions::default())
                .unwrap();
            zip.write_all(TEXT).unwrap();
            let mut header = tar::Header::new_gnu();
            header.set_size(TEXT.len() as u64);
            tar.append_data(&mut header, path, TEXT).unwrap();
        }
        let tar = tar.into_inner().unwrap();
        [zip.finish().unwrap().into_inner(), gzipped(&tar), tar]
    }

    #[test]
    fn a_gzip_file_may_be_padded_or_in_parts_but_not_altered() {
        let unpack = |bytes: &[u8]| Reader::default().read_archive("x", bytes);
        let [_, mut whole, tar] = archives();
        let parts = [gzipped(&tar[..520]), gzipped(&tar[520..]), vec![0; 99]];
        assert_eq!(unpack(&parts.concat()).unwrap()["a/main.c"], TEXT);

        let code = memchr::memmem::find(&whole, TEXT).unwrap();
        whole[code] ^= 1;
        assert!(unpack(&whole).unwrap_err().contains("checksum"));
    }

    #[test]
    fn deflate64_is_read_and_other_methods_are_named() {
        // So short a text is the same in Deflate and Deflate64, so only the headers must change.
        let with_method = |method: u8| {
            let [mut zip, ..] = archives();
            for (header, offset) in [(b"PK\x03\x04", 8), (b"PK\x01\x02", 10)] {
                for start in Vec::from_iter(memchr::memmem::find_iter(&zip, header)) {
                    assert_eq!(std::mem::replace(&mut zip[start + offset], method), 8);
                }
            }
            Reader::default().read_archive("x", &zip)
        };
        assert_eq!(with_method(9).unwrap()["a/main.c"], TEXT);
        assert!(
            with_method(14)
                .unwrap_err()
                .contains("compressed with LZMA")
        );
    }

    #[test]
    fn archives_lose_hidden_files_and_the_folders_of_tools() {
        for bytes in archives() {
            let files = Reader::default().read_archive("x", &bytes).unwrap();
            assert_eq!(files, Files::from([("a/main.c".into(), TEXT.into())]));
        }
    }

    #[test]
    fn a_folder_stays_when_all_its_files_are_dropped() {
        let form = [
            ("Makefile", ""),
            ("a.c", ""),
            ("bin/.gitignore", ""),
            ("obj/x/a.o", "\x7fELF"),
            ("target/.gitkeep", ""),
            ("src/.DS_Store", ""),
            ("src/b.c", ""),
        ];
        let parts = form.map(|(path, text)| (path.to_owned(), text.len() as u64));
        let files =
            Reader::default().read_form(&parts, form.map(|(_, text)| text).concat().as_bytes());
        let paths = Vec::from_iter(files.unwrap().into_keys());
        assert_eq!(
            paths,
            ["Makefile", "a.c", "bin/.keep", "obj/x/.keep", "src/b.c"]
        );
    }

    #[test]
    fn no_path_leaves_its_folder() {
        for path in ["/a", "../a", "a/../../b", "C:/a", "a\0"] {
            assert_eq!(parts_of(path), None, "{path}");
        }
        assert_eq!(parts_of("./a//..b"), Some(vec!["a", "..b"]));
    }

    #[test]
    fn a_damaged_archive_is_refused_or_stays_in_its_folder() {
        let [zip, _, tar] = archives();
        feed_damaged(&[zip, tar], 400, |bytes| {
            let read = Reader::default().read_archive("x", bytes);
            let mut paths = read.iter().flat_map(Files::keys);
            assert!(paths.all(|path| parts_of(path).is_some_and(|parts| !parts.is_empty())));
            read.is_ok()
        });
    }
}
