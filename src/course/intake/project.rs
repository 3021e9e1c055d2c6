//! From what a student uploaded to the project that they meant.

use std::path::{Path, PathBuf};

use memchr::memmem;

use super::bundle::{Allowance, Files, Taken};
use super::names::{archive_stem, before_renaming};
use crate::config::Config;
use crate::programs::{Source, detect};
use crate::runner::is_native_program;
use crate::support::text::quote;

/// Of archives within archives.
const MAX_DEPTH: usize = 3;
const MAX_NAME: usize = 255;
const MAX_PATH: usize = 1024;

/// One entry at the top of a download.
pub struct Upload {
    pub attachment: Option<u64>,
    pub files: Files,
}

/// Joins the uploads, undoing Canvas's renaming. `replaced` gets the paths that gave way.
pub fn join(mut uploads: Vec<Upload>, replaced: &mut Vec<String>) -> Files {
    uploads.sort_by_key(|upload| upload.attachment);
    let is_mentioned = |name: &str| {
        let mut all = uploads.iter().flat_map(|upload| &upload.files);
        let is_prose = |path: &str| {
            [".txt", ".md", ".pdf", ".html"]
                .iter()
                .any(|end| path.to_lowercase().ends_with(end))
        };
        all.any(|(path, bytes)| {
            path != name && !is_prose(path) && memmem::find(bytes, name.as_bytes()).is_some()
        })
    };
    let originals = Vec::from_iter(uploads.iter().map(|upload| {
        let (name, _) = upload.files.first_key_value()?;
        let is_from_canvas = upload.attachment.is_some() && upload.files.len() == 1;
        before_renaming(name).filter(|_| is_from_canvas && !is_mentioned(name))
    }));
    let has_main = |bytes: &[u8]| {
        ["main(", "main ("].map(|main| memmem::find(bytes, main.as_bytes())) != [None; 2]
    };
    let mut joined = Files::new();
    for (upload, original) in uploads.into_iter().zip(originals) {
        for (path, bytes) in upload.files {
            // part-1.c with `main` and part-2.c without are two files, not two versions of one.
            let is_version = |name: &String| {
                (joined.get(name)).is_none_or(|other| has_main(other) == has_main(&bytes))
            };
            let path = original.clone().filter(is_version).unwrap_or(path);
            replaced.extend(joined.insert(path.clone(), bytes).map(|_| path));
        }
    }
    joined
}

/// Opens archives and drops wrapping folders. Archives beside a program stay closed unless
/// `open_all` is set, because a repository's may be data or old versions.
pub fn shape(
    config: &Config,
    mut files: Files,
    open_all: bool,
    allowance: &mut Allowance,
    replaced: &mut Vec<String>,
) -> Taken<Source> {
    for depth in 0.. {
        files = unwrapped(files);
        let archives = Vec::from_iter(files.keys().filter(|p| archive_stem(p).is_some()).cloned());
        if archives.is_empty() || (!(open_all && depth == 0) && is_program(config, &files)) {
            break;
        } else if depth == MAX_DEPTH {
            return Err(format!(
                "its archives are nested more than {MAX_DEPTH} deep"
            ));
        }
        for archive in archives {
            let bytes = files.remove(&archive).unwrap_or_default();
            for (path, bytes) in unwrapped(allowance.unpack(&archive, &bytes)?) {
                match files.get(&path) {
                    None => drop(files.insert(path, bytes)),
                    Some(other) if *other == bytes => {}
                    Some(_) => replaced.push(format!("{archive}/{path}")),
                }
            }
        }
    }
    // As in `podium judge`, an executable counts only when it comes alone.
    if files.len() > 1 {
        files.retain(|_, bytes| !is_native_program(bytes));
    }
    if let Some(path) = files.keys().find(|path| !can_be_written(path, &files)) {
        return Err(format!("no folder can hold a file called {}", quote(path)));
    }
    let root = project_root(config, &files).unwrap_or_default();
    let inside = |(path, bytes): (String, _)| {
        Some((Path::new(&path).strip_prefix(&root).ok()?.to_owned(), bytes))
    };
    let files = files.into_iter().filter_map(inside).collect();
    Ok(named(files))
}

