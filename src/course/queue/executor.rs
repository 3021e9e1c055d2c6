//! The seam between the queue and the machines that judge.

use std::time::Duration;

use crate::course::{Job, SuiteResult};
use crate::support::error::{Error, Result};

/// How one try at a job ended.
pub enum Delivery {
    Judged(Vec<SuiteResult>),
    /// The judge could not work, for a cause that other jobs would meet too.
    JudgeFailed(Error),
    /// This job alone cannot be judged, and another try would not help.
    Abandoned(String),
}

/// What the worker tells its caller, besides the judge's own events.
pub enum Progress<'a> {
    Judged(i64, &'a [SuiteResult]),
    /// A try at this submission failed, for this cause. It may get another.
    Failed(i64, &'a str),
    /// Something about the queue as a whole.
    Note(String),
    Warning(String),
}

pub trait Executor {
    /// How many jobs may run at once.
    fn capacity(&self) -> usize;

    /// Whether a job goes on running between two calls of `advance`, and while podium is stopped.
    fn is_detached(&self) -> bool;

    /// Does ahead of time what a job like this one would have to wait for.
    fn prepare_for(&mut self, _: &Job) -> Result<()> {
        Ok(())
    }

    /// Works on `jobs`, which are all that are still wanted, and delivers those that have ended.
    /// Returns how long to wait before the next call.
    fn advance(
        &mut self,
        jobs: &[Job],
        deliver: &mut dyn FnMut(&Job, Delivery) -> Result<()>,
    ) -> Result<Duration>;
}
