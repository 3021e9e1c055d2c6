//! `[serve]`: what the online judge offers, and how much. docs/serve.md describes the keys.

use std::num::{NonZeroU16, NonZeroU32};

use serde::Deserialize;

use super::Config;
use crate::support::error::Result;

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
    pub requests_per_minute: NonZeroU32,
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
            requests_per_minute: const { NonZeroU32::new(300).unwrap() },
        }
    }
}

impl ServeSpec {
    pub fn upload_bytes(&self) -> u64 {
        u64::from(self.upload_kb.get()) << 10
    }
}

impl Config {
    pub fn served_problems(&self) -> Result<Vec<&str>> {
        let Some(listed) = &self.serve.problems else {
            return Ok(self.problems.keys().map(String::as_str).collect());
        };
        let known = listed.iter().map(|name| Ok(self.problem(name)?.0));
        known
            .collect::<Result<_>>()
            .map_err(|cause| self.fault(&["serve", "problems"], cause))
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
