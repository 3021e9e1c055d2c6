//! ProgPoW: a correct sequential program to start from. The rules are in statement.md, whose
//! sections the comments name.
//! Usage: PROGRAM BLOCK DATASET JOB_FILE

use std::array;
use std::error::Error;
use std::fs::File;
use std::io::{BufReader, Read};
use std::time::Instant;

const LANES: usize = 16;
const REGISTERS: usize = 32;
const ROUNDS: usize = 64;
const ROW_WORDS: usize = 64;
const TABLE_WORDS: usize = 4096;
const FNV_BASIS: u32 = 0x811c_9dc5;

/// `r[dst] = fold(r[dst], source, how)`
struct Step {
    source: Source,
    dst: usize,
    how: u32,
}

enum Source {
    Table { src: usize },
    Arithmetic { a: usize, b: usize, op: u32 },
    Row { word: usize },
}

#[derive(Default)]
struct Job {
    header: [u32; 8],
    start: u64,
    attempts: u64,
    target: u64,
}

// ==== PARALLELISE FROM HERE ====

fn fnv1a(hash: u32, word: u32) -> u32 {
    (hash ^ word).wrapping_mul(0x0100_0193)
}

/// Section 2
fn keccak_f800(cells: &mut [u32; 25]) {
    const ROTATIONS: [u32; 25] = [
        0, 1, 62, 28, 27, 36, 44, 6, 55, 20, 3, 10, 43, 25, 39, 41, 45, 15, 21, 8, 18, 2, 61, 56,
        14,
    ];
    const CONSTANTS: [u32; 22] = [
        0x00000001, 0x00008082, 0x0000808a, 0x80008000, 0x0000808b, 0x80000001, 0x80008081,
        0x00008009, 0x0000008a, 0x00000088, 0x80008009, 0x8000000a, 0x8000808b, 0x0000008b,
        0x00008089, 0x00008003, 0x00008002, 0x00000080, 0x0000800a, 0x8000000a, 0x80008081,
        0x00008080,
    ];
    for constant in CONSTANTS {
        let columns: [u32; 5] = array::from_fn(|x| (0..5).fold(0, |all, y| all ^ cells[x + 5 * y]));
        let mut moved = [[0; 5]; 5];
        for x in 0..5 {
            let parity = columns[(x + 4) % 5] ^ columns[(x + 1) % 5].rotate_left(1);
            for y in 0..5 {
                let cell = cells[x + 5 * y] ^ parity;
                moved[(2 * x + 3 * y) % 5][y] = cell.rotate_left(ROTATIONS[x + 5 * y]);
            }
        }
        for (y, row) in moved.iter().enumerate() {
            for x in 0..5 {
                cells[x + 5 * y] = row[x] ^ (!row[(x + 1) % 5] & row[(x + 2) % 5]);
            }
        }
        cells[0] ^= constant;
    }
}

/// Section 6: each call of the result is one draw.
fn generator(a: u32, b: u32, d: u32, e: u32) -> impl FnMut() -> u32 {
    let mut z = fnv1a(FNV_BASIS, a);
    let mut w = fnv1a(z, b);
    let mut s = fnv1a(w, d);
    let mut c = fnv1a(s, e);
    move || {
        z = 36969 * (z & 0xffff) + (z >> 16);
        w = 18000 * (w & 0xffff) + (w >> 16);
        s ^= s << 17;
        s ^= s >> 13;
        s ^= s << 5;
        c = c.wrapping_mul(69069).wrapping_add(1_234_567);
        ((z << 16).wrapping_add(w) ^ c).wrapping_add(s)
    }
}

/// Section 7
fn fold(x: u32, y: u32, how: u32) -> u32 {
    match how % 4 {
        0 => x.wrapping_mul(33).wrapping_add(y),
        1 => (x ^ y).wrapping_mul(33),
        2 => x.rotate_left(1 + (how >> 16) % 31) ^ y,
        _ => x.rotate_right(1 + (how >> 16) % 31) ^ y,
    }
}

fn calc(x: u32, y: u32, op: u32) -> u32 {
    match op % 11 {
        0 => x.wrapping_add(y),
        1 => x.wrapping_mul(y),
        2 => ((u64::from(x) * u64::from(y)) >> 32) as u32,
        3 => x.min(y),
        4 => x.rotate_left(y),
        5 => x.rotate_right(y),
        6 => x & y,
        7 => x | y,
        8 => x ^ y,
        9 => x.leading_zeros() + y.leading_zeros(),
        _ => x.count_ones() + y.count_ones(),
    }
}

