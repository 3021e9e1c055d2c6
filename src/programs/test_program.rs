//! A small program that is known to be right, in a toolchain's language.

use std::path::PathBuf;

use super::Source;
use super::build::has_cxx;
use super::built_in_starter::with_lines;
use super::fortran::is_fortran;
use crate::config::{GpuUse, Toolchain};
use crate::support::embedded::reference;

/// What follows `Result:` in the program's output.
pub const TEST_ANSWER: &str = "42";

/// `mark` goes into a comment, so that a new mark gets a new build. A language that podium does not
/// know gets the C program, whose errors still show whether the compiler starts.
pub fn test_program(toolchain: &Toolchain, mark: &str) -> Source {
    let name = file_name(toolchain);
    let code = match name.rsplit_once('.').map(|(_, extension)| extension) {
        None => format!("#!/bin/sh\n# {mark}\necho Result: {TEST_ANSWER}\n"),
        Some("py") => {
            let code = with_lines(&embedded("self_test.py"), "# MPI: ", toolchain.mpi);
            let code = with_lines(&code, "# GPU: ", toolchain.gpu == GpuUse::Required);
            format!("{code}# {mark}\n")
        }
        Some("f90") => {
            let code = with_lines(&embedded("self_test.f90"), "!MPI", toolchain.mpi);
            format!("{code}! {mark}\n")
        }
        Some("rs") => format!("// {mark}\nfn main() {{ println!(\"Result: {TEST_ANSWER}\"); }}\n"),
        Some(_) => format!(
            "{}{}/* {mark} */\n",
            if toolchain.mpi {
                "#define SELF_TEST_MPI\n"
            } else {
                ""
            },
            embedded("self_test.c")
        ),
    };
    let needs = |tool: &&str| toolchain.needs.iter().any(|needed| needed == tool);
    let compiler = ["nvcc", "mpicc"].into_iter().find(needs).unwrap_or("$(CC)");
    let manifest = match toolchain.crates {
        Some(_) => Some((
            "Cargo.toml",
            "[package]\nname = \"program\"\nedition = \"2021\"\n[workspace]\n".to_owned(),
        )),
        None if needs(&"cmake") => {
            let template = match (compiler, toolchain.mpi) {
                ("nvcc", _) => "cmake-cuda.in",
                (_, true) => "cmake-mpi.in",
                _ => "cmake.in",
            };
            Some(("CMakeLists.txt", embedded(template)))
        }
        None => needs(&"make").then(|| {
            (
                "Makefile",
                format!("program:\n\t{compiler} {name} -o program\n"),
            )
        }),
    };
    let manifest = manifest.map(|(name, text)| (name.to_owned(), text.into_bytes()));
    Source::from_files([(name, code.into_bytes())].into_iter().chain(manifest))
}

/// The default toolchains that use the compilers which `source` needs beside the C compiler.
pub fn other_languages(source: &Source) -> impl Iterator<Item = &'static str> {
    let has_fortran = source.files.keys().any(|path| is_fortran(path));
    let found = [(has_cxx(source), "cpp"), (has_fortran, "fortran")];
    found
        .into_iter()
        .filter_map(|(is_there, name)| is_there.then_some(name))
}

fn embedded(name: &str) -> String {
    reference("projects", name).unwrap_or_default().to_owned()
}

fn file_name(toolchain: &Toolchain) -> String {
    let extensions = [&toolchain.sources[..], &toolchain.detect.extensions].concat();
    // A toolchain that is `like` another inherits its starter, which may be in another language.
    let fits = |starter: &&PathBuf| {
        let own = starter.extension().unwrap_or_default();
        extensions.is_empty() || extensions.iter().any(|extension| own == &**extension)
    };
    match (toolchain.starter.iter().find(fits), extensions.first()) {
        (Some(starter), _) => starter.to_string_lossy().into_owned(),
        (None, Some(extension)) => format!("main.{extension}"),
        (None, None) => "program".to_owned(),
    }
}
