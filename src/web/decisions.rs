//! What staff can change on the site. Each change is stored in one write with who, when and why.

use jiff::Timestamp;

use super::log;
use super::refusal::{Refusal, WebResult};
use super::view::UserView;
use crate::config::Moment;
use crate::course::queue::{Again, all_that_may_count, final_jobs};
use crate::course::roster::Roster;
use crate::course::{Action, Decision, Identity, Round, Store, Student, Submission};
use crate::support::error::{Error, Result};
use crate::support::text::quote;

pub const MAX_REASON_LETTERS: usize = 300;

/// Why staff do something. It is not empty.
pub struct Reason(String);

impl Reason {
    pub fn new(typed: &str) -> WebResult<Self> {
        match typed.trim() {
            "" => Err(Refusal::bad("give a reason, for the record")),
            long if long.chars().count() > MAX_REASON_LETTERS => Err(Refusal::bad(format_args!(
                "a reason may have at most {MAX_REASON_LETTERS} letters"
            ))),
            reason => Ok(Self(reason.to_owned())),
        }
    }
}

/// For errors whose cause staff can mend.
fn refusable(error: Error) -> Refusal {
    match error {
        Error::Input(cause) => Refusal::bad(cause),
        failure => failure.into(),
    }
}

impl UserView<'_> {
    fn record(
        &self,
        store: &Store,
        problem: Option<&str>,
        student: Option<i64>,
        action: Action,
        reason: &str,
    ) -> Result<()> {
        store.decide(&Decision {
            problem: problem.map(str::to_owned),
            student,
            action,
            made_by: self.you.student.id,
            made_at: Timestamp::now(),
            reason: reason.to_owned(),
        })?;
        let whom = student.map(|id| store.student(id)).transpose()?;
        let subjects = problem
            .map(str::to_owned)
            .into_iter()
            .chain(whom.map(|whom| whom.identity.label()));
        let (author, subjects) = (
            self.you.student.identity.label(),
            Vec::from_iter(subjects).join(", "),
        );
        log::event(format_args!(
            "{author} {} ({subjects})",
            self.in_words(action)
        ));
        Ok(())
    }

    /// Completes a sentence that starts with who did it.
    pub fn in_words(&self, action: Action) -> String {
        match action {
            Action::Extension {
                deadline: Some(due),
            } => format!("gave an extension to {}", self.local_time(due)),
            Action::Extension { deadline: None } => "withdrew the extension".to_owned(),
            Action::Override {
                points: Some(points),
            } => format!("set the grade to {points} points"),
            Action::Override { points: None } => "withdrew the override".to_owned(),
            Action::NewToken => "gave out a new token".to_owned(),
            Action::RevokeToken => "revoked the token".to_owned(),
            Action::Rejudge {
                submission: Some(id),
            } => format!("re-judged submission {id}"),
            Action::Rejudge { submission: None } => "re-judged the class".to_owned(),
            Action::FinalGrading { submissions } => {
                format!("started the final grading, with {submissions} to judge")
            }
        }
    }

    pub fn student(&self, id: i64) -> WebResult<Student> {
        let found = self
            .store
            .students()?
            .into_iter()
            .find(|student| student.id == id);
        found.ok_or_else(|| Refusal::missing(format_args!("there is no student {id}")))
    }

    /// The rubric's total for a student who is graded on `problem`.
    fn total_for(&self, problem: &str, student: i64) -> WebResult<f64> {
        let grade = self.grade(problem, student)?;
        let total = grade.map(|grade| grade.out_of);
        total.ok_or_else(|| Refusal::bad(format_args!("this person is not graded on {problem}")))
    }

    /// The extension that the student's team has got on the site.
    pub fn granted_extension(&self, problem: &str, student: i64) -> Result<Option<Timestamp>> {
        let team = self.class(problem)?.team_of(student);
        let mut decisions = self.store.decisions(Some(problem))?.into_iter().rev();
        let newest = decisions.find_map(|decision| match (decision.action, decision.student) {
            (Action::Extension { deadline }, Some(whose)) if team.contains(&whose) => {
                Some(deadline)
            }
            _ => None,
        });
        Ok(newest.flatten())
    }

    /// `typed` is a time in the course's zone. `None` withdraws the extension.
    pub fn extend(
        &self,
        problem: &str,
        student: i64,
        typed: Option<&str>,
        reason: Reason,
    ) -> WebResult<()> {
        self.total_for(problem, student)?;
        let config = &self.site.config;
        let read = |typed: &str| {
            let common = config
                .grading(problem)
                .deadline
                .map(|due| config.course.instant(due));
            let common = common
                .ok_or_else(|| Refusal::bad(format_args!("{problem} has no deadline to extend")))?;
            let moment = Moment::try_from(toml::Value::from(typed)).map_err(Refusal::bad)?;
            Some(config.course.instant(moment))
                .filter(|&due| due > common)
                .ok_or_else(|| {
                    Refusal::bad(format_args!(
                        "an extension must end after the deadline, {}",
                        self.local_time(common)
                    ))
                })
        };
        let deadline = typed.map(read).transpose()?;
        if let Some(granted) = self
            .granted_extension(problem, student)?
            .filter(|&granted| deadline.is_some_and(|new| new < granted))
        {
            return Err(Refusal::bad(format_args!(
                "this would shorten the extension to {}; if that is meant, withdraw it first",
                self.local_time(granted)
            )));
        }
        let action = Action::Extension { deadline };
        Ok(self.record(self.store, Some(problem), Some(student), action, &reason.0)?)
    }

    /// `None` withdraws the override. Only a `bonus` may take it above the total.
    pub fn set_points(
        &self,
        problem: &str,
        students: &[i64],
        typed: Option<&str>,
        bonus: bool,
        reason: Reason,
    ) -> WebResult<()> {
        let read = |typed: &str| {
            let points = typed
                .trim()
                .parse()
                .ok()
                .filter(|points| (0.0..=1e9).contains(points));
            points.ok_or_else(|| {
                Refusal::bad(format_args!(
                    "{} is not a number of points, such as 42.5",
                    quote(typed)
                ))
            })
        };
        let points: Option<f64> = typed.map(read).transpose()?;
        for &student in students {
            let total = self.total_for(problem, student)?;
            if let Some(points) = points.filter(|&points| points > total && !bonus) {
                return Err(Refusal::bad(format_args!(
                    "{points} points are more than the total of {total}; if that is meant, tick \"Bonus\""
                )));
            }
        }
        let record = |&id: &i64| {
            self.record(
                self.store,
                Some(problem),
                Some(id),
                Action::Override { points },
                &reason.0,
            )
        };
        Ok(self
            .store
            .atomically(|| students.iter().try_for_each(record))?)
    }

    /// Returns the new student and their token.
    pub fn enrol(
        &self,
        who: &Identity,
        staff: bool,
        reason: Reason,
    ) -> WebResult<(Student, String)> {
        let (roster, mut token) = (Roster::open(&self.site.config)?, String::new());
        let store = roster.store();
        let student = store.atomically(|| {
            roster.add(who, staff, |issued| {
                token = issued.to_owned();
                Ok(())
            })?;
            let account = store.account_of_token(&token)?;
            let student = account
                .ok_or_else(|| Error::failure("a new token is not in the store"))?
                .student;
            self.record(store, None, Some(student.id), Action::NewToken, &reason.0)?;
            Ok(student)
        });
        Ok((student.map_err(refusable)?, token))
    }

    /// Ends the person's token and sessions, and with `renew` returns a new token.
    pub fn replace_token(
        &self,
        student: i64,
        renew: bool,
        reason: Reason,
    ) -> WebResult<Option<String>> {
        if student == self.you.student.id {
            return Err(Refusal::bad(
                "this would lock you out; ask another member of the staff to do it",
            ));
        }
        let store = self.store;
        Ok(store.atomically(|| {
            let is_staff = store.staff()?.contains(&student);
            store.revoke_token(student)?;
            if !renew {
                return self
                    .record(store, None, Some(student), Action::RevokeToken, &reason.0)
                    .map(|()| None);
            }
            store.set_enrolled(student, !is_staff)?;
            self.record(store, None, Some(student), Action::NewToken, &reason.0)?;
            store.issue_token(student, is_staff)
        })?)
    }

    /// Queues for the server what `podium grade` would judge.
    pub fn start_final_grading(&self, problem: &str, reason: Reason) -> WebResult<()> {
        let store = self.store;
        let jobs =
            final_jobs(store, &self.site.config, problem, &Again::default()).map_err(refusable)?;
        let queued = store.atomically(|| {
            for (job, _) in &jobs {
                if !store.enqueue_final(job)? {
                    return Err(Error::input(format_args!(
                        "submission {} is being judged for the leaderboard; try again when it has its verdict",
                        job.submission
                    )));
                }
            }
            let action = Action::FinalGrading { submissions: jobs.len() };
            self.record(store, Some(problem), None, action, &reason.0)
        });
        self.site.notify_worker();
        queued.map_err(refusable)
    }

    /// A re-judge needs no reason, because scripts ask for one without.
    pub fn rejudge(&self, submission: &Submission, reason: &str) -> Result<()> {
        self.enqueue_again(
            &submission.problem,
            Some(submission),
            std::slice::from_ref(submission),
            reason,
        )
    }

    /// Every submission that may count.
    pub fn rejudge_class(&self, problem: &str, reason: &str) -> Result<()> {
        self.enqueue_again(
            problem,
            None,
            &all_that_may_count(self.store, &self.site.config, problem)?,
            reason,
        )
    }

    fn enqueue_again(
        &self,
        problem: &str,
        only: Option<&Submission>,
        submissions: &[Submission],
        reason: &str,
    ) -> Result<()> {
        let round = Round::for_grades(&self.site.config, problem);
        let action = Action::Rejudge {
            submission: only.map(|one| one.id),
        };
        self.store.atomically(|| {
            (submissions.iter())
                .try_for_each(|submission| self.store.enqueue_again(submission, &round))?;
            self.record(
                self.store,
                Some(problem),
                only.map(|one| one.student),
                action,
                reason.trim(),
            )
        })?;
        self.site.notify_worker();
        Ok(())
    }
}
