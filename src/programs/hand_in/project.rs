//! From the files that a student handed in to the project that they meant.

use std::path::{Path, PathBuf};

use super::companions;
use super::files::{
    Files, archive_stem, below, file_name, has_main, is_folder_mark, is_mentioned, wrapping_folders,
};
use super::left_overs::tidy;
use super::reader::{LeftOut, Reader, Refusable};
use crate::config::Config;
use crate::programs::detect::detect_as_first_released;
use crate::programs::source::{Source, is_code};
use crate::support::error::{Error, Result};
use crate::support::text::quote;

/// How deep archives may lie within archives. `podium submit` adds a level of its own.
const MAX_DEPTH: usize = 8;
const MAX_NAME_BYTES: usize = 255;
const MAX_PATH_BYTES: usize = 1024;

pub struct HandIn {
    pub source: Source,
    /// The folder of the hand-in that the paths in `source` start from.
    pub root: PathBuf,
    pub left_out: Vec<LeftOut>,
}

impl HandIn {
    /// The project in the file or folder that a user has named.
    pub fn read(config: &Config, path: &Path, private: &[PathBuf]) -> Result<Self> {
        Self::read_with(Reader::default(), config, path, private)
    }

    pub fn read_with(
        mut reader: Reader,
        config: &Config,
        path: &Path,
        private: &[PathBuf],
    ) -> Result<Self> {
        let name = Source::name_of(path);
        let hand_in = reader.read_path(path, private).and_then(|mut files| {
            companions::add(config, &mut reader, (path, private), &mut files)?;
            if !(path.is_dir() && reader.is_part_folder(&name)) || reader.has_part_in(&files, "") {
                return Self::of(config, reader, files);
            }
            let files = files
                .into_iter()
                .map(|(path, bytes)| (format!("{name}/{path}"), bytes));
            let part = Self::of(config, reader, files.collect())?;
            Ok(Self {
                root: "..".into(),
                ..part
            })
        });
        let mut hand_in = hand_in.map_err(|cause| Error::in_file(path, cause))?;
        hand_in.source.name = name;
        Ok(hand_in)
    }

    /// The project among `files`, which `reader` has gathered.
    pub fn of(config: &Config, mut reader: Reader, mut files: Files) -> Refusable<Self> {
        let mut root = PathBuf::new();
        for depth in 0.. {
            let wrapper = wrapping_folders(&files);
            let wrapper = reader.removable(&files, &wrapper);
            files = below(files, wrapper);
            root.push(wrapper);
            let archives = Vec::from_iter(
                files
                    .keys()
                    .filter(|path| archive_stem(path).is_some())
                    .cloned(),
            );
            if archives.is_empty() {
                break;
            } else if detect_as_first_released(config, &names_only(&files)).is_some() {
                for archive in archives.iter().filter(|path| !path.contains('/')) {
                    open_beside_program(&mut reader, &mut files, archive)?;
                }
                break;
            } else if depth == MAX_DEPTH {
                return Err(format!(
                    "its archives are nested more than {MAX_DEPTH} deep"
                ));
            }
            for archive in archives {
                let bytes = files.remove(&archive).unwrap_or_default();
                let inner = reader.read_archive(&archive, &bytes)?;
                merge(&mut reader, &mut files, &archive, inner);
            }
        }
        let project = project_root(config, &files).unwrap_or_default();
        let project = reader.removable(&files, &project);
        let mut files = below(files, project);
        tidy(&mut files);
        if let Some(path) = files.keys().find(|path| !can_be_written(path, &files)) {
            return Err(format!("no folder can hold a file called {}", quote(path)));
        }
        Ok(Self {
            source: Source::from_files(files).converted(),
            root: root.join(project),
            left_out: reader.left_out,
        })
    }
}

fn names_only(files: &Files) -> Source {
    Source::from_files(files.keys().map(|path| (path.clone(), Vec::new())))
}

