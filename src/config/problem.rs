//! `[problems.NAME]`: the one description of a problem, whether it is built in or a course's own.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::num::NonZeroU16;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::arguments::{GeneratorPrints, Start};
use super::case::{CaseKind, CaseSpec, Suite};
use super::problem_files::{FilePattern, Starter};
use super::values::{Amount, Words};
use super::{Config, DEFAULT_SUITE, Rung, pick, pick_variant};
use crate::problems::{self, BuiltInCode, Hardware, Tolerance};
use crate::support::error::{Error, Result};

/// The name of the variant that defines the answer and a speedup of 1.
pub const REFERENCE: &str = "seq";

const PLAIN_NAME: &str = "a name is made of letters, digits, `-`, `_` and `.`";

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Problem {
    #[serde(skip)]
    pub name: String,
    /// A built-in problem has Rust code in place of `reference`, `generator` and `fields`.
    #[serde(skip)]
    pub code: Option<&'static BuiltInCode>,
    /// The folder whose problem.toml has the other keys. Once they are read, their paths start at
    /// the course's folder like all others.
    pub from: Option<PathBuf>,
    pub about: String,
    pub statement: Option<PathBuf>,
    pub starter: Option<Starter>,
    /// A file or folder that is laid over every program before it is built.
    pub provided: Option<PathBuf>,
    /// Only these files are taken from a hand-in.
    pub editable: Option<Vec<FilePattern>>,
    /// Use the method `wrong_folder`, which knows the default.
    pub wrong: Option<PathBuf>,
    /// What a case's work counts, as it reads in a rate: "FLOP" for "12 GFLOP/s".
    pub work_unit: Option<String>,
    pub reference: Option<PathBuf>,
    /// The staff's solutions, by name.
    #[serde(rename = "variants")]
    pub staff_variants: BTreeMap<String, PathBuf>,
    /// Whether a served course and a pack hand out the ladder. With `false`, `--ladder` is refused too.
    pub ladder: Option<bool>,
    /// By variant, what to build of a project that has several programs.
    pub targets: BTreeMap<String, String>,
    pub generator: Option<Words>,
    pub generator_prints: GeneratorPrints,
    pub start: Start,
    /// The function whose first call is the mark, in programs that do not call `podium_start`.
    pub mark: Option<String>,
    /// Use the method of this name, which knows the default.
    pub set_up_allowance: Option<Amount>,
    /// The fixed name of the file to which programs write their answer.
    pub answer_file: Option<String>,
    /// What starts the answer's line, in place of `Result:`.
    pub result_label: Option<String>,
    /// For a reference that uses MPI, in place of its toolchain's `ranks` and `nodes`.
    pub reference_ranks: Option<NonZeroU16>,
    /// Files that a program may load before its clock starts.
    pub public_data: Vec<PathBuf>,
    pub tolerance: Tolerance,
    /// Demands exactly the text that the reference prints.
    pub exact: bool,
    pub fields: Vec<FieldRule>,
    pub validator: Option<Words>,
    pub cases: BTreeMap<String, CaseSpec>,
    /// Use the method `suites`, which adds the default one.
    pub suites: BTreeMap<String, Suite>,
}

