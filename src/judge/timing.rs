//! Timed runs: interleaved, and repeated until the medians are steady or the budget is spent.

use std::time::{Duration, SystemTime};

use super::attempt::Role;
use super::cases::Case;
use super::launch::Launch;
use super::results::Sample;
use super::statistics::{ENOUGH_FOR_RANKS, median};
use super::{Contest, Event, Trial, flags, rank};
use crate::config::CaseKind;
use crate::support::cache;
use crate::support::error::Result;

/// Seconds for one contestant on one case, where the suite does not say.
const DEFAULT_BUDGET: Duration = Duration::from_secs(5);
/// Fewer runs give no interval worth the name, so these may take twice the budget.
const MIN_RUNS: usize = 3;
const MAX_RUNS: usize = 30;
/// A median is steady when its interval is narrower than this part of it.
const STEADY: f64 = 0.03;
/// A reference that takes longer is measured once and cached.
const SLOW_REFERENCE_S: f64 = 0.5;

/// One trial's runs on one case.
#[derive(Default)]
struct Progress {
    runs: usize,
    spent: Duration,
    first_answer: Option<String>,
    /// The reference's samples came from the cache.
    settled: bool,
}

impl Contest<'_> {
    /// Times `trials` against each other on every case that is not a check.
    pub fn time(&self, trials: &mut [Trial]) -> Result<()> {
        self.cases
            .iter()
            .filter(|case| case.spec.kind != CaseKind::Check)
            .try_for_each(|case| self.time_on(case, trials))
    }

    pub(super) fn time_on(&self, case: &Case, trials: &mut [Trial]) -> Result<()> {
        if trials.iter().all(|trial| trial.launch().is_none()) {
            return Ok(());
        }
        let _machine = self.judge.own_machine()?;
        self.judge
            .tell(Event::Stage(format!("timing {}", case.name)));
        let mut progress: Vec<Progress> = trials
            .iter_mut()
            .map(|trial| Progress {
                settled: self.recall_reference(trial, case),
                ..Progress::default()
            })
            .collect();
        for round in 0.. {
            let mut due = self.due(case, trials, &progress);
            if due.is_empty() {
                break;
            }
            // Nobody always runs first, or always after the same rival has heated the machine.
            let turn = round % due.len();
            due.rotate_left(turn);
            for index in due {
                self.run_once(case, &mut trials[index], &mut progress[index]);
            }
        }
        for (trial, progress) in trials
            .iter_mut()
            .zip(progress)
            .filter(|(_, progress)| !progress.settled && progress.runs > 0)
        {
            if trial.setting.role == Role::Reference {
                self.remember_reference(trial, case, progress.spent / progress.runs as u32);
            }
            if let (Some(launch), Some(result), false) = (
                trial.launch(),
                trial.entry.case(&case.name),
                trial.entry.built_in,
            ) {
                let earned = flags::of_times(result, case, launch);
                trial.entry.flags.extend(earned);
            }
        }
        Ok(())
    }

    /// Who runs in the next round. While anyone needs another run, all who can afford one take
    /// part, so that they share whatever disturbs the machine.
    fn due(&self, case: &Case, trials: &[Trial], progress: &[Progress]) -> Vec<usize> {
        let budget = self
            .suite
            .budget
            .map_or(DEFAULT_BUDGET, |seconds| seconds.0);
        let can_run = |&index: &usize| {
            let (
                Progress {
                    runs,
                    spent,
                    settled,
                    ..
                },
                trial,
            ) = (&progress[index], &trials[index]);
            let affordable = *spent < budget;
            let wanted = match (self.options.runs, trial.setting.role) {
                (Some(fixed), role) => {
                    *runs < fixed.get().into() && (affordable || role != Role::Reference)
                }
                (None, Role::Reference) => affordable && *runs < MAX_RUNS,
                (None, _) => {
                    (affordable && *runs < MAX_RUNS) || (*runs < MIN_RUNS && *spent < 2 * budget)
                }
            };
            wanted && !settled && trial.launch().is_some()
        };
        let is_steady = |&index: &usize| {
            let result = trials[index]
                .entry
                .case(&case.name)
                .filter(|_| progress[index].runs >= ENOUGH_FOR_RANKS);
            let spread =
                result.and_then(|result| result.interval_s.zip(result.time_on(self.options.clock)));
            spread.is_some_and(|([low, high], median)| high - low <= STEADY * median)
        };
        let due: Vec<usize> = (0..trials.len()).filter(can_run).collect();
        if self.options.runs.is_none() && due.iter().all(is_steady) {
            Vec::new()
        } else {
            due
        }
    }

    fn run_once(&self, case: &Case, trial: &mut Trial, progress: &mut Progress) {
        let Some(launch) = trial.launch() else { return };
        progress.runs += 1;
        self.judge.tell(Event::Step(format!(
            "{}, run {}",
            trial.entry.name, progress.runs
        )));
        let stand_in = (trial.setting.role == Role::Reference).then(|| StandIn::of(launch, case));
        let (launch, timed) = stand_in
            .as_ref()
            .map_or((launch, case), |stand_in| (&stand_in.launch, stand_in.case));
        let mut attempt = self.attempt(launch, timed, trial.setting);
        progress.spent += attempt.took;
        if let (Some(stand_in), Ok(sample)) = (stand_in, &mut attempt.outcome) {
            stand_in.scale(sample);
            note_reference_time(case, &[*sample]);
            trial.result_for(case).estimate = stand_in.estimate;
        }
        self.record(trial, case, attempt, &mut progress.first_answer);
    }

    fn reference_key(&self, case: &Case) -> String {
        let inputs = [Some(case), case.slice.as_deref()]
            .into_iter()
            .flatten()
            .map(|case| case.inputs.fingerprint.clone().key());
        let print = inputs.fold(self.problem.identity(), |print, inputs| print.with(inputs));
        print
            .with(self.judge.machine.hardware_id())
            .with(format!("{:?}", case.spec.baseline))
            .key()
    }

    fn recall_reference(&self, trial: &mut Trial, case: &Case) -> bool {
        let launch = trial
            .launch()
            .filter(|_| trial.setting.role == Role::Reference && !self.options.fresh);
        let kept = launch.and_then(|launch| {
            Some((
                launch,
                cache::load_json("references", &self.reference_key(case))?,
            ))
        });
        let Some((launch, (samples, when))): Option<(_, (Vec<Sample>, String))> = kept else {
            return false;
        };
        note_reference_time(case, &samples);
        let estimate = StandIn::of(launch, case).estimate;
        let result = trial.result_for(case);
        (result.samples, result.cached_at, result.estimate) = (samples, Some(when), estimate);
        rank::summarise(result, self.options.clock);
        true
    }

    fn remember_reference(&self, trial: &Trial, case: &Case, per_run: Duration) {
        let is_worth_keeping = per_run.as_secs_f64() >= SLOW_REFERENCE_S
            && trial.entry.is_accepted()
            && trial.entry.flags.is_empty();
        if let Some(result) = trial.entry.case(&case.name).filter(|_| is_worth_keeping) {
            let when = humantime::format_rfc3339_seconds(SystemTime::now()).to_string();
            cache::store_json(
                "references",
                &self.reference_key(case),
                &(&result.samples, when),
            );
        }
    }
}

