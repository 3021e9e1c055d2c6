//! The one scorer: from verdicts and a rubric to points, with the reason for each.

mod correctness;
mod performance;

use serde::{Deserialize, Serialize};

use super::deadline::Lateness;
use super::suite_result::SuiteResult;
use crate::config::{Part, Rubric, Target};
use crate::judge::{Entry, Report};

/// What the scorer needs to know about a program on one suite.
#[derive(Clone, Copy)]
pub struct SuiteVerdict<'a> {
    pub suite: &'a str,
    pub entry: &'a Entry,
    pub passed_checks: bool,
    /// The report with the times of the problem's variants.
    pub landmarks: &'a Report,
    /// The message for a program that is accepted, but slower than `--min-speedup` demands.
    pub too_slow: Option<&'a str>,
}

impl<'a> SuiteVerdict<'a> {
    /// For an entry of a report that `podium judge` made.
    pub fn in_report(report: &'a Report, entry: &'a Entry) -> Self {
        Self {
            suite: report.suite.as_deref().unwrap_or_default(),
            entry,
            passed_checks: report.passed_checks(entry),
            landmarks: report,
            too_slow: None,
        }
    }

    /// Whether `rubric` needs something that this run did not measure, and another one could.
    pub fn is_too_little_for(&self, rubric: &Rubric) -> bool {
        let is_unmeasured =
            |item: &Item| item.earned.as_ref().is_err_and(|why| why.needs_another_run);
        Item::all(rubric, std::slice::from_ref(self))
            .iter()
            .any(is_unmeasured)
    }

    fn failure(&self) -> String {
        if let Some(cause) = self.too_slow.filter(|_| self.entry.is_accepted()) {
            return cause.to_owned();
        }
        let message = self.entry.message.as_deref().unwrap_or_default();
        let first_line = message.lines().next().unwrap_or_default();
        format!("{}: {first_line}", self.entry.verdict)
    }
}

