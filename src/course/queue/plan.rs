//! What is left to run before every grade rests on the final cases.

use crate::config::{Config, Counts};
use crate::course::class::{Class, Group, check_class};
use crate::course::job::Fingerprints;
use crate::course::{Detail, Job, Round, Store, Submission, SuiteResult, SuiteVerdict};
use crate::judge::Verdict;
use crate::support::error::Result;

/// What staff want to run again, even though it has a current result.
#[derive(Default)]
pub struct Again {
    /// With their teams.
    pub students: Vec<i64>,
    /// Each suite on which a submission was rejected.
    pub rejected: bool,
}

/// Queues each submission that may count and lacks a current result on some suite, and what `again`
/// names. Returns how many jobs now wait.
pub fn enqueue_final_jobs(
    store: &Store,
    config: &Config,
    problem: &str,
    again: &Again,
) -> Result<usize> {
    let jobs = final_jobs(store, config, problem, again)?;
    store
        .replace_final_jobs(problem, &jobs)
        .map(|()| jobs.len())
}

/// The jobs of `enqueue_final_jobs`, each with whether staff forced it.
pub fn final_jobs(
    store: &Store,
    config: &Config,
    problem: &str,
    again: &Again,
) -> Result<Vec<(Job, bool)>> {
    check_class(store, config, problem)?;
    let (round, mut fingerprints) = (
        Round::for_grades(config, problem),
        Fingerprints::new(config),
    );
    // An interrupted `--again` has not had its new run yet.
    let still_forced = store.unfinished_rejudges(problem)?;
    let mut jobs = Vec::new();
    for group in Class::load(store, config, problem)?.groups {
        let is_named = group
            .members
            .iter()
            .any(|member| again.students.contains(&member.id));
        for submission in may_count(store, config, problem, &group)? {
            let is_forced = is_named || still_forced.contains(&submission.id);
            let (results, mut job) = (
                store.results(submission.id, Detail::Brief)?,
                Job::new(config, submission, round.clone()),
            );
            let mut due = Vec::new();
            for run in &job.suites {
                let result = results.iter().find(|result| run.is_of(result));
                let now = fingerprints.of(
                    &job,
                    run,
                    result.and_then(|own| own.entry.toolchain.as_deref()),
                )?;
                let stays = |result: &SuiteResult| {
                    let entry = &result.entry;
                    result.fingerprint == now
                        && !SuiteVerdict::from(result)
                            .is_too_little_for(&job.part(config, run).rubric)
                        && (entry.is_accepted() || (entry.verdict.is_judged() && !again.rejected))
                };
                due.extend((is_forced || !result.is_some_and(stays)).then(|| run.clone()));
            }
            job.suites = due;
            jobs.extend((!job.suites.is_empty()).then_some((job, is_forced)));
        }
    }
    Ok(jobs)
}

/// The submissions of the whole class on which a grade or a leaderboard may rest.
pub fn all_that_may_count(
    store: &Store,
    config: &Config,
    problem: &str,
) -> Result<Vec<Submission>> {
    let mut all = Vec::new();
    for group in Class::load(store, config, problem)?.groups {
        all.extend(
            may_count(store, config, problem, &group)?
                .into_iter()
                .cloned(),
        );
    }
    Ok(all)
}

fn may_count<'a>(
    store: &Store,
    config: &Config,
    problem: &str,
    group: &'a Group,
) -> Result<Vec<&'a Submission>> {
    let counts_best = config.grading(problem).counts == Counts::Best;
    let mut unrecognised = group.candidates(config, None);
    unrecognised.truncate(if counts_best { usize::MAX } else { 1 });
    unrecognised.retain(|submission| submission.toolchain.is_none());
    let lines = match config.has_parts(problem) {
        true => vec![group.candidates(config, None)],
        false => group
            .by_toolchain(config)
            .into_values()
            .chain([unrecognised])
            .collect(),
    };
    let mut chosen = Vec::new();
    for candidates in lines {
        for submission in candidates {
            chosen.extend(submission.refusal.is_none().then_some(submission));
            // The upload before a skipped one may count in its place.
            let is_skipped = |result: &SuiteResult| result.entry.verdict == Verdict::Skipped;
            let goes_on = counts_best
                || (submission.is_upload()
                    && store
                        .results(submission.id, Detail::Brief)?
                        .iter()
                        .any(is_skipped));
            if !goes_on {
                break;
            }
        }
    }
    Ok(chosen)
}
