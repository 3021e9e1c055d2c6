//! The program's parent. It builds the sandbox, starts the program and watches what it uses.
//! In a full sandbox it is process 1, so the kernel ends every other process when it ends.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::Mode;
use rustix::io::Errno;
use rustix::process::{self, Pid, Signal, WaitOptions};
use rustix::thread::sched_setaffinity;
use serde::Serialize;
use serde::de::DeserializeOwned;
use signal_hook::consts::{SIGCHLD, SIGKILL, SIGTERM, SIGXFSZ};

use super::process::Inquiry;
use super::process_tree::{self, signal_pipe};
use super::rlimits::Rlimits;
use super::spawn::forbids_programs;
use super::{Ending, Isolation, Limit, Process, Resources, product};
use super::{answer_file, cores, memory, sandbox, tracer};
use crate::support::error::{Context, Error, Result, describe};
use crate::support::files;

const SHORTEST_PAUSE: Duration = Duration::from_millis(25);
/// The pause after a check is this many times as long as the check, up to `LONGEST_PAUSE`.
const PAUSE_PER_LOOK: u32 = 200;
const LONGEST_PAUSE: Duration = Duration::from_millis(200);

pub struct Streams {
    pub stdout: OwnedFd,
    pub stderr: OwnedFd,
}

/// The connection between supervisor and launcher. They take turns, so no message waits in the
/// buffer.
pub struct Channel(BufReader<UnixStream>);

impl Channel {
    /// The supervisor's part in setting up: only a process outside can map the launcher's user ids.
    pub fn await_sandbox(&mut self, launcher: Pid, process: &Process) -> Result<()> {
        if process.confinement.isolation == Isolation::Full {
            sandbox::map_users(launcher, &process.confinement)
                .cannot("map user ids in a namespace")?;
        }
        self.proceed()?;
        self.receive()
    }

    pub fn proceed(&mut self) -> Result<()> {
        self.send(Ok(()))
    }

    fn send(&mut self, message: Result<impl Serialize>) -> Result<()> {
        let mut line =
            serde_json::to_vec(&message.map_err(|error| error.to_string())).unwrap_or_default();
        line.push(b'\n');
        self.0
            .get_mut()
            .write_all(&line)
            .cannot("reach the program's launcher")
    }

    pub fn receive<T: DeserializeOwned>(&mut self) -> Result<T> {
        let mut line = String::new();
        let _ = self.0.read_line(&mut line);
        let message: Result<T, String> = serde_json::from_slice(line.as_bytes())
            .map_err(|_| Error::failure("the program's launcher died"))?;
        message.map_err(Error::Failure)
    }
}

impl AsFd for Channel {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.get_ref().as_fd()
    }
}

/// Forks the launcher. The calling process must have a single thread.
pub fn start(
    process: &Process,
    inquiry: Inquiry,
    scratch: &Path,
    streams: Streams,
) -> Result<(Pid, Channel)> {
    let (ours, theirs) = UnixStream::pair().cannot("open a channel")?;
    let flags = sandbox::namespaces(&process.confinement) | libc::SIGCHLD;
    // SAFETY: with no new stack `clone` is `fork`, and with one thread no lock is held across it.
    let child = unsafe {
        libc::syscall(
            libc::SYS_clone,
            flags as libc::c_ulong,
            0_usize,
            0_usize,
            0_usize,
            0_usize,
        )
    };
    if child < 0 {
        return Err(io::Error::last_os_error()).cannot("create a process with its own namespaces");
    }
    if let Some(launcher) = Pid::from_raw(child as i32) {
        return Ok((launcher, Channel(BufReader::new(ours))));
    }
    drop(ours);
    let mut channel = Channel(BufReader::new(theirs));
    let ending = launch(process, inquiry, scratch, streams, &mut channel);
    let _ = channel.send(ending);
    std::process::exit(0);
}

