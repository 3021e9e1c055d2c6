//! A student of the course, how to find one by what staff type, and how to tell namesakes apart.

use std::collections::HashMap;

use serde::Serialize;

use super::identity::{Identity, fold};
use crate::support::error::{Error, Result};
use crate::support::text::{one_line, quote};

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
    /// The one of `students` whom a name, email, LMS id, pseudonym or label means.
    pub fn find<'a>(students: impl IntoIterator<Item = &'a Self>, who: &str) -> Result<&'a Self> {
        let students = Vec::from_iter(students);
        Self::look_up(students.iter().copied(), who)?.ok_or_else(|| {
            let hint = Self::suggestion(students, who);
            let who = quote(who);
            Error::input(format_args!(
                "no student has the name, email or id {who}{hint}"
            ))
        })
    }

    /// Like `find`, but it is no error if `who` means nobody.
    pub fn look_up<'a>(
        students: impl IntoIterator<Item = &'a Self>,
        who: &str,
    ) -> Result<Option<&'a Self>> {
        let wanted = fold(who);
        let is_meant = |student: &&Self| student.answers_to(&wanted);
        let mut found = Vec::from_iter(students.into_iter().filter(is_meant));
        if found.iter().any(|student| student.identity.name == who) {
            found.retain(|student| student.identity.name == who);
        }
        match found[..] {
            [] | [_] => Ok(found.pop()),
            _ => Err(ambiguous(who, found)),
        }
    }

    fn answers_to(&self, folded: &str) -> bool {
        let is_label = || (self.handles()).any(|handle| fold(&self.named_with(handle)) == folded);
        self.handles().any(|handle| handle == folded)
            || self.identity.aliases().any(|alias| alias == folded)
            || folded.ends_with(')') && is_label()
    }

    /// Every folded text by which `look_up` finds this student, apart from labels.
    pub fn spellings(&self) -> impl Iterator<Item = String> {
        self.identity
            .aliases()
            .chain(self.handles().map(str::to_owned))
    }

    /// Ends a message about `who` with the student whose name, email or id is spelled most like it.
    pub fn suggestion<'a>(students: impl IntoIterator<Item = &'a Self>, who: &str) -> String {
        let wanted = fold(who);
        let spellings = students.into_iter().flat_map(|student| {
            let handles = student.identity.email.as_deref().into_iter();
            let handles = handles.chain(student.identity.lms_id());
            let name = student.identity.name.clone();
            let labelled = handles.map(|handle| (handle, student.named_with(handle)));
            [(&*student.identity.name, name)]
                .into_iter()
                .chain(labelled)
        });
        let scored = spellings.map(|(text, shown)| (likeness(&fold(text), &wanted), shown));
        let nearest = scored.max_by(|a, b| a.0.total_cmp(&b.0));
        let nearest = nearest.filter(|(likeness, _)| *likeness > 0.0);
        nearest.map_or(String::new(), |(_, shown)| {
            format!("; the nearest is `{}`", one_line(&shown))
        })
    }

    /// What staff can type instead of the name.
    fn handles(&self) -> impl Iterator<Item = &str> {
        let pseudonym = Some(self.pseudonym.as_str()).filter(|name| !name.is_empty());
        let email = self.identity.email.as_deref();
        [self.identity.lms_id(), email, pseudonym]
            .into_iter()
            .flatten()
    }

    fn named_with(&self, handle: &str) -> String {
        format!("{} ({handle})", self.identity.name)
    }
}

/// 1 for equal texts, and 0 for texts with nothing in common.
pub fn likeness(one: &str, other: &str) -> f64 {
    strsim::normalized_damerau_levenshtein(one, other)
}

/// Gives each of some students a name for lists and messages that none of the others has.
#[derive(Default)]
pub struct Labels {
    /// How many students have each folded name.
    names: HashMap<String, usize>,
    /// Moodle's numbers repeat between assignments.
    handles: HashMap<String, usize>,
}

impl Labels {
    pub fn among<'a>(students: impl IntoIterator<Item = &'a Student>) -> Self {
        let mut labels = Self::default();
        for student in students {
            let name = fold(&student.identity.name);
            *labels.names.entry(name).or_default() += 1;
            for handle in student.handles() {
                *labels.handles.entry(fold(handle)).or_default() += 1;
            }
        }
        labels
    }

    /// The name, with the LMS id if there is one. A namesake has an email or pseudonym in its place.
    pub fn of(&self, student: &Student) -> String {
        match self.handle(student).filter(|_| self.has_namesake(student)) {
            Some(handle) => student.named_with(handle),
            None => student.identity.label(),
        }
    }

    pub fn has_namesake(&self, student: &Student) -> bool {
        self.names.get(&fold(&student.identity.name)) > Some(&1)
    }

    fn handle<'a>(&self, student: &'a Student) -> Option<&'a str> {
        (student.handles()).find(|handle| self.handles.get(&fold(handle)) <= Some(&1))
    }
}

pub fn ambiguous<'a>(who: &str, students: impl IntoIterator<Item = &'a Student>) -> Error {
    let students = Vec::from_iter(students);
    let labels = Labels::among(students.iter().copied());
    let names = Vec::from_iter(students.iter().map(|student| labels.of(student)));
    let handles = Vec::from_iter(students.iter().filter_map(|student| labels.handle(student)));
    Error::input(one_line(&format!(
        "{} could be {}; write `{}` instead",
        quote(who),
        names.join(" or "),
        handles.join("` or `")
    )))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded(500))]

        #[test]
        fn every_label_is_unique_and_finds_its_student(
            class in proptest::collection::vec(("Zoë Ng|ZOË NG|Zoe\u{308} Ng|Li", any::<bool>(), proptest::option::of("[12]")), 1..7)
        ) {
            let student = |(id, (name, has_email, moodle_id)): (i64, (String, bool, _))| Student {
                id,
                identity: Identity { email: has_email.then(|| format!("s{id}@x")), moodle_id, ..Identity::named(&name) },
                pseudonym: format!("calm-owl-{id}"),
                enrolled: true,
            };
            let class = Vec::from_iter((0..).zip(class).map(student));
            let labels = Labels::among(&class);
            for student in &class {
                prop_assert_eq!(Student::find(&class, &labels.of(student)).unwrap().id, student.id);
            }
        }
    }
}
