//! A starter is a right program, so it earns points for correctness. Staff should know who handed one in.

use super::{Store, Student, Submission};
use crate::config::Config;
use crate::programs::Starters;
use crate::support::error::Result;
use crate::support::text::one_line;

/// A longer file is no starter, and is not loaded.
const MAX_STARTER_BYTES: u32 = 256 << 10;

/// Names the students whose submission that counts is the starter.
pub fn warning<'a>(
    store: &Store,
    config: &Config,
    problem: &str,
    counted: impl Iterator<Item = (&'a Student, &'a Option<Submission>)>,
) -> Result<Option<String>> {
    let (starters, mut names) = (Starters::of(config, problem), Vec::new());
    for (student, submission) in counted {
        let Some(submission) = submission else {
            continue;
        };
        let files = store.short_files(submission, MAX_STARTER_BYTES)?;
        if starters.are_all(files.iter().map(|(path, bytes)| (path, bytes))) {
            names.push(one_line(&student.identity.label()));
        }
    }
    Ok((!names.is_empty()).then(|| {
        format!(
            "the code of these students is the unchanged starter, and is graded like any other: {}",
            names.join(", ")
        )
    }))
}
