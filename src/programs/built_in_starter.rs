//! The Fortran and Python starters of the built-in problems.

use std::path::Path;

use crate::config::{GpuUse, Toolchain};
use crate::support::embedded::reference;

/// Whether `file` is in a language that cannot start from C or Rust.
pub fn is_other_language(file: &Path) -> bool {
    file.extension().is_some_and(|own| own == "py") || super::fortran::is_fortran(file)
}

/// The starter for a toolchain whose `file` is in such a language.
pub fn in_other_language(problem: &str, toolchain: &Toolchain, file: &Path) -> Option<String> {
    if super::fortran::is_fortran(file) {
        return reference(problem, "starter.f90")
            .map(|code| with_lines(code, "!MPI", toolchain.mpi));
    }
    let name = match (toolchain.mpi, toolchain.gpu) {
        (true, _) => "starter_mpi.py",
        (_, GpuUse::Required) => "starter_cuda.py",
        _ => "starter.py",
    };
    reference(problem, name).map(str::to_owned)
}

/// Turns the comments that start with `prefix` into code, or else drops them.
pub fn with_lines(code: &str, prefix: &str, are_wanted: bool) -> String {
    let lines = code.split_inclusive('\n');
    String::from_iter(lines.filter_map(|line| match line.strip_prefix(prefix) {
        Some(rest) => are_wanted.then_some(rest),
        None => Some(line),
    }))
}
