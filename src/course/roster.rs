//! Who may use the online judge.

use std::collections::HashMap;
use std::path::Path;

use super::{Identity, Store, Student, open_store};
use crate::config::Config;
use crate::support::error::{Error, Result};
use crate::support::sheet::{Row, Sheet};
use crate::support::text::quote;

const MAX_NAME_BYTES: usize = 200;
const MAX_STUDENTS: usize = 20_000;
/// Rows of Canvas's gradebook that are not students.
const NOT_STUDENTS: [&str; 3] = ["points possible", "student, test", "test student"];

pub struct Roster(Store);

pub struct Member {
    pub student: Student,
    pub staff: bool,
    pub has_token: bool,
}

/// A token, on the one occasion when it can be seen.
pub type Issued = (Student, String);

impl Roster {
    pub fn open(config: &Config) -> Result<Self> {
        open_store(config).map(Self)
    }

    /// Nothing changes unless `hand_over` succeeds, so no token is lost on its way out.
    pub fn add(
        &self,
        who: &Identity,
        staff: bool,
        hand_over: impl FnOnce(&str) -> Result<()>,
    ) -> Result<()> {
        self.0.atomically(|| {
            self.refuse_namesake(who)?;
            let student = self.identify(who)?;
            let token = self.0.issue_token( student.id, staff)?.ok_or_else(|| {
                let name = quote(&who.name);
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
        let listed = read(&Sheet::read(path)?)?;
        self.0.atomically(|| {
            let (mut issued, mut lines) = (Vec::new(), HashMap::new());
            for (line, who) in &listed {
                let student = self
                    .identify(who)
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

    /// An email must not hand one student's submissions to another of the same name.
    fn refuse_namesake(&self, who: &Identity) -> Result<()> {
        let is_namesake = |known: &Student| {
            let Identity { name, email, .. } = &known.identity;
            who.email.is_some() && email.is_none() && name.eq_ignore_ascii_case(&who.name)
        };
        for known in self.0.students()?.into_iter().filter(is_namesake) {
            if self.0.has_submitted_online(known.id)? {
                return Err(Error::input(
                    "someone of that name has submitted and has no email; leave out --email if it is them, \
                     or give the namesake another name",
                ));
            }
        }
        Ok(())
    }

    fn identify(&self, who: &Identity) -> Result<Student> {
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
            None => self.0.identify(who),
        }
    }
}

/// Everyone in a plain list, a Canvas gradebook, or a Moodle list or worksheet, with their lines.
fn read(sheet: &Sheet) -> Result<Vec<(usize, Identity)>> {
    let headed = sheet
        .rows
        .iter()
        .enumerate()
        .find_map(|(index, row)| Some((index, Columns::of(row)?)));
    let Some((heading, columns)) = headed else {
        let cause =
            "expected a heading with a column called name, and if you like one called email";
        return Err(Error::at_line(&sheet.path, 1, cause));
    };
    let rows = &sheet.rows[heading + 1..];
    if rows.is_empty() {
        let line = sheet.rows[heading].line;
        return Err(Error::at_line(
            &sheet.path,
            line,
            "there is nobody under its heading",
        ));
    } else if rows.len() > MAX_STUDENTS {
        return Err(Error::in_file(
            &sheet.path,
            format_args!("a roster may list at most {MAX_STUDENTS} students"),
        ));
    }
    let is_student = |(_, who): &(usize, Identity)| {
        !NOT_STUDENTS.contains(&who.name.to_lowercase().as_str()) && *who != Identity::default()
    };
    Ok(rows
        .iter()
        .map(|row| (row.line, columns.identity(row)))
        .filter(is_student)
        .collect())
}

struct Columns {
    /// The whole name, or its first and last part.
    name: Vec<usize>,
    email: Option<usize>,
    canvas_id: Option<usize>,
    moodle_id: Option<usize>,
}

impl Columns {
    fn of(heading: &Row) -> Option<Self> {
        let find = |titles: &[&str]| {
            let squeezed = |cell: &String| {
                cell.to_lowercase()
                    .replace(|letter: char| !letter.is_alphanumeric(), "")
            };
            heading
                .cells
                .iter()
                .position(|cell| titles.contains(&squeezed(cell).as_str()))
        };
        let parts = || {
            Some(vec![
                find(&["firstname", "givenname"])?,
                find(&["lastname", "surname", "familyname"])?,
            ])
        };
        let whole = find(&["name", "fullname", "student", "studentname"]);
        // Only in Canvas's own layout is `ID` sure to be Canvas's.
        let in_canvas = || {
            find(&["student", "lastname"])
                .and(find(&["section"]))
                .and(find(&["id"]))
        };
        Some(Self {
            name: whole.map(|column| vec![column]).or_else(parts)?,
            email: find(&["email", "emailaddress", "mail"]),
            canvas_id: find(&["canvasid"]).or_else(in_canvas),
            moodle_id: find(&["moodleid"]).or(find(&["grade"]).and(find(&["identifier"]))),
        })
    }

    fn identity(&self, row: &Row) -> Identity {
        let cell = |column: Option<usize>| {
            Some(row.cell(column?).to_owned()).filter(|cell| !cell.is_empty())
        };
        let words = self
            .name
            .iter()
            .flat_map(|&column| row.cell(column).split_whitespace());
        Identity {
            email: cell(self.email),
            canvas_id: cell(self.canvas_id),
            // As in `Participant 4006831`.
            moodle_id: cell(self.moodle_id)
                .and_then(|id| id.split_whitespace().last().map(str::to_owned)),
            ..Identity::named(&Vec::from_iter(words).join(" "))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::feed_damaged_files;

    #[test]
    fn a_damaged_roster_is_read_or_refused_with_a_line() {
        let utf16 = "\u{feff}First name\tSurname\r\nZo\u{eb}\tNg\r\n".encode_utf16();
        let seeds: [&[u8]; 4] = [
            b"sep=;\r\nE-mail;Name\r\nz@example.edu;Zo\xeb Ng\r\n;\r\na@example.edu;A\r\n",
            b"\xef\xbb\xbfStudent,ID,Section\n Points Possible,,\n\"Ng, Z\",41,A\n\"B, A\",9,A",
            b"Identifier,Full name,Grade\nParticipant 52,Z Ng,\nParticipant 53,A B,1",
            &Vec::from_iter(utf16.flat_map(u16::to_le_bytes)),
        ];
        feed_damaged_files(&seeds, 1000, |path| {
            let listed = read(&Sheet::read(path)?)?;
            assert!(listed.is_sorted_by_key(|(line, _)| line));
            assert!(listed.iter().all(|(_, who)| *who != Identity::default()));
            Ok(())
        });
    }
}
