//! Checks what this machine can run, and says how to install what is missing.

mod slots;

use std::fs;
use std::time::Duration;

use rayon::prelude::*;

use crate::config::{Config, GpuUse, Toolchain};
use crate::gpu::{Device, Nvrtc};
use crate::judge::{Judge, SandboxPolicy, SelfTest, Verdict, Workers};
use crate::machine::Machine;
use crate::problems;
use crate::programs::Tools;
use crate::runner::{self, Isolation, MachineLock, Process};
use crate::support::cache;
use crate::support::error::{Context, Error, Result};
use crate::support::eviction::CacheInUse;
use crate::support::files::Scratch;

const NAMESPACE_REMEDY: &str = "allow user namespaces (Ubuntu: sysctl kernel.apparmor_restrict_unprivileged_userns=0; \
    Docker: --security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined)";

pub struct Finding {
    pub part: String,
    pub state: State,
    /// A description of the part, or what is wrong with it and how to fix that.
    pub detail: String,
}

pub enum State {
    Works,
    Missing,
    /// It is installed, but podium's test program fails with it.
    Broken,
    /// It may work, but podium cannot show that it does.
    Untested,
    /// It works, but times vary more than they should.
    Noisy,
}

impl Finding {
    fn new(part: &str, found: Result<String, String>) -> Self {
        let (state, detail) = match found {
            Ok(description) => (State::Works, description),
            Err(remedy) => (State::Missing, remedy),
        };
        Self {
            part: part.to_owned(),
            state,
            detail,
        }
    }
}

/// `slots` is the number of slots to try, if not the suggested one.
pub fn examine(config: &Config, slots: Option<usize>) -> Result<Vec<Finding>> {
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
    let slots = match slots::examine(config, &machine, slots) {
        Err(Error::Failure(cause)) => vec![Finding::new("slots", Err(cause))],
        found => found?,
    };
    let judge = Judge::new(config, SandboxPolicy::BestEffort, &|_| ());
    let toolchains = Vec::from_iter(&config.toolchains);
    let toolchains: Vec<Finding> = toolchains
        .par_iter()
        .map(|(name, spec)| {
            let (state, detail) = toolchain(judge.as_ref(), spec);
            Finding {
                part: format!("toolchain {name}"),
                state,
                detail,
            }
        })
        .collect();
    let parts = parts
        .into_iter()
        .map(|(part, found)| Finding::new(part, found));
    Ok(parts.chain(slots).chain(toolchains).collect())
}

fn cache_folder() -> Result<String, String> {
    let root = cache::root().map_err(|error| error.to_string())?;
    match runner::forbids_programs(root) {
        true => Err(format!(
            "programs cannot run from {}, which is mounted noexec; set PODIUM_CACHE_DIR",
            root.display()
        )),
        false => Scratch::inside(root)
            .and_then(|scratch| scratch.check_room(1 << 20))
            .map(|()| root.display().to_string())
            .map_err(|error| format!("{error}; make room, or run `podium cache --clear`")),
    }
}

/// Checks that the judge's clock notices when a program opens its input.
fn clock() -> Result<Result<String, String>> {
    let (scratch, _machine) = (Scratch::new()?, MachineLock::shared(&|_| ())?);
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

/// Builds and runs the test program in the sandbox.
fn toolchain(judge: Result<&Judge, &Error>, toolchain: &Toolchain) -> (State, String) {
    if let Err(remedy) = Tools::find(toolchain) {
        return (State::Missing, remedy);
    }
    let (about, test) = (&toolchain.about, || {
        let (judge, _cache) = (judge.map_err(Error::failure)?, CacheInUse::new()?);
        let _machine = MachineLock::shared(&|_| ())?;
        let cannot_run = toolchain.gpu == GpuUse::Required && judge.machine.gpu.is_none();
        SelfTest::run(judge, toolchain, Workers::Default).map(|outcome| (outcome, cannot_run))
    });
    match test() {
        Ok((SelfTest::Passed, true)) => (
            State::Works,
            format!("{about}; compiles, but cannot run without a GPU"),
        ),
        Ok((SelfTest::Passed, false)) => (
            State::Works,
            format!("{about}; a test program builds and runs"),
        ),
        Ok((SelfTest::Broken(failure), _)) if failure.verdict == Verdict::Skipped => {
            (State::Missing, failure.cause)
        }
        Ok((SelfTest::Broken(failure), _)) => (
            State::Broken,
            format!("podium's test program fails: {}", failure.summary()),
        ),
        Ok((SelfTest::Undecided(failure), _)) => (
            State::Untested,
            format!(
                "podium's test program fails, perhaps only because the course's commands expect other files: {}",
                failure.summary()
            ),
        ),
        Err(error) => (State::Untested, error.to_string()),
    }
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
            findings.push(Finding::new(kernel.name, Ok(detail)));
        }
    }
    Ok(findings)
}
