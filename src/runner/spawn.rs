//! The caller's side of a run: starts a supervisor and reads its reply.

use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, ChildStdin, Command, Stdio};

use rustix::fs::{StatVfsMountFlags, statvfs};
use rustix::process::Pid;

use super::clock::Moment;
use super::process::Inquiry;
use super::{Ending, OWN_PROGRAM, Process, Run, SUPERVISOR_FLAG, answer_file};
use crate::support::error::{Context, Error, Result};
use crate::support::files::Scratch;
use crate::support::interrupt::{self, Leftover, Tracked};

/// Runs `process` in a fresh folder. When this returns, none of its processes is left.
pub fn run_here(process: &Process, inquiry: Inquiry) -> Result<Run> {
    let (supervisor, _lifeline) = Supervisor::start(process, inquiry)?;
    supervisor.finish(drop)
}

/// The supervisor ends the run when this is dropped.
pub struct Lifeline(Option<ChildStdin>);

pub struct Supervisor {
    child: Child,
    _tracked: Tracked,
    scratch: Scratch,
    has_answer_file: bool,
}

impl Supervisor {
    pub fn start(process: &Process, inquiry: Inquiry) -> Result<(Self, Lifeline)> {
        let scratch = Scratch::new()?;
        let mut request =
            serde_json::to_vec(&(process, inquiry, scratch.path())).cannot("describe a run")?;
        request.push(b'\n');

        let (mut child, _tracked) = interrupt::track(|| {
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
        let mut lifeline = Lifeline(child.stdin.take());
        // A failure here shows later, as a missing reply.
        let _ = lifeline.0.as_mut().map(|input| input.write_all(&request));
        let supervisor = Self {
            child,
            _tracked,
            scratch,
            has_answer_file: process.answer_file.is_some(),
        };
        Ok((supervisor, lifeline))
    }

    /// Waits for the run's end. `on_moment` hears of the moments that the supervisor announces.
    pub fn finish(mut self, mut on_moment: impl FnMut(Moment)) -> Result<Run> {
        let mut reply = Vec::new();
        if let Some(mut replies) = self.child.stdout.take().map(BufReader::new) {
            while let Some(moment) = replies.fill_buf().ok().and_then(Moment::announced_by) {
                replies.consume(1);
                on_moment(moment);
            }
            let _ = replies.read_to_end(&mut reply);
        }
        super::processor_time::book_on_slot(Pid::from_child(&self.child));
        let status = self.child.wait().cannot("wait for a run")?;
        let run = serde_json::from_slice::<Result<Run, String>>(&reply)
            .map_err(|_| Error::failure(format_args!("a run was cut short ({status})")))?;
        let mut run = run.map_err(Error::Failure)?;
        if self.has_answer_file && run.ending == Ending::Exited(0) {
            run.answer_file =
                answer_file::read_copy(self.scratch.path()).cannot("read a program's answer")?;
        }
        Ok(run)
    }
}

/// Whether `folder` is mounted `noexec`.
pub fn forbids_programs(folder: &Path) -> bool {
    statvfs(folder).is_ok_and(|mount| mount.f_flag.contains(StatVfsMountFlags::NOEXEC))
}
