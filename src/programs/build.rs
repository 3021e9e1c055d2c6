//! Builds a submission in the sandbox, or takes it from the cache.

use std::collections::HashSet;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::choice::mpi_compilers;
use super::named_compilers::{missed_by, named_compilers};
use super::program::{BuildFailure, Program};
use super::{Instrumentation, Source, ThreadUse, Tools, cargo, compiled_files, product, python};
use crate::config::{BuildTool, Config, GpuUse, Toolchain};
use crate::gpu::Device;
use crate::machine::Machine;
use crate::runner::{self, Confinement, Ending, Isolation, Limit, Process, Product};

use crate::support::error::{Context, Error, Result};
use crate::support::files::{self, Scratch};

/// The oldest architecture that CUDA 13 builds for; used where there is no GPU to ask.
const FALLBACK_ARCHITECTURE: u32 = 75;
const CUDA_START: &str = "podium_start.cu";
const CMAKE_BUILD: &str = "podium_build.cmake";
const CXX_EXTENSIONS: [&str; 3] = ["cc", "cpp", "cxx"];
const SHOWN_LINES: usize = 40;
/// A compiler that works uses the processor. So a build may idle only for one part in so many of its
/// time limit, or for the shortest idle limit.
const IDLE_PARTS: u32 = 9;
const SHORTEST_IDLE_LIMIT: Duration = Duration::from_secs(3);

pub struct Builder<'a> {
    pub config: &'a Config,
    pub machine: &'a Machine,
    pub device: Option<&'a Device>,
    pub isolation: Isolation,
    /// Paths that no program may see, wherever they lie.
    pub private: Vec<PathBuf>,
}

