//! merc's strong bisimulation as a podium contestant: `merc-peer FILE.aut`.
//!
//! `Load:` is the time to read the file, `Time:` the time to refine, both in seconds.

use std::collections::HashMap;
use std::fs::File;
use std::time::Instant;

use merc_lts::{LTS, read_aut};
use merc_reduction::{Partition, strong_bisim_sigref};
use merc_utilities::{MercError, Timing};

fn main() -> Result<(), MercError> {
    let path = std::env::args_os()
        .nth(1)
        .ok_or("usage: merc-peer FILE.aut")?;

    let start = Instant::now();
    let lts = read_aut(File::open(path)?)?;
    println!("Load: {:.6}", start.elapsed().as_secs_f64());

    let start = Instant::now();
    let (lts, partition) = strong_bisim_sigref(lts, &Timing::new());
    println!("Time: {:.6}", start.elapsed().as_secs_f64());

    let mut smallest = HashMap::new();
    let mut checksum = 0u64;
    for state in lts.iter_states() {
        let number = state.value() as u64 + 1;
        let first = *smallest
            .entry(partition.block_number(state).value())
            .or_insert(number);
        checksum = checksum.wrapping_add(number * first);
    }
    println!("Result: {} {checksum}", smallest.len());
    Ok(())
}
