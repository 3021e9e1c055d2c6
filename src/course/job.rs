//! A job: one submission that is to be judged on some suites.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::round::Round;
use super::submission::Submission;
use super::suite_result::SuiteResult;
use crate::config::{Config, GpuUse, Part};
use crate::judge::{Fingerprint, Needs, OwnCase, fingerprint};
use crate::support::error::Result;

/// A suite, and the part of the assignment that runs it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PartSuite {
    pub part: Option<String>,
    pub suite: String,
}

impl PartSuite {
    /// What `part` must be run on, its ranked suite first.
    pub fn all_of(part: &Part) -> impl Iterator<Item = Self> + use<> {
        let name = part.name.clone();
        part.rubric.suites().into_iter().map(move |suite| Self {
            part: name.clone(),
            suite,
        })
    }

    pub fn is_of(&self, result: &SuiteResult) -> bool {
        self.part == result.entry.part && self.suite == result.suite
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Job {
    pub submission: i64,
    pub problem: String,
    /// That of the whole hand-in. A named part has its own.
    pub toolchain: Option<String>,
    pub suites: Vec<PartSuite>,
    pub round: Round,
    /// A practice run uses this case in place of the suite's.
    #[serde(default)]
    pub own_case: Option<OwnCase>,
    /// A practice run is timed against this one too.
    #[serde(default)]
    pub baseline: Option<EarlierSubmission>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct EarlierSubmission {
    pub id: i64,
    pub toolchain: Option<String>,
    pub files: BTreeMap<PathBuf, Vec<u8>>,
}

impl Job {
    /// The number in a job that is only `expected`.
    pub const NO_SUBMISSION: i64 = 0;

    /// On every suite of each part's rubric. Practice runs only the ranked suites.
    pub fn new(config: &Config, submission: &Submission, round: Round) -> Self {
        let kind = (submission.problem.as_str(), submission.toolchain.as_deref());
        Self {
            submission: submission.id,
            ..Self::expected(config, kind, round)
        }
    }

    /// The job that a submission to `problem` with `toolchain` would get.
    pub fn expected(
        config: &Config,
        (problem, toolchain): (&str, Option<&str>),
        round: Round,
    ) -> Self {
        let parts = config.parts(problem, toolchain);
        let most = if matches!(round, Round::Practice { .. }) {
            1
        } else {
            usize::MAX
        };
        Self {
            submission: Self::NO_SUBMISSION,
            problem: problem.to_owned(),
            toolchain: toolchain.map(str::to_owned),
            suites: parts
                .iter()
                .flat_map(|part| PartSuite::all_of(part).take(most))
                .collect(),
            round,
            own_case: None,
            baseline: None,
        }
    }

    /// The names of its toolchains whose programs may use a GPU, as far as is known before the build.
    pub fn gpu_toolchains(&self, config: &Config) -> Vec<String> {
        let names = self
            .suites
            .iter()
            .filter_map(|run| self.part(config, run).toolchain);
        let sees_gpu = |name: &String| {
            config
                .toolchains
                .get(name)
                .is_some_and(|own| own.gpu != GpuUse::Hidden)
        };
        names.filter(sees_gpu).collect()
    }

    pub fn needs_of_rivals(&self, config: &Config) -> Needs {
        let parts = self.suites.iter().map(|run| self.part(config, run));
        let each = parts.map(|part| Needs::of_rivals(config, &self.problem, &part));
        each.fold(Needs::NOTHING, Needs::and)
    }

    pub fn part(&self, config: &Config, run: &PartSuite) -> Part {
        config.part(
            &self.problem,
            run.part.as_deref(),
            self.toolchain.as_deref(),
        )
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum JobState {
    Waiting,
    Running,
    Done,
}

impl fmt::Display for JobState {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(out)
    }
}

/// Works out the fingerprints of many jobs, and reads the course's files only once for each suite
/// and toolchain. It does not notice later changes, so keep one only for a moment.
pub struct Fingerprints<'a> {
    config: &'a Config,
    cases: BTreeMap<(String, String, Round), String>,
    /// By problem, part and toolchain.
    toolchains: BTreeMap<(String, Option<String>, Option<String>), String>,
}

impl<'a> Fingerprints<'a> {
    pub fn new(config: &'a Config) -> Self {
        Self {
            config,
            cases: BTreeMap::new(),
            toolchains: BTreeMap::new(),
        }
    }

    /// The fingerprint that `job` would get on `run` now. `built_with` is the toolchain that the
    /// part's files have chosen, once that is known.
    pub fn of(
        &mut self,
        job: &Job,
        run: &PartSuite,
        built_with: Option<&str>,
    ) -> Result<Fingerprint> {
        let suite = &run.suite;
        let (config, key) = (
            self.config,
            (job.problem.clone(), suite.to_owned(), job.round.clone()),
        );
        if !self.cases.contains_key(&key) {
            let (problem, draw) = (config.problem(&job.problem)?.1, job.round.draw(config)?);
            self.cases.insert(
                key.clone(),
                fingerprint::of_cases(config, problem, suite, &draw)?,
            );
        }
        let part = job.part(config, run);
        let built = (
            job.problem.clone(),
            part.name.clone(),
            part.toolchain.clone().or(built_with.map(str::to_owned)),
        );
        if !self.toolchains.contains_key(&built) {
            self.toolchains.insert(
                built.clone(),
                fingerprint::of_part(config, &part, built_with)?,
            );
        }
        Ok(Fingerprint {
            cases: self.cases[&key].clone(),
            toolchain: self.toolchains[&built].clone(),
        })
    }
}
