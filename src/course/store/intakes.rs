//! What each intake did, so that staff can undo it. Submissions are set aside, and can be restored.

use std::path::Path;

use jiff::Timestamp;
use rusqlite::Connection;
use rusqlite::types::Value;

use super::Store;
use crate::config::Config;
use crate::course::{IntakeStep, Student, Submission};
use crate::support::error::{Error, Result};

/// The columns of `submissions` that a later intake may change.
const AMENDABLE: &str = "toolchain, submitted_at, marked_late, precedence";
const IDS: [&str; 4] = ["email", "canvas_id", "moodle_id", "account"];

impl Store {
    /// A copy of the course's store in `folder`, or an empty store if the course has none. The
    /// original is neither created nor upgraded.
    pub fn scratch_copy(config: &Config, folder: &Path) -> Result<Self> {
        let (original, copy) = (Self::path_of(config)?, folder.join("podium.db"));
        if original.exists() {
            let target = [copy.to_string_lossy()];
            Connection::open(&original)
                .and_then(|original| original.execute("VACUUM INTO ?", target))
                .map_err(|cause| {
                    Error::in_file(&original, format_args!("cannot copy this store: {cause}"))
                })?;
        }
        Self::at(copy)
    }

    /// Runs `work` as one intake, all or nothing. An intake that changes nothing is not kept.
    pub fn as_intake<T>(
        &self,
        problem: &str,
        download: &str,
        work: impl FnOnce(i64) -> Result<T>,
    ) -> Result<T> {
        self.atomically(|| {
            let id = self.add_step(problem, download, false)?;
            let done = work(id)?;
            self.execute(
                "DELETE FROM intake_steps WHERE id = ?1 AND NOT EXISTS (SELECT 1 FROM submissions WHERE intake = ?1
                 UNION SELECT 1 FROM amendments WHERE intake = ?1 UNION SELECT 1 FROM added_ids WHERE intake = ?1)",
                [id],
            )?;
            Ok(done)
        })
    }

    fn add_step(&self, problem: &str, subject: &str, is_removal: bool) -> Result<i64> {
        self.execute(
            "INSERT INTO intake_steps VALUES (NULL, ?1, ?2, ?3, ?4, iif(?3, ?4, NULL))",
            (problem, subject, is_removal, now()),
        )?;
        Ok(self.connection.last_insert_rowid())
    }

    /// Notes that `intake` added a submission, which may be a copy of another for a new toolchain.
    pub fn note_added(&self, intake: i64, submission: i64, copy_of: Option<i64>) -> Result<()> {
        self.execute(
            "UPDATE submissions SET intake = ?, copy_of = (SELECT coalesce(copy_of, id) FROM submissions WHERE id = ?)
             WHERE id = ?",
            (intake, copy_of, submission),
        )
    }

    /// Notes which ids `intake` gave to a student.
    pub fn note_added_ids(&self, intake: i64, before: &Student) -> Result<()> {
        let old = &before.identity;
        self.execute(
            "INSERT INTO added_ids SELECT ?, id, nullif(email, ?), nullif(canvas_id, ?), nullif(moodle_id, ?),
             nullif(account, ?) FROM students WHERE id = ?",
            (intake, &old.email, &old.canvas_id, &old.moodle_id, &old.account, before.id),
        )
    }

    pub fn note_clone(
        &self,
        problem: &str,
        student: i64,
        deadline: Option<Timestamp>,
    ) -> Result<()> {
        let at = deadline.map(Timestamp::as_millisecond);
        self.execute(
            "REPLACE INTO clone_readings VALUES (?, ?, ?)",
            (problem, student, at),
        )
    }

    /// Whether the student's clone may have commits from before `deadline` that were not read.
    pub fn has_unread_commits(
        &self,
        problem: &str,
        student: i64,
        deadline: Timestamp,
    ) -> Result<bool> {
        let query = "SELECT 1 FROM clone_readings WHERE problem = ? AND student = ? AND coalesce(deadline > ?, 1)";
        let found = self.row(query, (problem, student, deadline.as_millisecond()), |_| {
            Ok(())
        })?;
        Ok(found.is_some())
    }

    /// Gives a stored submission the toolchain and the times of `wanted`, which has its id.
    pub fn amend(&self, intake: i64, wanted: &Submission) -> Result<()> {
        self.keep_amendable(intake, wanted.id)?;
        let at = wanted.submitted_at.map(Timestamp::as_millisecond);
        self.execute(
            "UPDATE submissions SET toolchain = ?, submitted_at = ?, marked_late = ? WHERE id = ?",
            (&wanted.toolchain, at, wanted.marked_late, wanted.id),
        )
    }

    /// Moves a submission after its copies for other toolchains, or before them.
    pub fn reorder_copies(&self, intake: i64, submission: i64, to_end: bool) -> Result<()> {
        self.keep_amendable(intake, submission)?;
        // Intakes are numbered in rising order.
        let precedence = if to_end { intake } else { -intake };
        let update = "UPDATE submissions SET precedence = ? WHERE id = ?";
        self.execute(update, (precedence, submission))
    }

    fn keep_amendable(&self, intake: i64, submission: i64) -> Result<()> {
        let keep = format!(
            "INSERT OR IGNORE INTO amendments SELECT ?, id, {AMENDABLE} FROM submissions WHERE id = ?"
        );
        self.execute(&keep, (intake, submission))
    }

    /// Deletes a refused submission. It holds no file.
    pub fn forget_refusal(&self, submission: i64) -> Result<()> {
        self.execute(
            "DELETE FROM submissions WHERE id = ? AND refusal IS NOT NULL
             AND id NOT IN (SELECT submission FROM jobs UNION SELECT submission FROM results)",
            [submission],
        )
    }

    /// The removal that holds a submission with the same student, origin and files as `draft`.
    pub fn removal_of(&self, draft: &Submission) -> Result<Option<i64>> {
        self.row(
            "SELECT step.id FROM submissions s JOIN intake_steps step ON step.id = set_aside_by AND is_removal
             WHERE student = ? AND s.problem = ? AND origin = ? AND source_hash = ?",
            (draft.student, &draft.problem, &draft.origin, &draft.source_hash),
            |row| row.get(0),
        )
    }

    /// Oldest first.
    pub fn intake_steps(&self, problem: &str) -> Result<Vec<IntakeStep>> {
        let query = "SELECT id, subject, is_removal, made_at, set_aside_at,
                (SELECT count(*) FROM submissions WHERE step.id IN (intake, set_aside_by))
             FROM intake_steps step WHERE problem = ? ORDER BY id";
        let time = |at: Option<i64>| Timestamp::from_millisecond(at?).ok();
        self.rows(query, [problem], |row| {
            let (id, subject, is_removal, made_at, set_aside_at, submissions) = row.try_into()?;
            Ok(IntakeStep {
                id,
                subject,
                is_removal,
                made_at: time(made_at),
                set_aside_at: time(set_aside_at),
                submissions,
            })
        })
    }

    /// Sets aside all that a student has handed in for `problem`, and returns the step's number.
    pub fn remove_student(&self, problem: &str, student: &Student) -> Result<i64> {
        self.atomically(|| {
            let step = self.add_step(problem, &student.identity.label(), true)?;
            self.execute(
                "UPDATE submissions SET set_aside_by = ? WHERE student = ? AND problem = ? AND set_aside_by IS NULL",
                (step, student.id, problem),
            )?;
            Ok(step)
        })
    }

    /// Sets aside what an intake added, and takes back what it changed.
    pub fn undo_intake(&self, intake: i64) -> Result<()> {
        let forget =
            Vec::from_iter(IDS.map(|id| format!("{id} = nullif(students.{id}, added.{id})")));
        // Ids stay with a student whom another download names too.
        let statements = format!(
            "UPDATE submissions SET set_aside_by = ?1 WHERE intake = ?1 AND set_aside_by IS NULL;
             UPDATE unmatched SET set_aside_by = ?1
                WHERE (problem, download) IN (SELECT problem, subject FROM intake_steps WHERE id = ?1);
             UPDATE students SET {} FROM added_ids added WHERE added.intake = ?1 AND id = added.student
                AND id NOT IN (SELECT student FROM submissions WHERE intake > ?1 AND set_aside_by IS NULL)",
            forget.join(", ")
        );
        self.change_step(intake, &statements, Some(now()))
    }

    /// Brings back what `undo_intake` or `remove_student` set aside.
    pub fn restore_step(&self, step: i64) -> Result<()> {
        let add =
            Vec::from_iter(IDS.map(|id| format!("{id} = coalesce(students.{id}, added.{id})")));
        // A removed student's submission stays aside if its intake was undone in the meantime.
        let statements = format!(
            "UPDATE submissions SET set_aside_by = (SELECT id FROM intake_steps
                WHERE id = intake AND id != ?1 AND set_aside_at IS NOT NULL) WHERE set_aside_by = ?1;
             UPDATE unmatched SET set_aside_by = NULL WHERE set_aside_by = ?1;
             UPDATE OR IGNORE students SET {} FROM added_ids added WHERE added.intake = ?1 AND id = added.student",
            add.join(", ")
        );
        self.change_step(step, &statements, None)
    }

    /// Runs `statements` on a step, and swaps the values of the submissions that it amended.
    fn change_step(&self, step: i64, statements: &str, set_aside_at: Option<i64>) -> Result<()> {
        self.atomically(|| {
            for statement in statements.split(';') {
                self.execute(statement, [step])?;
            }
            let query = format!(
                "SELECT {AMENDABLE}, id FROM submissions WHERE id IN (SELECT submission FROM amendments WHERE intake = ?)"
            );
            let present: Vec<(Value, Value, Value, Value, i64)> =
                self.rows(&query, [step], |row| row.try_into())?;
            let take = format!(
                "UPDATE submissions SET ({AMENDABLE}) = (SELECT {AMENDABLE} FROM amendments
                 WHERE intake = ? AND submission = id) WHERE id = ?"
            );
            let keep = format!(
                "UPDATE amendments SET ({AMENDABLE}) = (?, ?, ?, ?) WHERE submission = ? AND intake = ?"
            );
            for (toolchain, at, is_late, precedence, id) in present {
                self.execute(&take, (step, id))?;
                self.execute(&keep, (toolchain, at, is_late, precedence, id, step))?;
            }
            let mark = "UPDATE intake_steps SET set_aside_at = ? WHERE id = ?";
            self.execute(mark, (set_aside_at, step))
        })
    }
}

fn now() -> i64 {
    Timestamp::now().as_millisecond()
}
