//! The levels of the sandbox, and what a process asks of it.

use std::ffi::OsString;
use std::net::Ipv4Addr;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    clap::ValueEnum,
)]
#[serde(rename_all = "lowercase")]
pub enum Isolation {
    /// Limits only: a program can do whatever you can
    #[default]
    Off,
    /// Landlock and seccomp, for machines that forbid user namespaces
    Partial,
    /// Its own files, network and processes
    Full,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Confinement {
    pub isolation: Isolation,
    /// Files and folders that the program may read and execute, besides the system's.
    pub readable: Vec<PathBuf>,
    /// Covered up, should they lie in a folder that is visible.
    /// Not `PathBuf`, which serialises only if it is UTF-8.
    pub hidden: Vec<OsString>,
    pub gpu: bool,
    /// The N of the only /dev/nvidiaN that it may use.
    pub only_gpu: Option<u32>,
    /// Its processes talk over sockets, as MPI's do.
    pub loopback: bool,
    pub profiling: bool,
    /// Set for one node's part of a run on several nodes.
    pub network: Option<Network>,
}

/// The program is on the node's own network, where the full sandbox lets it reach only `peers`.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Network {
    pub host_name: String,
    pub peers: Vec<Ipv4Addr>,
    /// A folder of named pipes that the program may write to.
    pub pipes: Option<PathBuf>,
}