fn launch(
    process: &Process,
    inquiry: Inquiry,
    scratch: &Path,
    streams: Streams,
    channel: &mut Channel,
) -> Result<Ending> {
    process::set_parent_process_death_signal(Some(Signal::KILL)).cannot("follow the supervisor")?;
    channel.receive::<()>()?;
    process::setsid().cannot("leave the terminal")?;
    process::set_child_subreaper(Some(process::getpid())).cannot("adopt orphans")?;
    let destination = process
        .product
        .as_ref()
        .map(|product| File::create(&product.archive));
    let destination = destination
        .transpose()
        .cannot("create a file for the built program")?;

    let answer_copy = (process.answer_file.as_ref())
        .map(|_| answer_file::create_copy(scratch))
        .transpose()
        .cannot("create a file for the program's answer")?;

    let folder = scratch.join("work");
    // In a full sandbox the program may be another user; outside, `scratch` is private anyway.
    process::umask(Mode::empty());
    let populate = |folder: &Path| {
        fs::create_dir_all(folder)?;
        process
            .starting_files
            .as_ref()
            .map_or(Ok(()), |from| files::copy_tree(from, folder))
    };
    sandbox::enter(process, &folder, populate).cannot("set up the sandbox")?;
    process::umask(Mode::WGRP | Mode::WOTH);
    let mut command = prepare_command(process, inquiry, &folder, streams)?;
    if let (Isolation::Full, Some(network)) =
        (process.confinement.isolation, &process.confinement.network)
    {
        sandbox::restrict_to(&network.peers).cannot("keep ranks from the rest of the network")?;
    }
    let mut deaths = signal_pipe(&[SIGCHLD]).cannot("catch signals")?;
    channel.proceed()?;
    channel.receive::<()>()?;

    let program = match command.spawn() {
        Ok(program) => Pid::from_child(&program),
        Err(error) => return not_started(Path::new(command.get_program()), &error),
    };
    let ending = watch(process, inquiry, &folder, program, &mut deaths)?;
    if process.meters_cpu {
        // The time of a process counts only if it is reaped before its namespace ends.
        process_tree::end_descendants(None);
    }
    let max_bytes = process.resources.map_or(u64::MAX, |most| most.disk);
    if let (Ending::Exited(0), Some(name), Some(copy)) =
        (&ending, &process.answer_file, answer_copy)
    {
        // Nothing may write to the file after the clock has stopped, and copying is not timed.
        process_tree::end_descendants(None);
        channel.send(Ok(&ending))?;
        channel.receive::<()>()?;
        answer_file::copy(&folder, name, copy, max_bytes).cannot("keep a program's answer")?;
    }
    if let (Ending::Exited(0), Some(product), Some(destination)) =
        (&ending, &process.product, destination)
    {
        process_tree::end_descendants(None);
        let packed = product::pack(&folder.join(&product.folder), destination, max_bytes);
        if !packed.cannot("keep a built program")? {
            return Ok(Ending::Exceeded(Limit::Disk));
        }
    }
    Ok(ending)
}

fn prepare_command(
    process: &Process,
    inquiry: Inquiry,
    folder: &Path,
    streams: Streams,
) -> Result<Command> {
    let (program, arguments) = process
        .command
        .split_first()
        .ok_or_else(|| Error::failure("the command is empty"))?;
    let mut command = Command::new(program);
    command
        .args(arguments)
        .env_clear()
        .envs([("HOME", folder), ("TMPDIR", folder)])
        .envs(&process.environment)
        .current_dir(folder)
        .process_group(0)
        .stdin(Stdio::null())
        .stdout(streams.stdout)
        .stderr(streams.stderr);

    let cores = process
        .cores
        .map(cores::first)
        .transpose()
        .cannot("choose cores")?;
    let limits = Rlimits::of(process);
    let mut restrictions = sandbox::Restrictions::prepare(process, inquiry, folder)?;
    let mut last_steps = move || {
        limits.apply()?;
        if let Some(cores) = &cores {
            sched_setaffinity(None, cores)?;
        }
        // Should the machine run out of memory after all, the kernel picks the program.
        let _ = fs::write("/proc/self/oom_score_adj", "1000");
        // Outside the full sandbox, nothing else ends the program if the launcher is killed.
        process::set_parent_process_death_signal(Some(Signal::KILL))?;
        if inquiry != Inquiry::None {
            tracer::trace_me();
        }
        restrictions.apply()
    };
    // A failure here must not look like a fault in the program's file.
    let last_steps = move || last_steps().map_err(|_: io::Error| Errno::PERM.into());
    // SAFETY: the forked child may do anything. The launcher's only other thread, on several nodes,
    // takes no lock but the allocator's, which the C library resets in a fork.
    unsafe { command.pre_exec(last_steps) };
    Ok(command)
}

