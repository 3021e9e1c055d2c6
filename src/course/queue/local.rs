//! Judging on this machine.

use std::collections::HashSet;
use std::time::Duration;

use super::executor::{Delivery, Executor};
use crate::course::{Grader, Job, Store};
use crate::support::error::{Error, Result};

pub struct ThisMachine<'a> {
    pub store: &'a Store,
    pub grader: Grader<'a>,
    pub capacity: usize,
}

impl Executor for ThisMachine<'_> {
    fn capacity(&self) -> usize {
        self.capacity
    }

    fn is_detached(&self) -> bool {
        false
    }

    fn prepare_for(&mut self, job: &Job) -> Result<()> {
        self.grader.prepare_for(job, &self.store.known_landmarks()?)
    }

    fn advance(
        &mut self,
        jobs: &[Job],
        deliver: &mut dyn FnMut(&Job, Delivery) -> Result<()>,
    ) -> Result<Duration> {
        let mut batch = Vec::new();
        for job in jobs {
            match self.store.source_of(job.submission) {
                Ok(source) => batch.push((job.clone(), source)),
                Err(cause) => deliver(job, Delivery::Abandoned(cause.to_string()))?,
            }
        }
        let mut delivered = HashSet::new();
        let ran = self.grader.run(
            &batch,
            &self.store.known_landmarks()?,
            &mut |job, results| {
                deliver(job, Delivery::Judged(results))?;
                delivered.insert(job.submission);
                Ok(())
            },
        );
        if let Err(error) = ran {
            for (job, _) in batch
                .iter()
                .filter(|(job, _)| !delivered.contains(&job.submission))
            {
                let same = match &error {
                    Error::Input(cause) => Error::input(cause),
                    other => Error::failure(other),
                };
                deliver(job, Delivery::JudgeFailed(same))?;
            }
        }
        Ok(Duration::ZERO)
    }
}
