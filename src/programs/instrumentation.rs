//! Builds that explain a program and are never timed. A script stands in for each compiler and adds
//! the flags, so that they also reach Makefile and CMake projects.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::choice::is_build_file;
use super::named_compilers::{COMPILERS, named_compilers};
use super::{BuildFailure, Program, Source, product};
use crate::config::{Config, Toolchain};
use crate::runner::Process;
use crate::support::content_hash::ContentHash;
use crate::support::embedded::reference;
use crate::support::error::Context;
use crate::support::files;

const STAND_IN: &str = "podium_build.sh";
/// In the program's folder. The script adds each file that it has compiled.
const COMPILED_LIST: &str = "podium-compiled.txt";
const UNOPTIMISED_LIST: &str = "podium-unoptimised.txt";
const RACE_FLAGS: &str = "-g -ffp-contract=off -fsanitize=thread -w -Qunused-arguments";
/// nvcc and cargo take their flags from the environment.
const LINE_SETTINGS: [(&str, &str); 3] = [
    ("NVCC_APPEND_FLAGS", "-g -lineinfo -Xcompiler -gdwarf-4"),
    ("CARGO_PROFILE_RELEASE_DEBUG", "1"),
    ("CARGO_PROFILE_RELEASE_STRIP", "none"),
];

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Instrumentation {
    None,
    /// The toolchain's `sanitize_flags`.
    Sanitizers,
    /// Built by clang, with ThreadSanitizer.
    Races,
    /// Optimised as usual, with line tables. gcc and clang leave their reports as
    /// `*.vectoriser.txt` in the program's folder.
    Lines,
}

/// The flags for `Instrumentation::Sanitizers`, if a build with `toolchain` can take any.
pub fn sanitize_flags<'a>(config: &'a Config, toolchain: &'a Toolchain) -> Option<&'a [String]> {
    let own = toolchain.sanitize_flags.as_deref();
    match toolchain.build_tool() {
        _ if toolchain.builds_with("{sanitize}") => own,
        Some(_) if toolchain.sanitizers.is_empty() => {
            own.or_else(|| config.toolchains.get("c")?.sanitize_flags.as_deref())
        }
        Some(_) => own,
        None => None,
    }
}

/// Those of `source`'s files that got the flags, if a project's own build could have avoided that.
pub fn instrumented_files(
    program: &Program,
    source: &Source,
    instrumentation: Instrumentation,
) -> Option<Vec<String>> {
    let toolchain = &program.toolchain;
    let is_direct = toolchain.builds_with("{sanitize}");
    if is_direct && instrumentation == Instrumentation::Sanitizers {
        return None;
    }
    let listed = program.report(COMPILED_LIST.as_ref()).unwrap_or_default();
    let name = |path: &Path| Some(path.file_name()?.to_string_lossy().into_owned());
    let compiled = BTreeSet::from_iter(listed.lines().filter_map(|line| name(line.as_ref())));
    let own = BTreeSet::from_iter(source.files.keys().filter_map(|path| name(path)));
    // A hand-in may be only headers, which the provided files include.
    let files = match own.is_disjoint(&compiled) {
        true => Vec::from_iter(compiled),
        false => own.intersection(&compiled).cloned().collect(),
    };
    Some(files).filter(|files| files.is_empty() || !is_direct)
}

/// The files that a build with `Instrumentation::Lines` compiled without optimisation.
pub fn unoptimised_files(program: &Program, source: &Source) -> Vec<String> {
    let listed = program
        .report(UNOPTIMISED_LIST.as_ref())
        .unwrap_or_default();
    let is_listed = |path: &&PathBuf| {
        listed
            .lines()
            .any(|line| Path::new(line).file_name() == path.file_name())
    };
    let own = source.files.keys().filter(is_listed);
    own.map(|path| path.display().to_string()).collect()
}

/// Optimised code loses the lines of shared variables, such as a loop's counter. But C's plain
/// `inline` functions do not link without optimisation.
fn race_optimisation(source: &Source) -> &'static str {
    let is_inline = |line: &[u8]| line.trim_ascii_start().starts_with(b"inline ");
    let mut code = source.with_extensions(&["c", "h"]);
    match code.any(|(_, bytes)| bytes.split(|&byte| byte == b'\n').any(is_inline)) {
        true => "-O1",
        false => "-O0",
    }
}

