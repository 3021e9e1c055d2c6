//! Whether a submission is taken: deadlines, quotas and toolchains.

use jiff::{SignedDuration, Timestamp};

use super::offer::Offer;
use super::refusal::{Outcome, Refusal};
use super::site::{Desk, lock};
use super::tables::jobs;
use super::upload::Upload;
use crate::client::api::{self, Wishes};
use crate::course::{Queue, Submission};
use crate::programs::{Source, detect};
use crate::support::content_hash::ContentHash;
use crate::support::error::Result;
use crate::support::text::quote;

const DAY: SignedDuration = SignedDuration::from_hours(24);

/// One student's dates for one problem.
#[derive(Default)]
pub struct Dates {
    pub deadline: Option<Timestamp>,
    late_after: Option<Timestamp>,
    closed_after: Option<Timestamp>,
}

impl Dates {
    pub fn is_late(&self, at: Timestamp) -> bool {
        self.late_after.is_some_and(|last| at > last)
    }

    pub fn is_closed(&self, at: Timestamp) -> bool {
        self.closed_after.is_some_and(|last| at > last)
    }
}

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

impl Desk<'_> {
    pub fn dates(&self, problem: &str, student: i64) -> Result<Dates> {
        let config = &self.site.config;
        let (grading, key) = (config.grading(problem), (problem.to_owned(), student));
        let known = lock(&self.site.deadlines).get(&key).copied();
        let deadline = match known {
            Some(deadline) => deadline,
            None if grading.students.is_empty() => {
                grading.deadline.map(|moment| config.course.instant(moment))
            }
            None => self.store.deadline(config, problem, student)?,
        };
        lock(&self.site.deadlines).insert(key, deadline);
        let after = |start: Timestamp, span| start.saturating_add(span).unwrap_or(Timestamp::MAX);
        let grace = SignedDuration::from_mins(grading.late.grace_minutes.into());
        let late_after = deadline.map(|due| after(due, grace));
        let allowed = grading
            .late
            .max_days
            .map(|days| SignedDuration::from_hours(24 * i64::from(days)));
        Ok(Dates {
            deadline,
            late_after,
            closed_after: late_after
                .zip(allowed)
                .map(|(late, allowed)| after(late, allowed)),
        })
    }

    fn quota(&self, problem: &str, queue: Queue) -> Result<Quota> {
        let serve = &self.site.config.serve;
        Ok(Quota {
            per_day: match queue {
                Queue::Practice => serve.practice_per_day,
                Queue::Ranked => serve.ranked_per_day,
            },
            used: jobs::charged(
                self.store,
                self.you.student.id,
                problem,
                queue,
                Timestamp::now() - DAY,
            )?,
        })
    }

    pub fn terms(&self, offer: &Offer) -> Result<api::Problem> {
        let dates = self.dates(&offer.name, self.you.student.id)?;
        Ok(api::Problem {
            name: offer.name.clone(),
            about: offer.about.clone(),
            toolchains: offer.toolchains.clone(),
            deadline: dates.deadline,
            ranked_is_open: !self.you.staff && !dates.is_closed(Timestamp::now()),
            practice_left: self.quota(&offer.name, Queue::Practice)?.left(),
            ranked_left: self.quota(&offer.name, Queue::Ranked)?.left(),
        })
    }

    /// When this returns a number, the submission and its place in the queue are on the disk.
    pub fn accept(&self, problem: &str, upload: &Upload) -> Outcome<i64> {
        let (offer, student) = (self.site.offer(problem)?, self.you.student.id);
        let source = upload.source(&self.site.config)?;
        let draft = Submission {
            problem: offer.name.clone(),
            student,
            queue: upload.wishes.queue,
            toolchain: self.toolchain(offer, &source, &upload.wishes)?,
            origin: "online".to_owned(),
            submitted_at: Some(upload.arrived_at),
            ..Submission::default()
        };
        // A form that is sent again with other contents is another submission.
        let key = upload.key.as_ref().map(|key| {
            let Wishes {
                sanitize, profile, ..
            } = upload.wishes;
            let what = format!(
                "{student} {} {} {:?} {sanitize} {profile}",
                offer.name, draft.queue, draft.toolchain
            );
            ContentHash::default()
                .with(key)
                .with(what)
                .with(source.fingerprint().key())
                .key()
        });
        let accepted = self.store.atomically(|| {
            if let Some(earlier) = jobs::of_upload(self.store, key.as_deref())? {
                return Ok(Ok(earlier));
            } else if let Some(refusal) = self.objection(offer, upload)? {
                return Ok(Err(refusal));
            }
            let id = self.store.submit(draft, &source)?.id;
            jobs::add(self.store, id, key.as_deref(), &upload.wishes)?;
            Ok(Ok(id))
        })?;
        self.site.wake_judge();
        accepted
    }

    /// `None` if none recognises the files, which the judge will say in its own words.
    fn toolchain(
        &self,
        offer: &Offer,
        source: &Source,
        wishes: &Wishes,
    ) -> Outcome<Option<String>> {
        let config = &self.site.config;
        let chosen = wishes
            .toolchain
            .as_ref()
            .or(config.grading(&offer.name).toolchain.as_ref());
        let detected = || detect(config, source).map(|(name, _)| name.to_owned());
        match chosen.map(|name| name.to_lowercase()).or_else(detected) {
            Some(name) if !offer.toolchains.contains(&name) => Err(Refusal::bad(format_args!(
                "this course does not take the toolchain {} for {}; choose from: {}",
                quote(name),
                offer.name,
                offer.toolchains.join(", ")
            ))),
            name => Ok(name),
        }
    }

    fn objection(&self, offer: &Offer, upload: &Upload) -> Result<Option<Refusal>> {
        let (config, student, queue) =
            (&self.site.config, self.you.student.id, upload.wishes.queue);
        let (dates, quota) = (
            self.dates(&offer.name, student)?,
            self.quota(&offer.name, queue)?,
        );
        let waiting = jobs::count_waiting(self.store, student, queue)?;
        let (is_ranked, name) = (queue == Queue::Ranked, &offer.name);
        Ok(Some(
            if is_ranked && (upload.wishes.sanitize || upload.wishes.profile) {
                Refusal::bad("sanitizers and the profiler are for the practice queue")
            } else if is_ranked && self.you.staff {
                Refusal::forbidden("staff are not ranked or graded; use the practice queue")
            } else if is_ranked && dates.is_closed(upload.arrived_at) {
                let closed = config
                    .course
                    .local_time(dates.closed_after.unwrap_or_default());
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
                    "the {queue} queue holds {waiting} of yours already; wait for a verdict"
                );
                Refusal::too_many(cause, None)
            } else {
                return Ok(None);
            },
        ))
    }
}
