//! What the judge found, and the built-in variants' times that it is measured against.

use std::sync::Arc;

use jiff::Timestamp;
use rusqlite::Row;
use rusqlite::types::Type;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Store;
use crate::config::CaseKind;
use crate::course::SuiteResult;
use crate::judge::{CaseResult, Entry, Report, rank};
use crate::support::error::{Context, Result};

/// How much of each `Entry` to load.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Detail {
    /// Verdict, message, flags and the ranked cases' medians: small and quick.
    Brief,
    #[default]
    Full,
}

impl Store {
    /// Adds a submission's outcomes, all or none. Older ones stay, but no longer count.
    pub fn record(&self, submission: i64, outcomes: &[SuiteResult]) -> Result<()> {
        self.atomically(|| {
            for outcome in outcomes {
                let (landmarks, report) = self.keep_landmarks(outcome)?;
                let entry = measured(outcome.entry.clone(), &report);
                self.execute(
                    "INSERT INTO results VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                    (
                        submission,
                        &outcome.suite,
                        &outcome.draw,
                        landmarks,
                        &outcome.recipe,
                        json(&outcome.commands)?,
                        outcome.judged_at.as_millisecond(),
                        entry.verdict.to_string(),
                        outcome.passed_checks,
                        json(&brief(&entry))?,
                        json(&entry)?,
                    ),
                )?;
            }
            Ok(())
        })
    }

    /// The first times of a setup on some hardware stay, so that a whole class has one yardstick.
    /// Only a set with more variants replaces them.
    fn keep_landmarks(&self, outcome: &SuiteResult) -> Result<(i64, Arc<Report>)> {
        let report = &outcome.landmarks;
        let accepted = report.entries.iter().filter(|e| e.is_accepted()).count() as i64;
        let key = (&outcome.setup, &report.machine.hardware_id());
        let query = "SELECT id, accepted FROM landmarks WHERE setup = ? AND hardware = ?";
        let kept = match self.row(query, key, |row| <(i64, i64)>::try_from(row))? {
            Some(kept) if kept.1 >= accepted => kept,
            _ => self.connection.query_row(
                "INSERT INTO landmarks VALUES (NULL, ?1, ?2, ?3, ?4) ON CONFLICT DO
                 UPDATE SET accepted = ?3, report = ?4 RETURNING id, accepted",
                (key.0, key.1, accepted, json(report)?),
                |row| row.try_into(),
            )?,
        };
        // Not through the cache: this transaction may yet be rolled back.
        Ok((kept.0, self.load_landmarks(kept.0)?))
    }

    fn load_landmarks(&self, id: i64) -> rusqlite::Result<Arc<Report>> {
        let query = "SELECT report FROM landmarks WHERE id = ?";
        self.connection.query_row(query, [id], |row| parse(row, 0))
    }

    fn cached_landmarks(&self, key: (i64, i64)) -> rusqlite::Result<Arc<Report>> {
        if let Some(report) = self.landmarks.borrow().get(&key) {
            return Ok(report.clone());
        }
        let report = self.load_landmarks(key.0)?;
        self.landmarks.borrow_mut().insert(key, report.clone());
        Ok(report)
    }

    /// The setups and hardware on which every variant that can run has been timed.
    pub fn complete_landmarks(&self) -> Result<Vec<(String, String)>> {
        let query = "SELECT id, accepted, setup, hardware FROM landmarks";
        let all = self.rows(query, [], |row| {
            let (id, accepted, setup, hardware) = row.try_into()?;
            let report = self.cached_landmarks((id, accepted))?;
            let is_settled = |entry: &Entry| {
                entry.is_accepted() || (entry.name == "cuda" && report.machine.gpu.is_none())
            };
            let is_complete = report.entries.iter().all(is_settled);
            Ok(is_complete.then_some((setup, hardware)))
        })?;
        Ok(all.into_iter().flatten().collect())
    }

    /// The outcome that counts on each suite, in the order of judging.
    pub fn outcomes(&self, submission: i64, detail: Detail) -> Result<Vec<SuiteResult>> {
        let entry = match detail {
            Detail::Brief => "brief",
            Detail::Full => "entry",
        };
        let query = format!(
            "SELECT suite, draw, setup, recipe, commands, judged_at, passed_checks, l.id, accepted,
             {entry} FROM results r JOIN landmarks l ON l.id = r.landmarks WHERE r.id IN
             (SELECT max(id) FROM results WHERE submission = ? GROUP BY suite) ORDER BY r.id"
        );
        self.rows(&query, [submission], |row| {
            Ok(SuiteResult {
                suite: row.get(0)?,
                draw: row.get(1)?,
                setup: row.get(2)?,
                recipe: row.get(3)?,
                commands: parse(row, 4)?,
                judged_at: Timestamp::from_millisecond(row.get(5)?).unwrap_or_default(),
                passed_checks: row.get(6)?,
                landmarks: self.cached_landmarks((row.get(7)?, row.get(8)?))?,
                entry: parse(row, 9)?,
            })
        })
    }
}

/// `entry` with its speedups over `landmarks`.
fn measured(entry: Entry, landmarks: &Report) -> Entry {
    let mut entries = Vec::from_iter(landmarks.entries.iter().map(brief).chain([entry]));
    rank(&mut entries, landmarks.clock);
    let own = entries.into_iter().find(|entry| !entry.built_in);
    Entry {
        rank: None,
        ..own.unwrap_or_default()
    }
}

/// See `Detail::Brief`.
pub fn brief(entry: &Entry) -> Entry {
    let timed = entry.cases.iter().filter(|c| c.kind != CaseKind::Check);
    let medians = timed.map(|result| CaseResult {
        samples: Vec::new(),
        ..result.clone()
    });
    Entry {
        cases: medians.collect(),
        output: None,
        input: None,
        repeat: None,
        remarks: Vec::new(),
        ..entry.clone()
    }
}

fn json(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value).cannot("write a result")
}

fn parse<T: DeserializeOwned>(row: &Row, column: usize) -> rusqlite::Result<T> {
    serde_json::from_str(row.get_ref(column)?.as_str()?).map_err(|cause| {
        rusqlite::Error::FromSqlConversionFailure(column, Type::Text, cause.into())
    })
}
