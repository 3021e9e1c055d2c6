//! `--sanitize`: the checks again, under each tool that finds faults which need not change an answer.
//! A program is called clean only under a tool that has really watched it.

use super::case_run::Role;
use super::diagnose::wrapped;
use super::races;
use super::runnable::{Runnable, Workers};
use super::{Contestant, Entry, Event, Judge, PreparedSuite, SuiteRun, Verdict, checks};
use crate::config::CaseKind;
use crate::programs::{Author, Instrumentation, Source, instrumented_files, sanitize_flags};
use crate::support::error::Result;

const COMPILERS_OWN: &str = "the compiler's sanitizers";
const GET_LIBRARIES: &str = "the compiler lacks their libraries (Debian and Ubuntu: apt install libasan8 libubsan1, or libclang-rt-dev for clang)";

/// One tool, ready to run the program.
pub(super) struct Pass {
    pub runnable: Runnable,
    pub workers: Workers,
    /// The files of a project that the tool watches. `None` if it watches all.
    pub files: Option<String>,
}

/// A program that is to be checked.
pub(super) struct Subject<'a> {
    pub judge: &'a Judge<'a>,
    suite: &'a PreparedSuite<'a>,
    pub run: &'a SuiteRun,
    pub source: &'a Source,
}

/// A finding rejects the program.
pub fn check(
    judge: &Judge,
    suite: &PreparedSuite,
    run: &mut SuiteRun,
    source: &Source,
) -> Result<()> {
    let subject = Subject {
        judge,
        suite,
        run,
        source,
    };
    let (mut remarks, mut rejected, mut is_too_slow) = (Vec::new(), None, false);
    let Some(passes) = subject.passes()? else {
        return Ok(());
    };
    remarks.extend(
        passes
            .is_empty()
            .then(|| "its toolchain has no sanitizer".to_owned()),
    );
    for (name, pass) in passes {
        let (mut found, pass) = match pass {
            // Each further tool would hold the machine for as long again.
            Ok(_) if is_too_slow => {
                remarks.push(format!(
                    "not run under {name}: it ran out of time under the tool before"
                ));
                continue;
            }
            Ok(pass) => (subject.run_under(&name, &pass)?, pass),
            Err(cause) => {
                remarks.push(format!("not run under {name}: {}", cause.trim_end()));
                continue;
            }
        };
        let is_for_races = name == races::TOOL;
        if is_for_races {
            races::explain(&mut found, source);
        }
        let Some(message) = found.message.take() else {
            let files = pass.files.map(|files| format!(", in {files}"));
            let caveat = is_for_races
                .then(|| races::caveat(&pass.runnable))
                .flatten();
            let caveat = caveat.map_or(String::new(), |clause| format!("; but {clause}"));
            remarks.push(format!(
                "clean under {name}{}{caveat}",
                files.unwrap_or_default()
            ));
            continue;
        };
        let is_wrong = matches!(found.verdict, Verdict::WrongAnswer | Verdict::BadOutput);
        is_too_slow |= found.verdict == Verdict::TimeLimit;
        // These tools take much time and memory, and clang may round differently from gcc.
        if matches!(found.verdict, Verdict::TimeLimit | Verdict::MemoryLimit)
            || (is_wrong && is_for_races)
        {
            remarks.push(format!(
                "not fully checked under {name}: {}: {message}",
                found.verdict
            ));
            continue;
        }
        found.message = Some(format!("under {name}, {message}"));
        if !is_wrong {
            rejected = Some(found);
            break;
        }
        // A later tool may name the cause of a wrong answer.
        rejected.get_or_insert(found);
    }
    remarks.dedup();
    if let Some(found) = rejected {
        run.entry = found;
        run.stop();
        judge.tell_failure(&run.entry);
    }
    run.entry.remarks.extend(remarks);
    Ok(())
}

/// Each tool's name, and how to run the program under it or why that cannot be done.
type Passes = Vec<(String, Result<Pass, String>)>;

