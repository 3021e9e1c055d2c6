//! A suite whose cases, reference and landmarks are ready, so that one job after another can use it.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use super::round::Round;
use super::suite_result::KnownLandmarks;
use crate::config::{Config, REFERENCE};
use crate::judge::{
    CheckedSuite, Draw, Entry, Flag, Judge, Options, Pace, PreparedSuite, Report, SuiteRun,
    TimedSuite,
};
use crate::support::error::{Error, Result};
use crate::support::mutex::lock;

/// A variant's time is trusted for this many times as long as it took to measure, within a limit.
const BASELINE_LIFE_FACTOR: u32 = 10;
const LONGEST_BASELINE_LIFE: Duration = Duration::from_secs(1800);
/// A reference that takes this long is trusted for this long too, while the machine keeps its pace.
const SLOW_REFERENCE_S: f64 = 0.5;
const LIFE_AT_ONE_PACE: Duration = Duration::from_secs(600);

/// Problem, suite and round.
pub type SuiteKey = (String, String, Round);

/// Lets one slot time the variants for all, so that the whole class is compared with the same times.
#[derive(Default)]
pub struct SharedLandmarks(Mutex<BTreeMap<String, Arc<Mutex<Weak<Report>>>>>);

pub struct ReadySuite<'a> {
    pub timed: TimedSuite<'a>,
    /// That of the cases.
    pub fingerprint: String,
    pub draw: Option<String>,
    pub landmarks: Arc<Report>,
    baselines: Mutex<BTreeMap<String, Baseline>>,
}

/// A variant's latest time.
#[derive(Clone, Copy)]
struct Baseline {
    time_s: Option<f64>,
    had_disturbed_gpu: bool,
    measured_at: Instant,
    life: Duration,
    pace: Option<Pace>,
}

impl Baseline {
    fn new(judge: &Judge, variant: &Entry, took: Duration) -> Result<Self> {
        let is_slow = variant.name == REFERENCE && variant.time_s >= Some(SLOW_REFERENCE_S);
        Ok(Self {
            time_s: variant.time_s,
            had_disturbed_gpu: variant.flags.contains(&Flag::GpuDisturbed),
            measured_at: Instant::now(),
            life: LONGEST_BASELINE_LIFE.min(took * BASELINE_LIFE_FACTOR),
            pace: is_slow.then(|| Pace::measure(judge)).transpose()?,
        })
    }

    fn holds(&self, judge: &Judge, asked_at: Instant) -> Result<bool> {
        let age = asked_at.saturating_duration_since(self.measured_at);
        match self.pace {
            // One passing fault must not decide the points of all who come after it.
            _ if self.time_s.is_none() || self.had_disturbed_gpu => {
                Ok(self.measured_at >= asked_at)
            }
            Some(pace) if age > self.life && age < LIFE_AT_ONE_PACE => pace.holds(judge),
            _ => Ok(age <= self.life),
        }
    }
}

impl<'a> ReadySuite<'a> {
    /// `cases` is the suite's fingerprint. Variants that are `known`, or that another slot times,
    /// are not timed again.
    pub fn prepare(
        (judge, config): (&Judge, &'a Config),
        ((problem, suite, round), cases): (&SuiteKey, &str),
        (known, shared): (&[KnownLandmarks], &SharedLandmarks),
        reveal: bool,
    ) -> Result<Self> {
        judge.isolation()?;
        let draw = round.draw(config)?;
        let label = match &draw {
            Draw::Hidden { label, .. } => Some(label.clone()),
            _ => None,
        };
        let options = Options {
            suite: Some(suite.clone()),
            draw,
            reveal,
            repeat_flags: vec!["--suite".to_owned(), suite.clone()],
            ..Options::new(config.clock)
        };
        let place = lock(&shared.0).entry(cases.to_owned()).or_default().clone();
        // The other slots wait here, and then find the cases and the reference's times in the cache.
        let first = lock(&place);
        let of_other_slot = first.upgrade();
        let first = of_other_slot.is_none().then_some(first);
        let prepared = PreparedSuite::prepare(judge, config.problem(problem)?.1, options)?;
        let mut variants = prepared.variants(judge, None)?;
        let is_complete = |known: &KnownLandmarks| {
            let mut runnable = variants.iter().filter(|variant| variant.runnable.is_ok());
            (known.cases == cases && known.hardware == judge.machine.hardware_id())
                && runnable.all(|variant| known.variants.contains(&variant.name))
        };
        // The reference runs in any case, because the time limits follow from its times.
        if first.is_none() || known.iter().any(is_complete) {
            variants.clear();
        }
        let checked = CheckedSuite::start(judge, prepared, variants)?;
        let start = Instant::now();
        let timed = checked.time(judge)?;
        let own = Arc::new(timed.report(judge));
        // Each variant had only its share of that time.
        let took = start.elapsed() / own.entries.len().max(1) as u32;
        let mut baselines = BTreeMap::new();
        for entry in &own.entries {
            if let Some(cause) = entry.message.as_ref().filter(|_| entry.name == REFERENCE) {
                return Err(Error::failure(format_args!(
                    "the reference of {problem} failed: {cause}"
                )));
            }
            baselines.insert(entry.name.clone(), Baseline::new(judge, entry, took)?);
        }
        if let Some(mut first) = first {
            *first = Arc::downgrade(&own);
        }
        Ok(Self {
            timed,
            fingerprint: cases.to_owned(),
            draw: label,
            landmarks: of_other_slot.unwrap_or(own),
            baselines: Mutex::new(baselines),
        })
    }

    /// The time of the variant `name` at this moment, because the store's may be from another day.
    fn baseline(&self, judge: &Judge, name: &str, asked_at: Instant) -> Result<Baseline> {
        let known = lock(&self.baselines).get(name).copied();
        match known {
            Some(known) if known.holds(judge, asked_at)? => Ok(known),
            _ => self.time_again(judge, name, false),
        }
    }

    fn time_again(&self, judge: &Judge, name: &str, is_thorough: bool) -> Result<Baseline> {
        let start = Instant::now();
        let variant = self.timed.time_variant(judge, name, is_thorough)?;
        let baseline = Baseline::new(judge, &variant, start.elapsed())?;
        lock(&self.baselines).insert(name.to_owned(), baseline);
        Ok(baseline)
    }

    /// Notes the times of the reference and of `rival` in a `run` that has just been timed.
    pub fn add_baselines(&self, judge: &Judge, run: &mut SuiteRun, rival: &str) -> Result<()> {
        let asked_at = Instant::now();
        if self
            .timed
            .needs_fresh_rival(run, self.last_baseline_s(rival).unwrap_or(0.0))
        {
            self.time_again(judge, rival, true)?;
        }
        for name in [REFERENCE, rival] {
            let (baseline, entry) = (self.baseline(judge, name, asked_at)?, &mut run.entry);
            entry
                .flags
                .extend(baseline.had_disturbed_gpu.then_some(Flag::GpuDisturbed));
            match baseline.time_s {
                Some(time_s) => drop(entry.baselines_s.insert(name.to_owned(), time_s)),
                None => entry.untimed_rival = Some(name.to_owned()),
            }
        }
        Ok(())
    }

    /// The latest time of the variant `name`, however old it is.
    pub fn last_baseline_s(&self, name: &str) -> Option<f64> {
        let mut landmarks = self.landmarks.entries.iter();
        let landmark = || landmarks.find(|entry| entry.name == name)?.time_s;
        lock(&self.baselines)
            .get(name)
            .and_then(|known| known.time_s)
            .or_else(landmark)
    }
}
