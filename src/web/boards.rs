//! A cache of the leaderboards. After a new result, another thread works them out again.

use std::collections::HashMap;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use crate::course::Gradebook;
use crate::support::error::{Error, Result};
use crate::support::mutex::lock;

/// A reader waits this long for a new leaderboard before it takes the old one.
const PATIENCE: Duration = Duration::from_millis(40);

/// A changed input file or roster adds no result, so the boards are also renewed at this age.
const MAX_AGE: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Boards {
    by_problem: Mutex<HashMap<String, Kept>>,
    renewed: Condvar,
}

#[derive(Default)]
struct Kept {
    book: Option<Result<Arc<Gradebook>, String>>,
    /// The newest result that the book holds.
    version: i64,
    made_at: Option<Instant>,
    is_renewing: bool,
}

pub struct Standings {
    pub book: Arc<Gradebook>,
    /// Whether a newer one is being worked out.
    pub is_renewing: bool,
}

impl Boards {
    /// `newest` is the store's newest result. `load` is called if the cached boards are older.
    pub fn standings(
        self: &Arc<Self>,
        problem: &str,
        newest: i64,
        load: impl FnOnce() -> Result<Gradebook> + Send + 'static,
    ) -> Result<Standings> {
        let Self {
            by_problem,
            renewed,
        } = &**self;
        let mut all = lock(by_problem);
        let kept = all.entry(problem.to_owned()).or_default();
        let has_book = matches!(kept.book, Some(Ok(_)));
        let is_old = kept.made_at.is_some_and(|at| at.elapsed() > MAX_AGE);
        if !kept.is_renewing && (!has_book || is_old || kept.version < newest) {
            kept.is_renewing = true;
            let (boards, problem) = (self.clone(), problem.to_owned());
            thread::spawn(move || boards.keep(problem, newest, load()));
        }
        let patience = if has_book {
            PATIENCE
        } else {
            Duration::from_secs(30)
        };
        let waited = renewed.wait_timeout_while(all, patience, |all| all[problem].is_renewing);
        let (all, _) = waited.unwrap_or_else(PoisonError::into_inner);
        let book = all[problem]
            .book
            .clone()
            .unwrap_or(Err("the leaderboard is not ready".into()));
        Ok(Standings {
            book: book.map_err(Error::Failure)?,
            is_renewing: all[problem].version < newest,
        })
    }

    fn keep(&self, problem: String, version: i64, book: Result<Gradebook>) {
        let book = Some(book.map(Arc::new).map_err(|error| error.to_string()));
        let kept = Kept {
            book,
            version,
            made_at: Some(Instant::now()),
            is_renewing: false,
        };
        let _old = lock(&self.by_problem).insert(problem, kept);
        self.renewed.notify_all();
    }
}

impl Standings {
    /// The name that a student, or their team, has on the boards.
    pub fn pseudonym(&self, student: i64) -> Option<&str> {
        let row = self.book.rows.iter().find(|row| row.student.id == student);
        row.map(|row| row.pseudonym.as_str())
    }
}
