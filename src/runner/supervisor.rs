//! The process that times a run, reads its output, and makes sure that none of its processes
//! survives.

use std::fs::File;
use std::io::{self, BufRead, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant, SystemTime};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{Mode, fchown, open};
use rustix::io::{Errno, ioctl_fionbio};
use rustix::process::{Pid, Uid, geteuid, getpid, set_child_subreaper};
use rustix::pty::{OpenptFlags, openpt, ptsname, unlockpt};
use rustix::termios::{OptionalActions, tcgetattr, tcsetattr};
use signal_hook::consts::{SIGHUP, SIGINT, SIGIO, SIGTERM};

use super::clock::{Leases, Moment};
use super::launcher::{self, Channel, Streams};
use super::process::{Inquiry, Observation};
use super::process_tree::{end_descendants, signal_pipe};
use super::processor_time::IdleWatch;
use super::sandbox::NOBODY;
use super::transcript::AnswerScanner;
use super::usage::UsageWatch;
use super::{
    Ending, Excerpt, Isolation, Limit, Process, Run, Timing, inherited, memory, processor_time,
    rlimits,
};
use crate::support::error::{Context, Error, Result};

/// The supervisor wakes at least this often. If it wakes as much too late, it was paused.
const HEARTBEAT: Duration = Duration::from_secs(1);

/// Reads one process from standard input and writes its run to standard output, both as JSON.
pub fn main() -> ExitCode {
    inherited::reset();
    rlimits::lift();
    let reply = read_request()
        .and_then(|(process, inquiry, scratch)| supervise(&process, inquiry, &scratch));
    let reply = serde_json::to_vec(&reply.map_err(|error| error.to_string()));
    match io::stdout().write_all(&reply.unwrap_or_default()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(_) => ExitCode::FAILURE,
    }
}

fn read_request() -> Result<(Process, Inquiry, PathBuf)> {
    let mut line = String::new();
    io::stdin()
        .lock()
        .read_line(&mut line)
        .cannot("read a process")?;
    serde_json::from_slice(line.as_bytes()).cannot("read a process")
}

fn supervise(process: &Process, inquiry: Inquiry, scratch: &Path) -> Result<Run> {
    set_child_subreaper(Some(getpid())).cannot("adopt orphans")?;
    let (stdout, terminal) = open_terminal().cannot("open a pseudo-terminal")?;
    let (stderr, errors) = io::pipe().cannot("open a pipe")?;
    // Under root the program is `nobody`, and may open them again as /dev/stdout and /dev/stderr.
    if geteuid().is_root() && process.confinement.isolation == Isolation::Full {
        for stream in [terminal.as_fd(), errors.as_fd()] {
            let _ = fchown(stream, Some(Uid::from_raw(NOBODY)), None);
        }
    }
    let streams = Streams {
        stdout: terminal,
        stderr: errors.into(),
    };
    let (launcher, channel) = launcher::start(process, inquiry, scratch, streams)?;

    let mut watch = Watch {
        process,
        start: Instant::now(),
        timing: Timing::default(),
        cpu_before: Duration::ZERO,
        usage: match process.observation {
            Observation::Usage(expected) => Some(UsageWatch::new(launcher, false, expected)),
            Observation::UsageAndCounters => Some(UsageWatch::new(launcher, true, Duration::ZERO)),
            Observation::None | Observation::Traces => None,
        },
        scanner: AnswerScanner::new(process.result_label()),
        outputs: [Stream::new(stdout)?, Stream::new(stderr.into())?],
    };
    let ending = watch.until_the_end(launcher, channel);
    watch.timing.ended = watch.start.elapsed();
    end_descendants(launcher);
    let mut ending = ending?;
    while watch.read_outputs() {}
    if watch.printed_too_much() {
        ending = Ending::Exceeded(Limit::Output);
    }

    let (answer, answered) = watch.scanner.finish();
    let [stdout, stderr] = watch.outputs.map(|stream| stream.excerpt);
    let timing = Timing {
        answered: match process.answer_file {
            Some(_) => watch.timing.answered,
            None => answered,
        },
        cpu: (process.meters_cpu)
            .then(|| processor_time::of_ended_descendants().saturating_sub(watch.cpu_before)),
        ..watch.timing
    };
    Ok(Run {
        ending,
        timing,
        observed: watch.usage.map(|usage| usage.finish(timing.judged())),
        peak_memory: memory::peak_of_descendants(),
        answer,
        answer_file: None,
        stdout,
        stderr,
    })
}

