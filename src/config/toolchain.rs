//! `[toolchains.NAME]`: how one kind of program is recognised, built and run.

use std::collections::BTreeMap;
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
    /// One of these is a file at the top of the project.
    pub files: Vec<String>,
    /// Some file has one of these extensions.
    pub extensions: Vec<String>,
    /// Each starts a line of some source. Blanks do not count, and `|` separates alternatives.
    pub lines: Vec<String>,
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

impl Toolchain {
    /// The command that runs a program, with its placeholders.
    pub fn run_template(&self) -> Vec<String> {
        let plain = ["{program}", "{args}"].map(String::from);
        self.run.as_deref().unwrap_or(&plain).to_vec()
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
        ];
        const RUN: &[&str] = &["program", "folder", "args", "ranks", "threads"];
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
