//! One student's files, gathered in memory within limits. Nothing is unpacked onto the disk.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Cursor, Read, Seek};
use std::path::Path;

use flate2::bufread::GzDecoder;
use unicode_normalization::UnicodeNormalization;
use zip::ZipArchive;

use crate::programs::Source;
use crate::support::error::describe;
use crate::support::text::one_line;

const MAX_BYTES: u64 = 64 << 20;
const MAX_ENTRIES: usize = 10_000;
/// A tar file is read through even where its entries are left out, up to this many limits.
const TAR_FACTOR: u64 = 16;
const GZIP_MARK: &[u8] = &[0x1f, 0x8b];

/// By path, with `/` between its parts.
pub type Files = BTreeMap<String, Vec<u8>>;
/// The error is why the student's hand-in is refused.
pub type Taken<T = ()> = Result<T, String>;

/// What one student may still use up, over all their files and archives.
pub struct Allowance {
    limit: u64,
    bytes: u64,
    entries: usize,
}

impl Default for Allowance {
    fn default() -> Self {
        Self::of(MAX_BYTES)
    }
}

impl Allowance {
    pub fn of(limit: u64) -> Self {
        Self {
            limit,
            bytes: limit,
            entries: MAX_ENTRIES,
        }
    }

    /// Adds one entry to `files`, unless it is litter. `contents` is `None` for a link or device.
    pub fn take(&mut self, files: &mut Files, path: &str, contents: Option<impl Read>) -> Taken {
        let shown = one_line(path);
        self.count_entry()?;
        let parts = parts_of(path).ok_or_else(|| format!("{shown} leads out of its folder"))?;
        if is_litter(&parts) {
            return Ok(());
        }
        let contents = contents.ok_or_else(|| format!("{shown} is a link, not a plain file"))?;
        let mut bytes = Vec::new();
        let read = contents.take(self.bytes + 1).read_to_end(&mut bytes);
        let size = read.map_err(|cause| unreadable(path, cause))? as u64;
        self.bytes = (self.bytes.checked_sub(size)).ok_or_else(|| {
            format!(
                "it holds more than {} MiB",
                self.limit as f64 / f64::from(1 << 20)
            )
        })?;
        match files.insert(parts.join("/").nfc().collect(), bytes) {
            None => Ok(()),
            Some(_) => Err(format!("it has two files called {shown}")),
        }
    }

    fn count_entry(&mut self) -> Taken {
        self.entries = (self.entries.checked_sub(1))
            .ok_or_else(|| format!("it holds more than {MAX_ENTRIES} files"))?;
        Ok(())
    }

    /// Takes a file, or a folder with all in it, from the disk as `path`.
    pub fn take_from_disk(&mut self, files: &mut Files, real: &Path, path: &str) -> Taken {
        let mut pending = vec![(real.to_owned(), path.to_owned())];
        while let Some((real, path)) = pending.pop() {
            let failed = |cause| unreadable(&path, cause);
            let kind = fs::symlink_metadata(&real).map_err(failed)?;
            if !kind.is_dir() {
                let file = kind.is_file().then(|| File::open(&real));
                self.take(files, &path, file.transpose().map_err(failed)?)?;
            } else if !Source::ignores_folder(path.rsplit('/').next().unwrap_or_default()) {
                self.count_entry()?;
                for entry in fs::read_dir(&real).map_err(failed)? {
                    let entry = entry.map_err(failed)?;
                    let inner = Path::new(&path).join(entry.file_name());
                    pending.push((entry.path(), inner.to_string_lossy().into_owned()));
                }
            }
        }
        Ok(())
    }

    pub fn take_from_zip(
        &mut self,
        files: &mut Files,
        zip: &mut ZipArchive<impl Read + Seek>,
        index: usize,
        path: &str,
    ) -> Taken {
        let entry = zip
            .by_index(index)
            .map_err(|cause| unreadable(path, cause.into()))?;
        let is_link = entry.is_symlink();
        self.take(files, path, (!is_link).then_some(entry))
    }

