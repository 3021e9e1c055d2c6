//! Whether a submission is taken: deadlines, quotas and toolchains.

use jiff::{SignedDuration, Timestamp};

use super::refusal::{Refusal, WebResult};
use super::served_problem::ServedProblem;
use super::upload::Upload;
use super::view::UserView;
use crate::client::api::{self, UploadOptions};
use crate::course::{Deadline, Queue, Round, Submission};
use crate::programs::hand_in::HandIn;
use crate::programs::{Source, choose_toolchain};
use crate::support::content_hash::ContentHash;
use crate::support::error::Result;
use crate::support::text::quote;

const DAY: SignedDuration = SignedDuration::from_hours(24);

struct Quota {
    per_day: u32,
    /// Oldest first.
    used: Vec<Timestamp>,
}

impl Quota {
    fn left(&self) -> u32 {
        self.per_day.saturating_sub(self.used.len() as u32)
    }
}

impl UserView<'_> {
    pub fn own_deadline(&self, problem: &str) -> Result<Deadline> {
        self.site.deadline(self.store, problem, self.you.student.id)
    }

    fn quota(&self, problem: &str, queue: Queue) -> Result<Quota> {
        let serve = &self.site.config.serve;
        Ok(Quota {
            per_day: match queue {
                Queue::Practice => serve.practice_per_day,
                Queue::Ranked => serve.ranked_per_day,
            },
            used: self.store.charged_uploads(
                self.you.student.id,
                problem,
                queue,
                Timestamp::now() - DAY,
            )?,
        })
    }

    pub fn summary(&self, served: &ServedProblem) -> Result<api::Problem> {
        let deadline = self.own_deadline(&served.name)?;
        Ok(api::Problem {
            name: served.name.clone(),
            about: served.about.clone(),
            toolchains: served.toolchains.clone(),
            deadline: deadline.due,
            ranked_is_open: !self.you.staff && !deadline.lateness_at(Timestamp::now()).is_too_late,
            practice_left: self.quota(&served.name, Queue::Practice)?.left(),
            ranked_left: self.quota(&served.name, Queue::Ranked)?.left(),
        })
    }

    /// When this returns a number, the submission and its place in the queue are on the disk.
    pub fn accept(&self, problem: &str, mut upload: Upload) -> WebResult<i64> {
        let (served, student) = (self.site.served(problem)?, self.you.student.id);
        let HandIn {
            source, left_out, ..
        } = upload.hand_in(&self.site.config)?;
        let left_out = Vec::from_iter(left_out.iter().map(ToString::to_string));
        let draft = Submission {
            problem: served.name.clone(),
            student,
            queue: upload.options.queue,
            toolchain: self.toolchain(served, &source, &upload.options)?,
            origin: Submission::ONLINE.to_owned(),
            submitted_at: Some(upload.arrived_at),
            ..Submission::default()
        };
        let UploadOptions {
            queue,
            sanitize,
            profile,
            ..
        } = upload.options;
        let round = match queue {
            Queue::Practice => Round::Practice { sanitize, profile },
            Queue::Ranked => Round::Leaderboard,
        };
        // A form that is sent again with other contents is another submission.
        let key = upload.key.as_ref().map(|key| {
            let what = format!(
                "{student} {} {} {:?} {sanitize} {profile}",
                served.name, draft.queue, draft.toolchain
            );
            ContentHash::default()
                .with(key)
                .with(what)
                .with(source.hash().key())
                .key()
        });
        let accepted = self.store.atomically(|| {
            if let Some(earlier) = self.store.submission_of_upload(key.as_deref())? {
                return Ok(Ok(earlier));
            } else if let Some(refusal) = self.refusal(served, &upload)? {
                return Ok(Err(refusal));
            }
            let id = self.store.submit(draft, &source)?.id;
            self.store.set_left_out(id, &left_out)?;
            self.store.enqueue_upload(id, &round, key.as_deref())?;
            Ok(Ok(id))
        })?;
        self.site.notify_worker();
        accepted
    }

    /// `None` if no toolchain recognises the files. The verdict then says so.
    fn toolchain(
        &self,
        served: &ServedProblem,
        source: &Source,
        options: &UploadOptions,
    ) -> WebResult<Option<String>> {
        let chosen = options.toolchain.as_deref();
        // An unknown name is refused below, with the names that the course takes.
        let found =
            choose_toolchain(&self.site.config, &served.name, chosen, source).unwrap_or(chosen);
        match found.map(str::to_owned) {
            Some(name) if !served.toolchains.contains(&name) => Err(Refusal::bad(format_args!(
                "this course does not take the toolchain {} for {}; choose from: {}",
                quote(name),
                served.name,
                served.toolchains.join(", ")
            ))),
            name => Ok(name),
        }
    }

    fn refusal(&self, served: &ServedProblem, upload: &Upload) -> Result<Option<Refusal>> {
        let (config, student, queue) =
            (&self.site.config, self.you.student.id, upload.options.queue);
        let (deadline, quota) = (
            self.own_deadline(&served.name)?,
            self.quota(&served.name, queue)?,
        );
        let waiting = self.store.count_waiting(student, queue)?;
        let (is_ranked, name) = (queue == Queue::Ranked, &served.name);
        Ok(Some(
            if is_ranked && (upload.options.sanitize || upload.options.profile) {
                Refusal::bad("sanitizers and the profiler are for the practice queue")
            } else if is_ranked && self.you.staff {
                Refusal::forbidden("staff are not ranked or graded; use the practice queue")
            } else if is_ranked && deadline.lateness_at(upload.arrived_at).is_too_late {
                let closed = config
                    .course
                    .local_time(deadline.closes_at().unwrap_or_default());
                Refusal::forbidden(format_args!(
                    "the ranked queue of {name} closed at {closed}; practice is still open"
                ))
            } else if quota.per_day == 0 {
                Refusal::forbidden(format_args!("this course has no {queue} queue"))
            } else if quota.left() == 0 {
                let free_at = quota.used[quota.used.len() - quota.per_day as usize] + DAY;
                let cause = format!(
                    "you have made your {} {queue} submissions to {name} for these 24 hours; the next is possible at {}",
                    quota.per_day,
                    config.course.local_time(free_at)
                );
                Refusal::too_many(
                    cause,
                    free_at.duration_since(upload.arrived_at).try_into().ok(),
                )
            } else if waiting >= config.serve.waiting.get().into() {
                let cause = format!(
                    "you already have {waiting} waiting in the {queue} queue; wait for a verdict"
                );
                Refusal::too_many(cause, None)
            } else {
                return Ok(None);
            },
        ))
    }
}
