//! What an intake found, for staff to look over.

use std::path::PathBuf;

use super::layouts::Layout;
use crate::course::{Student, Submission, Unmatched};

pub struct Reading {
    pub layout: Layout,
    /// The folder of the download that holds the class; empty for its top.
    pub folder: String,
    /// By student, oldest first.
    pub taken: Vec<Taken>,
    pub unmatched: Vec<Unmatched>,
    pub warnings: Vec<String>,
}

/// One version of a student's work.
pub struct Taken {
    pub student: Student,
    /// The name of the attempt or commit, if the download holds several.
    pub attempt: String,
    pub submission: Submission,
    pub files: Vec<PathBuf>,
    pub days_late: u32,
    pub is_starter: bool,
    /// False if the store had it already.
    pub is_new: bool,
}
