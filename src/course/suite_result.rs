//! What the judge found for one submission on one suite.

use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::round::Round;
use super::submission::{Queue, Submission};
use crate::config::Config;
use crate::judge::{Entry, Fingerprint, Report, rank};

/// It is safe to show to its author.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SuiteResult {
    pub suite: String,
    /// The label of the hidden draw; `None` for public cases.
    pub draw: Option<String>,
    pub fingerprint: Fingerprint,
    /// The toolchain's build and run commands.
    pub commands: Vec<String>,
    pub judged_at: Timestamp,
    pub passed_checks: bool,
    /// The machine, the cases, and the times of the problem's variants on them.
    pub landmarks: Arc<Report>,
    /// With its speedups over the landmarks. Only a `Gradebook` gives it a rank.
    pub entry: Entry,
}

impl SuiteResult {
    /// The round that it was judged in. A ranked submission has public cases only where the course
    /// had no secret, and those were the final ones.
    pub fn round(&self, config: &Config, submission: &Submission) -> Round {
        match (submission.queue, self.draw.as_deref()) {
            (Queue::Practice, _) => Round::PLAIN_PRACTICE,
            (Queue::Ranked, None) => Round::for_grades(config, &submission.problem),
            (Queue::Ranked, Some("")) => Round::Leaderboard,
            (Queue::Ranked, Some(label)) => Round::Final(label.to_owned()),
        }
    }

    /// The suite's name, after that of the part.
    pub fn title(&self) -> String {
        match &self.entry.part {
            Some(part) => format!("{part}, {}", self.suite),
            None => self.suite.clone(),
        }
    }

    pub fn describe_cases(&self) -> String {
        match self.draw.as_deref() {
            None => "public cases".to_owned(),
            Some("") => "the running leaderboard's hidden cases".to_owned(),
            Some(label) => format!("the hidden cases of draw `{label}`"),
        }
    }

    /// What `podium judge` would print: the submission among the built-in variants.
    pub fn report(&self) -> Report {
        let mut report = Report::clone(&self.landmarks);
        report.entries.push(self.entry.clone());
        rank(&mut report.entries, report.clock);
        report
    }
}

/// Variants whose times the store has, and which need not be timed again.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct KnownLandmarks {
    /// The cases' fingerprint.
    pub cases: String,
    pub hardware: String,
    pub variants: Vec<String>,
}
