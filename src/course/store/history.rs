//! Questions about the whole class over time.

use jiff::Timestamp;

use super::Store;
use crate::course::Board;
use crate::support::error::Result;

/// An accepted ranked submission's time.
#[derive(Debug, Clone)]
pub struct DatedTime {
    pub student: i64,
    pub submitted_at: Timestamp,
    pub time_s: f64,
}

/// A way to fail, and how many students have met it.
#[derive(Debug, Clone)]
pub struct CommonFailure {
    /// `None` for programs that did not compile.
    pub case: Option<String>,
    pub students: u32,
    /// The submissions that failed so.
    pub submissions: Vec<i64>,
}

impl Store {
    /// A number that rises with each new result, submission, student or decision.
    pub fn revision(&self) -> Result<i64> {
        let tables = ["results", "submissions", "students", "decisions"];
        let newest = tables.map(|table| format!("(SELECT coalesce(max(id), 0) FROM {table})"));
        let query = format!("SELECT {}", newest.join(" + "));
        Ok(self.row(&query, [], |row| row.get(0))?.unwrap_or(0))
    }

    /// Makes this connection show only the submissions that came before `moment`, with the results
    /// that they had then. One that was still in the queue has its leaderboard results. The
    /// connection can no longer write to those tables.
    pub fn rewound_to(self, moment: Timestamp) -> Result<Self> {
        let moment = moment.as_millisecond();
        // A temporary view hides the table of the same name.
        self.connection.execute_batch(&format!(
            "CREATE TEMP VIEW submissions AS SELECT * FROM main.submissions WHERE submitted_at < {moment};
             CREATE TEMP VIEW results AS SELECT * FROM main.results r WHERE judged_at < {moment}
                OR (round = 'leaderboard' AND NOT EXISTS (SELECT 1 FROM main.results earlier
                    WHERE earlier.submission = r.submission AND earlier.judged_at < {moment}))"
        ))?;
        Ok(self)
    }

    /// Every time that was measured as those on `board` were. Oldest first.
    pub fn times_like(&self, board: &Board) -> Result<Vec<DatedTime>> {
        let query = "SELECT student, submitted_at, brief ->> 'time_s' AS time_s FROM results r
             JOIN submissions s ON s.id = r.submission
             WHERE landmarks = (SELECT id FROM landmarks WHERE cases_fingerprint = ? AND hardware = ?)
             AND toolchain_fingerprint = ? AND coalesce(part, toolchain) = ? AND queue = 'ranked' AND verdict = 'accepted'
             AND set_aside_by IS NULL AND submitted_at IS NOT NULL AND time_s IS NOT NULL
             ORDER BY submitted_at, r.id";
        let values = (
            &board.fingerprint.cases,
            board.report.machine.hardware_id(),
            &board.fingerprint.toolchain,
            board.name(),
        );
        self.rows(query, values, |row| {
            Ok(DatedTime {
                student: row.get(0)?,
                submitted_at: Timestamp::from_millisecond(row.get(1)?).unwrap_or_default(),
                time_s: row.get(2)?,
            })
        })
    }

    /// The cases that students have failed in either queue, the one that most have failed first.
    pub fn common_failures(&self, problem: &str) -> Result<Vec<CommonFailure>> {
        let query = "WITH rejected AS (
                SELECT s.id, student, verdict, entry FROM results r JOIN submissions s ON s.id = r.submission
                WHERE problem = ? AND verdict NOT IN ('accepted', 'skipped', 'judge-error') AND set_aside_by IS NULL
                AND student NOT IN (SELECT student FROM tokens WHERE staff)
                AND s.id NOT IN (SELECT submission FROM own_cases))
             SELECT name, count(DISTINCT student) AS students, json_group_array(id) FROM (
                SELECT NULL AS name, student, id FROM rejected WHERE verdict = 'compile-error'
                UNION ALL SELECT c.value ->> 'case', student, rejected.id FROM rejected, json_each(entry, '$.cases') c
                WHERE c.value ->> 'verdict' NOT IN ('accepted', 'skipped', 'judge-error'))
             GROUP BY name ORDER BY students DESC, name";
        self.rows(query, [problem], |row| {
            Ok(CommonFailure {
                case: row.get(0)?,
                students: row.get(1)?,
                submissions: super::results::parse(row, 2)?,
            })
        })
    }
}
