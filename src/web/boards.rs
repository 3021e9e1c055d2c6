//! The leaderboards, kept ready. They are worked out again, off to the side, after a new result.

use std::collections::HashMap;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use super::site::{Site, lock};
use crate::course::{Detail, Gradebook, Store, View};
use crate::support::error::{Error, Result};

/// A reader waits this long for a new leaderboard before it takes the old one.
const PATIENCE: Duration = Duration::from_millis(40);

#[derive(Default)]
pub struct Boards {
    by_problem: Mutex<HashMap<String, Kept>>,
    renewed: Condvar,
}

#[derive(Default)]
struct Kept {
    book: Option<Result<Arc<Gradebook>, String>>,
    /// The newest result that it knows.
    version: i64,
    is_renewing: bool,
}

pub struct Standings {
    pub book: Arc<Gradebook>,
    /// A newer one is on its way.
    pub is_stale: bool,
}

pub fn standings(site: &Arc<Site>, store: &Store, problem: &str) -> Result<Standings> {
    let newest = store.row("SELECT coalesce(max(id), 0) FROM results", [], |row| {
        row.get(0)
    })?;
    let newest = newest.unwrap_or(0);
    let Boards {
        by_problem,
        renewed,
    } = &site.boards;
    let mut all = lock(by_problem);
    let kept = all.entry(problem.to_owned()).or_default();
    let has_book = matches!(kept.book, Some(Ok(_)));
    if !kept.is_renewing && (!has_book || kept.version < newest) {
        kept.is_renewing = true;
        let (site, problem) = (site.clone(), problem.to_owned());
        thread::spawn(move || renew(&site, problem, newest));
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
        is_stale: all[problem].version < newest,
    })
}

fn renew(site: &Site, problem: String, version: i64) {
    let view = View {
        toolchain: None,
        detail: Detail::Brief,
    };
    let book = site.with_store(|store| Gradebook::load(store, &site.config, &problem, view));
    let book = Some(
        book.flatten()
            .map(Arc::new)
            .map_err(|error| error.to_string()),
    );
    let kept = Kept {
        book,
        version,
        is_renewing: false,
    };
    let _old = lock(&site.boards.by_problem).insert(problem, kept);
    site.boards.renewed.notify_all();
}

impl Standings {
    /// The name that a student, or their team, has on the boards.
    pub fn pseudonym(&self, student: i64) -> Option<&str> {
        let row = self.book.rows.iter().find(|row| row.student.id == student);
        row.map(|row| row.pseudonym.as_str())
    }
}
