//! Takes jobs from the queue to an executor, and their results to the store.

use std::fs::{File, TryLockError};
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use super::executor::{Delivery, Executor, Progress};
use super::local::ThisMachine;
use super::slurm::Cluster;
use super::turns::waiting_line;
use crate::config::Config;
use crate::course::grader::JobEvents;
use crate::course::store::{Owner, QueuedJob};
use crate::course::{Grader, Job, Queue, Store, SuiteResult, adopt_secret};
use crate::judge::Verdict;
use crate::runner::Isolation;
use crate::support::error::{Error, Result};

/// A job is given up after this many starts, because it may be what stops podium.
const MAX_STARTS: u32 = 5;
/// A job on which the judge itself fails gets this many tries.
const MAX_TRIES: u32 = 2;
/// How many of the server's jobs are out on Slurm at once, unless `slurm.nodes` says. The rest wait
/// in the queue, where turns are fair.
const SERVER_NODES: usize = 8;
/// The longest that the server waits before it looks at the cluster again, or repeats what failed.
const PAUSE: Duration = Duration::from_secs(2);

/// The shortest and the longest pause before the server tries again what it could not judge.
const FIRST_RETRY: Duration = Duration::from_secs(120);
const LAST_RETRY: Duration = Duration::from_secs(3600);

/// Where jobs are judged.
pub struct Place<'a> {
    pub on_slurm: bool,
    pub sandbox: Isolation,
    /// One more path to hide from programs, such as the class's download.
    pub private: Option<&'a Path>,
}

pub struct Worker<'a> {
    jobs: Jobs<'a>,
    executor: Box<dyn Executor + 'a>,
}

/// The owner's jobs in the store.
struct Jobs<'a> {
    store: &'a Store,
    config: &'a Config,
    owner: Owner<'a>,
    progress: &'a dyn Fn(Progress),
}

/// Keeps a second process from working on the same owner's jobs, until the file is dropped.
pub fn lock(store: &Store, owner: Owner) -> Result<File> {
    let (ending, rival) = match owner {
        Owner::Server => (
            "serving".to_owned(),
            Error::in_file(store.path(), "another `podium serve` is using this store"),
        ),
        Owner::Grade(problem) => (
            format!("{problem}.lock"),
            Error::failure(format_args!(
                "another `podium grade {problem}` is at work on this course"
            )),
        ),
    };
    let path = store.path().with_added_extension(ending);
    let file = File::create(&path).map_err(|cause| Error::unwritable(&path, &cause))?;
    // A process that was just killed takes a moment to go.
    for _ in 0..20 {
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => thread::sleep(Duration::from_millis(50)),
            // Some cluster file systems have no locks.
            _ => return Ok(file),
        }
    }
    Err(rival)
}

impl<'a> Worker<'a> {
    /// The caller holds the owner's `lock`.
    pub fn new(
        store: &'a Store,
        config: &'a Config,
        owner: Owner<'a>,
        place: &Place,
        events: JobEvents<'a>,
        progress: &'a dyn Fn(Progress),
    ) -> Result<Self> {
        let executor: Box<dyn Executor> = if place.on_slurm {
            let (name, capacity) = match owner {
                Owner::Server => (
                    "serve".to_owned(),
                    config
                        .slurm
                        .nodes
                        .map_or(SERVER_NODES, |nodes| nodes.get().into()),
                ),
                Owner::Grade(problem) => (format!("grade-{problem}"), usize::MAX),
            };
            Box::new(Cluster::new(
                config,
                store,
                &name,
                place.sandbox,
                capacity,
                events,
                progress,
            )?)
        } else {
            let grader = Grader::new(config, place.sandbox, place.private, events)?;
            // A student waits for each of the server's jobs. A class is taken in batches that keep
            // every core building, and that lose little when they are interrupted.
            let capacity = if owner == Owner::Server {
                1
            } else {
                4 * grader.parallel_jobs()
            };
            Box::new(ThisMachine {
                store,
                grader,
                capacity,
            })
        };
        Ok(Self {
            jobs: Jobs {
                store,
                config,
                owner,
                progress,
            },
            executor,
        })
    }

    /// Works until the queue is empty.
    pub fn finish(&mut self) -> Result<()> {
        while let Some(pause) = self.step()? {
            thread::sleep(pause);
        }
        Ok(())
    }

