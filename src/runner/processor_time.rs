//! How much processor time a program uses, and how much the rest of the machine leaves to it.

use std::fs;
use std::time::{Duration, Instant};

use rustix::param::clock_ticks_per_second;
use rustix::process::{Pid, getpid};

use super::process_tree::{descendants, read_lossy};
use super::{Slot, cores};
use crate::support::mutex::lock;

/// Over a shorter time, the kernel's counters are too coarse to tell the load.
const SHORTEST_WATCH: Duration = Duration::from_millis(300);
/// Processes that use less of one core are idle. Even a very busy machine leaves them more.
const IDLE_SHARE: f64 = 0.01;
const BETWEEN_LOOKS: Duration = Duration::from_millis(500);

/// What this process's living descendants have used so far, with the children that they have reaped.
pub fn of_living_descendants() -> Duration {
    of(descendants().unwrap_or_default())
}

/// What `processes` have used so far, with the children that they have reaped.
pub fn of(processes: impl IntoIterator<Item = Pid>) -> Duration {
    let used = |pid| own_time(pid).unwrap_or_default() + reaped_time(pid).unwrap_or_default();
    processes.into_iter().map(used).sum()
}

pub fn of_this_process() -> Duration {
    own_time(getpid()).unwrap_or_default()
}

/// What this process's descendants have used, once they are reaped.
pub fn of_ended_descendants() -> Duration {
    usage(libc::RUSAGE_CHILDREN)
}

fn usage(whose: i32) -> Duration {
    // SAFETY: the call fills in one `rusage`, for which all zeros is valid too.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(whose, &mut usage);
        usage
    };
    total(&usage)
}

/// Waits for the end of a `supervisor`, without reaping it, and books its time on this thread's slot.
pub fn book_on_slot(supervisor: Pid) {
    let Some(slot) = Slot::of_this_thread() else {
        return;
    };
    // SAFETY: the call fills in one `siginfo_t` and one `rusage`, for which all zeros is valid too.
    // The C library's `waitid` has no way to ask for the latter.
    let usage = unsafe {
        let (mut ending, mut usage): (libc::siginfo_t, libc::rusage) = std::mem::zeroed();
        let (pid, options) = (supervisor.as_raw_pid(), libc::WEXITED | libc::WNOWAIT);
        libc::syscall(
            libc::SYS_waitid,
            libc::P_PID,
            pid,
            &raw mut ending,
            options,
            &raw mut usage,
        );
        usage
    };
    *lock(&slot.time_of_runs) += total(&usage);
}

fn total(usage: &libc::rusage) -> Duration {
    let duration =
        |time: libc::timeval| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000);
    duration(usage.ru_utime) + duration(usage.ru_stime)
}

fn own_time(pid: Pid) -> Option<Duration> {
    // SAFETY: each call fills in the one value that it is given, for which all zeros is valid too.
    unsafe {
        let (mut clock, mut time) = (0, std::mem::zeroed::<libc::timespec>());
        (libc::clock_getcpuclockid(pid.as_raw_pid(), &mut clock) == 0
            && libc::clock_gettime(clock, &mut time) == 0)
            .then(|| Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
    }
}

/// The fields `cutime` and `cstime` of proc_pid_stat(5).
fn reaped_time(pid: Pid) -> Option<Duration> {
    let stat = read_lossy(&format!("/proc/{pid}/stat"))?;
    let fields = stat.rsplit_once(')')?.1.split_whitespace();
    Some(from_ticks(fields.skip(13).take(2)))
}

fn from_ticks<'a>(counts: impl Iterator<Item = &'a str>) -> Duration {
    let ticks: u64 = counts.filter_map(|count| count.parse::<u64>().ok()).sum();
    Duration::from_secs_f64(ticks as f64 / clock_ticks_per_second() as f64)
}

/// Notices when this process's descendants only wait.
#[derive(Default)]
pub struct IdleWatch {
    last_look: Duration,
    /// When they were last seen to have worked, and the processor time that they had used by then.
    last_work: (Duration, Duration),
}

impl IdleWatch {
    /// Whether they have idled for `limit`. Where the system hides the `launcher`'s time, they never have.
    pub fn has_idled(&mut self, launcher: Pid, now: Duration, limit: Duration) -> bool {
        if now < self.last_look + BETWEEN_LOOKS || own_time(launcher).is_none() {
            return false;
        }
        self.last_look = now;
        let used = of_living_descendants();
        if used.abs_diff(self.last_work.1) >= limit.mul_f64(IDLE_SHARE) {
            self.last_work = (now, used);
        }
        now >= self.last_work.0 + limit
    }
}

/// Watches what other software does on the processors that podium may use.
pub struct LoadWatch {
    start: Instant,
    processors: Vec<usize>,
    others_before_s: f64,
}

impl LoadWatch {
    pub fn start() -> Self {
        let processors = cores::allowed().unwrap_or_default();
        Self {
            start: Instant::now(),
            others_before_s: used_by_others_s(&processors),
            processors,
        }
    }

    /// How many processors other software has left free, on average since the start.
    pub fn free_cores(&self) -> Option<f64> {
        let elapsed = self.start.elapsed();
        let used = used_by_others_s(&self.processors) - self.others_before_s;
        (elapsed >= SHORTEST_WATCH && !self.processors.is_empty())
            .then(|| self.processors.len() as f64 - used / elapsed.as_secs_f64())
    }
}

/// Only the difference between two of these has a meaning.
fn used_by_others_s(processors: &[usize]) -> f64 {
    let stat = fs::read_to_string("/proc/stat").unwrap_or_default();
    let ours = match Slot::of_this_thread() {
        Some(slot) => usage(libc::RUSAGE_THREAD) + *lock(&slot.time_of_runs),
        None => usage(libc::RUSAGE_SELF) + of_ended_descendants(),
    };
    busy_time(&stat, processors).as_secs_f64() - ours.as_secs_f64()
}

/// The columns are user, nice, system, idle, iowait, irq, softirq and steal. See proc_stat(5).
fn busy_time(stat: &str, processors: &[usize]) -> Duration {
    let of_line = |line: &str| {
        let (number, counts) = line.strip_prefix("cpu")?.split_once(' ')?;
        let counts = counts.split_whitespace().take(8).enumerate();
        let busy = counts.filter(|(column, _)| ![3, 4].contains(column));
        (processors.contains(&number.parse().ok()?)).then(|| from_ticks(busy.map(|(_, n)| n)))
    };
    stat.lines().filter_map(of_line).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_busy_columns_of_our_processors_count() {
        let stat = "cpu  900 900 900 900 900 900 900 900 0 0\ncpu0 1 2 4 500 500 8 16 32 64 0\n\
                    cpu1 700 0 0 0 0 0 0 0 0 0\ncpu12 100 0 0 9 9 0 0 0 0 0\nintr 5 5\n";
        assert_eq!(
            busy_time(stat, &[0, 12]),
            from_ticks(["63", "100"].into_iter())
        );
    }
}
