//! A virtual machine's host may put two of its cores on one physical core for some seconds. Nothing
//! in /proc shows that, but a parallel program then gains nothing. So podium tries a loop of its own.

use std::hint::black_box;
use std::thread;
use std::time::{Duration, Instant};

use super::statistics::median;
use crate::runner::{Cores, own_processor_time};
use crate::support::error::Result;

const TRIAL: Duration = Duration::from_millis(8);
const MOST_THREADS: usize = 8;
/// Separate cores do at least this many times the work of one.
const LEAST_GAIN: f64 = 1.5;

/// Whether the cores of so many `workers` together do little more work than one, at this moment.
pub fn act_as_one(workers: usize) -> Result<bool> {
    let (cores, threads) = (Cores::of_workers(workers)?, workers.min(MOST_THREADS));
    let work_done = |threads| work_done(cores, threads);
    Ok(workers > 1 && gains_too_little(threads, work_done))
}

/// How many times more processor time the same work takes when so many `workers` run at once.
pub fn slowdown(workers: usize) -> f64 {
    let Ok(cores) = Cores::of_workers(workers) else {
        return 1.0;
    };
    let cost = |threads| {
        let before = own_processor_time();
        let work = work_done(cores, threads);
        (own_processor_time() - before).as_secs_f64() / work as f64
    };
    let trials = (0..5).map(|_| cost(workers) / cost(1));
    median(trials.filter(|ratio| ratio.is_finite())).unwrap_or(1.0)
}

/// One trial may be disturbed, so two must agree.
fn gains_too_little(threads: usize, mut work_done: impl FnMut(usize) -> u64) -> bool {
    (0..2).all(|_| (work_done(threads) as f64) < LEAST_GAIN * work_done(1) as f64)
}

/// The loop keeps a core's divider busy, and two hardware threads of a core share that divider.
fn work_done(cores: Cores, threads: usize) -> u64 {
    let end = Instant::now() + TRIAL;
    let work = move || {
        let (mut values, mut rounds) = ([2.0_f32; 1024], 0);
        let is_confined = cores.enter().is_ok();
        while is_confined && Instant::now() < end {
            for value in black_box(&mut values) {
                *value = 3.0 / value.sqrt();
            }
            rounds += 1;
        }
        rounds
    };
    // A thread that cannot start adds no work, and so the machine counts as busy.
    let started = Vec::from_iter((0..threads).flat_map(|_| thread::Builder::new().spawn(work)));
    started.into_iter().flat_map(|thread| thread.join()).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cores_act_as_one_only_if_both_trials_gain_too_little() {
        let verdict = |trials: [u64; 4]| {
            let mut trials = trials.into_iter();
            gains_too_little(2, |_| trials.next().unwrap())
        };
        assert!(verdict([105, 100, 110, 100]));
        assert!(!verdict([105, 100, 195, 100]) && !verdict([195, 100, 105, 100]));
    }
}
