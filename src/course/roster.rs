//! Who may use the online judge.

use std::collections::HashMap;
use std::path::Path;

use super::student::ambiguous;
use super::{Identity, Labels, Store, Student, fold, open_store, roster_sheet};
use crate::config::Config;
use crate::support::error::{Error, Result};
use crate::support::sheet::Sheet;
use crate::support::text::quote;

const MAX_NAME_BYTES: usize = 200;

pub struct Roster(Store);

pub struct Member {
    pub student: Student,
    pub staff: bool,
    pub has_token: bool,
}

/// A token, on the one occasion when it can be seen.
pub type Issued = (Student, String);

/// The stored students, by their folded names.
type ByName = HashMap<String, Vec<Student>>;

impl Roster {
    pub fn open(config: &Config) -> Result<Self> {
        open_store(config).map(Self)
    }

    /// For writes that must happen together with a change of the roster.
    pub fn store(&self) -> &Store {
        &self.0
    }

    /// Nothing changes unless `hand_over` succeeds, so no token is lost on its way out.
    pub fn add(
        &self,
        who: &Identity,
        staff: bool,
        hand_over: impl FnOnce(&str) -> Result<()>,
    ) -> Result<()> {
        self.0.atomically(|| {
            let mut known = self.by_name()?;
            self.refuse_namesake(who, &known)?;
            let student = self.identify(who, &mut known)?;
            let token = self.0.issue_token(student.id, staff)?.ok_or_else(|| {
                let name = quote(&student.identity.name);
                Error::input(format_args!(
                    "{name} has a token already; revoke it first, or give a namesake another name or email"
                ))
            })?;
            self.0.set_enrolled(student.id, !staff)?;
            hand_over(&token)
        })
    }

    /// Enrols everyone in a sheet who is new, and gives them tokens. Returns how many were known,
    /// whose tokens stay as they are: a revoked one stays revoked.
    pub fn import(
        &self,
        path: &Path,
        hand_over: impl FnOnce(&[Issued]) -> Result<()>,
    ) -> Result<usize> {
        let listed = roster_sheet::read(&Sheet::read(path)?)?;
        self.0.atomically(|| {
            let (mut issued, mut lines) = (Vec::new(), HashMap::new());
            let mut known = self.by_name()?;
            for (line, who) in &listed {
                let student = self
                    .identify(who, &mut known)
                    .map_err(|cause| Error::at_line(path, line, cause))?;
                if let Some(first) = lines.insert(student.id, line) {
                    let cause = format!(
                        "this is the student of line {first} again; namesakes need an email each"
                    );
                    return Err(Error::at_line(path, line, cause));
                }
                if !student.enrolled
                    && let Some(token) = self.0.issue_token(student.id, false)?
                {
                    self.0.set_enrolled(student.id, true)?;
                    issued.push((student, token));
                }
            }
            hand_over(&issued).map(|()| listed.len() - issued.len())
        })
    }

    /// Without `stays_enrolled`, the student is in a gradebook only for problems with a submission.
    pub fn revoke(&self, who: &str, stays_enrolled: bool) -> Result<Student> {
        self.0.atomically(|| {
            let student = Student::find(&self.0.students()?, who)?.clone();
            self.0.revoke_token(student.id)?;
            self.0
                .set_enrolled(student.id, student.enrolled && stays_enrolled)?;
            Ok(student)
        })
    }

    pub fn members(&self) -> Result<Vec<Member>> {
        let accounts = self.0.accounts()?.into_iter();
        let is_staff: HashMap<i64, bool> = accounts
            .map(|account| (account.student.id, account.staff))
            .collect();
        let member = |student: Student| {
            let held = is_staff.get(&student.id).copied();
            (student.enrolled || held.is_some()).then(|| Member {
                student,
                staff: held == Some(true),
                has_token: held.is_some(),
            })
        };
        Ok(self.0.students()?.into_iter().filter_map(member).collect())
    }

    pub fn labels(&self) -> Result<Labels> {
        Ok(Labels::among(&self.0.students()?))
    }

    fn by_name(&self) -> Result<ByName> {
        let mut known = ByName::new();
        for student in self.0.students()? {
            let name = fold(&student.identity.name);
            known.entry(name).or_default().push(student);
        }
        Ok(known)
    }

    /// An email must not hand one student's submissions to another of the same name.
    fn refuse_namesake(&self, who: &Identity, known: &ByName) -> Result<()> {
        let namesakes = known.get(&fold(&who.name)).into_iter().flatten();
        for known in namesakes.filter(|known| who.email.is_some() && known.identity.email.is_none())
        {
            if self.0.has_submitted_online(known.id)? {
                return Err(Error::input(
                    "someone of that name has submitted and has no email; leave out --email if it is them, \
                     or give the namesake another name",
                ));
            }
        }
        Ok(())
    }

    fn identify(&self, who: &Identity, known: &mut ByName) -> Result<Student> {
        let is_odd = |text: &String| {
            text.is_empty() || text.len() > MAX_NAME_BYTES || text.contains(char::is_control)
        };
        match [&who.name]
            .into_iter()
            .chain(&who.email)
            .find(|text| is_odd(text))
        {
            Some(odd) if odd.is_empty() => Err(Error::input("a name or email is empty")),
            Some(odd) => Err(Error::input(format_args!(
                "a name or email is one line of 1 to {MAX_NAME_BYTES} bytes, unlike {}",
                quote(odd)
            ))),
            None => {
                let namesakes = known.entry(fold(&who.name)).or_default();
                let student = self.0.identify(&as_stored(who, namesakes)?)?;
                namesakes.retain(|other| other.id != student.id);
                namesakes.push(student.clone());
                Ok(student)
            }
        }
    }
}

/// `who`, spelled as the store has that person, whatever letter case was typed.
fn as_stored(who: &Identity, namesakes: &[Student]) -> Result<Identity> {
    let email = |identity: &Identity| identity.email.as_deref().map(fold);
    let agrees = |ours: Option<String>, theirs: Option<String>| {
        ours.is_none() || theirs.is_none() || ours == theirs
    };
    let mut possible = Vec::from_iter(namesakes.iter().filter(|Student { identity, .. }| {
        agrees(email(who), email(identity))
            && agrees(who.canvas_id.clone(), identity.canvas_id.clone())
            && agrees(who.moodle_id.clone(), identity.moodle_id.clone())
    }));
    let has_email = |known: &&Student| who.email.is_some() && known.identity.email.is_some();
    if possible.iter().any(has_email) {
        possible.retain(has_email);
    }
    let is_exact = |known: &&Student| known.identity.name == who.name;
    match possible[..] {
        [known] => Ok(Identity {
            name: known.identity.name.clone(),
            email: (who.email.as_ref().and(known.identity.email.clone())).or(who.email.clone()),
            ..who.clone()
        }),
        [_, _, ..] if who.lms_id().is_none() && !possible.iter().any(is_exact) => {
            Err(ambiguous(&who.name, possible))
        }
        _ => Ok(who.clone()),
    }
}
