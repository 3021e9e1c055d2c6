//! A report as CI sees it: the programs under test, and for each a list of tests.

use super::{comparison, wording};
use crate::config::CaseKind;
use crate::judge::{Baseline, CaseResult, Entry, Report, Verdict};
use crate::support::error::Exit;
use crate::support::units;

#[derive(Clone, Copy)]
pub struct Review<'a> {
    pub report: &'a Report,
    pub min_speedup: Option<f64>,
    /// How many times as long as its baseline a program may take.
    pub max_slowdown: Option<f64>,
}

pub struct Test {
    pub name: String,
    pub status: Status,
    /// One line, such as the verdict.
    pub summary: String,
    pub detail: String,
    pub seconds: Option<f64>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Status {
    Passed,
    /// The program's fault.
    Failed,
    /// The judge's fault.
    Broken,
    Skipped,
}

impl<'a> Review<'a> {
    /// The programs that were given, or else the built-in variants.
    pub fn subjects(&self) -> impl Iterator<Item = &'a Entry> + use<'a> {
        let entries = &self.report.entries;
        let only_built_in = entries.iter().all(|entry| entry.built_in);
        entries
            .iter()
            .filter(move |entry| entry.built_in == only_built_in)
    }

    /// The speedup that `entry` must reach. Of the built-in variants, only the fastest must.
    fn target(&self, entry: &Entry) -> Option<f64> {
        let is_first = self
            .subjects()
            .next()
            .is_some_and(|first| first.name == entry.name);
        self.min_speedup
            .filter(|_| entry.is_accepted() && (is_first || !entry.built_in))
    }

    /// Returns a message if `entry` is correct but too slow.
    pub fn shortfall(&self, entry: &Entry) -> Option<String> {
        let reasons = [self.lack_of_speedup(entry), self.slowdown(entry)];
        reasons
            .into_iter()
            .flatten()
            .reduce(|one, other| format!("{one}; {other}"))
    }

    /// The baseline that `entry` must keep up with, and the factor that it may lose.
    fn limit<'b>(&self, entry: &'b Entry) -> Option<(&'b Baseline, f64)> {
        let baseline = entry.baseline.as_ref().filter(|_| entry.is_accepted());
        baseline.zip(self.max_slowdown)
    }

    /// A rejected baseline sets no limit, or the change that mends it could never pass.
    fn slowdown(&self, entry: &Entry) -> Option<String> {
        let (baseline, most) = self.limit(entry)?;
        match (baseline.comparison, baseline.verdict) {
            (None, Verdict::Accepted) => {
                Some("--max-slowdown is set, but no ranked case was timed".to_owned())
            }
            _ => comparison::excess(baseline, most),
        }
    }

    fn lack_of_speedup(&self, entry: &Entry) -> Option<String> {
        let target = self.target(entry)?;
        match entry.speedup {
            Some(speedup) if speedup >= target => None,
            Some(speedup) => {
                // Rounded down, so that it never reads as the target itself.
                let shown = units::factor((speedup * 100.0).floor() / 100.0);
                Some(format!(
                    "its speedup of {shown} is below the required {target}×"
                ))
            }
            None => Some(format!(
                "a speedup of {target}× is required, but no ranked case was timed"
            )),
        }
    }

    pub fn exit(&self) -> Exit {
        let is_slow = self.subjects().any(|entry| self.shortfall(entry).is_some());
        let mut limits = self.subjects().filter_map(|entry| self.limit(entry));
        let speed = if limits.any(|(baseline, _)| !baseline.verdict.is_judged()) {
            Exit::JudgeFailed
        } else if is_slow {
            Exit::Rejected
        } else {
            Exit::Success
        };
        self.report.exit().max(speed)
    }

    /// `tests`, each with the names of the part and the suite before its own.
    pub fn tests_in_suite(&self, entry: &Entry) -> Vec<Test> {
        let suite = self.report.suite.as_deref().unwrap_or_default();
        let part = entry
            .part
            .as_ref()
            .map_or(String::new(), |part| format!("{part}, "));
        let in_suite = |test: Test| Test {
            name: format!("{part}{suite}: {}", test.name),
            ..test
        };
        self.tests(entry).into_iter().map(in_suite).collect()
    }

    /// The build, every case, and the speed that is required.
    pub fn tests(&self, entry: &Entry) -> Vec<Test> {
        let failed = |name: &str, verdict| Test::new(name, verdict, wording::failure(entry));
        let mut tests = vec![match has_run(entry) {
            true => Test::new("build", Verdict::Accepted, String::new()),
            false => failed("build", entry.verdict),
        }];
        for case in &self.report.cases {
            let kind = if case.kind == CaseKind::Check {
                "check"
            } else {
                "case"
            };
            let name = format!("{kind} {}", case.case);
            tests.push(match entry.case(&case.case) {
                Some(result) if result.verdict == Verdict::Accepted => {
                    let seconds = result.time_on(self.report.clock);
                    let speed = seconds
                        .zip(result.speedup)
                        .map(|(time, speedup)| wording::speed(time, speedup));
                    Test {
                        seconds,
                        ..Test::new(&name, result.verdict, speed.unwrap_or_default())
                    }
                }
                Some(result) if is_explained(entry, result) => failed(&name, result.verdict),
                Some(result) => {
                    let about = (result.verdict == Verdict::WrongAnswer && !case.about.is_empty())
                        .then(|| format!(" ({})", case.about));
                    let cause = result.message.as_deref().unwrap_or_default();
                    let detail =
                        format!("case {}{}: {cause}", case.case, about.unwrap_or_default());
                    Test::new(&name, result.verdict, detail)
                }
                None => Test::new(&name, Verdict::Skipped, "not run".to_owned()),
            });
        }
        if self.target(entry).is_some() {
            let test = Test::new("speedup", Verdict::Accepted, wording::outcome(entry));
            tests.push(test.unless_slow(self.lack_of_speedup(entry)));
        }
        if let Some((baseline, _)) = self.limit(entry) {
            let verdict = match baseline.verdict {
                _ if baseline.comparison.is_some() => Verdict::Accepted,
                Verdict::Skipped | Verdict::JudgeError => Verdict::JudgeError,
                _ => Verdict::Skipped,
            };
            let test = Test::new("slowdown", verdict, comparison::sentences(entry).join(" "));
            tests.push(test.unless_slow(self.slowdown(entry)));
        }
        tests
    }
}

/// Whether the entry's own message, output and command are about this failure.
fn is_explained(entry: &Entry, result: &CaseResult) -> bool {
    let mut failures = entry
        .cases
        .iter()
        .filter(|other| other.verdict == entry.verdict);
    failures
        .next()
        .is_some_and(|first| first.case == result.case)
}

fn has_run(entry: &Entry) -> bool {
    entry.is_accepted()
        || entry
            .cases
            .iter()
            .any(|case| case.verdict != Verdict::Accepted)
}

impl Test {
    fn unless_slow(self, shortfall: Option<String>) -> Self {
        match shortfall {
            Some(detail) => Self {
                status: Status::Failed,
                summary: "too slow".to_owned(),
                detail,
                ..self
            },
            None => self,
        }
    }

    fn new(name: &str, verdict: Verdict, detail: String) -> Self {
        let status = match verdict {
            Verdict::Accepted => Status::Passed,
            Verdict::Skipped => Status::Skipped,
            Verdict::JudgeError => Status::Broken,
            _ => Status::Failed,
        };
        Self {
            name: name.to_owned(),
            status,
            summary: verdict.to_string(),
            detail,
            seconds: None,
        }
    }
}