/// False if a name is too long, or is needed for both a file and a folder.
fn can_be_written(path: &str, files: &Files) -> bool {
    path.len() <= MAX_PATH
        && path.split('/').all(|name| name.len() <= MAX_NAME)
        && path
            .match_indices('/')
            .all(|(slash, _)| !files.contains_key(&path[..slash]))
}

/// Called after its one file, if it has only one.
fn named(files: std::collections::BTreeMap<PathBuf, Vec<u8>>) -> Source {
    let only = files.keys().next().filter(|_| files.len() == 1);
    let name = only.map_or("project".into(), |path| path.to_string_lossy().into_owned());
    Source { name, files }.converted()
}

fn is_program(config: &Config, files: &Files) -> bool {
    let names = files.keys().map(|path| (path.into(), Vec::new()));
    detect(config, &named(names.collect())).is_some()
}

/// Without the folders that hold everything.
pub fn unwrapped(mut files: Files) -> Files {
    let first = files.keys().next().cloned().unwrap_or_default();
    let ends = first.match_indices('/').map(|(slash, _)| slash + 1);
    let shared = ends.take_while(|&end| files.keys().all(|path| path.starts_with(&first[..end])));
    if let Some(end) = shared.last() {
        let cut = |(path, bytes): (String, _)| (path[end..].to_owned(), bytes);
        files = files.into_iter().map(cut).collect();
    }
    files
}

/// The folder of a Makefile or the like with all the code below it, as beside a report.
fn project_root(config: &Config, files: &Files) -> Option<PathBuf> {
    let rules = || {
        config
            .toolchains
            .values()
            .map(|toolchain| &toolchain.detect)
    };
    let paths = || files.keys().map(Path::new);
    let is_manifest = |path: &&Path| {
        rules()
            .flat_map(|r| &r.files)
            .any(|name| path.ends_with(name))
    };
    let is_code = |path: &&Path| {
        let extension = path.extension().unwrap_or_default();
        let mut known = rules().flat_map(|rule| &rule.extensions);
        extension == "h" || known.any(|known| extension.eq_ignore_ascii_case(known))
    };
    let manifest = paths()
        .filter(is_manifest)
        .min_by_key(|path| path.iter().count())?;
    let root = manifest.parent()?;
    let mut code = paths().filter(is_code);
    code.all(|path| path.starts_with(root))
        .then(|| root.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn joined(uploads: &[(&str, &str)]) -> Vec<String> {
        let upload = |(number, (name, text)): (u64, &(&str, &str))| Upload {
            attachment: Some(number),
            files: Files::from([(name.to_string(), text.as_bytes().to_vec())]),
        };
        let files = join((1..).zip(uploads).map(upload).collect(), &mut Vec::new());
        let show = |(path, bytes)| format!("{path}={}", String::from_utf8(bytes).unwrap());
        files.into_iter().map(show).collect()
    }

    #[test]
    fn a_renamed_upload_gets_its_name_back_unless_the_name_is_its_own() {
        assert_eq!(
            joined(&[("a.c", "main(1"), ("a-1.c", "main(2")]),
            ["a.c=main(2"]
        );
        assert_eq!(
            joined(&[("a-3.c", "u.h"), ("u-3.h", "")]),
            ["a.c=u.h", "u.h="]
        );
        assert_eq!(
            joined(&[("a.c", "u-3.h"), ("u-3.h", "")]),
            ["a.c=u-3.h", "u-3.h="]
        );
        assert_eq!(
            joined(&[("p-1.c", "main("), ("p-2.c", "")]),
            ["p-2.c=", "p.c=main("]
        );
    }
}
