//! Who a student is.

use serde::Serialize;
use unicode_normalization::UnicodeNormalization;

use crate::support::error::{Error, Result};
use crate::support::text::quote;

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
