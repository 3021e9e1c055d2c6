//! Students, and telling whether two mentions are the same one.

use rusqlite::Row;

use super::Store;
use crate::course::identity::{Identity, as_moodle_writes, fold};
use crate::course::student::{Student, ambiguous};
use crate::support::error::{Error, Result};

const ADJECTIVES: [&str; 24] = [
    "amber", "bold", "brave", "bright", "brisk", "calm", "clever", "coral", "eager", "fleet",
    "gentle", "golden", "jolly", "keen", "lively", "lucky", "merry", "nimble", "quiet", "rapid",
    "silver", "steady", "swift", "vivid",
];
const ANIMALS: [&str; 24] = [
    "badger", "bison", "crane", "dolphin", "falcon", "finch", "fox", "gecko", "hare", "heron",
    "ibex", "jaguar", "koala", "lemur", "lynx", "marten", "orca", "otter", "owl", "panda",
    "puffin", "raven", "seal", "tiger",
];

/// A condition on `students`: only an intake brought them here, and all of it is set aside.
const IS_SET_ASIDE: &str = "(NOT enrolled AND id NOT IN (SELECT student FROM tokens)
    AND coalesce((SELECT min(set_aside_by IS NOT NULL) FROM submissions WHERE student = students.id), 0))";

impl Store {
    /// The student who is meant, added if new. An LMS id or email decides; failing that the name
    /// does, unless the student of that name has another such id.
    pub fn identify(&self, who: &Identity) -> Result<Student> {
        self.atomically(|| {
            let mut found = self.students_with_id(who)?;
            if found.is_empty() {
                found = self.students_with_name(who)?;
            }
            match &found[..] {
                [] | [_] => self.keep_student(who, found.first()),
                several => Err(ambiguous(&who.name, several)),
            }
        })
    }

    /// Those who have `who`'s email or one of their ids.
    pub fn students_with_id(&self, who: &Identity) -> Result<Vec<Student>> {
        let found: Vec<(Student, Option<bool>)> = self.rows(
            "SELECT *, canvas_id = ?2 OR account = ?4 OR email = ?1 COLLATE NOCASE AS is_certain
             FROM students WHERE is_certain OR moodle_id = ?3",
            (&who.email, &who.canvas_id, &who.moodle_id, &who.account),
            |row| Ok((read(row)?, row.get("is_certain")?)),
        )?;
        // A Moodle number alone proves nothing: a group may have a participant's.
        let is_meant = |(known, is_certain): &(Student, Option<bool>)| {
            *is_certain == Some(true)
                || as_moodle_writes(&known.identity.name) == as_moodle_writes(&who.name)
        };
        Ok(found
            .into_iter()
            .filter(is_meant)
            .map(|(known, _)| known)
            .collect())
    }

    /// Those whom `who`'s name or account may mean, and who have no other email or id than `who`.
    pub fn students_with_name(&self, who: &Identity) -> Result<Vec<Student>> {
        // SQLite knows the letter case of ASCII alone, so other names are compared here.
        let query = format!(
            "SELECT *, {IS_SET_ASIDE} AS is_set_aside FROM students
             WHERE (name COLLATE NOCASE IN (?4, ?5) OR email COLLATE NOCASE IN (?4, ?5)
                OR ?4 IN (canvas_id, moodle_id) OR account = ?4 COLLATE NOCASE OR (?6 AND length(name) = length(?4)))
             AND (?1 IS NULL OR email IS NULL) AND (?2 IS NULL OR canvas_id IS NULL)
             AND (?3 IS NULL OR moodle_id IS NULL) AND (?5 IS NULL OR account IS NULL)"
        );
        let Identity {
            name,
            email,
            canvas_id,
            moodle_id,
            account,
        } = who;
        let values = (email, canvas_id, moodle_id, name, account, !name.is_ascii());
        let mut found: Vec<(Student, bool)> = self.rows(&query, values, |row| {
            Ok((read(row)?, row.get("is_set_aside")?))
        })?;
        let wanted = Vec::from_iter(account.iter().chain([name]).map(|text| fold(text)));
        found.retain(|(known, _)| known.identity.aliases().any(|own| wanted.contains(&own)));
        if email.is_some() || who.lms_id().is_some() {
            // A student must not become the member of staff who has the same name.
            let staff = self.staff()?;
            found.retain(|(known, _)| {
                !staff.contains(&known.id) || fold(&known.identity.name) != fold(name)
            });
        }
        if found.iter().any(|(_, is_set_aside)| !is_set_aside) {
            found.retain(|(_, is_set_aside)| !is_set_aside);
        }
        Ok(found.into_iter().map(|(student, _)| student).collect())
    }

