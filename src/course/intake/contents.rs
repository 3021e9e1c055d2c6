//! What a hand-in's files amount to: how many programs they are, and which of them are the program.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use memchr::memmem;

use crate::config::{Config, Toolchain};
use crate::programs::hand_in::{
    Files, Reader, archive_stem, file_name, has_main, includes, is_document, is_folder_mark,
    wrapping_folders,
};
use crate::programs::{Source, detect, is_code};

/// How deep `Programs::among` looks into archives within archives.
const MAX_DEPTH: usize = 3;
/// So many folders or archives with a program each are a class, and not one student's versions.
pub const CLASS_SIZE: usize = 3;

/// The entries at the top of some files that each hold a `main`.
#[derive(Debug, Default)]
pub struct Programs {
    pub names: Vec<String>,
    /// How many of them are folders or archives.
    pub containers: usize,
}

impl Programs {
    /// Finds none where a build file says how the files make one program.
    pub fn among(config: &Config, files: &Files) -> Self {
        Self::within(config, files, MAX_DEPTH)
    }

    fn within(config: &Config, files: &Files, depth: usize) -> Self {
        let start = wrapping_folders(files).len();
        let paths = || (files.iter()).filter_map(|(path, bytes)| Some((path.get(start..)?, bytes)));
        if paths().any(|(path, _)| is_build_file(config, path)) {
            return Self::default();
        }
        let mut reader = Reader::default();
        let has_loose_main =
            paths().any(|(path, bytes)| !path.contains('/') && is_main(config, path, bytes));
        let mut others = paths().filter(|(path, _)| !is_folder_mark(path) && !is_document(path));
        if let (Some((path, bytes)), None) = (others.next(), others.next())
            && depth > 0
            && let Some(inner) = open(&mut reader, path, bytes)
        {
            return Self::within(config, &inner, depth - 1);
        }
        // An archive beside a program is left out if it holds another.
        let depth = if has_loose_main { 0 } else { depth };
        let found =
            paths().filter(|(path, bytes)| holds_main(config, &mut reader, path, bytes, depth));
        let names =
            BTreeSet::from_iter(found.filter_map(|(path, _)| path.split_inclusive('/').next()));
        let is_container = |name: &&&str| name.ends_with('/') || archive_stem(name).is_some();
        Self {
            containers: names.iter().filter(is_container).count(),
            names: names.into_iter().map(str::to_owned).collect(),
        }
    }

    /// Whether they are students' folders, although a build file lies beside them.
    pub fn are_a_class(config: &Config, mut files: Files) -> bool {
        files.retain(|path, _| !is_build_file(config, path));
        Self::among(config, &files).containers >= CLASS_SIZE
    }

    /// More than an old version beside the program.
    pub fn are_many(&self) -> bool {
        self.containers >= 2 || self.names.len() >= 3
    }
}

fn open(reader: &mut Reader, path: &str, bytes: &[u8]) -> Option<Files> {
    archive_stem(path).and_then(|_| reader.read_archive(path, bytes).ok())
}

fn holds_main(
    config: &Config,
    reader: &mut Reader,
    path: &str,
    bytes: &[u8],
    depth: usize,
) -> bool {
    match depth.checked_sub(1).and_then(|_| open(reader, path, bytes)) {
        Some(inner) => {
            (inner.iter()).any(|(path, bytes)| holds_main(config, reader, path, bytes, depth - 1))
        }
        None => is_main(config, path, bytes),
    }
}

fn is_main(config: &Config, path: &str, bytes: &[u8]) -> bool {
    // A script that plots the results has a `main` too, but does not replace the program.
    let mut toolchains = config.established_toolchains();
    let is_program = !is_script(Path::new(path)) || toolchains.any(|(_, own)| takes_scripts(own));
    is_source(config, Path::new(path)) && has_main(bytes) && is_program
}

fn is_script(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "py")
}

fn takes_scripts(toolchain: &Toolchain) -> bool {
    (toolchain.sources.iter().chain(&toolchain.detect.extensions)).any(|own| own == "py")
}

/// False if the Python files of `source` can only be tools, such as one that plots the results.
fn may_run_scripts(config: &Config, source: &Source) -> bool {
    let is_courses_choice = config.problems.keys().any(|problem| {
        let named = config.grading(problem).toolchain.as_ref();
        config.has_parts(problem)
            || named
                .and_then(|name| config.toolchains.get(name))
                .is_some_and(takes_scripts)
    });
    let starts_python = |(path, text): (&PathBuf, &Vec<u8>)| {
        is_build_file(config, name_of(path)) && memmem::find(text, ".py".as_bytes()).is_some()
    };
    is_courses_choice
        || source.files.iter().any(starts_python)
        || detect(config, source).is_none_or(|(_, own)| takes_scripts(own))
}

