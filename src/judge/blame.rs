//! Before a program is rejected, the judge makes sure that its own side was sound. Each function
//! returns the `judge-error` that takes the rejection's place, if there is one. The caller holds the
//! machine's lock.

use super::case::Case;
use super::context::Judge;
use super::failure::Failure;
use super::results::Verdict;
use super::runnable::{Runnable, Workers};
use super::self_test::SelfTest;
use crate::config::{Config, Toolchain};
use crate::programs::{Source, Tools, discard, is_intact, other_languages};
use crate::runner::Isolation;
use crate::support::error::{Error, Result};
use crate::support::files::Scratch;

/// With less room than this, a compiler or MPI may have failed to write its own files.
const NEEDED_ROOM: usize = 16 << 20;

/// A toolchain's test program is in one language, and `source` may have more.
pub fn after_build(
    judge: &Judge,
    (toolchain, source): ((&str, &Toolchain), &Source),
    rejection: &Failure,
) -> Option<Failure> {
    let check = || {
        let mut fault = check_machine(judge, toolchain, Workers::Default, rejection)?;
        for name in other_languages(source).filter(|name| *name != toolchain.0) {
            let plain = &Config::defaults()?.toolchains[name];
            // A compiler that is absent was not used: the build says so where it misses one.
            if fault.is_none() && Tools::find(plain).is_ok() {
                fault = SelfTest::run(judge, plain, Workers::Default)?.explains(name, rejection);
            }
        }
        Ok(fault)
    };
    as_failure(check())
}

/// `toolchain` is the name of the runnable's toolchain.
pub fn after_run(
    judge: &Judge,
    (toolchain, runnable): (Option<&str>, &Runnable),
    (case, workers): (&Case, Workers),
    rejection: &Failure,
) -> Option<Failure> {
    let check = || {
        case.inputs.check_files()?;
        let (Some(name), Runnable::Program { program, .. }) = (toolchain, runnable) else {
            return Ok(None);
        };
        if !is_intact(&program.folder) {
            return Err(Error::failure(
                "the built program was removed from podium's cache, or changed there",
            ));
        }
        let fault = check_machine(judge, (name, &program.toolchain), workers, rejection)?;
        // A broken toolchain may have built it wrongly, so the next try builds it anew.
        if fault.is_some() {
            discard(&program.folder);
        }
        Ok(fault)
    };
    as_failure(check())
}

/// The self-test also needs descriptors, processes and the sandbox, so it fails if they are short.
fn check_machine(
    judge: &Judge,
    (name, toolchain): (&str, &Toolchain),
    workers: Workers,
    rejection: &Failure,
) -> Result<Option<Failure>> {
    // The full sandbox keeps a program's files in memory.
    if judge.isolation()? != Isolation::Full {
        Scratch::new()?.check_room(NEEDED_ROOM)?;
    }
    Ok(SelfTest::run(judge, toolchain, workers)?.explains(name, rejection))
}

fn as_failure(checked: Result<Option<Failure>>) -> Option<Failure> {
    checked.unwrap_or_else(|error| Some(Failure::new(Verdict::JudgeError, error)))
}
