//! One contestant's timed runs on several numbers of workers.

use std::iter::{once, repeat_n};
use std::ops::Range;
use std::time::Duration;

use super::case::Case;
use super::case_run::TimeLimit;
use super::layout::cores_on_a_node;
use super::rank::times_on;
use super::results::Sample;
use super::runnable::{Runnable, Workers};
use super::scaling::Timed;
use super::statistics::{geometric_mean, median};
use super::timing::{Effort, time_on};
use super::{CaseResult, Judge, PreparedSuite, SuiteRun, shared_cores};
use crate::config::Clock;
use crate::machine::physical_cores;
use crate::support::error::Result;

/// On fewer workers, a program may take this many times as long as perfect scaling suggests.
const TIME_ALLOWANCE: f64 = 2.0;
/// The machine is busy if it lacks both this many cores and this part of those that a run needs.
const MISSING_CORES: f64 = 0.4;
const MISSING_SHARE: f64 = 0.06;
/// A parallel run is as slow as its most disturbed worker, so it takes more tries to find a clean one.
const PARALLEL_TRIES: usize = 3;

/// One contestant, once for each number of workers.
pub struct Series {
    pub runs: Vec<SuiteRun>,
    counts: Vec<usize>,
    /// In MPI one rank often only hands out work. Then the run on one is dropped if it fails.
    pub may_need_two: bool,
    /// The number of workers that points depend on, if any do. podium checks that their cores are separate.
    pub deciding: Option<usize>,
    /// Only the efficiency on `deciding` workers is still in doubt, so the other numbers get no runs.
    pub is_focused: bool,
}

impl Series {
    pub fn new(suite: &PreparedSuite, run: &SuiteRun, counts: &[usize]) -> Self {
        let mut counts = counts.to_vec();
        counts.sort_unstable();
        counts.dedup();
        let with = |&count: &usize| {
            let mut scaled = SuiteRun::new(suite, run.contestant.clone());
            scaled.entry.name += &format!(" on {count}");
            scaled.overtime = run.overtime.clone();
            scaled.mode.workers = Workers::Scaled(count);
            scaled
        };
        Self {
            runs: counts.iter().map(with).collect(),
            counts,
            may_need_two: false,
            deciding: None,
            is_focused: false,
        }
    }

    /// Times `cases`, each of which has so many times the work of the suite's case of that name.
    /// Returns whether other software left too few cores.
    pub fn time(
        &mut self,
        judge: &Judge,
        suite: &PreparedSuite,
        run: &SuiteRun,
        cases: &[(&Case, f64)],
        effort: Effort,
    ) -> Result<bool> {
        let (cores, mut was_busy) = (judge.machine.cores, false);
        let nodes = run.entry.nodes.unwrap_or(1);
        let toolchain = run.runnable().and_then(Runnable::toolchain);
        let usual_workers = nodes * toolchain.map_or(cores, |own| cores_on_a_node(own, cores));
        for &(case, growth) in cases {
            for (scaled, &count) in self.runs.iter_mut().zip(&self.counts) {
                let samples = run
                    .entry
                    .case(&case.name)
                    .map_or(&[][..], |result| &result.samples);
                let factor = growth * usual_workers as f64 / count as f64;
                scaled.mode.time_limit = TimeLimit::AtLeast(allowance(samples, factor));
                if growth > 1.0 {
                    scaled.mode.memory_factor = count.max(growth.ceil() as usize) as u64;
                }
            }
            for turn in self.turns() {
                let needed = self.counts[turn.end - 1].div_ceil(nodes).min(cores);
                let free = time_on(judge, suite, case, &mut self.runs[turn], effort)?;
                was_busy |= lacks_cores(needed, free);
            }
            if !was_busy && let Some(workers) = self.deciding {
                let _machine = judge.own_machine()?;
                was_busy = shared_cores::act_as_one(workers.div_ceil(nodes).min(physical_cores()))?;
            }
            let fails_alone =
                |alone: &SuiteRun| !alone.entry.is_accepted() && alone.entry.verdict.is_judged();
            if self.may_need_two
                && matches!(self.counts[..], [1, _, ..])
                && fails_alone(&self.runs[0])
            {
                self.runs.remove(0);
                self.counts.remove(0);
            }
            if self.has_failed() {
                break;
            }
        }
        Ok(was_busy)
    }