    /// Gives the `known` student the email and ids that they lack, or adds `who` as a new student.
    pub fn keep_student(&self, who: &Identity, known: Option<&Student>) -> Result<Student> {
        let id = known.map_or_else(|| self.add_student(&who.name), |known| Ok(known.id))?;
        // A download that was misread may have paired the Canvas id with a wrong name.
        let update = format!(
            "UPDATE students SET email = coalesce(email, ?1), canvas_id = coalesce(canvas_id, ?2),
             moodle_id = coalesce(moodle_id, ?3), account = coalesce(account, ?5),
             name = iif(canvas_id = ?2 AND {IS_SET_ASIDE}, ?4, name) WHERE id = ?6"
        );
        let Identity {
            name,
            email,
            canvas_id,
            moodle_id,
            account,
        } = who;
        self.execute(&update, (email, canvas_id, moodle_id, name, account, id))?;
        self.student(id)
    }

    fn add_student(&self, name: &str) -> Result<i64> {
        loop {
            let dice = self.row("SELECT random()", [], |row| row.get::<_, i64>(0))?;
            let [a, b, c, d, ..] = dice.unwrap_or_default().to_le_bytes().map(usize::from);
            let pseudonym = format!(
                "{}-{}-{}",
                ADJECTIVES[a % ADJECTIVES.len()],
                ANIMALS[b % ANIMALS.len()],
                100 + (c << 8 | d) % 900
            );
            let add = "INSERT INTO students (name, pseudonym) VALUES (?, ?)
                       ON CONFLICT DO NOTHING RETURNING id";
            if let Some(id) = self.row(add, (name, pseudonym), |row| row.get(0))? {
                return Ok(id);
            }
        }
    }

    pub fn set_enrolled(&self, student: i64, enrolled: bool) -> Result<()> {
        let update = "UPDATE students SET enrolled = ? WHERE id = ?";
        self.execute(update, (enrolled, student))
    }

    pub fn student(&self, id: i64) -> Result<Student> {
        self.row("SELECT * FROM students WHERE id = ?", [id], read)?
            .ok_or_else(|| Error::failure(format_args!("the store has no student {id}")))
    }

    pub fn students(&self) -> Result<Vec<Student>> {
        let query = format!("SELECT * FROM students WHERE NOT {IS_SET_ASIDE} ORDER BY id");
        self.rows(&query, [], read)
    }

    /// Those who are enrolled, or have a ranked submission for `problem`.
    pub fn graded_on(&self, problem: &str) -> Result<Vec<Student>> {
        self.rows(
            "SELECT * FROM students WHERE enrolled OR EXISTS (SELECT 1 FROM submissions
             WHERE student = students.id AND problem = ? AND +queue = 'ranked' AND set_aside_by IS NULL) ORDER BY id",
            [problem],
            read,
        )
    }

    /// Those who are enrolled, or have handed in something for `problem`.
    pub fn students_of(&self, problem: &str) -> Result<Vec<Student>> {
        self.rows(
            "SELECT * FROM students WHERE enrolled OR EXISTS (SELECT 1 FROM submissions
             WHERE student = students.id AND problem = ? AND set_aside_by IS NULL) ORDER BY id",
            [problem],
            read,
        )
    }
}

/// Columns are taken by position, which is much faster for a whole class.
fn read(row: &Row) -> rusqlite::Result<Student> {
    Ok(Student {
        id: row.get(0)?,
        identity: Identity {
            name: row.get(1)?,
            email: row.get(2)?,
            canvas_id: row.get(3)?,
            moodle_id: row.get(4)?,
            account: row.get(7)?,
        },
        pseudonym: row.get(5)?,
        enrolled: row.get(6)?,
    })
}
