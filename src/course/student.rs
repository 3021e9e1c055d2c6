//! A student of the course, and how to find one by what staff type.

use serde::Serialize;

use super::identity::{Identity, fold};
use crate::support::error::{Error, Result};
use crate::support::text::quote;

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Student {
    /// Negative for a team member whom only judge.toml knows.
    pub id: i64,
    #[serde(flatten)]
    pub identity: Identity,
    /// Random, unique and lasting, as in `brisk-otter-427`.
    pub pseudonym: String,
    /// On the roster, and so in every gradebook, even with no submission.
    pub enrolled: bool,
}

impl Student {
    /// The one of `students` whom a name, email, LMS id or pseudonym means.
    pub fn find<'a>(students: impl IntoIterator<Item = &'a Self>, who: &str) -> Result<&'a Self> {
        let wanted = fold(who);
        let mut found = Vec::from_iter(students.into_iter().filter(|student| {
            student.pseudonym == wanted || student.identity.aliases().any(|alias| alias == wanted)
        }));
        if found.iter().any(|student| student.identity.name == who) {
            found.retain(|student| student.identity.name == who);
        }
        match found[..] {
            [] => Err(Error::input(format_args!(
                "no student has the name, email or id {}",
                quote(who)
            ))),
            [student] => Ok(student),
            _ => Err(ambiguous(who, found)),
        }
    }
}

pub fn ambiguous<'a>(who: &str, students: impl IntoIterator<Item = &'a Student>) -> Error {
    let labels = Vec::from_iter(students.into_iter().map(|student| student.identity.label()));
    Error::input(format_args!(
        "{} could be {}; use the id",
        quote(who),
        labels.join(" or ")
    ))
}
