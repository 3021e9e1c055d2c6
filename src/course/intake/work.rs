//! What one student handed in: the versions that become submissions.

use super::contents::{Programs, program_of};
use super::pieces::Attempt;
use crate::config::Config;
use crate::programs::Source;
use crate::programs::hand_in::{LeftOut, Refusable};

/// For all of one student's versions together.
const MAX_BYTES: u64 = 1 << 30;

pub struct Version {
    pub attempt: Attempt,
    pub source: Refusable<Source>,
}

#[derive(Default)]
pub struct Work {
    /// Oldest first. Each has another program than the one before it.
    pub versions: Vec<Version>,
    pub left_out: Vec<LeftOut>,
    /// Each completes a sentence that starts with the student's name.
    pub remarks: Vec<String>,
    /// In the last attempt.
    pub programs: Programs,
    pub is_clone: bool,
}

impl Work {
    /// Adds a version, unless it has the same program as the last one.
    pub fn add(
        &mut self,
        config: &Config,
        attempt: Attempt,
        source: Refusable<Source>,
    ) -> Refusable {
        if let (
            Some(Version {
                source: Ok(last), ..
            }),
            Ok(new),
        ) = (self.versions.last(), &source)
            && program_of(config, last) == program_of(config, new)
        {
            return Ok(());
        }
        self.versions.push(Version { attempt, source });
        let sources = self.versions.iter().flat_map(|version| &version.source);
        match sources.map(Source::size).sum::<u64>() {
            ..=MAX_BYTES => Ok(()),
            _ => Err(format!(
                "its versions together hold more than {} GiB",
                MAX_BYTES >> 30
            )),
        }
    }
}
