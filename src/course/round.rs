//! Which draw of cases a submission is judged on.

use serde::{Deserialize, Serialize};

use crate::config::Config;
use crate::judge::Draw;
use crate::support::error::Result;

const FINAL_DRAW: &str = "final";

/// Which cases a job runs, and what its results are for.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Round {
    /// Public cases, with full feedback.
    Practice { sanitize: bool, profile: bool },
    /// The hidden cases of the running leaderboard.
    Leaderboard,
    /// The hidden cases with this label, which grades rest on.
    Final(String),
}

impl Round {
    pub const PLAIN_PRACTICE: Self = Self::Practice {
        sanitize: false,
        profile: false,
    };

    pub fn for_grades(config: &Config, problem: &str) -> Self {
        let label = config.grading(problem).draw.as_deref();
        Self::Final(label.unwrap_or(FINAL_DRAW).to_owned())
    }

    /// Whether it runs the sanitizers, and whether the profiler.
    pub fn diagnostics(&self) -> (bool, bool) {
        match *self {
            Self::Practice { sanitize, profile } => (sanitize, profile),
            _ => (false, false),
        }
    }

    /// As the store spells it.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Practice { .. } => "practice",
            Self::Leaderboard => "leaderboard",
            Self::Final(_) => "final",
        }
    }

    /// Names the draw of hidden cases. Practice has none.
    pub fn label(&self) -> Option<&str> {
        match self {
            Self::Practice { .. } => None,
            Self::Leaderboard => Some(""),
            Self::Final(label) => Some(label),
        }
    }

    pub fn draw(&self, config: &Config) -> Result<Draw> {
        self.label()
            .map_or(Ok(Draw::Public), |label| Draw::of_course(config, label))
    }
}
