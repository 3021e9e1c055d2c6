//! A case that has grown, for weak scaling or for a program whose runs are too short.

use super::case::Case;
use super::case_run::{CaseRun, Role, RunMode};
use super::preparation::Preparation;
use super::runnable::Workers;
use super::{Event, Judge, PreparedSuite};
use crate::support::cache;
use crate::support::error::{Error, Result};

/// The work may grow this many times more, or less, than `grow` promises.
const TOLERANCE: f64 = 1.6;
/// A reference that takes less time says too little about the work.
const SHORTEST_TELLING_S: f64 = 0.02;

pub struct Grown {
    /// It has the name of the case that it grew from.
    pub case: Case,
    /// How many times more work it is.
    pub growth: f64,
}

impl Grown {
    pub fn prepare(
        judge: &Judge,
        suite: &PreparedSuite,
        base: &Case,
        factor: usize,
    ) -> Result<Self> {
        let problem = suite.problem.spec;
        let fault = |cause: String| -> Error {
            let cause = format!("weak scaling cannot grow this case: {cause}");
            (judge.config).fault(&["problems", &problem.name, "cases", &base.name], cause)
        };
        judge.tell(Event::Stage(format!(
            "growing {} to {factor} times its work",
            base.name
        )));
        let (spec, promised) = base.spec.grown(factor).map_err(fault)?;
        let preparation = Preparation {
            judge,
            problem: &suite.problem,
            draw: &suite.options.draw,
        };
        let case = preparation.case(&base.name, &spec)?;
        if let Some(seconds) = base.reference_s.get() {
            case.reference_s.get_or_init(|| seconds * promised);
        }
        let counted = problem.is_built_in().then(|| case.key.work / base.key.work);
        let found = match counted {
            None if spec.grow_power.is_none()
                && base.slice.is_none()
                && spec.baseline.is_none() =>
            {
                timed_growth(judge, suite, [base, &case], promised)?
            }
            counted => counted,
        };
        match found.filter(|found| !keeps_promise(*found, promised)) {
            Some(found) => Err(fault(format!(
                "its work grows {found:.1} times, and not {factor} times. Set `grow` to the word \
                 before the number that sets its size, and `grow_power` to the power of that \
                 number which the work follows"
            ))),
            None => Ok(Self {
                case,
                growth: counted.unwrap_or(promised),
            }),
        }
    }
}

fn keeps_promise(growth: f64, promised: f64) -> bool {
    (1.0 / TOLERANCE..=TOLERANCE).contains(&(growth / promised))
}

/// How many times more processor time the reference needs on the second case than on the first.
/// Once that has been as `promised`, it is not measured again.
fn timed_growth(
    judge: &Judge,
    suite: &PreparedSuite,
    cases: [&Case; 2],
    promised: f64,
) -> Result<Option<f64>> {
    let key = cases
        .iter()
        .fold(suite.problem.cache_key.clone(), |key, case| {
            key.with(case.inputs.hash.clone().key())
        });
    let (key, reference) = (key.key(), &suite.problem.reference.runnable);
    let (None, Ok(reference)) = (cache::load("growths", &key), reference) else {
        return Ok(None);
    };
    let _machine = judge.own_machine()?;
    let mode = RunMode::new(Workers::Scaled(1), Role::Reference);
    let [small, large] = cases.map(|case| {
        let outcome = CaseRun::of(judge, suite, reference, case, mode).outcome;
        outcome.ok().and_then(|sample| sample.cpu_s)
    });
    let telling = small.filter(|&seconds| seconds >= SHORTEST_TELLING_S);
    let growth = large.zip(telling).map(|(large, small)| large / small);
    if growth.is_none_or(|growth| keeps_promise(growth, promised)) {
        cache::store("growths", &key, &[]);
    }
    Ok(growth)
}
