//! Extra runs that explain a program and do not change its rank: under sanitizers and under
//! a profiler.

use super::case_run::{CaseRun, Role, RunMode};
use super::runnable::Runnable;
use super::{Contestant, Entry, Event, Judge, PreparedSuite, Selection, SuiteRun, checks};
use crate::config::{CaseKind, Part, Problem, Toolchain};
use crate::programs::{Author, Instrumentation, Source, sanitize_flags};
use crate::support::error::Result;

/// A sanitizer's name, and how to run a program under it or why that cannot be done.
type Pass = (String, Result<Runnable, String>);

/// Runs the checks under each of the toolchain's sanitizers. A finding rejects the program.
pub fn sanitize(
    judge: &Judge,
    suite: &PreparedSuite,
    run: &mut SuiteRun,
    source: &Source,
) -> Result<()> {
    let Some(program) = run.program() else {
        return Ok(());
    };
    let passes = sanitizer_passes(
        judge,
        program,
        run.contestant.part.as_ref(),
        (suite.problem.spec, source),
    )?;
    if passes.is_empty() {
        run.entry
            .remarks
            .push("its toolchain has no sanitizer".to_owned());
    }

    let alone = !matches!(suite.options.selection, Selection::Suite);
    for (name, runnable) in passes {
        let mut instrumented = SuiteRun::new(suite, run.contestant.clone());
        instrumented.mode.role = Role::Instrumented;
        match runnable {
            Ok(runnable) => instrumented.contestant.runnable = Ok(runnable),
            Err(cause) => {
                run.entry
                    .remarks
                    .push(format!("not run under {name}: {cause}"));
                continue;
            }
        }
        judge.tell(Event::Stage(format!(
            "checking {} under {name}",
            run.entry.name
        )));
        checks::run_all(judge, suite, &mut instrumented)?;
        for case in suite
            .cases
            .iter()
            .filter(|case| alone && case.spec.kind != CaseKind::Check)
        {
            checks::run_one(judge, suite, &mut instrumented, case)?;
        }
        if let Some(message) = instrumented.entry.message.take() {
            run.entry = Entry {
                message: Some(format!("under {name}, {message}")),
                ..instrumented.entry
            };
            run.stop();
            break;
        }
        run.entry.remarks.push(format!("clean under {name}"));
    }
    Ok(())
}

fn sanitizer_passes(
    judge: &Judge,
    (runnable, toolchain): (&Runnable, &Toolchain),
    part: Option<&Part>,
    (problem, source): (&Problem, &Source),
) -> Result<Vec<Pass>> {
    let mut passes = Vec::new();
    if toolchain.builds_with("{sanitize}")
        && sanitize_flags(judge.config, toolchain).is_some()
        && let Some(part) = part
    {
        let rebuilt = Contestant::build_part(
            judge,
            (problem, Author::Student),
            source,
            part,
            Instrumentation::Sanitizers,
        )?
        .runnable;
        let rebuilt = rebuilt.map_err(|failure| format!("{}\n{}", failure.cause, failure.output));
        passes.push(("the compiler's sanitizers".to_owned(), rebuilt));
    }
    for words in &toolchain.sanitizers {
        passes.push((words.join(" "), wrapped(runnable, words, false)));
    }
    Ok(passes)
}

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
pub fn wrapped(runnable: &Runnable, words: &[String], profiling: bool) -> Result<Runnable, String> {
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