impl Builder<'_> {
    /// The sandbox for building or running with `tools`.
    pub fn confinement(&self, toolchain: &Toolchain, tools: &Tools) -> Confinement {
        let listed = self.config.sandbox.readable.iter();
        let listed = listed
            .map(|path| self.config.resolve(path))
            .filter(|path| path.exists());
        // Nobody chose these folders for the sandbox, so they must hold nothing private.
        let searched = tools.searched_folders().filter(|folder| {
            let real = folder.canonicalize();
            real.is_ok_and(|real| !self.private.iter().any(|path| path.starts_with(&real)))
        });
        Confinement {
            isolation: self.isolation,
            readable: tools
                .readable()
                .into_iter()
                .chain(searched)
                .chain(listed)
                .collect(),
            hidden: self.private.iter().map(Into::into).collect(),
            gpu: toolchain.gpu != GpuUse::Hidden && self.device.is_some(),
            only_gpu: None,
            loopback: toolchain.mpi,
            profiling: false,
            network: None,
        }
    }

    /// `fingerprint` is the toolchain's. The caller holds the machine lock, so that no timed run is
    /// disturbed.
    pub fn build(
        &self,
        source: &Source,
        toolchain: &Toolchain,
        fingerprint: &str,
        instrumentation: Instrumentation,
    ) -> Result<Program, BuildFailure> {
        self.build_target((source, None), toolchain, fingerprint, instrumentation)
    }

    /// The commands that make would run for `target`. This runs in the sandbox, because a Makefile
    /// can start programs even in a dry run.
    pub fn make_recipe(
        &self,
        source: &Source,
        toolchain: &Toolchain,
        target: &str,
    ) -> Result<String, BuildFailure> {
        let plain = Toolchain {
            needs: vec!["make".to_owned()],
            ..toolchain.clone()
        };
        let tools = Tools::find(&plain).map_err(BuildFailure::Skipped)?;
        let (mut source, unpacked) = (source.clone(), Scratch::new()?);
        source.convert_for(toolchain);
        let command = ["make", "--dry-run", "--always-make", target].map(String::from);
        let command = [&command[..], &mpi_compilers(&source)].concat();
        let mut process = self.process(
            &command,
            &mut source,
            &HashSet::new(),
            &plain,
            &tools,
            Instrumentation::None,
        )?;
        source
            .unpack(unpacked.path())
            .cannot("unpack a submission")?;
        process.starting_files = Some(unpacked.path().to_owned());
        Ok(runner::run(&process)?.stdout.text())
    }

    /// `build`, for one target of make or CMake.
    pub fn build_target(
        &self,
        (source, target): (&Source, Option<&str>),
        toolchain: &Toolchain,
        fingerprint: &str,
        instrumentation: Instrumentation,
    ) -> Result<Program, BuildFailure> {
        let mut tools = Tools::find(toolchain).map_err(BuildFailure::Skipped)?;
        if instrumentation == Instrumentation::Races {
            // The caller has made sure of clang.
            tools.add("clang");
            tools.add("clang++");
        }
        let needs_executable = toolchain.needs_executable();
        let (folder, executable) = match &toolchain.build {
            None => {
                let executable = source.executable();
                if needs_executable && executable.is_none() {
                    return Err(BuildFailure::rejected(
                        "this is neither a Linux executable nor a script",
                    ));
                }
                let copy = |folder: &Path| {
                    source.unpack(folder).cannot("copy a program")?;
                    for path in source.files.keys() {
                        files::set_mode(&folder.join(path), 0o755).cannot("copy a program")?;
                    }
                    Ok(())
                };
                let folder = product::cached(source.hash(), copy)?;
                let executable = executable.map(|path| folder.join(path));
                (folder, executable)
            }
            Some(template) => {
                let mut template = with_target(template, toolchain, target);
                if toolchain.mpi && toolchain.build_tool() == Some(BuildTool::Make) {
                    template.extend(mpi_compilers(source));
                }
                let template = &template;
                if has_cxx(source) && !toolchain.sources.is_empty() && !tools.add("c++") {
                    return Err(BuildFailure::Skipped(
                        "`c++` is not on the PATH; install g++".to_owned(),
                    ));
                }
                let mut absent = named_compilers(self.config, source);
                absent.retain(|name| toolchain.build_tool().is_some() && !tools.add(name));
                let build = |left_out: &HashSet<PathBuf>| {
                    let mut source = source.clone();
                    source.convert_for(toolchain);
                    source.add_mark_header();
                    let process = self.process(
                        template,
                        &mut source,
                        left_out,
                        toolchain,
                        &tools,
                        instrumentation,
                    )?;
                    // A build outside the sandbox may have read what one inside must not.
                    let how =
                        serde_json::json!([process.command, process.environment, self.isolation]);
                    let key = tools
                        .fingerprint(source.hash())
                        .with(fingerprint)
                        .with(how.to_string())
                        .with(self.machine.hardware_id());
                    product::cached(key, |folder| compile(process, &source, toolchain, folder))
                };
                let included = match toolchain.builds_with("{sources}") {
                    true => compiled_files::included(source, toolchain),
                    false => HashSet::new(),
                };
                let folder = match build(&included) {
                    // An `#if` may have switched the `#include` off.
                    Err(first @ BuildFailure::Rejected { .. }) if !included.is_empty() => {
                        build(&HashSet::new()).map_err(|second| match second {
                            BuildFailure::Rejected { .. } => first,
                            other => other,
                        })
                    }
                    Err(BuildFailure::Rejected { output, .. })
                        if let Some(name) = missed_by(&output, &absent) =>
                    {
                        Err(BuildFailure::Skipped(format!(
                            "its build needs `{name}`, which is not on the PATH; install it, or name another compiler in the build file"
                        )))
                    }
                    built => built,
                }?;
                let executable =
                    needs_executable.then(|| product::find_executable(&folder, target));
                (folder, executable.transpose()?)
            }
        };
        Ok(Program {
            thread_use: ThreadUse::in_folder(&folder),
            folder,
            executable,
            toolchain: toolchain.clone(),
            tools,
        })
    }

    /// The build's process, with `template`'s placeholders filled in. Some of them add to `source`.
    fn process(
        &self,
        template: &[String],
        source: &mut Source,
        left_out: &HashSet<PathBuf>,
        toolchain: &Toolchain,
        tools: &Tools,
        instrumentation: Instrumentation,
    ) -> Result<Process, BuildFailure> {
        let mut process = self.config.build_limits.process();
        process.idle_limit = Some(SHORTEST_IDLE_LIMIT.max(process.time_limit / IDLE_PARTS));
        process.environment = tools.environment(toolchain);
        process.confinement = Confinement {
            loopback: false,
            ..self.confinement(toolchain, tools)
        };
        let architecture = self
            .device
            .map_or(FALLBACK_ARCHITECTURE, |device| device.architecture);
        let sanitize_flags = toolchain
            .sanitize_flags
            .as_deref()
            .filter(|_| instrumentation == Instrumentation::Sanitizers);
        for word in template {
            process.command.extend(match word.as_str() {
                "{sources}" => compiled_files::arguments(source, toolchain, left_out)?,
                "{sanitize}" => sanitize_flags.unwrap_or_default().to_vec(),
                "{libstdc++}" => Vec::from_iter(has_cxx(source).then(|| "-lstdc++".to_owned())),
                "{cuda_start}" => {
                    source.add_embedded(CUDA_START);
                    // nvcc takes a second even for that file, so it compiles two files at once.
                    let flags = process.environment.entry("NVCC_APPEND_FLAGS".to_owned());
                    flags.or_insert("--threads 2".to_owned());
                    vec![CUDA_START.to_owned()]
                }
                "{cmake_build}" => {
                    source.add_embedded(CMAKE_BUILD);
                    vec![CMAKE_BUILD.to_owned()]
                }
                python::PLACEHOLDER => {
                    source.files.extend(source.lone_file_as(toolchain));
                    vec![python::add_scripts(source).to_owned()]
                }
                "{vendor}" => {
                    let allowed = toolchain.crates.as_deref().unwrap_or_default();
                    let crates = cargo::vendor(source, allowed, tools)?;
                    let settings = crates.join("config.toml").to_string_lossy().into_owned();
                    process.confinement.readable.push(crates);
                    vec![settings]
                }
                _ => vec![
                    tools
                        .with_interpreter(word)
                        .replace("{arch}", &format!("sm_{architecture}")),
                ],
            });
        }
        instrumentation.apply(&mut process, (self.config, toolchain), source)?;
        Ok(process)
    }
}

