//! Runs that teach rather than rank: under sanitizers, under a profiler, and on fewer cores.

use super::attempt::{Role, Setting};
use super::cases::Case;
use super::launch::{Launch, Workers};
use super::statistics::geometric_mean;
use super::{CaseResult, Contest, Entry, Event, ScalingPoint, Selection, Trial};
use crate::config::{CaseKind, GpuUse, Toolchain};
use crate::problems::Variant;
use crate::programs::Source;
use crate::support::error::Result;

/// A sanitizer's name, and how to run a program under it or why that cannot be done.
type Pass = (String, Result<Launch, String>);

impl Contest<'_> {
    /// Runs the checks under each of the toolchain's sanitizers. A finding fails the trial.
    pub fn sanitize(&self, trial: &mut Trial, source: &Source) -> Result<()> {
        let Some(program) = trial.program() else {
            return Ok(());
        };
        let passes =
            self.sanitizer_passes(program, trial.contestant.toolchain.as_deref(), source)?;
        if passes.is_empty() {
            trial
                .entry
                .remarks
                .push("its toolchain has no sanitizer".to_owned());
        }

        let alone = !matches!(self.options.selection, Selection::Suite);
        for (name, launch) in passes {
            let mut instrumented = self.trial(trial.contestant.clone());
            instrumented.setting.role = Role::Instrumented;
            match launch {
                Ok(launch) => instrumented.contestant.launch = Ok(launch),
                Err(cause) => {
                    trial
                        .entry
                        .remarks
                        .push(format!("not run under {name}: {cause}"));
                    continue;
                }
            }
            self.judge.tell(Event::Stage(format!(
                "checking {} under {name}",
                trial.entry.name
            )));
            for case in self
                .cases
                .iter()
                .filter(|case| alone || case.spec.kind == CaseKind::Check)
            {
                self.check_on(&mut instrumented, case)?;
            }
            if let Some(message) = instrumented.entry.message.take() {
                trial.entry = Entry {
                    message: Some(format!("under {name}, {message}")),
                    ..instrumented.entry
                };
                break;
            }
            trial.entry.remarks.push(format!("clean under {name}"));
        }
        Ok(())
    }

    fn sanitizer_passes(
        &self,
        (launch, toolchain): (&Launch, &Toolchain),
        toolchain_name: Option<&str>,
        source: &Source,
    ) -> Result<Vec<Pass>> {
        let mut passes = Vec::new();
        let build = toolchain.build.as_deref().unwrap_or_default();
        if build.iter().any(|word| word == "{sanitize}") && toolchain.sanitize_flags.is_some() {
            let rebuilt = self.judge.enter(source, toolchain_name, true)?.launch;
            let rebuilt =
                rebuilt.map_err(|failure| format!("{}\n{}", failure.cause, failure.output));
            passes.push(("the compiler's sanitizers".to_owned(), rebuilt));
        }
        for words in &toolchain.sanitizers {
            passes.push((words.join(" "), self.wrapped(launch, words, false)));
        }
        Ok(passes)
    }

    /// Runs the first public ranked case under the toolchain's profiler, and keeps what it says.
    pub fn profile(&self, trial: &mut Trial) -> Result<()> {
        let Some((launch, toolchain)) = trial.program() else {
            return Ok(());
        };
        let case = self
            .ranked()
            .find(|case| !case.hidden || self.options.reveal);
        let profiler = toolchain
            .profiler
            .as_ref()
            .ok_or("its toolchain has no profiler".to_owned());
        let remark = match (
            profiler.and_then(|words| self.wrapped(launch, words, true)),
            case,
        ) {
            (Err(cause), _) => format!("not profiled: {cause}"),
            (_, None) => "not profiled: no ranked case is public".to_owned(),
            (Ok(profiled), Some(case)) => {
                let _machine = self.judge.own_machine()?;
                self.judge
                    .tell(Event::Stage(format!("profiling {}", trial.entry.name)));
                let attempt = self.attempt(
                    &profiled,
                    case,
                    Setting {
                        role: Role::Instrumented,
                        ..trial.setting
                    },
                );
                match attempt.outcome {
                    Ok(_) => format!(
                        "profile on case {}:\n{}",
                        case.name,
                        attempt.said.join("\n").trim()
                    ),
                    Err(failure) => format!("not profiled: {}\n{}", failure.cause, failure.output),
                }
            }
        };
        trial.entry.remarks.push(remark);
        Ok(())
    }

    /// Times a trial that runs on the processor with each number of workers, and with one.
    pub fn scale(&self, trial: &mut Trial, counts: &[usize]) -> Result<()> {
        let is_parallel = |launch: &Launch| match launch.toolchain() {
            Some(toolchain) => toolchain.gpu != GpuUse::Required && !trial.entry.built_in,
            None => launch.variant() == Some(Variant::Rayon),
        };
        if !trial.launch().is_some_and(is_parallel) {
            return Ok(());
        }
        let mut counts = [&[1], counts].concat();
        counts.sort_unstable();
        counts.dedup();
        let with = |&count: &usize| {
            let mut scaled = self.trial(trial.contestant.clone());
            scaled.entry.name += &format!(" on {count}");
            scaled.setting.workers = Workers::Scaled(count);
            scaled
        };
        let mut trials: Vec<Trial> = counts.iter().map(with).collect();
        self.ranked()
            .try_for_each(|case| self.time_on(case, &mut trials))?;

        for (workers, scaled) in counts.into_iter().zip(trials) {
            if let Some(message) = scaled.entry.message {
                // A program that is wrong on some number of threads is wrong.
                let (name, message) = (
                    trial.entry.name.clone(),
                    Some(format!("with {workers} threads or ranks, {message}")),
                );
                let repeat = scaled.entry.repeat.map(|repeat| {
                    repeat.replacen(" --variants", &format!(" --scale {workers} --variants"), 1)
                });
                trial.entry = Entry {
                    name,
                    message,
                    repeat,
                    ..scaled.entry
                };
                break;
            }
            let time = |result: &CaseResult| result.time_on(self.options.clock);
            let Some(time_s) = geometric_mean(scaled.entry.cases.iter().filter_map(time)) else {
                break;
            };
            let alone_s = trial.entry.scaling.first().map_or(time_s, |one| one.time_s);
            trial
                .entry
                .scaling
                .push(scaling_point(workers, time_s, alone_s));
        }
        Ok(())
    }

    fn ranked(&self) -> impl Iterator<Item = &Case> {
        self.cases
            .iter()
            .filter(|case| case.spec.kind == CaseKind::Ranked)
    }

    /// `launch` behind the command `words`, if this machine has it.
    fn wrapped(
        &self,
        launch: &Launch,
        words: &[String],
        profiling: bool,
    ) -> Result<Launch, String> {
        let mut launch = launch.clone();
        if let (
            Launch::Program {
                program,
                confinement,
                wrapper,
            },
            Some(tool),
        ) = (&mut launch, words.first())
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
        Ok(launch)
    }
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
