//! Other people's programs: reading their source, choosing a toolchain, and building them.

mod build;
mod built_in_starter;
mod c_code;
mod cargo;
mod choice;
mod compiled_files;
mod detect;
mod fortran;
pub mod hand_in;
mod handout;
mod instrumentation;
mod mark;
pub mod mpi;
mod named_compilers;
mod preload;
mod product;
mod program;
mod provided;
mod python;
mod shell_settings;
mod source;
mod starter;
mod test_program;
mod thread_use;
mod tools;

pub use build::Builder;
pub use choice::{
    Chosen, SEVERAL_PROGRAMS, choose_program, cmake_recipe, describe_programs, in_folder,
    is_source_of_target, mains, toolchain_for_recipe,
};
pub use detect::{choose_toolchain, detect, detect_as_first_released, is_written_for};
pub use handout::{Handout, staff_only_paths, write_new_files};
pub use instrumentation::{Instrumentation, instrumented_files, sanitize_flags, unoptimised_files};
pub use preload::{LATE_ARGUMENT, Preload, loads_glibc, preload_library, shared_library};
pub use product::{cached, discard, is_intact};
pub use program::{BuildFailure, Program};
pub use provided::{Author, Provided};
pub use source::{Source, is_code, is_compiled, is_tool_folder};
pub use starter::{Starters, starter_project, starter_toolchains, statement, write_project};
pub use test_program::{TEST_ANSWER, other_languages, test_program};
pub use thread_use::ThreadUse;
pub use tools::Tools;

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Config;
    use crate::testing::feed_damaged;

    #[test]
    fn damaged_c_gets_a_toolchain_for_c() {
        let config = Config::load(None).unwrap();
        let seed =
            "/* \u{e9} */ #include <mpi.h>\r\n// a/*.c\nchar *s = \"/*\";\n#pragma omp for\n/* */";
        feed_damaged(&[seed], 1000, |bytes| {
            let source = Source {
                name: String::new(),
                files: [("a.c".into(), bytes.to_vec())].into(),
            };
            let (name, _) = detect(&config, &source).unwrap();
            assert!(
                ["c", "openmp", "mpi", "mpi-openmp"].contains(&name),
                "{name}"
            );
            name == "mpi-openmp"
        });
    }
}
