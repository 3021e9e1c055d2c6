//! What to run for a submission, and the fingerprints that tell whether it has been run before.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{Submission, SuiteResult};
use crate::config::{CaseSpec, Config, Toolchain};
use crate::judge::Draw;
use crate::programs::Source;
use crate::support::content_hash::ContentHash;
use crate::support::error::Result;

const FINAL_DRAW: &str = "final";

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Round {
    /// Public cases, with full feedback.
    Practice { sanitize: bool, profile: bool },
    /// The hidden cases of the running leaderboard.
    Ranked,
    /// The hidden cases with this label, which grades rest on.
    Final(String),
}

impl Round {
    pub fn for_grades(config: &Config, problem: &str) -> Self {
        let label = config.grading(problem).draw.as_deref();
        Self::Final(label.unwrap_or(FINAL_DRAW).to_owned())
    }

    pub fn draw(&self, config: &Config) -> Result<Draw> {
        match self {
            Self::Practice { .. } => Ok(Draw::Public),
            Self::Ranked => Draw::of_course(config, ""),
            Self::Final(label) => Draw::of_course(config, label),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Order {
    pub submission: i64,
    pub problem: String,
    pub toolchain: Option<String>,
    pub suites: Vec<String>,
    pub round: Round,
}

impl Order {
    /// Every suite of the rubric; for practice, only the ranked one.
    pub fn new(config: &Config, submission: &Submission, round: Round) -> Self {
        let rubric = config.rubric(&submission.problem, submission.toolchain.as_deref());
        Self {
            submission: submission.id,
            problem: submission.problem.clone(),
            toolchain: submission.toolchain.clone(),
            suites: match round {
                Round::Practice { .. } => vec![rubric.suite],
                _ => rubric.suites(),
            },
            round,
        }
    }
}

impl SuiteResult {
    /// Whether running it again under `setup` would only repeat it.
    pub fn is_current(&self, config: &Config, setup: &str, toolchain: Option<&str>) -> bool {
        self.entry.verdict.is_judged()
            && self.setup == setup
            && self.recipe == recipe(config, toolchain)
    }
}

/// Changes with anything in the course that bears on a suite's cases, answers or limits.
pub fn setup(config: &Config, problem: &str, suite_name: &str, draw: &Draw) -> Result<String> {
    let (_, spec) = config.problem(problem)?;
    let suite = spec.suites().remove(suite_name).unwrap_or_default();
    let limits = (config.clock, config.limits, config.patience);
    let own_limits = (suite.time_limit, suite.budget, suite.memory_mb);
    let rule = (spec.tolerance, spec.exact, &spec.fields, &spec.validator);
    let mut print = ContentHash::default().with(format!(
        "{problem} {suite_name} {limits:?} {own_limits:?} {rule:?} {:?}",
        spec.generator
    ));
    if let Draw::Hidden { secret, label } = draw {
        print = print.with(secret).with(label);
    }
    let cases = spec.cases_of(&suite);
    for &(name, case) in &cases {
        let about = String::new();
        let case = CaseSpec {
            about,
            ..case.clone()
        };
        print = print.with(format!("{name} {case:?}"));
    }
    let commands = [&spec.generator, &spec.validator].into_iter();
    let commands = commands.chain(cases.iter().map(|(_, case)| &case.args));
    let words = commands.flatten().flat_map(|words| words.iter());
    for file in words.map(|word| config.resolve(Path::new(word))) {
        if file.is_file() {
            print = print.with_file(&file)?;
        }
    }
    if let Some(reference) = &spec.reference {
        let source = Source::read(&config.resolve(reference), &[])?;
        print = print.with(source.fingerprint().key());
    }
    Ok(print.key())
}

/// Changes with the way that a toolchain builds and runs.
pub fn recipe(config: &Config, toolchain: Option<&str>) -> String {
    let spec = toolchain.and_then(|name| config.toolchains.get(name));
    let essence = spec.map(|spec| Toolchain {
        about: String::new(),
        install: String::new(),
        suite: None,
        ..spec.clone()
    });
    let text = format!("{toolchain:?} {essence:?} {:?}", config.build_limits);
    ContentHash::default().with(text).key()
}
