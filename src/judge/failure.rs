//! Why a contestant is not accepted.

use super::results::Verdict;
use crate::programs::BuildFailure;

#[derive(Debug, Clone)]
pub struct Failure {
    pub verdict: Verdict,
    pub cause: String,
    /// What the program or its compiler printed.
    pub output: String,
}

impl Failure {
    pub fn new(verdict: Verdict, cause: impl ToString) -> Self {
        Self {
            verdict,
            cause: cause.to_string(),
            output: String::new(),
        }
    }

    /// The cause, with the line of output that says most.
    pub fn summary(&self) -> String {
        let lines = || {
            self.output
                .lines()
                .filter(|line| line.contains(char::is_alphabetic))
        };
        let is_error = |line: &&str| {
            ["error", "fatal"]
                .iter()
                .any(|word| line.to_lowercase().contains(word))
        };
        match lines().find(is_error).or(lines().next()) {
            Some(line) => format!("{} ({})", self.cause, line.trim()),
            None => self.cause.clone(),
        }
    }
}

impl From<BuildFailure> for Failure {
    fn from(failure: BuildFailure) -> Self {
        match failure {
            BuildFailure::Rejected { cause, output } | BuildFailure::TimedOut { cause, output } => {
                Self {
                    verdict: Verdict::CompileError,
                    cause,
                    output,
                }
            }
            BuildFailure::Skipped(cause) => Self::new(Verdict::Skipped, cause),
            BuildFailure::Failed(error) => Self::new(Verdict::JudgeError, error),
        }
    }
}
