//! `[course]`, `[teams]`, `[grading.PROBLEM]` and `[slurm]`. docs/grading.md describes the keys.

use std::collections::BTreeMap;
use std::num::NonZeroU16;
use std::path::PathBuf;

use jiff::Timestamp;
use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;
use serde::Deserialize;

use super::{Config, DEFAULT_SUITE, Words, pick};
use crate::problems::{self, Variant};
use crate::support::error::Result;

/// In `correctness`, stands for the checks of the ranked suite.
pub const CHECKS: &str = "checks";
const DEFAULT_CORRECTNESS: f64 = 60.0;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct CourseSpec {
    pub title: String,
    pub store: PathBuf,
    time_zone: Option<Zone>,
}

impl Default for CourseSpec {
    fn default() -> Self {
        Self {
            title: String::new(),
            store: "podium.db".into(),
            time_zone: None,
        }
    }
}

#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
struct Zone(TimeZone);

impl TryFrom<String> for Zone {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        TimeZone::get(&name).map(Self).map_err(|_| {
            format!("this machine knows no time zone `{name}`; expected one like Europe/Lisbon")
        })
    }
}

impl CourseSpec {
    fn zone(&self) -> TimeZone {
        let chosen = self.time_zone.as_ref();
        chosen.map_or_else(TimeZone::system, |zone| zone.0.clone())
    }

    pub fn instant(&self, moment: Moment) -> Timestamp {
        match moment {
            Moment::Exact(instant) => instant,
            Moment::Local(time) => self.zone().to_timestamp(time).unwrap_or(Timestamp::MAX),
        }
    }

    /// `instant` on the course's clock, for people.
    pub fn local_time(&self, instant: Timestamp) -> String {
        let local = instant.to_zoned_datetime(self.zone());
        local.strftime("%Y-%m-%d %H:%M:%S %Z").to_string()
    }
}

/// A time with its offset, or one on the course's clock. A bare date means the end of that day.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(try_from = "toml::Value")]
pub enum Moment {
    Exact(Timestamp),
    Local(DateTime),
}

impl TryFrom<toml::Value> for Moment {
    type Error = &'static str;

    fn try_from(value: toml::Value) -> Result<Self, Self::Error> {
        let text = match value {
            toml::Value::String(text) => text.trim().to_owned(),
            toml::Value::Datetime(time) => time.to_string(),
            _ => String::new(),
        };
        let local = match text.contains(':') {
            true => text.parse(),
            false => text.parse().map(|day: Date| day.at(23, 59, 59, 0)),
        };
        let moment = text.parse().map(Self::Exact).or(local.map(Self::Local));
        moment.map_err(|_| "expected a date or a time, such as \"2027-03-01 18:00\"")
    }
}

/// Points, percentages and speedups.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd, Deserialize)]
#[serde(try_from = "f64")]
pub struct Amount(pub f64);

impl TryFrom<f64> for Amount {
    type Error = &'static str;

    fn try_from(value: f64) -> Result<Self, Self::Error> {
        let is_sane = (0.0..=1e9).contains(&value);
        (is_sane.then_some(Self(value))).ok_or("expected a number from 0 to 1000000000")
    }
}

/// How one problem is graded.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Grading {
    suite: Option<String>,
    correctness: Option<BTreeMap<String, Amount>>,
    speed: Option<Speed>,
    toolchains: BTreeMap<String, ToolchainGrading>,
    /// Builds every submission with this one, whatever its files suggest.
    pub toolchain: Option<String>,
    pub counts: Counts,
    /// Names the hidden cases of final grades.
    pub draw: Option<String>,
    pub deadline: Option<Moment>,
    pub late: Late,
    /// By a student's name, email or LMS id, or by a team's name.
    pub students: BTreeMap<String, Exception>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
