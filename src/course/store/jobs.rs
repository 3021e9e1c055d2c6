//! The queue's jobs. A job waits, runs, and is done once the store has its results or its failure.

use std::collections::HashMap;

use jiff::Timestamp;
use rusqlite::Row;

use super::Store;
use super::results::{json, parse};
use super::submissions::by_any_of;
use crate::course::{Job, JobState, PartSuite, Queue, Round, Submission, SuiteResult};
use crate::support::error::Result;

/// Picks an owner's jobs, given `Owner::values` as the first two parameters.
const OWNED: &str =
    "FROM jobs JOIN submissions s ON s.id = submission WHERE owner = ?1 AND ?2 IN ('', problem)";

/// The command that works on a job.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Owner<'a> {
    Server,
    /// `podium grade` of this problem.
    Grade(&'a str),
}

impl<'a> Owner<'a> {
    fn values(self) -> [&'a str; 2] {
        match self {
            Self::Server => ["serve", ""],
            Self::Grade(problem) => ["grade", problem],
        }
    }
}

#[derive(Debug, Clone)]
pub struct QueuedJob {
    pub submission: i64,
    pub round: Round,
    /// `None` for all the suites of the rubric.
    pub suites: Option<Vec<PartSuite>>,
    pub state: JobState,
    pub starts: u32,
    /// Why it was given up. This is for staff.
    pub failure: Option<String>,
}

/// What decides the turn of a waiting job.
#[derive(Debug, Clone, Copy)]
pub struct Waiting {
    pub id: i64,
    pub student: i64,
    pub queue: Queue,
    /// Staff asked for it again, so the student's new submissions go first.
    pub rejudged: bool,
    /// The number of the student's latest turn in this queue; 0 before its first.
    pub last_turn: i64,
}

/// What one student's jobs in one queue have cost.
#[derive(Debug, Clone, Copy, Default)]
pub struct Usage {
    /// Of the finished jobs.
    pub milliseconds: i64,
    pub finished: i64,
    pub running: i64,
}

impl Store {
    /// Queues a new upload for the server. `key` is the same in each repetition of its request.
    pub fn enqueue_upload(&self, submission: i64, round: &Round, key: Option<&str>) -> Result<()> {
        let (sanitize, profile) = round.diagnostics();
        let add = "INSERT INTO jobs (submission, owner, round, sanitize, profile, upload) VALUES (?, 'serve', ?, ?, ?, ?)";
        self.execute(add, (submission, round.name(), sanitize, profile, key))
    }

    pub fn submission_of_upload(&self, key: Option<&str>) -> Result<Option<i64>> {
        self.row(
            "SELECT submission FROM jobs WHERE upload = ?",
            [key],
            |row| row.get(0),
        )
    }

    /// Queues a submission for the server again, unless it is in the queue already. One that has a
    /// final result runs in `final_round`.
    pub fn enqueue_again(&self, submission: &Submission, final_round: &Round) -> Result<()> {
        let finals = "SELECT 1 FROM results WHERE submission = ? AND round = 'final'";
        let round = match (
            submission.queue,
            self.row(finals, [submission.id], |_| Ok(()))?,
        ) {
            (Queue::Practice, _) => &Round::PLAIN_PRACTICE,
            (Queue::Ranked, None) => &Round::Leaderboard,
            (Queue::Ranked, Some(())) => final_round,
        };
        self.execute(
            "INSERT INTO jobs (submission, owner, round, draw, rejudged) VALUES (?1, 'serve', ?2, ?3, 1)
             ON CONFLICT DO UPDATE SET state = 'waiting', round = ?2, draw = ?3, rejudged = 1, starts = 0,
                suites = NULL, failure = NULL WHERE state = 'done'",
            (submission.id, round.name(), round.label()),
        )
    }

    /// Gives the server a job of the final round, in place of one that waits. Returns false if the
    /// submission is being judged in another round right now.
    pub fn enqueue_final(&self, job: &Job) -> Result<bool> {
        self.execute(
            "INSERT INTO jobs (submission, owner, round, draw, suites, rejudged) VALUES (?1, 'serve', 'final', ?2, ?3, 1)
             ON CONFLICT DO UPDATE SET state = 'waiting', round = 'final', draw = ?2, suites = ?3, rejudged = 1,
                starts = 0, failure = NULL WHERE state != 'running'",
            (job.submission, job.round.label(), json(&job.suites)?),
        )?;
        Ok(self
            .server_job(job.submission)?
            .is_some_and(|own| own.round == job.round))
    }

