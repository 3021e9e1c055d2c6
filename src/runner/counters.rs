//! The processor's own counters. Most virtual machines have none, and some systems forbid them.

use perf_event::events::{Event, Hardware};
use perf_event::{Builder, Counter};
use rustix::process::Pid;

use super::process::Counters;

const EVENTS: [Hardware; 4] = [
    Hardware::CPU_CYCLES,
    Hardware::INSTRUCTIONS,
    Hardware::CACHE_MISSES,
    Hardware::BRANCH_MISSES,
];

pub struct OpenCounters([Option<Counter>; 4]);

impl OpenCounters {
    /// Counts for `parent` and for every thread and process that it starts from now on.
    pub fn on(parent: Pid) -> Self {
        Self(EVENTS.map(|event| open(parent, event)))
    }

    pub fn restart(&mut self) {
        for counter in self.0.iter_mut().flatten() {
            let _ = counter.reset().and_then(|()| counter.enable());
        }
    }

    pub fn read(&mut self) -> Counters {
        let [cycles, instructions, cache_misses, branch_misses] =
            self.0.each_mut().map(|counter| count(counter.as_mut()?));
        Counters {
            cycles,
            instructions,
            cache_misses,
            branch_misses,
        }
    }
}

fn open(parent: Pid, event: impl Into<Event>) -> Option<Counter> {
    let mut builder = Builder::new().observe_pid(parent.as_raw_pid()).kind(event);
    builder.inherit(true);
    builder.build().ok()
}

/// Counters take turns where the processor has too few, so a count is scaled to the whole time.
fn count(counter: &mut Counter) -> Option<u64> {
    let read = counter.read_count_and_time().ok()?;
    let scaled = u128::from(read.count) * u128::from(read.time_enabled);
    scaled
        .checked_div(read.time_running.into())?
        .try_into()
        .ok()
}

#[cfg(test)]
mod tests {
    use std::hint::black_box;

    use perf_event::events::Software;

    use super::*;

    /// Page faults stand in for the hardware's events, which few test machines have.
    #[test]
    fn a_later_thread_is_counted_and_a_counter_that_never_ran_has_no_count() {
        let Some(faults) = open(rustix::thread::gettid(), Software::PAGE_FAULTS) else {
            return eprintln!("left out: this system forbids performance counters");
        };
        let mut counters = OpenCounters([Some(faults), None, None, None]);
        assert_eq!(counters.read(), Counters::default());
        counters.restart();
        let touch =
            || (0..100).for_each(|_| black_box(&mut memmap2::MmapMut::map_anon(1).unwrap())[0] = 1);
        std::thread::spawn(touch).join().unwrap();
        let read = counters.read();
        assert!(
            read.cycles >= Some(100) && read.instructions.is_none(),
            "{read:?}"
        );
    }
}
