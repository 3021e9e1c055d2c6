//! sbatch, squeue, sinfo and scancel. Jobs are known by their names, which are chosen before they are
//! submitted, so that no crash can lose track of one. Nothing needs Slurm's accounting.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::process::{Command, Stdio};

use super::options;
use crate::config::SlurmSpec;
use crate::judge::Needs;
use crate::support::error::{Context, Error, Result};
use crate::support::text::shell_line;

pub struct Array<'a> {
    pub name: &'a str,
    pub folder: &'a Path,
    pub tasks: usize,
    pub submissions_per_task: usize,
    pub needs: Needs,
}

impl Array<'_> {
    pub fn submit(&self, spec: &SlurmSpec) -> Result<()> {
        let podium = std::env::current_exe().cannot("find podium's own path")?;
        let [podium, folder] = [&podium, self.folder].map(Path::to_string_lossy);
        let at_once = spec
            .nodes
            .map(|most| (usize::from(most.get()) / self.needs.nodes).max(1));
        let cap = at_once.map_or(String::new(), |most| format!("%{most}"));
        // The variants need as much time as one more submission.
        let minutes =
            usize::from(spec.minutes_per_submission.get()) * (self.submissions_per_task + 1);
        let mut sbatch = Command::new("sbatch");
        sbatch
            .args(options::for_task(spec, minutes, self.needs))
            .arg(format!("--job-name={}", self.name))
            .arg(format!("--array=0-{}{cap}", self.tasks - 1))
            .args([&format!("--chdir={folder}"), "--output=task-%a.log"])
            .arg(format!(
                "--wrap=exec {}",
                shell_line([&podium, "slurm-task", &folder])
            ));
        run(&mut sbatch).map(drop)
    }
}

/// The name and index of each task of these arrays that has not ended.
pub fn unfinished(names: &[&str], clusters: Option<&str>) -> Result<HashSet<(String, usize)>> {
    let mut squeue = without_defaults("squeue", clusters);
    squeue.args(["--noheader", "--all", "--array", "--format=%j %K"]);
    let listing = run(squeue.arg(format!("--name={}", names.join(","))))?;
    let task = |line: &str| {
        let (name, index) = line.trim().split_once(' ')?;
        Some((name.to_owned(), index.parse().ok()?))
    };
    Ok(listing.lines().filter_map(task).collect())
}

/// The partition of an array, and Slurm's reason for its wait, unless one of its tasks runs.
pub fn why_pending(name: &str, clusters: Option<&str>) -> Option<(String, String)> {
    let mut squeue = without_defaults("squeue", clusters);
    squeue.args(["--noheader", "--all", "--format=%T %P %r"]);
    let listing = run(squeue.arg(format!("--name={name}"))).ok()?;
    let pending = listing
        .lines()
        .find_map(|line| line.strip_prefix("PENDING "))?;
    let (partition, reason) = pending.split_once(' ')?;
    (!listing.contains("RUNNING ")).then(|| (partition.to_owned(), reason.trim().to_owned()))
}

/// By name, the state of each node in these partitions.
pub fn node_states(partitions: &str, clusters: Option<&str>) -> Result<BTreeMap<String, String>> {
    let mut sinfo = without_defaults("sinfo", clusters);
    sinfo.args(["--noheader", "--Node", "--format=%N|%T"]);
    let listing = run(sinfo.arg(format!("--partition={partitions}")))?;
    let nodes = listing
        .lines()
        .filter_map(|line| line.trim().split_once('|'));
    Ok(nodes
        .map(|(name, state)| (name.to_owned(), state.to_owned()))
        .collect())
}

/// A failure does no harm: without its folder, a task fails at once.
pub fn cancel(name: &str, clusters: Option<&str>) {
    // scancel takes one cluster at a time.
    let each = clusters.map_or(vec![None], |list| list.split(',').map(Some).collect());
    for cluster in each {
        let _ = run(without_defaults("scancel", cluster).arg(format!("--name={name}")));
    }
}

/// A user's defaults, such as `SQUEUE_PARTITION`, could hide tasks from `program`.
fn without_defaults(program: &str, clusters: Option<&str>) -> Command {
    let mut command = Command::new(program);
    let prefix = format!("{}_", program.to_uppercase());
    for (variable, _) in std::env::vars_os() {
        if variable.as_encoded_bytes().starts_with(prefix.as_bytes()) {
            command.env_remove(variable);
        }
    }
    command.args(clusters.map(|names| format!("--clusters={names}")));
    command
}

fn run(command: &mut Command) -> Result<String> {
    let program = command.get_program().to_string_lossy().into_owned();
    let output = command.stdin(Stdio::null()).output();
    let output = output.cannot(format_args!("run Slurm's {program}"))?;
    match output.status.success() {
        true => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
        false => Err(Error::failure(format_args!(
            "{program} failed: {}",
            String::from_utf8_lossy(&output.stderr)
                .trim()
                .replace("error: ", "")
        ))),
    }
}
