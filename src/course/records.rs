//! What the store keeps, as plain data.

use std::fmt;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

use crate::judge::{Entry, Report, rank};

/// Who someone is, as far as a download or a roster says.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Identity {
    /// From Canvas, the sortable name squeezed together, as in `lovelaceada`.
    pub name: String,
    pub email: Option<String>,
    /// The `ID` column of Canvas's gradebook.
    pub canvas_id: Option<String>,
    /// The participant number in Moodle's grading worksheet. Each assignment has its own.
    pub moodle_id: Option<String>,
}

impl Identity {
    pub fn named(name: &str) -> Self {
        Self {
            name: name.trim().nfc().collect(),
            ..Self::default()
        }
    }

    pub fn lms_id(&self) -> Option<&str> {
        self.canvas_id.as_deref().or(self.moodle_id.as_deref())
    }

    /// Everything by which judge.toml or a command may mean this student, folded.
    pub fn aliases(&self) -> impl Iterator<Item = String> {
        let others = [&self.email, &self.canvas_id, &self.moodle_id];
        let all = [&self.name].into_iter().chain(others.into_iter().flatten());
        all.map(|alias| fold(alias))
    }

    /// Tells namesakes apart.
    pub fn label(&self) -> String {
        match self.lms_id() {
            Some(id) if id != self.name => format!("{} ({id})", self.name),
            _ => self.name.clone(),
        }
    }
}

/// Equal for names that differ only in letter case, outer blanks or how accents are encoded.
pub fn fold(name: &str) -> String {
    match name.trim().to_lowercase() {
        plain if plain.is_ascii() => plain,
        other => other.nfc().collect(),
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Student {
    /// Negative for a team member whom only judge.toml knows.
    pub id: i64,
    #[serde(flatten)]
    pub identity: Identity,
    /// Random, unique and lasting, as in `brisk-otter-42`.
    pub pseudonym: String,
    /// On the roster, and so in every gradebook, even with no submission.
    pub enrolled: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Queue {
    /// Counts for grades and leaderboards.
    #[default]
    Ranked,
    Practice,
}

impl fmt::Display for Queue {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(out)
    }
}

/// One hand-in. `Store::source` has its files.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Submission {
    /// Rises with each one stored. The store sets it, and `name` and `source_hash`.
    pub id: i64,
    pub problem: String,
    pub student: i64,
    pub queue: Queue,
    /// Of its file or folder.
    pub name: String,
    pub source_hash: String,
    /// `None` if no toolchain recognises its files.
    pub toolchain: Option<String>,
    /// Where it came from, for staff.
    pub origin: String,
    /// Downloads do not say.
    pub submitted_at: Option<Timestamp>,
    pub marked_late: bool,
    /// Why its files were not taken. It is then never run, and not graded.
    pub refusal: Option<String>,
}

/// What the judge found for one submission on one suite. It is safe to show to its author.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SuiteResult {
    pub suite: String,
    /// The label of the hidden draw; `None` for public cases.
    pub draw: Option<String>,
    /// Equal for outcomes on the same cases under the same limits.
    pub setup: String,
    /// Equal for outcomes built and run in the same way.
    pub recipe: String,
    /// The toolchain's build and run commands.
    pub commands: Vec<String>,
    pub judged_at: Timestamp,
    pub passed_checks: bool,
    /// The machine, the cases, and the built-in variants on them.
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

/// Something in a download that belongs to no student, or was left out of a submission.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Unmatched {
    pub path: String,
    pub reason: String,
}