    /// The files in a zip, tar or gzipped tar file, whichever its bytes say that it is.
    pub fn unpack(&mut self, name: &str, bytes: &[u8]) -> Taken<Files> {
        let mut files = Files::new();
        let damaged = |cause| unreadable(name, cause);
        let stream: Box<dyn Read> = match bytes {
            _ if bytes.starts_with(GZIP_MARK) => Box::new(Gunzipped(GzDecoder::new(bytes))),
            _ if bytes.get(257..262) == Some(b"ustar") => Box::new(bytes),
            _ => {
                let mut zip = ZipArchive::new(Cursor::new(bytes)).map_err(|e| damaged(e.into()))?;
                let entries = zip_entries(&zip).map_err(damaged)?;
                for (index, path) in entries.iter().filter(|(_, path)| !path.ends_with('/')) {
                    self.take_from_zip(&mut files, &mut zip, *index, path)?;
                }
                return Ok(files);
            }
        };
        let mut tar = tar::Archive::new(stream.take(TAR_FACTOR * self.limit));
        for entry in tar.entries().map_err(damaged)? {
            let entry = entry.map_err(damaged)?;
            let kind = entry.header().entry_type();
            let path = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
            if !kind.is_dir() && !kind.is_pax_global_extensions() {
                self.take(&mut files, &path, kind.is_file().then_some(entry))?;
            }
        }
        // gzip's checksum comes after the end of the tar file.
        let mut rest = tar.into_inner();
        io::copy(&mut rest, &mut io::sink()).map_err(damaged)?;
        match rest.limit() {
            0 => Err(format!("{} unpacks to too much", one_line(name))),
            _ => Ok(files),
        }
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

/// The index and path of each entry. A folder's ends in `/`.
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
    let has_drive = parts.first()?.ends_with(':');
    let escapes = path.starts_with('/') || has_drive || parts.contains(&"..");
    (!escapes && !path.contains('\0')).then_some(parts)
}

fn is_litter(parts: &[&str]) -> bool {
    parts.split_last().is_some_and(|(file, folders)| {
        // These stand for an empty folder, which a Makefile may write to.
        let keeps_folder = !folders.is_empty() && [".keep", ".gitkeep"].contains(file);
        (file.starts_with('.') && !keeps_folder)
            || folders.iter().any(|folder| Source::ignores_folder(folder))
    })
}

fn unreadable(path: &str, cause: io::Error) -> String {
    format!(
        "cannot read {}: {}",
        one_line(path),
        one_line(&describe(&cause))
    )
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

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
        let unpack = |bytes: &[u8]| Allowance::default().unpack("x", bytes);
        let [_, mut whole, tar] = archives();
        let parts = [gzipped(&tar[..520]), gzipped(&tar[520..]), vec![0; 99]];
        assert_eq!(unpack(&parts.concat()).unwrap()["a/main.c"], TEXT);

        let code = memchr::memmem::find(&whole, TEXT).unwrap();
        whole[code] ^= 1;
        assert!(unpack(&whole).unwrap_err().contains("checksum"));
    }

    #[test]
    fn archives_lose_their_litter() {
        for bytes in archives() {
            let files = Allowance::default().unpack("x", &bytes).unwrap();
            assert_eq!(files, Files::from([("a/main.c".into(), TEXT.into())]));
        }
    }

    #[test]
    fn the_mark_of_an_empty_folder_is_no_litter() {
        assert!(!is_litter(&["bin", ".gitkeep"]));
        assert!(is_litter(&[".gitkeep"]) && is_litter(&["target", ".gitkeep"]));
    }

    #[test]
    fn no_path_leaves_its_folder() {
        for path in ["/a", "../a", "a/../../b", "C:/a", "", ".", "a\0"] {
            assert_eq!(parts_of(path), None, "{path}");
        }
        assert_eq!(parts_of("./a//..b"), Some(vec!["a", "..b"]));
    }

    proptest! {
        #![proptest_config(seeded(400))]

        #[test]
        fn a_damaged_archive_is_read_or_refused(kind in 0..3usize, at in any::<prop::sample::Index>(), byte: u8, cut: bool) {
            let mut bytes = archives()[kind].clone();
            let at = at.index(bytes.len());
            bytes[at] = byte;
            bytes.truncate(if cut { at } else { usize::MAX });
            if let Ok(files) = Allowance::default().unpack("x", &bytes) {
                prop_assert!(files.keys().all(|path| parts_of(path).is_some()));
            }
        }
    }
}
