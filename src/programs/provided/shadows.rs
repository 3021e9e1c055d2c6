//! Finds the files of a hand-in that a build would take in place of a provided one.

use std::collections::HashSet;
use std::path::Path;

use super::code::{defines_main, extension, is_build_file, is_header, is_source, stem};
use super::make_settings::is_fragment;
use super::{Provided, patterns};
use crate::programs::hand_in::{Files, file_name};

/// Cargo runs it before the build, if it is there.
const BUILD_SCRIPT: &str = "build.rs";
const LIBRARIES: [&str; 2] = ["a", "so"];
/// How the names of headers start that come with a compiler, MPI, CUDA or podium. These are not
/// in /usr/include.
const TOOL_HEADERS: [&str; 16] = [
    "omp.h",
    "mpi.h",
    "mpi_portable",
    "podium.h",
    "float.h",
    "immintrin.h",
    "stdarg.h",
    "stdatomic.h",
    "stdbool.h",
    "stddef.h",
    "cuda.h",
    "cuda_runtime",
    "device_types.h",
    "driver_types.h",
    "vector_types.h",
    "builtin_types.h",
];
/// Headers of the C library lie in these folders, or in `bits/` and the like below them.
const SYSTEM_FOLDERS: [&str; 3] = [
    "/usr/include",
    "/usr/include/x86_64-linux-gnu",
    "/usr/include/aarch64-linux-gnu",
];

impl Provided<'_> {
    /// Why the file at `path`, which is one of `all`, must be left out. Some code takes in the
    /// files whose names are `included`.
    pub(super) fn shadow(
        &self,
        path: &str,
        bytes: &[u8],
        all: &Files,
        included: &HashSet<String>,
    ) -> Option<String> {
        let mut fixed = self.fixed.keys();
        let is_below = |one: &str, other: &str| Path::new(one).starts_with(other);
        let mut provided = self.fixed.keys().chain(self.templates.keys());
        if let Some(other) = provided
            .find(|other| *other != path && (is_below(path, other) || is_below(other, path)))
        {
            return Some(format!("it is in the way of the provided {other}"));
        } else if self.expected.contains(path) {
            return None;
        } else if let Some(other) = fixed.find(|other| self.stands_for(path, other)) {
            return Some(format!("it could take the place of the provided {other}"));
        }
        let mut expected = self
            .expected
            .iter()
            .filter(|other| all.contains_key(*other));
        if let Some(other) = expected.find(|other| file_name(other) == file_name(path)) {
            return Some(format!("{other} is the one that is built"));
        } else if !self.defines_program() {
            return None;
        }
        let is_named = patterns(self.problem).any(|own| own.names(path));
        let is_build = is_build_file(self.config, file_name(path)) || path == BUILD_SCRIPT;
        if is_build {
            Some("the provided files decide how the program is built".to_owned())
        } else if self.hides_system_header(path) {
            Some("it has the name of a system header; rename it".to_owned())
        } else if is_named {
            None
        } else if let Some(main) = self.first_main(path, bytes) {
            Some(format!("it has a `main`, and so has the provided {main}"))
        } else {
            (!self.is_needed(path, included)).then(|| "no other file uses it".to_owned())
        }
    }

    /// Whether a tool could find `path` when it looks for the provided `other`.
    fn stands_for(&self, path: &str, other: &str) -> bool {
        let (name, other_stem) = (file_name(other).to_lowercase(), stem(other).to_lowercase());
        let path = path.to_lowercase();
        // gcc prefers x.h.gch, as a file or a folder. make can remake a file from NAME.sh, NAME,v
        // or s.NAME.
        let has_name = path.split('/').any(|own| {
            let rest = own.strip_prefix("s.").unwrap_or(own).strip_prefix(&name);
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', ',']))
        });
        // make can build main.o from main.cpp or main.s, and Python prefers a package to a module.
        let has_stem = is_source(self.config, other)
            && ((stem(&path) == other_stem && !is_header(&path))
                || (extension(other) == "py"
                    && path.ends_with(&format!("{other_stem}/__init__.py"))));
        // Every package or module has a file of this name.
        let is_common = ["__init__.py", "mod.rs"].contains(&&*name);
        !is_common && (has_name || has_stem)
    }

    /// Whether provided code could include `path` where it means a header of the system.
    fn hides_system_header(&self, path: &str) -> bool {
        let name = file_name(path);
        let mut ends = path
            .match_indices('/')
            .map(|(slash, _)| &path[slash + 1..])
            .chain([path]);
        let is_installed = |end: &str| {
            SYSTEM_FOLDERS
                .iter()
                .any(|folder| Path::new(folder).join(end).is_file())
        };
        let is_systems =
            TOOL_HEADERS.iter().any(|start| name.starts_with(start)) || ends.any(is_installed);
        let mut included = self
            .included
            .iter()
            .filter(|(other, _)| file_name(other) == name);
        // With an include path, a file also hides the headers that other headers include.
        included.any(|(_, is_quoted)| is_systems || !is_quoted)
            || (is_systems && self.has_include_path())
    }

    fn has_include_path(&self) -> bool {
        let commands = self.config.toolchains.values().flat_map(|own| &own.build);
        let mut words = commands.flat_map(|words| words.iter());
        // A build file, or settings that it takes in, can add one in too many ways to tell.
        self.fixed_build_file().is_some()
            || words.any(|word| word.starts_with("-I") && !word.starts_with("-I/"))
    }

    /// The provided file with a `main`, if the file at `path` has a second one.
    fn first_main(&self, path: &str, bytes: &[u8]) -> Option<&String> {
        let is_own_program = || (self.named_in_build.iter()).any(|word| stem(word) == stem(path));
        self.mains
            .first()
            .filter(|_| defines_main(self.config, path, bytes) && !is_own_program())
    }

    /// Other files could only steer the build, as a linker script called libm.so does.
    fn is_needed(&self, path: &str, included: &HashSet<String>) -> bool {
        let steers_build = is_fragment(path) || LIBRARIES.contains(&&*extension(path));
        is_source(self.config, path)
            || is_header(path)
            || (self.named_in_build.iter().any(|word| word == path) && path.contains('.'))
            || (!steers_build && included.contains(file_name(path)))
    }
}
