//! Keeps the work of answering requests off the core that timed programs could feel it on.

use std::fs;

use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

use crate::support::error::{Context, Error, Result};

#[derive(Clone, Copy)]
pub struct Cores(CpuSet);

impl Cores {
    /// One core for the server, with its hyperthreads if that leaves any, and the rest for the judge.
    pub fn divide() -> Result<[Self; 2]> {
        let mut judge = sched_getaffinity(None).cannot("list the cores")?;
        let all: Vec<usize> = (0..CpuSet::MAX_CPU)
            .filter(|&cpu| judge.is_set(cpu))
            .collect();
        let [first, .., _] = all[..] else {
            return Err(Error::input("--own-core needs at least two cores"));
        };
        let siblings = |cpu: usize| {
            fs::read(format!(
                "/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list"
            ))
            .ok()
        };
        let shared = siblings(first);
        let mut taken = all.clone();
        taken.retain(|&cpu| siblings(cpu) == shared);
        if taken.len() == all.len() {
            taken = vec![first];
        }
        let mut server = CpuSet::new();
        for cpu in taken {
            server.set(cpu);
            judge.unset(cpu);
        }
        Ok([Self(server), Self(judge)])
    }

    /// Holds for this thread, and for the threads and processes that it starts.
    pub fn enter(self) -> Result<()> {
        sched_setaffinity(None, &self.0).cannot("choose cores")
    }
}