    /// The runs that are timed together on a case, one group after another.
    fn turns(&self) -> Vec<Range<usize>> {
        let place = |workers| self.counts.iter().position(|&count| count == workers);
        let focus = self.deciding.filter(|_| self.is_focused).and_then(place);
        let Some(deciding) = focus else {
            return Vec::from_iter(once(0..self.runs.len()));
        };
        let places = once(0).chain(repeat_n(deciding, PARALLEL_TRIES));
        places.map(|place| place..place + 1).collect()
    }

    pub fn time_spent(&self) -> Duration {
        let results = self.runs.iter().flat_map(|scaled| &scaled.entry.cases);
        let samples = results.flat_map(|result| &result.samples);
        Duration::from_secs_f64(samples.map(|sample| sample.process_s).sum())
    }

    pub fn has_failed(&self) -> bool {
        self.runs.iter().any(|scaled| !scaled.entry.is_accepted())
    }

    /// `pick` makes one time out of a case's runs.
    pub fn times(&self, clock: Clock, pick: Pick) -> Vec<Timed> {
        let each = self.runs.iter().zip(&self.counts);
        each.map_while(|(scaled, &workers)| timed(&scaled.entry.cases, workers, clock, pick))
            .collect()
    }

    /// Whether podium could not judge one of the runs.
    pub fn met_judge_fault(&self) -> bool {
        (self.runs.iter()).any(|scaled| !scaled.entry.verdict.is_judged())
    }

    /// A failure with any number of workers rejects the program. Returns whether there was one.
    /// `and` adds to the words on how it was run.
    pub fn pass_on_failure(&self, run: &mut SuiteRun, and: &str) -> bool {
        let mut each = self.runs.iter().zip(&self.counts);
        let failed = each.find(|(scaled, _)| !scaled.entry.is_accepted());
        if let Some((scaled, workers)) = failed {
            let how = format!("with {workers} threads or ranks{and}");
            run.adopt_failure(&scaled.entry, &how, |repeat| {
                repeat.replacen(" --variants", &format!(" --scale {workers} --variants"), 1)
            });
        }
        failed.is_some()
    }
}

pub fn lacks_cores(needed: usize, free: Option<f64>) -> bool {
    let needed = needed as f64;
    free.is_some_and(|free| needed - free > MISSING_CORES.max(MISSING_SHARE * needed))
}

pub type Pick = fn(Vec<f64>) -> Option<f64>;

/// Other work on the machine only ever adds time, so the fastest run is the least disturbed.
pub fn fastest(times: Vec<f64>) -> Option<f64> {
    times.into_iter().reduce(f64::min)
}

fn timed(results: &[CaseResult], workers: usize, clock: Clock, pick: Pick) -> Option<Timed> {
    let over_cases = |of: &dyn Fn(&[Sample]) -> Vec<f64>| {
        let each = results.iter().map(|result| pick(of(&result.samples)));
        geometric_mean(each.collect::<Option<Vec<f64>>>()?)
    };
    // Set-up that is charged to the time came before the processor time was counted.
    let cpu_s = |run: &Sample| Some(run.cpu_s? + run.charged_s.unwrap_or(0.0));
    Some(Timed {
        workers,
        time_s: over_cases(&|samples| times_on(samples, clock).collect())?,
        cpu_s: over_cases(&|samples| samples.iter().filter_map(cpu_s).collect())?,
    })
}

/// For a run whose work should take up to `factor` times as long as in `samples`. The start of a
/// program, or of mpirun, takes no longer on fewer workers.
fn allowance(samples: &[Sample], factor: f64) -> Duration {
    let expected_s = |sample: &Sample| {
        let start_s = sample.startup_s.unwrap_or(0.0);
        start_s + factor * (sample.process_s - start_s).max(0.0)
    };
    Duration::from_secs_f64(TIME_ALLOWANCE * median(samples.iter().map(expected_s)).unwrap_or(0.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_work_gets_more_time_on_fewer_workers() {
        let sample = serde_json::json!({ "judged_s": 0.25, "startup_s": 3.0, "process_s": 3.25 });
        let samples = [serde_json::from_value(sample).unwrap()];
        assert_eq!(allowance(&samples, 64.0), Duration::from_secs(38));
    }
}
