//! Runs one program: sandbox, limits and clock. All that needs Linux is here.
//!
//! Two processes stand between the caller and a program:
//!
//! ```text
//! podium → supervisor (clock, output, time limit) → launcher (sandbox, resources) → program
//! ```
//!
//! The supervisor is a fresh copy of podium, so it has one thread, may fork and use signals freely,
//! and ends everything below it when its standard input closes, however podium died.

#![cfg_attr(not(target_os = "linux"), allow(dead_code, unused_imports))]

mod allocation;
mod confinement;
mod lock;
mod lock_holders;
mod probe;
mod process;
mod product;
mod slot;
mod transcript;

#[cfg(target_os = "linux")]
mod answer_file;
#[cfg(target_os = "linux")]
mod blame;
#[cfg(target_os = "linux")]
mod clock;
#[cfg(target_os = "linux")]
mod cores;
#[cfg(target_os = "linux")]
mod counters;
#[cfg(target_os = "linux")]
mod inherited;
#[cfg(target_os = "linux")]
mod launcher;
#[cfg(target_os = "linux")]
mod memory;
#[cfg(target_os = "linux")]
mod nodes;
#[cfg(target_os = "linux")]
mod process_tree;
#[cfg(target_os = "linux")]
mod processor_time;
#[cfg(target_os = "linux")]
mod rlimits;
#[cfg(target_os = "linux")]
mod sandbox;
#[cfg(target_os = "linux")]
mod shortage;
#[cfg(target_os = "linux")]
mod spawn;
#[cfg(target_os = "linux")]
mod supervisor;
#[cfg(target_os = "linux")]
mod tracer;
#[cfg(target_os = "linux")]
mod usage;

#[cfg(not(target_os = "linux"))]
mod unsupported;

pub use allocation::{Allocation, NODE_FLAG, Spread};
pub use confinement::{Confinement, Isolation, Network};
pub use lock::{Delay, MachineLock};
#[cfg(target_os = "linux")]
pub use nodes::main as node_main;
pub use process::{
    Counters, Ending, Limit, Mark, OWN_PROGRAM, Observation, Process, Product, Resources, Run,
    SUPERVISOR_FLAG, ThreadTime, Timing,
};
pub use product::is_native_program;
pub use slot::Slot;
pub use transcript::{Answer, Excerpt};
#[cfg(not(target_os = "linux"))]
pub use unsupported::supervisor_main as node_main;
#[cfg(not(target_os = "linux"))]
pub use unsupported::{
    Cores, LoadWatch, forbids_programs, keep_exit_statuses, landlock_version, own_processor_time,
    supervisor_main,
};
#[cfg(target_os = "linux")]
pub use {
    cores::Cores, inherited::keep_exit_statuses, processor_time::LoadWatch,
    processor_time::of_this_process as own_processor_time, sandbox::landlock_version,
    spawn::forbids_programs, supervisor::main as supervisor_main,
};

/// Runs `process` in a fresh folder, with the cores and the GPU of this thread's slot.
pub fn run(process: &Process) -> crate::support::error::Result<Run> {
    #[cfg(target_os = "linux")]
    return slot::with_own_gpu(process, blame::run);
    #[cfg(not(target_os = "linux"))]
    slot::with_own_gpu(process, unsupported::run)
}
