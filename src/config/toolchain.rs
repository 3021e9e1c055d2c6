//! `[toolchains.NAME]`: how one kind of program is recognised, built and run.

use std::collections::BTreeMap;
use std::num::NonZeroU16;
use std::path::PathBuf;

use serde::Deserialize;

use super::{Config, Seconds, Words};
use crate::support::error::Result;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Toolchain {
    pub about: String,
    pub detect: Detect,
    /// The file extensions that make up `{sources}`.
    pub sources: Vec<String>,
    /// Programs that must be on the PATH.
    pub needs: Vec<String>,
    /// Programs that are made available if they are there.
    pub wants: Vec<String>,
    /// A command that prints the folder where the toolchain really lives.
    pub home: Option<Words>,
    pub install: String,
    /// What `{interpreter}` stands for: a program on the PATH, a path, or a virtual environment.
    pub interpreter: Option<PathBuf>,
    /// The folder that a relative `interpreter` starts from.
    #[serde(skip)]
    pub course_folder: PathBuf,
    /// Whether programs compile code as they run, and keep it in `~/.cache`.
    pub warm_up: bool,
    /// Without this command, the files run as they are.
    pub build: Option<Words>,
    /// The folder that is kept after the build. The executable is in it.
    pub product_folder: PathBuf,
    /// For cargo: the crates that a project may depend on.
    pub crates: Option<Vec<String>>,
    pub run: Option<Words>,
    pub env: BTreeMap<String, String>,
    /// The only variables taken from the judge's own environment.
    pub pass_env: Vec<String>,
    pub gpu: GpuUse,
    pub mpi: bool,
    /// For `cores`, `ranks` and `threads`, 0 means as many as the machine allows.
    pub cores: u16,
    pub ranks: u16,
    pub threads: u16,
    /// The Slurm nodes that the ranks are spread over. `cores` is then for each node.
    pub nodes: Option<NonZeroU16>,
    pub suite: Option<String>,
    pub time_limit: Option<Seconds>,
    pub sanitize_flags: Option<Words>,
    /// Each is put before the command for one pass over the checks.
    pub sanitizers: Vec<Words>,
    pub profiler: Option<Words>,
    /// The name that `podium new` gives the source file.
    pub starter: Option<PathBuf>,
}

/// All that is given must hold. Of the toolchains that match, the highest priority wins.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Detect {
    pub priority: i32,
    /// One of these is a file at the top of the project, or in the folder that holds all its code.
    pub files: Vec<String>,
    /// Some file has one of these extensions.
    pub extensions: Vec<String>,
    /// Each starts a line of some source. Blanks do not count, and `|` separates alternatives.
    pub lines: Vec<String>,
    /// Some Python file imports one of these modules.
    pub imports: Vec<String>,
    /// No file of C, C++ or CUDA has a `main`.
    pub without_c_main: bool,
    /// The submission is a single executable.
    pub executable: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum GpuUse {
    #[default]
    Hidden,
    Visible,
    Required,
}

/// Whether this word of a command is a program such as `/usr/bin/mpirun.mpich`, and no shell command.
pub fn is_mpi_launcher(word: &str) -> bool {
    let name = word.rsplit('/').next().unwrap_or(word);
    (name.contains("mpirun") || name.contains("mpiexec")) && !name.contains(char::is_whitespace)
}

impl Toolchain {
    /// The command that runs a program, with its placeholders.
    pub fn run_template(&self) -> Vec<String> {
        let plain = ["{program}", "{args}"].map(String::from);
        self.run.as_deref().unwrap_or(&plain).to_vec()
    }

    pub fn node_count(&self) -> usize {
        self.nodes.map_or(1, |count| count.get().into())
    }

    /// Why its programs could not be spread over nodes.
    pub fn spreading_fault(&self) -> Option<&'static str> {
        let words = self.run_template().into_iter();
        let mut from_launcher = words.skip_while(|word| !is_mpi_launcher(word));
        match (self.mpi, from_launcher.any(|word| word.contains("{ranks}"))) {
            (false, _) => Some("only a toolchain with `mpi = true` can use several nodes"),
            (_, false) => Some(
                "on several nodes, the toolchain's `run` must have the words `mpirun -np {ranks}`, outside any shell command or script",
            ),
            _ => None,
        }
    }

    /// The same toolchain on `nodes`, if those are set and it uses MPI.
    pub fn on_nodes(&self, nodes: Option<NonZeroU16>) -> Self {
        Self {
            nodes: nodes.filter(|_| self.mpi).or(self.nodes),
            ..self.clone()
        }
    }

    pub fn builds_with(&self, placeholder: &str) -> bool {
        (self.build.as_deref()).is_some_and(|words| words.iter().any(|word| word == placeholder))
    }

    /// The name or path of the program that `interpreter` means.
    pub fn interpreter_program(&self) -> Option<PathBuf> {
        let written = self.interpreter.as_deref()?;
        let path = match (written.strip_prefix("~"), std::env::home_dir()) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => self.course_folder.join(written),
        };
        let python = path.join("bin/python");
        Some(if python.symlink_metadata().is_ok() {
            python
        } else if written.iter().count() > 1 {
            path
        } else {
            written.to_owned()
        })
    }

    /// Whether the command that runs a program names an executable of its own.
    pub fn needs_executable(&self) -> bool {
        self.run_template()
            .iter()
            .any(|word| word.contains("{program}"))
    }

    pub(super) fn validate(&self, name: &str, config: &Config) -> Result<()> {
        const BUILD: &[&str] = &[
            "sources",
            "sanitize",
            "libstdc++",
            "arch",
            "cuda_start",
            "vendor",
            "interpreter",
            "python_build",
            "cmake_build",
        ];
        const RUN: &[&str] = &[
            "program",
            "folder",
            "args",
            "ranks",
            "threads",
            "interpreter",
        ];
        let commands = [
            ("build", &self.build, BUILD),
            ("run", &self.run, RUN),
            ("home", &self.home, &[]),
            ("profiler", &self.profiler, &[]),
        ];
        for (key, command, known) in commands {
            let Some(words) = command else { continue };
            let fault = |cause: String| Err(config.fault(&["toolchains", name, key], cause));
            let mut placeholders = words
                .iter()
                .filter_map(|word| word.strip_prefix('{')?.strip_suffix('}'));
            if words.is_empty() {
                return fault("the command is empty".to_owned());
            } else if self.interpreter.is_none() && words.iter().any(|word| word == "{interpreter}")
            {
                return fault("{interpreter} needs the key `interpreter`".to_owned());
            } else if let Some(unknown) = placeholders.find(|name| !known.contains(name)) {
                return fault(format!(
                    "there is no placeholder {{{unknown}}} here; choose from: {}",
                    known.join(", ")
                ));
            }
        }
        if self.sanitizers.iter().any(|words| words.is_empty()) {
            return Err(config.fault(&["toolchains", name, "sanitizers"], "a command is empty"));
        }
        if let Some(cause) = self.spreading_fault().filter(|_| self.node_count() > 1) {
            return Err(config.fault(&["toolchains", name, "nodes"], cause));
        }
        match &self.suite {
            Some(suite)
                if !config
                    .problems
                    .values()
                    .any(|problem| problem.suites().contains_key(suite)) =>
            {
                Err(config.fault(
                    &["toolchains", name, "suite"],
                    format_args!("no problem has a suite `{suite}`"),
                ))
            }
            _ => Ok(()),
        }
    }
}
