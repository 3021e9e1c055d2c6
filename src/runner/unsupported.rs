//! On other systems nothing can be judged, but `submit`, `new` and `solve` need no runner.

use std::process::ExitCode;

use super::{Process, Run};
use crate::support::error::{Error, Result};

fn refusal() -> Error {
    Error::failure("judging needs Linux; `podium submit` sends a program to a machine that has it")
}

pub fn run(_: &Process) -> Result<Run> {
    Err(refusal())
}

pub fn forbids_programs(_: &std::path::Path) -> bool {
    false
}

pub fn own_processor_time() -> std::time::Duration {
    std::time::Duration::ZERO
}

pub fn keep_exit_statuses() {}

pub fn supervisor_main() -> ExitCode {
    ExitCode::FAILURE
}

pub fn landlock_version() -> i64 {
    0
}

#[derive(Clone, Copy)]
pub struct Cores;

impl Cores {
    pub fn divide() -> Result<[Self; 2]> {
        Err(refusal())
    }

    pub fn of_slots(_: usize) -> Result<Vec<Self>> {
        Err(refusal())
    }

    pub fn enter(self) -> Result<()> {
        Err(refusal())
    }

    pub fn count(self) -> usize {
        0
    }

    pub fn confine_this_thread(self) -> bool {
        false
    }
}

impl std::fmt::Display for Cores {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str("no cores")
    }
}

pub struct LoadWatch;

impl LoadWatch {
    pub fn start() -> Self {
        Self
    }

    pub fn free_cores(&self) -> Option<f64> {
        None
    }
}
