//! `[problems.NAME]`: cases, suites, and for a course's own problem its programs and rule.

use std::collections::BTreeMap;
use std::num::NonZeroU16;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Config, DEFAULT_SUITE, Megabytes, Seconds, Words, pick};
use crate::problems::{self, Tolerance, Variant};
use crate::support::error::Result;

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct ProblemSpec {
    pub tolerance: Tolerance,
    /// Demands the reference's very text.
    pub exact: bool,
    pub cases: BTreeMap<String, CaseSpec>,
    suites: BTreeMap<String, Suite>,

    // The rest is for a course's own problem.
    pub about: String,
    pub reference: Option<PathBuf>,
    pub generator: Option<Words>,
    pub fields: Vec<FieldRule>,
    pub validator: Option<Words>,
    pub statement: Option<PathBuf>,
    pub starter: Option<PathBuf>,
}

/// How one token of a course's own problem is compared.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(
    untagged,
    expecting = "expected \"text\", \"integer\", \"number\" or { relative = R, absolute = A }"
)]
pub enum FieldRule {
    Named(FieldKind),
    Within(Tolerance),
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FieldKind {
    Text,
    Integer,
    Number,
}

impl FieldRule {
    /// `tolerance` is the problem's, which a plain "number" gets.
    pub fn rule(self, tolerance: Tolerance) -> problems::Rule {
        match self {
            Self::Named(FieldKind::Text) => problems::Rule::Text,
            Self::Named(FieldKind::Integer) => problems::Rule::Integer {
                alternatives: Vec::new(),
            },
            Self::Named(FieldKind::Number) => problems::Rule::Number(tolerance),
            Self::Within(own) => problems::Rule::Number(own),
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CaseKind {
    /// Verified, not timed.
    Check,
    #[default]
    Ranked,
    /// Timed, but left out of the ranking.
    Shown,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct CaseSpec {
    pub kind: CaseKind,
    pub about: String,
    pub args: Option<Words>,
    pub generate: Option<Words>,
    pub seed: Option<u64>,
    pub threads: Option<NonZeroU16>,
    /// How often a check is run.
    pub runs: Option<NonZeroU16>,
    pub slice: Option<Words>,
    pub baseline: Option<Variant>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Suite {
    pub about: String,
    /// By default, every case that is not a check.
    cases: Option<Vec<String>>,
    /// By default, every check.
    checks: Option<Vec<String>>,
    pub time_limit: Option<Seconds>,
    pub budget: Option<Seconds>,
    pub memory_mb: Option<Megabytes>,
}

impl ProblemSpec {
    /// One line about the problem called `name`.
    pub fn summary(&self, name: &str) -> &str {
        problems::find(name).map_or(&self.about, |problem| problem.summary)
    }

    /// A problem that names no suite has the default one, with all its cases.
    pub fn suites(&self) -> BTreeMap<String, Suite> {
        match self.suites.is_empty() {
            true => BTreeMap::from([(DEFAULT_SUITE.to_owned(), Suite::default())]),
            false => self.suites.clone(),
        }
    }

    /// The suite's checks, then its other cases.
    pub fn cases_of<'a>(&'a self, suite: &Suite) -> Vec<(&'a str, &'a CaseSpec)> {
        let mut chosen: Vec<(&str, &CaseSpec)> = Vec::new();
        for (listed, checks) in [(&suite.checks, true), (&suite.cases, false)] {
            let candidates: Vec<_> = match listed {
                Some(names) => names
                    .iter()
                    .filter_map(|name| self.cases.get_key_value(name))
                    .collect(),
                None => self
                    .cases
                    .iter()
                    .filter(|(_, case)| (case.kind == CaseKind::Check) == checks)
                    .collect(),
            };
            for (name, case) in candidates {
                if chosen.iter().all(|(taken, _)| taken != name) {
                    chosen.push((name, case));
                }
            }
        }
        chosen
    }

    pub(super) fn validate(&self, name: &str, config: &Config) -> Result<()> {
        let fault = |keys: &[&str], cause: &str| {
            Err(config.fault(&[&["problems", name], keys].concat(), cause))
        };
        let built_in = problems::find(name).is_some();
        let own_keys = [
            "reference",
            "generator",
            "fields",
            "validator",
            "statement",
            "starter",
        ];
        if let Some(key) = own_keys
            .iter()
            .find(|key| built_in && config.sets(&["problems", name, key]))
        {
            return fault(
                &[key],
                "this key is only for a course's own problem, and this one is built in",
            );
        }
        if !built_in && self.reference.is_none() {
            return fault(
                &[],
                "no built-in problem has this name, so it needs a `reference` program",
            );
        }
        if name == "all" || !is_plain_name(name) {
            return fault(
                &[],
                "a name is made of letters, digits, `-`, `_` and `.`, and is not `all`",
            );
        }
        let rules = [
            self.exact,
            !self.fields.is_empty(),
            self.validator.is_some(),
        ];
        if rules.into_iter().filter(|&set| set).count() > 1 {
            return fault(&[], "choose one rule: `exact`, `fields` or `validator`");
        }
        for (key, command) in [
            ("generator", &self.generator),
            ("validator", &self.validator),
        ] {
            if command.as_ref().is_some_and(|words| words.is_empty()) {
                return fault(&[key], "the command is empty");
            }
        }
        self.validate_cases(built_in, fault)
    }

    fn validate_cases(
        &self,
        built_in: bool,
        fault: impl Fn(&[&str], &str) -> Result<()>,
    ) -> Result<()> {
        if self.cases.is_empty() {
            return fault(&[], "it has no cases");
        }
        for (case_name, case) in &self.cases {
            let cause = case.fault(built_in, self.generator.is_some());
            let unplain = (!is_plain_name(case_name))
                .then_some("a name is made of letters, digits, `-`, `_` and `.`");
            if let Some(cause) = cause.or(unplain) {
                return fault(&["cases", case_name], cause);
            }
        }
        for (suite_name, suite) in &self.suites {
            for (key, names) in [("cases", &suite.cases), ("checks", &suite.checks)] {
                if let Some(unknown) = names
                    .iter()
                    .flatten()
                    .find_map(|case| pick("case", case, &self.cases).err())
                {
                    return fault(&["suites", suite_name, key], &unknown.to_string());
                }
            }
            if self.cases_of(suite).is_empty() {
                return fault(
                    &["suites", suite_name],
                    "it has no cases, so anything would pass",
                );
            }
        }
        Ok(())
    }
}

impl CaseSpec {
    fn fault(&self, built_in: bool, has_generator: bool) -> Option<&'static str> {
        let (listed, generated) = (self.args.is_some(), self.generate.is_some());
        let faults = [
            (!listed && !generated, "a case needs `args` or `generate`"),
            (
                built_in && listed && generated,
                "a case has `args` or `generate`, not both",
            ),
            (
                self.seed.is_some() && !generated,
                "`seed` goes with `generate`",
            ),
            (
                !built_in && generated && !has_generator,
                "`generate` needs the problem's `generator`",
            ),
            (
                !built_in && (self.slice.is_some() || self.baseline.is_some()),
                "`slice` and `baseline` are for built-in problems",
            ),
            (
                self.slice.is_some() && self.baseline.is_some(),
                "a case has `slice` or `baseline`, not both",
            ),
            (
                self.runs.is_some() && self.kind != CaseKind::Check,
                "`runs` is for checks; a suite's `budget` rules timed cases",
            ),
        ];
        faults
            .into_iter()
            .find_map(|(present, cause)| present.then_some(cause))
    }
}

/// Safe as part of a file name or an address.
fn is_plain_name(name: &str) -> bool {
    name.len() <= 64
        && name.starts_with(char::is_alphanumeric)
        && name
            .chars()
            .all(|letter| letter.is_alphanumeric() || "-_.".contains(letter))
}
