//! Chooses a toolchain from what a submission holds.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::c_code::blanked;
use super::fortran::{self, Unit};
use super::hand_in::has_main;
use super::source::{C_FAMILY, is_compiled};
use super::{Author, Provided, Source, python};
use crate::config::{Config, Toolchain};
use crate::support::error::Result;
use crate::support::text;

const CMAKE_FILE: &str = "CMakeLists.txt";

/// The toolchain for a submission to `problem`: the one that its sender has `chosen`, or else the
/// course's, or else the one that its files suggest, together with the provided ones.
pub fn choose_toolchain<'a>(
    config: &'a Config,
    problem: &str,
    chosen: Option<&str>,
    source: &Source,
) -> Result<Option<&'a str>> {
    match chosen.or(config.grading(problem).toolchain.as_deref()) {
        Some(name) => Ok(Some(config.toolchain(name)?.0)),
        None => {
            let provided = Provided::of(config, config.problem(problem)?.1)?;
            let whole = provided.map(|provided| provided.lay_over(source, Author::Student).source);
            Ok(detect(config, whole.as_ref().unwrap_or(source)).map(|(name, _)| name))
        }
    }
}

pub fn detect<'a>(config: &'a Config, source: &Source) -> Option<(&'a str, &'a Toolchain)> {
    let established = best(config.established_toolchains(), source, true);
    // A new default must not take hand-ins from a toolchain that the course has made for them.
    (established.filter(|(name, _)| config.detects_itself(name)))
        .or_else(|| best(config.toolchains.iter(), source, true))
}

/// False if `source` lacks what the toolchain `name` recognises its programs by, such as MPI's header.
pub fn is_written_for(config: &Config, source: &Source, name: &str) -> bool {
    let own = config.toolchains.get_key_value(name);
    let has_rule = |(_, own): (_, &Toolchain)| {
        let rule = &own.detect;
        !(rule.extensions.is_empty() && rule.lines.is_empty() && rule.imports.is_empty())
    };
    !own.is_some_and(has_rule) || best(own.into_iter(), source, true).is_some()
}

/// The toolchain that podium's first release chose, with which a hand-in may have been graded.
pub fn detect_as_first_released<'a>(config: &'a Config, source: &Source) -> Option<&'a str> {
    best(config.established_toolchains(), source, false).map(|(name, _)| name)
}

fn best<'a>(
    toolchains: impl Iterator<Item = (&'a String, &'a Toolchain)>,
    source: &Source,
    looks_closely: bool,
) -> Option<(&'a str, &'a Toolchain)> {
    let texts = source
        .with_extensions(&C_FAMILY)
        .map(|(_, bytes)| without_comments(&String::from_utf8_lossy(bytes)));
    let mut lines: HashSet<String> = texts
        .flat_map(|text| Vec::from_iter(text.split(['\n', '\r']).map(squeeze)))
        .collect();
    let mut fortran = (source.files.iter()).filter(|(path, _)| fortran::is_fortran(path));
    if looks_closely && fortran.any(|(_, code)| Unit::of(code).has_mpi()) {
        lines.insert(squeeze("#include <mpi.h>"));
    }
    let scripts = source.with_extensions(&["py"]);
    let imports =
        Vec::from_iter(scripts.flat_map(|(_, code)| python::imports(&text::decode(code))));
    let is_imported = |wanted: &String| {
        let mut rests = imports
            .iter()
            .filter_map(|module| module.strip_prefix(wanted));
        rests.any(|rest| rest.is_empty() || rest.starts_with('.'))
    };
    let has_file = |name: &String| match looks_closely {
        true => has_build_file(source, name),
        false => source.files.contains_key(Path::new(name)),
    };
    let has_c_main =
        || (source.with_extensions(&C_FAMILY)).any(|(_, code)| has_main(&blanked(code)));
    let has_line = |choices: &String| {
        choices
            .split('|')
            .map(squeeze)
            .any(|start| lines.iter().any(|line| line.starts_with(&start)))
    };
    let matches = |toolchain: &Toolchain| {
        let rule = &toolchain.detect;
        let conditions = [
            (!rule.files.is_empty()).then(|| rule.files.iter().any(has_file)),
            (!rule.extensions.is_empty())
                .then(|| source.with_extensions(&rule.extensions).next().is_some()),
            (!rule.lines.is_empty()).then(|| rule.lines.iter().all(has_line)),
            (!rule.imports.is_empty()).then(|| rule.imports.iter().any(is_imported)),
            (rule.without_c_main && has_c_main()).then_some(false),
            rule.executable.then(|| source.executable().is_some()),
        ];
        conditions.contains(&Some(true)) && !conditions.contains(&Some(false))
    };
    let matching = toolchains.filter(|(_, toolchain)| matches(toolchain));
    let (name, toolchain) = matching.max_by_key(|(_, toolchain)| toolchain.detect.priority)?;
    Some((name, toolchain))
}

