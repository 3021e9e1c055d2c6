//! Points for speed and for scaling.

use super::{Award, SuiteVerdict, Unscored, award};
use crate::config::{Rubric, Scale, Scaling, ScalingKind, Speed};
use crate::judge::{Eligibility, Parallelism, ScalingPoint, drift, ranked_time};
use crate::support::units;

pub const SPEED: &str = "speed";
pub const SCALING: &str = "scaling";

pub fn speed(rubric: &Rubric, result: &SuiteVerdict) -> Result<Award, Unscored> {
    let Speed {
        scale, parallel, ..
    } = &rubric.speed;
    let nothing = |reason| Ok(award(SPEED, 0.0, Some(scale.most()), reason));
    if let Some(reason) = bar(rubric, result)? {
        return nothing(reason);
    } else if *parallel {
        let found = parallelism(result)?;
        if found.gpu.is_none() && found.cores < 2 {
            return Err(Unscored::too_few_cores("speed.parallel", 2, found.cores));
        }
        // On very many cores, the cases may be too short to gain from all of them.
        let on_workers = rubric
            .scaling
            .and_then(|scaling| result.entry.scaling_on(scaling.workers));
        if !on_workers.is_some_and(|point| point.is_parallel() && !is_doubtful(found, point))
            && let Some(lack) = lack_of_parallelism(result, found.cores)?
        {
            return nothing(format!(
                "only a parallel program earns points for speed, and {lack}"
            ));
        }
    }
    let (points, reason) = for_speedup(&rubric.speed, result)?;
    Ok(award(SPEED, points, Some(scale.most()), reason))
}

fn for_speedup(speed: &Speed, result: &SuiteVerdict) -> Result<(f64, String), Unscored> {
    let (against, suite) = (&speed.against, result.suite);
    let mut landmarks = result.landmarks.entries.iter();
    let rival = landmarks.find(|entry| entry.built_in && entry.name == *against);
    let stored_s =
        rival.and_then(|rival| Some(rival.time_s? * drift(result.entry, rival).unwrap_or(1.0)));
    let rival_s = stored_s.or_else(|| result.entry.baselines_s.get(against).copied());
    let own_s = (result.entry.time_s).or_else(|| ranked_time(result.entry, result.landmarks.clock));
    let speedup = own_s
        .zip(rival_s)
        .map(|(own, rival)| rival / own)
        .ok_or_else(|| {
            let failed = rival.filter(|rival| !rival.is_accepted());
            let why = failed.map_or(String::new(), |rival| {
                format!(", because its verdict is {}", rival.verdict)
            });
            let why = format!(
                "speed is measured against {against}, which has no time on suite {suite} here{why}"
            );
            Unscored {
                needs_another_run: result.entry.untimed_rival.as_ref() == Some(against),
                why,
            }
        })?;
    if result.entry.untimed_rival.as_ref() == Some(against) {
        return Err(Unscored::not_measured(format!(
            "speed is measured against {against}, which could not run where this program did"
        )));
    }
    let (points, rule) = speed.scale.apply(speedup);
    let nodes = rival.and_then(|rival| rival.nodes);
    let on_nodes = nodes.map_or(String::new(), |nodes| format!(" on {nodes} nodes"));
    Ok((
        points,
        format!(
            "{} the speed of {against}{on_nodes}; {rule}",
            units::factor(speedup)
        ),
    ))
}

