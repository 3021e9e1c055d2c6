//! Tokens, and the browser sessions that they open. Only their digests are stored.

use std::collections::HashSet;

use jiff::{SignedDuration, Timestamp};
use rusqlite::Params;

use super::Store;
use crate::course::Student;
use crate::support::error::{Error, Result};
use crate::support::secret;

pub const SESSION_LIFE: SignedDuration = SignedDuration::from_hours(30 * 24);
const SESSIONS_EACH: u32 = 20;

/// Someone with a token.
#[derive(Debug, Clone)]
pub struct Account {
    pub student: Student,
    pub staff: bool,
}

impl Store {
    /// `None` if the student has one already.
    pub fn issue_token(&self, student: i64, staff: bool) -> Result<Option<String>> {
        let token = secret::generate()?;
        let add = "INSERT INTO tokens VALUES (?, ?, ?) ON CONFLICT DO NOTHING RETURNING student";
        self.row(add, (student, secret::digest(&token), staff), |_| Ok(token))
    }

    /// Ends the student's sessions too.
    pub fn revoke_token(&self, student: i64) -> Result<()> {
        self.execute("DELETE FROM tokens WHERE student = ?", [student])
    }

    pub fn accounts(&self) -> Result<Vec<Account>> {
        self.accounts_where("true", [])
    }

    pub fn staff(&self) -> Result<HashSet<i64>> {
        let query = "SELECT student FROM tokens WHERE staff";
        Ok(HashSet::from_iter(self.rows(query, [], |row| row.get(0))?))
    }

    pub fn account_of_token(&self, token: &str) -> Result<Option<Account>> {
        Ok(self
            .accounts_where("digest = ?", [secret::digest(token.trim())])?
            .pop())
    }

    pub fn account_of_session(&self, session: &str) -> Result<Option<Account>> {
        let live = "student = (SELECT student FROM sessions WHERE digest = ? AND expires_at > ?)";
        let values = (secret::digest(session), Timestamp::now().as_millisecond());
        Ok(self.accounts_where(live, values)?.pop())
    }

    fn accounts_where(&self, condition: &str, values: impl Params) -> Result<Vec<Account>> {
        let query = format!("SELECT student, staff FROM tokens WHERE {condition}");
        let found: Vec<(i64, bool)> = self.rows(&query, values, |row| row.try_into())?;
        let account = |(id, staff)| {
            Ok(Account {
                student: self.student(id)?,
                staff,
            })
        };
        found.into_iter().map(account).collect()
    }

    /// `None` if nobody has that token.
    pub fn open_session(&self, token: &str) -> Result<Option<String>> {
        self.atomically(|| {
            let Some(Account { student, .. }) = self.account_of_token(token)? else {
                return Ok(None);
            };
            let (session, expires) = (secret::generate()?, Timestamp::now() + SESSION_LIFE);
            let values = (
                secret::digest(&session),
                student.id,
                expires.as_millisecond(),
            );
            self.execute("INSERT INTO sessions VALUES (?, ?, ?)", values)?;
            self.execute(
                "DELETE FROM sessions WHERE digest IN (SELECT digest FROM sessions
             WHERE student = ? ORDER BY expires_at DESC LIMIT -1 OFFSET ?)",
                (student.id, SESSIONS_EACH),
            )?;
            Ok(Some(session))
        })
    }

    pub fn close_session(&self, session: &str) -> Result<()> {
        self.execute(
            "DELETE FROM sessions WHERE digest = ?",
            [secret::digest(session)],
        )
    }

    /// The key from which the addresses of exported pages are derived. It is kept here, so that they
    /// outlast a new export and a new course secret.
    pub fn page_key(&self) -> Result<String> {
        let key = self.row("SELECT key FROM page_key", [], |row| row.get(0))?;
        key.ok_or_else(|| Error::in_file(&self.path, "its key for private pages is missing"))
    }
}
