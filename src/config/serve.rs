//! `[serve]`: what the online judge offers, and how much. docs/serve.md describes the keys.

use std::collections::BTreeMap;
use std::num::{NonZeroU16, NonZeroU32};

use serde::Deserialize;

use super::{Config, Moment};
use crate::support::error::Result;

const ALL: &str = "all";

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct ServeSpec {
    problems: Option<Vec<String>>,
    toolchains: Option<Vec<String>>,
    pub practice_per_day: u32,
    pub ranked_per_day: u32,
    /// A student's submissions that may wait in each queue.
    pub waiting: NonZeroU16,
    upload_kb: NonZeroU16,
    input_kb: u16,
    /// Whether students can download each problem's pack.
    pub packs: bool,
    pub requests_per_minute: NonZeroU32,
    /// By problem. The entry `all` fills in what a problem's own entry leaves out.
    leaderboards: BTreeMap<String, LeaderboardSpec>,
}

/// How much of a problem's leaderboards the students see.
#[derive(Debug, Clone, Copy, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct LeaderboardSpec {
    hidden: Option<bool>,
    pub top: Option<usize>,
    neighbours: Option<usize>,
    pub frozen_from: Option<Moment>,
}

impl LeaderboardSpec {
    pub fn is_hidden(&self) -> bool {
        self.hidden.unwrap_or(false)
    }

    /// How many programs a student sees on each side of their own, besides the `top`.
    pub fn neighbours(&self) -> usize {
        self.neighbours.unwrap_or(2)
    }
}

impl Default for ServeSpec {
    fn default() -> Self {
        Self {
            problems: None,
            toolchains: None,
            practice_per_day: 100,
            ranked_per_day: 20,
            waiting: const { NonZeroU16::new(3).unwrap() },
            upload_kb: const { NonZeroU16::new(1024).unwrap() },
            input_kb: 1024,
            packs: true,
            requests_per_minute: const { NonZeroU32::new(300).unwrap() },
            leaderboards: BTreeMap::new(),
        }
    }
}

impl ServeSpec {
    /// For the input files of a student's own case. 0 turns own cases off.
    pub fn input_bytes(&self) -> u64 {
        u64::from(self.input_kb) << 10
    }

    pub fn upload_bytes(&self) -> u64 {
        u64::from(self.upload_kb.get()) << 10
    }
}

impl Config {
    /// A misspelt name is an error, because it would leave a leaderboard open.
    pub fn leaderboard(&self, problem: &str) -> Result<LeaderboardSpec> {
        let (mut own, mut common) = <(LeaderboardSpec, LeaderboardSpec)>::default();
        for (name, &spec) in &self.serve.leaderboards {
            let fault =
                |cause: &dyn std::fmt::Display| self.fault(&["serve", "leaderboards", name], cause);
            if name.eq_ignore_ascii_case(ALL) {
                common = spec;
            } else if self.problem(name).map_err(|cause| fault(&cause))?.0 == problem {
                own = spec;
            }
        }
        let top = own.top.or(common.top);
        if own.neighbours.or(common.neighbours).is_some() && top.is_none() {
            let cause = format!(
                "{problem} has `neighbours` but no `top`; `top = 0` shows only the neighbours"
            );
            return Err(self.fault(&["serve", "leaderboards"], cause));
        }
        Ok(LeaderboardSpec {
            hidden: own.hidden.or(common.hidden),
            top,
            neighbours: own.neighbours.or(common.neighbours),
            frozen_from: own.frozen_from.or(common.frozen_from),
        })
    }

    pub fn served_problems(&self) -> Result<Vec<&str>> {
        let Some(listed) = &self.serve.problems else {
            return Ok(self.problems.keys().map(String::as_str).collect());
        };
        let known = listed.iter().map(|name| Ok(self.problem(name)?.0));
        known
            .collect::<Result<_>>()
            .map_err(|cause| self.fault(&["serve", "problems"], cause))
    }

    /// The served problems that the course has named, under `[serve]` or `[grading]`.
    pub fn assigned_problems(&self) -> Vec<&str> {
        let mut served = self.served_problems().unwrap_or_default();
        served.retain(|name| self.serve.problems.is_some() || self.grading.contains_key(*name));
        served
    }

    /// By default, the toolchains that build from source, because staff can read and compare that.
    pub fn served_toolchains(&self, problem: &str) -> Result<Vec<&str>> {
        let forced = self
            .grading(problem)
            .toolchain
            .as_ref()
            .map(std::slice::from_ref);
        let Some(listed) = forced.or(self.serve.toolchains.as_deref()) else {
            let building = self
                .toolchains
                .iter()
                .filter(|(_, toolchain)| toolchain.build.is_some());
            return Ok(building.map(|(name, _)| name.as_str()).collect());
        };
        let known = listed.iter().map(|name| Ok(self.toolchain(name)?.0));
        known
            .collect::<Result<_>>()
            .map_err(|cause| self.fault(&["serve", "toolchains"], cause))
    }
}