/// Sections 8 and 9
fn score(program: &[Step], dataset: &[u32], header: &[u32; 8], nonce: u64) -> u64 {
    let mut opening = [0; 25];
    opening[..8].copy_from_slice(header);
    opening[8] = nonce as u32;
    opening[9] = (nonce >> 32) as u32;
    opening[10] = 0x0000_0001;
    opening[18] = 0x8000_8081;
    keccak_f800(&mut opening);

    let mut lanes: [[u32; REGISTERS]; LANES] = array::from_fn(|lane| {
        let mut draw = generator(opening[0], opening[1], lane as u32, lane as u32);
        array::from_fn(|_| draw())
    });

    let table = &dataset[..TABLE_WORDS];
    let rows = dataset.len() / ROW_WORDS;
    for round in 0..ROUNDS {
        let row = &dataset[lanes[round % LANES][0] as usize % rows * ROW_WORDS..];
        for step in program {
            let values: [u32; LANES] = match step.source {
                Source::Table { src } => lanes
                    .each_ref()
                    .map(|r| table[r[src] as usize % TABLE_WORDS]),
                Source::Arithmetic { a, b, op } => lanes.each_ref().map(|r| calc(r[a], r[b], op)),
                Source::Row { word } => {
                    array::from_fn(|lane| row[4 * ((lane ^ round) % LANES) + word])
                }
            };
            let (dst, how) = (step.dst, step.how);
            for (r, value) in lanes.iter_mut().zip(values) {
                r[dst] = fold(r[dst], value, how);
            }
        }
    }

    let condensed = lanes.map(|registers| registers.into_iter().fold(FNV_BASIS, fnv1a));
    let mut closing = [0; 25];
    for j in 0..8 {
        closing[j] = opening[j];
        closing[8 + j] = fnv1a(fnv1a(FNV_BASIS, condensed[j]), condensed[j + 8]);
    }
    closing[17] = 0x0000_0001;
    closing[24] = 0x8000_8081;
    keccak_f800(&mut closing);
    u64::from(closing[0].swap_bytes()) << 32 | u64::from(closing[1].swap_bytes())
}

/// Returns the number of hits, the smallest, and their sum.
fn search(program: &[Step], dataset: &[u32], job: &Job) -> (u64, u64, u64) {
    let (mut count, mut first, mut sum) = (0, u64::MAX, 0_u64);
    for i in 0..job.attempts {
        let nonce = job.start.wrapping_add(i);
        if score(program, dataset, &job.header, nonce) < job.target {
            count += 1;
            first = first.min(nonce);
            sum = sum.wrapping_add(nonce);
        }
    }
    (count, first, sum)
}

// ==== PARALLELISE UP TO HERE ====

/// Section 7
fn make_program(period: u32) -> Vec<Step> {
    let mut draw = generator(period, 0, period, 0);
    let mut destinations: [usize; REGISTERS] = array::from_fn(|i| i);
    let mut sources = destinations;
    for i in (1..REGISTERS).rev() {
        destinations.swap(i, draw() as usize % (i + 1));
        sources.swap(i, draw() as usize % (i + 1));
    }

    let mut program = Vec::new();
    for (i, &src) in sources[..18].iter().enumerate() {
        if i < 11 {
            let (source, dst) = (Source::Table { src }, destinations[program.len()]);
            program.push(Step {
                source,
                dst,
                how: draw(),
            });
        }
        let pair = draw() as usize % 992;
        let (a, b) = (pair % 32, pair / 32);
        let source = Source::Arithmetic {
            a,
            b: b + usize::from(b >= a),
            op: draw(),
        };
        program.push(Step {
            source,
            dst: destinations[program.len()],
            how: draw(),
        });
    }
    for word in 0..4 {
        let dst = if word == 0 {
            0
        } else {
            destinations[28 + word]
        };
        program.push(Step {
            source: Source::Row { word },
            dst,
            how: draw(),
        });
    }
    program
}

fn read_dataset(path: &str) -> Result<Vec<u32>, Box<dyn Error>> {
    let file = File::open(path)?;
    let bytes = file.metadata()?.len() as usize;
    if bytes % (4 * ROW_WORDS) != 0 || bytes < 4 * TABLE_WORDS {
        return Err("the dataset is cut short".into());
    }
    let (mut file, mut words) = (BufReader::new(file), vec![0; bytes / 4]);
    for word in &mut words {
        let mut four = [0; 4];
        file.read_exact(&mut four)?;
        *word = u32::from_le_bytes(four);
    }
    Ok(words)
}

fn read_job(path: &str) -> Result<Job, Box<dyn Error>> {
    let text = String::from_utf8_lossy(&std::fs::read(path)?).to_lowercase();
    let mut job = Job::default();
    for line in text.trim_start_matches('\u{feff}').split(['\r', '\n']) {
        let mut words = line.split('#').next().unwrap_or("").split_whitespace();
        let (Some(key), Some(value)) = (words.next(), words.next()) else {
            continue;
        };
        let (digits, radix) = value
            .strip_prefix("0x")
            .map_or((value, 10), |hex| (hex, 16));
        match key {
            "start" => job.start = u64::from_str_radix(digits, radix)?,
            "attempts" => job.attempts = u64::from_str_radix(digits, radix)?,
            "target" => job.target = u64::from_str_radix(digits, 16)?,
            "header" => {
                for (i, word) in job.header.iter_mut().enumerate() {
                    let eight = digits
                        .get(8 * i..8 * i + 8)
                        .ok_or("the header is too short")?;
                    *word = u32::from_str_radix(eight, 16)?.swap_bytes();
                }
            }
            _ => return Err(format!("unknown key `{key}`").into()),
        }
    }
    Ok(job)
}

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [block, dataset, job] = &arguments[..] else {
        return Err("usage: PROGRAM BLOCK DATASET JOB_FILE".into());
    };
    // Work on the block and the dataset is not timed if it comes before the job file is opened.
    let program = make_program(block.parse::<u32>()? / 10);
    let dataset = read_dataset(dataset)?;
    let job = read_job(job)?;

    let start = Instant::now();
    let (count, first, sum) = search(&program, &dataset, &job);
    println!("\nTime: {:.6}", start.elapsed().as_secs_f64());
    let first = if count == 0 { -1 } else { i128::from(first) };
    println!("Result: {count} {first} {sum}");
    Ok(())
}
