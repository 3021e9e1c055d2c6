//! Builds a submission in the sandbox, or takes it from the cache.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use super::{Source, Tools, cargo};
use crate::config::{Config, GpuUse, Toolchain};
use crate::gpu::Device;
use crate::machine::Machine;
use crate::runner::{self, Confinement, Ending, Isolation, Process, Product};
use crate::support::content_hash::ContentHash;
use crate::support::error::{Context, Error, Result};
use crate::support::files::{self, Scratch};
use crate::support::{cache, embedded};

/// The oldest architecture that CUDA 13 builds for; used where there is no GPU to ask.
const FALLBACK_ARCHITECTURE: u32 = 75;
const CUDA_START: &str = "podium_start.cu";
const CXX_EXTENSIONS: [&str; 3] = ["cc", "cpp", "cxx"];
const SHOWN_LINES: usize = 40;

/// A submission that is ready to run.
#[derive(Debug, Clone)]
pub struct Program {
    pub path: PathBuf,
    pub toolchain: Toolchain,
    pub tools: Tools,
}

#[derive(Debug)]
pub enum Unbuilt {
    /// The submission's own fault.
    Rejected {
        cause: String,
        output: String,
    },
    /// This machine lacks something.
    Skipped(String),
    Failed(Error),
}

impl Unbuilt {
    pub(super) fn rejected(cause: impl Into<String>) -> Self {
        Self::Rejected {
            cause: cause.into(),
            output: String::new(),
        }
    }
}

impl From<Error> for Unbuilt {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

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
        let extra = self
            .config
            .sandbox
            .readable
            .iter()
            .filter_map(|path| self.config.resolve(path).canonicalize().ok());
        Confinement {
            isolation: self.isolation,
            readable: tools.readable().into_iter().chain(extra).collect(),
            hidden: self.private.iter().map(Into::into).collect(),
            gpu: toolchain.gpu != GpuUse::Hidden && self.device.is_some(),
            loopback: toolchain.mpi,
            profiling: false,
        }
    }

    /// The caller holds the machine lock, so that no timed run is disturbed.
    pub fn build(
        &self,
        source: &Source,
        toolchain: &Toolchain,
        sanitize: bool,
    ) -> Result<Program, Unbuilt> {
        let mut tools = Tools::find(toolchain).map_err(Unbuilt::Skipped)?;
        let Some(template) = &toolchain.build else {
            let bytes = source.executable().ok_or_else(|| {
                Unbuilt::rejected("this is neither a Linux executable nor a script")
            })?;
            let write = |path: &Path| Ok(fs::write(path, bytes).cannot("copy a program")?);
            let path = cached(ContentHash::default().with(bytes), write)?;
            return Ok(Program {
                path,
                toolchain: toolchain.clone(),
                tools,
            });
        };
        if has_cxx(source) && !toolchain.sources.is_empty() && !tools.add("c++") {
            return Err(Unbuilt::Skipped(
                "`c++` is not on the PATH; install g++".to_owned(),
            ));
        }

        let mut source = source.clone();
        let process = self.process(template, &mut source, toolchain, &tools, sanitize)?;

        // A build outside the sandbox may have read what one inside must not.
        let recipe = format!(
            "{:?} {:?} {:?}",
            process.command, process.environment, self.isolation
        );
        let print = tools
            .fingerprint(source.fingerprint())
            .with(recipe)
            .with(self.machine.hardware_id());
        let path = cached(print, |destination| {
            compile(process, &source, toolchain, destination)
        })?;
        Ok(Program {
            path,
            toolchain: toolchain.clone(),
            tools,
        })
    }

    /// The build's process, with `template`'s placeholders filled in. Some of them add to `source`.
    fn process(
        &self,
        template: &[String],
        source: &mut Source,
        toolchain: &Toolchain,
        tools: &Tools,
        sanitize: bool,
    ) -> Result<Process, Unbuilt> {
        let mut process = self.config.build_limits.process();
        process.environment = tools.environment(toolchain);
        process.confinement = Confinement {
            loopback: false,
            ..self.confinement(toolchain, tools)
        };
        let architecture = self
            .device
            .map_or(FALLBACK_ARCHITECTURE, |device| device.architecture);
        let sanitize_flags = toolchain.sanitize_flags.as_deref().filter(|_| sanitize);
        for word in template {
            process.command.extend(match word.as_str() {
                "{sources}" => source_arguments(source, toolchain)?,
                "{sanitize}" => sanitize_flags.unwrap_or_default().to_vec(),
                "{libstdc++}" => Vec::from_iter(has_cxx(source).then(|| "-lstdc++".to_owned())),
                "{cuda_start}" => {
                    let code = embedded::reference("projects", CUDA_START).unwrap_or_default();
                    source.files.insert(CUDA_START.into(), code.into());
                    vec![CUDA_START.to_owned()]
                }
                "{vendor}" => {
                    let allowed = toolchain.crates.as_deref().unwrap_or_default();
                    let crates = cargo::vendor(source, allowed, tools)?;
                    let settings = crates.join("config.toml").to_string_lossy().into_owned();
                    process.confinement.readable.push(crates);
                    vec![settings]
                }
                _ => vec![word.replace("{arch}", &format!("sm_{architecture}"))],
            });
        }
        Ok(process)
    }
}

