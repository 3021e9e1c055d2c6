//! Compares the variants with the `sha1` crate, and feeds damaged job files to the reader.

use std::path::Path;

use proptest::prelude::*;
use sha1::{Digest, Sha1};

use super::candidate::CANDIDATES;
use super::generate::GenOptions;
use super::input::KEYS;
use super::*;
use crate::problems::search::{JobFile, Span};
use crate::testing::{gpu, levels, seeded, small_card};

const JOB_FILE: &str = "tag podium\nstart 0\nattempts 1000\nbits 12\n";

fn parse(text: &str) -> Result<CoinQuery> {
    CoinQuery::from_file(&JobFile::parse(Path::new("job"), text.into(), KEYS)?)
}

fn hits_by_the_crate(query: &CoinQuery) -> Vec<u64> {
    let is_hit = |&index: &u64| {
        let digest = Sha1::digest(query.candidate(index));
        let first_word = u32::from_be_bytes(digest.as_chunks().0[0]);
        (first_word ^ 0xaad2_0250).leading_zeros() >= query.bits
    };
    query.range.indices().filter(is_hit).collect()
}

fn listed(query: &CoinQuery, run: impl FnOnce(Search) -> Result<Tally>) -> Vec<u64> {
    let mut hits = Vec::new();
    let search = Search::silent(query.range).with_listener(|more| {
        hits.extend_from_slice(more);
        Ok(())
    });
    let tally = run(search).unwrap();
    assert_eq!(tally.count, hits.len() as u64);
    hits
}

/// Generates ranges around an index where some digits roll over, up to the very last candidate.
fn queries(longest: u64) -> impl Strategy<Value = CoinQuery> {
    let last_byte = prop_oneof![Just(LastByte::Digit), Just(LastByte::Any)];
    let place = (0..CANDIDATES, 0..=62u32, 0..longest, 0..longest);
    let parts = ("[!-~][ -~]{0,31}", last_byte, place, 1..10u32);
    parts.prop_map(|(tag, last_byte, (index, carry, before, len), bits)| {
        let edge = index.next_multiple_of(1 << carry).min(CANDIDATES);
        let first = edge.saturating_sub(before);
        let len = len.min(CANDIDATES - first);
        CoinQuery {
            tag: tag.parse().unwrap(),
            last_byte,
            range: Span { first, len },
            bits,
        }
    })
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn every_cpu_variant_finds_what_the_sha1_crate_finds(query in queries(20_000)) {
        let expected = hits_by_the_crate(&query);
        for mut solver in [Solver::Seq, Solver::Tuned, Solver::Rayon] {
            prop_assert_eq!(&listed(&query, |search| solver.run(&query, search)), &expected);
        }
        for level in levels() {
            let on_level = |span, hits: &mut _| tuned::search_on(level, &query, span, hits);
            let run = |search: Search| search.on_one_thread(1 << 40, on_level);
            prop_assert_eq!(&listed(&query, run), &expected, "{:?}", level);
        }
    }

    #[test]
    fn a_job_is_read_back_as_it_was_written(query in queries(1000)) {
        prop_assert_eq!(parse(&query.to_string()).unwrap().to_string(), query.to_string());
    }
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn a_damaged_job_is_sound_or_refused_at_a_line(
        at in 0..JOB_FILE.len(),
        cut in 0..9usize,
        insert in "[0-9]{0,22}|[\\s#x\\x00é-]{0,3}|\\PC{0,40}",
    ) {
        let text = format!("{}{insert}{}", &JOB_FILE[..at], &JOB_FILE[JOB_FILE.len().min(at + cut)..]);
        match parse(&text) {
            Ok(query) => {
                prop_assert!(query.range.first + query.range.len <= CANDIDATES);
                prop_assert!((1..=32).contains(&query.bits));
            }
            Err(error) => {
                let message = error.to_string();
                let line = message.split(':').nth(1).unwrap();
                prop_assert!(line.parse::<u32>().is_ok(), "{}", message);
            }
        }
    }
}

/// The longest of these searches list more hits than the GPU's buffer holds.
#[test]
fn cuda_finds_what_the_sha1_crate_finds() {
    let Some(gpu) = gpu() else { return };
    let engine = Engine::Cuda(Box::new(gpu));
    let solver = std::cell::RefCell::new(Solver::new(&engine).unwrap());
    proptest!(seeded(40), |(query in queries(1_500_000))| {
        let found = listed(&query, |search| solver.borrow_mut().run(&query, search));
        prop_assert!(found == hits_by_the_crate(&query));
    });
}

#[test]
fn cuda_finds_the_same_in_short_launches() {
    let Some(mut gpu) = gpu() else { return };
    gpu.limits = small_card();
    let engine = Engine::Cuda(Box::new(gpu));
    let solver = std::cell::RefCell::new(Solver::new(&engine).unwrap());
    proptest!(seeded(8), |(query in queries(5_000_000))| {
        let found = listed(&query, |search| solver.borrow_mut().run(&query, search));
        prop_assert!(found == hits_by_the_crate(&query));
    });
}

#[test]
fn the_last_byte_is_a_digit_or_takes_every_value() {
    let tag: Tag = " podium ".parse().unwrap();
    let coin = b"DETI coin 2 podium                          0000795JY\\\n";
    assert_eq!(&tag.candidate(LastByte::Digit, 7_668_607_596), coin);
    for byte in 0..=255 {
        let mut expected = *coin;
        expected[53] = byte;
        let index = 7_668_607_596 / 64 * 256 + u64::from(byte);
        assert_eq!(tag.candidate(LastByte::Any, index), expected);
    }
}

#[test]
fn a_generated_job_has_hits_at_both_ends_and_crosses_a_long_carry() {
    let options = GenOptions {
        attempts: 50_000,
        bits: 8,
        tag: None,
    };
    let queries = [1, 2, 3].map(|seed| options.draw(seed).unwrap());
    for query in &queries {
        let (first, last) = (query.range.first, query.range.last());
        let hits = hits_by_the_crate(query);
        assert_eq!((hits[0], hits[hits.len() - 1]), (first, last));
        assert_ne!(first >> 36, last >> 36);
        assert!((50_000..55_000).contains(&query.range.len));
    }
    assert_ne!(queries[0].tag.to_string(), queries[1].tag.to_string());
    assert_ne!(queries[0].range.first >> 40, queries[1].range.first >> 40);
}
