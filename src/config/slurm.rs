//! `[slurm]`: how a cluster is asked for nodes. docs/slurm.md describes the keys.

use std::num::NonZeroU16;
use std::time::Duration;

use serde::Deserialize;

use super::{Seconds, Words};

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
    /// Names of podium's own flags for sbatch that are to be left out.
    pub omit: Words,
    /// How long a file that a node has written may take to show on the login node.
    pub file_delay: Seconds,
    /// How long a task waits for several nodes while too few of them work.
    pub node_wait: Seconds,
    /// The network interface through which ranks on different nodes talk.
    pub interface: Option<String>,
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
            omit: Words::default(),
            // NFS remembers for up to a minute that a file was missing.
            file_delay: Seconds(Duration::from_secs(90)),
            node_wait: Seconds(Duration::from_secs(60)),
            interface: None,
        }
    }
}
