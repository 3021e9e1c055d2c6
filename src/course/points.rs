//! The one scorer: from verdicts and a rubric to points, with the reason for each.

use serde::Serialize;

use super::deadline::Lateness;
use super::suite_result::SuiteResult;
use crate::config::{CHECKS, Rubric, Scale, Speed};
use crate::judge::{Entry, Report};
use crate::support::units;

/// What the scorer needs to know about a program on one suite.
pub struct SuiteVerdict<'a> {
    pub suite: &'a str,
    pub entry: &'a Entry,
    pub passed_checks: bool,
    /// The report with the times of the problem's variants.
    pub landmarks: &'a Report,
    /// The message for a program that is accepted, but slower than `--min-speedup` demands.
    pub too_slow: Option<&'a str>,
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
    pub parts: Vec<Part>,
    pub days_late: u32,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Part {
    /// `checks`, `suite NAME`, `speed`, `late` or `override`.
    pub name: String,
    pub points: f64,
    /// `None` for a penalty or an override.
    pub out_of: Option<f64>,
    pub reason: String,
}

impl Score {
    pub fn ungraded(rubric: &Rubric, why: impl ToString) -> Self {
        let correctness: f64 = rubric.correctness.values().map(|amount| amount.0).sum();
        Self {
            out_of: rounded(correctness + rubric.speed.scale.most()),
            not_graded: Some(why.to_string()),
            ..Self::default()
        }
    }

    /// Before any penalty or override.
    pub fn earned(rubric: &Rubric, results: &[SuiteVerdict]) -> Self {
        match parts(rubric, results) {
            Ok(parts) => Self::ungraded(rubric, "").with(parts),
            Err(why) => Self::ungraded(rubric, why),
        }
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
        score.with([part("late", -points * percent / 100.0, None, reason)])
    }

    pub fn overridden(self, points: f64, why: &str) -> Self {
        let was = self.points.map_or("no grade".into(), |was| was.to_string());
        let reason = format!("set to {points} in place of {was}: {why}");
        let change = points - self.points.unwrap_or(0.0);
        self.with([part("override", change, None, reason)])
    }

    fn with(mut self, parts: impl IntoIterator<Item = Part>) -> Self {
        self.parts.extend(parts);
        self.points = Some(rounded(self.parts.iter().map(|part| part.points).sum()));
        self.not_graded = None;
        self
    }
}

fn part(name: &str, points: f64, out_of: Option<f64>, reason: String) -> Part {
    Part {
        name: name.to_owned(),
        points: rounded(points),
        out_of,
        reason,
    }
}

/// Adding zero turns -0 into 0.
fn rounded(points: f64) -> f64 {
    (points * 100.0).round() / 100.0 + 0.0
}

fn parts(rubric: &Rubric, results: &[SuiteVerdict]) -> Result<Vec<Part>, String> {
    let on = |suite: &str| {
        let found = results.iter().find(|result| result.suite == suite);
        let result = found.ok_or_else(|| format!("not judged yet on suite {suite}"))?;
        match result.entry.verdict.is_judged() {
            true => Ok(result),
            false => Err(failure(result)),
        }
    };
    let ranked = on(&rubric.suite)?;
    let mut parts = Vec::new();
    for (name, worth) in &rubric.correctness {
        let (name, result, passed) = match name.as_str() {
            CHECKS => (name.clone(), ranked, ranked.passed_checks),
            suite => {
                let result = on(suite)?;
                (
                    format!("suite {suite}"),
                    result,
                    result.entry.is_accepted() && result.too_slow.is_none(),
                )
            }
        };
        parts.push(match passed {
            true => part(&name, worth.0, Some(worth.0), "passed".to_owned()),
            false => part(&name, 0.0, Some(worth.0), failure(result)),
        });
    }
    if rubric.speed.scale.most() > 0.0 {
        parts.push(speed(&rubric.speed, ranked)?);
    }
    Ok(parts)
}

fn failure(result: &SuiteVerdict) -> String {
    if let Some(cause) = result.too_slow.filter(|_| result.entry.is_accepted()) {
        return cause.to_owned();
    }
    let message = result.entry.message.as_deref().unwrap_or_default();
    let first_line = message.lines().next().unwrap_or_default();
    format!("{}: {first_line}", result.entry.verdict)
}

fn speed(Speed { against, scale }: &Speed, result: &SuiteVerdict) -> Result<Part, String> {
    let out_of = Some(scale.most());
    if !result.entry.is_accepted() {
        let reason = "only an accepted program earns points for speed";
        return Ok(part("speed", 0.0, out_of, reason.to_owned()));
    }
    let mut landmarks = result.landmarks.entries.iter();
    let rival = landmarks.find(|entry| entry.built_in && entry.name == *against);
    let speedup = (result
        .entry
        .time_s
        .zip(rival.and_then(|rival| rival.time_s)))
    .map(|(own, rival)| rival / own)
    .ok_or_else(|| {
        let suite = &result.suite;
        format!("speed is measured against {against}, which has no time on suite {suite} here")
    })?;
    let (points, rule) = scale.apply(speedup);
    let reason = format!("{} the speed of {against}; {rule}", units::factor(speedup));
    Ok(part("speed", points, out_of, reason))
}

impl Scale {
    fn most(&self) -> f64 {
        match self {
            Self::Thresholds(steps) => steps.last().map_or(0.0, |[_, points]| *points),
            Self::Curve { points, .. } => *points,
        }
    }

    /// The points for `speedup`, and the rule in words.
    fn apply(&self, speedup: f64) -> (f64, String) {
        match self {
            Self::Thresholds(steps) => {
                let (reached, ahead) = steps.split_at(steps.partition_point(|s| s[0] <= speedup));
                let rule = match ahead.first() {
                    Some([next, points]) => format!("{next}× would earn {points}"),
                    None => "that meets the highest threshold".to_owned(),
                };
                (reached.last().map_or(0.0, |[_, points]| *points), rule)
            }
            Self::Curve { from, to, points } => {
                let share = (speedup / from).log(to / from).clamp(0.0, 1.0);
                (
                    points * share,
                    format!("the curve rises from {from}× to {to}×"),
                )
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_doubling_on_a_curve_earns_the_same() {
        let curve = Scale::Curve {
            from: 2.0,
            to: 16.0,
            points: 30.0,
        };
        let points = [0.0, 1.0, 2.0, 4.0, 8.0, 16.0, 99.0].map(|x| rounded(curve.apply(x).0));
        assert_eq!(points, [0.0, 0.0, 0.0, 10.0, 20.0, 30.0, 30.0]);
    }

    #[test]
    fn the_highest_threshold_that_is_met_counts() {
        let steps = Scale::Thresholds(vec![[2.0, 10.0], [4.0, 25.0]]);
        assert_eq!(
            [1.99, 2.0, 3.9, 4.0].map(|x| steps.apply(x).0),
            [0.0, 10.0, 10.0, 25.0]
        );
    }

    #[test]
    fn a_penalty_never_goes_below_zero_or_grades_the_ungraded() {
        let earned = Score::default().with([part("checks", 33.33, None, String::new())]);
        let late = Lateness {
            days: 15,
            percent_off: 150.0,
            is_too_late: false,
        };
        let points = earned.penalised(late, String::new).points;
        assert_eq!(
            points.map(|points| points.to_string()).as_deref(),
            Some("0")
        );
        assert_eq!(Score::default().penalised(late, String::new).points, None);
    }
}