    /// Lets the server's ranked jobs wait again if the judge could not run them. A job that has had
    /// `max_starts` is left out, because it may be what stops podium.
    pub fn retry_unjudged(&self, max_starts: u32) -> Result<()> {
        self.execute(
            "UPDATE jobs SET state = 'waiting', rejudged = 1, starts = 0, failure = NULL
             WHERE owner = 'serve' AND state = 'done' AND round != 'practice' AND starts < ?
             AND (failure IS NOT NULL OR EXISTS (SELECT 1 FROM results WHERE verdict IN ('judge-error', 'skipped')
                AND id IN (SELECT max(id) FROM results r WHERE r.submission = jobs.submission
                    AND r.round = jobs.round GROUP BY part, suite)))
             AND NOT (round = 'leaderboard' AND submission IN (SELECT submission FROM results WHERE round = 'final'))",
            [max_starts],
        )
    }

    /// Makes `jobs` the only ones of `podium grade` for `problem`. Each says whether staff forced it.
    pub fn replace_final_jobs(&self, problem: &str, jobs: &[(Job, bool)]) -> Result<()> {
        self.atomically(|| {
            self.execute(&format!("DELETE FROM jobs WHERE rowid IN (SELECT jobs.rowid {OWNED})"), Owner::Grade(problem).values())?;
            for (job, is_forced) in jobs {
                let Round::Final(label) = &job.round else { continue };
                let add = "INSERT INTO jobs (submission, owner, round, draw, suites, rejudged) VALUES (?, 'grade', 'final', ?, ?, ?)";
                self.execute(add, (job.submission, label, json(&job.suites)?, is_forced))?;
            }
            Ok(())
        })
    }

    /// The submissions that `podium grade --again` has queued, and not judged yet.
    pub fn unfinished_rejudges(&self, problem: &str) -> Result<Vec<i64>> {
        let query = format!("SELECT submission {OWNED} AND rejudged AND state != 'done'");
        self.rows(&query, Owner::Grade(problem).values(), |row| row.get(0))
    }

    pub fn server_job(&self, submission: i64) -> Result<Option<QueuedJob>> {
        self.row(
            "SELECT * FROM jobs WHERE submission = ? AND owner = 'serve'",
            [submission],
            read,
        )
    }

    pub fn running_jobs(&self, owner: Owner) -> Result<Vec<QueuedJob>> {
        self.rows(
            &format!("SELECT jobs.* {OWNED} AND state = 'running' ORDER BY s.id"),
            owner.values(),
            read,
        )
    }

    /// Oldest first.
    pub fn waiting_jobs(&self, owner: Owner) -> Result<Vec<Waiting>> {
        let query = format!(
            "SELECT s.id, student, queue = 'ranked', rejudged,
                coalesce((SELECT turn FROM turns t WHERE t.student = s.student AND t.queue = s.queue), 0)
             {OWNED} AND state = 'waiting' ORDER BY s.id"
        );
        self.rows(&query, owner.values(), |row| {
            let (id, student, is_ranked, rejudged, last_turn) = row.try_into()?;
            Ok(Waiting {
                id,
                student,
                queue: queue(is_ranked),
                rejudged,
                last_turn,
            })
        })
    }

    /// By student and queue, the server's jobs that run or have ended after `since`. Those that staff
    /// asked for are left out.
    pub fn judging_times(&self, since: Timestamp) -> Result<HashMap<(i64, Queue), Usage>> {
        let query = "SELECT student, queue = 'ranked', coalesce(sum(took), 0), count(took), count(*) - count(took)
             FROM (SELECT submission, rejudged, max(finished_at - started_at, 0) AS took FROM jobs WHERE owner = 'serve' AND finished_at > ?
                UNION ALL SELECT submission, rejudged, NULL FROM jobs WHERE owner = 'serve' AND state = 'running')
             JOIN submissions s ON s.id = submission WHERE NOT rejudged GROUP BY student, queue";
        let rows = self.rows(query, [since.as_millisecond()], |row| {
            let (student, is_ranked, milliseconds, finished, running) = row.try_into()?;
            Ok((
                (student, queue(is_ranked)),
                Usage {
                    milliseconds,
                    finished,
                    running,
                },
            ))
        })?;
        Ok(rows.into_iter().collect())
    }

    /// The queue that the server took a job from most recently.
    pub fn latest_turn(&self) -> Result<Queue> {
        let latest = "SELECT queue = 'ranked' FROM turns ORDER BY turn DESC LIMIT 1";
        Ok(queue(
            self.row(latest, [], |row| row.get(0))?.unwrap_or(false),
        ))
    }

    pub fn start_job(&self, owner: Owner, submission: i64) -> Result<()> {
        if owner == Owner::Server {
            self.execute("REPLACE INTO turns (student, queue) SELECT student, queue FROM submissions WHERE id = ?", [submission])?;
        }
        let start = "UPDATE jobs SET state = 'running', starts = starts + 1, started_at = ?, finished_at = NULL
             WHERE submission = ? AND owner = ?";
        self.execute(
            start,
            (
                Timestamp::now().as_millisecond(),
                submission,
                owner.values()[0],
            ),
        )
    }

