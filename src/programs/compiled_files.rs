//! Chooses the files for a compiler's command line.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use super::fortran::{self, Unit};
use super::program::BuildFailure;
use super::source::C_FAMILY;
use super::{Source, c_code};
use crate::config::Toolchain;

/// The sources that another file includes, as Tablon's templates do with `rng.c`.
pub fn included(source: &Source, toolchain: &Toolchain) -> HashSet<PathBuf> {
    let in_c = (source.with_extensions(&C_FAMILY))
        .map(|(path, code)| (path, c_code::included_names(code)));
    let in_fortran = (source.files.iter())
        .filter(|(path, _)| fortran::is_fortran(path))
        .map(|(path, code)| (path, Unit::of(code).includes));
    let mut found = HashSet::new();
    for (path, names) in in_c.chain(in_fortran) {
        let targets = names.iter().filter_map(|name| c_code::beside(path, name));
        found.extend(targets.filter(|target| target != path));
    }
    let sources = source.with_extensions(&toolchain.sources);
    (sources.filter_map(|(path, _)| found.take(path))).collect()
}

/// The words for `{sources}`. A file whose extension the compiler would not know gets a copy.
pub fn arguments(
    source: &mut Source,
    toolchain: &Toolchain,
    left_out: &HashSet<PathBuf>,
) -> Result<Vec<String>, BuildFailure> {
    let wanted = source.with_extensions(&toolchain.sources);
    let wanted = wanted.filter(|(path, _)| !left_out.contains(*path));
    let mut chosen =
        BTreeMap::from_iter(wanted.map(|(path, code)| (known_name(path), code.clone())));
    chosen.extend(source.lone_file_as(toolchain));
    // A Rust crate is named by its root alone.
    if chosen.keys().any(|path| path.ends_with("main.rs")) {
        chosen.retain(|path, _| path.ends_with("main.rs"));
    }
    if chosen.is_empty() {
        return Err(BuildFailure::rejected(format!(
            "there is no source file ({})",
            toolchain.sources.join(", ")
        )));
    }
    let argument = |path: &PathBuf| {
        let name = path.to_string_lossy();
        if name.starts_with(char::is_alphanumeric) {
            name.into_owned()
        } else {
            format!("./{name}")
        }
    };
    // A link to a source has become a copy of it, and must not be compiled a second time.
    let (mut paths, mut seen) = (Vec::from_iter(chosen.keys()), HashSet::new());
    paths.sort_by_key(|path| path.iter().count());
    paths.retain(|path| seen.insert(&chosen[*path]));
    paths.sort();
    let units = paths
        .into_iter()
        .map(|path| match fortran::is_fortran(path) {
            true => (path, Unit::of(&chosen[path])),
            false => (path, Unit::default()),
        });
    let arguments = (fortran::in_order(units.collect()).into_iter().map(argument)).collect();
    source.files.extend(chosen);
    Ok(arguments)
}

/// Compilers know extensions only in lower case, but in Fortran a capital asks for the preprocessor.
fn known_name(path: &Path) -> PathBuf {
    match fortran::is_fortran(path) {
        true => path.to_owned(),
        false => path.with_extension(path.extension().unwrap_or_default().to_ascii_lowercase()),
    }
}