struct ToolchainGrading {
    suite: Option<String>,
    correctness: Option<BTreeMap<String, Amount>>,
    speed: Option<Speed>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Counts {
    #[default]
    Last,
    First,
    Best,
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Late {
    pub percent_per_day: Amount,
    pub grace_minutes: u32,
    /// Anything later does not count.
    pub max_days: Option<u32>,
    /// How late a submission is that the LMS marks as late without saying when it came.
    pub marked_days: u32,
}

impl Default for Late {
    fn default() -> Self {
        Self {
            percent_per_day: Amount(10.0),
            grace_minutes: 0,
            max_days: None,
            marked_days: 1,
        }
    }
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Exception {
    pub deadline: Option<Moment>,
    pub submitted: Option<Moment>,
    pub points: Option<Amount>,
    pub reason: Option<String>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "SpeedKeys")]
pub struct Speed {
    pub against: Variant,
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
    against: Option<Variant>,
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
        let against = keys.against.unwrap_or(Variant::Seq);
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
    /// What a submission must be run on, the ranked suite first.
    pub fn suites(&self) -> Vec<String> {
        let others = self.correctness.keys();
        let others = others.filter(|name| *name != CHECKS && **name != self.suite);
        [&self.suite].into_iter().chain(others).cloned().collect()
    }
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct SlurmSpec {
    pub partition: Option<String>,
    /// For each node that runs a toolchain which needs a GPU.
    pub gres: String,
    pub minutes_per_submission: NonZeroU16,
    pub submissions_per_task: NonZeroU16,
    /// The most nodes in use at once.
    pub nodes: Option<NonZeroU16>,
    pub retries: u16,
    pub options: Words,
}

impl Default for SlurmSpec {
    fn default() -> Self {
        Self {
            partition: None,
            gres: "gpu:1".to_owned(),
            minutes_per_submission: const { NonZeroU16::new(10).unwrap() },
            submissions_per_task: const { NonZeroU16::new(4).unwrap() },
            nodes: None,
            retries: 3,
            options: Words::default(),
        }
    }
}

impl Config {
    pub fn grading(&self, problem: &str) -> &Grading {
        static UNSET: std::sync::LazyLock<Grading> = std::sync::LazyLock::new(Grading::default);
        self.grading.get(problem).unwrap_or(&UNSET)
    }

    pub fn rubric(&self, problem: &str, toolchain: Option<&str>) -> Rubric {
        let grading = self.grading(problem);
        let own = toolchain.and_then(|name| grading.toolchains.get(name));
        let own = own.cloned().unwrap_or_default();
        let suites = self.problems.get(problem).map(|spec| spec.suites());
        let suites = suites.unwrap_or_default();
        let choices = [
            own.suite,
            grading.suite.clone(),
            toolchain.and_then(|name| self.toolchains.get(name)?.suite.clone()),
            Some(DEFAULT_SUITE.to_owned()),
            suites.keys().next().cloned(),
        ];
        let mut choices = choices.into_iter().flatten();
        let suite = choices.find(|name| suites.contains_key(name));
        let suite = suite.unwrap_or_default();
        let correctness = own.correctness.or_else(|| grading.correctness.clone());
        let speed = own.speed.or_else(|| grading.speed.clone());
        Rubric {
            correctness: correctness
                .unwrap_or_else(|| [(suite.clone(), Amount(DEFAULT_CORRECTNESS))].into()),
            speed: speed.unwrap_or(Speed {
                against: Variant::Seq,
                scale: Scale::Curve {
                    from: 1.0,
                    to: 8.0,
                    points: 100.0 - DEFAULT_CORRECTNESS,
                },
            }),
            suite,
        }
    }

    pub(super) fn validate_course(&self) -> Result<()> {
        let mut team_of = BTreeMap::new();
        for (team, members) in &self.teams {
            for member in members {
                if let Some(other) = team_of.insert(member.to_lowercase(), team) {
                    let cause = format!("`{member}` is already in team `{other}`");
                    return Err(self.fault(&["teams", team], cause));
                }
            }
        }
        let mut gradings = self.grading.iter();
        gradings.try_for_each(|(problem, grading)| grading.validate(problem, self))
    }
}

impl Grading {
    fn validate(&self, problem: &str, config: &Config) -> Result<()> {
        let fault = |keys: &[&str], cause: &dyn std::fmt::Display| {
            config.fault(&[&["grading", problem], keys].concat(), cause)
        };
        let (_, spec) = config.problem(problem).map_err(|e| fault(&[], &e))?;
        if let Some(name) = &self.toolchain {
            let known = config.toolchain(name);
            known.map_err(|e| fault(&["toolchain"], &e))?;
        }
        let mut levels = vec![(vec![], &self.suite, &self.correctness, &self.speed)];
        for (name, own) in &self.toolchains {
            let keys = vec!["toolchains", name];
            config.toolchain(name).map_err(|e| fault(&keys, &e))?;
            levels.push((keys, &own.suite, &own.correctness, &own.speed));
        }
        for (keys, suite, correctness, speed) in levels {
            let scored = correctness.iter().flat_map(BTreeMap::keys);
            let named = scored.filter(|name| *name != CHECKS);
            let named = named.map(|name| ("correctness", name));
            for (key, name) in named.chain(suite.iter().map(|name| ("suite", name))) {
                pick("suite", name, &spec.suites())
                    .map_err(|e| fault(&[&keys[..], &[key]].concat(), &e))?;
            }
            let needs_variant = speed.as_ref().is_some_and(|s| s.against != Variant::Seq);
            if needs_variant && problems::find(problem).is_none() {
                let cause = "a course's own problem has only `seq` to compare with";
                return Err(fault(&[&keys[..], &["speed"]].concat(), &cause));
            }
        }
        let is_unexplained = |own: &Exception| {
            own.points.is_some() && own.reason.as_ref().is_none_or(|why| why.trim().is_empty())
        };
        match self.students.iter().find(|(_, own)| is_unexplained(own)) {
            Some((who, _)) => Err(fault(
                &["students", who],
                &"`points` needs a `reason`, for the record",
            )),
            None => Ok(()),
        }
    }
}
