//! Checks what this machine can run, and says how to install what is missing.

use std::fs;
use std::time::Duration;

use crate::config::{Config, GpuUse, Toolchain};
use crate::gpu::{Device, Nvrtc};
use crate::machine::Machine;
use crate::problems;
use crate::programs::Tools;
use crate::runner::{self, Isolation, MachineLock, Process};
use crate::support::cache;
use crate::support::error::{Context, Result};
use crate::support::files::Scratch;

const NAMESPACE_REMEDY: &str = "allow user namespaces (Ubuntu: sysctl kernel.apparmor_restrict_unprivileged_userns=0; \
    Docker: --security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined)";

pub struct Finding {
    pub part: String,
    /// A description of the part, or what is wrong with it and how to fix that.
    pub state: Result<String, String>,
}

pub fn examine(config: &Config) -> Vec<Finding> {
    let device = Device::find();
    let machine = Machine::detect(device.as_ref().ok());
    let gpu = device.map(|device| format!("{}, sm_{}", device.name, device.architecture));
    let sandbox =
        Isolation::try_full().map(|()| "full: private files, network and processes".to_owned());
    let parts = [
        ("machine", Ok(format!("{machine}, {}", machine.os))),
        ("cache", cache_folder()),
        (
            "clock",
            clock().unwrap_or_else(|error| Err(error.to_string())),
        ),
        (
            "sandbox",
            sandbox.map_err(|cause| format!("only partial ({cause}); {NAMESPACE_REMEDY}")),
        ),
        (
            "GPU",
            gpu.map_err(|cause| format!("{cause}; the cuda variant and CUDA programs are skipped")),
        ),
        (
            "NVRTC",
            Nvrtc::find()
                .map(|nvrtc| format!("version {}", nvrtc.version))
                .map_err(|error| error.to_string()),
        ),
    ];
    let toolchains = config
        .toolchains
        .iter()
        .map(|(name, spec)| (format!("toolchain {name}"), toolchain(spec, &machine)));
    let parts = parts
        .into_iter()
        .map(|(part, state)| (part.to_owned(), state));
    parts
        .chain(toolchains)
        .map(|(part, state)| Finding { part, state })
        .collect()
}

fn cache_folder() -> Result<String, String> {
    let root = cache::root().map_err(|error| error.to_string())?;
    match runner::forbids_programs(root) {
        true => Err(format!(
            "programs cannot run from {}, which is mounted noexec; set PODIUM_CACHE_DIR",
            root.display()
        )),
        false => Ok(root.display().to_string()),
    }
}

/// Checks that the judge's clock notices when a program opens its input.
fn clock() -> Result<Result<String, String>> {
    let (scratch, _machine) = (Scratch::new()?, MachineLock::shared(&|| ())?);
    let input = scratch.path().join("input");
    fs::write(&input, "").cannot("write a temporary file")?;
    let command = ["/bin/sh", "-c", r#": <"$0""#, &input.to_string_lossy()].map(String::from);
    let process = Process {
        inputs: vec![input],
        ..Process::trusted(command.into(), Duration::from_secs(30))
    };
    Ok(match runner::run(&process)?.timing.first_open {
        Some(_) => Ok("sees a program open its input, so start-up is not timed".to_owned()),
        None => Err("the temporary folder has no file leases, so times include start-up; point TMPDIR at a local disk".to_owned()),
    })
}

fn toolchain(toolchain: &Toolchain, machine: &Machine) -> Result<String, String> {
    Tools::find(toolchain)?;
    let cannot_run = toolchain.gpu == GpuUse::Required && machine.gpu.is_none();
    Ok(format!(
        "{}{}",
        toolchain.about,
        if cannot_run {
            "; compiles, but cannot run without a GPU"
        } else {
            ""
        }
    ))
}

/// Compiles every built-in kernel for each architecture, and stops at the first error.
pub fn compile_kernels(architectures: &[u32]) -> Result<Vec<Finding>> {
    let nvrtc = Nvrtc::find()?;
    let mut findings = Vec::new();
    for kernel in problems::ALL.iter().flat_map(|problem| (problem.kernels)()) {
        for &architecture in architectures {
            let bytes = nvrtc.compile(&kernel, architecture)?.len();
            let detail = format!(
                "{bytes} bytes for sm_{architecture} with NVRTC {}",
                nvrtc.version
            );
            findings.push(Finding {
                part: kernel.name.to_owned(),
                state: Ok(detail),
            });
        }
    }
    Ok(findings)
}