impl Subject<'_> {
    /// `None` unless the program can run.
    fn passes(&self) -> Result<Option<Passes>> {
        let Some((runnable, toolchain)) = self.run.program() else {
            return Ok(None);
        };
        let mut passes = Passes::new();
        if sanitize_flags(self.judge.config, toolchain).is_some() {
            let lacks_library = |said: &str| {
                ["-lasan", "-lubsan", "libasan", "libclang_rt"]
                    .iter()
                    .any(|name| said.contains(name))
            };
            let pass = self.rebuilt(Instrumentation::Sanitizers)?;
            let pass = pass.map_err(|said| {
                if lacks_library(&said) {
                    GET_LIBRARIES.to_owned()
                } else {
                    said
                }
            });
            passes.push((COMPILERS_OWN.to_owned(), pass));
            if runnable.has_threads() {
                passes.push((races::TOOL.to_owned(), races::pass(self)?));
            }
        }
        // Without line tables, a project's faults would have no place.
        let with_lines = match toolchain
            .build_tool()
            .filter(|_| !toolchain.sanitizers.is_empty())
        {
            Some(_) => self.build(Instrumentation::Lines)?.ok(),
            None => None,
        };
        for words in &toolchain.sanitizers {
            passes.push(
                match wrapped(with_lines.as_ref().unwrap_or(runnable), words, false) {
                    Ok(runnable) => (words.join(" "), Ok(self.pass(runnable, None))),
                    Err(cause) => (
                        words[0].clone(),
                        Err(format!("{cause}; {}", toolchain.install)),
                    ),
                },
            );
        }
        Ok(Some(passes))
    }

    fn pass(&self, runnable: Runnable, files: Option<String>) -> Pass {
        Pass {
            runnable,
            workers: self.run.mode.workers,
            files,
        }
    }

    fn build(&self, instrumentation: Instrumentation) -> Result<Result<Runnable, String>> {
        let Some(part) = &self.run.contestant.part else {
            return Ok(Err("podium cannot build it again".to_owned()));
        };
        let problem = (self.suite.problem.spec, Author::Student);
        let built =
            Contestant::build_part(self.judge, problem, self.source, part, instrumentation)?;
        Ok(built
            .runnable
            .map_err(|failure| format!("{}\n{}", failure.cause, failure.output)))
    }

    /// The program built anew, unless the instrumentation has reached none of its code.
    pub fn rebuilt(&self, instrumentation: Instrumentation) -> Result<Result<Pass, String>> {
        Ok(self.build(instrumentation)?.and_then(|runnable| {
            let files = match &runnable {
                Runnable::Program { program, .. } => instrumented_files(program, self.source, instrumentation),
                Runnable::BuiltIn { .. } => None,
            };
            match files.as_deref() {
                Some([]) => Err("its build takes no compiler from the PATH, so podium cannot add flags; name the compiler without its folder".to_owned()),
                _ => Ok(self.pass(runnable, files.map(|files| files.join(", ")))),
            }
        }))
    }

    /// Runs the checks. A suite that has none runs its first timed case instead.
    fn run_under(&self, name: &str, pass: &Pass) -> Result<Entry> {
        let Self { judge, suite, .. } = *self;
        let mut run = SuiteRun::new(suite, self.run.contestant.clone());
        run.contestant.runnable = Ok(pass.runnable.clone());
        (run.mode.role, run.mode.workers) = (Role::Instrumented, pass.workers);
        judge.tell(Event::Stage(format!(
            "checking {} under {name}",
            run.entry.name
        )));
        checks::run_all(judge, suite, &mut run)?;
        let has_checks = suite.cases_of_kind(CaseKind::Check).next().is_some();
        let timed = suite
            .cases
            .iter()
            .filter(|case| case.spec.kind != CaseKind::Check);
        if let Some(case) = timed.min_by_key(|case| case.hidden).filter(|_| !has_checks) {
            checks::run_one(judge, suite, &mut run, case)?;
        }
        Ok(run.entry)
    }
}
