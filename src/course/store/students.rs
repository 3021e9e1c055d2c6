//! Students, and telling whether two mentions are the same one.

use rusqlite::Row;

use super::Store;
use crate::course::identity::Identity;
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

impl Store {
    /// The student who is meant, added if new. An LMS id or email decides; failing that the name
    /// does, unless the student of that name has another such id.
    pub fn identify(&self, who: &Identity) -> Result<Student> {
        self.atomically(|| {
            let ids = (&who.email, &who.canvas_id, &who.moodle_id);
            let values = (ids.0, ids.1, ids.2, &who.name);
            // A Moodle number alone proves nothing: a group may have a participant's.
            let mut found = self.rows(
                "SELECT * FROM students WHERE canvas_id = ?2 OR (moodle_id = ?3 AND name = ?4)
                 OR (?1 IS NOT NULL AND email = ?1 COLLATE NOCASE)",
                values,
                read,
            )?;
            if found.is_empty() {
                found = self.rows(
                    "SELECT * FROM students WHERE (name = ?4 COLLATE NOCASE OR email = ?4 COLLATE NOCASE
                     OR canvas_id = ?4 OR moodle_id = ?4)
                     AND (?1 IS NULL OR email IS NULL) AND (?2 IS NULL OR canvas_id IS NULL)
                     AND (?3 IS NULL OR moodle_id IS NULL)",
                    values,
                    read,
                )?;
            }
            let id = match &found[..] {
                [] => self.add_student(&who.name)?,
                [known] => known.id,
                several => return Err(ambiguous(&who.name, several)),
            };
            self.execute(
                "UPDATE students SET email = coalesce(email, ?), canvas_id = coalesce(canvas_id, ?),
                 moodle_id = coalesce(moodle_id, ?) WHERE id = ?",
                (ids.0, ids.1, ids.2, id),
            )?;
            self.student(id)
        })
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
        self.rows("SELECT * FROM students ORDER BY id", [], read)
    }

    /// Those who are enrolled, or have handed in something for `problem`.
    pub fn students_of(&self, problem: &str) -> Result<Vec<Student>> {
        self.rows(
            "SELECT * FROM students WHERE enrolled OR EXISTS (SELECT 1 FROM submissions
             WHERE student = students.id AND problem = ?) ORDER BY id",
            [problem],
            read,
        )
    }
}

fn read(row: &Row) -> rusqlite::Result<Student> {
    Ok(Student {
        id: row.get("id")?,
        identity: Identity {
            name: row.get("name")?,
            email: row.get("email")?,
            canvas_id: row.get("canvas_id")?,
            moodle_id: row.get("moodle_id")?,
        },
        pseudonym: row.get("pseudonym")?,
        enrolled: row.get("enrolled")?,
    })
}
