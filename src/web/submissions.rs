//! Submissions, as far as each person may see them.

use serde::Deserialize;

use super::disclosure::{disclosed, without_server_paths};
use super::refusal::{Refusal, WebResult};
use super::view::UserView;
use crate::client::api;
use crate::course::queue::{Owner, waiting_line};
use crate::course::{
    Detail, Job, JobState, Labels, Queue, Search, Staleness, Student, Submission, SuiteResult,
};
use crate::judge::{Entry, Verdict};
use crate::programs::Source;
use crate::support::error::Result;

pub const PAGE: usize = 100;
const FAILED: &str =
    "the judge failed, which costs you nothing; the course's staff can see why, and judge it again";

/// Narrows a list.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Filter {
    pub problem: String,
    /// For staff: a part of a name, email, id or team, or a pseudonym.
    pub student: String,
    /// Only those with a lower number.
    pub before: Option<i64>,
}

impl UserView<'_> {
    /// To a student, a submission from outside their team does not exist.
    pub fn submission(&self, id: i64) -> WebResult<Submission> {
        match self.store.submission(id)? {
            Some(found) if self.may_see(&found)? => Ok(found),
            _ => Err(Refusal::missing(format_args!(
                "you have no submission {id}"
            ))),
        }
    }

    fn may_see(&self, submission: &Submission) -> Result<bool> {
        Ok(self.you.staff
            || submission.student == self.you.student.id
            || self
                .own_team(&submission.problem)?
                .contains(&submission.student))
    }

    pub fn with_reports(&self, id: i64) -> WebResult<api::Submission> {
        let submission = self.submission(id)?;
        let mut record = self.without_grade(&submission)?;
        // Clients ask again and again while they wait, so the grade is worked out only at the end.
        if record.state == JobState::Done {
            self.add_grade(&submission, &mut record)?;
        }
        Ok(record)
    }

    /// `with_reports`, for a page that does not show the grade.
    pub fn without_grade(&self, submission: &Submission) -> Result<api::Submission> {
        let described = self
            .describe(std::slice::from_ref(submission), Detail::Full)?
            .remove(0);
        Ok(api::Submission {
            left_out: self.store.left_out(submission.id)?,
            ..described
        })
    }

    /// A submission with its reports and its files.
    pub fn with_source(&self, id: i64) -> WebResult<(api::Submission, Source)> {
        let submission = self.submission(id)?;
        Ok((
            self.without_grade(&submission)?,
            self.store.source(&submission)?,
        ))
    }

    /// Whether the server has no more work on a submission.
    pub fn is_judged(&self, id: i64) -> Result<bool> {
        Ok(self
            .store
            .server_job(id)?
            .is_none_or(|job| job.state == JobState::Done))
    }

    /// Adds the present grade, and what the submission did to it if it counts.
    pub fn add_grade(&self, submission: &Submission, record: &mut api::Submission) -> Result<()> {
        if submission.queue == Queue::Ranked && record.grade.is_none() {
            record.grade = self.grade(&submission.problem, self.graded_for(submission))?;
            if record
                .grade
                .as_ref()
                .is_some_and(|grade| grade.submission == Some(submission.id))
            {
                record.warning = self.grade_warning(submission, record.state == JobState::Done)?;
            }
        }
        Ok(())
    }

    /// The newest page of the submissions of the user and their team.
    pub fn own_submissions(&self, filter: &Filter) -> Result<Vec<api::Submission>> {
        let mut team = vec![self.you.student.id];
        for served in &self.site.problems {
            if filter.problem.is_empty() || served.name.eq_ignore_ascii_case(&filter.problem) {
                team.extend(self.own_team(&served.name)?);
            }
        }
        self.list(Some(&team), filter)
    }

    /// For the staff's scripts. A name that means one student exactly finds only that student.
    pub fn submissions_by_name(&self, filter: &Filter) -> WebResult<Vec<api::Submission>> {
        let (students, who) = (self.store.students()?, filter.student.trim());
        match Student::find(&students, who) {
            Ok(student) if !who.is_empty() => Ok(self.list(Some(&[student.id]), filter)?),
            Err(nobody) if self.search(who)?.is_empty() && !who.is_empty() => {
                Err(Refusal::missing(nobody))
            }
            _ => Ok(self.all_submissions(filter)?),
        }
    }

    /// For staff.
    pub fn all_submissions(&self, filter: &Filter) -> Result<Vec<api::Submission>> {
        if filter.student.trim().is_empty() {
            return self.list(None, filter);
        }
        let found = self.search(&filter.student)?;
        self.list(
            Some(&Vec::from_iter(found.iter().map(|student| student.id))),
            filter,
        )
    }

    /// For staff.
    pub fn search(&self, typed: &str) -> Result<Vec<Student>> {
        let (search, mut students) = (Search::new(typed), self.store.students()?);
        let with_teams = self
            .site
            .problems
            .first()
            .filter(|_| !self.site.config.teams.is_empty());
        let class = with_teams
            .map(|served| self.class(&served.name))
            .transpose()?;
        students.retain(|student| {
            let group = class.as_ref().and_then(|class| class.group(student.id));
            search.matches(student, group.and_then(|group| group.team.as_deref()))
        });
        Ok(students)
    }

    fn list(&self, students: Option<&[i64]>, filter: &Filter) -> Result<Vec<api::Submission>> {
        let (problem, before) = (
            filter.problem.to_lowercase(),
            filter.before.unwrap_or(i64::MAX),
        );
        let mut visible = Vec::new();
        for found in self
            .store
            .newest_submissions(students, &problem, before, PAGE as u32)?
        {
            visible.extend(self.may_see(&found)?.then_some(found));
        }
        self.describe(&visible, Detail::Brief)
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

    /// The seconds until `jobs` more jobs are done, if they take as long as the latest did.
    pub fn expected_wait(&self, jobs: usize) -> Result<Option<f64>> {
        let at_once = self.store.running_jobs(Owner::Server)?.len().max(1);
        let each = self.store.usual_job_seconds()?;
        Ok(each.map(|each| each * jobs.div_ceil(at_once) as f64))
    }

    fn describe(&self, submissions: &[Submission], detail: Detail) -> Result<Vec<api::Submission>> {
        let (config, mut line) = (&self.site.config, None);
        // A student sees only their own team's submissions.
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
            let arguments = self.store.own_arguments(id)?;
            let (results, stale) = match (state, &failure) {
                (JobState::Done, None) if arguments.is_some() => {
                    (self.store.results(id, detail)?, None)
                }
                (JobState::Done, None) => self.results(submission, detail)?,
                _ => (Vec::new(), None),
            };
            let verdicts = results.iter().map(|result| result.entry.verdict);
            let verdict = verdicts.min_by_key(|verdict| *verdict == Verdict::Accepted);
            let (verdict, failure) = match failure {
                Some(cause) => (
                    Some(Verdict::JudgeError),
                    Some(if self.you.staff {
                        without_server_paths(config, &cause)
                    } else {
                        FAILED.into()
                    }),
                ),
                None if state == JobState::Done && verdict.is_none() => (
                    Some(Verdict::Skipped),
                    Some(stale.map_or("it has not been judged".to_owned(), |why| why.to_string())),
                ),
                None => (verdict, None),
            };
            let deadline = self.deadline(&submission.problem, submission.student)?;
            let position = line
                .iter()
                .flatten()
                .position(|&other| other == id)
                .map(|index| index + 1);
            let reported = results.iter().filter(|_| detail == Detail::Full);
            let mut reports =
                Vec::from_iter(reported.map(|result| disclosed(config, result.report())));
            let repeat = self.repeat_command(submission, &results)?;
            // The judge's own command runs only on the server. The download is for the first failure.
            let mut in_any_folder = repeat
                .as_ref()
                .map(|_| format!("podium submit --repeat {id}"));
            for entry in reports.iter_mut().flat_map(|report| &mut report.entries) {
                entry.repeat = entry.repeat.take().and_then(|_| in_any_folder.take());
                if let Some(part) = &entry.part {
                    entry.name += &format!(":{part}");
                }
            }
            Ok(api::Submission {
                id,
                student: labels.of(&self.store.student(submission.student)?),
                problem: submission.problem.clone(),
                queue: submission.queue,
                name: submission.name.clone(),
                toolchain: submission
                    .toolchain
                    .clone()
                    .filter(|_| !config.has_parts(&submission.problem)),
                submitted_at: deadline.submitted_at(submission),
                late: submission.queue == Queue::Ranked && deadline.lateness(submission).days > 0,
                state,
                position,
                wait_s: position
                    .map(|place| self.expected_wait(place))
                    .transpose()?
                    .flatten(),
                arguments,
                grade: None,
                warning: None,
                stages: self.site.stages.of(id),
                verdict,
                speedup: results
                    .first()
                    .filter(|result| result.entry.part.is_none())
                    .and_then(|result| result.entry.speedup),
                parts: Vec::from_iter(
                    results
                        .chunk_by(|a, b| a.entry.part == b.entry.part)
                        .filter_map(|own| {
                            let Entry {
                                part,
                                verdict,
                                speedup,
                                ..
                            } = &own[0].entry;
                            Some(api::PartVerdict {
                                part: part.clone()?,
                                verdict: *verdict,
                                speedup: *speedup,
                            })
                        }),
                ),
                failure,
                stale: stale.map(|why| why.to_string()),
                left_out: Vec::new(),
                has_public_failure: results.iter().any(|result| result.entry.repeat.is_some()),
                repeat,
                reports,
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
        let place = |result: &SuiteResult| suites.iter().position(|run| run.is_of(result));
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
}
