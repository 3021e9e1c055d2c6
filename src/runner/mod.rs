//! Runs one program: sandbox, limits and clock. All of podium's Linux-only code is here.
//!
//! Three processes stand between the caller and a program:
//!
//! ```text
//! podium → warden (clock, output, time limit) → keeper (sandbox, resources) → program
//! ```
//!
//! The warden is a fresh copy of podium, so it has one thread, may fork and use signals freely,
//! and ends everything below it when its standard input closes, however podium died.

mod clock;
mod job;
mod keeper;
mod lock;
mod processes;
mod product;
mod sandbox;
mod transcript;
mod warden;

use std::io::{Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use rustix::process::Pid;

pub use job::{Ending, Job, Limit, Product, Resources, Run, Timing};
pub use lock::MachineLock;
pub use product::is_native_program;
pub use sandbox::{Confinement, Isolation};
pub use transcript::{Answer, Excerpt};
pub use warden::{WARDEN_FLAG, main as warden_main};

use crate::support::error::{Context, Error, Result};
use crate::support::files::Scratch;
use crate::support::interrupt::{self, Leftover};

/// This very program, even if its file has since been replaced.
pub const OWN_PROGRAM: &str = "/proc/self/exe";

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
