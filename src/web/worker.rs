//! Takes jobs from the queue to the judge: one at a time on this machine, or several on Slurm.

use std::convert::Infallible;
use std::sync::mpsc::Receiver;
use std::thread;
use std::time::Duration;

use super::site::{Site, lock};
use super::tables::jobs::{self, Job};
use crate::course::slurm::Cluster;
use crate::course::{Detail, Grader, Order, Queue, Round, Store, SuiteResult};
use crate::judge::{Event, Judge, Verdict};
use crate::runner::Isolation;
use crate::support::error::{Error, Result};
use crate::support::output::{remark, warn};
use crate::support::text::one_line;

/// A job is given up after this many starts: it may be what stops the server.
const MAX_STARTS: u32 = 5;
/// A fault of the judge's gets one more try, on cases that are staged afresh.
const MAX_FAULTS: u32 = 2;
const PAUSE: Duration = Duration::from_secs(2);
/// Out on Slurm at once, unless `slurm.nodes` says. The rest wait here, where turns are fair.
const DEFAULT_NODES: usize = 8;

pub struct Worker<'a> {
    pub site: &'a Site,
    pub store: &'a Store,
    pub bell: Receiver<()>,
}

/// Shows the judge's stages to those whose submissions run.
pub fn relay(site: &Site, event: Event) {
    let stage = match event {
        Event::Stage(stage) => stage,
        Event::Waiting => "waiting for the machine".to_owned(),
        Event::Warning(text) => return warn(text),
        Event::Step(_) => return,
    };
    for stages in lock(&site.stages)
        .values_mut()
        .filter(|stages| stages.last() != Some(&stage))
    {
        stages.push(stage.clone());
    }
}

impl Worker<'_> {
    pub fn run_here(&self, judge: &Judge) -> Result<Infallible> {
        let mut grader = Grader::new(judge);
        repeat(|| {
            // Whatever is marked as running was cut off, by a crash or a failed write.
            for job in jobs::running(self.store)? {
                let failure = format!("it was started {MAX_STARTS} times, and never finished");
                jobs::release(
                    self.store,
                    job.submission,
                    Some(&*failure).filter(|_| job.attempts >= MAX_STARTS),
                )?;
            }
            while let Some(job) = jobs::take(self.store)? {
                lock(&self.site.stages).insert(job.submission, Vec::new());
                let judged = self.judge(&mut grader, &job);
                lock(&self.site.stages).clear();
                match judged {
                    Ok(outcomes) => self.record(job.submission, &outcomes),
                    Err(cause) => {
                        grader = Grader::new(judge);
                        self.fail(&job, &cause)?;
                    }
                }
            }
            let _ = self.bell.recv();
            Ok(())
        })
    }

    pub fn run_on_slurm(&self) -> Result<Infallible> {
        let config = &self.site.config;
        let log = |event| match event {
            Event::Stage(text) => remark(one_line(&text)),
            other => relay(self.site, other),
        };
        let mut cluster = Cluster::new(config, self.store, "serve", Isolation::Full, &log)?;
        let nodes = config
            .slurm
            .nodes
            .map_or(DEFAULT_NODES, |nodes| nodes.get().into());
        repeat(|| {
            let mut running = jobs::running(self.store)?;
            while running.len() < nodes
                && let Some(job) = jobs::take(self.store)?
            {
                running.push(job);
            }
            let mut orders = Vec::new();
            for job in &running {
                match self.order(job) {
                    Ok(order) => orders.push(order),
                    Err(cause) => self.fail(job, &cause)?,
                }
            }
            *lock(&self.site.stages) = orders
                .iter()
                .map(|order| (order.submission, vec!["on the cluster".to_owned()]))
                .collect();
            let abandoned = cluster.advance(&orders, &mut |order, outcomes| {
                self.record(order.submission, &outcomes);
                Ok(())
            })?;
            for (submission, last_words) in abandoned {
                let cause = format!("no Slurm task finished it: {last_words}");
                warn(format_args!("submission {submission}: {cause}"));
                jobs::release(self.store, submission, Some(&cause))?;
            }
            match running.is_empty() {
                true => drop(self.bell.recv()),
                false => thread::sleep(PAUSE),
            }
            Ok(())
        })
    }

    fn judge(&self, grader: &mut Grader, job: &Job) -> Result<Vec<SuiteResult>> {
        let order = self.order(job)?;
        let source = self.store.source_of(&order)?;
        let mut found = Vec::new();
        grader.known_landmarks = self.store.complete_landmarks()?;
        grader.run(&[(order, source)], &mut |_, outcomes| {
            found = outcomes;
            Ok(())
        })?;
        let fault = found
            .iter()
            .find(|outcome| outcome.entry.verdict == Verdict::JudgeError);
        match fault.filter(|_| job.attempts < MAX_FAULTS) {
            Some(fault) => Err(Error::Failure(
                fault.entry.message.clone().unwrap_or_default(),
            )),
            None => Ok(found),
        }
    }

    fn order(&self, job: &Job) -> Result<Order> {
        let submission = self.store.submission(job.submission)?;
        let submission = submission.ok_or_else(|| Error::failure("it is not in the store"))?;
        if let Some(cause) = &submission.refusal {
            return Err(Error::failure(format_args!(
                "its files were refused: {cause}"
            )));
        }
        // What `podium grade` has judged on the final cases is judged again on those.
        let earlier = self.store.outcomes(submission.id, Detail::Brief)?.pop();
        let label = earlier
            .and_then(|outcome| outcome.draw)
            .filter(|label| !label.is_empty());
        let round = match submission.queue {
            Queue::Practice => Round::Practice {
                sanitize: job.sanitize,
                profile: job.profile,
            },
            Queue::Ranked => label.map_or(Round::Ranked, Round::Final),
        };
        if submission.queue == Queue::Ranked && !round.draw(&self.site.config)?.is_hidden() {
            return Err(Error::failure("the course's secret is gone"));
        }
        Ok(Order::new(&self.site.config, &submission, round))
    }

    fn record(&self, submission: i64, outcomes: &[SuiteResult]) {
        persist(|| self.store.record(submission, outcomes));
        let verdicts = Vec::from_iter(
            outcomes
                .iter()
                .map(|outcome| outcome.entry.verdict.to_string()),
        );
        remark(format_args!(
            "submission {submission}: {}",
            verdicts.join(", ")
        ));
    }

    fn fail(&self, job: &Job, cause: &Error) -> Result<()> {
        let cause = cause.to_string();
        warn(format_args!(
            "submission {}: {}",
            job.submission,
            one_line(&cause)
        ));
        jobs::release(
            self.store,
            job.submission,
            Some(&*cause).filter(|_| job.attempts >= MAX_FAULTS),
        )
    }
}

fn repeat(mut step: impl FnMut() -> Result<()>) -> Result<Infallible> {
    loop {
        persist(&mut step);
    }
}

/// What fails, such as a write to a full disk, is tried until staff have mended it.
fn persist(mut step: impl FnMut() -> Result<()>) {
    let mut told = String::new();
    while let Err(error) = step() {
        if told != error.to_string() {
            told = error.to_string();
            warn(format_args!(
                "{told}; the queue waits, and goes on when this passes"
            ));
        }
        thread::sleep(PAUSE);
    }
}
