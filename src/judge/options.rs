//! What the caller chooses about the judging of a suite.

use std::num::NonZeroU16;

use super::Draw;
use crate::config::{Clock, Seconds};

/// Which cases to judge.
#[derive(Debug, Clone, Default)]
pub enum Selection {
    #[default]
    Suite,
    /// One case of judge.toml, under the suite's limits.
    Named(String),
    /// The user's own arguments.
    Own(Vec<String>),
}

#[derive(Clone)]
pub struct Options {
    pub suite: Option<String>,
    pub selection: Selection,
    /// Leaves out the suite's timed cases.
    pub only_checks: bool,
    /// Stops judging a contestant at its first failure.
    pub fail_fast: bool,
    pub draw: Draw,
    pub clock: Clock,
    /// A fixed number of timed runs, instead of as many as it takes.
    pub runs: Option<NonZeroU16>,
    pub time_limit: Option<Seconds>,
    pub ranks: Option<NonZeroU16>,
    pub threads: Option<NonZeroU16>,
    /// Times the reference again even if the cache has it.
    pub fresh: bool,
    /// The variants are only landmarks, so a short run may confirm their times from an earlier sitting.
    pub reuses_times: bool,
    /// Explains failures on hidden cases too, for staff.
    pub reveal: bool,
    /// Flags that a command which repeats a failure must carry.
    pub repeat_flags: Vec<String>,
}

impl Options {
    /// The default suite on public cases.
    pub fn new(clock: Clock) -> Self {
        Self {
            suite: None,
            selection: Selection::Suite,
            only_checks: false,
            fail_fast: false,
            draw: Draw::Public,
            clock,
            runs: None,
            time_limit: None,
            ranks: None,
            threads: None,
            fresh: false,
            reuses_times: false,
            reveal: false,
            repeat_flags: Vec::new(),
        }
    }
}
