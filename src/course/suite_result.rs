//! What the judge found for one submission on one suite.

use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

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
