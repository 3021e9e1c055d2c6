//! `[problems.NAME.cases]` and `[problems.NAME.suites]`.

use std::num::NonZeroU16;

use serde::{Deserialize, Serialize};

use super::values::{Megabytes, Seconds, Words, Work};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CaseKind {
    /// Verified, not timed.
    Check,
    #[default]
    Ranked,
    /// Timed, but left out of the ranking.
    Shown,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct CaseSpec {
    pub kind: CaseKind,
    pub about: String,
    pub args: Option<Words>,
    pub generate: Option<Words>,
    pub seed: Option<u64>,
    pub threads: Option<NonZeroU16>,
    /// How often a check is run.
    pub runs: Option<NonZeroU16>,
    /// The `generate` words of a smaller case, on which the reference is timed instead.
    pub slice: Option<Words>,
    /// The variant that stands in for the reference. With a `slice`, it gives only the answer.
    pub baseline: Option<String>,
    /// The size of the case and of its slice, in the problem's `work_unit`.
    pub work: Option<Work>,
    pub slice_work: Option<Work>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Suite {
    pub about: String,
    /// By default, every case that is not a check.
    pub cases: Option<Vec<String>>,
    /// By default, every check.
    pub checks: Option<Vec<String>>,
    pub time_limit: Option<Seconds>,
    pub budget: Option<Seconds>,
    pub memory_mb: Option<Megabytes>,
}