fn not_started(program: &Path, error: &io::Error) -> Result<Ending> {
    let may_run = || {
        let mode = fs::metadata(program).map_or(0, |found| found.permissions().mode());
        mode & 0o001 != 0 && !forbids_programs(program)
    };
    match Errno::from_io_error(error) {
        // The machine is short of something, whatever the program's file holds.
        Some(Errno::AGAIN | Errno::NOMEM | Errno::MFILE | Errno::NFILE | Errno::TXTBSY) => {
            Err(error).cannot("start a program")
        }
        Some(Errno::PERM) => Err(error).cannot("confine and start a program"),
        Some(Errno::ACCESS) if may_run() => Ok(Ending::NotStarted(
            "its interpreter is not a program".to_owned(),
        )),
        _ => Ok(Ending::NotStarted(describe(error))),
    }
}

/// Waits for the program's own end, or until it and its descendants use too much.
fn watch(
    process: &Process,
    inquiry: Inquiry,
    folder: &Path,
    program: Pid,
    deaths: &mut UnixStream,
) -> Result<Ending> {
    let mut next_look = Instant::now() + SHORTEST_PAUSE;
    loop {
        let pause = process
            .resources
            .map(|_| next_look.saturating_duration_since(Instant::now()));
        let pause = pause.and_then(|pause| Timespec::try_from(pause).ok());
        let _ = poll(&mut [PollFd::new(deaths, PollFlags::IN)], pause.as_ref());
        let _ = deaths.read(&mut [0; 256]);

        let mut ending = None;
        while let Ok(Some((child, status))) = process::wait(WaitOptions::NOHANG) {
            // Only a traced thread is reported when it stops.
            if let Some(signal) = status.stopping_signal() {
                if let Some(ending) = tracer::examine(child, signal) {
                    return Ok(ending);
                }
            } else if inquiry == Inquiry::OwnSignals
                && let Some(signal @ (SIGKILL | SIGTERM)) = status.terminating_signal()
            {
                // A tracer also learns how a compiler's or mpirun's children end.
                return Ok(Ending::Signalled(signal));
            } else if child == program {
                ending = status
                    .exit_status()
                    .map(Ending::Exited)
                    .or(status.terminating_signal().map(Ending::Signalled));
                break;
            }
        }
        let now = Instant::now();
        if let Some(resources) = process
            .resources
            .filter(|_| ending.is_some() || now >= next_look)
        {
            if let Some(limit) = exceeded(process, resources, folder).cannot("measure a program")? {
                return Ok(Ending::Exceeded(limit));
            }
            next_look = now + (now.elapsed() * PAUSE_PER_LOOK).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
        }
        match ending {
            Some(Ending::Signalled(SIGXFSZ)) => return Ok(Ending::Exceeded(Limit::Disk)),
            Some(ending) => return Ok(ending),
            None => {}
        }
    }
}

fn exceeded(process: &Process, most: Resources, folder: &Path) -> io::Result<Option<Limit>> {
    let family = process_tree::descendants()?;
    Ok(if family.len() > most.processes {
        Some(Limit::Processes)
    } else if memory::use_more_than(&family, most.memory) {
        Some(Limit::Memory)
    } else if sandbox::disk_is_full(process.confinement.isolation, folder, most.disk)? {
        Some(Limit::Disk)
    } else {
        None
    })
}
