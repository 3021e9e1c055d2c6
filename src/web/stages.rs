//! What the judge has begun on each running submission, and the server's log of the queue.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use super::log;
use crate::course::Job;
use crate::course::queue::Progress;
use crate::judge::Event;
use crate::runner::MachineLock;
use crate::support::mutex::lock;

#[derive(Default)]
pub struct Stages {
    by_submission: Mutex<HashMap<i64, Vec<String>>>,
    last_sign_of_life: Mutex<Option<Instant>>,
}

impl Stages {
    pub fn of(&self, submission: i64) -> Vec<String> {
        lock(&self.by_submission)
            .get(&submission)
            .cloned()
            .unwrap_or_default()
    }

    /// Notes that the worker is not held up.
    pub fn heartbeat(&self) {
        *lock(&self.last_sign_of_life) = Some(Instant::now());
    }

    pub fn silence(&self) -> Duration {
        lock(&self.last_sign_of_life).map_or(Duration::ZERO, |at| at.elapsed())
    }

    pub fn note(&self, submission: i64, event: Event) {
        self.heartbeat();
        let stage = match event {
            Event::Stage(stage) => stage,
            Event::Waiting => {
                let holders = MachineLock::holders().unwrap_or_default();
                let who = match submission {
                    Job::NO_SUBMISSION => "the judge".to_owned(),
                    id => format!("submission {id}"),
                };
                log::event(format_args!(
                    "{who} waits for the machine's lock: {holders}"
                ));
                "waiting for the machine".to_owned()
            }
            Event::Warning(text) => return log::warning(text),
            Event::Step(_) | Event::Failed(_) => return,
        };
        let mut all = lock(&self.by_submission);
        let stages = all.entry(submission).or_default();
        if stages.last() != Some(&stage) && submission != Job::NO_SUBMISSION {
            stages.push(stage);
        }
    }

    pub fn log(&self, progress: Progress) {
        match progress {
            Progress::Judged(id, results) => {
                lock(&self.by_submission).remove(&id);
                let verdicts = Vec::from_iter(
                    results
                        .iter()
                        .map(|result| result.entry.verdict.to_string()),
                );
                log::event(format_args!("submission {id}: {}", verdicts.join(", ")));
                let unjudged = results
                    .iter()
                    .find(|result| !result.entry.verdict.is_judged());
                if let Some(cause) = unjudged.and_then(|result| result.entry.message.as_ref()) {
                    log::warning(format_args!("submission {id} was not judged: {cause}"));
                }
            }
            Progress::Failed(id, cause) => {
                lock(&self.by_submission).remove(&id);
                log::warning(format_args!("submission {id}: {cause}"));
            }
            Progress::Note(text) => log::event(text),
            Progress::Warning(text) => log::warning(text),
        }
    }
}
