//! `[course]`, with its time zone, and `[teams]`. docs/grading.md describes the keys.

use std::collections::BTreeMap;
use std::path::PathBuf;

use jiff::Timestamp;
use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;
use serde::Deserialize;

use super::Config;
use crate::support::error::Result;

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

    /// Formats `instant` in the course's time zone.
    pub fn local_time(&self, instant: Timestamp) -> String {
        let local = instant.to_zoned_datetime(self.zone());
        local.strftime("%Y-%m-%d %H:%M:%S %Z").to_string()
    }
}

/// A time with its offset, or one in the course's time zone. A bare date means the end of that day.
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

impl Config {
    pub(super) fn validate_teams(&self) -> Result<()> {
        let mut team_of = BTreeMap::new();
        for (team, members) in &self.teams {
            for member in members {
                if let Some(other) = team_of.insert(member.to_lowercase(), team) {
                    let cause = format!("`{member}` is already in team `{other}`");
                    return Err(self.fault(&["teams", team], cause));
                }
            }
        }
        Ok(())
    }
}
