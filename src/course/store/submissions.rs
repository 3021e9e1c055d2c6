//! Submissions and their files.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use jiff::Timestamp;
use rusqlite::{Params, Row};

use super::Store;
use super::results::{json, parse};
use crate::course::{Queue, Submission, Unmatched};
use crate::judge::OwnCase;
use crate::programs::Source;
use crate::support::error::{Error, Result};

impl Store {
    /// Stores `draft` with its files, and returns it with its id, name and hash.
    pub fn submit(&self, draft: Submission, source: &Source) -> Result<Submission> {
        let mut new = Submission {
            name: source.name.clone(),
            source_hash: source.hash().key(),
            ..draft
        };
        self.atomically(|| {
            self.keep_files(source)?;
            self.execute(
                "INSERT INTO submissions (problem, student, queue, name, source_hash, toolchain, origin,
                    submitted_at, marked_late, refusal, read_under) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 2)",
                (
                    &new.problem,
                    new.student,
                    new.queue.to_string(),
                    &new.name,
                    &new.source_hash,
                    &new.toolchain,
                    &new.origin,
                    new.submitted_at.map(Timestamp::as_millisecond),
                    new.marked_late,
                    &new.refusal,
                ),
            )?;
            new.id = self.connection.last_insert_rowid();
            Ok(new)
        })
    }

    fn keep_files(&self, source: &Source) -> Result<()> {
        let hash = source.hash().key();
        source.files.iter().try_for_each(|(path, contents)| {
            let add = "INSERT OR IGNORE INTO files VALUES (?, ?, ?)";
            self.execute(add, (&hash, path.as_os_str().as_encoded_bytes(), contents))
        })
    }

    /// Notes what an upload held that is not judged.
    pub fn set_left_out(&self, id: i64, sentences: &[String]) -> Result<()> {
        self.execute(
            "UPDATE submissions SET left_out = ? WHERE id = ?",
            (json(&sentences)?, id),
        )
    }

    pub fn left_out(&self, id: i64) -> Result<Vec<String>> {
        let query = "SELECT left_out FROM submissions WHERE id = ? AND left_out IS NOT NULL";
        Ok(self
            .row(query, [id], |row| parse(row, 0))?
            .unwrap_or_default())
    }

    pub fn set_baseline(&self, id: i64, earlier: i64) -> Result<()> {
        self.execute(
            "UPDATE submissions SET baseline = ? WHERE id = ?",
            (earlier, id),
        )
    }

    /// The earlier submission that this one is timed against.
    pub fn baseline(&self, id: i64) -> Result<Option<Submission>> {
        let query = "SELECT baseline FROM submissions WHERE id = ? AND baseline IS NOT NULL";
        let earlier = self.row(query, [id], |row| row.get(0))?;
        earlier.map_or(Ok(None), |earlier| self.submission(earlier))
    }

    pub fn set_own_case(&self, id: i64, case: &OwnCase) -> Result<()> {
        let inputs = Source::from_files(case.inputs.clone());
        self.keep_files(&inputs)?;
        let values = (id, json(&case.arguments)?, inputs.hash().key());
        self.execute("INSERT INTO own_cases VALUES (?, ?, ?)", values)
    }

    /// The arguments of a submission that runs on the student's own case.
    pub fn own_arguments(&self, id: i64) -> Result<Option<Vec<String>>> {
        let query = "SELECT arguments FROM own_cases WHERE submission = ?";
        self.row(query, [id], |row| parse(row, 0))
    }

    pub fn own_case(&self, id: i64) -> Result<Option<OwnCase>> {
        let Some(arguments) = self.own_arguments(id)? else {
            return Ok(None);
        };
        let query = "SELECT CAST(path AS TEXT), contents FROM files JOIN own_cases ON source_hash = inputs_hash WHERE submission = ?";
        let inputs = self.rows(query, [id], |row| <(String, Vec<u8>)>::try_from(row))?;
        Ok(Some(OwnCase {
            arguments,
            inputs: inputs.into_iter().collect(),
        }))
    }

    /// Gives a refused submission its files, or another reason for refusing them.
    pub fn lift_refusal(&self, id: i64, refusal: Option<&str>, source: &Source) -> Result<()> {
        self.keep_files(source)?;
        let update = "UPDATE submissions SET name = ?, source_hash = ?, refusal = ?, read_under = 2 WHERE id = ?";
        self.execute(update, (&source.name, source.hash().key(), refusal, id))
    }

    /// Whether a submission's files were read by the rules of schema 1.
    pub fn was_read_under_schema_1(&self, id: i64) -> Result<bool> {
        let found = self.row(
            "SELECT 1 FROM submissions WHERE id = ? AND read_under = 1",
            [id],
            |_| Ok(()),
        );
        Ok(found?.is_some())
    }

    /// The ranked submissions of one student, or of everyone, that are not set aside. Oldest first,
    /// except that a copy for another toolchain stands beside its original.
    pub fn ranked_submissions(
        &self,
        problem: &str,
        student: Option<i64>,
    ) -> Result<Vec<Submission>> {
        self.ranked_submissions_of(problem, student.as_ref().map(std::slice::from_ref))
    }

    /// `ranked_submissions` of several students.
    pub fn ranked_submissions_of(
        &self,
        problem: &str,
        students: Option<&[i64]>,
    ) -> Result<Vec<Submission>> {
        let query = format!(
            "SELECT *, coalesce(copy_of, id) AS original FROM submissions WHERE {}
             AND problem = ? AND +queue = 'ranked' AND set_aside_by IS NULL ORDER BY original, precedence, id",
            by_any_of(students)
        );
        let mut found = self.rows(&query, [problem], |row| {
            Ok((row.get::<_, i64>("original")?, read(row)?))
        })?;
        for family in found.chunk_by_mut(|a, b| a.0 == b.0) {
            let ids = Vec::from_iter(family.iter().map(|(_, submission)| submission.id));
            for (_, own) in family {
                own.copies = ids.iter().copied().filter(|&id| id != own.id).collect();
            }
        }
        Ok(found.into_iter().map(|(_, own)| own).collect())
    }

    /// Up to `count` with an id below `before`, newest first. An empty `problem` stands for all.
    pub fn newest_submissions(
        &self,
        students: Option<&[i64]>,
        problem: &str,
        before: i64,
        count: u32,
    ) -> Result<Vec<Submission>> {
        let query = format!(
            "SELECT * FROM submissions WHERE {} AND ? IN ('', problem) AND id < ? AND set_aside_by IS NULL ORDER BY id DESC LIMIT ?",
            by_any_of(students)
        );
        self.rows(&query, (problem, before, count), read)
    }

    pub fn has_submitted_online(&self, student: i64) -> Result<bool> {
        Ok(!self
            .submissions_where("student = ? AND origin = 'online'", [student])?
            .is_empty())
    }

    pub fn source_of(&self, submission: i64) -> Result<Source> {
        let missing = || Error::failure(format_args!("the store has no submission {submission}"));
        self.source(&self.submission(submission)?.ok_or_else(missing)?)
    }

    pub fn submission(&self, id: i64) -> Result<Option<Submission>> {
        Ok(self.submissions_where("id = ?", [id])?.pop())
    }

    /// Oldest first. `condition` is SQL on the table `submissions`.
    fn submissions_where(&self, condition: &str, values: impl Params) -> Result<Vec<Submission>> {
        let query = format!("SELECT * FROM submissions WHERE {condition} ORDER BY id");
        self.rows(&query, values, read)
    }

    pub fn source(&self, submission: &Submission) -> Result<Source> {
        let query = "SELECT path, contents FROM files WHERE source_hash = ?";
        let files = self.rows(query, [&submission.source_hash], |row| {
            Ok((OsString::from_vec(row.get(0)?).into(), row.get(1)?))
        })?;
        let source = Source {
            name: submission.name.clone(),
            files: files.into_iter().collect(),
        };
        if source.hash().key() != submission.source_hash {
            return Err(Error::failure(format_args!(
                "{}: the files of submission {} are damaged",
                self.path.display(),
                submission.id
            )));
        }
        Ok(source)
    }

    /// A submission's files, but empty where they are longer than `max_bytes`. Nothing is checked.
    pub fn short_files(&self, of: &Submission, max_bytes: u32) -> Result<Vec<(PathBuf, Vec<u8>)>> {
        let query = "SELECT path, iif(length(contents) > ?, x'', contents) FROM files WHERE source_hash = ?";
        self.rows(query, (max_bytes, &of.source_hash), |row| {
            Ok((OsString::from_vec(row.get(0)?).into(), row.get(1)?))
        })
    }

    /// Replaces the list that an earlier reading of `download` made.
    pub fn set_unmatched(&self, problem: &str, download: &str, list: &[Unmatched]) -> Result<()> {
        self.atomically(|| {
            let forget = "DELETE FROM unmatched WHERE problem = ? AND download = ?";
            self.execute(forget, (problem, download))?;
            list.iter().try_for_each(|item| {
                let add = "INSERT INTO unmatched VALUES (?, ?, ?, ?, NULL)";
                self.execute(add, (problem, download, &item.path, &item.reason))
            })
        })
    }

    pub fn unmatched(&self, problem: &str) -> Result<Vec<Unmatched>> {
        let query = "SELECT path, reason FROM unmatched WHERE problem = ? AND set_aside_by IS NULL ORDER BY path";
        self.rows(query, [problem], |row| {
            let (path, reason) = row.try_into()?;
            Ok(Unmatched { path, reason })
        })
    }
}

/// A condition on the column `student`. `None` is everyone.
pub(super) fn by_any_of(students: Option<&[i64]>) -> String {
    students.map_or("true".to_owned(), |ids| {
        let ids = Vec::from_iter(ids.iter().map(i64::to_string));
        format!("student IN ({})", ids.join(", "))
    })
}

/// Columns are taken by position, which is much faster for thousands of rows.
fn read(row: &Row) -> rusqlite::Result<Submission> {
    let submitted_at: Option<i64> = row.get(8)?;
    Ok(Submission {
        id: row.get(0)?,
        problem: row.get(1)?,
        student: row.get(2)?,
        queue: match row.get_ref(3)?.as_str()? {
            "practice" => Queue::Practice,
            _ => Queue::Ranked,
        },
        name: row.get(4)?,
        source_hash: row.get(5)?,
        toolchain: row.get(6)?,
        origin: row.get(7)?,
        submitted_at: submitted_at.and_then(|at| Timestamp::from_millisecond(at).ok()),
        marked_late: row.get(9)?,
        refusal: row.get(10)?,
        copies: Vec::new(),
    })
}