impl<'a> From<&'a SuiteResult> for SuiteVerdict<'a> {
    fn from(result: &'a SuiteResult) -> Self {
        Self {
            suite: &result.suite,
            entry: &result.entry,
            passed_checks: result.passed_checks,
            landmarks: &result.landmarks,
            too_slow: None,
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Score {
    /// To two decimals. `None` is "not graded", which is never a zero.
    pub points: Option<f64>,
    pub out_of: f64,
    /// Why there are no points.
    pub not_graded: Option<String>,
    /// They add up to `points`.
    pub parts: Vec<Award>,
    pub days_late: u32,
    /// One for each named part of the assignment, before any penalty or override.
    pub subtotals: Vec<Subtotal>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Subtotal {
    pub part: String,
    pub points: Option<f64>,
    pub out_of: f64,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Award {
    /// `checks`, `group NAME`, `suite NAME`, `speed`, `scaling`, `late` or `override`.
    pub name: String,
    pub points: f64,
    /// `None` for a penalty or an override.
    pub out_of: Option<f64>,
    pub reason: String,
    /// For `scaling`, the efficiency that the points rest on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub efficiency: Option<f64>,
}

/// Why a part of the rubric has no points, which is not a zero.
#[derive(Debug, Clone)]
pub struct Unscored {
    pub why: String,
    needs_another_run: bool,
}

impl Unscored {
    fn new(why: String) -> Self {
        Self {
            why,
            needs_another_run: false,
        }
    }

    fn not_measured(why: impl std::fmt::Display) -> Self {
        Self {
            why: format!("{why}, so it must be judged again for this rubric"),
            needs_another_run: true,
        }
    }

    fn too_few_cores(key: &str, needed: usize, cores: usize) -> Self {
        Self {
            why: format!("`{key}` needs {needed} cores, and the program was judged on {cores}"),
            needs_another_run: true,
        }
    }
}

/// One line of a rubric, and what a program earns there.
pub struct Item {
    pub name: String,
    pub out_of: f64,
    pub earned: Result<Award, Unscored>,
}

impl Item {
    pub fn all(rubric: &Rubric, results: &[SuiteVerdict]) -> Vec<Self> {
        let ranked = || {
            let result = judged_on(&rubric.suite, results)?;
            match &result.entry.failed_in {
                Some(runs) if Some(runs) != rubric.parallel_runs().as_ref() => {
                    Err(Unscored::not_measured(format!(
                        "it failed in a run for {runs}, which the rubric no longer asks for"
                    )))
                }
                _ => Ok(result),
            }
        };
        let mut items = Vec::from_iter(rubric.correctness().map(|(target, out_of)| {
            let result = match target {
                Target::Suite(suite) if suite != rubric.suite => judged_on(suite, results),
                _ => ranked(),
            };
            Self {
                name: target.to_string(),
                out_of,
                earned: result
                    .and_then(|result| correctness::score(rubric, (target, out_of), result)),
            }
        }));
        let out_of = rubric.speed.scale.most();
        items.extend((out_of > 0.0).then(|| Self {
            name: performance::SPEED.to_owned(),
            out_of,
            earned: ranked().and_then(|result| performance::speed(rubric, result)),
        }));
        items.extend(rubric.scaling.map(|scaling| Self {
            name: performance::SCALING.to_owned(),
            out_of: scaling.points,
            earned: ranked().and_then(|result| performance::scaling(rubric, scaling, result)),
        }));
        items
    }
}

fn judged_on<'a>(
    suite: &str,
    results: &'a [SuiteVerdict],
) -> Result<&'a SuiteVerdict<'a>, Unscored> {
    match results.iter().find(|result| result.suite == suite) {
        None => Err(Unscored::new(format!("not judged yet on suite {suite}"))),
        Some(result) if result.entry.verdict.is_judged() => Ok(result),
        Some(result) => Err(Unscored::new(result.failure())),
    }
}

impl Score {
    pub fn ungraded(rubric: &Rubric, why: impl ToString) -> Self {
        Self {
            out_of: rounded(rubric.total()),
            not_graded: Some(why.to_string()),
            ..Self::default()
        }
    }

    /// Before any penalty or override.
    pub fn earned(rubric: &Rubric, results: &[SuiteVerdict]) -> Self {
        let earned = Item::all(rubric, results)
            .into_iter()
            .map(|item| item.earned);
        match judged_on(&rubric.suite, results).and(earned.collect::<Result<Vec<_>, _>>()) {
            Ok(parts) => Self::ungraded(rubric, "").with(parts),
            Err(unscored) => Self::ungraded(rubric, unscored.why),
        }
    }

    /// The sum over an assignment's parts, each of which `score` scores. It is not graded while one
    /// of them is not.
    pub fn sum(parts: &[Part], score: impl Fn(&Part) -> Self) -> Self {
        let (mut total, mut reasons) = (Self::default(), Vec::new());
        for part in parts {
            let own = score(part);
            let Some(name) = &part.name else {
                return own;
            };
            total.out_of = rounded(total.out_of + own.out_of);
            total.subtotals.push(Subtotal {
                part: name.clone(),
                points: own.points,
                out_of: own.out_of,
            });
            total.parts.extend(own.parts.into_iter().map(|line| Award {
                name: format!("{name}: {}", line.name),
                ..line
            }));
            reasons.extend(own.not_graded.map(|why| (name, why)));
        }
        let is_common =
            reasons.len() == parts.len() && reasons.iter().all(|(_, why)| *why == reasons[0].1);
        let not_graded = match reasons.first() {
            None => return total.with([]),
            Some((_, why)) if is_common => why.clone(),
            Some(_) => Vec::from_iter(
                reasons
                    .iter()
                    .map(|(name, why)| format!("part {name}: {why}")),
            )
            .join("; "),
        };
        Self {
            not_graded: Some(not_graded),
            parts: Vec::new(),
            ..total
        }
    }

    /// What `results` earn on all the `parts`, before any penalty or override.
    pub fn earned_on(parts: &[Part], results: &[SuiteVerdict]) -> Self {
        Self::sum(parts, |part| {
            let own = results
                .iter()
                .filter(|result| result.entry.part == part.name);
            Self::earned(&part.rubric, &Vec::from_iter(own.copied()))
        })
    }

    /// Takes the late penalty from what was earned.
    pub fn penalised(self, lateness: Lateness, why: impl FnOnce() -> String) -> Self {
        let days_late = lateness.days;
        let score = Self { days_late, ..self };
        let Some(points) = score.points.filter(|_| days_late > 0) else {
            return score;
        };
        let percent = rounded(lateness.percent_off.min(100.0));
        let reason = format!("{}: {percent}% off", why());
        score.with([award("late", -points * percent / 100.0, None, reason)])
    }

    pub fn overridden(self, points: f64, why: &str) -> Self {
        let was = self.points.map_or("no grade".into(), |was| was.to_string());
        let reason = format!("set to {points} in place of {was}: {why}");
        let change = points - self.points.unwrap_or(0.0);
        self.with([award("override", change, None, reason)])
    }

    fn with(mut self, parts: impl IntoIterator<Item = Award>) -> Self {
        self.parts.extend(parts);
        self.points = Some(rounded(self.parts.iter().map(|part| part.points).sum()));
        self.not_graded = None;
        self
    }
}

fn award(name: &str, points: f64, out_of: Option<f64>, reason: String) -> Award {
    Award {
        name: name.to_owned(),
        points: rounded(points),
        out_of,
        reason,
        efficiency: None,
    }
}

/// Adding zero turns -0 into 0.
fn rounded(points: f64) -> f64 {
    (points * 100.0).round() / 100.0 + 0.0
}

#[cfg(test)]
mod tests;
