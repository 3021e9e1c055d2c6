//! What is left to run before every grade rests on the final cases.

use crate::config::{Config, Counts};
use crate::course::class::Class;
use crate::course::job::Fingerprints;
use crate::course::{Detail, Job, Round, Store, SuiteResult};
use crate::support::error::Result;

/// Queues each submission that may count and lacks a current result on some suite. The groups of
/// the students in `again` are queued whatever results they have. Returns how many jobs now wait.
pub fn enqueue_final_jobs(
    store: &Store,
    config: &Config,
    problem: &str,
    again: &[i64],
) -> Result<usize> {
    let (round, mut fingerprints) = (
        Round::for_grades(config, problem),
        Fingerprints::new(config),
    );
    let per_toolchain = match config.grading(problem).counts {
        Counts::Best => usize::MAX,
        Counts::First | Counts::Last => 1,
    };
    // An interrupted `--again` has not had its new run yet.
    let still_forced = store.unfinished_rejudges(problem)?;
    let mut jobs = Vec::new();
    for group in Class::load(store, config, problem)?.groups {
        let by_toolchain = group.by_toolchain(config).into_values();
        let counting =
            by_toolchain.flat_map(|candidates| candidates.into_iter().take(per_toolchain));
        let unrecognised = group
            .candidates(config, None)
            .into_iter()
            .take(per_toolchain);
        let unrecognised = unrecognised.filter(|submission| submission.toolchain.is_none());
        for submission in counting.chain(unrecognised).filter(|s| s.refusal.is_none()) {
            let is_forced = still_forced.contains(&submission.id)
                || group
                    .members
                    .iter()
                    .any(|member| again.contains(&member.id));
            let (results, mut job) = (
                store.results(submission.id, Detail::Brief)?,
                Job::new(config, submission, round.clone()),
            );
            let mut due = Vec::new();
            for suite in &job.suites {
                let now = fingerprints.of(&job, suite)?;
                let is_current = |result: &SuiteResult| {
                    result.entry.verdict.is_judged() && result.fingerprint == now
                };
                due.extend((is_forced || !results.iter().any(is_current)).then(|| suite.clone()));
            }
            job.suites = due;
            jobs.extend((!job.suites.is_empty()).then_some((job, is_forced)));
        }
    }
    store
        .replace_final_jobs(problem, &jobs)
        .map(|()| jobs.len())
}