/// Both ends of a raw pseudo-terminal. On one, C's `printf` delivers each line as it is finished.
fn open_terminal() -> io::Result<(OwnedFd, OwnedFd)> {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let ours = openpt(flags)?;
    unlockpt(&ours)?;
    // By name, because gVisor may lack the ioctl that opens it directly.
    let theirs = open(ptsname(&ours, Vec::new())?, flags.into(), Mode::empty())?;
    let mut settings = tcgetattr(&theirs)?;
    settings.make_raw();
    tcsetattr(&theirs, OptionalActions::Now, &settings)?;
    Ok((ours, theirs))
}

struct Stream {
    /// `None` once the program has closed its end.
    file: Option<File>,
    excerpt: Excerpt,
}

impl Stream {
    fn new(descriptor: OwnedFd) -> Result<Self> {
        ioctl_fionbio(&descriptor, true).cannot("watch a program's output")?;
        Ok(Self {
            file: Some(descriptor.into()),
            excerpt: Excerpt::default(),
        })
    }

    fn read<'a>(&mut self, buffer: &'a mut [u8]) -> &'a [u8] {
        let count = match self.file.as_mut().map(|file| file.read(buffer)) {
            Some(Ok(count @ 1..)) => count,
            Some(Err(error)) if error.kind() == io::ErrorKind::WouldBlock => 0,
            _ => {
                self.file = None;
                0
            }
        };
        self.excerpt.push(&buffer[..count]);
        &buffer[..count]
    }
}

struct Watch<'a> {
    process: &'a Process,
    start: Instant,
    timing: Timing,
    /// The processor time that was used before the clock started.
    cpu_before: Duration,
    usage: Option<UsageWatch>,
    scanner: AnswerScanner,
    /// Standard output, then standard error.
    outputs: [Stream; 2],
}

