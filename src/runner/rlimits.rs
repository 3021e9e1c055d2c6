//! The kernel's limits on a program. They come from its settings, not from the shell's `ulimit`.

use std::io;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::{Process, Resources, process_tree};

/// Threads and processes together. This limit only stops a fork bomb between two checks.
pub const MAX_TASKS: u64 = 4096;
/// What most shells give.
const USUAL_OPEN_FILES: u64 = 1024;
/// mpirun keeps several pipes and sockets for each rank.
const OPEN_FILES_PER_RANK: u64 = 6;
const UNLIMITED: u64 = u64::MAX;

/// Raises this process's soft limits to its hard ones. Its descendants inherit them.
pub fn lift() {
    use Resource::*;
    for resource in [
        As, Cpu, Data, Fsize, Locks, Memlock, Msgqueue, Nofile, Nproc, Rss, Rttime, Sigpending,
    ] {
        let mut limit = getrlimit(resource);
        limit.current = limit.maximum;
        let _ = setrlimit(resource, limit);
    }
}

/// The limits to set on a program. None is above the hard limit that podium inherited.
pub struct Rlimits(Vec<(Resource, Rlimit)>);

impl Rlimits {
    pub fn of(process: &Process) -> Self {
        let mut wanted = vec![(Resource::Core, 0)];
        if let Some(most) = process.resources {
            // Older kernels count all of the user's tasks against the limit, not only the sandbox's.
            let tasks = process_tree::tasks_on_machine() + MAX_TASKS;
            wanted.extend([
                (Resource::Stack, most.stack),
                (Resource::Fsize, most.disk),
                (Resource::Nofile, open_files(process, most)),
                (Resource::Nproc, tasks),
                (Resource::Nice, 0),
                (Resource::Rtprio, 0),
            ]);
        }
        let limit = |(resource, wanted): (Resource, u64)| {
            let current = Some(wanted.min(hard_limit(resource)));
            // Compilers raise their own stack limit.
            let maximum = match resource == Resource::Stack && process.is_build() {
                true => getrlimit(resource).maximum,
                false => current,
            };
            (resource, Rlimit { current, maximum })
        };
        Self(wanted.into_iter().map(limit).collect())
    }

    pub fn apply(&self) -> io::Result<()> {
        let mut limits = self.0.iter();
        Ok(limits.try_for_each(|&(resource, limit)| setrlimit(resource, limit))?)
    }
}

/// Names an inherited hard limit that is below what `process` may use on this many `cores`.
pub fn too_low(process: &Process, most: Resources, tasks: u64, cores: u64) -> Option<&'static str> {
    // CUDA and sanitizers reserve far more addresses than they use. Compilers do not.
    let addresses = match process.is_build() {
        true => 2 * most.memory,
        false => UNLIMITED,
    };
    let seconds = (process.time_limit.as_secs() + 1) * cores;
    let needs = [
        (Resource::Stack, most.stack, "the stack (ulimit -Hs)"),
        (Resource::Fsize, most.disk, "file size (ulimit -Hf)"),
        (Resource::As, addresses, "virtual memory (ulimit -Hv)"),
        (Resource::Data, addresses, "data size (ulimit -Hd)"),
        (Resource::Cpu, seconds, "processor time (ulimit -Ht)"),
        (Resource::Nproc, tasks, "processes (ulimit -Hu)"),
        (
            Resource::Nofile,
            open_files(process, most),
            "open files (ulimit -Hn)",
        ),
    ];
    needs
        .into_iter()
        .find_map(|(resource, needed, name)| (hard_limit(resource) < needed).then_some(name))
}

fn hard_limit(resource: Resource) -> u64 {
    getrlimit(resource).maximum.unwrap_or(UNLIMITED)
}

fn open_files(process: &Process, most: Resources) -> u64 {
    let ranks = u64::from(process.confinement.loopback) * most.processes as u64;
    USUAL_OPEN_FILES.max(2 * process.inputs.len() as u64 + OPEN_FILES_PER_RANK * ranks)
}
