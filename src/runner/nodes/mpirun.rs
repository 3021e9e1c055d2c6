//! Makes mpirun put its ranks on the run's nodes, and hand podium the commands that start its daemons.
//!
//! Each MPI reads its own variables and ignores the others, so podium need not know which one it is.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, Mode, mkfifoat};

use super::address::{Address, common_network};
use crate::runner::sandbox::LOWEST_SAFE_PORT;
use crate::runner::{Isolation, Network, Process};
use crate::support::error::{Context, Result};
use crate::support::files::{self, Scratch};

/// Stands in for rsh. It writes the command to the pipe that is named after the node's address.
/// Open MPI may first ask for the node's shell.
const RSH: &str = r#"#!/bin/sh
while [ "${1#-}" != "$1" ]; do shift; done
pipe=$PODIUM_NODE_PIPES/$1
shift
[ "$*" = 'echo $SHELL' ] && exec echo /bin/bash
printf '%s\0' "$*" >"$pipe"
"#;
const LONGEST_COMMAND: u64 = 64 << 10;

pub struct Host {
    pub name: String,
    pub address: Address,
    pub ranks: usize,
}

/// The files that mpirun needs for one run.
pub struct Launch {
    /// The head comes first.
    pub hosts: Vec<Host>,
    /// Every node gets these files.
    settings: Scratch,
    pipes: Scratch,
}

impl Launch {
    pub fn prepare(hosts: Vec<Host>) -> Result<Self> {
        let launch = Self {
            hosts,
            settings: Scratch::new()?,
            pipes: Scratch::new()?,
        };
        launch.write().cannot("prepare mpirun's files")?;
        Ok(launch)
    }

    fn write(&self) -> io::Result<()> {
        for folder in [self.settings(), self.pipes()] {
            fs::create_dir(&folder).and_then(|()| files::set_mode(&folder, 0o755))?;
        }
        let list = |between: &str| {
            let line = |host: &Host| format!("{}{between}{}\n", host.address.ip, host.ranks);
            String::from_iter(self.hosts.iter().map(line))
        };
        for (name, text) in [
            ("rsh", RSH.to_owned()),
            ("open-mpi-hosts", list(" slots=")),
            ("mpich-hosts", list(":")),
        ] {
            let path = self.settings().join(name);
            fs::write(&path, text).and_then(|()| files::set_mode(&path, 0o755))?;
        }
        for host in &self.hosts[1..] {
            mkfifoat(CWD, self.pipe_of(host), Mode::empty())?;
            files::set_mode(&self.pipe_of(host), 0o622)?;
        }
        Ok(())
    }

    fn settings(&self) -> PathBuf {
        self.settings.path().join("mpi")
    }

    pub fn pipes(&self) -> PathBuf {
        self.pipes.path().join("pipes")
    }

    fn pipe_of(&self, host: &Host) -> PathBuf {
        self.pipes().join(host.address.ip.to_string())
    }

    pub fn command_pipe(&self, host: &Host) -> Result<CommandPipe> {
        // With a writer of our own, opening does not wait and reading meets no end.
        let pipe = File::options()
            .read(true)
            .write(true)
            .open(self.pipe_of(host));
        pipe.map(CommandPipe).cannot("open a pipe")
    }

    /// The part of `process` that runs on the host with this index, which has so many `cores` for it.
    pub fn process_for(&self, index: usize, process: &Process, cores: usize) -> Process {
        let (host, is_head, mut own) = (&self.hosts[index], index == 0, process.clone());
        let peers = Vec::from_iter(self.hosts.iter().map(|host| host.address.ip));
        own.environment.extend(self.variables(host, &peers));
        if self.hosts.iter().any(|host| host.ranks > cores) {
            // The host file hides from Open MPI that ranks share cores.
            (own.environment).insert("OMPI_MCA_mpi_yield_when_idle".into(), "1".into());
        }
        if process.confinement.isolation != Isolation::Full {
            // Open MPI would write its commands for the user's login shell, which may be csh.
            let names = [
                "OMPI_MCA_plm_rsh_assume_same_shell",
                "PRTE_MCA_plm_ssh_assume_same_shell",
            ];
            (own.environment).extend(names.map(|name| (name.into(), "0".into())));
        }
        let confinement = &mut own.confinement;
        confinement.readable.push(self.settings());
        confinement.readable.extend(is_head.then(|| self.pipes()));
        confinement.network = Some(Network {
            host_name: host.name.clone(),
            peers,
            pipes: is_head.then(|| self.pipes()),
        });
        own.product = own.product.filter(|_| is_head);
        own.spread = None;
        own
    }

