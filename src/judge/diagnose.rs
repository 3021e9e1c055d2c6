//! An extra run under a profiler, which does not change the program's rank.

use super::case_run::{CaseRun, Role, RunMode};
use super::runnable::Runnable;
use super::{Event, Judge, PreparedSuite, SuiteRun};
use crate::config::CaseKind;
use crate::support::error::Result;

/// Runs the first public ranked case under the toolchain's profiler, and keeps what it says.
pub fn profile(judge: &Judge, suite: &PreparedSuite, run: &mut SuiteRun) -> Result<()> {
    let Some((runnable, toolchain)) = run.program() else {
        return Ok(());
    };
    let case = suite
        .cases_of_kind(CaseKind::Ranked)
        .find(|case| !case.hidden || suite.options.reveal);
    let profiler = toolchain
        .profiler
        .as_ref()
        .ok_or("its toolchain has no profiler".to_owned());
    let remark = match (
        profiler.and_then(|words| wrapped(runnable, words, true)),
        case,
    ) {
        (Err(cause), _) => format!("not profiled: {cause}"),
        (_, None) => "not profiled: no ranked case is public".to_owned(),
        (Ok(profiled), Some(case)) => {
            let _machine = judge.own_machine()?;
            judge.tell(Event::Stage(format!("profiling {}", run.entry.name)));
            let case_run = CaseRun::of(
                judge,
                suite,
                &profiled,
                case,
                RunMode {
                    role: Role::Instrumented,
                    ..run.mode
                },
            );
            match case_run.outcome {
                Ok(_) => format!(
                    "profile on case {}:\n{}",
                    case.name,
                    case_run.printed.join("\n").trim()
                ),
                Err(failure) => format!("not profiled: {}\n{}", failure.cause, failure.output),
            }
        }
    };
    run.entry.remarks.push(remark);
    Ok(())
}

/// Wraps `runnable` in the command `words`, if this machine has that command.
pub(super) fn wrapped(
    runnable: &Runnable,
    words: &[String],
    profiling: bool,
) -> Result<Runnable, String> {
    let mut runnable = runnable.clone();
    if let (
        Runnable::Program {
            program,
            confinement,
            wrapper,
        },
        Some(tool),
    ) = (&mut runnable, words.first())
    {
        if !program.tools.add(tool) {
            return Err(format!("`{tool}` is not on the PATH"));
        }
        confinement.readable.extend(program.tools.readable());
        confinement.profiling = profiling;
        // These tools talk to the program through sockets and shared memory.
        confinement.loopback = true;
        *wrapper = words.to_vec();
    }
    Ok(runnable)
}
