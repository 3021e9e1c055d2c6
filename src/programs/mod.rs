//! Other people's programs: reading their source, choosing a toolchain, and building them.

mod build;
mod cargo;
mod detect;
mod source;
mod starter;
mod tools;

pub use build::{Builder, Program, Unbuilt};
pub use detect::detect;
pub use source::Source;
pub use starter::{course_file, statement, write_project};
pub use tools::Tools;
