//! Counts a program's checks, and decides whether its speed may earn points.

use super::results::CaseSummary;
use super::{Entry, Verdict};
use crate::config::{CaseKind, Rubric};

/// How a program did on some of a suite's checks.
#[derive(Debug, Default)]
pub struct Tally<'a> {
    pub passed: usize,
    pub failed: Vec<&'a CaseSummary>,
    /// Checks that were not run, because judging stopped at the first failure.
    pub unknown: usize,
}

impl<'a> Tally<'a> {
    pub fn of(cases: &'a [CaseSummary], entry: &Entry, counts: impl Fn(&str) -> bool) -> Self {
        let mut tally = Self::default();
        let checks = cases.iter().filter(|case| case.kind == CaseKind::Check);
        for check in checks.filter(|check| counts(&check.case)) {
            match (
                entry.verdict,
                entry.case(&check.case).map(|own| own.verdict),
            ) {
                (Verdict::Accepted, _) | (_, Some(Verdict::Accepted)) => tally.passed += 1,
                (Verdict::CompileError, _) | (_, Some(_)) => tally.failed.push(check),
                (_, None) => tally.unknown += 1,
            }
        }
        tally
    }

    pub fn total(&self) -> usize {
        self.passed + self.failed.len() + self.unknown
    }

    fn is_hopeless(&self) -> bool {
        self.failed.len() == self.total()
    }
}

/// Whether a program may earn points for speed and scaling.
#[derive(Debug, PartialEq)]
pub enum Eligibility {
    Eligible,
    /// With the reason.
    Barred(String),
    /// Judging stopped at the first failure.
    Unknown,
}

impl Eligibility {
    pub fn of(rubric: &Rubric, cases: &[CaseSummary], entry: &Entry) -> Self {
        let needs = match &rubric.speed.needs {
            _ if entry.is_accepted() => return Self::Eligible,
            Some(needs) if entry.verdict != Verdict::CompileError => needs,
            _ => return Self::Barred("only an accepted program earns points for speed".into()),
        };
        let is_needed = |check: &str| needs.iter().any(|name| **name == *rubric.group_of(check));
        let needed = Tally::of(cases, entry, is_needed);
        let timed = || cases.iter().filter(|case| case.kind != CaseKind::Check);
        let mut results = timed().filter_map(|case| entry.case(&case.case));
        if let Some(check) = needed.failed.first() {
            let (group, check) = (rubric.group_of(&check.case), &check.case);
            Self::Barred(format!(
                "these points need every check of group {group}, and it fails {check}"
            ))
        } else if let Some(failed) = results.find(|result| result.verdict != Verdict::Accepted) {
            let (case, cause) = (&failed.case, failed.message.as_deref().unwrap_or_default());
            Self::Barred(format!(
                "these points need every timed case, and it fails {case} ({}): {}",
                failed.verdict,
                cause.lines().next().unwrap_or_default()
            ))
        } else if needed.unknown == 0 && timed().all(|case| entry.case(&case.case).is_some()) {
            Self::Eligible
        } else if Tally::of(cases, entry, |_| true).is_hopeless() {
            Self::Barred("it passes no check, so it was not timed".into())
        } else {
            Self::Unknown
        }
    }
}
