//! How many slots suit this machine, and how much they slow each other down.

use std::hint::black_box;
use std::sync::Barrier;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use super::{Finding, State};
use crate::config::Config;
use crate::gpu::Card;
use crate::machine::{Machine, physical_cores};
use crate::runner::{Cores, MachineLock};
use crate::support::error::{Error, Result};
use crate::support::units::count;

/// With fewer cores, a program shows little of its parallelism.
const USEFUL_CORES: usize = 4;
const TOLERATED: f64 = 0.05;
const TRIALS: usize = 9;
const TRIAL: Duration = Duration::from_millis(60);
/// What all threads together read, so that it fits no cache. A small machine gives an eighth of its memory.
const MEMORY_BYTES: u64 = 2 << 30;

/// `asked` is the number of slots to measure, if not the suggested one.
pub fn examine(config: &Config, machine: &Machine, asked: Option<usize>) -> Result<Vec<Finding>> {
    let assigned = config.assigned_problems().into_iter();
    let parts = assigned.flat_map(|problem| {
        (config.toolchains.keys()).flat_map(move |name| config.parts(problem, Some(name)))
    });
    let workers = parts
        .filter_map(|part| Some(part.rubric.scaling?.workers))
        .max();
    let in_memory = (machine.memory_bytes / config.limits.memory_mb.bytes()) as usize;
    let (suggested, reason) = suggest(physical_cores(), Card::alike().len(), in_memory, workers);
    let mut findings = vec![Finding::new(
        "slots",
        Ok(format!("--slots {suggested} suits this machine: {reason}")),
    )];
    let number = asked.unwrap_or(suggested);
    if number > 1 {
        let (slots, _machine) = (Cores::of_slots(number)?, MachineLock::exclusive(&|_| ())?);
        let bytes = MEMORY_BYTES.min(machine.memory_bytes / 8) as usize / number / slots[0].count();
        let (computing, reading) = (
            slowdown(&slots, compute, 0)?,
            slowdown(&slots, read, bytes)?,
        );
        findings.push(disturbance(number, computing, reading));
    }
    Ok(findings)
}

/// `in_memory` programs fit the memory, and the rubric measures scaling on `workers`.
fn suggest(cores: usize, gpus: usize, in_memory: usize, workers: Option<usize>) -> (usize, String) {
    let limits = [
        (
            (cores / USEFUL_CORES).max(gpus.min(cores / 2)),
            format!(
                "it has {} and {}",
                count(cores, "physical core"),
                count(gpus, "GPU")
            ),
        ),
        (
            in_memory,
            format!(
                "its memory holds {} at their limit",
                count(in_memory, "program")
            ),
        ),
    ];
    let for_rubric = workers.map(|workers| {
        (
            cores / workers,
            format!("the rubric's scaling needs {workers} of its {cores} cores in each"),
        )
    });
    let tightest = limits
        .into_iter()
        .chain(for_rubric)
        .min_by_key(|(most, _)| (*most).max(1));
    tightest
        .map(|(most, reason)| (most.max(1), reason))
        .unwrap_or_default()
}

fn disturbance(slots: usize, computing: f64, reading: f64) -> Finding {
    let (state, advice) = match computing.max(reading) <= TOLERATED {
        true => (State::Works, "that is within 5%"),
        false => (
            State::Noisy,
            "that is not within 5%, so give final grades with fewer slots",
        ),
    };
    let [computing, reading] = [computing, reading].map(|share| format!("{:+.0}%", 100.0 * share));
    Finding {
        part: format!("{slots} slots"),
        state,
        detail: format!(
            "beside {}, times change by {computing} for computing and {reading} for reading memory; {advice}",
            count(slots - 1, "busy slot")
        ),
    }
}

fn compute(_: &[u64]) {
    let mut values = [2.0_f32; 1024];
    for _ in 0..50 {
        black_box(&mut values)
            .iter_mut()
            .for_each(|value| *value = 3.0 / value.sqrt());
    }
}

fn read(block: &[u64]) {
    // One word from each cache line leaves the speed to the memory alone.
    black_box(block.iter().step_by(8).fold(0, |sum, word| sum ^ word));
}

/// How much longer `work` takes in the first slot while all others do it too, at the median. Each
/// thread goes through `bytes` of its own.
fn slowdown(slots: &[Cores], work: fn(&[u64]), bytes: usize) -> Result<f64> {
    const BLOCK_WORDS: usize = 1 << 15;
    let each = slots[0].count();
    let (barrier, is_confined) = (Barrier::new(slots.len() * each), AtomicBool::new(true));
    // Trials alternate: the first slot alone, then all. Each gives the blocks that a thread got through.
    let thread = |slot: usize| {
        is_confined.fetch_and(slots[slot].enter().is_ok(), Relaxed);
        let memory = vec![1; BLOCK_WORDS.max(bytes / 8)];
        let mut blocks = memory.chunks(BLOCK_WORDS).cycle();
        let trial = |number: usize| {
            barrier.wait();
            let (end, takes_part) = (Instant::now() + TRIAL, slot == 0 || number % 2 == 1);
            blocks
                .by_ref()
                .take_while(|_| takes_part && Instant::now() < end)
                .map(work)
                .count()
        };
        Vec::from_iter((0..2 * TRIALS).map(trial))
    };
    let done: Vec<Vec<usize>> = thread::scope(|scope| {
        let started = Vec::from_iter(
            (0..slots.len() * each).map(|index| scope.spawn(move || thread(index / each))),
        );
        started
            .into_iter()
            .take(each)
            .flat_map(|own| own.join())
            .collect()
    });
    if !is_confined.into_inner() {
        return Err(Error::failure("cannot confine threads to a slot's cores"));
    }
    let total = |trial: usize| done.iter().map(|own| own[trial]).sum::<usize>().max(1) as f64;
    let mut ratios = Vec::from_iter((0..TRIALS).map(|pair| total(2 * pair) / total(2 * pair + 1)));
    ratios.sort_by(f64::total_cmp);
    Ok(ratios[TRIALS / 2] - 1.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_suggestion_follows_cores_gpus_memory_and_the_rubric() {
        for (machine, expected, reason) in [
            ((16, 1, 64, None), 4, "16 physical cores and 1 GPU"),
            ((16, 8, 64, None), 8, "8 GPUs"),
            ((16, 1, 64, Some(8)), 2, "scaling needs 8"),
            ((64, 0, 3, Some(2)), 3, "memory holds 3"),
            ((2, 0, 0, Some(8)), 1, "2 physical cores"),
        ] {
            let (slots, said) = suggest(machine.0, machine.1, machine.2, machine.3);
            assert!(
                slots == expected && said.contains(reason),
                "{slots}: {said}"
            );
        }
    }

    #[test]
    fn a_slowdown_beyond_five_percent_is_named() {
        let Finding { state, detail, .. } = disturbance(4, 0.01, 0.31);
        assert!(
            matches!(state, State::Noisy)
                && detail.contains("+31% for reading memory; that is not within")
        );
        assert!(matches!(disturbance(4, -0.01, 0.04).state, State::Works));
    }
}