impl Watch<'_> {
    fn until_the_end(&mut self, launcher: Pid, mut channel: Channel) -> Result<Ending> {
        channel.await_sandbox(launcher, self.process)?;
        let stop = signal_pipe(&[SIGTERM, SIGINT, SIGHUP]).cannot("catch signals")?;
        let mut lease_breaks = signal_pipe(&[SIGIO]).cannot("catch signals")?;
        let mut leases = Leases::take(&self.process.inputs)?;
        let mark = self.process.mark.as_ref();
        let mut mark_lease = Leases::take(&Vec::from_iter(mark.map(|mark| mark.file.clone())))?;
        self.timing.watched = leases.is_some() && mark_lease.is_some();
        self.note_cpu_before();
        self.timing.origin = Some(SystemTime::now());
        self.start = Instant::now();
        channel.proceed()?;

        let (mut last_look, mut idleness) = (Duration::ZERO, IdleWatch::default());
        loop {
            let now = self.start.elapsed();
            self.timing.paused |= now - last_look > 2 * HEARTBEAT;
            last_look = now;
            let left = self.process.time_limit.saturating_sub(now);
            if left.is_zero() {
                return Ok(Ending::Exceeded(Limit::Time));
            } else if let Some(limit) = self.process.idle_limit.filter(|_| !self.timing.paused)
                && idleness.has_idled(launcher, now, limit)
            {
                return Ok(Ending::Exceeded(Limit::Idle));
            }
            let until_look = self.usage.as_mut().map_or(Duration::MAX, UsageWatch::look);
            let [is_opening, stopped, orphaned, ended] = self.wait(
                [&lease_breaks, &stop, &io::stdin(), &channel],
                left.min(HEARTBEAT).min(until_look),
            )?;
            if is_opening && drain(&mut lease_breaks) {
                let is_challenged = leases.iter().chain(&mark_lease).any(Leases::challenged);
                if is_challenged && self.timing.marked.is_none() {
                    self.note_cpu_before();
                }
                for (held, moment, kind) in [
                    (&mut leases, &mut self.timing.first_open, Moment::FirstOpen),
                    (&mut mark_lease, &mut self.timing.marked, Moment::Mark),
                ] {
                    if held.as_ref().is_some_and(Leases::challenged) {
                        *moment = Some(self.start.elapsed());
                        kind.announce(self.process);
                        *held = None;
                    }
                }
                if self.timing.marked.is_some() && mark.is_some_and(|mark| mark.ends_run) {
                    return Ok(Ending::Exited(0));
                }
            }
            self.read_outputs();
            if self.scanner.has_answer() && self.process.answer_file.is_none() {
                self.usage.iter_mut().for_each(UsageWatch::stop);
            }
            if stopped || (orphaned && self.process.confinement.network.is_none()) {
                return Err(Error::failure("the run was interrupted"));
            } else if self.printed_too_much() {
                return Ok(Ending::Exceeded(Limit::Output));
            } else if ended {
                let ending = channel.receive()?;
                if ending == Ending::Exited(0) && self.process.answer_file.is_some() {
                    self.timing.answered = Some(self.start.elapsed());
                    // The launcher reports again when it has copied the file.
                    channel.proceed()?;
                    return channel.receive();
                }
                return Ok(ending);
            } else if orphaned {
                // The run has ended on another node, and that node's ending counts.
                return Ok(Ending::Exited(0));
            }
        }
    }

    fn note_cpu_before(&mut self) {
        if self.process.meters_cpu {
            self.cpu_before = processor_time::of_living_descendants();
        }
        self.usage.iter_mut().for_each(UsageWatch::restart);
    }

    /// Sleeps until one of `sources` or an output is ready, and says which sources are.
    fn wait(&self, sources: [&dyn AsFd; 4], longest: Duration) -> Result<[bool; 4]> {
        let outputs = self
            .outputs
            .iter()
            .filter_map(|stream| stream.file.as_ref().map(File::as_fd));
        let all = sources.into_iter().map(AsFd::as_fd).chain(outputs);
        let mut polled: Vec<PollFd> = all
            .map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN))
            .collect();
        match poll(&mut polled, Timespec::try_from(longest).ok().as_ref()) {
            Ok(_) | Err(Errno::INTR) => {
                Ok(std::array::from_fn(|i| !polled[i].revents().is_empty()))
            }
            Err(error) => Err(error).cannot("watch a run"),
        }
    }

    /// Reads once from each output. Returns false if there was nothing to read, or the output limit
    /// is passed.
    fn read_outputs(&mut self) -> bool {
        let mut buffer = [0; 1 << 14];
        let printed = self.outputs[0].read(&mut buffer);
        let any_printed = !printed.is_empty();
        if any_printed {
            self.scanner.push(printed, self.start.elapsed());
        }
        let any_errors = !self.outputs[1].read(&mut buffer).is_empty();
        (any_printed || any_errors) && !self.printed_too_much()
    }

    fn printed_too_much(&self) -> bool {
        let [stdout, stderr] = self.outputs.each_ref().map(|stream| &stream.excerpt);
        stdout.total() + stderr.total() > self.process.output_limit
            || stdout.lines() + stderr.lines() > self.process.line_limit()
    }
}

fn drain(signals: &mut UnixStream) -> bool {
    signals.read(&mut [0; 64]).is_ok()
}
