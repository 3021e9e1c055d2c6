//! Builds that explain a program and are never timed. A script stands in for each compiler and adds
//! the flags, so that they also reach Makefile and CMake projects.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::named_compilers::{COMPILERS, named_compilers};
use super::{BuildFailure, Source, product};
use crate::config::{Config, Toolchain};
use crate::runner::Process;
use crate::support::content_hash::ContentHash;
use crate::support::embedded::reference;
use crate::support::error::Context;
use crate::support::files;

const STAND_IN: &str = "podium_build.sh";
const RACE_FLAGS: &str = "-O1 -g -fsanitize=thread -w -Qunused-arguments";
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

impl Instrumentation {
    /// Makes the compilers that `build` starts add their flags.
    pub(super) fn apply(
        self,
        build: &mut Process,
        (config, toolchain): (&Config, &Toolchain),
        source: &Source,
    ) -> Result<(), BuildFailure> {
        let (purpose, flags) = match self {
            Self::None => return Ok(()),
            Self::Sanitizers if toolchain.builds_with("{sanitize}") => return Ok(()),
            Self::Sanitizers => {
                let flags = sanitize_flags(config, toolchain).unwrap_or_default();
                ("sanitizers", flags.join(" "))
            }
            Self::Races => ("races", RACE_FLAGS.to_owned()),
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
