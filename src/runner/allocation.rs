//! The nodes of the Slurm job that podium runs in.

use std::ffi::OsStr;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::OnceLock;
use std::{env, path::PathBuf};

use serde::{Deserialize, Serialize};

use crate::support::environment::variable;
use crate::support::error::{Context, Result};

/// As podium's first argument, makes it serve one run on a node other than the one that judges.
pub const NODE_FLAG: &str = "--internal-node";
/// srun needs these to find the job. Slurm's other variables would act as flags of srun.
const JOB_VARIABLES: [&str; 6] = [
    "SLURM_JOB_ID",
    "SLURM_JOB_NODELIST",
    "SLURM_CONF",
    "SLURM_CONF_SERVER",
    "SLURM_WORKING_CLUSTER",
    "SLURM_NODE_ALIASES",
];

/// What became of the first node that stopped answering.
static LOSS: OnceLock<String> = OnceLock::new();

/// How the ranks of one run are spread over the job's nodes. The run's limits hold on each node.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Spread {
    /// For each of at least two nodes, this one first.
    pub ranks: Vec<usize>,
    /// The network interface that they talk through. By default it is the one that Slurm uses.
    pub interface: Option<String>,
}

pub struct Allocation;

impl Allocation {
    /// The names of `count` of the job's nodes, this one first. The error completes the sentence
    /// "it needs more nodes, but …".
    pub fn nodes(count: usize) -> Result<Vec<String>, String> {
        static KNOWN: OnceLock<Vec<String>> = OnceLock::new();
        let all = match KNOWN.get() {
            Some(all) => all,
            None => {
                let found = list_nodes()?;
                KNOWN.get_or_init(|| found)
            }
        };
        let enough = all.get(..count).map(<[_]>::to_vec);
        enough.ok_or_else(|| format!("Slurm gave this job only {}", all.len()))
    }

    /// Says which node was lost, if one was. This job cannot be relied on after that.
    pub fn loss() -> Option<&'static str> {
        LOSS.get().map(String::as_str)
    }

    pub(super) fn note_loss(cause: &str) {
        LOSS.get_or_init(|| cause.to_owned());
    }

    /// salloc leaves its command on the login node, whose times would mean nothing. There, this
    /// replaces podium with the same command on one of the job's nodes.
    pub fn enter() -> Result<()> {
        if variable("SLURM_JOB_ID").is_none() || variable("SLURMD_NODENAME").is_some() {
            return Ok(());
        }
        let mut srun = srun();
        let error = srun.arg(own_path()?).args(env::args_os().skip(1)).exec();
        Err(error).cannot("run Slurm's srun")
    }
}

fn list_nodes() -> Result<Vec<String>, String> {
    let text = |name| variable(name)?.into_string().ok();
    let (Some(list), Some(own)) = (text("SLURM_JOB_NODELIST"), text("SLURMD_NODENAME")) else {
        return Err("podium is not running on a node of a Slurm job".to_owned());
    };
    let listing = Command::new("scontrol")
        .args(["show", "hostnames", &list])
        .stdin(Stdio::null())
        .output()
        .map_err(|cause| format!("Slurm's scontrol cannot be run: {cause}"))?;
    let listing = String::from_utf8_lossy(&listing.stdout);
    let mut names = Vec::from_iter(listing.lines().map(String::from));
    let place = names.iter().position(|name| *name == own);
    names.rotate_left(place.ok_or(format!("scontrol does not find {own} in {list}"))?);
    Ok(names)
}

/// Starts one process that has all that the job has on one node.
pub(super) fn srun() -> Command {
    let mut srun = Command::new("srun");
    let is_flag = |name: &OsStr| {
        let name = name.to_string_lossy();
        name.starts_with("SRUN_")
            || (name.starts_with("SLURM_") && !JOB_VARIABLES.contains(&&*name))
    };
    for (name, _) in env::vars_os().filter(|(name, _)| is_flag(name)) {
        srun.env_remove(name);
    }
    srun.args(["--nodes=1", "--ntasks=1", "--overlap", "--export=ALL"])
        .args(["--cpu-bind=none", "--mpi=none", "--quiet"]);
    srun
}

/// The nodes must see podium under the same path.
pub(super) fn own_path() -> Result<PathBuf> {
    env::current_exe().cannot("find podium's own path")
}
