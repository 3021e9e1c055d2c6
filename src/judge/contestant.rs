//! A built-in variant or someone's program: either way, a command that takes a case's arguments.

use std::num::NonZeroU16;
use std::sync::Arc;

use super::context::Judge;
use super::event::Event;
use super::failure::Failure;
use super::layout::lack_of_nodes;
use super::results::Verdict;
use super::runnable::Runnable;
use super::self_test::SelfTest;
use super::{blame, fingerprint, part_source};
use crate::config::{GpuUse, Part, Problem, Rung, Toolchain};
use crate::programs::{Author, BuildFailure, Instrumentation, Source, describe_programs, detect};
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
    /// The part of its hand-in that it was built from.
    pub part: Option<Part>,
    /// That hand-in, for other builds of it.
    pub hand_in: Option<Arc<Source>>,
}

impl Contestant {
    /// Builds a program for `problem`, with the files that the problem provides. What is wrong with
    /// the program becomes its verdict, not an error.
    pub fn build(
        judge: &Judge,
        (problem, author): (&Problem, Author),
        source: &Source,
        toolchain: Option<&str>,
        instrumentation: Instrumentation,
    ) -> Result<Self> {
        let whole = judge.config.part(&problem.name, None, toolchain);
        Self::build_part(judge, (problem, author), source, &whole, instrumentation)
    }

    /// Builds the staff's solution called `variant`. Of a project with several programs, that is its
    /// entry in `targets`, or the part of the same name, or the only part that it has the files for.
    pub fn build_solution(
        judge: &Judge,
        problem: &Problem,
        variant: &str,
        source: &Source,
    ) -> Result<Self> {
        let mut whole = judge.config.part(&problem.name, None, None);
        whole.nodes = judge.config.nodes_of_variant(&problem.name, variant);
        let build = |part: &Part| -> Result<Self> {
            let built = Self::build_part(
                judge,
                (problem, Author::Staff),
                source,
                part,
                Instrumentation::None,
            )?;
            Ok(Self {
                part: None,
                ..built
            })
        };
        let mut parts = judge.config.parts(&problem.name, None);
        parts.retain(|part| part.name.is_some());
        if let Some(target) = problem.targets.get(variant) {
            let mut chosen = whole;
            chosen.choice.target = Some(target.clone());
            return build(&chosen);
        }
        let built = build(&whole)?;
        let source_is_one_program =
            problem.provided.is_none() && describe_programs(judge.config, source).is_none();
        if built.runnable.is_ok() || source_is_one_program {
            return Ok(built);
        } else if let Some(part) = parts
            .iter()
            .find(|part| part.name.as_deref() == Some(variant))
        {
            return build(part);
        }
        let mut fitting = parts.iter().map(build).collect::<Result<Vec<_>>>()?;
        fitting.retain(Self::may_compile);
        if fitting.iter().any(|own| own.runnable.is_ok()) {
            fitting.retain(|own| own.runnable.is_ok());
        }
        Ok(fitting
            .pop()
            .filter(|_| fitting.is_empty())
            .unwrap_or(built))
    }

    /// A rung stands alone, so it gets none of the course's provided files.
    pub fn build_rung(judge: &Judge, problem: &Problem, rung: Rung) -> Result<Self> {
        let nodes = judge.config.nodes_of_variant(&problem.name, rung.name);
        Self::build_alone(judge, &Source::of_rung(rung), nodes)
    }

    pub fn has_compile_error(&self) -> bool {
        (self.runnable.as_ref()).is_err_and(|failure| failure.verdict == Verdict::CompileError)
    }

    /// False only if its build has shown a fault of its own.
    pub fn may_compile(&self) -> bool {
        !self
            .runnable
            .as_ref()
            .is_err_and(|failure| failure.verdict.is_judged())
    }

    /// `build`, for one of a hand-in's programs.
    pub fn build_part(
        judge: &Judge,
        (problem, author): (&Problem, Author),
        source: &Source,
        part: &Part,
        instrumentation: Instrumentation,
    ) -> Result<Self> {
        let mut remarks = Vec::new();
        let built =
            match part_source::prepare(judge, (problem, author), source, part, &mut remarks)? {
                Ok((chosen, toolchain)) => {
                    let program = (&chosen.source.marked(problem), chosen.target.as_deref());
                    let mut built = Self::build_target(
                        judge,
                        program,
                        (toolchain.as_deref(), part.nodes),
                        (author, instrumentation),
                    )?;
                    if let (Err(failure), None) = (&mut built.runnable, &chosen.target)
                        && let Some(programs) = describe_programs(judge.config, &chosen.source)
                    {
                        failure.cause += &format!("; {programs}");
                    }
                    built
                }
                Err((failure, toolchain)) => Self::new(source, toolchain.as_deref(), Err(failure)),
            };
        Ok(Self {
            remarks,
            part: Some(part.clone()),
            hand_in: Some(Arc::new(source.clone())),
            ..built
        })
    }

    /// Builds `source` as it is.
    pub(super) fn build_alone(
        judge: &Judge,
        source: &Source,
        nodes: Option<NonZeroU16>,
    ) -> Result<Self> {
        Self::build_target(
            judge,
            (source, None),
            (None, nodes),
            (Author::Staff, Instrumentation::None),
        )
    }

    fn build_target(
        judge: &Judge,
        (source, target): (&Source, Option<&str>),
        (toolchain, nodes): (Option<&str>, Option<NonZeroU16>),
        purpose: (Author, Instrumentation),
    ) -> Result<Self> {
        let name = toolchain.or_else(|| detect(judge.config, source).map(|(name, _)| name));
        let runnable = match name.map(|name| (name, judge.config.toolchains.get(name))) {
            Some((name, Some(toolchain))) => compile(
                judge,
                (source, target),
                (name, &toolchain.on_nodes(nodes)),
                purpose,
            )?,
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

    pub(super) fn new(
        source: &Source,
        toolchain: Option<&str>,
        runnable: Result<Runnable, Failure>,
    ) -> Self {
        Self {
            name: source.name.clone(),
            toolchain: toolchain.map(str::to_owned),
            runnable,
            path: Some(source.name.clone()),
            hand_in: None,
            remarks: Vec::new(),
            part: None,
        }
    }
}

fn compile(
    judge: &Judge,
    (source, target): (&Source, Option<&str>),
    (name, toolchain): (&str, &Toolchain),
    (author, instrumentation): (Author, Instrumentation),
) -> Result<Result<Runnable, Failure>> {
    let builder = judge.builder()?;
    let fingerprint = fingerprint::of_toolchain(judge.config, Some(name))?;
    let build = || builder.build_target((source, target), toolchain, &fingerprint, instrumentation);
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
        let failure = Failure::from(failure);
        // Making sure of the machine takes further builds, which nobody should have to wait for.
        if (author, instrumentation) == (Author::Student, Instrumentation::None) {
            judge.tell(Event::Failed(format!(
                "{}: {}",
                source.name,
                failure.summary()
            )));
        }
        if let Some(fault) = blame::after_build(judge, ((name, toolchain), source), &failure) {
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
        Ok(_) if let Some(lack) = lack_of_nodes(toolchain) => {
            Err(Failure::new(Verdict::Skipped, lack))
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