/// An archive beside a program may hold the rest of that program, or data, or an old version.
/// Only the first kind is opened.
fn open_beside_program(reader: &mut Reader, files: &mut Files, archive: &str) -> Refusable {
    // The build unpacks it itself.
    if is_mentioned(files, archive) {
        return Ok(());
    }
    let is_program = |files: &Files| {
        files
            .iter()
            .any(|(path, bytes)| is_code(Path::new(path)) && has_main(bytes))
    };
    let inner = match reader.read_archive(archive, &files[archive]) {
        Ok(inner) => reader.without_wrapping_folders(inner),
        // The program's `main` must be in it.
        Err(cause) if !is_program(files) => return Err(cause),
        Err(_) => {
            reader.left_out.push(LeftOut {
                path: archive.to_owned(),
                reason: "is damaged, too large or packed in an unusual way, so it was not opened",
            });
            return Ok(());
        }
    };
    let is_missed = |path: &String| {
        // A name without a dot, such as `program`, is more likely something that the build makes.
        !is_folder_mark(path)
            && path.contains('.')
            && !files.contains_key(path)
            && is_mentioned(files, file_name(path))
    };
    let is_needed = inner.keys().any(is_missed);
    let has_code = inner.keys().any(|path| is_code(Path::new(path)));
    if is_needed || (has_code && !(is_program(files) && is_program(&inner))) {
        files.remove(archive);
        merge(reader, files, archive, inner);
    } else if has_code {
        files.remove(archive);
        let reason = "holds another program; the files beside it were judged";
        reader.left_out.push(LeftOut {
            path: archive.to_owned(),
            reason,
        });
    }
    Ok(())
}

/// Where both have a file, the one outside the archive stays.
fn merge(reader: &mut Reader, files: &mut Files, archive: &str, inner: Files) {
    for (path, bytes) in reader.without_wrapping_folders(inner) {
        if *files.entry(path.clone()).or_insert_with(|| bytes.clone()) != bytes {
            let (path, reason) = (
                format!("{archive}/{path}"),
                "was replaced by another version of the same file",
            );
            reader.left_out.push(LeftOut { path, reason });
        }
    }
}

/// False if a name is too long, or is needed for both a file and a folder.
fn can_be_written(path: &str, files: &Files) -> bool {
    path.len() <= MAX_PATH_BYTES
        && path.split('/').all(|name| name.len() <= MAX_NAME_BYTES)
        && path
            .match_indices('/')
            .all(|(slash, _)| !files.contains_key(&path[..slash]))
}

/// The folder of a build file, such as a Makefile, if all the code lies below it. A report may lie
/// beside that folder.
fn project_root(config: &Config, files: &Files) -> Option<String> {
    let rules = || {
        config
            .established_toolchains()
            .map(|(_, toolchain)| &toolchain.detect)
    };
    let is_build_file = |path: &&String| {
        rules()
            .flat_map(|rule| &rule.files)
            .any(|name| Path::new(path).ends_with(name))
    };
    let is_compiled = |path: &&String| {
        let extension = Path::new(path).extension().unwrap_or_default();
        let mut known = rules().flat_map(|rule| &rule.extensions);
        extension == "h" || known.any(|known| extension.eq_ignore_ascii_case(known))
    };
    let build_file = files
        .keys()
        .filter(is_build_file)
        .min_by_key(|path| path.matches('/').count())?;
    let root = build_file.strip_suffix(file_name(build_file))?;
    files
        .keys()
        .filter(is_compiled)
        .all(|path| path.starts_with(root))
        .then(|| root.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `inside` is zipped as more.zip. Returns the project's paths, and what was left out.
    fn project(outside: &[(&str, &str)], inside: &[(&str, &str)]) -> String {
        let files = |texts: &[(&str, &str)]| {
            Files::from_iter(
                texts
                    .iter()
                    .map(|&(path, text)| (path.to_owned(), text.into())),
            )
        };
        let mut all = files(outside);
        all.insert(
            "more.zip".to_owned(),
            Source::from_files(files(inside)).zipped().unwrap(),
        );
        let HandIn {
            source, left_out, ..
        } = HandIn::of(&Config::load(None).unwrap(), Reader::default(), all).unwrap();
        let kept = source.files.keys().map(|path| path.display().to_string());
        Vec::from_iter(kept.chain(left_out.iter().map(|item| format!("-{}", item.path)))).join(" ")
    }

    #[test]
    fn an_archive_beside_a_program_is_opened_only_if_it_completes_the_program() {
        let main = ("a.c", "int main() {}");
        assert_eq!(project(&[("report.pdf", "")], &[main]), "a.c report.pdf");
        assert_eq!(project(&[("Makefile", "")], &[main]), "Makefile a.c");
        assert_eq!(project(&[main], &[("util.c", "")]), "a.c util.c");
        assert_eq!(
            project(
                &[("a.c", "#include \"t.inc\"\nmain()")],
                &[main, ("t.inc", "")]
            ),
            "a.c t.inc -more.zip/a.c"
        );
        assert_eq!(
            project(&[main], &[("old.c", "int main() {}")]),
            "a.c -more.zip"
        );
        assert_eq!(project(&[main], &[("input.dat", "1")]), "a.c more.zip");
        assert_eq!(
            project(&[main, ("Makefile", "unzip more.zip")], &[("lib.c", "")]),
            "Makefile a.c more.zip"
        );
    }
}
