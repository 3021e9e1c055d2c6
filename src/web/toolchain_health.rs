//! Whether the server can run a toolchain's programs.

use std::sync::LazyLock;

use crate::config::{GpuUse, Toolchain};
use crate::gpu::Device;
use crate::programs::Tools;

pub struct ToolchainHealth {
    pub name: String,
    /// Why the server cannot run its programs.
    pub fault: Option<String>,
    pub has_sanitizer: bool,
}

impl ToolchainHealth {
    /// A cluster's nodes may have what this machine lacks, so there the settings alone decide.
    pub fn of(name: &str, toolchain: &Toolchain, on_slurm: bool) -> Self {
        static HAS_GPU: LazyLock<bool> = LazyLock::new(|| Device::find().is_ok());
        let found = if on_slurm {
            Ok(Tools::default())
        } else {
            Tools::find(toolchain)
        };
        let lacks_gpu = !on_slurm && toolchain.gpu == GpuUse::Required && !*HAS_GPU;
        let mut tools = found.clone().unwrap_or_default();
        let mut has =
            |command: &[String]| on_slurm || command.first().is_some_and(|tool| tools.add(tool));
        Self {
            name: name.to_owned(),
            has_sanitizer: toolchain.sanitize_flags.is_some()
                || (toolchain.build_tool().is_some() && toolchain.sanitizers.is_empty())
                || toolchain.sanitizers.iter().any(|words| has(words)),
            fault: found
                .err()
                .or(lacks_gpu.then(|| "this machine has no NVIDIA GPU".to_owned())),
        }
    }
}
