//! What earns points: passing cases, and speed.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::problem::REFERENCE;
use super::values::Amount;

/// In `correctness`, stands for the checks of the ranked suite.
pub const CHECKS: &str = "checks";

#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "SpeedKeys")]
pub struct Speed {
    /// The name of a variant.
    pub against: String,
    pub scale: Scale,
}

#[derive(Debug, Clone)]
pub enum Scale {
    /// Speedups and their points, both rising.
    Thresholds(Vec<[f64; 2]>),
    /// Each doubling between `from` and `to` earns the same.
    Curve { from: f64, to: f64, points: f64 },
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SpeedKeys {
    against: Option<String>,
    thresholds: Option<Vec<[Amount; 2]>>,
    curve: Option<CurveKeys>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CurveKeys {
    from: Amount,
    to: Amount,
    points: Amount,
}

impl TryFrom<SpeedKeys> for Speed {
    type Error = &'static str;

    fn try_from(keys: SpeedKeys) -> Result<Self, Self::Error> {
        let scale = match (keys.thresholds, keys.curve) {
            (Some(_), Some(_)) => return Err("speed has `thresholds` or a `curve`, not both"),
            (None, Some(CurveKeys { from, to, points })) if 0.0 < from.0 && from < to => {
                let (from, to, points) = (from.0, to.0, points.0);
                Scale::Curve { from, to, points }
            }
            (None, Some(_)) => return Err("a curve needs 0 < from < to"),
            (None, None) if keys.against.is_some() => {
                return Err("speed needs `thresholds` or a `curve`");
            }
            (steps, None) => {
                let steps = steps.into_iter().flatten();
                let steps = Vec::from_iter(steps.map(|step| step.map(|amount| amount.0)));
                if !steps.is_sorted_by(|a, b| a[0] < b[0] && a[1] <= b[1]) {
                    return Err("thresholds are [speedup, points] pairs, and both must rise");
                }
                Scale::Thresholds(steps)
            }
        };
        let against = keys.against.unwrap_or(REFERENCE.to_owned());
        Ok(Self { against, scale })
    }
}

/// What earns points for one problem and toolchain.
#[derive(Debug, Clone)]
pub struct Rubric {
    /// The suite that is ranked, and whose speed counts.
    pub suite: String,
    pub correctness: BTreeMap<String, Amount>,
    pub speed: Speed,
}

impl Rubric {
    /// This rubric without the points for speed, and without a suite that is run only for them.
    pub fn for_correctness(mut self) -> Self {
        self.speed.scale = Scale::Thresholds(Vec::new());
        let is_needed = [CHECKS, &self.suite]
            .iter()
            .any(|name| self.correctness.contains_key(*name));
        if let Some(other) = self.correctness.keys().next().filter(|_| !is_needed) {
            self.suite = other.clone();
        }
        self
    }

    /// What a submission must be run on, the ranked suite first.
    pub fn suites(&self) -> Vec<String> {
        let others = self.correctness.keys();
        let others = others.filter(|name| *name != CHECKS && **name != self.suite);
        [&self.suite].into_iter().chain(others).cloned().collect()
    }
}
