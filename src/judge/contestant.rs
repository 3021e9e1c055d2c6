//! A built-in variant or someone's program: either way, a command that takes a case's arguments.

use std::path::Path;

use super::launch::Launch;
use super::{Event, Judge, Verdict};
use crate::config::{GpuUse, Toolchain};
use crate::gpu::Nvrtc;
use crate::problems::Variant;
use crate::programs::{Source, Unbuilt, detect};
use crate::support::error::{Error, Result};

#[derive(Debug, Clone)]
pub struct Contestant {
    pub name: String,
    pub toolchain: Option<String>,
    pub launch: Result<Launch, Failure>,
    /// The words after `podium judge PROBLEM` that enter it again; none for the problem's own.
    pub entered_as: Vec<String>,
}

/// Why a contestant is out, with what its compiler or it said.
#[derive(Debug, Clone)]
pub struct Failure {
    pub verdict: Verdict,
    pub cause: String,
    pub output: String,
}

impl Failure {
    pub fn new(verdict: Verdict, cause: impl ToString) -> Self {
        Self {
            verdict,
            cause: cause.to_string(),
            output: String::new(),
        }
    }
}

impl Contestant {
    pub(super) fn built_in(judge: &Judge, problem: &'static str, variant: Variant) -> Self {
        let usable = match (variant, &judge.device) {
            (Variant::Cuda, Ok(_)) => Nvrtc::find().map(drop),
            (Variant::Cuda, Err(cause)) => Err(Error::failure(cause)),
            _ => Ok(()),
        };
        Self {
            name: variant.to_string(),
            toolchain: None,
            launch: usable
                .map(|()| Launch::BuiltIn { problem, variant })
                .map_err(|cause| Failure::new(Verdict::Skipped, cause)),
            entered_as: Vec::new(),
        }
    }

    /// The built executable of someone's program.
    pub fn program(&self) -> Option<&Path> {
        match &self.launch {
            Ok(Launch::Program { program, .. }) => Some(&program.path),
            _ => None,
        }
    }
}

impl Judge<'_> {
    /// Builds a submission. What is wrong with it becomes its verdict, not an error.
    pub fn enter(
        &self,
        source: &Source,
        toolchain: Option<&str>,
        sanitize: bool,
    ) -> Result<Contestant> {
        let chosen = match toolchain {
            Some(name) => Some(self.config.toolchain(name)?),
            None => detect(self.config, source),
        };
        let launch = match chosen {
            Some((_, toolchain)) => self.build(source, toolchain, sanitize)?,
            None => Err(Failure::new(
                Verdict::CompileError,
                "no toolchain recognises its files; choose one with --toolchain",
            )),
        };
        Ok(Contestant {
            name: source.name.clone(),
            toolchain: chosen.map(|(name, _)| name.to_owned()),
            launch,
            entered_as: vec![source.name.clone()],
        })
    }

    fn build(
        &self,
        source: &Source,
        toolchain: &Toolchain,
        sanitize: bool,
    ) -> Result<Result<Launch, Failure>> {
        let builder = self.builder()?;
        let _machine = self.share_machine()?;
        self.tell(Event::Stage(format!("building {}", source.name)));
        Ok(match builder.build(source, toolchain, sanitize) {
            Ok(_) if toolchain.gpu == GpuUse::Required && self.machine.gpu.is_none() => {
                Err(Failure::new(
                    Verdict::Skipped,
                    "it compiles, but this machine has no NVIDIA GPU to run it on",
                ))
            }
            Ok(program) => {
                let confinement = builder.confinement(toolchain, &program.tools);
                Ok(Launch::Program {
                    program: Box::new(program),
                    confinement,
                    wrapper: Vec::new(),
                })
            }
            Err(Unbuilt::Rejected { cause, output }) => Err(Failure {
                verdict: Verdict::CompileError,
                cause,
                output,
            }),
            Err(Unbuilt::Skipped(cause)) => Err(Failure::new(Verdict::Skipped, cause)),
            Err(Unbuilt::Failed(error @ Error::Input(_))) => return Err(error),
            Err(Unbuilt::Failed(error)) => Err(Failure::new(Verdict::JudgeError, error)),
        })
    }
}
