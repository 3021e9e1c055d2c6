//! Which logical processors a program, the judge and the server run on.

use std::collections::BTreeMap;
use std::{fmt, fs, io, thread};

use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

use crate::machine::processors_in;
use crate::support::error::{Context, Error, Result};
use crate::support::units;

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

    /// Divides this thread's cores into `count` equal sets of whole cores. Some may be left over.
    pub fn of_slots(count: usize) -> Result<Vec<Self>> {
        let mut cores = physical(&allowed().cannot("list the cores")?);
        // A container may have a quota of processor time for fewer cores than it sees.
        let mut quota = thread::available_parallelism().map_or(usize::MAX, usize::from);
        cores.retain(|core| {
            quota
                .checked_sub(core.threads.len())
                .inspect(|left| quota = *left)
                .is_some()
        });
        let (found, slots) = (cores.len(), deal(cores, count));
        if slots.iter().any(Vec::is_empty) {
            return Err(Error::input(format_args!(
                "{count} slots need {count} physical cores of one kind, and podium has {} here",
                units::count(found, "core")
            )));
        }
        Ok(slots.into_iter().map(|cpus| Self(set_of(cpus))).collect())
    }

    /// Of logical processors.
    pub fn count(self) -> usize {
        self.0.count() as usize
    }

    /// Whether this thread can run on no other cores than these.
    pub fn confine_this_thread(self) -> bool {
        allowed().is_ok_and(|cpus| cpus.into_iter().all(|cpu| self.0.is_set(cpu)))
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

/// As `taskset` lists them.
impl fmt::Display for Cores {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let cpus = list(&self.0);
        let ranges = cpus.chunk_by(|a, b| a + 1 == *b).map(|range| match range {
            [first, .., last] => format!("{first}-{last}"),
            _ => range[0].to_string(),
        });
        let noun = if cpus.len() == 1 { "core" } else { "cores" };
        write!(out, "{noun} {}", Vec::from_iter(ranges).join(","))
    }
}

struct PhysicalCore {
    /// Cores of one kind are equally fast. It tells whether this is an efficiency core, and its speed.
    kind: (bool, usize),
    threads: Vec<usize>,
}

/// Cores that share a package and a cache come together.
fn physical(cpus: &[usize]) -> Vec<PhysicalCore> {
    let efficient = fs::read_to_string("/sys/devices/cpu_atom/cpus").unwrap_or_default();
    let mut cores = BTreeMap::new();
    for &cpu in cpus {
        let [package, cache, capacity] = [
            "topology/physical_package_id",
            "cache/index3/id",
            "cpu_capacity",
        ]
        .map(|file| first_number(cpu, file));
        let is_efficient = processors_in(&efficient).any(|other| other == cpu);
        // The fastest core has the capacity 1024, and others of its kind a little less.
        let kind = (is_efficient, capacity.unwrap_or(0).div_ceil(256));
        let new = PhysicalCore {
            kind,
            threads: Vec::new(),
        };
        cores
            .entry((package, cache, core_of(cpu)))
            .or_insert(new)
            .threads
            .push(cpu);
    }
    cores.into_values().collect()
}

/// The logical processors of `count` slots. Each gets as many cores of each kind as the others.
fn deal(cores: Vec<PhysicalCore>, count: usize) -> Vec<Vec<usize>> {
    let mut by_kind = BTreeMap::<_, Vec<_>>::new();
    for PhysicalCore { kind, threads } in cores {
        by_kind
            .entry((kind, threads.len()))
            .or_default()
            .push(threads);
    }
    let share = |slot: usize| {
        let of_kind = |alike: &Vec<Vec<usize>>| {
            let each = alike.len() / count;
            alike[slot * each..][..each].concat()
        };
        by_kind.values().flat_map(of_kind).collect()
    };
    (0..count).map(share).collect()
}

/// Whether a program could widen its own set of processors, beyond those that podium was given or
/// has given to a slot. A cpuset, as under Slurm, forbids that already.
pub fn are_withheld() -> bool {
    let widen = || -> io::Result<bool> {
        let own = sched_getaffinity(None)?;
        sched_setaffinity(None, &set_of(0..CpuSet::MAX_CPU))?;
        let widest = sched_getaffinity(None);
        sched_setaffinity(None, &own)?;
        Ok(widest? != own)
    };
    widen().unwrap_or(true)
}

/// `count` of the processors we may use, taking a core's second hardware thread only when
/// every core is in use.
pub fn first(count: usize) -> io::Result<CpuSet> {
    let mut processors = allowed()?;
    processors.sort_by_cached_key(|&cpu| core_of(cpu) != cpu);
    Ok(set_of(processors.into_iter().take(count)))
}

pub(super) fn allowed() -> io::Result<Vec<usize>> {
    Ok(list(&sched_getaffinity(None)?))
}

fn list(set: &CpuSet) -> Vec<usize> {
    (0..CpuSet::MAX_CPU)
        .filter(|&cpu| set.is_set(cpu))
        .collect()
}

fn set_of(processors: impl IntoIterator<Item = usize>) -> CpuSet {
    let mut set = CpuSet::new();
    processors.into_iter().for_each(|cpu| set.set(cpu));
    set
}

/// The first hardware thread of the core that `cpu` belongs to.
fn core_of(cpu: usize) -> usize {
    first_number(cpu, "topology/thread_siblings_list").unwrap_or(cpu)
}

fn first_number(cpu: usize, file: &str) -> Option<usize> {
    let text = fs::read_to_string(format!("/sys/devices/system/cpu/cpu{cpu}/{file}")).ok()?;
    processors_in(&text).next()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded(300))]

        #[test]
        fn slots_get_equal_sets_of_whole_cores(
            kinds in prop::collection::vec((any::<bool>(), 1..=2_usize), 1..40),
            count in 1..9_usize,
        ) {
            // Processor n belongs to core n % 100.
            let core = |(number, &(is_efficient, threads)): (usize, &(bool, usize))| PhysicalCore {
                kind: (is_efficient, 4),
                threads: (0..threads).map(|thread| number + 100 * thread).collect(),
            };
            let slots = deal(kinds.iter().enumerate().map(core).collect(), count);
            let make_up = |slot: &[usize]| Vec::from_iter(slot.iter().map(|cpu| kinds[cpu % 100]));
            let mut owners = BTreeMap::new();
            for (index, slot) in slots.iter().enumerate() {
                prop_assert_eq!(make_up(slot), make_up(&slots[0]));
                for cpu in slot {
                    prop_assert_eq!(*owners.entry(cpu % 100).or_insert(index), index);
                    prop_assert_eq!(slot.iter().filter(|other| *other % 100 == cpu % 100).count(), kinds[cpu % 100].1);
                }
            }
            prop_assert!(slots.len() == count && kinds.len() - owners.len() <= 4 * (count - 1));
        }
    }
}
