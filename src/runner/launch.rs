//! The caller's side of a run: starts a warden and reads its reply.

use std::io::{Read, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use rustix::fs::{StatVfsMountFlags, statvfs};
use rustix::process::Pid;

use super::{Job, OWN_PROGRAM, Run, WARDEN_FLAG};
use crate::support::error::{Context, Error, Result};
use crate::support::files::Scratch;
use crate::support::interrupt::{self, Leftover};

/// Runs `job` in a fresh folder. When this returns, none of its processes is left.
pub fn run(job: &Job) -> Result<Run> {
    let scratch = Scratch::new()?;
    let mut order = serde_json::to_vec(&(job, scratch.path())).cannot("describe a run")?;
    order.push(b'\n');

    let (mut warden, _tracked) = interrupt::track(|| {
        let warden = Command::new(OWN_PROGRAM)
            .arg0("podium")
            .arg(WARDEN_FLAG)
            .env_clear()
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let leftover = Leftover::Child(Pid::from_child(&warden));
        Ok((warden, leftover))
    })
    .cannot("start a run")?;

    let mut reply = Vec::new();
    if let (Some(lifeline), Some(replies)) = (&mut warden.stdin, &mut warden.stdout) {
        // A failure here shows below, as a missing reply.
        let _ = lifeline
            .write_all(&order)
            .and_then(|()| replies.read_to_end(&mut reply));
    }
    let status = warden.wait().cannot("wait for a run")?;
    match serde_json::from_slice::<Result<Run, String>>(&reply) {
        Ok(run) => run.map_err(Error::Failure),
        Err(_) => Err(Error::failure(format_args!(
            "a run was cut short ({status})"
        ))),
    }
}

/// Whether `folder` is mounted `noexec`.
pub fn forbids_programs(folder: &Path) -> bool {
    statvfs(folder).is_ok_and(|mount| mount.f_flag.contains(StatVfsMountFlags::NOEXEC))
}
