//! The record of what staff did on the online judge.

use jiff::Timestamp;

use super::Store;
use super::results::{json, parse};
use crate::course::Decision;
use crate::support::error::Result;

impl Store {
    pub fn decide(&self, decision: &Decision) -> Result<()> {
        self.execute(
            "INSERT INTO decisions VALUES (NULL, ?, ?, ?, ?, ?, ?)",
            (
                &decision.problem,
                decision.student,
                json(&decision.action)?,
                decision.made_by,
                decision.made_at.as_millisecond(),
                &decision.reason,
            ),
        )
    }

    /// Those about one problem, or else all. Oldest first.
    pub fn decisions(&self, problem: Option<&str>) -> Result<Vec<Decision>> {
        let query = "SELECT * FROM decisions WHERE ?1 IS NULL OR problem = ?1 ORDER BY id";
        self.rows(query, [problem], |row| {
            Ok(Decision {
                problem: row.get(1)?,
                student: row.get(2)?,
                action: parse(row, 3)?,
                made_by: row.get(4)?,
                made_at: Timestamp::from_millisecond(row.get(5)?).unwrap_or_default(),
                reason: row.get(6)?,
            })
        })
    }
}
