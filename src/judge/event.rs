//! What the judge is doing, for whoever shows progress.

use super::{Entry, Judge};

#[derive(Debug, Clone)]
pub enum Event {
    /// A stage that may take a while.
    Stage(String),
    /// One step within it.
    Step(String),
    /// Another podium process has the machine.
    Waiting,
    Warning(String),
    /// A line on a program's first failure, for a user who waits for the whole report.
    Failed(String),
}

pub type Events<'a> = &'a (dyn Fn(Event) + Sync);

impl Judge<'_> {
    /// Says so if `entry` is a program that has failed. Its message holds nothing of a hidden case.
    pub(super) fn tell_failure(&self, entry: &Entry) {
        let first_line = (entry.message.as_deref()).and_then(|message| message.lines().next());
        if let Some(cause) = first_line.filter(|_| !entry.built_in) {
            let Entry { name, verdict, .. } = entry;
            self.tell(Event::Failed(format!("{name}: {verdict}: {cause}")));
        }
    }
}
