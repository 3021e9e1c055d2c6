//! A built-in variant or someone's program: either way, a command that takes a case's arguments.

use super::context::Judge;
use super::event::Event;
use super::failure::Failure;
use super::results::Verdict;
use super::runnable::Runnable;
use super::self_test::SelfTest;
use super::{blame, fingerprint};
use crate::config::{GpuUse, Problem, Toolchain};
use crate::programs::{Author, BuildFailure, Provided, Source, detect};
use crate::support::error::{Error, Result};

#[derive(Debug, Clone)]
pub struct Contestant {
    pub name: String,
    pub toolchain: Option<String>,
    pub runnable: Result<Runnable, Failure>,
    /// The path by which `podium judge` finds it again; `None` for a variant of the problem.
    pub path: Option<String>,
    /// What its author should know about the files that were built.
    pub remarks: Vec<String>,
}

impl Contestant {
    /// Builds a program for `problem`, with the files that the problem provides. What is wrong with
    /// the program becomes its verdict, not an error.
    pub fn build(
        judge: &Judge,
        (problem, author): (&Problem, Author),
        source: &Source,
        toolchain: Option<&str>,
        sanitize: bool,
    ) -> Result<Self> {
        let Some(provided) = Provided::of(judge.config, problem)? else {
            return Self::build_alone(judge, &source.marked(problem), toolchain, sanitize);
        };
        let whole = provided.lay_over(source, author);
        let detected = detect(judge.config, &whole.source).map(|(name, _)| name);
        let name = toolchain.or(detected);
        let bypass = |name: Option<&str>| provided.bypassed_by(name?, &whole.source);
        let failure = match (whole.refusal, bypass(name), detected) {
            // The toolchain may have been chosen before the course provided these files.
            (None, Some(cause), Some(better)) if bypass(detected).is_none() => Some(Failure::new(
                Verdict::Skipped,
                format_args!("{cause}; use `{better}`, or submit or grade it again"),
            )),
            (refusal, bypass, _) => {
                (refusal.or(bypass)).map(|cause| Failure::new(Verdict::CompileError, cause))
            }
        };
        let built = match failure {
            None => Self::build_alone(judge, &whole.source.marked(problem), name, sanitize)?,
            Some(failure) => Self::new(source, name, Err(failure)),
        };
        Ok(Self {
            remarks: whole.remarks,
            ..built
        })
    }

    /// Builds `source` as it is.
    pub(super) fn build_alone(
        judge: &Judge,
        source: &Source,
        toolchain: Option<&str>,
        sanitize: bool,
    ) -> Result<Self> {
        let name = toolchain.or_else(|| detect(judge.config, source).map(|(name, _)| name));
        let runnable = match name.map(|name| (name, judge.config.toolchains.get(name))) {
            Some((name, Some(toolchain))) => compile(judge, source, (name, toolchain), sanitize)?,
            Some((name, None)) => Err(Failure::new(
                Verdict::Skipped,
                format_args!(
                    "judge.toml no longer has the toolchain `{name}`; grade the download again, or \
                     add `[toolchains.{name}]` with `like` set to its new name"
                ),
            )),
            None => Err(Failure::new(
                Verdict::CompileError,
                "no toolchain recognises its files; choose one with --toolchain",
            )),
        };
        Ok(Self::new(source, name, runnable))
    }

    fn new(source: &Source, toolchain: Option<&str>, runnable: Result<Runnable, Failure>) -> Self {
        Self {
            name: source.name.clone(),
            toolchain: toolchain.map(str::to_owned),
            runnable,
            path: Some(source.name.clone()),
            remarks: Vec::new(),
        }
    }
}

fn compile(
    judge: &Judge,
    source: &Source,
    (name, toolchain): (&str, &Toolchain),
    sanitize: bool,
) -> Result<Result<Runnable, Failure>> {
    let builder = judge.builder()?;
    let fingerprint = fingerprint::of_toolchain(judge.config, Some(name))?;
    let build = || builder.build(source, toolchain, &fingerprint, sanitize);
    let mut machine = judge.share_machine()?;
    judge.tell(Event::Stage(format!("building {}", source.name)));
    match SelfTest::first_use(judge, (name, toolchain)) {
        Ok(None) => {}
        Ok(Some(broken)) => return Ok(Err(broken)),
        Err(error) => return Ok(Err(Failure::new(Verdict::JudgeError, error))),
    }
    let mut built = build();
    if let Err(BuildFailure::TimedOut { .. }) = built {
        // Other builds may have slowed it down, so only a time-out with the machine to itself counts.
        drop(machine);
        machine = judge.own_machine()?;
        judge.tell(Event::Stage(format!(
            "building {} again, alone",
            source.name
        )));
    }
    if let Err(failure @ (BuildFailure::Rejected { .. } | BuildFailure::TimedOut { .. })) = built {
        if let Some(fault) = blame::after_build(judge, (name, toolchain), &failure.into()) {
            return Ok(Err(fault));
        }
        // A fault of the machine may have passed already, so only a second failure counts.
        built = build();
    }
    drop(machine);
    Ok(match built {
        Ok(_) if toolchain.gpu == GpuUse::Required && judge.machine.gpu.is_none() => {
            Err(Failure::new(
                Verdict::Skipped,
                "it compiles, but this machine has no NVIDIA GPU to run it on",
            ))
        }
        Ok(program) => Ok(Runnable::Program {
            confinement: builder.confinement(toolchain, &program.tools),
            program: Box::new(program),
            wrapper: Vec::new(),
        }),
        Err(BuildFailure::Failed(error @ Error::Input(_))) => return Err(error),
        Err(failure) => Err(failure.into()),
    })
}