    /// A running job waits again, or with a `failure` is given up.
    pub fn release_job(&self, owner: Owner, submission: i64, failure: Option<&str>) -> Result<()> {
        self.execute(
            "UPDATE jobs SET state = iif(?3 IS NULL, 'waiting', 'done'), failure = ?3
             WHERE submission = ?1 AND owner = ?2 AND state = 'running'",
            (submission, owner.values()[0], failure),
        )
    }

    /// Stores a job's results and ends it in one write, so that no crash has anything judged twice.
    /// A final result also ends the submission's leaderboard job, whose result would not count.
    pub fn finish_job(&self, owner: Owner, job: &QueuedJob, results: &[SuiteResult]) -> Result<()> {
        self.atomically(|| {
            self.record(job.submission, &job.round, results)?;
            let end = "UPDATE jobs SET finished_at = ? WHERE submission = ? AND owner = ?";
            self.execute(end, (Timestamp::now().as_millisecond(), job.submission, owner.values()[0]))?;
            self.execute(
                "UPDATE jobs SET state = 'done', failure = NULL WHERE submission = ?1 AND (owner = ?2
                    OR (?3 = 'final' AND (state = 'done' OR (state = 'waiting' AND round = 'leaderboard'))))",
                (job.submission, owner.values()[0], job.round.name()),
            )
        })
    }

    /// The mean seconds that the server's latest jobs took. `None` before the first.
    pub fn usual_job_seconds(&self) -> Result<Option<f64>> {
        let query = "SELECT avg(took) / 1000 FROM (SELECT max(finished_at - started_at, 0) AS took FROM jobs
             WHERE owner = 'serve' AND finished_at IS NOT NULL ORDER BY finished_at DESC LIMIT 20)";
        Ok(self.row(query, [], |row| row.get(0))?.flatten())
    }

    /// How many of a team's own uploads wait in `queue`.
    pub fn count_waiting(&self, team: &[i64], queue: Queue) -> Result<u32> {
        let query = format!(
            "SELECT count(*) {OWNED} AND state = 'waiting' AND NOT rejudged AND {} AND queue = ?3",
            by_any_of(Some(team))
        );
        let [owner, problem] = Owner::Server.values();
        let count = self.row(&query, (owner, problem, queue.to_string()), |row| {
            row.get(0)
        })?;
        Ok(count.unwrap_or(0))
    }

    /// When a team's uploads after `since` came, oldest first. Those that the judge failed on are
    /// left out, because they use no quota. An own case that the reference cannot answer uses some.
    pub fn charged_uploads(
        &self,
        team: &[i64],
        problem: &str,
        queue: Queue,
        since: Timestamp,
    ) -> Result<Vec<Timestamp>> {
        let query = format!(
            "SELECT submitted_at FROM submissions s JOIN jobs j ON j.submission = s.id AND owner = 'serve'
             WHERE {} AND problem = ? AND +queue = ? AND submitted_at > ? AND failure IS NULL
             AND coalesce((SELECT max(verdict NOT IN ('judge-error', iif(s.id IN (SELECT submission FROM own_cases), '-', 'skipped')))
                FROM results r WHERE r.submission = s.id), 1)
             ORDER BY submitted_at",
            by_any_of(Some(team))
        );
        self.rows(
            &query,
            (problem, queue.to_string(), since.as_millisecond()),
            |row| Ok(Timestamp::from_millisecond(row.get(0)?).unwrap_or_default()),
        )
    }
}

fn queue(is_ranked: bool) -> Queue {
    if is_ranked {
        Queue::Ranked
    } else {
        Queue::Practice
    }
}

fn read(row: &Row) -> rusqlite::Result<QueuedJob> {
    let suites = row.as_ref().column_index("suites")?;
    Ok(QueuedJob {
        submission: row.get("submission")?,
        round: match row.get_ref("round")?.as_str()? {
            "practice" => Round::Practice {
                sanitize: row.get("sanitize")?,
                profile: row.get("profile")?,
            },
            "leaderboard" => Round::Leaderboard,
            _ => Round::Final(row.get::<_, Option<String>>("draw")?.unwrap_or_default()),
        },
        suites: row
            .get_ref(suites)?
            .as_str()
            .ok()
            .map(|_| parse(row, suites))
            .transpose()?,
        state: match row.get_ref("state")?.as_str()? {
            "waiting" => JobState::Waiting,
            "running" => JobState::Running,
            _ => JobState::Done,
        },
        starts: row.get("starts")?,
        failure: row.get("failure")?,
    })
}
