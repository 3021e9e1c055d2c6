//! A student's present grade, and what a submission did to it. All points come from the gradebook.

use super::disclosure::without_server_paths;
use super::view::UserView;
use crate::client::api::{Grade, GradePart};
use crate::config::Counts;
use crate::course::{OwnGrade, Queue, Row, Staleness, Submission};
use crate::support::error::Result;
use crate::support::units;

/// A speedup must fall by more than this factor to be worth a warning. Less is noise.
const NOTICEABLY_SLOWER: f64 = 1.05;

/// A submission is compared with so many before it.
const COMPARED: usize = 5;

impl UserView<'_> {
    fn with_own_grade<T>(
        &self,
        problem: &str,
        student: i64,
        read: impl FnOnce(OwnGrade) -> Result<T>,
    ) -> Result<T> {
        read(OwnGrade {
            store: self.store,
            config: &self.site.config,
            freshness: &self.site.freshness,
            problem,
            class: &*self.class(problem)?,
            student,
        })
    }

    /// `None` for someone who is not graded, such as staff.
    pub fn grade(&self, problem: &str, student: i64) -> Result<Option<Grade>> {
        let row = self.with_own_grade(problem, student, |grade| grade.now())?;
        let clean = |text: &str| without_server_paths(&self.site.config, text);
        Ok(row.map(|row| Grade {
            points: row.score.points,
            out_of: row.score.out_of,
            not_graded: row.score.not_graded.as_deref().map(clean),
            parts: Vec::from_iter(row.score.parts.iter().map(|part| GradePart {
                name: part.name.clone(),
                points: part.points,
                out_of: part.out_of,
                reason: clean(&part.reason),
            })),
            subtotals: row.score.subtotals.clone(),
            submission: row.submission.as_ref().map(|counted| counted.id),
            stale: row.stale.map(|why| why.to_string()),
            provisional: row.stale == Some(Staleness::Draw)
                || row
                    .results
                    .iter()
                    .any(|result| result.draw.as_deref() == Some("")),
        }))
    }

    /// Whose grade goes with `submission`. An override is private, so team mates each see their own.
    pub fn graded_for(&self, submission: &Submission) -> i64 {
        match self.you.staff {
            true => submission.student,
            false => self.you.student.id,
        }
    }

    pub fn own_grade(&self, problem: &str) -> Result<Option<Grade>> {
        match self.you.staff {
            true => Ok(None),
            false => self.grade(problem, self.you.student.id),
        }
    }

    /// Says so if `submission` has taken the place of a better one, or while it waits, if it may.
    pub fn grade_warning(
        &self,
        submission: &Submission,
        is_judged: bool,
    ) -> Result<Option<String>> {
        let Submission {
            id, problem, queue, ..
        } = submission;
        // Where the first or the best counts, no submission displaces a better one.
        if *queue != Queue::Ranked || self.site.config.grading(problem).counts != Counts::Last {
            return Ok(None);
        }
        let rows = self.with_own_grade(problem, self.graded_for(submission), |grade| {
            grade.up_to(*id, COMPARED)
        })?;
        let [earlier @ .., last, after] = &rows[..] else {
            return Ok(None);
        };
        // The one that it replaces may have lowered the grade already, without the student seeing it.
        let points = |row: &Row| row.score.points.unwrap_or(0.0);
        let best = earlier.iter().rev().fold(last, |best, row| {
            if points(row) > points(best) {
                row
            } else {
                best
            }
        });
        let lowered = (points(best) > points(after)).then_some(best);
        Ok(displacement(lowered.unwrap_or(last), after, is_judged))
    }
}

fn displacement(before: &Row, after: &Row, is_judged: bool) -> Option<String> {
    let [old, new] = [
        before.submission.as_ref()?.id,
        after.submission.as_ref()?.id,
    ];
    let had = before
        .score
        .points
        .filter(|&points| points > 0.0 && old != new)?;

    let replaces = format!("submission {new} replaces submission {old}");
    Some(match after.score.points {
        Some(now) if now < had => format!(
            "submission {new} lowered the grade from {had} to {now} points: the last ranked submission counts, \
             so it replaces submission {old}"
        ),
        None if is_judged => {
            format!("{replaces}, which earned {had} points, and has no grade itself")
        }
        None => format!("{replaces}, which earned {had} points, even if it earns fewer"),
        Some(_) => format!("{replaces}, which {}", lost_speed(before, after)?),
    })
}

/// A clause about the earlier submission, if it had a better place on some leaderboard.
fn lost_speed(before: &Row, after: &Row) -> Option<String> {
    before.ranked().find_map(|old| {
        let (part, was) = (&old.entry.part, old.entry.speedup?);
        let new = after.ranked().find(|new| new.entry.part == *part);
        let place = part
            .as_ref()
            .map(|name| format!(" in part {name}"))
            .unwrap_or_default();
        match new.and_then(|new| new.entry.speedup) {
            None => Some(format!(
                "was on the leaderboard{place} with {}",
                units::factor(was)
            )),
            Some(now) => (was > now * NOTICEABLY_SLOWER).then(|| {
                format!(
                    "was faster{place}: {} against {}",
                    units::factor(was),
                    units::factor(now)
                )
            }),
        }
    })
}
