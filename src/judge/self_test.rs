//! Finds out whether a toolchain works on this machine, by building and running a program that is
//! known to be right. The caller holds the machine's lock.

use std::collections::HashSet;

use super::context::Judge;
use super::failure::Failure;
use super::fingerprint;
use super::inputs::Inputs;
use super::layout::lack_of_nodes;
use super::results::Verdict;
use super::runnable::{Runnable, Workers};
use super::verify::result_line;
use crate::config::{Config, GpuUse, Toolchain};
use crate::problems::Argument;
use crate::programs::{
    BuildFailure, Instrumentation, Preload, Program, TEST_ANSWER, Tools, discard, test_program,
};
use crate::runner::{self, Confinement};
use crate::support::error::Result;
use crate::support::{cache, secret};

const CACHE_KIND: &str = "self-tests";
const SHOWN_LINES: usize = 24;

pub enum SelfTest {
    Passed,
    /// No program can pass with this toolchain here.
    Broken(Failure),
    /// The test program failed, but the course's own commands may be the reason. They may link the
    /// staff's `main`, for example.
    Undecided(Failure),
}

impl SelfTest {
    pub fn run(judge: &Judge, toolchain: &Toolchain, workers: Workers) -> Result<Self> {
        let Err(failure) = attempt(judge, toolchain, workers)? else {
            return Ok(Self::Passed);
        };
        let defaults = Config::defaults()?;
        let mut relatives = Vec::from_iter(defaults.toolchains.values().filter(|default| {
            (&default.needs, &default.sources, default.mpi)
                == (&toolchain.needs, &toolchain.sources, toolchain.mpi)
                && default.build.is_some() == toolchain.build.is_some()
        }));
        relatives.sort_by_key(|default| default.detect.priority);
        let is_broken = relatives
            .iter()
            .any(|default| works_alike(default, toolchain))
            || match relatives.first() {
                Some(plainest) => {
                    attempt(judge, &plainest.on_nodes(toolchain.nodes), workers)?.is_err()
                }
                None => false,
            };
        Ok(match is_broken {
            true => Self::Broken(failure),
            false => Self::Undecided(failure),
        })
    }

    /// For a toolchain that is about to judge. Only a failure is tested again the next time.
    pub(super) fn first_use(
        judge: &Judge,
        (name, toolchain): (&str, &Toolchain),
    ) -> Result<Option<Failure>> {
        // The build says what is missing.
        let Ok(tools) = Tools::find(toolchain) else {
            return Ok(None);
        };
        let how = serde_json::json!([
            tools.environment(toolchain),
            judge.isolation()?,
            toolchain.nodes,
            lack_of_nodes(toolchain)
        ]);
        let key = tools
            .fingerprint(judge.own_hash.clone())
            .with(fingerprint::of_toolchain(judge.config, Some(name))?)
            .with(how.to_string())
            .with(judge.machine.hardware_id())
            .key();
        if cache::load(CACHE_KIND, &key).is_some() {
            return Ok(None);
        }
        Ok(match Self::run(judge, toolchain, Workers::Default)? {
            // Other work on the machine may have slowed it down.
            Self::Broken(failure) if failure.verdict == Verdict::TimeLimit => None,
            Self::Broken(failure) => Some(blame(Verdict::Skipped, name, failure)),
            Self::Passed | Self::Undecided(_) => {
                cache::store(CACHE_KIND, &key, &[]);
                None
            }
        })
    }

    /// The judge's error, if this outcome shows that the toolchain caused a program's `rejection`.
    pub(super) fn explains(self, name: &str, rejection: &Failure) -> Option<Failure> {
        match self {
            Self::Passed => None,
            Self::Undecided(own) if !fails_alike(&own, rejection) => None,
            Self::Broken(own) | Self::Undecided(own) => Some(blame(Verdict::JudgeError, name, own)),
        }
    }
}

