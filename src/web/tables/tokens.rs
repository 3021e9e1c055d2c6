//! Tokens, and the browser sessions that they open. Only their digests are stored.

use jiff::{SignedDuration, Timestamp};
use rusqlite::Params;

use crate::course::{Store, Student};
use crate::support::error::Result;
use crate::support::secret;

pub const SESSION_LIFE: SignedDuration = SignedDuration::from_hours(30 * 24);
const SESSIONS_EACH: u32 = 20;

/// Someone with a token.
#[derive(Debug, Clone)]
pub struct Holder {
    pub student: Student,
    pub staff: bool,
}

/// `None` if the student has one already.
pub fn issue(store: &Store, student: i64, staff: bool) -> Result<Option<String>> {
    let token = secret::generate()?;
    let add = "INSERT INTO web_tokens VALUES (?, ?, ?) ON CONFLICT DO NOTHING RETURNING student";
    store.row(add, (student, secret::digest(&token), staff), |_| Ok(token))
}

/// Ends the student's sessions too.
pub fn revoke(store: &Store, student: i64) -> Result<()> {
    store.execute("DELETE FROM web_tokens WHERE student = ?", [student])
}

pub fn holders(store: &Store) -> Result<Vec<Holder>> {
    holders_where(store, "true", [])
}

pub fn holder_of(store: &Store, token: &str) -> Result<Option<Holder>> {
    Ok(holders_where(store, "digest = ?", [secret::digest(token.trim())])?.pop())
}

pub fn holder_of_session(store: &Store, session: &str) -> Result<Option<Holder>> {
    let live = "student = (SELECT student FROM web_sessions WHERE digest = ? AND expires_at > ?)";
    let values = (secret::digest(session), Timestamp::now().as_millisecond());
    Ok(holders_where(store, live, values)?.pop())
}

fn holders_where(store: &Store, condition: &str, values: impl Params) -> Result<Vec<Holder>> {
    let query = format!("SELECT student, staff FROM web_tokens WHERE {condition}");
    let found: Vec<(i64, bool)> = store.rows(&query, values, |row| row.try_into())?;
    let holder = |(id, staff)| {
        Ok(Holder {
            student: store.student(id)?,
            staff,
        })
    };
    found.into_iter().map(holder).collect()
}

/// `None` if nobody has that token.
pub fn open_session(store: &Store, token: &str) -> Result<Option<String>> {
    store.atomically(|| {
        let Some(Holder { student, .. }) = holder_of(store, token)? else {
            return Ok(None);
        };
        let (session, expires) = (secret::generate()?, Timestamp::now() + SESSION_LIFE);
        let values = (
            secret::digest(&session),
            student.id,
            expires.as_millisecond(),
        );
        store.execute("INSERT INTO web_sessions VALUES (?, ?, ?)", values)?;
        store.execute(
            "DELETE FROM web_sessions WHERE digest IN (SELECT digest FROM web_sessions
             WHERE student = ? ORDER BY expires_at DESC LIMIT -1 OFFSET ?)",
            (student.id, SESSIONS_EACH),
        )?;
        Ok(Some(session))
    })
}

pub fn close_session(store: &Store, session: &str) -> Result<()> {
    store.execute(
        "DELETE FROM web_sessions WHERE digest = ?",
        [secret::digest(session)],
    )
}
