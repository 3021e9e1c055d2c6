//! Reads the students in a plain list, a Canvas gradebook, or a Moodle list or worksheet.

use super::{Identity, fold};
use crate::support::error::{Error, Result};
use crate::support::sheet::{Row, Sheet, squeezed};
use crate::support::text::quote;

const MAX_STUDENTS: usize = 20_000;
/// Rows of Canvas's gradebook that are not students.
const NOT_STUDENTS: [&str; 3] = ["pointspossible", "studenttest", "teststudent"];
const FIRST_NAMES: [&str; 9] = [
    "firstname",
    "firstnames",
    "givenname",
    "givennames",
    "forename",
    "forenames",
    "first",
    "vorname",
    "prénom",
];
const LAST_NAMES: [&str; 7] = [
    "lastname",
    "surname",
    "surnames",
    "familyname",
    "last",
    "nachname",
    "nom",
];

/// Everyone in `sheet`, with their lines.
pub fn read(sheet: &Sheet) -> Result<Vec<(usize, Identity)>> {
    // A title above the heading may say `Name` too, so the row with the most known titles is taken.
    let headings =
        (sheet.rows.iter().enumerate()).filter_map(|(index, row)| Some((index, Columns::of(row)?)));
    let Some((index, columns)) = headings.rev().max_by_key(|(_, columns)| columns.count()) else {
        let cause =
            "expected a heading with a column called name, and if you like one called email";
        return Err(Error::at_line(&sheet.path, 1, cause));
    };
    let (heading, rows) = (&sheet.rows[index], &sheet.rows[index + 1..]);
    if rows.is_empty() {
        let cause = "there is nobody under its heading";
        return Err(Error::at_line(&sheet.path, heading.line, cause));
    } else if rows.len() > MAX_STUDENTS {
        return Err(Error::in_file(
            &sheet.path,
            format_args!("a roster may list at most {MAX_STUDENTS} students"),
        ));
    }
    sheet.check_widths(index)?;
    let mut listed = Vec::new();
    for row in rows.iter().filter(|row| row.cells != heading.cells) {
        let is_shifted = |&at: &usize| {
            !row.cell(at).is_empty()
                && !row.cell(at).contains('@')
                && row.cell(at + 1).contains('@')
        };
        if let Some(column) = columns.email.filter(is_shifted) {
            let cause = format!(
                "{} is not an email address; if it is part of the name, put the name in quotation marks",
                quote(row.cell(column))
            );
            return Err(Error::at_line(&sheet.path, row.line, cause));
        }
        let who = columns.identity(row);
        // Such as `---` under the heading.
        let is_rule = who.name.bytes().all(|byte| byte.is_ascii_punctuation())
            && who.email.is_none()
            && who.lms_id().is_none();
        if !is_rule && !NOT_STUDENTS.contains(&&*squeezed(&who.name)) {
            listed.push((row.line, who));
        }
    }
    Ok(listed)
}

enum Name {
    Whole(usize),
    Parts {
        first: usize,
        last: usize,
    },
    /// A column called `Name` beside one with a part. It holds the other part, or the whole name.
    WithFirst {
        name: usize,
        first: usize,
    },
    WithLast {
        name: usize,
        last: usize,
    },
}

struct Columns {
    name: Name,
    email: Option<usize>,
    canvas_id: Option<usize>,
    moodle_id: Option<usize>,
}

impl Columns {
    fn of(heading: &Row) -> Option<Self> {
        let find = |titles: &[&str]| heading.titled(titles);
        let whole = find(&["fullname"]);
        let plain = find(&["studentname", "name", "student"]);
        let name = match (whole, plain, find(&FIRST_NAMES), find(&LAST_NAMES)) {
            (Some(name), ..) => Name::Whole(name),
            (_, Some(name), Some(first), None) => Name::WithFirst { name, first },
            (_, Some(name), None, Some(last)) => Name::WithLast { name, last },
            (_, Some(name), ..) => Name::Whole(name),
            (_, None, first, last) => Name::Parts {
                first: first?,
                last: last?,
            },
        };
        // Only in Canvas's own layout is `ID` sure to be Canvas's.
        let in_canvas = || {
            find(&["student", "lastname"])
                .and(find(&["section"]))
                .and(find(&["id"]))
        };
        Some(Self {
            name,
            email: find(&["email", "emailaddress", "mail", "emailadresse", "courriel"]),
            canvas_id: find(&["canvasid"]).or_else(in_canvas),
            moodle_id: find(&["moodleid"]).or(find(&["grade"]).and(find(&["identifier"]))),
        })
    }

