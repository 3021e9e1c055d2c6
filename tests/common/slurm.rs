//! A real one-node Slurm in namespaces of its own, which ends with the test.

use std::fs::{self, File};
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

use super::{Workspace, finish, have, have_program, repo, wait_for};

pub struct Slurm {
    folder: TempDir,
    /// Ends, and all the daemons with it, when its standard input closes.
    launcher: Child,
}

impl Slurm {
    pub fn start() -> Option<Self> {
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
