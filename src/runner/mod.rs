//! Runs one program: sandbox, limits and clock. All that needs Linux is here.
//!
//! Two processes stand between the caller and a program:
//!
//! ```text
//! podium → warden (clock, output, time limit) → keeper (sandbox, resources) → program
//! ```
//!
//! The warden is a fresh copy of podium, so it has one thread, may fork and use signals freely,
//! and ends everything below it when its standard input closes, however podium died.

#![cfg_attr(not(target_os = "linux"), allow(dead_code, unused_imports))]

mod confinement;
mod job;
mod lock;
mod product;
mod transcript;

#[cfg(target_os = "linux")]
mod clock;
#[cfg(target_os = "linux")]
mod cores;
#[cfg(target_os = "linux")]
mod keeper;
#[cfg(target_os = "linux")]
mod launch;
#[cfg(target_os = "linux")]
mod processes;
#[cfg(target_os = "linux")]
mod sandbox;
#[cfg(target_os = "linux")]
mod warden;

#[cfg(not(target_os = "linux"))]
mod unsupported;

pub use confinement::{Confinement, Isolation};
pub use job::{Ending, Job, Limit, Product, Resources, Run, Timing};
pub use lock::MachineLock;
pub use product::is_native_program;
pub use transcript::{Answer, Excerpt};
#[cfg(not(target_os = "linux"))]
pub use unsupported::{Cores, forbids_programs, landlock_version, run, warden_main};
#[cfg(target_os = "linux")]
pub use {
    cores::Cores,
    launch::{forbids_programs, run},
    sandbox::landlock_version,
    warden::main as warden_main,
};

/// This very program, even if its file has since been replaced.
pub const OWN_PROGRAM: &str = "/proc/self/exe";
/// As podium's only argument, makes it the warden.
pub const WARDEN_FLAG: &str = "--internal-warden";
