//! DETI coins: a correct sequential program to start from. The rules are in statement.md.
//! Usage: PROGRAM JOB_FILE

use std::error::Error;
use std::time::Instant;

struct Job {
    tag: String,
    start: u64,
    attempts: u64,
    bits: u32,
}

#[derive(Default)]
struct Tally {
    count: u64,
    first: Option<u64>,
    sum: u64,
}

// ==== PARALLELISE FROM HERE ====

/// The first 32 bits of the SHA-1 of one padded block.
fn sha1_first_word(block: &[u8; 64]) -> u32 {
    let mut w = [0_u32; 80];
    for (word, bytes) in w.iter_mut().zip(block.chunks(4)) {
        *word = u32::from_be_bytes([bytes[0], bytes[1], bytes[2], bytes[3]]);
    }
    let initial: [u32; 5] = [0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476, 0xc3d2e1f0];
    let [mut a, mut b, mut c, mut d, mut e] = initial;
    for t in 0..80 {
        if t >= 16 {
            w[t] = (w[t - 3] ^ w[t - 8] ^ w[t - 14] ^ w[t - 16]).rotate_left(1);
        }
        let (mixed, constant) = match t / 20 {
            0 => ((b & c) | (!b & d), 0x5a827999),
            1 => (b ^ c ^ d, 0x6ed9eba1),
            2 => ((b & c) | (b & d) | (c & d), 0x8f1bbcdc),
            _ => (b ^ c ^ d, 0xca62c1d6),
        };
        let terms = [a.rotate_left(5), mixed, e, constant, w[t]];
        let sum = terms.into_iter().fold(0, u32::wrapping_add);
        (a, b, c, d, e) = (sum, a, b.rotate_left(30), c, d);
    }
    a.wrapping_add(initial[0])
}

fn search(job: &Job) -> Tally {
    let mut block = [0_u8; 64];
    block[..44].copy_from_slice(format!("DETI coin 2 {:32}", job.tag).as_bytes());
    block[54] = b'\n';
    // SHA-1's padding: a one bit, zeros, and the length in bits.
    block[55] = 0x80;
    block[56..].copy_from_slice(&440_u64.to_be_bytes());

    let mut tally = Tally::default();
    for c in job.start..job.start + job.attempts {
        for digit in 0..10 {
            block[53 - digit] = 0x30 + ((c >> (6 * digit)) & 63) as u8;
        }
        if (sha1_first_word(&block) ^ 0xaad20250) >> (32 - job.bits) == 0 {
            tally.count += 1;
            tally.first.get_or_insert(c);
            tally.sum = tally.sum.wrapping_add(c);
        }
    }
    tally
}

// ==== PARALLELISE UP TO HERE ====

fn read_job(path: &str) -> Result<Job, Box<dyn Error>> {
    let text = String::from_utf8_lossy(&std::fs::read(path)?).into_owned();
    let value = |wanted: &str| {
        let lines = text.trim_start_matches('\u{feff}').split(['\r', '\n']);
        let mut pairs = lines.filter_map(|line| line.trim().split_once([' ', '\t']));
        let pair = pairs.find(|(key, _)| key.eq_ignore_ascii_case(wanted));
        pair.map(|(_, value)| value.trim())
            .ok_or(format!("no {wanted}"))
    };
    let number = |key: &str| -> Result<u64, Box<dyn Error>> {
        let digits = value(key)?.split([' ', '\t', '#']).next().unwrap_or("");
        Ok(match digits.to_lowercase().strip_prefix("0x") {
            Some(hex) => u64::from_str_radix(hex, 16)?,
            None => digits.parse()?,
        })
    };
    Ok(Job {
        tag: value("tag")?.to_owned(),
        start: number("start")?,
        attempts: number("attempts")?,
        bits: number("bits")? as u32,
    })
}

fn main() -> Result<(), Box<dyn Error>> {
    let path = std::env::args().nth(1).ok_or("usage: PROGRAM JOB_FILE")?;
    // The judge's clock starts when the file is opened.
    let job = read_job(&path)?;

    let start = Instant::now();
    let Tally { count, first, sum } = search(&job);
    println!("\nTime: {:.6}", start.elapsed().as_secs_f64());
    println!("Result: {count} {} {sum}", first.map_or(-1, |c| c as i64));
    Ok(())
}