fn has_cxx(source: &Source) -> bool {
    source.with_extensions(&CXX_EXTENSIONS).next().is_some()
}

/// The files for the compiler's command line. Compilers know extensions only in lower case.
fn source_arguments(source: &mut Source, toolchain: &Toolchain) -> Result<Vec<String>, Unbuilt> {
    let mut chosen: BTreeMap<PathBuf, Vec<u8>> = BTreeMap::new();
    for (path, bytes) in source.with_extensions(&toolchain.sources) {
        chosen.insert(
            path.with_extension(path.extension().unwrap_or_default().to_ascii_lowercase()),
            bytes.clone(),
        );
    }
    // With --toolchain, a lone file of any name is taken at the user's word.
    if let (true, 1, Some(extension)) = (
        chosen.is_empty(),
        source.files.len(),
        toolchain.sources.first(),
    ) {
        chosen.extend(
            source
                .files
                .iter()
                .map(|(path, bytes)| (path.with_added_extension(extension), bytes.clone())),
        );
    }
    // A Rust crate is named by its root alone.
    if chosen.keys().any(|path| path.ends_with("main.rs")) {
        chosen.retain(|path, _| path.ends_with("main.rs"));
    }
    if chosen.is_empty() {
        return Err(Unbuilt::rejected(format!(
            "there is no source file ({})",
            toolchain.sources.join(", ")
        )));
    }
    let argument = |path: &PathBuf| {
        let name = path.to_string_lossy();
        if name.starts_with(char::is_alphanumeric) {
            name.into_owned()
        } else {
            format!("./{name}")
        }
    };
    let arguments = chosen.keys().map(argument).collect();
    source.files.extend(chosen);
    Ok(arguments)
}

fn compile(
    mut process: Process,
    source: &Source,
    toolchain: &Toolchain,
    destination: &Path,
) -> Result<(), Unbuilt> {
    let unpacked = Scratch::new()?;
    source
        .unpack(unpacked.path())
        .cannot("unpack a submission")?;
    process.starting_files = Some(unpacked.path().to_owned());
    process.product = Some(Product {
        search: toolchain.product_folder.clone(),
        destination: destination.to_owned(),
    });
    let run = runner::run(&process)?;
    let output = [&run.stderr, &run.stdout].map(|stream| stream.shown(SHOWN_LINES));
    let output = output
        .into_iter()
        .find(|text| !text.is_empty())
        .unwrap_or_default();
    let cause = match &run.ending {
        Ending::Exited(0) => return Ok(()),
        Ending::NotStarted(cause) => {
            return Err(Error::failure(format_args!(
                "cannot start {}: {cause}",
                process.command[0]
            ))
            .into());
        }
        Ending::Exited(_)
            if source.files.len() == 1 && output.contains("No such file or directory") =>
        {
            "it does not compile; if it needs files beside it, give their folder".to_owned()
        }
        Ending::Exited(_) => "it does not compile".to_owned(),
        ending => format!("the build {}", ending.describe(&process)),
    };
    Err(Unbuilt::Rejected { cause, output })
}

/// The executable that `make` writes, made only if the cache has no sound copy.
fn cached(
    print: ContentHash,
    make: impl FnOnce(&Path) -> Result<(), Unbuilt>,
) -> Result<PathBuf, Unbuilt> {
    let (folder, key) = (cache::folder("builds")?, print.key());
    let (path, checksum_key) = (folder.join(&key), format!("{key}.sum"));
    let checksum = |path: &Path| {
        ContentHash::default()
            .with_file(path)
            .map(|print| print.key().into_bytes())
    };
    if cache::load("builds", &checksum_key)
        .is_some_and(|kept| checksum(&path).is_ok_and(|found| found == kept))
    {
        return Ok(path);
    }
    let scratch = Scratch::inside(&folder)?;
    let fresh = scratch.path().join(&key);
    make(&fresh)?;
    cache::store("builds", &checksum_key, &checksum(&fresh)?);
    files::set_mode(&fresh, 0o755)
        .and_then(|()| fs::rename(&fresh, &path))
        .cannot("keep a built program")?;
    Ok(path)
}
