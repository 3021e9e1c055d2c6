//! Submissions, as far as each person may see them.

use serde::Deserialize;

use super::refusal::{Outcome, Refusal};
use super::site::{Desk, lock};
use super::tables::jobs;
use crate::client::api::{self, State};
use crate::config::{CaseKind, Clock};
use crate::course::{Detail, Queue, Student, Submission};
use crate::judge::{Report, Verdict};
use crate::support::error::Result;

pub const PAGE: usize = 100;
const FAILED: &str =
    "the judge failed, which costs you nothing; the course's staff can see why, and judge it again";

/// Narrows a list.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Filter {
    pub problem: String,
    /// For staff: a name, email, id or pseudonym.
    pub student: String,
    /// Only those with a lower number.
    pub before: Option<i64>,
}

impl Desk<'_> {
    /// Someone else's does not exist, unless you are staff.
    pub fn submission(&self, id: i64) -> Outcome<Submission> {
        let is_visible =
            |found: &Submission| self.you.staff || found.student == self.you.student.id;
        let found = self.store.submission(id)?.filter(is_visible);
        found.ok_or_else(|| Refusal::missing(format_args!("you have no submission {id}")))
    }

    /// With its reports.
    pub fn record(&self, id: i64) -> Outcome<api::Submission> {
        Ok(self
            .describe(&[self.submission(id)?], Detail::Full)?
            .remove(0))
    }

    /// The newest `PAGE` of your own.
    pub fn own_records(&self, filter: &Filter) -> Result<Vec<api::Submission>> {
        self.list(Some(self.you.student.id), filter)
    }

    /// For staff.
    pub fn all_records(&self, filter: &Filter) -> Outcome<Vec<api::Submission>> {
        let student = match filter.student.trim() {
            "" => None,
            who => Some(
                Student::find(&self.store.students()?, who)
                    .map_err(Refusal::missing)?
                    .id,
            ),
        };
        Ok(self.list(student, filter)?)
    }

    fn list(&self, student: Option<i64>, filter: &Filter) -> Result<Vec<api::Submission>> {
        let whose = if student.is_some() { "=" } else { "IS NOT" };
        let condition = format!(
            "id IN (SELECT id FROM submissions WHERE student {whose} ? AND ? IN ('', problem)
             AND id < ? ORDER BY id DESC LIMIT {PAGE})"
        );
        let values = (
            student,
            filter.problem.to_lowercase(),
            filter.before.unwrap_or(i64::MAX),
        );
        let mut found = self.store.submissions_where(&condition, values)?;
        found.reverse();
        self.describe(&found, Detail::Brief)
    }

    /// For staff: what runs, and then the first `PAGE` of what waits; and how many wait in all.
    pub fn queue(&self) -> Result<(Vec<api::Submission>, usize)> {
        let (running, waiting) = (jobs::running(self.store)?, jobs::waiting(self.store)?);
        let ids = running
            .iter()
            .map(|job| job.submission)
            .chain(waiting.iter().copied().take(PAGE));
        let found = ids.filter_map(|id| self.store.submission(id).transpose());
        let found = found.collect::<Result<Vec<_>>>()?;
        Ok((self.describe(&found, Detail::Brief)?, waiting.len()))
    }

    fn describe(&self, submissions: &[Submission], detail: Detail) -> Result<Vec<api::Submission>> {
        let mut line = None;
        let describe = |submission: &Submission| {
            let (id, at) = (submission.id, submission.submitted_at);
            // One from a download has no job until staff re-judge it.
            let job = jobs::of(self.store, id)?;
            let (state, failure) = job.map_or((State::Done, None), |job| (job.state, job.failure));
            if state == State::Waiting && line.is_none() {
                line = Some(jobs::waiting(self.store)?);
            }
            let outcomes = match (state, &failure) {
                (State::Done, None) => self.store.outcomes(id, detail)?,
                _ => Vec::new(),
            };
            let verdicts = outcomes.iter().map(|outcome| outcome.entry.verdict);
            let verdict = verdicts.min_by_key(|verdict| *verdict == Verdict::Accepted);
            let (verdict, failure) = match failure {
                Some(cause) => (
                    Some(Verdict::JudgeError),
                    Some(if self.you.staff { cause } else { FAILED.into() }),
                ),
                None if state == State::Done && verdict.is_none() => (
                    Some(Verdict::Skipped),
                    Some("it has not been judged".to_owned()),
                ),
                None => (verdict, None),
            };
            let dates = self.dates(&submission.problem, submission.student)?;
            let reported = outcomes.iter().filter(|_| detail == Detail::Full);
            Ok(api::Submission {
                id,
                student: self.store.student(submission.student)?.identity.label(),
                problem: submission.problem.clone(),
                queue: submission.queue,
                name: submission.name.clone(),
                toolchain: submission.toolchain.clone(),
                submitted_at: at,
                late: submission.queue == Queue::Ranked && at.is_some_and(|at| dates.is_late(at)),
                state,
                position: line
                    .iter()
                    .flatten()
                    .position(|&other| other == id)
                    .map(|index| index + 1),
                stages: lock(&self.site.stages)
                    .get(&id)
                    .cloned()
                    .unwrap_or_default(),
                verdict,
                speedup: outcomes.first().and_then(|outcome| outcome.entry.speedup),
                failure,
                reports: reported
                    .map(|outcome| disclosed(outcome.report()))
                    .collect(),
            })
        };
        submissions.iter().map(describe).collect()
    }

    /// For staff.
    pub fn rejudge(&self, ids: &[i64]) -> Result<()> {
        self.store.atomically(|| {
            ids.iter()
                .try_for_each(|&id| jobs::add_again(self.store, id))
        })?;
        self.site.wake_judge();
        Ok(())
    }
}

/// Of a hidden case, only the verdict and the ranking's time leave the server. The judge has
/// withheld its input and output; this drops the other numbers, which a program could choose so as
/// to spell out what it read.
fn disclosed(mut report: Report) -> Report {
    let hidden = Vec::from_iter(
        report
            .cases
            .iter_mut()
            .filter(|case| case.hidden)
            .map(|case| {
                case.work = None;
                case.case.clone()
            }),
    );
    for entry in &mut report.entries {
        // It names files on the server.
        entry.input = None;
        for result in entry
            .cases
            .iter_mut()
            .filter(|result| hidden.contains(&result.case))
        {
            if result.kind == CaseKind::Check {
                (result.judged_s, result.reported_s, result.interval_s) = (None, None, None);
            } else if report.clock == Clock::Judged {
                result.reported_s = None;
            }
            result.samples.clear();
        }
    }
    report
}
