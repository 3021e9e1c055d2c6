//! `[slurm]`: how a cluster is asked for nodes. docs/slurm.md describes the keys.

use std::num::NonZeroU16;

use serde::Deserialize;

use super::Words;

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