/// Whether the project has its own build file `name`. The reader has made a Makefile's folder the top
/// of the project, but not CMake's, because that would change the hash of a stored hand-in.
fn has_build_file(source: &Source, name: &str) -> bool {
    let has_cmake = || source.files.contains_key(Path::new(CMAKE_FILE));
    if let Some(text) = source.files.get(Path::new(name)) {
        // Such a Makefile works only on the machine where CMake wrote it.
        return !(text.starts_with(b"# CMAKE generated file") && has_cmake());
    }
    let is_source = |path: &&PathBuf| is_compiled(path) || fortran::is_fortran(path);
    let holds_all = |folder: &Path| {
        (source.files.keys().filter(is_source)).all(|path| path.starts_with(folder))
    };
    let found = source.files.keys().filter(|path| path.ends_with(name));
    name == CMAKE_FILE && found.filter_map(|path| path.parent()).any(holds_all)
}

/// Drops `/* */` comments. A `/*` after `//` or a quote on its line may not start one, so it stays.
pub(super) fn without_comments(mut text: &str) -> String {
    let mut code = String::new();
    let mut is_uncertain = false;
    while let Some((before, after)) = text.split_once("/*") {
        code += before;
        let (is_same_line, line) = before
            .rsplit_once('\n')
            .map_or((true, before), |(_, line)| (false, line));
        is_uncertain = (is_uncertain && is_same_line) || line.contains("//") || line.contains('"');
        text = if is_uncertain {
            after
        } else {
            after.split_once("*/").map_or("", |(_, rest)| rest)
        };
    }
    code + text
}

fn squeeze(line: &str) -> String {
    line.chars()
        .filter(|&letter| !letter.is_whitespace() && letter != '\u{feff}')
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_files_decide_the_toolchain() {
        let config = Config::load(None).unwrap();
        for (files, expected) in [
            (&[("a.c", "int main;")][..], Some("c")),
            (&[("A.CPP", ""), ("b.c", "")], Some("cpp")),
            (
                &[("a.cpp", "  #  pragma  omp parallel\r\n")],
                Some("openmp"),
            ),
            (&[("a.c", "// #pragma omp parallel")], Some("c")),
            (&[("a.c", "\u{feff}#include<mpi.h>")], Some("mpi")),
            (
                &[("a.c", "#pragma omp for"), ("a.h", "#include \"mpi.h\"")],
                Some("mpi-openmp"),
            ),
            (&[("a.cu", "#pragma omp for")], Some("cuda")),
            (
                &[("a.c", "/* was:\n#include <mpi.h>\n*/ #include <omp.h>")],
                Some("openmp"),
            ),
            (
                &[("a.c", "// see src/*.c\n#include <mpi.h>\n/* */")],
                Some("mpi"),
            ),
            (&[("a.rs", "#![allow(unused)]")], Some("rust")),
            (&[("Cargo.toml", ""), ("src/main.rs", "")], Some("cargo")),
            (
                &[("Makefile", ""), ("a.c", "#pragma omp for")],
                Some("make"),
            ),
            (
                &[("Makefile", ""), ("a.c", "#include <mpi.h>")],
                Some("make-mpi"),
            ),
            (&[("makefile", ""), ("a.cu", "")], Some("make-cuda")),
            (&[("run", "#!/bin/sh")], Some("executable")),
            (&[("report.pdf", "%PDF")], None),
            (&[("CMakeLists.txt", ""), ("a.c", "")], Some("cmake")),
            (
                &[("p/CMakeLists.txt", ""), ("p/a.cu", ""), ("r.pdf", "")],
                Some("cmake-cuda"),
            ),
            (&[("lib/CMakeLists.txt", ""), ("a.c", "")], Some("c")),
            (&[("CMakeLists.txt", ""), ("Makefile", "")], Some("make")),
            (
                &[
                    ("CMakeLists.txt", ""),
                    ("Makefile", "# CMAKE generated file"),
                ],
                Some("cmake"),
            ),
            (&[("a.F90", ""), ("clock.c", "// main()")], Some("fortran")),
            (&[("a.f90", ""), ("b.c", "int main() {}")], Some("c")),
            (&[("a.f90", " USE mpi_f08")], Some("fortran-mpi")),
            (
                &[("Makefile", ""), ("a.f", "include 'mpif.h'")],
                Some("make-mpi"),
            ),
            (
                &[("a.py", "#!/usr/bin/python3\n# import cupy")],
                Some("python"),
            ),
            (
                &[("a.py", "import os; from mpi4py import MPI")],
                Some("python-mpi"),
            ),
            (
                &[("a.py", "from numba import njit, cuda")],
                Some("python-cuda"),
            ),
            (
                &[("a.py", "import cupy as cp\r\n"), ("k.cu", "")],
                Some("python-cuda"),
            ),
            (
                &[("plot.py", "import torch"), ("a.c", "main() {}")],
                Some("c"),
            ),
        ] {
            let files = files
                .iter()
                .map(|&(path, text)| (path.into(), text.into()))
                .collect();
            let source = Source {
                name: String::new(),
                files,
            };
            assert_eq!(
                detect(&config, &source).map(|(name, _)| name),
                expected,
                "{source:?}"
            );
        }
    }
}