    fn count(&self) -> usize {
        let others = [self.email, self.canvas_id, self.moodle_id];
        others.iter().flatten().count() + usize::from(!matches!(self.name, Name::Whole(_)))
    }

    fn identity(&self, row: &Row) -> Identity {
        let cell = |column: Option<usize>| {
            Some(row.cell(column?).to_owned()).filter(|cell| !cell.is_empty())
        };
        let words = |column| {
            Vec::from_iter(
                fold(row.cell(column))
                    .split([' ', '\u{a0}', ','])
                    .map(String::from),
            )
        };
        let holds = |name, part| {
            let (name, part) = (words(name), words(part));
            name.len() > part.len() && part.iter().all(|word| name.contains(word))
        };
        let parts = match self.name {
            Name::Whole(name) => vec![name],
            Name::WithFirst { name, first: part } | Name::WithLast { name, last: part }
                if holds(name, part) =>
            {
                vec![name]
            }
            Name::Parts { first, last }
            | Name::WithFirst { name: last, first }
            | Name::WithLast { name: first, last } => vec![first, last],
        };
        let name = parts
            .iter()
            .flat_map(|&column| row.cell(column).split_whitespace());
        Identity {
            email: cell(self.email),
            canvas_id: cell(self.canvas_id),
            // As in `Participant 4006831` or `Teilnehmer/in4006831`.
            moodle_id: cell(self.moodle_id).and_then(|id| {
                let number = id.rsplit(|letter: char| !letter.is_ascii_digit()).next();
                number
                    .filter(|number| !number.is_empty())
                    .map(str::to_owned)
            }),
            ..Identity::named(&Vec::from_iter(name).join(" "))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::feed_damaged_files;

    fn names(text: &str) -> Result<String> {
        let listed = read(&Sheet::parse("r.csv".as_ref(), text.as_bytes())?)?;
        Ok(Vec::from_iter(listed.into_iter().map(|(_, who)| who.name)).join("|"))
    }

    #[test]
    fn a_name_keeps_all_its_parts() {
        for sheet in [
            "Name,Surname,Email\nAna Maria,de Sá,a@x",
            "Surname;Name\nde Sá;Ana Maria",
            "Name,First name\nde Sá,Ana Maria",
            "Name;Vorname;E-Mail-Adresse\nde Sá;Ana Maria;a@x",
            "Name,Last\u{a0}name\nAna Maria de Sá,de Sá",
            "Name,First,Last\nAna Maria de Sá,Ana,Sá",
            "name\n-----\nAna Maria de Sá\n```",
            "Student,Name\n4711,Ana Maria de Sá",
            "Name:,Lab 1\nname,email\nAna Maria de Sá,a@x,,\nname,email",
        ] {
            assert_eq!(names(sheet).unwrap(), "Ana Maria de Sá", "{sheet}");
        }
        assert_eq!(names("Name,Surname\nLi,Li").unwrap(), "Li Li");
    }

    #[test]
    fn a_name_that_is_split_at_its_comma_is_refused() {
        for sheet in [
            "name\nLi\nNg, Zoë",
            "name,email\nLi,l@x\nNg, Zoë,z@x",
            "name,email,group\nLi,l@x,1\nNg, Zoë,z@x",
        ] {
            let message = names(sheet).unwrap_err().to_string();
            assert!(
                message.starts_with("r.csv:3: ") && message.contains("quotation marks"),
                "{message}"
            );
        }
    }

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
