//! A real Slurm in namespaces of its own, which ends with the test. Its nodes are node1, node2, …
//! at 10.77.0.1, 10.77.0.2, …, and the login node is at 10.77.0.100.

use std::fs::{self, File};
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use rustix::thread::move_into_link_name_space;
use tempfile::TempDir;

use super::{Workspace, finish, have, have_program, repo, wait_for};

pub struct Slurm {
    folder: TempDir,
    /// Ends, and all the daemons with it, when its standard input closes.
    launcher: Child,
}

impl Slurm {
    pub fn start() -> Option<Self> {
        Self::with_nodes(1, &[])
    }

    /// Each node has an empty disk of its own at each of `local`. It shares all other folders.
    pub fn with_nodes(count: usize, local: &[PathBuf]) -> Option<Self> {
        let programs = [
            "munged",
            "slurmctld",
            "slurmd",
            "sbatch",
            "ip",
            "unshare",
            "nsenter",
        ];
        let is_root = rustix::process::geteuid().is_root();
        if !programs.into_iter().all(have_program) || !have("root, for slurmd", is_root) {
            return None;
        }
        let folder = TempDir::new().unwrap();
        let log = File::create(folder.path().join("log")).unwrap();
        let launcher = Command::new("unshare")
            .args(["--net", "--pid", "--mount-proc", "--kill-child", "sh"])
            .args([&repo("tests/common/slurm.sh"), folder.path()])
            .arg(count.to_string())
            .args(local)
            .stdin(Stdio::piped())
            .stdout(log.try_clone().unwrap())
            .stderr(log)
            .spawn()
            .unwrap();
        let mut slurm = Self { folder, launcher };
        wait_for("Slurm's start", || {
            assert!(
                slurm.launcher.try_wait().unwrap().is_none(),
                "Slurm did not start"
            );
            slurm.folder.path().join("ready").exists().then_some(())
        });
        Some(slurm)
    }

    /// A program and its arguments, as on the cluster's login node.
    pub fn command(&self, workspace: &Workspace, line: &str) -> Command {
        let line = format!("--target {} --net {line}", self.launcher.id());
        let mut command = workspace.program("nsenter", &line);
        command.env("SLURM_CONF", self.folder.path().join("slurm.conf"));
        command
    }

    /// Puts this thread on the login node's network.
    pub fn enter_network(&self) {
        let network = File::open(format!("/proc/{}/ns/net", self.launcher.id())).unwrap();
        move_into_link_name_space(network.as_fd(), None).unwrap();
    }

    /// As if its power had failed: all its processes end, and nobody is told.
    pub fn switch_off(&self, node: &str) {
        fs::write(self.folder.path().join(format!("{node}.power")), "\n").unwrap();
    }

    pub fn output(&self, workspace: &Workspace, line: &str) -> String {
        finish(&mut self.command(workspace, line)).success().stdout
    }
}

impl Drop for Slurm {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!(
                "{}",
                fs::read_to_string(self.folder.path().join("log")).unwrap_or_default()
            );
        }
        let _ = self.launcher.wait();
    }
}
