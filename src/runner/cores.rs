//! Which logical processors a program, the judge and the server run on.

use std::{fs, io};

use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

use crate::support::error::{Context, Error, Result};

/// A set of cores. The server has its own set, so that answering requests slows no timed program.
#[derive(Clone, Copy)]
pub struct Cores(CpuSet);

impl Cores {
    /// One core for the server, with its hyperthreads if that leaves any, and the rest for the judge.
    pub fn divide() -> Result<[Self; 2]> {
        let all = allowed().cannot("list the cores")?;
        let [first, .., _] = all[..] else {
            return Err(Error::input("--own-core needs at least two cores"));
        };
        let own_core = core_of(first);
        let (mut server, mut judge): (Vec<_>, Vec<_>) =
            all.iter().partition(|&&cpu| core_of(cpu) == own_core);
        if judge.is_empty() {
            judge = server.split_off(1);
        }
        Ok([server, judge].map(|cpus| Self(set_of(cpus))))
    }

    /// The cores that a program with `count` workers runs on.
    pub fn of_workers(count: usize) -> Result<Self> {
        first(count).map(Self).cannot("list the cores")
    }

    /// Confines this thread to these cores, and also the threads and processes that it starts.
    pub fn enter(self) -> Result<()> {
        sched_setaffinity(None, &self.0).cannot("choose cores")
    }
}

/// `count` of the processors we may use, taking a core's second hardware thread only when
/// every core is in use.
pub fn first(count: usize) -> io::Result<CpuSet> {
    let mut processors = allowed()?;
    processors.sort_by_cached_key(|&cpu| core_of(cpu) != cpu);
    Ok(set_of(processors.into_iter().take(count)))
}

pub(super) fn allowed() -> io::Result<Vec<usize>> {
    let set = sched_getaffinity(None)?;
    Ok((0..CpuSet::MAX_CPU)
        .filter(|&cpu| set.is_set(cpu))
        .collect())
}

fn set_of(processors: impl IntoIterator<Item = usize>) -> CpuSet {
    let mut set = CpuSet::new();
    processors.into_iter().for_each(|cpu| set.set(cpu));
    set
}

/// The first hardware thread of the core that `cpu` belongs to, from a list like `2,10` or `2-3`.
fn core_of(cpu: usize) -> usize {
    let path = format!("/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list");
    let siblings = fs::read_to_string(path).unwrap_or_default();
    let first = siblings.trim().split([',', '-']).next();
    first.and_then(|first| first.parse().ok()).unwrap_or(cpu)
}