impl Instrumentation {
    /// Makes the compilers that `build` starts add their flags.
    pub(super) fn apply(
        self,
        build: &mut Process,
        (config, toolchain): (&Config, &Toolchain),
        source: &mut Source,
    ) -> Result<(), BuildFailure> {
        let (purpose, flags) = match self {
            Self::None => return Ok(()),
            Self::Sanitizers if toolchain.builds_with("{sanitize}") => return Ok(()),
            Self::Sanitizers => {
                let flags = sanitize_flags(config, toolchain).unwrap_or_default();
                ("sanitizers", flags.join(" "))
            }
            Self::Races => (
                "races",
                format!("{} {RACE_FLAGS}", race_optimisation(source)),
            ),
            // With DWARF 5, addr2line 2.40 gives the lines of a header to the file that includes it.
            Self::Lines => ("lines", "-g -gdwarf-4".to_owned()),
        };
        let environment = &mut build.environment;
        let path = environment.get("PATH").cloned().unwrap_or_default();
        let mut names = named_compilers(config, source);
        names.extend(
            COMPILERS
                .split(' ')
                .chain(["rustc", "strip"])
                .map(Into::into),
        );
        // Projects find the CUDA toolkit by nvcc's place, and CMake tries every name that it finds.
        names.retain(|name| name != "nvcc" && which::which_in(name, Some(&path), "/").is_ok());
        let folder = stand_ins(&names)?;
        let by_name = |text: &str| without_folders(text, &names, &path);
        for word in build.command.iter_mut().chain(environment.values_mut()) {
            *word = by_name(word);
        }
        for (file, bytes) in &mut source.files {
            let is_included = file
                .extension()
                .is_some_and(|end| end == "mk" || end == "cmake");
            if let (true, Ok(text)) = (
                is_included || is_build_file(config, file),
                str::from_utf8(bytes),
            ) {
                *bytes = by_name(text).into_bytes();
            }
        }
        source.files.remove(Path::new(COMPILED_LIST));

        let reports = toolchain.product_folder.to_string_lossy().into_owned();
        let settings = [
            ("PATH", format!("{}:{path}", folder.to_string_lossy())),
            ("PODIUM_PATH", path),
            ("PODIUM_PURPOSE", purpose.to_owned()),
            ("PODIUM_FLAGS", flags),
            ("PODIUM_REPORTS", reports),
        ];
        environment.extend(settings.map(|(name, value)| (name.to_owned(), value)));
        if self == Self::Lines {
            environment.extend(LINE_SETTINGS.map(|(name, value)| (name.into(), value.into())));
        }
        build.confinement.readable.push(folder);
        Ok(())
    }
}

/// Turns `/usr/bin/gcc` into `gcc` where both are the same program, so that the script stands in for it.
fn without_folders(text: &str, names: &BTreeSet<String>, path: &str) -> String {
    let is_gap = |letter: char| letter.is_whitespace() || "=\"'();@".contains(letter);
    let shorten = |piece: &'_ str| {
        let word = Path::new(piece.trim_end_matches(is_gap));
        let name = word
            .file_name()?
            .to_str()
            .filter(|name| word.is_absolute() && names.contains(*name))?;
        let usual = which::which_in(name, Some(path), "/").ok()?;
        (word.canonicalize().ok()? == usual.canonicalize().ok()?)
            .then(|| format!("{name}{}", &piece[word.as_os_str().len()..]))
    };
    let pieces = text.split_inclusive(is_gap);
    pieces
        .map(|piece| shorten(piece).unwrap_or_else(|| piece.to_owned()))
        .collect()
}

/// A folder that has the script under each of `names`.
fn stand_ins(names: &BTreeSet<String>) -> Result<PathBuf, BuildFailure> {
    let script = reference("projects", STAND_IN).unwrap_or_default();
    let key = (names.iter()).fold(ContentHash::default().with(script), ContentHash::with);
    product::cached(key, |folder: &Path| {
        for path in names.iter().map(|name| folder.join(name)) {
            fs::write(&path, script)
                .and_then(|()| files::set_mode(&path, 0o755))
                .cannot("prepare an instrumented build")?;
        }
        Ok(())
    })
}
