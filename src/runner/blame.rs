//! Decides whether a failed run is the program's fault or the machine's.
//!
//! A program can imitate most signs of outside trouble: it can kill itself, or print "Killed". Such
//! a sign therefore only earns it another run. An error needs evidence that a program cannot make.

use libc::{SIGABRT, SIGHUP, SIGINT, SIGKILL, SIGQUIT, SIGSEGV, SIGTERM};

use super::process::Inquiry;
use super::shortage::{out_of_memory_kills, shortage};
use super::spawn::run_here;
use super::{Ending, Limit, Process, Run, nodes};
use crate::support::error::{Error, Result};

const FINALIZE_TRIES: usize = 3;
/// The signals with which people and daemons end a process.
const OUTSIDE_SIGNALS: [i32; 5] = [SIGKILL, SIGTERM, SIGINT, SIGHUP, SIGQUIT];
/// How compilers, make and shells report a child that SIGKILL or SIGTERM ended.
const KILL_REPORTS: [&str; 6] = [
    "Killed",
    "Terminated",
    "SIGKILL",
    "SIGTERM",
    "signal 9",
    "signal 15",
];
/// How the mpirun of Open MPI and of MPICH report that a daemon on another node has gone.
const LOST_DAEMON_REPORTS: [&str; 2] = [
    "lost communication with a remote daemon",
    "assert (!closed) failed",
];

/// Runs `process` in a fresh folder. When this returns, none of its processes is left. A failure
/// that is not the program's own is an error.
pub fn run(process: &Process) -> Result<Run> {
    let mut run = run_on_sound_machine(process, Inquiry::None)?;
    if process.resources.is_none() {
        // The program is podium's or the staff's, and neither kills itself.
        return match is_killed(&run) {
            true => Err(killed_from_outside(process, &run)),
            false => Ok(run),
        };
    }
    for _ in 0..FINALIZE_TRIES {
        if may_hang_in_finalize(process, &run) {
            run = run_on_sound_machine(process, Inquiry::None)?;
        }
    }
    let was_paused = run.timing.paused && run.ending == Ending::Exceeded(Limit::Time);
    if was_paused || seems_killed(process, &run) {
        run = run_on_sound_machine(process, Inquiry::None)?;
    }
    if seems_killed(process, &run) {
        let restrained = run_on_sound_machine(process, Inquiry::OwnSignals)?;
        if is_killed(&restrained) {
            return Err(killed_from_outside(process, &restrained));
        } else if !has_failed(process, &restrained) {
            run = restrained;
        }
    }
    let overflow = Ending::Exceeded(Limit::Stack);
    if may_have_overflowed(process, &run)
        && run_once(process, Inquiry::StackOverflow).is_ok_and(|traced| traced.ending == overflow)
    {
        run.ending = overflow;
    }
    Ok(run)
}

fn run_once(process: &Process, inquiry: Inquiry) -> Result<Run> {
    match &process.spread {
        Some(spread) => nodes::run(process, spread, inquiry),
        None => run_here(process, inquiry),
    }
}

fn run_on_sound_machine(process: &Process, inquiry: Inquiry) -> Result<Run> {
    let kills_before = out_of_memory_kills();
    let mut run = run_once(process, inquiry)?;
    let Some(most) = process.resources.filter(|_| has_failed(process, &run)) else {
        return Ok(run);
    };
    if seems_killed(process, &run) && out_of_memory_kills() > kills_before {
        if run.peak_memory <= most.memory {
            return Err(Error::failure(
                "the machine ran out of memory, and the kernel killed a program that was within its limit",
            ));
        }
        run.ending = Ending::Exceeded(Limit::Memory);
    }
    let took_too_much = matches!(
        run.ending,
        Ending::Exceeded(Limit::Memory | Limit::Output | Limit::Processes)
    );
    match (!took_too_much).then(|| shortage(process)).flatten() {
        None => Ok(run),
        Some(lack) => Err(Error::failure(format_args!(
            "{lack}; that may be why the {} failed (it {})",
            if process.is_build() {
                "build"
            } else {
                "program"
            },
            run.ending.describe(process)
        ))),
    }
}

fn has_failed(process: &Process, run: &Run) -> bool {
    let has_answer = run.answer.result.is_some() || run.answer_file.is_some();
    let is_done = process.is_build() || has_answer || run.timing.marked.is_some();
    run.ending != Ending::Exited(0) || !is_done
}

/// Across nodes, MPICH with UCX at times hangs in `MPI_Finalize` (pmodels/mpich, pull request 6596).
fn may_hang_in_finalize(process: &Process, run: &Run) -> bool {
    let may_have_answered = run.answer.result.is_some() || process.answer_file.is_some();
    process.spread.is_some() && run.ending == Ending::Exceeded(Limit::Time) && may_have_answered
}

fn is_killed(run: &Run) -> bool {
    matches!(run.ending, Ending::Signalled(SIGKILL | SIGTERM))
}

fn seems_killed(process: &Process, run: &Run) -> bool {
    // mpirun also reports the ranks that it killed itself, after another rank had failed.
    let reports = match (&process.spread, process.confinement.loopback) {
        (Some(_), _) => &LOST_DAEMON_REPORTS[..],
        (None, true) => &[],
        (None, false) => &KILL_REPORTS,
    };
    let is_reported = reports.iter().any(|words| run.stderr.contains(words));
    let has_exited_badly = matches!(run.ending, Ending::Exited(_)) && has_failed(process, run);
    (has_exited_badly && is_reported)
        || fatal_signal(run).is_some_and(|signal| OUTSIDE_SIGNALS.contains(&signal))
}

fn may_have_overflowed(process: &Process, run: &Run) -> bool {
    // Rust catches the fault, and aborts.
    let is_rusts = run.stderr.contains("overflowed its stack");
    !process.is_build()
        && fatal_signal(run)
            .is_some_and(|signal| signal == SIGSEGV || (signal == SIGABRT && is_rusts))
}

/// Shells and mpirun pass on the signal that ended their child as the exit status 128 + signal.
pub(super) fn fatal_signal(run: &Run) -> Option<i32> {
    match run.ending {
        Ending::Signalled(signal) => Some(signal),
        Ending::Exited(status @ 129..) => Some(status - 128),
        _ => None,
    }
}

fn killed_from_outside(process: &Process, run: &Run) -> Error {
    Error::failure(format_args!(
        "something else on this machine ended a program: it {}",
        run.ending.describe(process)
    ))
}
