//! Extra runs that explain a program and do not change its rank: under sanitizers, under a
//! profiler, and on fewer cores.

use super::case_run::{CaseRun, Role, RunMode};
use super::runnable::{Runnable, Workers};
use super::statistics::geometric_mean;
use super::timing::time_on;
use super::{
    CaseResult, Contestant, Entry, Event, Judge, PreparedSuite, ScalingPoint, Selection, SuiteRun,
};
use crate::config::{CaseKind, GpuUse, Toolchain};
use crate::problems::Hardware;
use crate::programs::Source;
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
    let passes = sanitizer_passes(judge, program, run.contestant.toolchain.as_deref(), source)?;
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
        for case in suite
            .cases
            .iter()
            .filter(|case| alone || case.spec.kind == CaseKind::Check)
        {
            instrumented.check_on(judge, suite, case)?;
        }
        if let Some(message) = instrumented.entry.message.take() {
            run.entry = Entry {
                message: Some(format!("under {name}, {message}")),
                ..instrumented.entry
            };
            break;
        }
        run.entry.remarks.push(format!("clean under {name}"));
    }
    Ok(())
}

fn sanitizer_passes(
    judge: &Judge,
    (runnable, toolchain): (&Runnable, &Toolchain),
    toolchain_name: Option<&str>,
    source: &Source,
) -> Result<Vec<Pass>> {
    let mut passes = Vec::new();
    let build = toolchain.build.as_deref().unwrap_or_default();
    if build.iter().any(|word| word == "{sanitize}") && toolchain.sanitize_flags.is_some() {
        let rebuilt = Contestant::build(judge, source, toolchain_name, true)?.runnable;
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

/// Times a contestant that runs on the processor with each number of workers, and with one.
pub fn scale(
    judge: &Judge,
    suite: &PreparedSuite,
    run: &mut SuiteRun,
    counts: &[usize],
) -> Result<()> {
    let is_parallel = |runnable: &Runnable| match runnable.toolchain() {
        Some(toolchain) => toolchain.gpu != GpuUse::Required && !run.entry.built_in,
        None => runnable.hardware() == Some(Hardware::AllCores),
    };
    if !run.runnable().is_some_and(is_parallel) {
        return Ok(());
    }
    let mut counts = [&[1], counts].concat();
    counts.sort_unstable();
    counts.dedup();
    let with = |&count: &usize| {
        let mut scaled = SuiteRun::new(suite, run.contestant.clone());
        scaled.entry.name += &format!(" on {count}");
        scaled.mode.workers = Workers::Scaled(count);
        scaled
    };
    let mut runs: Vec<SuiteRun> = counts.iter().map(with).collect();
    suite
        .cases_of_kind(CaseKind::Ranked)
        .try_for_each(|case| time_on(judge, suite, case, &mut runs))?;

    for (workers, scaled) in counts.into_iter().zip(runs) {
        if let Some(message) = scaled.entry.message {
            // A wrong answer with any number of threads rejects the program.
            let (name, message) = (
                run.entry.name.clone(),
                Some(format!("with {workers} threads or ranks, {message}")),
            );
            let repeat = scaled.entry.repeat.map(|repeat| {
                repeat.replacen(" --variants", &format!(" --scale {workers} --variants"), 1)
            });
            run.entry = Entry {
                name,
                message,
                repeat,
                ..scaled.entry
            };
            break;
        }
        let time = |result: &CaseResult| result.time_on(suite.options.clock);
        let Some(time_s) = geometric_mean(scaled.entry.cases.iter().filter_map(time)) else {
            break;
        };
        let alone_s = run.entry.scaling.first().map_or(time_s, |one| one.time_s);
        run.entry
            .scaling
            .push(scaling_point(workers, time_s, alone_s));
    }
    Ok(())
}

/// Wraps `runnable` in the command `words`, if this machine has that command.
fn wrapped(runnable: &Runnable, words: &[String], profiling: bool) -> Result<Runnable, String> {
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

fn scaling_point(workers: usize, time_s: f64, alone_s: f64) -> ScalingPoint {
    let (speedup, count) = (alone_s / time_s, workers as f64);
    ScalingPoint {
        workers,
        time_s,
        speedup,
        efficiency: speedup / count,
        serial_fraction: (workers > 1).then(|| (count / speedup - 1.0) / (count - 1.0)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_serial_fraction_inverts_amdahls_law() {
        let point = scaling_point(8, 0.2 + 0.8 / 8.0, 1.0);
        assert!((point.serial_fraction.unwrap() - 0.2).abs() < 1e-12);
        assert!((point.efficiency - 1.0 / 2.4).abs() < 1e-12);
        assert_eq!(scaling_point(1, 1.0, 1.0).serial_fraction, None);
    }
}
