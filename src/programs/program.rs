//! A built program: a folder, and the command that runs it.

use std::ffi::OsStr;
use std::path::PathBuf;

use super::thread_use::ThreadUse;
use super::tools::Tools;
use crate::config::Toolchain;
use crate::support::error::Error;
use crate::support::text;

const LONGEST_REPORT: u64 = 32 << 20;

#[derive(Debug, Clone)]
pub struct Program {
    /// What the build left. A run can read it, but not change it.
    pub folder: PathBuf,
    /// In `folder`. A toolchain that runs the files through an interpreter needs none.
    pub executable: Option<PathBuf>,
    pub toolchain: Toolchain,
    pub tools: Tools,
    pub thread_use: ThreadUse,
}

impl Program {
    pub fn command(&self, arguments: &[String], ranks: usize, threads: usize) -> Vec<String> {
        let expand = |word: &String| match word.as_str() {
            "{args}" => arguments.to_vec(),
            _ => vec![self.fill_in(word, ranks, threads)],
        };
        self.toolchain
            .run_template()
            .iter()
            .flat_map(expand)
            .collect()
    }

    /// A text file that the build left at the top of `folder`. A link is not followed, because the
    /// build could point it at one of the judge's files.
    pub fn report(&self, name: &OsStr) -> Option<String> {
        let path = self.folder.join(name);
        let is_plain = path.symlink_metadata().ok()?.is_file();
        is_plain.then(|| text::read(&path, LONGEST_REPORT).ok())?
    }

    /// Replaces the placeholders in a word of the toolchain's `run` or `env`.
    pub fn fill_in(&self, word: &str, ranks: usize, threads: usize) -> String {
        self.tools
            .with_interpreter(word)
            .replace("{ranks}", &ranks.to_string())
            .replace("{threads}", &threads.to_string())
            .replace("{folder}", &self.folder.to_string_lossy())
            .replace(
                "{program}",
                &self
                    .executable
                    .clone()
                    .unwrap_or_default()
                    .to_string_lossy(),
            )
    }
}

#[derive(Debug)]
pub enum BuildFailure {
    /// The submission's own fault.
    Rejected {
        cause: String,
        output: String,
    },
    /// The build passed its time limit, which other work on the machine may have caused.
    TimedOut {
        cause: String,
        output: String,
    },
    /// This machine lacks something.
    Skipped(String),
    Failed(Error),
}

impl BuildFailure {
    pub(super) fn rejected(cause: impl Into<String>) -> Self {
        Self::Rejected {
            cause: cause.into(),
            output: String::new(),
        }
    }
}

impl From<Error> for BuildFailure {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}
