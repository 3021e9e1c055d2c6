//! What the judge has begun on each running submission, and the server's log of the queue.

use std::collections::HashMap;
use std::sync::Mutex;

use crate::course::queue::Progress;
use crate::judge::Event;
use crate::support::mutex::lock;
use crate::support::output::{remark, warn};
use crate::support::text::one_line;

#[derive(Default)]
pub struct Stages(Mutex<HashMap<i64, Vec<String>>>);

impl Stages {
    pub fn of(&self, submission: i64) -> Vec<String> {
        lock(&self.0).get(&submission).cloned().unwrap_or_default()
    }

    pub fn note(&self, submission: i64, event: Event) {
        let stage = match event {
            Event::Stage(stage) => stage,
            Event::Waiting => "waiting for the machine".to_owned(),
            Event::Warning(text) => return warn(text),
            Event::Step(_) => return,
        };
        let mut all = lock(&self.0);
        let stages = all.entry(submission).or_default();
        if stages.last() != Some(&stage) {
            stages.push(stage);
        }
    }

    pub fn log(&self, progress: Progress) {
        match progress {
            Progress::Judged(id, results) => {
                lock(&self.0).remove(&id);
                let verdicts = Vec::from_iter(
                    results
                        .iter()
                        .map(|result| result.entry.verdict.to_string()),
                );
                remark(format_args!("submission {id}: {}", verdicts.join(", ")));
            }
            Progress::Failed(id, cause) => {
                lock(&self.0).remove(&id);
                warn(format_args!("submission {id}: {}", one_line(cause)));
            }
            Progress::Note(text) => remark(one_line(&text)),
            Progress::Warning(text) => warn(text),
        }
    }
}
