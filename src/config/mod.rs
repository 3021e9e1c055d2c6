//! judge.toml, typed and validated. A course's file is laid over the embedded defaults.

mod arguments;
mod case;
mod course;
mod grading;
mod ladder;
mod later_toolchains;
mod layers;
mod part;
pub mod placeholders;
mod problem;
mod problem_files;
mod rubric;
mod serve;
mod slurm;
mod toolchain;
mod values;

use std::collections::BTreeMap;
use std::fmt::Display;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub use arguments::{GeneratorPrints, Start};
pub use case::{CORE, CaseKind, CaseSpec, Suite};
pub use course::{CourseSpec, Moment};
pub use grading::{Counts, Exception, Grading, Late};
pub use ladder::{Rung, pick_variant};
pub use part::{BuildTool, Part, ProgramChoice, check_target};
pub use problem::{FieldKind, FieldRule, Problem, REFERENCE, Variant, is_plain_name};
pub use problem_files::{FilePattern, Mention, PROBLEM_FILE, Starter, edit_paths};
pub use rubric::{Rubric, Scale, Scaling, ScalingKind, Speed, Target};
pub use serve::LeaderboardSpec;
pub use slurm::SlurmSpec;
pub use toolchain::{GpuUse, Toolchain, is_mpi_launcher};
pub use values::{Amount, Megabytes, Seconds, Words};

use self::layers::Origin;
use crate::runner::{Process, Resources};
use crate::support::error::{Error, Result};

pub const FILE_NAME: &str = "judge.toml";
pub const DEFAULT_SECRET_FILE: &str = "secret";
pub const DEFAULT_SUITE: &str = "quick";
const MAX_STACK_MB: u64 = 4096;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    pub clock: Clock,
    secret_file: PathBuf,
    pub limits: Limits,
    pub build_limits: Limits,
    pub patience: Patience,
    pub sandbox: SandboxSpec,
    pub toolchains: BTreeMap<String, Toolchain>,
    pub problems: BTreeMap<String, Problem>,
    #[serde(default)]
    pub course: CourseSpec,
    #[serde(default)]
    pub teams: BTreeMap<String, Vec<String>>,
    #[serde(default)]
    grading: BTreeMap<String, Grading>,
    #[serde(default)]
    pub slurm: SlurmSpec,
    #[serde(default)]
    pub serve: serve::ServeSpec,
    #[serde(skip)]
    origin: Origin,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Clock {
    /// The judge's own, from the first opening of an input to the `Result:` line
    Judged,
    /// The program's own `Time:` line, which it can fake
    Reported,
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Limits {
    pub time_limit: Seconds,
    pub memory_mb: Megabytes,
    /// For each thread.
    pub stack_mb: Megabytes,
    pub output_mb: Megabytes,
    pub disk_mb: Megabytes,
    pub processes: NonZeroU32,
    /// Stands for a key that a later release adds, in the test that such a key re-runs nobody.
    #[cfg(test)]
    #[serde(default = "std::process::id")]
    pub added_later: u32,
}

impl Limits {
    /// A process under these limits, with no command yet.
    pub fn process(&self) -> Process {
        Process {
            time_limit: self.time_limit.0,
            output_limit: self.output_mb.bytes(),
            resources: Some(Resources {
                memory: self.memory_mb.bytes(),
                stack: self.stack_mb.bytes(),
                disk: self.disk_mb.bytes(),
                processes: self.processes.get() as usize,
            }),
            ..Process::default()
        }
    }
}

/// Shortens the time limit on cases that the reference finishes quickly.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Patience {
    pub times_reference: NonZeroU32,
    pub at_least: Seconds,
    /// What all of a program's runs on a suite may take beyond `times_reference`.
    pub overtime: Option<Seconds>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SandboxSpec {
    pub readable: Vec<PathBuf>,
}

impl Config {
    /// Reads `chosen`, or else ./judge.toml if there is one, over the defaults.
    pub fn load(chosen: Option<&Path>) -> Result<Self> {
        let file = chosen.or_else(|| Some(Path::new(FILE_NAME)).filter(|path| path.exists()));
        Self::read(file)
    }

    /// The settings that hold without a course's file.
    pub fn defaults() -> Result<Self> {
        Self::read(None)
    }

    fn read(file: Option<&Path>) -> Result<Self> {
        let (mut config, origin): (Self, Origin) = layers::read(file)?;
        config.origin = origin;
        for toolchain in config.toolchains.values_mut() {
            toolchain.course_folder = config.origin.folder.clone().unwrap_or_else(|| "/".into());
        }
        for (name, problem) in &mut config.problems {
            problem.complete(name);
        }
        for (name, limits) in [
            ("limits", config.limits),
            ("build_limits", config.build_limits),
        ] {
            if limits.stack_mb.bytes() > MAX_STACK_MB << 20 {
                let cause =
                    format!("every thread reserves this much, so it may be at most {MAX_STACK_MB}");
                return Err(config.fault(&[name, "stack_mb"], cause));
            }
        }
        for (name, toolchain) in &config.toolchains {
            toolchain.validate(name, &config)?;
        }
        for problem in config.problems.values() {
            problem.validate(&config)?;
        }
        config.validate_teams()?;
        config.validate_grading()?;
        Ok(config)
    }

    /// The absolute folder of the course's file, which its relative paths start from.
    pub fn folder(&self) -> Option<&Path> {
        self.origin.folder.as_deref()
    }

    /// The course's file, by an absolute path.
    pub fn file(&self) -> Option<PathBuf> {
        Some(self.folder()?.join(self.origin.file.file_name()?))
    }

    /// The keys that the course sets itself, with those of its problems' folders.
    pub fn written(&self) -> Result<toml::Table> {
        let written = self.origin.written.clone();
        written.ok_or_else(|| Error::in_file(&self.origin.file, "a number is above 2^63 - 1"))
    }

    /// A path from the course's file, which starts at the course's folder.
    pub fn resolve(&self, path: impl AsRef<Path>) -> PathBuf {
        self.folder().unwrap_or(Path::new("")).join(path)
    }

    /// `None` without a course's judge.toml.
    pub fn secret_file(&self) -> Option<PathBuf> {
        self.folder().map(|folder| folder.join(&self.secret_file))
    }

    pub fn names_own_secret_file(&self) -> bool {
        self.secret_file != Path::new(DEFAULT_SECRET_FILE)
    }

    /// Whether the course's file sets this key itself.
    pub fn sets(&self, keys: &[&str]) -> bool {
        self.origin.line_of(keys).is_some()
    }

    /// An error at the line of the course's file that is nearest to `keys`.
    pub fn fault(&self, keys: &[&str], cause: impl Display) -> Error {
        self.origin.fault(keys, cause)
    }

    pub fn problem(&self, name: &str) -> Result<(&str, &Problem)> {
        pick("problem", name, &self.problems)
    }

    pub fn toolchain(&self, name: &str) -> Result<(&str, &Toolchain)> {
        pick("toolchain", name, &self.toolchains)
    }
}

/// The entry called `name` in any letter case, or an error that lists the choices.
pub fn pick<'a, T>(
    what: &str,
    name: &str,
    choices: &'a BTreeMap<String, T>,
) -> Result<(&'a str, &'a T)> {
    let found = choices.get_key_value(&name.to_lowercase());
    found
        .map(|(name, entry)| (name.as_str(), entry))
        .ok_or_else(|| {
            let names = Vec::from_iter(choices.keys().map(String::as_str)).join(", ");
            Error::input(format_args!(
                "there is no {what} `{name}`; choose from: {names}"
            ))
        })
}
