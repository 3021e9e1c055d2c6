//! Submissions, as far as each person may see them.

use serde::Deserialize;

use super::refusal::{Refusal, WebResult};
use super::view::UserView;
use crate::client::api;
use crate::config::{CaseKind, Clock};
use crate::course::queue::{Owner, waiting_line};
use crate::course::{
    Detail, Job, JobState, Labels, Queue, Round, Staleness, Student, Submission, SuiteResult,
};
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

impl UserView<'_> {
    /// To a student, someone else's submission does not exist.
    pub fn submission(&self, id: i64) -> WebResult<Submission> {
        let is_visible =
            |found: &Submission| self.you.staff || found.student == self.you.student.id;
        let found = self.store.submission(id)?.filter(is_visible);
        found.ok_or_else(|| Refusal::missing(format_args!("you have no submission {id}")))
    }

    pub fn with_reports(&self, id: i64) -> WebResult<api::Submission> {
        let described = self
            .describe(&[self.submission(id)?], Detail::Full)?
            .remove(0);
        Ok(api::Submission {
            left_out: self.store.left_out(id)?,
            ..described
        })
    }

    /// The newest page of the user's own submissions.
    pub fn own_submissions(&self, filter: &Filter) -> Result<Vec<api::Submission>> {
        self.list(Some(self.you.student.id), filter)
    }

    /// For staff.
    pub fn all_submissions(&self, filter: &Filter) -> WebResult<Vec<api::Submission>> {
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
        let (problem, before) = (
            filter.problem.to_lowercase(),
            filter.before.unwrap_or(i64::MAX),
        );
        let found = self
            .store
            .newest_submissions(student, &problem, before, PAGE as u32)?;
        self.describe(&found, Detail::Brief)
    }

    /// For staff. Returns the running submissions and a page of waiting ones, and how many wait in all.
    pub fn queue(&self) -> Result<(Vec<api::Submission>, usize)> {
        let (running, waiting) = (
            self.store.running_jobs(Owner::Server)?,
            waiting_line(self.store, Owner::Server)?,
        );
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
        // A student sees only their own submissions.
        let others = self.you.staff.then(|| self.store.students()).transpose()?;
        let labels = Labels::among(others.iter().flatten());
        let describe = |submission: &Submission| {
            let id = submission.id;
            // A submission from a download has no job of the server's until staff re-judge it.
            let job = self.store.server_job(id)?;
            let (state, failure) =
                job.map_or((JobState::Done, None), |job| (job.state, job.failure));
            if state == JobState::Waiting && line.is_none() {
                line = Some(waiting_line(self.store, Owner::Server)?);
            }
            let (results, stale) = match (state, &failure) {
                (JobState::Done, None) => self.results(submission, detail)?,
                _ => (Vec::new(), None),
            };
            let verdicts = results.iter().map(|result| result.entry.verdict);
            let verdict = verdicts.min_by_key(|verdict| *verdict == Verdict::Accepted);
            let (verdict, failure) = match failure {
                Some(cause) => (
                    Some(Verdict::JudgeError),
                    Some(if self.you.staff { cause } else { FAILED.into() }),
                ),
                None if state == JobState::Done && verdict.is_none() => (
                    Some(Verdict::Skipped),
                    Some(stale.map_or("it has not been judged".to_owned(), |why| why.to_string())),
                ),
                None => (verdict, None),
            };
            let deadline =
                self.site
                    .deadline(self.store, &submission.problem, submission.student)?;
            let reported = results.iter().filter(|_| detail == Detail::Full);
            Ok(api::Submission {
                id,
                student: labels.of(&self.store.student(submission.student)?),
                problem: submission.problem.clone(),
                queue: submission.queue,
                name: submission.name.clone(),
                toolchain: submission.toolchain.clone(),
                submitted_at: deadline.submitted_at(submission),
                late: submission.queue == Queue::Ranked && deadline.lateness(submission).days > 0,
                state,
                position: line
                    .iter()
                    .flatten()
                    .position(|&other| other == id)
                    .map(|index| index + 1),
                stages: self.site.stages.of(id),
                verdict,
                speedup: results.first().and_then(|result| result.entry.speedup),
                failure,
                stale: stale.map(|why| why.to_string()),
                left_out: Vec::new(),
                reports: reported.map(|result| disclosed(result.report())).collect(),
            })
        };
        submissions.iter().map(describe).collect()
    }

    /// A ranked submission's results on the suites that count now, the ranked suite first.
    fn results(
        &self,
        submission: &Submission,
        detail: Detail,
    ) -> Result<(Vec<SuiteResult>, Option<Staleness>)> {
        let (config, mut results) = (
            &self.site.config,
            self.store.results(submission.id, detail)?,
        );
        let Some(round) = results
            .first()
            .map(|result| result.round(config, submission))
        else {
            return Ok((results, None));
        };
        let suites = Job::new(config, submission, round).suites;
        let place = |result: &SuiteResult| suites.iter().position(|suite| *suite == result.suite);
        let is_complete = results.iter().filter_map(place).count() == suites.len();
        if submission.queue == Queue::Ranked || is_complete {
            results.retain(|result| place(result).is_some());
            results.sort_by_key(place);
            // Another suite's verdict and speedup must not pass for those of the ranked one.
            if results.first().and_then(place) != Some(0) {
                results.clear();
            }
        }
        let stale = (!is_complete).then_some(Staleness::Suite);
        let stale = stale.or_else(|| self.site.freshness.of(config, submission, &results));
        Ok((results, stale))
    }

    /// For staff.
    pub fn rejudge(&self, submissions: &[Submission]) -> Result<()> {
        self.store.atomically(|| {
            submissions.iter().try_for_each(|submission| {
                let round = Round::for_grades(&self.site.config, &submission.problem);
                self.store.enqueue_again(submission, &round)
            })
        })?;
        self.site.notify_worker();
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
        // These name files on the server.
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
