//! A source file that is named alone brings along the files beside it that it includes.

use std::path::{Path, PathBuf};

use super::files::Files;
use super::reader::{Reader, Refusable};
use crate::config::{Config, Variant};
use crate::programs::c_code::included_names;
use crate::programs::source::is_compiled;

/// Adds to `files`, which holds the file at `path`. Only plain source files of the same folder are
/// taken, and no solution of the staff, because that folder may be the course's.
pub fn add(
    config: &Config,
    reader: &mut Reader,
    (path, private): (&Path, &[PathBuf]),
    files: &mut Files,
) -> Refusable {
    let variants = config
        .problems
        .values()
        .flat_map(|problem| problem.variants());
    let solutions = Vec::from_iter(variants.filter_map(|(_, variant)| match variant {
        Variant::Source(path) => config.resolve(path).canonicalize().ok(),
        Variant::BuiltIn(_) | Variant::Rung(_) => None,
    }));
    let is_source = |name: &&String| is_compiled(Path::new(name));
    let mut unread = Vec::from_iter(
        files
            .keys()
            .filter(is_source)
            .filter(|_| path.is_file())
            .cloned(),
    );
    while let Some(includer) = unread.pop() {
        for name in included_names(&files[&includer]) {
            let beside = path.with_file_name(&name);
            if is_source(&&name)
                && !name.contains('/')
                && !files.contains_key(&name)
                && beside.symlink_metadata().is_ok_and(|found| found.is_file())
                && let Ok(real) = beside.canonicalize()
                && !solutions.contains(&real)
                && !private.contains(&real)
            {
                let found = reader.read_disk(&real, &name, private)?;
                unread.extend(found.keys().cloned());
                files.extend(found);
            }
        }
    }
    Ok(())
}
