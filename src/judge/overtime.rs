//! Bounds the time that one program takes on a whole suite.
//!
//! Each run is entitled to `patience.times_reference` times the reference's time, and to the time
//! that it needs to start. What its runs take beyond that is overtime, and they share one allowance.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::case::Case;
use super::case_run::{CaseRun, INSTRUMENTED_FACTOR, Role, RunMode, TimeLimit};
use super::runnable::Runnable;
use super::{Judge, PreparedSuite, Verdict};
use crate::config::{CORE, CaseKind, GpuUse};
use crate::support::mutex::lock;

/// For the start of any program, of CUDA or MPI, and of an interpreter or another launcher.
const PLAIN_START: Duration = Duration::from_millis(250);
const RUNTIME_START: Duration = Duration::from_secs(2);
const INTERPRETER_START: Duration = Duration::from_secs(3);
/// For mpirun's daemons on other nodes.
const NODES_START: Duration = Duration::from_secs(2);
/// A program is stopped when this many runs in a row have been cut off.
const MOST_CUT_OFFS: usize = 3;

/// Clones share one allowance.
#[derive(Clone, Default)]
pub struct Overtime(Arc<Mutex<Used>>);

#[derive(Default)]
struct Used {
    time: Duration,
    cut_offs_in_a_row: usize,
}

impl Overtime {
    /// A run that the program's verdict needs. Further runs of a timed case are bounded by the
    /// suite's `budget` instead, so that no verdict depends on how many there are.
    pub fn run(
        &self,
        judge: &Judge,
        suite: &PreparedSuite,
        runnable: &Runnable,
        case: &Case,
        mut mode: RunMode,
    ) -> CaseRun {
        let is_bounded = mode.role != Role::Reference && suite.options.time_limit.is_none();
        let entitled = entitlement(judge, runnable, case, mode).filter(|_| is_bounded);
        let Some((entitled, allowance)) = entitled.zip(judge.overtime) else {
            return CaseRun::of(judge, suite, runnable, case, mode);
        };
        let cut_off = entitled + allowance.saturating_sub(lock(&self.0).time);
        mode.cut_off = Some(cut_off);
        let case_run = CaseRun::of(judge, suite, runnable, case, mode);
        let timed_out =
            (case_run.outcome.as_ref()).is_err_and(|failure| failure.verdict == Verdict::TimeLimit);
        let mut used = lock(&self.0);
        // Failing such a check costs only its group's points, and `checks.rs` bounds those failures.
        let is_rare_check = case.spec.kind == CaseKind::Check && case.spec.group() != CORE;
        if case_run.outcome.is_ok() || !is_rare_check {
            used.time += case_run.took.saturating_sub(entitled);
        }
        used.cut_offs_in_a_row = match timed_out && case_run.took >= cut_off {
            true => used.cut_offs_in_a_row + 1,
            false => 0,
        };
        case_run
    }

    /// A clause for the message of the latest run, if it was cut off.
    pub fn explanation(&self, judge: &Judge) -> Option<String> {
        judge.overtime.filter(|_| lock(&self.0).cut_offs_in_a_row > 0).map(|allowance| {
            format!(
                "its runs so far were so slow that they used up the program's {:.0} s of overtime (patience.overtime)",
                allowance.as_secs_f64()
            )
        })
    }

    pub fn is_touched(&self) -> bool {
        !lock(&self.0).time.is_zero()
    }

    pub fn forget_cut_offs(&self) {
        lock(&self.0).cut_offs_in_a_row = 0;
    }

    pub fn is_hopeless(&self) -> bool {
        lock(&self.0).cut_offs_in_a_row >= MOST_CUT_OFFS
    }
}

/// `None` for a built-in variant, and while the reference's time is not known.
fn entitlement(judge: &Judge, runnable: &Runnable, case: &Case, mode: RunMode) -> Option<Duration> {
    let toolchain = runnable.toolchain()?;
    let has_runtime = toolchain.mpi || toolchain.gpu != GpuUse::Hidden;
    let has_interpreter =
        toolchain.interpreter.is_some() || (toolchain.run.is_some() && !toolchain.mpi);
    let start = PLAIN_START
        + RUNTIME_START * u32::from(has_runtime)
        + NODES_START * u32::from(runnable.nodes() > 1)
        + INTERPRETER_START * u32::from(has_interpreter);
    let work_s = case.reference_s.get()? * f64::from(judge.config.patience.times_reference.get());
    let factor = if mode.role == Role::Instrumented {
        INSTRUMENTED_FACTOR
    } else {
        1
    };
    // It is podium that runs a program on fewer workers, so the time for that is no overtime.
    let on_few_workers = match mode.time_limit {
        TimeLimit::AtLeast(granted) => granted,
        TimeLimit::Usual | TimeLimit::LessPatient(_) => Duration::ZERO,
    };
    let work = Duration::try_from_secs_f64(work_s.min(1e9)).ok()?;
    Some((start + work.max(on_few_workers)) * factor)
}