/// Whether both treat the test program in the same way.
fn works_alike(one: &Toolchain, other: &Toolchain) -> bool {
    (one.build.as_deref(), one.run_template(), &one.env, one.gpu)
        == (
            other.build.as_deref(),
            other.run_template(),
            &other.env,
            other.gpu,
        )
        && (&one.starter, &one.product_folder) == (&other.starter, &other.product_folder)
}

fn blame(verdict: Verdict, toolchain: &str, failure: Failure) -> Failure {
    let cause = format!(
        "the toolchain `{toolchain}` does not work on this machine, because podium's own test \
         program fails with it: {}",
        failure.summary()
    );
    Failure {
        verdict,
        cause,
        ..failure
    }
}

/// Whether `rejection` printed every complaint that the test program got.
fn fails_alike(own: &Failure, rejection: &Failure) -> bool {
    // What stands before a line's last colon is a file or a process, and numbers vary too.
    let complaints = |failure: &Failure| -> HashSet<String> {
        let ends = failure
            .output
            .lines()
            .filter_map(|line| line.rsplit(": ").next());
        let ends = ends.map(|end| {
            end.trim()
                .replace(|letter: char| letter.is_ascii_digit(), "")
        });
        ends.filter(|end| !end.is_empty()).collect()
    };
    matches!(own.verdict, Verdict::CompileError | Verdict::RuntimeError)
        && own.verdict == rejection.verdict
        && !complaints(own).is_empty()
        && complaints(own).is_subset(&complaints(rejection))
}

/// Builds the test program anew, because the cache would hide a compiler that has broken since.
fn attempt(judge: &Judge, toolchain: &Toolchain, workers: Workers) -> Result<Result<(), Failure>> {
    let (builder, source) = (
        judge.builder()?,
        test_program(toolchain, &secret::generate()?),
    );
    let program = match builder.build(&source, toolchain, "", Instrumentation::None) {
        Ok(program) => program,
        Err(BuildFailure::Failed(error)) => return Err(error),
        Err(BuildFailure::TimedOut { cause, .. }) => {
            return Ok(Err(Failure::new(Verdict::TimeLimit, cause)));
        }
        Err(failure) => return Ok(Err(failure.into())),
    };
    let (folder, confinement) = (
        program.folder.clone(),
        builder.confinement(toolchain, &program.tools),
    );
    let lacks_gpu = toolchain.gpu == GpuUse::Required && judge.machine.gpu.is_none();
    let outcome = match lacks_gpu || lack_of_nodes(toolchain).is_some() {
        true => Ok(Ok(())),
        false => run(judge, program, confinement, workers),
    };
    discard(&folder);
    outcome
}

fn run(
    judge: &Judge,
    program: Program,
    confinement: Confinement,
    workers: Workers,
) -> Result<Result<(), Failure>> {
    // A program is not at fault if the library that starts MPI or CUDA fails here.
    let preload = Preload::of(&judge.builder()?, &program, false)?;
    let runnable = Runnable::Program {
        program: Box::new(program),
        confinement,
        wrapper: Vec::new(),
    };
    // A toolchain's `run` may need an argument, to redirect standard input from it.
    let inputs = Inputs::stage(vec![Argument::Text("/dev/null".to_owned())])?;
    // The limits of a run may be too tight for anything but the course's own problem.
    let mut process = runnable.process(judge, &inputs, workers, judge.config.build_limits);
    preload.unwrap_or_default().apply(&mut process);
    let run = runner::run(&process)?;
    let failure = match result_line(&run, &process) {
        Ok(result) if result.trim() == TEST_ANSWER => return Ok(Ok(())),
        Ok(_) => Failure::new(Verdict::WrongAnswer, "its answer is wrong"),
        Err(rejection) => Failure::new(rejection.verdict, rejection.cause),
    };
    Ok(Err(Failure {
        output: run.stderr.shown(SHOWN_LINES),
        ..failure
    }))
}