    /// Returns how long to wait before the next step, or `None` if there was nothing to do.
    fn step(&mut self) -> Result<Option<Duration>> {
        let Jobs { store, owner, .. } = self.jobs;
        if !self.executor.is_detached() {
            // Whatever is marked as running was cut off, by a crash or a failed write.
            for cut_off in store.running_jobs(owner)? {
                let failure = format!("it was started {MAX_STARTS} times, and never finished");
                store.release_job(
                    owner,
                    cut_off.submission,
                    Some(&*failure).filter(|_| cut_off.starts >= MAX_STARTS),
                )?;
            }
        }
        let room = self
            .executor
            .capacity()
            .saturating_sub(store.running_jobs(owner)?.len());
        store.atomically(|| {
            waiting_line(store, owner)?
                .into_iter()
                .take(room)
                .try_for_each(|next| store.start_job(owner, next))
        })?;
        let (running, mut jobs) = (store.running_jobs(owner)?, Vec::new());
        for queued in &running {
            match self.jobs.describe(queued) {
                Ok(job) => jobs.push(job),
                Err(cause) => self.jobs.settle(queued, Delivery::JudgeFailed(cause))?,
            }
        }
        let pause = self.executor.advance(&jobs, &mut |job, delivery| {
            let queued = running
                .iter()
                .find(|queued| queued.submission == job.submission);
            queued.map_or(Ok(()), |queued| self.jobs.settle(queued, delivery))
        })?;
        let is_busy = !store.running_jobs(owner)?.is_empty();
        Ok((!running.is_empty()).then_some(if is_busy { pause } else { Duration::ZERO }))
    }
}

/// Works on the server's jobs until the settings are outdated. `wait` returns when there may be a new
/// job, or after the time given.
pub fn serve<'a>(
    new_worker: impl Fn() -> Result<Worker<'a>>,
    progress: &dyn Fn(Progress),
    wait: impl Fn(Duration),
    is_outdated: impl Fn() -> bool,
) {
    let Some(mut worker) = persist(progress, || (!is_outdated()).then(&new_worker).transpose())
    else {
        return;
    };
    // What the judge could not run is tried again now, and then after ever longer pauses.
    let (mut retry_at, mut retry_pause) = (Instant::now(), FIRST_RETRY);
    let mut step = || {
        if is_outdated() {
            return Ok(false);
        } else if Instant::now() >= retry_at {
            worker.jobs.store.retry_unjudged(MAX_STARTS)?;
            (retry_at, retry_pause) = (
                Instant::now() + retry_pause,
                LAST_RETRY.min(2 * retry_pause),
            );
        }
        match worker.step()? {
            Some(pause) => thread::sleep(pause.min(PAUSE)),
            None => wait(PAUSE),
        }
        Ok(true)
    };
    while persist(progress, &mut step) {}
}

impl Jobs<'_> {
    fn describe(&self, queued: &QueuedJob) -> Result<Job> {
        let submission = self.store.submission(queued.submission)?;
        let submission =
            submission.ok_or_else(|| Error::failure("the submission is not in the store"))?;
        if let Some(cause) = &submission.refusal {
            return Err(Error::failure(format_args!(
                "its files were refused: {cause}"
            )));
        }
        let needs_secret = self.owner == Owner::Server && submission.queue == Queue::Ranked;
        if needs_secret && !queued.round.draw(self.config)?.is_hidden() {
            return Err(Error::failure("the course's secret is gone"));
        } else if submission.queue == Queue::Ranked {
            adopt_secret(self.store, self.config, false)?;
        }
        let mut job = Job::new(self.config, &submission, queued.round.clone());
        job.own_case = self.store.own_case(submission.id)?;
        job.suites
            .retain(|suite| queued.suites.as_ref().is_none_or(|due| due.contains(suite)));
        Ok(job)
    }

    /// Stores a job's results, or lets the job wait for another try, or gives it up.
    fn settle(&self, queued: &QueuedJob, delivery: Delivery) -> Result<()> {
        let (id, is_last_try) = (queued.submission, queued.starts >= MAX_TRIES);
        let (cause, is_given_up) = match delivery {
            Delivery::Judged(results) => {
                let fault = results
                    .iter()
                    .find(|result| result.entry.verdict == Verdict::JudgeError);
                match fault.filter(|_| !is_last_try) {
                    Some(fault) => (fault.entry.message.clone().unwrap_or_default(), false),
                    None => return self.record(queued, &results),
                }
            }
            // Someone is watching `podium grade`, and can mend the cause for the whole class.
            Delivery::JudgeFailed(error) if self.owner != Owner::Server => return Err(error),
            Delivery::JudgeFailed(error) => (error.to_string(), is_last_try),
            Delivery::Abandoned(cause) => (cause, true),
        };
        (self.progress)(Progress::Failed(id, &cause));
        self.store
            .release_job(self.owner, id, Some(&*cause).filter(|_| is_given_up))
    }

    fn record(&self, queued: &QueuedJob, results: &[SuiteResult]) -> Result<()> {
        let write = || self.store.finish_job(self.owner, queued, results);
        match self.owner {
            Owner::Server => persist(self.progress, write),
            Owner::Grade(_) => write()?,
        }
        (self.progress)(Progress::Judged(queued.submission, results));
        Ok(())
    }
}

/// What fails, such as a write to a full disk, is tried again until staff have mended it.
fn persist<T>(progress: &dyn Fn(Progress), mut step: impl FnMut() -> Result<T>) -> T {
    let mut told = String::new();
    loop {
        match step() {
            Ok(done) => return done,
            Err(error) if told != error.to_string() => {
                told = error.to_string();
                progress(Progress::Warning(format!(
                    "{told}; the queue waits, and goes on when this is mended"
                )));
            }
            Err(_) => {}
        }
        thread::sleep(PAUSE);
    }
}
