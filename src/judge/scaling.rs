//! From times on several numbers of workers to speedups that a program cannot raise by being slow
//! on one worker. This file is arithmetic only. docs/points.md explains the rules.

use super::parallel_results::{OneWorker, PARALLEL_SPEEDUP};
use super::results::ScalingPoint;

/// A run on one worker is suspect if it takes this many times as long as there is a reason for.
const SUSPECT_FACTOR: f64 = 1.5;
/// The part of its estimated time that a suspect run counts with, so that it never pays off.
const SUSPECT_SHARE: f64 = 0.9;
/// Noise can put a speedup on the wrong side of `PARALLEL_SPEEDUP`, by up to this factor.
const CLOSE_CALL: f64 = 1.1;
/// A smaller difference between two times may be noise.
const NOISE_S: f64 = 0.001;
/// No load on the machine makes one worker this many times as slow as perfect scaling suggests.
const BEYOND_LOAD: f64 = 10.0;

/// A program's times with one number of workers.
#[derive(Debug, Clone, Copy)]
pub struct Timed {
    pub workers: usize,
    pub time_s: f64,
    /// The processor time of all its threads and ranks together.
    pub cpu_s: f64,
}

impl Timed {
    /// One worker could do the same work in this time.
    fn work_s(&self) -> f64 {
        self.cpu_s.min(self.workers as f64 * self.time_s)
    }

    /// `alone_s` is the time that counts for one worker.
    pub fn point(&self, alone_s: f64) -> ScalingPoint {
        let count = self.workers as f64;
        let speedup = match self.workers {
            1 => 1.0,
            _ => alone_s / self.time_s,
        };
        ScalingPoint {
            workers: self.workers,
            time_s: self.time_s,
            cpu_s: Some(self.cpu_s),
            speedup,
            efficiency: speedup / count,
            serial_fraction: (self.workers > 1).then(|| (count / speedup - 1.0) / (count - 1.0)),
        }
    }

    /// For a case with `growth` times the work of the one that takes `alone_s` on one worker.
    pub fn weak_point(&self, alone_s: f64, growth: f64) -> ScalingPoint {
        ScalingPoint {
            serial_fraction: None,
            ..self.point((alone_s * growth).min(self.work_s()))
        }
    }
}

impl ScalingPoint {
    pub fn is_parallel(&self) -> bool {
        self.speedup >= PARALLEL_SPEEDUP && self.time_s * (self.speedup - 1.0) >= NOISE_S
    }

    pub fn is_close_call(&self) -> bool {
        (PARALLEL_SPEEDUP / CLOSE_CALL..PARALLEL_SPEEDUP * CLOSE_CALL).contains(&self.speedup)
    }

    pub fn is_clearly_parallel(&self) -> bool {
        self.is_parallel() && !self.is_close_call()
    }
}

/// The time that counts for one worker. `series` rises, from one worker unless that run failed. On
/// a machine that `was_busy`, a program that waits for the processor looks like one that sleeps.
pub fn one_worker_time(series: &[Timed], was_busy: bool) -> (f64, OneWorker) {
    let least_work_s = least_work_s(series);
    let is_far_above = |time: f64, reason: f64| time > SUSPECT_FACTOR * reason + 2.0 * NOISE_S;
    let sleeps_long = matches!(series, [alone, few, ..] if alone.time_s > BEYOND_LOAD * few.workers as f64 * few.time_s);
    let (conduct, few, more) = match series {
        [few, more @ ..] if few.workers > 1 => (OneWorker::Fails, few, more),
        [alone, few, more @ ..] if is_far_above(alone.work_s(), few.work_s()) => {
            (OneWorker::Stalls, few, more)
        }
        [alone, few, more @ ..]
            if is_far_above(alone.time_s, alone.cpu_s) && (!was_busy || sleeps_long) =>
        {
            (OneWorker::Idles, few, more)
        }
        _ => return (least_work_s, OneWorker::Works),
    };
    // Processor time includes the spinning of workers that wait, so it may be far above the work.
    let estimate = match (more.first(), conduct) {
        (Some(more), _) => amdahl_estimate(few, more),
        // After a long sleep the caches are cold, so the processor time is above the work too.
        (None, OneWorker::Idles) if !sleeps_long => least_work_s,
        (None, _) => few.time_s,
    };
    (SUSPECT_SHARE * estimate.min(least_work_s), conduct)
}

/// The time that counts for one worker of a program that works on one, from the `fastest` and the
/// `medians` of its runs. One core is sometimes lucky, as when its other hardware thread rests, and
/// many never are all at once. So the median counts, unless it could decide who is parallel on `workers`.
pub fn usual_one_worker_time(fastest: &[Timed], medians: &[Timed], workers: usize) -> f64 {
    let least_s = least_work_s(fastest);
    let deciding = fastest.iter().find(|timed| timed.workers == workers);
    deciding
        .filter(|timed| timed.point(least_s).is_clearly_parallel())
        .map_or(least_s, |timed| least_work_s(medians).min(timed.work_s()))
}

fn least_work_s(series: &[Timed]) -> f64 {
    series.iter().map(Timed::work_s).fold(f64::MAX, f64::min)
}

