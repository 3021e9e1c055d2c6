//! `[grading.PROBLEM]`: rubric, deadline and exceptions. docs/grading.md describes the keys.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::course::Moment;
use super::values::Amount;
use super::{CHECKS, Config, DEFAULT_SUITE, REFERENCE, Rubric, Scale, Speed, pick};
use crate::support::error::Result;

const DEFAULT_CORRECTNESS: f64 = 60.0;

/// How one problem is graded.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Grading {
    suite: Option<String>,
    correctness: Option<BTreeMap<String, Amount>>,
    speed: Option<Speed>,
    toolchains: BTreeMap<String, ToolchainGrading>,
    /// Every submission is built with this toolchain, whatever its files suggest.
    pub toolchain: Option<String>,
    pub counts: Counts,
    /// Names the hidden cases of final grades.
    pub draw: Option<String>,
    pub deadline: Option<Moment>,
    pub late: Late,
    /// By a student's name, email or LMS id, or by a team's name.
    pub students: BTreeMap<String, Exception>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
struct ToolchainGrading {
    suite: Option<String>,
    correctness: Option<BTreeMap<String, Amount>>,
    speed: Option<Speed>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Counts {
    #[default]
    Last,
    First,
    Best,
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Late {
    pub percent_per_day: Amount,
    pub grace_minutes: u32,
    /// A submission that is more days late than this does not count.
    pub max_days: Option<u32>,
    /// The days to count when the LMS marks a submission as late, but does not say when it came.
    pub marked_days: u32,
}

impl Default for Late {
    fn default() -> Self {
        Self {
            percent_per_day: Amount(10.0),
            grace_minutes: 0,
            max_days: None,
            marked_days: 1,
        }
    }
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Exception {
    pub deadline: Option<Moment>,
    pub submitted: Option<Moment>,
    pub points: Option<Amount>,
    /// Allows `points` above the rubric's total.
    pub bonus: bool,
    pub reason: Option<String>,
}

impl Config {
    pub fn grading(&self, problem: &str) -> &Grading {
        static UNSET: std::sync::LazyLock<Grading> = std::sync::LazyLock::new(Grading::default);
        self.grading.get(problem).unwrap_or(&UNSET)
    }

    pub fn rubric(&self, problem: &str, toolchain: Option<&str>) -> Rubric {
        let grading = self.grading(problem);
        let own = toolchain.and_then(|name| grading.toolchains.get(name));
        let own = own.cloned().unwrap_or_default();
        let suites = self.problems.get(problem).map(|spec| spec.suites());
        let suites = suites.unwrap_or_default();
        let choices = [
            own.suite,
            grading.suite.clone(),
            toolchain.and_then(|name| self.toolchains.get(name)?.suite.clone()),
            Some(DEFAULT_SUITE.to_owned()),
            suites.keys().next().cloned(),
        ];
        let mut choices = choices.into_iter().flatten();
        let suite = choices.find(|name| suites.contains_key(name));
        let suite = suite.unwrap_or_default();
        let correctness = own.correctness.or_else(|| grading.correctness.clone());
        let speed = own.speed.or_else(|| grading.speed.clone());
        Rubric {
            correctness: correctness
                .unwrap_or_else(|| [(suite.clone(), Amount(DEFAULT_CORRECTNESS))].into()),
            speed: speed.unwrap_or(Speed {
                against: REFERENCE.to_owned(),
                scale: Scale::Curve {
                    from: 1.0,
                    to: 8.0,
                    points: 100.0 - DEFAULT_CORRECTNESS,
                },
            }),
            suite,
        }
    }

    pub(super) fn validate_grading(&self) -> Result<()> {
        let mut gradings = self.grading.iter();
        gradings.try_for_each(|(problem, grading)| grading.validate(problem, self))
    }
}

impl Grading {
    fn validate(&self, problem: &str, config: &Config) -> Result<()> {
        let fault = |keys: &[&str], cause: &dyn std::fmt::Display| {
            config.fault(&[&["grading", problem], keys].concat(), cause)
        };
        let (_, spec) = config.problem(problem).map_err(|e| fault(&[], &e))?;
        if let Some(name) = &self.toolchain {
            let known = config.toolchain(name);
            known.map_err(|e| fault(&["toolchain"], &e))?;
        }
        let mut levels = vec![(vec![], &self.suite, &self.correctness, &self.speed)];
        for (name, own) in &self.toolchains {
            let keys = vec!["toolchains", name];
            config.toolchain(name).map_err(|e| fault(&keys, &e))?;
            levels.push((keys, &own.suite, &own.correctness, &own.speed));
        }
        for (keys, suite, correctness, speed) in levels {
            let scored = correctness.iter().flat_map(BTreeMap::keys);
            let named = scored.filter(|name| *name != CHECKS);
            let named = named.map(|name| ("correctness", name));
            for (key, name) in named.chain(suite.iter().map(|name| ("suite", name))) {
                pick("suite", name, &spec.suites())
                    .map_err(|e| fault(&[&keys[..], &[key]].concat(), &e))?;
            }
            if let Some(speed) = speed {
                spec.variant(&speed.against)
                    .map_err(|e| fault(&[&keys[..], &["speed"]].concat(), &e))?;
            }
        }
        let is_unexplained = |own: &Exception| {
            own.points.is_some() && own.reason.as_ref().is_none_or(|why| why.trim().is_empty())
        };
        let is_idle = |own: &Exception| own.bonus && own.points.is_none();
        if let Some((who, _)) = self.students.iter().find(|(_, own)| is_idle(own)) {
            let cause = "`bonus` needs `points`, which is the whole grade with its bonus";
            return Err(fault(&["students", who], &cause));
        }
        match self.students.iter().find(|(_, own)| is_unexplained(own)) {
            Some((who, _)) => Err(fault(
                &["students", who],
                &"`points` needs a `reason`, for the record",
            )),
            None => Ok(()),
        }
    }
}
