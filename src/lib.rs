//! An online-judge style benchmark harness for parallel-programming courses.
//!
//! The product is the `podium` command; this library exposes only its entry point.

mod cli;
mod gpu;
mod problems;
mod support;
#[cfg(test)]
mod testing;

pub use cli::main;
