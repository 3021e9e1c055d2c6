//! `cargo bench --bench deti`: the variants beside the `sha1` crate and the C starter.

mod common;

use std::time::Instant;
use std::{env, fs};

use common::Contest;
use common::hardware::Bound;
use common::harness::{Workspace, repo};
use criterion::{Criterion, criterion_group};
use sha1::{Digest, Sha1};

/// A hash needs 67 rounds, each of two rotations, one logic operation and three additions. The
/// message schedule is not counted.
const HASH: Bound = Bound::Operations(402.0);
/// The GPU rotates and adds in one instruction, and adds three numbers in another.
const GPU_HASH: Bound = Bound::Operations(268.0);

fn generated(criterion: &mut Criterion) {
    let workspace = Workspace::new();
    let starter = workspace.compile("starter", &repo("reference/deti/starter.c"), "");
    let job = |name: &str, attempts: u64| {
        let flags = format!("gen deti --attempts {attempts} --bits 10 --out {name}");
        (
            format!("deti/{name}"),
            workspace.run(&flags).success().stdout,
            attempts,
        )
    };
    let (name, arguments, attempts) = job("small", 4_000_000);
    Contest::new(criterion, &workspace, &name, &arguments, attempts)
        .bounded_by(HASH, GPU_HASH)
        .variants("deti", &["rayon", "cuda"])
        .peer("sha1-crate", &env::current_exe().unwrap())
        .peer("starter", &starter);
    // This case is long enough to keep many cores, or a GPU, busy.
    let cores = std::thread::available_parallelism().unwrap().get() as u64;
    let (name, arguments, attempts) = job("wide", 20_000_000 * cores);
    Contest::new(criterion, &workspace, &name, &arguments, attempts)
        .bounded_by(HASH, GPU_HASH)
        .variants("deti", &["seq"]);
}

/// A contestant that calls the `sha1` crate, for a job as `podium gen` writes it.
fn solve_with_the_crate(path: &str) {
    let job = fs::read_to_string(path).unwrap();
    let value = |key| job.lines().find_map(|line| line.strip_prefix(key)).unwrap();
    let [start, attempts, bits] =
        ["start ", "attempts ", "bits "].map(|key| value(key).parse::<u64>().unwrap());
    let message = format!("DETI coin 2 {:42}\n", value("tag "));
    let mut message: [u8; 55] = message.as_bytes().try_into().unwrap();

    let started = Instant::now();
    let (mut count, mut first, mut sum) = (0, -1, 0u64);
    for index in start..start + attempts {
        let changed = if index == start || index % 64 == 0 {
            10
        } else {
            1
        };
        for digit in 0..changed {
            message[53 - digit] = 0x30 + (index >> (6 * digit) & 63) as u8;
        }
        let first_word = u32::from_be_bytes(Sha1::digest(message).as_chunks().0[0]);
        if (first_word ^ 0xaad2_0250) >> (32 - bits) == 0 {
            first = if count == 0 { index as i64 } else { first };
            (count, sum) = (count + 1, sum.wrapping_add(index));
        }
    }
    let seconds = started.elapsed().as_secs_f64();
    println!("Time: {seconds}\nResult: {count} {first} {sum}");
}

criterion_group!(benches, generated);

/// When it is given a job file, this program acts as the contestant that uses the `sha1` crate.
fn main() {
    match env::args().nth(1).filter(|word| word.ends_with("job.txt")) {
        Some(path) => solve_with_the_crate(&path),
        None => benches(),
    }
}
