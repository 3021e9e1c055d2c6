//! What students hand in, as the store keeps it.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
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
    /// The name of its file or folder.
    pub name: String,
    pub source_hash: String,
    /// `None` if no toolchain recognises its files.
    pub toolchain: Option<String>,
    /// Where it came from, for staff.
    pub origin: String,
    /// `None` if it came in a download that does not say when.
    pub submitted_at: Option<Timestamp>,
    pub marked_late: bool,
    /// Why its files were not taken. It is then never run, and not graded.
    pub refusal: Option<String>,
    /// The same hand-in, as it is stored for other toolchains. Only `ranked_submissions` fills this in.
    #[serde(skip)]
    pub copies: Vec<i64>,
}

impl Submission {
    /// The `origin` of what came through the online judge.
    pub const ONLINE: &str = "online";

    pub fn is_upload(&self) -> bool {
        self.origin == Self::ONLINE
    }
}

/// Something in a download that belongs to no student, or was left out of a submission.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Unmatched {
    pub path: String,
    pub reason: String,
}

/// A download that was read into the store, or a student whom staff removed.
#[derive(Debug, Clone, PartialEq)]
pub struct IntakeStep {
    pub id: i64,
    /// The name of the download, or of the student.
    pub subject: String,
    pub is_removal: bool,
    /// `None` for a download that an older podium read.
    pub made_at: Option<Timestamp>,
    /// Since when its submissions are set aside. `None` while they count.
    pub set_aside_at: Option<Timestamp>,
    /// How many submissions the download added, or the removal holds.
    pub submissions: u32,
}
