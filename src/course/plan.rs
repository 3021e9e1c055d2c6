//! What is left to run before every grade rests on the final cases.

use std::collections::BTreeMap;
use std::fs::{File, TryLockError};

use super::class::Class;
use super::order::setup;
use super::{Detail, Order, Round, Store};
use crate::config::{Config, Counts};
use crate::support::error::{Error, Result};

/// An order for each submission that may count and has no current result on some suite. The
/// groups of the students in `again` are run whatever they have.
pub fn due(store: &Store, config: &Config, problem: &str, again: &[i64]) -> Result<Vec<Order>> {
    let round = Round::for_grades(config, problem);
    let draw = round.draw(config)?;
    let mut setups = BTreeMap::new();
    for suite in config.problem(problem)?.1.suites().into_keys() {
        setups.insert(suite.clone(), setup(config, problem, &suite, &draw)?);
    }
    let per_contest = match config.grading(problem).counts {
        Counts::Best => usize::MAX,
        Counts::First | Counts::Last => 1,
    };
    let mut orders = Vec::new();
    for group in Class::load(store, config, problem)?.groups {
        let is_forced = group
            .members
            .iter()
            .any(|member| again.contains(&member.id));
        let contests = group.contests(config).into_values();
        let counting = contests.flat_map(|claimants| claimants.into_iter().take(per_contest));
        let unrecognised = group.claimants(config, None).into_iter().take(per_contest);
        let unrecognised = unrecognised.filter(|submission| submission.toolchain.is_none());
        for submission in counting.chain(unrecognised).filter(|s| s.refusal.is_none()) {
            let outcomes = store.outcomes(submission.id, Detail::Brief)?;
            let mut order = Order::new(config, submission, round.clone());
            order.suites.retain(|suite| {
                let toolchain = submission.toolchain.as_deref();
                is_forced
                    || !outcomes
                        .iter()
                        .any(|o| o.is_current(config, &setups[suite], toolchain))
            });
            orders.extend((!order.suites.is_empty()).then_some(order));
        }
    }
    Ok(orders)
}

/// Keeps a second `podium grade` from running the same submissions, until the file is dropped.
pub fn claim(store: &Store, problem: &str) -> Result<File> {
    let path = store.path().with_added_extension(format!("{problem}.lock"));
    let file = File::create(&path).map_err(|cause| Error::unwritable(&path, &cause))?;
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => Err(Error::failure(format_args!(
            "another `podium grade {problem}` is at work on this course"
        ))),
        // Some cluster file systems have no locks, and all that this one saves is time.
        _ => Ok(file),
    }
}
