//! Chooses a toolchain from what a submission holds.

use std::collections::HashSet;
use std::path::Path;

use super::Source;
use super::source::C_FAMILY;
use crate::config::{Config, Toolchain};
use crate::support::error::Result;

/// The toolchain for a submission to `problem`: the one that its sender has `chosen`, or else the
/// course's, or else the one that its files suggest.
pub fn choose_toolchain<'a>(
    config: &'a Config,
    problem: &str,
    chosen: Option<&str>,
    source: &Source,
) -> Result<Option<&'a str>> {
    match chosen.or(config.grading(problem).toolchain.as_deref()) {
        Some(name) => Ok(Some(config.toolchain(name)?.0)),
        None => Ok(detect(config, source).map(|(name, _)| name)),
    }
}

pub fn detect<'a>(config: &'a Config, source: &Source) -> Option<(&'a str, &'a Toolchain)> {
    let texts = source
        .with_extensions(&C_FAMILY)
        .map(|(_, bytes)| without_comments(&String::from_utf8_lossy(bytes)));
    let lines: HashSet<String> = texts
        .flat_map(|text| Vec::from_iter(text.split(['\n', '\r']).map(squeeze)))
        .collect();
    let has_line = |choices: &String| {
        choices
            .split('|')
            .map(squeeze)
            .any(|start| lines.iter().any(|line| line.starts_with(&start)))
    };
    let matches = |toolchain: &Toolchain| {
        let rule = &toolchain.detect;
        let conditions = [
            (!rule.files.is_empty()).then(|| {
                rule.files
                    .iter()
                    .any(|file| source.files.contains_key(Path::new(file)))
            }),
            (!rule.extensions.is_empty())
                .then(|| source.with_extensions(&rule.extensions).next().is_some()),
            (!rule.lines.is_empty()).then(|| rule.lines.iter().all(has_line)),
            rule.executable.then(|| source.executable().is_some()),
        ];
        conditions.contains(&Some(true)) && !conditions.contains(&Some(false))
    };
    let matching = config
        .toolchains
        .iter()
        .filter(|(_, toolchain)| matches(toolchain));
    let (name, toolchain) = matching.max_by_key(|(_, toolchain)| toolchain.detect.priority)?;
    Some((name, toolchain))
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
