//! `[grading.PROBLEM]`: rubric, deadline and exceptions. docs/grading.md describes the keys.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::course::Moment;
use super::part::PartKeys;
use super::rubric::{RubricKeys, with_rubric_keys};
use super::values::Amount;
use super::{Config, Rubric};
use crate::support::error::Result;

with_rubric_keys! {
    /// How one problem is graded.
    #[derive(Debug, Clone, Default, Deserialize)]
    #[serde(deny_unknown_fields, default)]
    pub struct Grading {
        toolchains: BTreeMap<String, RubricKeys>,
        pub(super) parts: BTreeMap<String, PartKeys>,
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

    /// For a hand-in that is one program.
    pub fn rubric(&self, problem: &str, toolchain: Option<&str>) -> Rubric {
        self.rubric_under(RubricKeys::default(), problem, toolchain)
    }

    /// `keys` win over the toolchain's, and those over the problem's.
    pub(super) fn rubric_under(
        &self,
        keys: RubricKeys,
        problem: &str,
        toolchain: Option<&str>,
    ) -> Rubric {
        let grading = self.grading(problem);
        let own = toolchain.and_then(|name| grading.toolchains.get(name));
        let keys = keys.over(own.cloned().unwrap_or_default().over(grading.rubric_keys()));
        let usual_suite = toolchain.and_then(|name| self.toolchains.get(name)?.suite.as_deref());
        keys.resolve(self.problems.get(problem), usual_suite)
    }

    pub(super) fn validate_grading(&self) -> Result<()> {
        for (problem, spec) in &self.problems {
            for (name, case) in &spec.cases {
                if let Some(cause) = case.scoring_fault() {
                    return Err(self.fault(&["problems", problem, "cases", name], cause));
                }
            }
        }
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
        if let Some((key, cause)) = self.rubric_keys().fault(spec) {
            return Err(fault(&[key], &cause));
        }
        for (name, own) in &self.toolchains {
            let known = config.toolchain(name);
            known.map_err(|e| fault(&["toolchains", name], &e))?;
            if let Some((key, cause)) = own.fault(spec) {
                return Err(fault(&["toolchains", name, key], &cause));
            }
        }
        config.validate_parts(problem)?;
        for name in config.toolchains.keys().filter(|_| self.parts.is_empty()) {
            if let Some(cause) = config.rubric(problem, Some(name)).scaling_fault(spec) {
                let is_own = self
                    .toolchains
                    .get(name)
                    .is_some_and(|own| own.scaling.is_some());
                let keys = ["toolchains", name, "scaling"];
                return Err(fault(&keys[if is_own { 0 } else { 2 }..], &cause));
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
