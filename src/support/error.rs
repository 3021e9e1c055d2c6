//! The failures that end a command, and the exit status of each.

use std::fmt::Display;
use std::io;
use std::path::Path;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    Success = 0,
    Rejected = 1,
    BadInput = 2,
    JudgeFailed = 3,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Bad usage, configuration or input, which the user can fix.
    #[error("{0}")]
    Input(String),
    /// podium failed, or this machine lacks something.
    #[error("{0}")]
    Failure(String),
    /// The program that reads podium's output has exited, as in `podium list | head`.
    #[error("standard output was closed")]
    OutputClosed,
}

impl Error {
    pub fn input(cause: impl Display) -> Self {
        Self::Input(cause.to_string())
    }

    pub fn in_file(path: &Path, cause: impl Display) -> Self {
        Self::Input(format!("{}: {cause}", path.display()))
    }

    pub fn at_line(path: &Path, line: impl Display, cause: impl Display) -> Self {
        Self::Input(format!("{}:{line}: {cause}", path.display()))
    }

    pub fn unreadable(path: &Path, cause: &io::Error) -> Self {
        Self::in_file(path, format_args!("cannot read it: {}", describe(cause)))
    }

    /// A write error at a path that the user chose, which counts as bad input.
    pub fn unwritable(path: &Path, cause: &io::Error) -> Self {
        Self::in_file(path, format_args!("cannot write it: {}", describe(cause)))
    }

    pub fn failure(cause: impl Display) -> Self {
        Self::Failure(cause.to_string())
    }

    pub fn exit(&self) -> Exit {
        match self {
            Self::Input(_) => Exit::BadInput,
            Self::Failure(_) | Self::OutputClosed => Exit::JudgeFailed,
        }
    }
}

/// Turns a library's error into a failure that says what podium was doing.
pub trait Context<T> {
    /// `action` completes the sentence "cannot …".
    fn cannot(self, action: impl Display) -> Result<T>;
}

impl<T, E: Display> Context<T> for std::result::Result<T, E> {
    fn cannot(self, action: impl Display) -> Result<T> {
        self.map_err(|cause| Error::Failure(format!("cannot {action}: {cause}")))
    }
}

/// The system's message without its "(os error 2)".
pub fn describe(error: &io::Error) -> String {
    let message = error.to_string();
    let words = message.split(" (os error").next().unwrap_or_default();
    words.to_owned()
}
