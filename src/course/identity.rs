//! The names and ids by which downloads and rosters refer to a person.

use serde::Serialize;
use unicode_normalization::UnicodeNormalization;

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
    /// The username in Blackboard or ILIAS, the user id in Brightspace, or the student id in Gradescope.
    pub account: Option<String>,
}

impl Identity {
    pub fn named(name: &str) -> Self {
        Self {
            name: name.trim().nfc().collect(),
            ..Self::default()
        }
    }

    pub fn lms_id(&self) -> Option<&str> {
        let ids = [&self.canvas_id, &self.moodle_id, &self.account];
        ids.into_iter().find_map(Option::as_deref)
    }

    /// Everything by which judge.toml or a command may mean this student, folded.
    pub fn aliases(&self) -> impl Iterator<Item = String> {
        let others = [&self.email, &self.canvas_id, &self.moodle_id, &self.account];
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

/// A person's or group's name as it is in the names of Moodle's downloads.
pub fn as_moodle_writes(name: &str) -> String {
    let is_deleted = |letter: char| letter.is_control() || "&<>\"`|':\\/".contains(letter);
    let name: String = name
        .replace(is_deleted, "")
        .replace('_', " ")
        .nfc()
        .collect();
    Vec::from_iter(name.split_whitespace()).join(" ")
}
