//! Keeps the variants' times, and checks that they still hold before a speedup rests on them.

use std::hint::black_box;
use std::time::{Duration, Instant, SystemTime};

use serde::{Deserialize, Serialize};

use super::Judge;
use super::results::Sample;
use super::statistics::median;
use crate::support::cache;
use crate::support::content_hash::ContentHash;
use crate::support::error::Result;

const CACHE_KIND: &str = "references";
/// A reference that takes longer is taken from the cache for every purpose.
pub const SLOW_REFERENCE: Duration = Duration::from_millis(500);
/// A reference that takes longer is not run for a check. The machine's pace is compared instead.
const LONGEST_CHECK: Duration = Duration::from_secs(5);
/// Two times agree if they are within this factor, or this many seconds.
const AGREEMENT: f64 = 1.05;
const AGREEMENT_S: f64 = 0.002;
/// A wrong alarm about the pace costs a long run, so the pace may differ by more.
const PACE_AGREEMENT: f64 = 1.1;
/// A check that comes out slower may have been disturbed, so it gets this many tries.
const TRIES: usize = 3;

/// Whether a time from earlier may stand for one that was measured just now.
pub fn agrees(earlier_s: f64, now_s: f64) -> bool {
    is_within(AGREEMENT, earlier_s, now_s)
}

/// `agrees`, without the margin in seconds, which would be most of a GPU's time.
pub fn confirms(earlier_s: f64, now_s: f64) -> bool {
    earlier_s.max(now_s) <= earlier_s.min(now_s) * AGREEMENT
}

fn is_within(factor: f64, one_s: f64, other_s: f64) -> bool {
    let (shorter, longer) = (one_s.min(other_s), one_s.max(other_s));
    longer <= shorter * factor || longer <= shorter + AGREEMENT_S
}

#[derive(Serialize, Deserialize)]
pub struct CachedTimes {
    pub samples: Vec<Sample>,
    pub when: String,
    /// What one run really took. The samples may be scaled from a slice.
    per_run: Duration,
    pace_s: f64,
}

impl CachedTimes {
    pub fn store(key: &str, samples: &[Sample], per_run: Duration) {
        let paces = (0..TRIES).filter(|_| per_run > LONGEST_CHECK);
        let times = Self {
            samples: samples.to_vec(),
            when: humantime::format_rfc3339_seconds(SystemTime::now()).to_string(),
            per_run,
            pace_s: paces.map(|_| pace_s()).fold(f64::MAX, f64::min),
        };
        cache::store_json(CACHE_KIND, key, &times);
    }

    /// Times that are short enough for new runs to confirm them.
    pub fn load_unchecked(key: &str) -> Option<Self> {
        cache::load_json(CACHE_KIND, key).filter(|times: &Self| times.per_run <= LONGEST_CHECK)
    }

    /// A slow reference's times, if they still hold. `run_again` gives the reference's judged time now.
    pub fn load_checked(key: &str, mut run_again: impl FnMut() -> Option<f64>) -> Option<Self> {
        let times = cache::load_json(CACHE_KIND, key);
        let times = times.filter(|times: &Self| times.per_run >= SLOW_REFERENCE)?;
        let holds = match times.per_run <= LONGEST_CHECK {
            true => {
                let judged_s = median(times.samples.iter().map(|sample| sample.judged_s))?;
                still_holds(judged_s, AGREEMENT, &mut run_again)
            }
            false => still_holds(times.pace_s, PACE_AGREEMENT, &mut || Some(pace_s())),
        };
        holds.then_some(times)
    }
}

fn still_holds(earlier_s: f64, factor: f64, measure: &mut dyn FnMut() -> Option<f64>) -> bool {
    let confirms = |now_s: f64| is_within(factor, earlier_s, now_s);
    let mut tries = (0..TRIES).map_while(|_| measure());
    tries
        .find(|&now_s| now_s < earlier_s || confirms(now_s))
        .is_some_and(confirms)
}

/// How fast one core was at some moment.
#[derive(Clone, Copy)]
pub struct Pace(f64);

impl Pace {
    pub fn measure(judge: &Judge) -> Result<Self> {
        let _machine = judge.own_machine()?;
        Ok(Self((0..TRIES).map(|_| pace_s()).fold(f64::MAX, f64::min)))
    }

    pub fn holds(self, judge: &Judge) -> Result<bool> {
        let _machine = judge.own_machine()?;
        Ok(still_holds(self.0, AGREEMENT, &mut || Some(pace_s())))
    }
}

/// The time of a fixed piece of work on one core, some tens of milliseconds.
fn pace_s() -> f64 {
    let (block, start) = (vec![1_u8; 1 << 20], Instant::now());
    black_box(
        (0..64)
            .fold(ContentHash::default(), |hash, _| hash.with(&block))
            .key(),
    );
    start.elapsed().as_secs_f64()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_landmark_of_a_few_milliseconds_must_agree_within_five_percent_too() {
        let found = [0.0031, 0.0029, 0.0032, 0.002].map(|now_s| confirms(0.003, now_s));
        assert_eq!(found, [true, true, false, false]);
    }

    #[test]
    fn a_cached_time_holds_only_if_a_run_confirms_it() {
        let holds = |runs: &[f64]| {
            let mut runs = runs.iter().copied();
            still_holds(1.0, AGREEMENT, &mut || runs.next())
        };
        assert!(holds(&[1.04]) && holds(&[0.96]) && holds(&[1.5, 1.2, 1.0]));
        assert!(!holds(&[0.9, 1.0]) && !holds(&[1.1, 1.1, 1.1, 1.0]) && !holds(&[]));
    }
}
