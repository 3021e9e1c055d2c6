//! An online-judge style benchmark harness for parallel-programming courses.
//!
//! The product is the `podium` command; this library exposes only its entry point.

mod cli;
mod client;
mod config;
mod course;
mod doctor;
mod gpu;
mod judge;
mod machine;
mod mining;
mod problems;
mod programs;
mod report;
mod runner;
mod similar;
mod support;
#[cfg(test)]
mod testing;
mod web;

/// Runs the `podium` command on the process's arguments.
pub fn main() -> std::process::ExitCode {
    runner::keep_exit_statuses();
    cli::main()
}
