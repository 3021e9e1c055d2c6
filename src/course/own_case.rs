//! A practice run on a case that the student has made.

use std::sync::Arc;

use jiff::Timestamp;

use super::job::{Fingerprints, Job, PartSuite};
use super::suite_result::SuiteResult;
use crate::judge::{Contestant, Fingerprint, Judge, OwnCase};
use crate::programs::{Author, Instrumentation, Source};
use crate::support::error::Result;

/// The name that such a result has in place of a suite's.
const SUITE: &str = "own";

pub fn judge(
    judge: &Judge,
    (job, run): (&Job, &PartSuite),
    source: &Source,
    case: &OwnCase,
) -> Result<SuiteResult> {
    let (config, suite) = (judge.config, &run.suite);
    let of_suite = Fingerprints::new(config).of(job, run, None)?;
    let problem = config.problem(&job.problem)?.1;
    let contestant = Contestant::build_part(
        judge,
        (problem, Author::Student),
        source,
        &job.part(config, run),
        Instrumentation::None,
    )?;
    let (sanitize, profile) = job.round.diagnostics();
    let sanitize = sanitize.then_some(source);
    let (landmarks, entry) = case.judge(judge, (problem, suite), contestant, sanitize, profile)?;
    Ok(SuiteResult {
        suite: SUITE.to_owned(),
        draw: None,
        // The store shares the reference's times among results with the same cases.
        fingerprint: Fingerprint {
            cases: format!("{} on submission {}", of_suite.cases, job.submission),
            ..of_suite
        },
        commands: Vec::new(),
        judged_at: Timestamp::now(),
        passed_checks: entry.is_accepted(),
        landmarks: Arc::new(landmarks),
        entry,
    })
}
