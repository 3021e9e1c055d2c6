//! A worker's life in `podium serve`: jobs first, and when there is none, getting ready for them.

use std::thread;
use std::time::{Duration, Instant};

use super::executor::Progress;
use super::shared::Notifier;
use super::worker::{MAX_STARTS, PAUSE, Worker, persist, this_slot};
use crate::config::Config;
use crate::course::{Job, Round};
use crate::runner::Slot;
use crate::support::error::Result;
use crate::support::mutex::lock;

/// The shortest and the longest pause before the server tries again what it could not judge.
const FIRST_RETRY: Duration = Duration::from_secs(120);
const LAST_RETRY: Duration = Duration::from_secs(3600);

/// Works on the server's jobs until the settings are outdated.
pub fn serve<'a>(
    new_worker: impl Fn() -> Result<Worker<'a>>,
    progress: &dyn Fn(Progress),
    notifier: &Notifier,
    is_outdated: impl Fn() -> bool,
) {
    let Some(mut worker) = persist(progress, || (!is_outdated()).then(&new_worker).transpose())
    else {
        return;
    };
    let (ready, mut seen) = (&worker.shared.ready, 0);
    lock(ready).remove(&this_slot());
    let mut expected = Some(expected_jobs(worker.config()).into_iter());
    // What the judge could not run is tried again now, and then after ever longer pauses.
    let (mut retry_at, mut retry_pause) = (Instant::now(), FIRST_RETRY);
    let mut step = || {
        if is_outdated() {
            return Ok(false);
        } else if Instant::now() >= retry_at && this_slot() == 0 {
            worker.store().retry_unjudged(MAX_STARTS)?;
            notifier.notify();
            (retry_at, retry_pause) = (
                Instant::now() + retry_pause,
                LAST_RETRY.min(2 * retry_pause),
            );
        }
        if let Some(pause) = worker.step()? {
            thread::sleep(pause.min(PAUSE));
            return Ok(true);
        }
        match expected.as_mut().map(Iterator::next) {
            Some(Some(job)) => {
                if let Err(error) = worker.prepare_for(&job) {
                    progress(Progress::Warning(format!(
                        "cannot prepare {}: {error}",
                        job.problem
                    )));
                }
            }
            Some(None) => {
                let mut ready = lock(ready);
                ready.insert(this_slot());
                if ready.len() >= Slot::all().len() {
                    progress(Progress::Note("ready to judge".to_owned()));
                }
                expected = None;
            }
            None => notifier.wait(&mut seen, PAUSE),
        }
        Ok(true)
    };
    while persist(progress, &mut step) {}
}

/// A job of each kind that students will send. The ranked ones come first.
fn expected_jobs(config: &Config) -> Vec<Job> {
    let queues = [
        (Round::Leaderboard, config.serve.ranked_per_day),
        (Round::PLAIN_PRACTICE, config.serve.practice_per_day),
    ];
    let mut jobs: Vec<Job> = Vec::new();
    let kind = |job: &Job| {
        (
            job.problem.clone(),
            job.round.clone(),
            job.suites.clone(),
            job.gpu_toolchains(config),
        )
    };
    for (round, _) in queues.into_iter().filter(|&(_, quota)| quota > 0) {
        for problem in config.assigned_problems() {
            for name in config.served_toolchains(problem).unwrap_or_default() {
                let job = Job::expected(config, (problem, Some(name)), round.clone());
                if jobs.iter().all(|other| kind(other) != kind(&job)) {
                    jobs.push(job);
                }
            }
        }
    }
    jobs
}
