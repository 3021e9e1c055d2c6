//! Takes jobs from the queue to an executor, and their results to the store.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fs::{File, TryLockError};
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::Duration;

use super::executor::{Delivery, Executor, Progress};
use super::local::ThisMachine;
use super::shared::Shared;
use super::slurm::Cluster;
use super::turns::may_start;
use crate::config::Config;
use crate::course::grader::JobEvents;
use crate::course::job::EarlierSubmission;
use crate::course::store::{Owner, QueuedJob};
use crate::course::{Grader, Job, Queue, Round, Store, SuiteResult, adopt_secret};
use crate::judge::Verdict;
use crate::runner::{Isolation, Slot};
use crate::support::error::{Error, Result};
use crate::support::mutex;

/// A job is given up after this many starts, because it may be what stops podium.
pub(super) const MAX_STARTS: u32 = 5;
/// A job on which the judge itself fails gets this many tries.
const MAX_TRIES: u32 = 2;
/// How many of the server's jobs are out on Slurm at once, unless `slurm.nodes` says. The rest wait
/// in the queue, where turns are fair.
const SERVER_NODES: usize = 8;
/// The longest that the server waits before it looks at the cluster again, or repeats what failed.
pub(super) const PAUSE: Duration = Duration::from_secs(2);

/// Where jobs are judged.
pub struct Place<'a> {
    pub on_slurm: bool,
    pub sandbox: Isolation,
    /// One more path to hide from programs, such as the class's download.
    pub private: Option<&'a Path>,
    pub shared: &'a Shared,
}

pub struct Worker<'a> {
    jobs: Jobs<'a>,
    executor: Box<dyn Executor + 'a>,
    pub(super) shared: &'a Shared,
}

/// The owner's jobs in the store.
struct Jobs<'a> {
    store: &'a Store,
    config: &'a Config,
    owner: Owner<'a>,
    progress: &'a dyn Fn(Progress),
    /// By problem and toolchain. Finding it out reads the staff's solutions.
    gpu_use: RefCell<HashMap<(String, Option<String>), bool>>,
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
        place: &Place<'a>,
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
            let mut grader = Grader::new(config, place.sandbox, place.private, events)?;
            grader.landmarks = Some(&place.shared.landmarks);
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
                gpu_use: RefCell::default(),
            },
            executor,
            shared: place.shared,
        })
    }

    pub(super) fn config(&self) -> &'a Config {
        self.jobs.config
    }

    pub(super) fn store(&self) -> &'a Store {
        self.jobs.store
    }

    pub(super) fn prepare_for(&mut self, job: &Job) -> Result<()> {
        self.executor.prepare_for(job)
    }

    /// Works until the queue has nothing left for this worker.
    pub fn finish(&mut self) -> Result<()> {
        let has_failed = &self.shared.has_failed;
        while !has_failed.load(Relaxed)
            && let Some(pause) = self
                .step()
                .inspect_err(|_| has_failed.store(true, Relaxed))?
        {
            thread::sleep(pause);
        }
        Ok(())
    }

    /// Starts the jobs that there is room for, and returns all that this worker has to work on.
    fn claim(&self) -> Result<Vec<QueuedJob>> {
        let Jobs { store, owner, .. } = self.jobs;
        let (mut claims, slot) = (mutex::lock(&self.shared.claims), this_slot());
        claims.retain(|_, holder| *holder != slot);
        let mut own = store.running_jobs(owner)?;
        own.retain(|job| !claims.contains_key(&job.submission));
        if !self.executor.is_detached() {
            // Whatever is marked as running was cut off, by a crash or a failed write.
            for cut_off in own.drain(..) {
                let failure = format!("it was started {MAX_STARTS} times, and never finished");
                store.release_job(
                    owner,
                    cut_off.submission,
                    Some(&*failure).filter(|_| cut_off.starts >= MAX_STARTS),
                )?;
            }
        }
        let room = self.executor.capacity().saturating_sub(own.len());
        let started = store.atomically(|| {
            let next = self.jobs.next_in_turn(room)?;
            next.iter()
                .try_for_each(|&id| store.start_job(owner, id))
                .map(|()| next)
        })?;
        claims.extend(started.into_iter().map(|id| (id, slot)));
        let mut own = store.running_jobs(owner)?;
        own.retain(|job| {
            claims
                .get(&job.submission)
                .is_none_or(|&holder| holder == slot)
        });
        Ok(own)
    }

    /// Returns how long to wait before the next step, or `None` if there was nothing to do.
    pub(super) fn step(&mut self) -> Result<Option<Duration>> {
        let Jobs { store, owner, .. } = self.jobs;
        let (running, mut jobs) = (self.claim()?, Vec::new());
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

/// 0 while the machine is whole.
pub(super) fn this_slot() -> usize {
    Slot::of_this_thread().map_or(0, |slot| slot.index)
}

impl Jobs<'_> {
    /// At most `room` waiting submissions for this thread's slot. Where only some slots have a GPU,
    /// those take the GPU's jobs first, and the others never take one.
    fn next_in_turn(&self, room: usize) -> Result<Vec<i64>> {
        let slots = Slot::all();
        let mut line = may_start(self.store, self.owner, slots.len())?;
        // Batches shrink towards the end, so that all slots finish together.
        let room = match slots.len() {
            0 => room,
            count => room.min(line.len().div_ceil(2 * count)),
        };
        let has_gpu = |slot: &Slot| slot.gpu.is_some();
        if slots.iter().any(has_gpu) && !slots.iter().all(has_gpu) {
            let (is_for_gpu, mut fitting) =
                (Slot::of_this_thread().is_some_and(has_gpu), Vec::new());
            for &id in &line {
                if fitting.len() < room && self.uses_gpu(id)? == is_for_gpu {
                    fitting.push(id);
                }
            }
            if !is_for_gpu || !fitting.is_empty() {
                return Ok(fitting);
            }
        }
        line.truncate(room);
        Ok(line)
    }

    fn uses_gpu(&self, id: i64) -> Result<bool> {
        let Some(submission) = self.store.submission(id)? else {
            return Ok(false);
        };
        let job = Job::new(self.config, &submission, Round::Leaderboard);
        let mut known = self.gpu_use.borrow_mut();
        let kind = known.entry((submission.problem, submission.toolchain));
        Ok(*kind.or_insert_with(|| {
            !job.gpu_toolchains(self.config).is_empty() || job.needs_of_rivals(self.config).gpu
        }))
    }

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
        if let Some(earlier) = self.store.baseline(submission.id)? {
            job.baseline = Some(EarlierSubmission {
                id: earlier.id,
                files: self.store.source(&earlier)?.files,
                toolchain: earlier.toolchain,
            });
        }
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
pub fn persist<T>(progress: &dyn Fn(Progress), mut step: impl FnMut() -> Result<T>) -> T {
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
