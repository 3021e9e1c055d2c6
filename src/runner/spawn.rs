//! The caller's side of a run: starts a supervisor and reads its reply.

use std::io::{Read, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use rustix::fs::{StatVfsMountFlags, statvfs};
use rustix::process::Pid;

use super::process::Inquiry;
use super::{Ending, OWN_PROGRAM, Process, Run, SUPERVISOR_FLAG, answer_file};
use crate::support::error::{Context, Error, Result};
use crate::support::files::Scratch;
use crate::support::interrupt::{self, Leftover};

/// Runs `process` in a fresh folder. When this returns, none of its processes is left.
pub fn run_once(process: &Process, inquiry: Inquiry) -> Result<Run> {
    let scratch = Scratch::new()?;
    let mut request =
        serde_json::to_vec(&(process, inquiry, scratch.path())).cannot("describe a run")?;
    request.push(b'\n');

    let (mut supervisor, _tracked) = interrupt::track(|| {
        let supervisor = Command::new(OWN_PROGRAM)
            .arg0("podium")
            .arg(SUPERVISOR_FLAG)
            .env_clear()
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let leftover = Leftover::Child(Pid::from_child(&supervisor));
        Ok((supervisor, leftover))
    })
    .cannot("start a run")?;

    let mut reply = Vec::new();
    if let (Some(lifeline), Some(replies)) = (&mut supervisor.stdin, &mut supervisor.stdout) {
        // A failure here shows below, as a missing reply.
        let _ = lifeline
            .write_all(&request)
            .and_then(|()| replies.read_to_end(&mut reply));
    }
    super::processor_time::book_on_slot(Pid::from_child(&supervisor));
    let status = supervisor.wait().cannot("wait for a run")?;
    match serde_json::from_slice::<Result<Run, String>>(&reply) {
        Ok(run) => {
            let mut run = run.map_err(Error::Failure)?;
            if process.answer_file.is_some() && run.ending == Ending::Exited(0) {
                run.answer_file =
                    answer_file::read_copy(scratch.path()).cannot("read a program's answer")?;
            }
            Ok(run)
        }
        Err(_) => Err(Error::failure(format_args!(
            "a run was cut short ({status})"
        ))),
    }
}

/// Whether `folder` is mounted `noexec`.
pub fn forbids_programs(folder: &Path) -> bool {
    statvfs(folder).is_ok_and(|mount| mount.f_flag.contains(StatVfsMountFlags::NOEXEC))
}