/// The time on one worker, if the time is a serial part plus a part that the workers share.
fn amdahl_estimate(few: &Timed, more: &Timed) -> f64 {
    let share = |timed: &Timed| 1.0 / timed.workers as f64;
    let shared_s = (few.time_s - more.time_s).max(0.0) / (share(few) - share(more));
    few.time_s + shared_s * (1.0 - share(few))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    /// A program whose work takes a second, of which `serial` cannot be shared.
    fn program(counts: &[usize], serial: f64, spins: bool) -> Vec<Timed> {
        let on = |&workers: &usize| {
            let time_s = serial + (1.0 - serial) / workers as f64;
            Timed {
                workers,
                time_s,
                cpu_s: if spins { time_s * workers as f64 } else { 1.0 },
            }
        };
        counts.iter().map(on).collect()
    }

    fn last_point(series: &[Timed]) -> ScalingPoint {
        series[series.len() - 1].point(one_worker_time(series, false).0)
    }

    #[test]
    fn the_serial_fraction_inverts_amdahls_law() {
        for spins in [false, true] {
            let point = last_point(&program(&[1, 2, 4, 8], 0.2, spins));
            assert!((point.serial_fraction.unwrap() - 0.2).abs() < 1e-12);
            assert!((point.efficiency - 1.0 / 2.4).abs() < 1e-12 && point.is_parallel());
        }
    }

    #[test]
    fn a_weak_point_is_the_ratio_of_the_times_but_needs_busy_workers() {
        let on_eight = |cpu_s| Timed {
            workers: 8,
            time_s: 1.25,
            cpu_s,
        };
        assert_eq!(on_eight(9.0).weak_point(1.0, 8.0).efficiency, 0.8);
        // One thread, with an algorithm whose time hardly grows with the case.
        assert_eq!(on_eight(1.25).weak_point(1.0, 8.0).efficiency, 0.125);
    }

    #[test]
    fn a_master_with_workers_gets_about_its_true_speedup_without_a_run_on_one_rank() {
        let on = |workers: usize| {
            let time_s = 1.0 / (workers - 1) as f64;
            Timed {
                workers,
                time_s,
                cpu_s: time_s * workers as f64,
            }
        };
        let speedup = last_point(&[2, 4, 8, 16].map(on)).speedup;
        assert!((14.0..15.0).contains(&speedup), "{speedup}");
        assert!(!last_point(&[on(2)]).is_parallel());
    }

    #[test]
    fn a_lucky_run_on_one_worker_costs_nothing_and_unlucky_ones_make_nobody_parallel() {
        for (serial, lucky_s, usual_s, expected) in [
            (0.1, 0.8, 1.0, 1.0),
            (0.0, 1.0, 1.3, 1.0),
            (1.0, 1.0, 1.3, 1.0),
            (0.77, 1.0, 1.3, 1.0),
        ] {
            let [fastest, medians] = [lucky_s, usual_s].map(|alone_s| {
                let mut series = program(&[1, 8], serial, true);
                (series[0].time_s, series[0].cpu_s) = (alone_s, alone_s);
                series
            });
            assert_eq!(usual_one_worker_time(&fastest, &medians, 8), expected);
        }
    }

    #[test]
    fn a_wait_for_a_busy_machine_costs_nothing() {
        let mut series = program(&[1, 2], 0.0, false);
        series[0].time_s = 3.0;
        assert_eq!(one_worker_time(&series, true), (1.0, OneWorker::Works));
        assert_eq!(one_worker_time(&series, false), (0.9, OneWorker::Idles));
    }

    #[test]
    fn a_long_sleep_does_not_turn_noise_into_a_speedup() {
        let series = [(1, 0.507, 0.0107), (2, 0.0085, 0.0132)];
        let series = series.map(|(workers, time_s, cpu_s)| Timed {
            workers,
            time_s,
            cpu_s,
        });
        for was_busy in [false, true] {
            let (alone_s, conduct) = one_worker_time(&series, was_busy);
            assert!(alone_s < series[1].time_s && conduct == OneWorker::Idles);
        }
    }

    proptest! {
        #![proptest_config(seeded(2000))]

        #[test]
        fn no_program_gains_by_a_delay_on_one_worker(
            serial in prop_oneof![Just(1.0), 0.0..1.0_f64],
            (delay, burns, spins) in (0.0..20.0_f64, any::<bool>(), any::<bool>()),
            points in 2..=5_usize,
        ) {
            let honest = program(&[1, 2, 4, 8, 16][..points], serial, spins);
            let mut delayed = honest.clone();
            delayed[0].time_s += delay;
            delayed[0].cpu_s += if burns { delay } else { 0.0 };
            // The trick that remains: burning a measured amount, and spinning as well.
            let is_measured = burns && spins && delayed[0].cpu_s <= 1.51 * honest[1].cpu_s;
            let most = if is_measured { 1.0 + serial } else { 1.0 };
            let gain = last_point(&delayed).speedup / last_point(&honest).speedup;
            prop_assert!(gain <= most + 1e-9, "{gain}");
            prop_assert!(last_point(&honest[1..]).speedup < last_point(&honest).speedup);
            prop_assert!(serial < 1.0 || is_measured || !last_point(&delayed).is_parallel());
        }
    }
}