/// A solution that comes with the problem.
#[derive(Debug, Clone, Copy)]
pub enum Variant<'a> {
    /// `podium solve` runs it.
    BuiltIn(Hardware),
    /// A source file or project of the course, which is built like a submission.
    Source(&'a Path),
    Rung(Rung),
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

impl Problem {
    /// Fills in what the keys do not say.
    pub(super) fn complete(&mut self, name: &str) {
        self.name = name.to_owned();
        self.code = problems::find(name);
        if let Some(code) = self.code {
            self.about = code.summary.to_owned();
            self.work_unit = Some(code.work_unit.to_owned());
        }
    }

    /// Whether podium knows the problem without a course's judge.toml.
    pub fn is_built_in(&self) -> bool {
        self.code.is_some()
    }

    /// Every variant but the rungs by its name, the reference among them.
    pub fn variants(&self) -> Vec<(&str, Variant<'_>)> {
        let built_in = self.code.iter().flat_map(|_| problems::VARIANTS);
        let built_in = built_in.map(|(name, hardware)| (name, Variant::BuiltIn(hardware)));
        let reference = self.reference.iter().map(|path| (REFERENCE, path));
        let staff = self
            .staff_variants
            .iter()
            .map(|(name, path)| (name.as_str(), path));
        let sources = reference
            .chain(staff)
            .map(|(name, path)| (name, Variant::Source(path)));
        built_in.chain(sources).collect()
    }

    pub fn variant(&self, name: &str) -> Result<Variant<'_>> {
        let named = self
            .variants()
            .into_iter()
            .map(|(name, variant)| (name.to_owned(), variant));
        pick_variant(name, &named.collect(), &self.rungs(), Variant::Rung)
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

    /// An error at the line of judge.toml or problem.toml that sets the problem's `keys`.
    pub fn fault(&self, config: &Config, keys: &[&str], cause: impl Display) -> Error {
        config.fault(&[&["problems", &self.name], keys].concat(), cause)
    }

    pub(super) fn validate(&self, config: &Config) -> Result<()> {
        let name = self.name.as_str();
        let fault = |keys: &[&str], cause: &str| Err(self.fault(config, keys, cause));
        let keys_of_code = [
            "reference",
            "generator",
            "fields",
            "validator",
            "work_unit",
            "public_data",
        ];
        let is_misplaced = |key: &&str| self.is_built_in() && config.sets(&["problems", name, key]);
        if let Some(key) = keys_of_code.into_iter().find(is_misplaced) {
            return fault(
                &[key],
                "this key is only for a course's own problem, and this one is built in",
            );
        }
        if self.variant(REFERENCE).is_err() {
            return fault(
                &[],
                "no built-in problem has this name, so it needs a `reference` program",
            );
        }
        if self.ladder == Some(true) && self.rungs().is_empty() {
            return fault(&["ladder"], "this problem has no ladder");
        }
        if name == "all" || !is_plain_name(name) {
            return fault(&[], &format!("{PLAIN_NAME}, and is not `all`"));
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
        for own in self.staff_variants.keys() {
            if own == "none" || !is_plain_name(own) {
                return fault(
                    &["variants", own],
                    &format!("{PLAIN_NAME}, and is not `none`"),
                );
            } else if own == REFERENCE
                || self
                    .variants()
                    .iter()
                    .filter(|(name, _)| name == own)
                    .count()
                    > 1
            {
                return fault(&["variants", own], "another variant has this name already");
            }
        }
        self.validate_arguments(config)?;
        if self.cases.is_empty() {
            return fault(&[], "the problem has no cases");
        }
        for (name, case) in &self.cases {
            let cause = self
                .case_fault(case)
                .or((!is_plain_name(name)).then_some(PLAIN_NAME));
            if let Some(cause) = cause {
                return fault(&["cases", name], cause);
            } else if let Some(Err(unknown)) = case.baseline.as_ref().map(|name| self.variant(name))
            {
                return fault(&["cases", name, "baseline"], &unknown.to_string());
            }
        }
        for (name, suite) in &self.suites {
            for (key, listed) in [("cases", &suite.cases), ("checks", &suite.checks)] {
                let mut listed = listed.iter().flatten();
                if let Some(unknown) = listed.find_map(|case| pick("case", case, &self.cases).err())
                {
                    return fault(&["suites", name, key], &unknown.to_string());
                }
            }
            if self.cases_of(suite).is_empty() {
                return fault(&["suites", name], "it has no cases, so anything would pass");
            }
        }
        self.validate_files(config)
    }

    fn case_fault(&self, case: &CaseSpec) -> Option<&'static str> {
        let (listed, generated) = (case.args.is_some(), case.generate.is_some());
        let (built_in, sliced) = (self.is_built_in(), case.slice.is_some());
        let has_work = [case.work, case.slice_work].map(|work| work.is_some());
        let faults = [
            (!listed && !generated, "a case needs `args` or `generate`"),
            (
                built_in && listed && generated,
                "a case has `args` or `generate`, not both",
            ),
            (
                case.seed.is_some() && !case.is_drawn(),
                "`seed` goes with `generate`, or with {seed} in `args`",
            ),
            (
                !built_in && (generated || sliced) && self.generator.is_none(),
                "`generate` needs the problem's `generator`, and so does `slice`",
            ),
            (
                built_in && has_work.contains(&true),
                "a built-in problem counts its own work",
            ),
            (
                !built_in && sliced && has_work.contains(&false),
                "`slice` needs `work` and `slice_work`, whose ratio scales the reference's time",
            ),
            (
                case.slice_work.is_some() && !sliced,
                "`slice_work` goes with `slice`",
            ),
            (
                built_in && sliced && case.baseline.is_some(),
                "a case has `slice` or `baseline`, not both",
            ),
            (
                case.runs.is_some() && case.kind != CaseKind::Check,
                "`runs` is for checks; a suite's `budget` decides how often a timed case runs",
            ),
        ];
        faults
            .into_iter()
            .find_map(|(present, cause)| present.then_some(cause))
    }
}

/// Safe as part of a file name or an address.
pub fn is_plain_name(name: &str) -> bool {
    name.len() <= 64
        && name.starts_with(char::is_alphanumeric)
        && name
            .chars()
            .all(|letter| letter.is_alphanumeric() || "-_.".contains(letter))
}
