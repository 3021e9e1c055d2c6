//! Fills the caches of a program that compiles code as it runs, so that no run is charged for that.
//!
//! A warm-up run never gets the input of a timed case, so it cannot leave that case's answer in the
//! cache. Every later run starts with its own copy of the cache, so it can leave nothing at all.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::case::Case;
use super::inputs::Inputs;
use super::preparation::Preparation;
use super::runnable::{Runnable, Workers};
use super::{Draw, Event, Judge, PreparedSuite, outputs};
use crate::config::{CaseKind, CaseSpec};
use crate::programs::{BuildFailure, cached};
use crate::runner::{self, Ending, Process, Product};
use crate::support::content_hash::ContentHash;
use crate::support::error::{Context, Result};
use crate::support::files::{self, Scratch};
use crate::support::mutex::lock;

/// In the program's home.
const CACHE_FOLDER: &str = ".cache";
/// Without a generated check, the first warm-up runs this many of the others.
const LISTED_CHECKS: usize = 3;
/// What a file takes at least, on the sandbox's disk.
const PAGE_BYTES: u64 = 4096;

/// The warm-ups that have failed. Each would otherwise be tried again before every run.
static FAILED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

/// Gives `process`, which runs `case`, the program's warm caches. Returns false if the program needs
/// them, but there was no input to warm it up on, or it failed on that input.
pub fn supply(
    judge: &Judge,
    suite: &PreparedSuite,
    (runnable, workers): (&Runnable, Workers),
    case: &Case,
    process: &mut Process,
) -> Result<bool> {
    let Runnable::Program { program, .. } = runnable else {
        return Ok(true);
    };
    if !program.toolchain.warm_up {
        return Ok(true);
    }
    let warm_up = WarmUp {
        judge,
        suite,
        runnable,
        real: process,
    };
    let key = (suite.problem.cache_key.clone()).with(program.folder.as_os_str().as_encoded_bytes());
    let mut caches = None;
    for (name, spec) in checks(suite) {
        caches = (warm_up.run(
            key.clone(),
            (name, spec),
            Workers::Default,
            caches.as_deref(),
        )?)
        .or(caches);
    }
    let mut is_warm = caches.is_some();
    // Triton and CuPy compile anew for other sizes, so a timed case gets a draw of its own.
    if case.spec.kind != CaseKind::Check && case.spec.is_drawn() {
        let key = key.with(format!("{:?}", runnable.layout(judge, workers)));
        let own = warm_up.run(key, (&case.name, &case.spec), workers, caches.as_deref())?;
        is_warm = own.is_some();
        caches = own.or(caches);
    }
    process.starting_files = caches;
    Ok(is_warm)
}

/// The checks that warm a program up for all cases. A generated one is the likeliest to reach all
/// of its code.
fn checks<'a>(suite: &PreparedSuite<'a>) -> Vec<(&'a String, &'a CaseSpec)> {
    let cases = &suite.problem.spec.cases;
    let checks = || {
        cases
            .iter()
            .filter(|(_, spec)| spec.kind == CaseKind::Check)
    };
    let is_also_timed = |spec: &CaseSpec| {
        (cases.values()).any(|other| other.kind != CaseKind::Check && other.args == spec.args)
    };
    match checks().find(|(_, spec)| spec.is_drawn()) {
        Some(drawn) => vec![drawn],
        None => (checks()
            .filter(|(_, spec)| !is_also_timed(spec))
            .take(LISTED_CHECKS))
        .collect(),
    }
}

struct WarmUp<'a> {
    judge: &'a Judge<'a>,
    suite: &'a PreparedSuite<'a>,
    runnable: &'a Runnable,
    /// The run that waits for the caches.
    real: &'a Process,
}

impl WarmUp<'_> {
    /// The `earlier` caches, with what a run on another draw of this case adds to them.
    fn run(
        &self,
        key: ContentHash,
        (name, spec): (&str, &CaseSpec),
        workers: Workers,
        earlier: Option<&Path>,
    ) -> Result<Option<PathBuf>> {
        let key = key.with(format!(
            "warm-up {name} {:?} {:?} {earlier:?}",
            spec.args, spec.generate
        ));
        if lock(&FAILED).contains(&key.clone().key()) {
            return Ok(None);
        }
        let fill = |folder: &Path| match self.fill(folder, (name, spec), workers, earlier)? {
            true => Ok(()),
            false => Err(BuildFailure::Skipped(String::new())),
        };
        match cached(key.clone(), fill) {
            Ok(folder) => Ok(Some(folder)),
            Err(BuildFailure::Failed(error)) => Err(error),
            Err(_) => {
                lock(&FAILED).insert(key.key());
                Ok(None)
            }
        }
    }

    fn fill(
        &self,
        folder: &Path,
        (name, spec): (&str, &CaseSpec),
        workers: Workers,
        earlier: Option<&Path>,
    ) -> Result<bool> {
        let (judge, problem) = (self.judge, &self.suite.problem);
        let draw = Draw::Hidden {
            secret: String::new(),
            label: "warm-up".to_owned(),
        };
        let preparation = Preparation {
            judge,
            problem,
            draw: &draw,
        };
        let arguments = preparation.arguments(name, spec, spec.generate.as_deref(), &draw)?;
        let inputs = Inputs::stage(outputs::named_plainly(judge, problem, None, arguments)?)?
            .answered_as_in(problem.spec);
        // A generator may ignore its seed, and cases may share a file.
        let is_timed_too =
            |case: &Case| case.spec.kind != CaseKind::Check && inputs.overlap(&case.inputs);
        if self.suite.cases.iter().any(is_timed_too) {
            return Ok(false);
        }
        judge.tell(Event::Step(format!("warming up on {name}")));
        let scratch = Scratch::new()?;
        let archive = scratch.path().join("caches.tar");
        let mut process =
            (self.runnable).process(judge, &inputs, workers, problem.limits(judge.config));
        process.time_limit = self.real.time_limit + judge.config.build_limits.time_limit.0 / 3;
        process.starting_files = earlier.map(Path::to_owned);
        process.answer_file = None;
        process.product = Some(Product {
            folder: CACHE_FOLDER.into(),
            archive: archive.clone(),
        });
        if runner::run(&process)?.ending != Ending::Exited(0) {
            return Ok(false);
        }
        let room = judge.config.limits.disk_mb.bytes() / 2;
        unpack(&archive, &folder.join(CACHE_FOLDER), room).cannot("keep a program's caches")
    }
}

/// Returns false if the files need more than `room` bytes. Links are left out, because they would be
/// followed outside the sandbox.
fn unpack(archive: &Path, folder: &Path, mut room: u64) -> std::io::Result<bool> {
    fs::create_dir(folder)?;
    for entry in tar::Archive::new(File::open(archive)?).entries()? {
        let mut entry = entry?;
        let Some(left) = room.checked_sub(entry.size() + PAGE_BYTES) else {
            return Ok(false);
        };
        room = left;
        if entry.header().entry_type().is_file() && entry.unpack_in(folder)? {
            // A run may be another user, and must be able to change its copy.
            files::set_mode(&folder.join(entry.path()?), 0o666)?;
        }
    }
    Ok(true)
}