fn with_target(template: &[String], toolchain: &Toolchain, target: Option<&str>) -> Vec<String> {
    let mut words = template.to_vec();
    match target.zip(toolchain.build_tool()) {
        Some((target, BuildTool::Make)) => words.push(target.to_owned()),
        Some((target, BuildTool::Cmake)) => words.insert(1, format!("-DTARGET={target}")),
        None => {}
    }
    words
}

pub(super) fn has_cxx(source: &Source) -> bool {
    source.with_extensions(&CXX_EXTENSIONS).next().is_some()
}

fn compile(
    mut process: Process,
    source: &Source,
    toolchain: &Toolchain,
    destination: &Path,
) -> Result<(), BuildFailure> {
    let (unpacked, results) = (
        Scratch::new()?,
        Scratch::inside(destination.parent().unwrap_or(destination))?,
    );
    source
        .unpack(unpacked.path())
        .cannot("unpack a submission")?;
    let archive = results.path().join("product.tar");
    process.starting_files = Some(unpacked.path().to_owned());
    process.product = Some(Product {
        folder: toolchain.product_folder.clone(),
        archive: archive.clone(),
    });
    let run = runner::run(&process)?;
    let output = [&run.stderr, &run.stdout].map(|stream| stream.shown(SHOWN_LINES));
    let output = output
        .into_iter()
        .find(|text| !text.is_empty())
        .unwrap_or_default();
    let cause = match &run.ending {
        Ending::Exited(0) => {
            let unpack = |file| tar::Archive::new(file).unpack(destination);
            return Ok(File::open(&archive)
                .and_then(unpack)
                .cannot("keep a built program")?);
        }
        Ending::Exceeded(Limit::Time | Limit::Idle) => {
            let cause = format!("the build {}", run.ending.describe(&process));
            return Err(BuildFailure::TimedOut { cause, output });
        }
        Ending::NotStarted(cause) => {
            return Err(Error::failure(format_args!(
                "cannot start {}: {cause}",
                process.command[0]
            ))
            .into());
        }
        Ending::Exited(python::LACKS_LIBRARY) if toolchain.builds_with(python::PLACEHOLDER) => {
            return Err(BuildFailure::Skipped(format!(
                "{output}; {}",
                toolchain.install
            )));
        }
        Ending::Exited(_)
            if source.files.len() == 1 && output.contains("No such file or directory") =>
        {
            "it does not compile; if it needs files beside it, give their folder".to_owned()
        }
        Ending::Exited(_) => "it does not compile".to_owned(),
        ending => format!("the build {}", ending.describe(&process)),
    };
    Err(BuildFailure::Rejected { cause, output })
}