/// The reference's time sets the others' patience, unless a faster variant stood in for it.
fn note_reference_time(case: &Case, samples: &[Sample]) {
    if let Some(seconds) = median(samples.iter().map(|sample| sample.process_s))
        .filter(|_| case.spec.baseline.is_none())
    {
        case.reference_s.get_or_init(|| seconds);
    }
}

/// What really runs for the reference: itself, itself on a slice, or a faster variant.
struct StandIn<'a> {
    launch: Launch,
    case: &'a Case,
    factor: f64,
    estimate: Option<String>,
}

impl<'a> StandIn<'a> {
    fn of(reference: &Launch, case: &'a Case) -> Self {
        let mut stand_in = Self {
            launch: reference.clone(),
            case,
            factor: 1.0,
            estimate: None,
        };
        if let Some(slice) = &case.slice {
            (stand_in.case, stand_in.factor) = (slice, case.key.work / slice.key.work);
            stand_in.estimate = Some(format!(
                "scaled from a slice with 1/{:.0} of the work",
                stand_in.factor
            ));
        } else if let (Launch::BuiltIn { variant, .. }, Some(baseline)) =
            (&mut stand_in.launch, case.spec.baseline)
        {
            *variant = baseline;
            stand_in.estimate = Some(format!("the time of {baseline}, because seq cannot finish"));
        }
        stand_in
    }

    fn scale(&self, sample: &mut Sample) {
        sample.judged_s *= self.factor;
        sample.process_s *= self.factor;
        sample.reported_s = sample.reported_s.map(|seconds| seconds * self.factor);
    }
}
