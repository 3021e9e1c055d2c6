//! The course's SQLite file: students, submissions with their source, the queue, and results.
//!
//! A `Store` is one connection, so each thread opens its own. Whatever a method writes is on disk
//! when it returns, and `atomically` makes several calls one. All SQL is in this folder.

mod decisions;
mod file;
mod history;
mod intakes;
mod jobs;
mod migrations;
mod results;
mod students;
mod submissions;
mod tokens;

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rusqlite::{Connection, OptionalExtension, Params, Row, Transaction, TransactionBehavior};

pub use history::{CommonFailure, DatedTime};
pub use jobs::{Owner, QueuedJob, Usage, Waiting};
pub use results::{Detail, brief};
pub use tokens::{Account, SESSION_LIFE};

use crate::config::Config;
use crate::judge::Report;
use crate::support::error::{Error, Result};

pub struct Store {
    connection: Connection,
    path: PathBuf,
    /// Parsed landmarks, by their row and its number of accepted variants.
    landmarks: RefCell<HashMap<(i64, i64), Arc<Report>>>,
}

impl From<rusqlite::Error> for Error {
    fn from(cause: rusqlite::Error) -> Self {
        Self::failure(format_args!("cannot use the course's store: {cause}"))
    }
}

impl Store {
    /// The course's store, which is created if there is none.
    pub fn open(config: &Config) -> Result<Self> {
        Self::at(Self::path_of(config)?)
    }

    /// For commands that only read.
    pub fn open_existing(config: &Config) -> Result<Self> {
        match Self::path_of(config)? {
            path if path.exists() => Self::at(path),
            path => Err(Error::in_file(
                &path,
                "nothing has been graded yet; run `podium grade` first",
            )),
        }
    }

    fn path_of(config: &Config) -> Result<PathBuf> {
        let path = config
            .folder()
            .map(|_| config.resolve(&config.course.store));
        path.ok_or_else(|| {
            Error::input("there is no judge.toml here; `podium init` makes a course folder")
        })
    }

    /// The store at `path`, which need not be the course's.
    pub fn at(path: PathBuf) -> Result<Self> {
        file::create(&path)?;
        let mut connection = file::connect(&path)?;
        migrations::run(&mut connection).map_err(|cause| Error::in_file(&path, cause))?;
        file::finish_creating(&path);
        Ok(Self {
            connection,
            path,
            landmarks: RefCell::default(),
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// All of `work`'s writes happen, or none. Calls may nest.
    pub fn atomically<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        if !self.connection.is_autocommit() {
            return work();
        }
        let transaction =
            Transaction::new_unchecked(&self.connection, TransactionBehavior::Immediate)?;
        let done = work()?;
        transaction.commit()?;
        Ok(done)
    }

    fn execute(&self, statement: &str, values: impl Params) -> Result<()> {
        self.connection.prepare_cached(statement)?.execute(values)?;
        Ok(())
    }

    fn row<T>(
        &self,
        query: &str,
        values: impl Params,
        read: impl FnOnce(&Row) -> rusqlite::Result<T>,
    ) -> Result<Option<T>> {
        let mut statement = self.connection.prepare_cached(query)?;
        Ok(statement.query_row(values, read).optional()?)
    }

    fn rows<T>(
        &self,
        query: &str,
        values: impl Params,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        let mut statement = self.connection.prepare_cached(query)?;
        let rows = statement.query_map(values, read)?;
        Ok(rows.collect::<rusqlite::Result<_>>()?)
    }
}
