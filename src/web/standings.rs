//! The class's gradebook, with the history of each leaderboard's best time.

use std::collections::HashMap;

use jiff::Timestamp;

use crate::config::Config;
use crate::course::{DatedTime, Detail, Gradebook, Store, View};
use crate::support::error::Result;

pub struct Standings {
    pub book: Gradebook,
    /// For each of the book's boards.
    pub records: Vec<Vec<Record>>,
}

/// A time that was the best so far.
#[derive(Clone)]
pub struct Record {
    pub set_at: Timestamp,
    pub time_s: f64,
    /// A pseudonym. `None` if the viewer may not see whose it is.
    pub holder: Option<String>,
}

impl Standings {
    pub fn load(store: &Store, config: &Config, problem: &str) -> Result<Self> {
        let view = View {
            toolchain: None,
            detail: Detail::Brief,
        };
        let book = Gradebook::load(store, config, problem, view)?;
        let pseudonyms = HashMap::from_iter(
            book.rows
                .iter()
                .map(|row| (row.student.id, &*row.pseudonym)),
        );
        let records =
            (book.boards.iter()).map(|board| Ok(records(store.times_like(board)?, &pseudonyms)));
        Ok(Self {
            records: records.collect::<Result<_>>()?,
            book,
        })
    }
}

fn records(oldest_first: Vec<DatedTime>, pseudonyms: &HashMap<i64, &str>) -> Vec<Record> {
    let mut records: Vec<Record> = Vec::new();
    for time in oldest_first {
        let is_record = records.last().is_none_or(|best| time.time_s < best.time_s);
        if let Some(holder) = pseudonyms.get(&time.student).filter(|_| is_record) {
            records.push(Record {
                set_at: time.submitted_at,
                time_s: time.time_s,
                holder: Some(holder.to_string()),
            });
        }
    }
    records
}
