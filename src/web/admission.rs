//! Whether a submission is taken: deadlines, quotas and toolchains.

use jiff::{SignedDuration, Timestamp};

use super::log;
use super::refusal::{Refusal, WebResult};
use super::served_problem::ServedProblem;
use super::upload::Upload;
use super::view::UserView;
use crate::client::api::{self, UploadOptions};
use crate::config::Counts;
use crate::course::{Queue, Round, Submission};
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
    /// A team shares one quota.
    fn quota(&self, problem: &str, queue: Queue) -> Result<Quota> {
        let serve = &self.site.config.serve;
        Ok(Quota {
            per_day: match queue {
                Queue::Practice => serve.practice_per_day,
                Queue::Ranked => serve.ranked_per_day,
            },
            used: self.store.charged_uploads(
                &self.own_team(problem)?,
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
            closes_at: deadline.closes_at(),
            grade: self.own_grade(&served.name)?,
            ranked_is_open: !self.you.staff && !deadline.lateness_at(Timestamp::now()).is_too_late,
            practice_left: self.quota(&served.name, Queue::Practice)?.left(),
            ranked_left: self.quota(&served.name, Queue::Ranked)?.left(),
        })
    }

    /// When this returns a number, the submission and its place in the queue are on the disk.
    pub fn accept(&self, problem: &str, mut upload: Upload) -> WebResult<i64> {
        let (served, student) = (self.site.served(problem)?, self.you.student.id);
        if let Some(case) = &upload.options.own_case {
            let config = &self.site.config;
            case.check(config, config.problem(&served.name)?.1)
                .map_err(Refusal::bad)?;
        }
        if let Some(earlier) = upload.options.baseline {
            let earlier = self.submission(earlier)?;
            if upload.options.queue == Queue::Ranked || upload.options.own_case.is_some() {
                return Err(Refusal::bad(
                    "a baseline is for the practice queue, on its public cases",
                ));
            } else if earlier.problem != served.name || earlier.refusal.is_some() {
                return Err(Refusal::bad(format_args!(
                    "submission {} is not a program for {}",
                    earlier.id, served.name
                )));
            }
        }
        let HandIn {
            source, left_out, ..
        } = upload.hand_in(&self.site.config, &served.name)?;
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
            let hash = ContentHash::default()
                .with(key)
                .with(what)
                .with(source.hash().key());
            let own_case = upload
                .options
                .own_case
                .iter()
                .map(|case| format!("{case:?}"));
            let baseline = upload.options.baseline.map(|earlier| earlier.to_string());
            own_case.chain(baseline).fold(hash, ContentHash::with).key()
        });
        let accepted = self.store.atomically(|| {
            if let Some(earlier) = self.store.submission_of_upload(key.as_deref())? {
                return Ok(Ok(earlier));
            } else if let Some(refusal) = self.refusal(served, &upload)? {
                return Ok(Err(refusal));
            }
            let id = self.store.submit(draft, &source)?.id;
            self.store.set_left_out(id, &left_out)?;
            if let Some(case) = &upload.options.own_case {
                self.store.set_own_case(id, case)?;
            }
            if let Some(earlier) = upload.options.baseline {
                self.store.set_baseline(id, earlier)?;
            }
            self.store.enqueue_upload(id, &round, key.as_deref())?;
            let author = self.you.student.identity.label();
            log::event(format_args!(
                "submission {id} to {}, {queue}, from {author}",
                served.name
            ));
            Ok(Ok(id))
        })?;
        // They were read before this submission was stored.
        self.classes.take();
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
        let config = &self.site.config;
        // Each part has its own. That of the whole hand-in only tells Slurm whether to ask for a GPU.
        if config.has_parts(&served.name) {
            return Ok(choose_toolchain(config, &served.name, None, source)?.map(str::to_owned));
        }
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

    /// Whether a form that was opened earlier sends a late submission that could cost points. Without
    /// points to lose it is taken, because it may be the student's only chance.
    fn is_unwarned_loss(&self, problem: &str, upload: &Upload) -> Result<bool> {
        let days_late = self
            .own_deadline(problem)?
            .lateness_at(upload.arrived_at)
            .days;
        Ok(upload
            .announced_days_late
            .is_some_and(|announced| announced < days_late)
            && self.site.config.grading(problem).counts == Counts::Last
            && self
                .own_grade(problem)?
                .is_some_and(|grade| grade.at_stake().is_some()))
    }

    fn refusal(&self, served: &ServedProblem, upload: &Upload) -> Result<Option<Refusal>> {
        let (config, queue, team) = (
            &self.site.config,
            upload.options.queue,
            self.own_team(&served.name)?,
        );
        let (you_have, your) = if team.len() > 1 {
            ("your team has", "its")
        } else {
            ("you have", "your")
        };
        let (deadline, quota) = (
            self.own_deadline(&served.name)?,
            self.quota(&served.name, queue)?,
        );
        let waiting = self.store.count_waiting(&team, queue)?;
        let (is_ranked, name) = (queue == Queue::Ranked, &served.name);
        Ok(Some(
            if is_ranked && (upload.options.sanitize || upload.options.profile) {
                Refusal::bad("sanitizers and explanations are for the practice queue")
            } else if is_ranked && upload.options.own_case.is_some() {
                Refusal::bad("your own arguments and input files are for the practice queue")
            } else if is_ranked && self.you.staff {
                Refusal::forbidden("staff are not ranked or graded; use the practice queue")
            } else if is_ranked && deadline.lateness_at(upload.arrived_at).is_too_late {
                let closed = config
                    .course
                    .local_time(deadline.closes_at().unwrap_or_default());
                Refusal::forbidden(format_args!(
                    "the ranked queue of {name} closed at {closed}; practice is still open"
                ))
            } else if is_ranked && self.is_unwarned_loss(name, upload)? {
                Refusal::bad(
                    "this submission became late, or later, after you opened the form, and it would replace one that may earn more; \
                     read the warning below, and send it again if you still want that",
                )
            } else if quota.per_day == 0 {
                Refusal::forbidden(format_args!("this course has no {queue} queue"))
            } else if quota.left() == 0 {
                let free_at = quota.used[quota.used.len() - quota.per_day as usize] + DAY;
                let cause = format!(
                    "{you_have} made {your} {} {queue} submissions to {name} for these 24 hours; the next is possible at {}",
                    quota.per_day,
                    config.course.local_time(free_at)
                );
                Refusal::too_many(
                    cause,
                    free_at.duration_since(upload.arrived_at).try_into().ok(),
                )
            } else if waiting >= config.serve.waiting.get().into() {
                let cause = format!(
                    "{you_have} {waiting} waiting in the {queue} queue already; wait for a verdict"
                );
                Refusal::too_many(cause, None)
            } else {
                return Ok(None);
            },
        ))
    }
}
