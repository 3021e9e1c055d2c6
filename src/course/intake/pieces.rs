//! A download's entries, sorted by whose they are and which attempt they belong to.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::download::Entry;
use crate::course::{Identity, Unmatched};

/// One of a student's submissions to the LMS.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Attempt {
    pub at: Option<Timestamp>,
    /// The LMS says so, and gives no time.
    pub is_late: bool,
    /// Tells it from the student's other attempts. Empty where a download holds only one.
    pub name: String,
}

pub struct Piece {
    pub entry: Entry,
    /// The entry's name as the student gave it; empty for the student's own folder.
    pub file: String,
    /// Canvas's number for the upload, which rises with time.
    pub attachment: Option<u64>,
}

/// One student's attempts, oldest first.
pub type Attempts = BTreeMap<Attempt, Vec<Piece>>;

#[derive(Default)]
pub struct Sorted {
    pub students: BTreeMap<Identity, Attempts>,
    pub unmatched: Vec<Unmatched>,
    pub warnings: Vec<String>,
}

impl Piece {
    pub fn new(entry: &Entry, file: &str) -> Self {
        Self {
            entry: entry.clone(),
            file: file.to_owned(),
            attachment: None,
        }
    }
}

impl Sorted {
    pub fn add(&mut self, who: Identity, attempt: Attempt, part: Piece) {
        let attempts = self.students.entry(who).or_default();
        attempts.entry(attempt).or_default().push(part);
    }

    pub fn leave_out(&mut self, path: &str, reason: impl ToString) {
        self.unmatched.push(Unmatched {
            path: path.to_owned(),
            reason: reason.to_string(),
        });
    }
}

pub fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}