    /// They override the toolchain's `env`, which keeps MPI on one machine.
    fn variables(&self, host: &Host, peers: &[Ipv4Addr]) -> Vec<(String, String)> {
        let text = |path: &Path| path.to_string_lossy().into_owned();
        let file = |name| text(&self.settings().join(name));
        let (rsh, open_mpi_hosts) = (file("rsh"), file("open-mpi-hosts"));
        let (network, interface) = (common_network(peers), &*host.address.interface);
        [
            ("PODIUM_NODE_PIPES", &*text(&self.pipes())),
            ("SHELL", "/bin/sh"),
            // Open MPI's ranks.
            ("OMPI_MCA_btl", "self,vader,tcp"),
            ("OMPI_MCA_btl_tcp_if_include", &network),
            (
                "OMPI_MCA_btl_tcp_port_min_v4",
                &LOWEST_SAFE_PORT.to_string(),
            ),
            ("OMPI_MCA_btl_tcp_port_range_v4", "16000"),
            // Open MPI 4's mpirun.
            ("OMPI_MCA_orte_default_hostfile", &open_mpi_hosts),
            ("OMPI_MCA_orte_leave_session_attached", "1"),
            ("OMPI_MCA_oob_tcp_if_include", &network),
            ("OMPI_MCA_plm_rsh_agent", &rsh),
            ("OMPI_MCA_plm_rsh_no_tree_spawn", "1"),
            // Open MPI 5's mpirun.
            ("PRTE_MCA_prte_default_hostfile", &open_mpi_hosts),
            ("PRTE_MCA_prte_leave_session_attached", "1"),
            ("PRTE_MCA_prte_if_include", &network),
            ("PRTE_MCA_plm_ssh_agent", &rsh),
            ("PRTE_MCA_plm_ssh_no_tree_spawn", "1"),
            // MPICH. Each node's ranks keep that node's environment.
            ("HYDRA_ENV", "none"),
            ("HYDRA_HOST_FILE", &file("mpich-hosts")),
            ("HYDRA_IFACE", interface),
            ("HYDRA_LAUNCHER", "rsh"),
            ("HYDRA_LAUNCHER_EXEC", &rsh),
            ("UCX_NET_DEVICES", interface),
            ("UCX_TLS", "self,posix,tcp"),
            ("FI_TCP_IFACE", interface),
        ]
        .map(|(name, value)| (name.to_owned(), value.to_owned()))
        .into()
    }
}

/// Carries the command for one node out of the head's sandbox. The command is not trusted: it only
/// ever runs in a sandbox like the one that it came from.
pub struct CommandPipe(File);

impl CommandPipe {
    /// Gives `deliver` the first command, on a thread that ends at the latest when `self` is dropped.
    pub fn listen(&self, deliver: impl FnOnce(String) + Send + 'static) -> io::Result<()> {
        let mut pipe = BufReader::new(self.0.try_clone()?.take(LONGEST_COMMAND));
        let listener = std::thread::Builder::new().spawn(move || {
            let mut command = Vec::new();
            if pipe.read_until(0, &mut command).is_ok() && command.pop() == Some(0) {
                deliver(String::from_utf8_lossy(&command).into_owned());
            }
        });
        listener.map(drop)
    }
}

impl Drop for CommandPipe {
    fn drop(&mut self) {
        // A program may have filled the pipe, and then nobody listens any more.
        if rustix::io::ioctl_fionbio(&self.0, true).is_ok() {
            let _ = self.0.write(&[0]);
        }
    }
}
