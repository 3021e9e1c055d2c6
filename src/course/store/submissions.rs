//! Submissions and their files.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

use jiff::Timestamp;
use rusqlite::{Params, Row};

use super::Store;
use crate::course::{Queue, Submission, Unmatched};
use crate::programs::Source;
use crate::support::error::{Error, Result};

impl Store {
    /// Stores `draft` with its files, and returns it with its id, name and hash.
    pub fn submit(&self, draft: Submission, source: &Source) -> Result<Submission> {
        let mut new = Submission {
            name: source.name.clone(),
            source_hash: source.fingerprint().key(),
            ..draft
        };
        self.atomically(|| {
            for (path, contents) in &source.files {
                let path = path.as_os_str().as_encoded_bytes();
                let add = "INSERT OR IGNORE INTO files VALUES (?, ?, ?)";
                self.execute(add, (&new.source_hash, path, contents))?;
            }
            self.execute(
                "INSERT INTO submissions VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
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

    /// Like `submit`, for a download that may have been read before. Files that the student last
    /// handed in, there or anywhere, stay one submission, with what the download now says of it.
    pub fn submit_if_changed(&self, draft: Submission, source: &Source) -> Result<()> {
        let earlier = self.submissions_where(
            "student = ? AND problem = ? AND queue = 'ranked'",
            (draft.student, &draft.problem),
        )?;
        let hash = source.fingerprint().key();
        let from_there = earlier.iter().rfind(|old| old.origin == draft.origin);
        // A store may hold code as Windows saved it, where `source` has it converted.
        let has_these_files = |old: &Submission| {
            old.source_hash == hash
                || self
                    .source(old)
                    .is_ok_and(|stored| stored.converted().files == source.files)
        };
        let mut candidates = from_there.into_iter().chain(earlier.last());
        match candidates.find(|old| old.refusal == draft.refusal && has_these_files(old)) {
            None => self.submit(draft, source).map(drop),
            Some(old) => self.execute(
                "UPDATE submissions SET toolchain = ?, marked_late = ?,
                 submitted_at = coalesce(submitted_at, ?) WHERE id = ?",
                (
                    &draft.toolchain,
                    draft.marked_late,
                    draft.submitted_at.map(Timestamp::as_millisecond),
                    old.id,
                ),
            ),
        }
    }

    pub fn submission(&self, id: i64) -> Result<Option<Submission>> {
        Ok(self.submissions_where("id = ?", [id])?.pop())
    }

    /// Oldest first. `condition` is SQL on the table `submissions`.
    pub fn submissions_where(
        &self,
        condition: &str,
        values: impl Params,
    ) -> Result<Vec<Submission>> {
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
        if source.fingerprint().key() != submission.source_hash {
            return Err(Error::failure(format_args!(
                "{}: the files of submission {} are damaged",
                self.path.display(),
                submission.id
            )));
        }
        Ok(source)
    }

    /// Replaces what an earlier reading of `download` left over.
    pub fn set_unmatched(&self, problem: &str, download: &str, list: &[Unmatched]) -> Result<()> {
        self.atomically(|| {
            let forget = "DELETE FROM unmatched WHERE problem = ? AND download = ?";
            self.execute(forget, (problem, download))?;
            list.iter().try_for_each(|item| {
                let add = "INSERT INTO unmatched VALUES (?, ?, ?, ?)";
                self.execute(add, (problem, download, &item.path, &item.reason))
            })
        })
    }

    pub fn unmatched(&self, problem: &str) -> Result<Vec<Unmatched>> {
        let query = "SELECT path, reason FROM unmatched WHERE problem = ? ORDER BY path";
        self.rows(query, [problem], |row| {
            let (path, reason) = row.try_into()?;
            Ok(Unmatched { path, reason })
        })
    }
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
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::course::Identity;

    #[test]
    fn files_that_were_stored_unconverted_are_not_handed_in_again() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::at(folder.path().join("podium.db")).unwrap();
        let draft = |origin: &str| Submission {
            student: store.identify(&Identity::named("ada")).unwrap().id,
            origin: origin.to_owned(),
            ..Submission::default()
        };
        let as_saved = |text: &str| Source {
            name: "run".to_owned(),
            files: [("run".into(), text.into())].into(),
        };
        let stored = as_saved("#!/bin/sh\r\nfalse\r\n");
        store.submit(draft("class"), &stored).unwrap();
        store
            .submit(draft("mended"), &as_saved("#!/bin/sh\n"))
            .unwrap();

        for (text, submissions) in [("#!/bin/sh\r\nfalse\r\n", 2), ("#!/bin/sh\r\ntrue\r\n", 3)] {
            store
                .submit_if_changed(draft("class"), &as_saved(text).converted())
                .unwrap();
            assert_eq!(
                store.submissions_where("true", []).unwrap().len(),
                submissions
            );
        }
    }
}
