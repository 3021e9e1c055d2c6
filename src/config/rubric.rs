//! What earns points: passing cases, speed and scaling. docs/points.md describes the keys.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::Deserialize;

use super::DEFAULT_SUITE;
use super::case::{CHECKS, CORE, CaseKind, GroupName};
use super::problem::{Problem, REFERENCE};
use super::values::Amount;

const DEFAULT_CORRECTNESS: f64 = 60.0;
const DEFAULT_CURVE: Scale = Scale::Curve {
    from: 1.0,
    to: 8.0,
    points: 100.0 - DEFAULT_CORRECTNESS,
};

/// The rubric's keys as one table of judge.toml sets them.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct RubricKeys {
    pub suite: Option<String>,
    pub correctness: Option<BTreeMap<String, Amount>>,
    pub partial: Option<bool>,
    pub speed: Option<SpeedKeys>,
    pub scaling: Option<ScalingKeys>,
}

/// Declares a table that has the rubric's keys beside its own, and gives it `rubric_keys`.
/// serde's `flatten` would let unknown keys through, and lose the lines of errors.
macro_rules! with_rubric_keys {
    ($(#[$attribute:meta])* $visibility:vis struct $name:ident { $($fields:tt)* }) => {
        $(#[$attribute])*
        $visibility struct $name {
            suite: Option<String>,
            correctness: Option<std::collections::BTreeMap<String, super::values::Amount>>,
            partial: Option<bool>,
            speed: Option<super::rubric::SpeedKeys>,
            scaling: Option<super::rubric::ScalingKeys>,
            $($fields)*
        }

        impl $name {
            pub(super) fn rubric_keys(&self) -> super::rubric::RubricKeys {
                super::rubric::RubricKeys {
                    suite: self.suite.clone(),
                    correctness: self.correctness.clone(),
                    partial: self.partial,
                    speed: self.speed.clone(),
                    scaling: self.scaling,
                }
            }
        }
    };
}
pub(super) use with_rubric_keys;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(try_from = "WrittenSpeed")]
pub struct SpeedKeys {
    /// The variant to compare with, and the points. They are set together.
    scale: Option<(String, Scale)>,
    needs: Option<Vec<GroupName>>,
    parallel: Option<bool>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenSpeed {
    against: Option<String>,
    thresholds: Option<Vec<[Amount; 2]>>,
    curve: Option<WrittenCurve>,
    needs: Option<Vec<GroupName>>,
    parallel: Option<bool>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenCurve {
    from: Amount,
    to: Amount,
    points: Amount,
}

impl TryFrom<WrittenSpeed> for SpeedKeys {
    type Error = &'static str;

    fn try_from(keys: WrittenSpeed) -> Result<Self, Self::Error> {
        let scale = match (keys.thresholds, keys.curve) {
            (Some(_), Some(_)) => return Err("speed has `thresholds` or a `curve`, not both"),
            (None, Some(WrittenCurve { from, to, points })) if 0.0 < from.0 && from < to => {
                let (from, to, points) = (from.0, to.0, points.0);
                Some(Scale::Curve { from, to, points })
            }
            (None, Some(_)) => return Err("a curve needs 0 < from < to"),
            (None, None) if keys.against.is_some() => {
                return Err("speed needs `thresholds` or a `curve`");
            }
            (None, None) if keys.needs.is_some() || keys.parallel.is_some() => None,
            (steps, None) => {
                let steps = steps.into_iter().flatten();
                let steps = Vec::from_iter(steps.map(|step| step.map(|amount| amount.0)));
                if !steps.is_sorted_by(|a, b| a[0] < b[0] && a[1] <= b[1]) {
                    return Err("thresholds are [speedup, points] pairs, and both must rise");
                }
                Some(Scale::Thresholds(steps))
            }
        };
        Ok(Self {
            scale: scale.map(|scale| {
                (
                    keys.against.as_deref().unwrap_or(REFERENCE).to_lowercase(),
                    scale,
                )
            }),
            needs: keys.needs,
            parallel: keys.parallel,
        })
    }
}

/// `scaling = {}` is `None`.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(try_from = "WrittenScaling")]
pub struct ScalingKeys(Option<Scaling>);

#[derive(Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenScaling {
    workers: Option<u16>,
    from: Option<Amount>,
    to: Option<Amount>,
    points: Option<Amount>,
    kind: Option<ScalingKind>,
}

impl TryFrom<WrittenScaling> for ScalingKeys {
    type Error = &'static str;

    fn try_from(keys: WrittenScaling) -> Result<Self, Self::Error> {
        let (Some(workers), Some(from), Some(to), Some(points)) =
            (keys.workers, keys.from, keys.to, keys.points)
        else {
            let is_empty = keys == WrittenScaling::default();
            return (is_empty.then_some(Self(None)))
                .ok_or("scaling needs `workers`, `from`, `to` and `points`");
        };
        if !(2..=4096).contains(&workers) {
            return Err("scaling needs from 2 to 4096 `workers`");
        } else if from >= to || to.0 > 1.0 {
            return Err("`from` and `to` are efficiencies, such as 0.3 and 0.8: from < to <= 1");
        }
        Ok(Self((points.0 > 0.0).then_some(Scaling {
            kind: keys.kind.unwrap_or_default(),
            workers: workers.into(),
            from: from.0,
            to: to.0,
            points: points.0,
        })))
    }
}

#[derive(Debug, Clone)]
pub struct Speed {
    /// The name of a variant.
    pub against: String,
    pub scale: Scale,
    /// The groups that must pass for speed and scaling points. `None` is all of them.
    pub needs: Option<Vec<GroupName>>,
    /// Speed points need measured parallelism.
    pub parallel: bool,
}

#[derive(Debug, Clone)]
pub enum Scale {
    /// Speedups and their points, both rising.
    Thresholds(Vec<[f64; 2]>),
    /// Each doubling between `from` and `to` earns the same.
    Curve { from: f64, to: f64, points: f64 },
}

impl Scale {
    pub fn most(&self) -> f64 {
        match self {
            Self::Thresholds(steps) => steps.last().map_or(0.0, |[_, points]| *points),
            Self::Curve { points, .. } => *points,
        }
    }
}

/// The points rise in a straight line between the parallel efficiencies `from` and `to`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Scaling {
    pub kind: ScalingKind,
    pub workers: usize,
    pub from: f64,
    pub to: f64,
    pub points: f64,
}

impl Scaling {
    /// The part of its points that a parallel program with this efficiency earns.
    pub fn share(&self, efficiency: f64) -> f64 {
        ((efficiency - self.from) / (self.to - self.from)).clamp(0.0, 1.0)
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ScalingKind {
    #[default]
    Strong,
    /// The case grows with the workers.
    Weak,
}

/// What a name in `correctness` stands for.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Target<'a> {
    /// All checks of the ranked suite.
    Checks,
    Group(&'a str),
    Suite(&'a str),
}

/// Its name as a part of a grade.
impl fmt::Display for Target<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Checks => out.write_str(CHECKS),
            Self::Group(group) => write!(out, "group {group}"),
            Self::Suite(suite) => write!(out, "suite {suite}"),
        }
    }
}

/// What earns points for one problem and toolchain.
#[derive(Debug, Clone)]
pub struct Rubric {
    /// The suite that is ranked, and whose checks and speed count.
    pub suite: String,
    correctness: BTreeMap<String, Amount>,
    /// A group's points follow the share of its checks that pass.
    pub partial: bool,
    pub speed: Speed,
    pub scaling: Option<Scaling>,
    /// The problem's suites, and the group of each of its checks.
    known_suites: Vec<String>,
    groups: BTreeMap<String, String>,
}

impl RubricKeys {
    /// These keys, and those of `general` where these are not set.
    pub(super) fn over(self, general: Self) -> Self {
        let [own, usual] = [self.speed, general.speed].map(Option::unwrap_or_default);
        Self {
            suite: self.suite.or(general.suite),
            correctness: self.correctness.or(general.correctness),
            partial: self.partial.or(general.partial),
            speed: Some(SpeedKeys {
                scale: own.scale.or(usual.scale),
                needs: own.needs.or(usual.needs),
                parallel: own.parallel.or(usual.parallel),
            }),
            scaling: self.scaling.or(general.scaling),
        }
    }

    /// Fills in the defaults. `usual_suite` is the toolchain's own.
    pub(super) fn resolve(self, problem: Option<&Problem>, usual_suite: Option<&str>) -> Rubric {
        let suites = problem.map(Problem::suites).unwrap_or_default();
        let first = suites.keys().next().map(String::as_str);
        let choices = [
            self.suite.as_deref(),
            usual_suite,
            Some(DEFAULT_SUITE),
            first,
        ];
        let mut choices = choices.into_iter().flatten();
        let suite = choices.find(|name| suites.contains_key(*name));
        let suite = suite.unwrap_or_default().to_owned();
        let speed = self.speed.unwrap_or_default();
        let (against, scale) = speed.scale.unwrap_or((REFERENCE.to_owned(), DEFAULT_CURVE));
        Rubric {
            correctness: (self.correctness)
                .unwrap_or_else(|| [(suite.clone(), Amount(DEFAULT_CORRECTNESS))].into()),
            partial: self.partial.unwrap_or(false),
            speed: Speed {
                against,
                scale,
                needs: speed.needs,
                parallel: speed.parallel.unwrap_or(false),
            },
            scaling: self.scaling.and_then(|keys| keys.0),
            suite,
            known_suites: suites.keys().cloned().collect(),
            groups: problem.map(groups_of_checks).unwrap_or_default(),
        }
    }

    /// The first key that names something which `problem` lacks, and the cause.
    pub(super) fn fault(&self, problem: &Problem) -> Option<(&'static str, String)> {
        let suites = problem.suites().into_keys();
        let groups = groups_of_checks(problem).into_values();
        let groups = Vec::from_iter(groups.chain([CORE.to_owned()]));
        let unknown = |what: &str, name: &str, known: &[String]| {
            let names = Vec::from_iter(BTreeSet::from_iter(known.iter().map(String::as_str)));
            let cause = format!("there is no {what}; choose from: {}", names.join(", "));
            (!names.contains(&name)).then(|| cause.replacen("{}", name, 1))
        };
        let suites = Vec::from_iter(suites);
        let targets = [&suites[..], &groups, &[CHECKS.to_owned()]].concat();
        let speed = self.speed.clone().unwrap_or_default();
        let mut scored = self.correctness.iter().flat_map(BTreeMap::keys);
        let mut needed = speed.needs.iter().flatten();
        let rival = speed.scale.as_ref().map(|(name, _)| problem.variant(name));
        let causes = [
            (
                "correctness",
                scored.find_map(|name| unknown("suite `{}`, and no such group", name, &targets)),
            ),
            (
                "suite",
                (self.suite.as_ref()).and_then(|name| unknown("suite `{}`", name, &suites)),
            ),
            ("speed", rival.and_then(Result::err).map(|e| e.to_string())),
            (
                "speed",
                needed.find_map(|name| unknown("group `{}`", name, &groups)),
            ),
        ];
        let mut causes = causes.into_iter();
        causes.find_map(|(key, cause)| Some((key, cause?)))
    }
}

fn groups_of_checks(problem: &Problem) -> BTreeMap<String, String> {
    let checks = problem.cases.iter();
    let checks = checks.filter(|(_, case)| case.kind == CaseKind::Check);
    BTreeMap::from_iter(checks.map(|(name, case)| (name.clone(), case.group().to_owned())))
}

impl Rubric {
    /// What earns points for correctness, and how many. A suite wins over a group of the same name.
    pub fn correctness(&self) -> impl Iterator<Item = (Target<'_>, f64)> {
        self.correctness.iter().map(|(name, worth)| {
            let target = match name.as_str() {
                CHECKS => Target::Checks,
                _ if self.known_suites.contains(name) => Target::Suite(name),
                _ => Target::Group(name),
            };
            (target, worth.0)
        })
    }

    pub fn group_of(&self, check: &str) -> &str {
        self.groups.get(check).map_or(CORE, String::as_str)
    }

    pub fn total(&self) -> f64 {
        let correctness: f64 = self.correctness().map(|(_, worth)| worth).sum();
        correctness + self.speed.scale.most() + self.scaling.map_or(0.0, |scaling| scaling.points)
    }

    /// Whether some points depend on runs with other numbers of workers, or on the GPU's work.
    pub fn measures_parallelism(&self) -> bool {
        self.scaling.is_some() || (self.speed.parallel && self.speed.scale.most() > 0.0)
    }

    /// Names the runs on other numbers of workers that it asks for. `None` if it asks for none.
    pub fn parallel_runs(&self) -> Option<String> {
        self.measures_parallelism().then(|| match self.scaling {
            Some(Scaling {
                kind: ScalingKind::Weak,
                workers,
                ..
            }) => format!("weak scaling on {workers}"),
            Some(Scaling { workers, .. }) => format!("strong scaling on {workers}"),
            None => "speed.parallel".to_owned(),
        })
    }

    /// Whether passing `suite` as a whole earns points.
    pub fn scores_suite(&self, suite: &str) -> bool {
        self.correctness()
            .any(|(target, _)| target == Target::Suite(suite))
    }

    /// This rubric without the points for speed and scaling, and without a suite that is run only
    /// for them.
    pub fn for_correctness(mut self) -> Self {
        (self.speed.scale, self.scaling) = (Scale::Thresholds(Vec::new()), None);
        let is_other = |(target, _): (Target, f64)| matches!(target, Target::Suite(name) if name != self.suite);
        if self.correctness().all(is_other)
            && let Some(other) = self.correctness.keys().next()
        {
            self.suite = other.clone();
        }
        self
    }

    /// What a submission must be run on, the ranked suite first.
    pub fn suites(&self) -> Vec<String> {
        let others = self.correctness().filter_map(|(target, _)| match target {
            Target::Suite(name) if name != self.suite => Some(name.to_owned()),
            _ => None,
        });
        [self.suite.clone()].into_iter().chain(others).collect()
    }

    /// Why this rubric cannot be measured on `problem`.
    pub(super) fn scaling_fault(&self, problem: &Problem) -> Option<String> {
        let scaling = self.scaling?;
        let suite = problem.suites().remove(&self.suite)?;
        let of_kind = |kind| {
            let cases = problem.cases_of(&suite).into_iter();
            Vec::from_iter(cases.filter(|(_, case)| case.kind == kind))
        };
        let ranked = Some(of_kind(CaseKind::Ranked)).filter(|cases| !cases.is_empty());
        let ranked = ranked.unwrap_or_else(|| of_kind(CaseKind::Shown));
        let mut grown = ranked.iter().filter(|_| scaling.kind == ScalingKind::Weak);
        grown.find_map(|(name, case)| {
            let cause = case.grown(scaling.workers).err()?;
            Some(format!("weak scaling cannot grow case `{name}`: {cause}"))
        })
    }
}