pub fn scaling(
    rubric: &Rubric,
    scaling: Scaling,
    result: &SuiteVerdict,
) -> Result<Award, Unscored> {
    let Scaling {
        kind,
        workers,
        from,
        to,
        points,
    } = scaling;
    let series = match kind {
        ScalingKind::Strong => &result.entry.scaling,
        ScalingKind::Weak => &result.entry.weak_scaling,
    };
    let point = series.iter().find(|point| point.workers == workers);
    let efficiency = point.map(|point| point.efficiency);
    let earned = |share: f64, reason| {
        Ok(Award {
            efficiency,
            ..award(SCALING, points * share, Some(points), reason)
        })
    };
    if let Some(reason) = bar(rubric, result)? {
        return earned(0.0, reason);
    }
    let (entry, found, cores) = (
        result.entry,
        parallelism(result)?,
        result.landmarks.machine.cores * result.entry.nodes.unwrap_or(1),
    );
    if found.gpu.is_none() && cores < workers {
        return Err(Unscored::too_few_cores(SCALING, workers, cores));
    }
    let unmeasured = || {
        Unscored::not_measured(format!(
            "it has not been timed for scaling on {workers} workers"
        ))
    };
    if found.gpu.is_none() && entry.evidence_for(workers).is_none() {
        return Err(unmeasured());
    } else if let Some(lack) = lack_of_parallelism(result, workers)? {
        return earned(
            0.0,
            format!("only a parallel program earns points for scaling, and {lack}"),
        );
    } else if found.gpu.is_some() {
        let share = match rubric.speed.scale.most() {
            0.0 => 1.0,
            most => for_speedup(&rubric.speed, result)?.0 / most,
        };
        let reason =
            "a GPU program has no threads or ranks to count, so these points follow its speed";
        return earned(share, reason.to_owned());
    }
    let kind = match kind {
        ScalingKind::Strong => "strong",
        ScalingKind::Weak => "weak",
    };
    let efficiency = efficiency.ok_or_else(unmeasured)?;
    let [shown, lowest, highest] = [efficiency, from, to].map(units::percent);
    let reason = format!(
        "{shown} efficiency in {kind} scaling on {workers} workers; the points rise from {lowest} to {highest}"
    );
    let caveats = found.caveats().into_iter();
    earned(
        scaling.share(efficiency),
        caveats.fold(reason, |reason, caveat| format!("{reason}; {caveat}")),
    )
}

/// Why the program's failures leave it without these points.
fn bar(rubric: &Rubric, result: &SuiteVerdict) -> Result<Option<String>, Unscored> {
    match Eligibility::of(rubric, &result.landmarks.cases, result.entry) {
        Eligibility::Eligible => Ok(None),
        Eligibility::Barred(reason) => Ok(Some(reason)),
        Eligibility::Unknown => Err(Unscored::not_measured(
            "its judging stopped at the first failure",
        )),
    }
}

/// Why the program does not count as parallel on `workers`. One that did use several cores gets no
/// zero where the machine may be the reason that it gained nothing.
fn lack_of_parallelism(result: &SuiteVerdict, workers: usize) -> Result<Option<String>, Unscored> {
    let (found, lack) = (
        parallelism(result)?,
        result.entry.lack_of_parallelism(workers),
    );
    let point = result.entry.scaling_on(workers);
    // Other software can take so much that even a parallel program gets no more than one core.
    let may_be_starved = found.was_busy && found.has_workers;
    if point.is_some_and(|point| is_doubtful(found, point)) {
        Err(busy_machine())
    } else if lack.is_none()
        || !(may_be_starved || point.is_some_and(ScalingPoint::uses_several_cores))
    {
        Ok(lack)
    } else if found.shares_one_core {
        Err(Unscored::too_few_cores("speed.parallel", 2, 1))
    } else if found.was_busy {
        Err(busy_machine())
    } else {
        Ok(lack)
    }
}

/// Other software can slow the run on one worker down, so that spinning threads seem to gain a little.
fn is_doubtful(found: Parallelism, point: &ScalingPoint) -> bool {
    found.was_busy && point.is_parallel() && point.is_close_call()
}

fn busy_machine() -> Unscored {
    Unscored::not_measured(
        "other software kept the machine busy while its parallelism was measured",
    )
}

fn parallelism(result: &SuiteVerdict) -> Result<Parallelism, Unscored> {
    (result.entry.parallelism)
        .ok_or_else(|| Unscored::not_measured("its parallelism has not been measured"))
}

impl Scale {
    /// The points for `speedup`, and the rule in words.
    pub(in crate::course) fn apply(&self, speedup: f64) -> (f64, String) {
        match self {
            Self::Thresholds(steps) => {
                let (reached, ahead) = steps.split_at(steps.partition_point(|s| s[0] <= speedup));
                let rule = match ahead.first() {
                    Some([next, points]) => format!("{next}× would earn {points}"),
                    None => "that meets the highest threshold".to_owned(),
                };
                (reached.last().map_or(0.0, |[_, points]| *points), rule)
            }
            Self::Curve { from, to, points } => {
                let share = (speedup / from).log(to / from).clamp(0.0, 1.0);
                (
                    points * share,
                    format!("the curve rises from {from}× to {to}×"),
                )
            }
        }
    }
}
