//! What the judge found, and the built-in variants' times that it is measured against.

use std::sync::Arc;

use jiff::Timestamp;
use rusqlite::Row;
use rusqlite::types::Type;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Store;
use crate::config::CaseKind;
use crate::course::round::Round;
use crate::course::suite_result::{KnownLandmarks, SuiteResult};
use crate::judge::{CaseResult, Entry, Fingerprint, Report, rank};
use crate::support::error::{Context, Result};

/// How much of each `Entry` to load.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Detail {
    /// Verdicts, message, flags and the timed cases' medians: small and quick.
    Brief,
    #[default]
    Full,
}

/// A fingerprint, with its problem, its suite and the label of its draw.
type OutdatedFingerprint = (String, String, String, Option<String>);

impl Store {
    /// Adds a submission's results, all or none. Older ones stay in the store.
    pub(super) fn record(
        &self,
        submission: i64,
        round: &Round,
        results: &[SuiteResult],
    ) -> Result<()> {
        self.atomically(|| {
            for result in results {
                let (landmarks, report) = self.keep_landmarks(result)?;
                let entry = measured(result.entry.clone(), &report);
                self.execute(
                    "INSERT INTO results VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                    (
                        submission,
                        &result.suite,
                        &result.draw,
                        landmarks,
                        &result.fingerprint.toolchain,
                        json(&result.commands)?,
                        result.judged_at.as_millisecond(),
                        entry.verdict.to_string(),
                        result.passed_checks,
                        json(&brief(&entry))?,
                        json(&entry)?,
                        round.name(),
                        &entry.part,
                    ),
                )?;
            }
            Ok(())
        })
    }

    /// The variants' first times on some cases and hardware stay, so that the whole class is compared
    /// with the same times. Only a set with more variants replaces them.
    fn keep_landmarks(&self, result: &SuiteResult) -> Result<(i64, Arc<Report>)> {
        let report = &result.landmarks;
        let accepted = report.entries.iter().filter(|e| e.is_accepted()).count() as i64;
        let key = (&result.fingerprint.cases, &report.machine.hardware_id());
        let query =
            "SELECT id, accepted FROM landmarks WHERE cases_fingerprint = ? AND hardware = ?";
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

    pub fn known_landmarks(&self) -> Result<Vec<KnownLandmarks>> {
        self.rows(
            "SELECT id, accepted, cases_fingerprint, hardware FROM landmarks",
            [],
            |row| {
                let (id, accepted, cases, hardware) = row.try_into()?;
                let report = self.cached_landmarks((id, accepted))?;
                let timed = report.entries.iter().filter(|entry| entry.is_accepted());
                Ok(KnownLandmarks {
                    cases,
                    hardware,
                    variants: timed.map(|entry| entry.name.clone()).collect(),
                })
            },
        )
    }

    /// A number that rises with each result that is stored.
    pub fn newest_result(&self) -> Result<i64> {
        Ok(self
            .row("SELECT coalesce(max(id), 0) FROM results", [], |row| {
                row.get(0)
            })?
            .unwrap_or(0))
    }

    pub fn has_hidden_results(&self) -> Result<bool> {
        Ok(self
            .row("SELECT 1 FROM results WHERE draw IS NOT NULL", [], |_| {
                Ok(())
            })?
            .is_some())
    }

    pub fn secret_digest(&self) -> Result<Option<String>> {
        self.row("SELECT digest FROM course_secret", [], |row| row.get(0))
    }

    pub fn set_secret_digest(&self, digest: &str) -> Result<()> {
        self.execute(
            "REPLACE INTO course_secret (rowid, digest) VALUES (1, ?)",
            [digest],
        )
    }

    /// The fingerprints of cases that do not start with `version`.
    pub fn outdated_fingerprints(&self, version: &str) -> Result<Vec<OutdatedFingerprint>> {
        let query = "SELECT cases_fingerprint, report ->> 'problem', report ->> 'suite',
                    (SELECT draw FROM results WHERE landmarks = l.id)
                 FROM landmarks l WHERE instr(cases_fingerprint, ?) != 1";
        self.rows(query, [version], |row| row.try_into())
    }

    /// The fingerprints of toolchains that do not start with `version`.
    pub fn outdated_toolchain_fingerprints(&self, version: &str) -> Result<Vec<String>> {
        let query = "SELECT DISTINCT toolchain_fingerprint FROM results WHERE instr(toolchain_fingerprint, ?) != 1";
        self.rows(query, [version], |row| row.get(0))
    }

    pub fn replace_fingerprint(&self, old: &str, new: &str) -> Result<()> {
        self.execute(
            "UPDATE OR IGNORE landmarks SET cases_fingerprint = ?2 WHERE cases_fingerprint = ?1",
            (old, new),
        )?;
        self.execute(
            "UPDATE results SET toolchain_fingerprint = ?2 WHERE toolchain_fingerprint = ?1",
            (old, new),
        )
    }

    /// The result that counts on each part and suite, in the order of judging: the newest, except that a
    /// leaderboard result never replaces a final one.
    pub fn results(&self, submission: i64, detail: Detail) -> Result<Vec<SuiteResult>> {
        let entry = match detail {
            Detail::Brief => "brief",
            Detail::Full => "entry",
        };
        let query = format!(
            "SELECT suite, draw, cases_fingerprint, toolchain_fingerprint, commands, judged_at, passed_checks,
                l.id, accepted, {entry} FROM results r JOIN landmarks l ON l.id = r.landmarks
             WHERE r.id IN (SELECT coalesce(max(id) FILTER (WHERE round = 'final'), max(id))
                FROM results WHERE submission = ? GROUP BY part, suite) ORDER BY r.id"
        );
        self.rows(&query, [submission], |row| {
            Ok(SuiteResult {
                suite: row.get(0)?,
                draw: row.get(1)?,
                fingerprint: Fingerprint {
                    cases: row.get(2)?,
                    toolchain: row.get(3)?,
                },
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
    // The points of a rejected program depend on each check.
    let kept = entry
        .cases
        .iter()
        .filter(|c| c.kind != CaseKind::Check || !entry.is_accepted());
    let medians = kept.map(|result| CaseResult {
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

pub(super) fn json(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value).cannot("write a result")
}

pub(super) fn parse<T: DeserializeOwned>(row: &Row, column: usize) -> rusqlite::Result<T> {
    serde_json::from_slice(row.get_ref(column)?.as_bytes()?).map_err(|cause| {
        rusqlite::Error::FromSqlConversionFailure(column, Type::Text, cause.into())
    })
}
