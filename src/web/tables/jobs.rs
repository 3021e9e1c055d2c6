//! The queue. A job waits, runs, and is done once the store has its result or its failure.

use jiff::Timestamp;
use rusqlite::Row;

use crate::client::api::{State, Wishes};
use crate::course::{Queue, Store};
use crate::support::error::Result;
use crate::web::turns::{self, Waiting};

#[derive(Debug, Clone)]
pub struct Job {
    pub submission: i64,
    pub state: State,
    pub sanitize: bool,
    pub profile: bool,
    /// How often it has been started.
    pub attempts: u32,
    pub failure: Option<String>,
}

pub fn add(store: &Store, submission: i64, upload: Option<&str>, wishes: &Wishes) -> Result<()> {
    let add = "INSERT INTO web_jobs (submission, upload, sanitize, profile) VALUES (?, ?, ?, ?)";
    store.execute(add, (submission, upload, wishes.sanitize, wishes.profile))
}

/// Changes nothing for a submission that is in the queue already.
pub fn add_again(store: &Store, submission: i64) -> Result<()> {
    store.execute(
        "INSERT INTO web_jobs (submission, rejudged) VALUES (?, 1) ON CONFLICT DO UPDATE
         SET state = 'waiting', rejudged = 1, attempts = 0, failure = NULL WHERE state = 'done'",
        [submission],
    )
}

pub fn of_upload(store: &Store, upload: Option<&str>) -> Result<Option<i64>> {
    store.row(
        "SELECT submission FROM web_jobs WHERE upload = ?",
        [upload],
        |row| row.get(0),
    )
}

pub fn of(store: &Store, submission: i64) -> Result<Option<Job>> {
    store.row(
        "SELECT * FROM web_jobs WHERE submission = ?",
        [submission],
        read,
    )
}

pub fn running(store: &Store) -> Result<Vec<Job>> {
    store.rows("SELECT * FROM web_jobs WHERE state = 'running'", [], read)
}

/// The submissions that wait, the next one first.
pub fn waiting(store: &Store) -> Result<Vec<i64>> {
    let queue = |is_ranked| {
        if is_ranked {
            Queue::Ranked
        } else {
            Queue::Practice
        }
    };
    let waiting = store.rows(
        "SELECT id, student, queue = 'ranked', rejudged, coalesce(turn, 0) FROM web_jobs
         JOIN submissions ON id = submission LEFT JOIN web_turns USING (student, queue)
         WHERE state = 'waiting'",
        [],
        |row| {
            let (id, account, is_ranked, rejudged, last_turn) = row.try_into()?;
            Ok(Waiting {
                id,
                account,
                queue: queue(is_ranked),
                rejudged,
                last_turn,
            })
        },
    )?;
    let latest = "SELECT queue = 'ranked' FROM web_turns ORDER BY turn DESC LIMIT 1";
    let latest = store.row(latest, [], |row| row.get(0))?;
    Ok(turns::order(waiting, queue(latest.unwrap_or(false))))
}

/// Starts the job whose turn it is.
pub fn take(store: &Store) -> Result<Option<Job>> {
    store.atomically(|| {
        let Some(&next) = waiting(store)?.first() else {
            return Ok(None);
        };
        store.execute(
            "REPLACE INTO web_turns (student, queue) SELECT student, queue FROM submissions WHERE id = ?",
            [next],
        )?;
        let start = "UPDATE web_jobs SET state = 'running', attempts = attempts + 1 WHERE submission = ?";
        store.execute(start, [next])?;
        of(store, next)
    })
}

/// A running job waits again, or with a `failure` is given up.
pub fn release(store: &Store, submission: i64, failure: Option<&str>) -> Result<()> {
    store.execute(
        "UPDATE web_jobs SET state = iif(?2 IS NULL, 'waiting', 'done'), failure = ?2
         WHERE submission = ?1 AND state = 'running'",
        (submission, failure),
    )
}

/// How many of a student's own wait in `queue`.
pub fn count_waiting(store: &Store, student: i64, queue: Queue) -> Result<u32> {
    let query = "SELECT count(*) FROM web_jobs JOIN submissions ON id = submission
                 WHERE state = 'waiting' AND NOT rejudged AND student = ? AND queue = ?";
    Ok(store
        .row(query, (student, queue.to_string()), |row| row.get(0))?
        .unwrap_or(0))
}

/// When a student's submissions after `since` came, oldest first. What the judge failed on is free.
pub fn charged(
    store: &Store,
    student: i64,
    problem: &str,
    queue: Queue,
    since: Timestamp,
) -> Result<Vec<Timestamp>> {
    store.rows(
        "SELECT submitted_at FROM submissions s JOIN web_jobs j ON j.submission = s.id
         WHERE student = ? AND problem = ? AND +queue = ? AND submitted_at > ? AND failure IS NULL
         AND coalesce((SELECT verdict FROM results r WHERE r.submission = s.id ORDER BY r.id DESC), '')
         NOT IN ('judge-error', 'skipped') ORDER BY submitted_at",
        (student, problem, queue.to_string(), since.as_millisecond()),
        |row| Ok(Timestamp::from_millisecond(row.get(0)?).unwrap_or_default()),
    )
}

fn read(row: &Row) -> rusqlite::Result<Job> {
    Ok(Job {
        submission: row.get("submission")?,
        state: match row.get_ref("state")?.as_str()? {
            "waiting" => State::Waiting,
            "running" => State::Running,
            _ => State::Done,
        },
        sanitize: row.get("sanitize")?,
        profile: row.get("profile")?,
        attempts: row.get("attempts")?,
        failure: row.get("failure")?,
    })
}
