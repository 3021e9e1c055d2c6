//! The four built-in variants, and what each needs before it starts.

use std::fmt;

use clap::{Args, ValueEnum};

use crate::gpu::Gpu;
use crate::support::error::{Context, Error, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Variant {
    /// The plain sequential program, which defines the answer and the speedup 1.0×
    Seq,
    /// The fastest code for one thread
    Tuned,
    /// `tuned` on all cores
    Rayon,
    /// CUDA kernels on an NVIDIA GPU
    Cuda,
}

impl fmt::Display for Variant {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.pad(match self {
            Self::Seq => "seq",
            Self::Tuned => "tuned",
            Self::Rayon => "rayon",
            Self::Cuda => "cuda",
        })
    }
}

/// A variant that is ready to work: its threads are running, or its GPU is open.
pub enum Engine {
    Seq,
    Tuned,
    /// Rayon's global pool has the threads that were asked for.
    Rayon,
    Cuda(Box<Gpu>),
}

/// The flags that choose an engine.
#[derive(Args)]
pub struct EngineChoice {
    /// The variant to run [default: cuda with a GPU, otherwise rayon]
    #[arg(long, value_enum, ignore_case = true)]
    pub variant: Option<Variant>,
    /// The number of threads for rayon [default: one per core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=4096))]
    pub threads: Option<u16>,
}

impl EngineChoice {
    pub fn start(&self) -> Result<Engine> {
        let engine = match self.variant {
            Some(Variant::Seq) => return Ok(Engine::Seq),
            Some(Variant::Tuned) => return Ok(Engine::Tuned),
            Some(Variant::Rayon) => Engine::Rayon,
            Some(Variant::Cuda) => Engine::Cuda(Box::new(Gpu::open().map_err(|cause| {
                Error::failure(format_args!("the cuda variant cannot run: {cause}"))
            })?)),
            None => Gpu::open().map_or(Engine::Rayon, |gpu| Engine::Cuda(Box::new(gpu))),
        };
        rayon::ThreadPoolBuilder::new()
            .num_threads(self.threads.map_or(0, usize::from))
            .build_global()
            .cannot("start the threads")?;
        // Starting the threads must not be timed, so wait for them before any input is opened.
        rayon::broadcast(|_| ());
        Ok(engine)
    }
}
