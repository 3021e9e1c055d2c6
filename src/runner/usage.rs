//! Watches from outside how a program uses the processor while its clock runs.

use std::collections::BTreeMap;
use std::fs;
use std::time::{Duration, Instant};

use rustix::process::{Pid, getpid};

use super::counters::OpenCounters;
use super::process::{Observed, ThreadTime};
use super::process_tree::{read_lossy, recent_descendants};
use super::{memory, processor_time};

const SHORTEST_PAUSE: Duration = Duration::from_millis(5);
/// The pause after a look is this many times as long as the look, so that the looks take little
/// from a program that needs every core.
const PAUSE_PER_LOOK: u32 = 300;
/// The late look comes after this part of the expected time.
const LATE: f64 = 0.8;
/// In a shorter run, it would cost more than it shows.
const EARLIEST_LATE_LOOK: Duration = Duration::from_millis(15);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

pub struct UsageWatch {
    launcher: Pid,
    /// The processes that were there when the clock started. Searching for more would take too long.
    family: Vec<Pid>,
    counters: Option<OpenCounters>,
    start: Instant,
    /// `None` while the clock does not run.
    next_look: Option<Instant>,
    /// Threads are often gone by the time that the answer arrives, so one look comes just before.
    late_look: Duration,
    cpu_before: Duration,
    threads_before: BTreeMap<i32, ThreadTime>,
    threads: BTreeMap<i32, ThreadTime>,
    bytes_read: u64,
    peak_memory: Option<u64>,
    last_look: Duration,
    observed: Observed,
}

impl UsageWatch {
    /// The launcher must not have started the program yet.
    pub fn new(launcher: Pid, counts_events: bool, expected: Duration) -> Self {
        Self {
            launcher,
            family: Vec::new(),
            counters: counts_events.then(|| OpenCounters::on(launcher)),
            start: Instant::now(),
            next_look: None,
            late_look: expected.mul_f64(LATE),
            cpu_before: Duration::ZERO,
            threads_before: BTreeMap::new(),
            threads: BTreeMap::new(),
            bytes_read: 0,
            peak_memory: None,
            last_look: Duration::ZERO,
            observed: Observed::default(),
        }
    }

    /// Forgets all that the program has used so far.
    pub fn restart(&mut self) {
        self.family.clear();
        self.threads.clear();
        self.look_at_family();
        self.threads_before = self.threads.clone();
        self.cpu_before = processor_time::of(self.family.iter().copied().chain([self.launcher]));
        self.counters.iter_mut().for_each(OpenCounters::restart);
        (self.observed, self.last_look) = (Observed::default(), Duration::ZERO);
        self.start = Instant::now();
        self.next_look = Some(self.start + SHORTEST_PAUSE);
    }

    /// Looks if it is time to. Returns how long the next look can wait.
    pub fn look(&mut self) -> Duration {
        let (Some(due), now) = (&mut self.next_look, Instant::now()) else {
            return Duration::MAX;
        };
        if now < *due {
            return *due - now;
        }
        let (bytes_before, cpu_before) = (self.bytes_read, processor_time::of_this_process());
        self.look_at_family();
        if self.bytes_read > bytes_before {
            self.observed.reading = self.last_look;
        }
        self.last_look = now - self.start;
        let cost = processor_time::of_this_process().saturating_sub(cpu_before);
        let pause = (cost * PAUSE_PER_LOOK).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
        let pause = match self.late_look.checked_sub(self.last_look) {
            _ if self.late_look < EARLIEST_LATE_LOOK => pause,
            Some(left) if left >= 2 * pause => pause,
            Some(left) if left >= SHORTEST_PAUSE => left,
            // The run may last longer than expected, and the next look must still be a late one.
            _ => pause
                .min(self.last_look.mul_f64(1.0 / LATE - 1.0))
                .max(SHORTEST_PAUSE),
        };
        self.next_look = Some(now + pause);
        pause
    }

    /// Call this when the clock has stopped. What the program does afterwards is left out.
    pub fn stop(&mut self) {
        if self.next_look.take().is_some() {
            self.look_at_family();
            self.observed.cpu =
                processor_time::of(recent_descendants()).saturating_sub(self.cpu_before);
            let counters = self.counters.as_mut().map(OpenCounters::read);
            self.observed.counters = counters.unwrap_or_default();
        }
    }

    /// Call this when all processes are reaped. The clock ran for `judged`.
    pub fn finish(mut self, judged: Duration) -> Observed {
        // A program may be gone before `stop` looks at it. Then it did little after its answer.
        let total = processor_time::of_ended_descendants().saturating_sub(self.cpu_before);
        let until_answer = total.mul_f64(judged.div_duration_f64(self.start.elapsed()).min(1.0));
        self.stop();
        let since_start = |(id, now): (&i32, &ThreadTime)| {
            let before = self.threads_before.get(id).copied().unwrap_or_default();
            ThreadTime {
                running: now.running.saturating_sub(before.running),
                queued: now.queued.saturating_sub(before.queued),
                ..*now
            }
        };
        Observed {
            cpu: self.observed.cpu.max(until_answer),
            // The kernel's own figure includes the copy of podium that each process began as.
            peak_memory: match (memory::peak_of_descendants(), self.peak_memory) {
                (peak, Some(seen)) if Some(peak) <= memory::peak_of(getpid()) => seen,
                (peak, _) => peak,
            },
            threads: self.threads.iter().map(since_start).collect(),
            ..self.observed
        }
    }

    fn look_at_family(&mut self) {
        if self.family.is_empty() {
            self.family = recent_descendants();
            self.family.retain(|&pid| pid != self.launcher);
        }
        self.bytes_read = self.family.iter().filter_map(|&pid| bytes_read(pid)).sum();
        for &pid in &self.family {
            self.peak_memory = self.peak_memory.max(memory::peak_of(pid));
            let tasks = fs::read_dir(format!("/proc/{pid}/task"))
                .into_iter()
                .flatten();
            let ids = tasks
                .flatten()
                .filter_map(|task| task.file_name().to_str()?.parse().ok());
            self.threads
                .extend(ids.filter_map(|id| Some((id, thread_time(pid, id)?))));
        }
    }
}

/// The first two fields of `schedstat` are the nanoseconds on a core and in the queue for one.
fn thread_time(pid: Pid, id: i32) -> Option<ThreadTime> {
    let text = read_lossy(&format!("/proc/{pid}/task/{id}/schedstat"))?;
    let mut times = text
        .split_whitespace()
        .map(|word| word.parse().ok().map(Duration::from_nanos));
    Some(ThreadTime {
        is_first: id == pid.as_raw_pid(),
        running: times.next()??,
        queued: times.next()??,
    })
}

fn bytes_read(pid: Pid) -> Option<u64> {
    let text = read_lossy(&format!("/proc/{pid}/io"))?;
    text.lines().next()?.strip_prefix("rchar: ")?.parse().ok()
}
