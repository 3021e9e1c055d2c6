//! A starter is a right program, so it earns points for correctness. Staff should know who handed one in.

use std::path::Path;

use super::{Store, Student, Submission};
use crate::config::{Config, Part};
use crate::programs::{Starters, is_source_of_target};
use crate::support::error::Result;
use crate::support::text::one_line;

/// A longer file is no starter, and is not loaded.
const MAX_STARTER_BYTES: u32 = 256 << 10;

/// Names the students whose submission that counts is the starter, wholly or in one of its parts.
pub fn warning<'a>(
    store: &Store,
    config: &Config,
    problem: &str,
    counted: impl Iterator<Item = (&'a Student, &'a Option<Submission>)>,
) -> Result<Option<String>> {
    let (starters, mut names) = (Starters::of(config, problem), Vec::new());
    let parts = config.parts(problem, None);
    for (student, submission) in counted {
        let Some(submission) = submission else {
            continue;
        };
        let files = store.short_files(submission, MAX_STARTER_BYTES)?;
        if starters.are_all(files.iter().map(|(path, bytes)| (path, bytes))) {
            names.push(one_line(&student.identity.label()));
            continue;
        }
        for part in &parts {
            let own = files.iter().filter(|(path, _)| is_named_for(part, path));
            if let Some(name) = part
                .name
                .as_ref()
                .filter(|_| starters.are_all(own.map(|(path, bytes)| (path, bytes))))
            {
                names.push(format!(
                    "{} (part {name})",
                    one_line(&student.identity.label())
                ));
            }
        }
    }
    Ok((!names.is_empty()).then(|| {
        format!(
            "the code of these students is the unchanged starter, and is graded like any other: {}",
            names.join(", ")
        )
    }))
}

/// Whether the settings of `part` point to this file.
fn is_named_for(part: &Part, path: &Path) -> bool {
    let choice = &part.choice;
    let is_in_folder =
        (choice.folder.as_ref()).map(|folder| path.ancestors().any(|own| own.ends_with(folder)));
    let is_listed = (choice.files.as_ref()).map(|patterns| {
        patterns
            .iter()
            .any(|pattern| pattern.matches(&path.to_string_lossy()))
    });
    let is_target = (choice.target.as_ref()).map(|target| is_source_of_target(path, target));
    is_in_folder.or(is_listed).or(is_target).unwrap_or(false)
}
