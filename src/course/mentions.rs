//! Whom the names in judge.toml mean, and what is wrong with a name that means nobody.

use std::collections::{HashMap, HashSet};

use super::student::likeness;
use super::{Identity, Student, fold};
use crate::support::error::{Error, Result};
use crate::support::text::{one_line, quote};

/// About one slip in four letters.
const LIKELY_SLIP: f64 = 0.75;

/// The people whom judge.toml may name for one problem.
pub struct Directory<'a> {
    /// Everyone in the store.
    known: &'a [Student],
    /// The ids of the staff among them.
    staff: &'a HashSet<i64>,
    /// Those who are graded on this problem.
    pub class: Vec<Student>,
    /// The places in `class` of those who have each spelling. Every page of the online judge looks
    /// up every team's members.
    index: HashMap<String, Vec<usize>>,
}

impl<'a> Directory<'a> {
    pub fn new(known: &'a [Student], staff: &'a HashSet<i64>, class: Vec<Student>) -> Self {
        let mut directory = Self {
            known,
            staff,
            class: Vec::new(),
            index: HashMap::new(),
        };
        class
            .into_iter()
            .for_each(|student| directory.push(student));
        directory
    }

    fn push(&mut self, student: Student) {
        for spelling in student.spellings() {
            let places = self.index.entry(spelling).or_default();
            places.push(self.class.len());
            places.dedup();
        }
        self.class.push(student);
    }

    /// Those of the class who have this name, email, id or pseudonym.
    pub fn spelled(&self, folded: &str) -> impl Iterator<Item = &Student> + use<'_, 'a> {
        let places = self.index.get(folded).into_iter().flatten();
        places.map(|&place| &self.class[place])
    }

    /// The student whom `who` means. `None` is someone who has handed in nothing, in a course with
    /// no roster to check the name against. `beside` are the other names of the same table.
    pub fn find(&self, who: &str, beside: &HashSet<String>) -> Result<Option<&Student>> {
        // A label, as in `Ada (1004)`, is not in the index.
        let found = match who.trim_end().ends_with(')') {
            true => Student::look_up(&self.class, who),
            false => Student::look_up(self.spelled(&fold(who)), who),
        };
        if let Some(student) = found? {
            return Ok(Some(student));
        }
        let (name, known) = (quote(who), Student::look_up(self.known, who));
        if matches!(known, Ok(Some(person)) if self.staff.contains(&person.id)) {
            return Err(Error::input(format_args!(
                "{name} is on the staff, and staff are not graded"
            )));
        } else if self.roster_would_have(who) {
            let hint = Student::suggestion(&self.class, who);
            return Err(Error::input(format_args!(
                "no student on the roster has the name, email or id {name}{hint}"
            )));
        }
        let is_new = matches!(known, Ok(None));
        match self.mistyped(who, beside).filter(|_| is_new) {
            Some(meant) => Err(Error::input(format_args!(
                "no student has the name or email {name}; the nearest is `{}`. If these are two \
                 people, list the class with `podium roster import`",
                one_line(&meant.identity.name)
            ))),
            None => Ok(None),
        }
    }

    /// A roster of names alone says nothing about the LMS ids of a download.
    fn roster_would_have(&self, who: &str) -> bool {
        let has_id = |student: &Student| student.identity.lms_id().is_some();
        let is_id = is_number(who) && self.class.iter().any(has_id);
        let mut roster = self.class.iter().filter(|student| student.enrolled);
        roster.any(|student| !is_id || has_id(student))
    }

    /// A student who is spelled almost like `who`, and whom the table does not name otherwise.
    /// Classmates' numbers and logins often differ in one digit, so that is no sign of a slip.
    fn mistyped(&self, who: &str, beside: &HashSet<String>) -> Option<&Student> {
        // The domain is the same for everyone, so it would make all emails look alike.
        let personal = |text: &str| text.split('@').next().unwrap_or_default().to_owned();
        let digits = |text: &str| String::from_iter(text.matches(char::is_numeric));
        let wanted = personal(&fold(who));
        let is_near = |alias: &str| {
            digits(alias) == digits(&wanted) && likeness(alias, &wanted) >= LIKELY_SLIP
        };
        self.class.iter().find(|student| {
            let aliases = || student.identity.aliases();
            !aliases().any(|alias| beside.contains(&alias))
                && aliases().any(|alias| is_near(&personal(&alias)))
        })
    }

    /// Adds a team member whom only judge.toml knows.
    pub fn add(&mut self, who: &str) -> Student {
        let mut identity = Identity::named(who);
        let any_has = |id: fn(&Identity) -> bool| self.class.iter().any(|s| id(&s.identity));
        let number = is_number(who).then(|| fold(who));
        if who.contains('@') {
            identity.email = Some(who.to_owned());
        } else if any_has(|other| other.canvas_id.is_some()) {
            identity.canvas_id = number;
        } else if any_has(|other| other.moodle_id.is_some()) {
            identity.moodle_id = number;
        }
        let student = Student {
            id: -1 - self.class.len() as i64,
            identity,
            ..Student::default()
        };
        self.push(student.clone());
        student
    }
}

fn is_number(text: &str) -> bool {
    text.trim().bytes().all(|byte| byte.is_ascii_digit())
}
