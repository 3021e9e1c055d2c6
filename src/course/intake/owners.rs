//! Finds the stored student whom a name in a download means.

use std::collections::HashMap;

use crate::course::student::ambiguous;
use crate::course::{Identity, Store, Student, fold};
use crate::programs::hand_in::Refusable;
use crate::support::error::Result;

pub struct Owners<'a> {
    store: &'a Store,
    intake: i64,
    /// How many people in the download have each folded name.
    names: HashMap<String, usize>,
    /// By student, how the download names them.
    found: HashMap<i64, Identity>,
    pub warnings: Vec<String>,
    /// Two names that turned out to mean one student.
    pub clash: Option<[Identity; 2]>,
}

impl<'a> Owners<'a> {
    pub fn new<'b>(store: &'a Store, intake: i64, all: impl Iterator<Item = &'b Identity>) -> Self {
        let mut names = HashMap::new();
        all.for_each(|who| *names.entry(fold(&who.name)).or_default() += 1);
        Self {
            store,
            intake,
            names,
            found: HashMap::new(),
            warnings: Vec::new(),
            clash: None,
        }
    }

    /// The stored student, or `None` for a new one. The inner error says why podium cannot tell.
    pub fn look_up(&mut self, who: &Identity) -> Result<Refusable<Option<Student>>> {
        let mut found = self.store.students_with_id(who)?;
        if found.is_empty() {
            found = self.store.students_with_name(who)?;
            let has_id = who.lms_id().is_some() || who.email.is_some();
            // Among namesakes, a name is not enough. The id keeps their work apart all the same.
            if has_id && !found.is_empty() && found.len() + self.names[&fold(&who.name)] > 2 {
                found.retain(|known| has_account(known, who));
                if found.len() != 1 {
                    self.warnings.push(format!(
                        "{} is stored as a new student, because podium cannot tell which known student of that name is meant",
                        who.label()
                    ));
                    found.clear();
                }
            }
        }
        Ok(match found.len() {
            0 | 1 => Ok(found.pop()),
            _ => Err(ambiguous(&who.name, &found).to_string()),
        })
    }

    /// Stores `who`, as the `known` student or a new one.
    pub fn keep(&mut self, who: &Identity, known: Option<&Student>) -> Result<Student> {
        let student = self.store.keep_student(who, known)?;
        if let Some(known) = known.filter(|known| known.identity != student.identity) {
            self.store.note_added_ids(self.intake, known)?;
        }
        if let Some(other) = self.found.insert(student.id, who.clone()) {
            self.clash = Some([other, who.clone()]);
        }
        Ok(student)
    }

    pub fn has(&self, student: i64) -> bool {
        self.found.contains_key(&student)
    }
}

/// Whether `known` is called like the account of `who`, or has an email that starts with it.
fn has_account(known: &Student, who: &Identity) -> bool {
    let account = who.account.as_deref().map(fold);
    (known.identity.aliases()).any(|alias| alias.split('@').next() == account.as_deref())
}