fn is_build_file(config: &Config, path: &str) -> bool {
    (config.toolchains.values().flat_map(|own| &own.detect.files)).any(|name| name == path)
}

/// Whether some toolchain reads files with a name like this.
fn is_source(config: &Config, path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    let mut known = (config.toolchains.values())
        .flat_map(|own| own.sources.iter().chain(&own.detect.extensions));
    is_code(path) || known.any(|known| extension.eq_ignore_ascii_case(known))
}

fn name_of(path: &Path) -> &str {
    file_name(path.to_str().unwrap_or_default())
}

/// The files that can change the program. Notes, reports and measurements cannot.
pub fn program_of<'a>(config: &Config, source: &'a Source) -> Vec<(&'a PathBuf, &'a Vec<u8>)> {
    let is_build_file = |path: &Path| is_build_file(config, name_of(path));
    let has_tools =
        source.files.keys().any(|path| is_script(path)) && !may_run_scripts(config, source);
    let is_read = |(path, _): &(&PathBuf, _)| {
        (is_source(config, path) && !(has_tools && is_script(path))) || is_build_file(path)
    };
    let code = Vec::from_iter(source.files.iter().filter(is_read));
    let is_used = |path: &Path| {
        let name = name_of(path);
        let is_plain = !is_document(name) && !is_folder_mark(name);
        // A build file may also mean it by a pattern, such as `*.s`.
        let pattern = name
            .rsplit_once('.')
            .map(|(_, extension)| format!("*.{extension}"));
        let is_named_in = |text: &[u8]| {
            (pattern.as_deref().into_iter().chain([name]))
                .any(|word| memmem::find(text, word.as_bytes()).is_some())
        };
        (is_plain && code.is_empty())
            || (code.iter()).any(|(own, text)| {
                includes(text, name) || (is_plain && is_build_file(own) && is_named_in(text))
            })
    };
    (source
        .files
        .iter()
        .filter(|file| is_read(file) || is_used(file.0)))
    .collect()
}

/// A file of `other` that the code of `source` includes, and that `source` lacks.
pub fn lacking<'a>(source: &Source, other: &'a Source) -> Option<&'a PathBuf> {
    let own = BTreeSet::from_iter(source.files.keys().map(|path| name_of(path)));
    let code = || source.files.iter().filter(|(path, _)| is_code(path));
    (other.files.keys()).find(|path| {
        !own.contains(name_of(path)) && code().any(|(_, text)| includes(text, name_of(path)))
    })
}

/// `new` laid over the attempt before it, unless it stands alone. Students often send only the file
/// that they forgot or corrected. `is_addition` says that the LMS adds files, and has no attempts.
pub fn completed(config: &Config, old: &Source, new: &Source, is_addition: bool) -> Option<Source> {
    let mains = |source: &Source| {
        let is_start = |(path, bytes): &(&PathBuf, &Vec<u8>)| {
            let is_included = || old.files.values().any(|text| includes(text, name_of(path)));
            (is_main(config, name_of(path), bytes) && !is_included())
                || source.executable().is_some()
        };
        Vec::from_iter(
            source
                .files
                .iter()
                .filter(is_start)
                .map(|(path, _)| path.clone()),
        )
    };
    let (old_mains, new_mains) = (mains(old), mains(new));
    let is_known = |path: &PathBuf| old.files.keys().any(|own| name_of(own) == name_of(path));
    let is_incomplete = program_of(config, new).is_empty()
        || (new_mains.is_empty() && !old_mains.is_empty())
        || lacking(new, old).is_some()
        || (is_addition && new_mains.iter().all(is_known));
    if !is_incomplete {
        return None;
    }
    let mut files = old.files.clone();
    files.retain(|path, _| new_mains.is_empty() || !old_mains.contains(path));
    for (path, bytes) in &new.files {
        // A single upload has no folder, although the file that it replaces may have one.
        let namesake = old.files.keys().find(|own| name_of(own) == name_of(path));
        let is_loose = path.components().count() == 1 && !old.files.contains_key(path);
        files.insert(
            namesake.filter(|_| is_loose).unwrap_or(path).clone(),
            bytes.clone(),
        );
    }
    let files =
        (files.into_iter()).map(|(path, bytes)| (path.to_string_lossy().into_owned(), bytes));
    Some(Source::from_files(files))
}
