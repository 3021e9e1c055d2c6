//! Points for checks, for groups of checks, and for whole suites.

use super::{Award, SuiteVerdict, Unscored, award};
use crate::config::{CaseKind, Rubric, Target};
use crate::judge::{Tally, Verdict};
use crate::support::units;

/// A reason names at most this many failed checks.
const NAMED_CHECKS: usize = 8;

/// `result` is on the suite that `target` names, or else on the ranked one.
pub fn score(
    rubric: &Rubric,
    (target, worth): (Target, f64),
    result: &SuiteVerdict,
) -> Result<Award, Unscored> {
    let (share, reason) = match target {
        Target::Suite(_) => whole(
            result,
            result.entry.is_accepted() && result.too_slow.is_none(),
        ),
        Target::Checks if !rubric.partial => whole(result, result.passed_checks),
        Target::Checks => of_checks(rubric, result, |_| true)?,
        Target::Group(group) => of_checks(rubric, result, |check| rubric.group_of(check) == group)?,
    };
    Ok(award(
        &target.to_string(),
        worth * share,
        Some(worth),
        reason,
    ))
}

fn whole(result: &SuiteVerdict, has_passed: bool) -> (f64, String) {
    match has_passed {
        true => (1.0, "passed".to_owned()),
        false => (0.0, result.failure()),
    }
}

fn of_checks(
    rubric: &Rubric,
    result: &SuiteVerdict,
    counts: impl Fn(&str) -> bool,
) -> Result<(f64, String), Unscored> {
    let (cases, entry) = (&result.landmarks.cases, result.entry);
    let tally = Tally::of(cases, entry, counts);
    let all = units::count(tally.total(), "check");
    if entry.verdict == Verdict::CompileError {
        Ok(whole(result, false))
    } else if tally.total() == 0 {
        // With no check to pass, a program must show in another way that it does more than compile.
        let mut timed = cases
            .iter()
            .filter(|case| case.kind != CaseKind::Check)
            .peekable();
        let is_right = |name| {
            entry
                .case(name)
                .is_some_and(|own| own.verdict == Verdict::Accepted)
        };
        let is_right_when_timed = timed.peek().is_some() && timed.all(|case| is_right(&case.case));
        Ok(whole(result, entry.is_accepted() || is_right_when_timed))
    } else if result.passed_checks || tally.passed == tally.total() {
        Ok((1.0, format!("passed {all}")))
    } else if tally.unknown > 0 {
        Err(Unscored::not_measured(
            "its judging stopped at the first failure",
        ))
    } else {
        let names = tally.failed.iter().map(|check| check.case.as_str());
        let more = (tally.failed.len() > NAMED_CHECKS).then_some("and more");
        let names = Vec::from_iter(names.take(NAMED_CHECKS).chain(more)).join(", ");
        let share = tally.passed as f64 / tally.total() as f64;
        let reason = format!("passed {} of {all}; not {names}", tally.passed);
        Ok((if rubric.partial { share } else { 0.0 }, reason))
    }
}
