//! What unit tests share.

use std::cell::Cell;
use std::cmp::Reverse;
use std::io::Write;
use std::ops::Range;
use std::path::Path;
use std::time::Duration;

use fearless_simd::Level;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed, TestError, TestRunner};

use crate::gpu::{Gpu, Limits};
use crate::support::error::Error;

/// A card of 8 GB whose watchdog allows only the shortest launches.
pub fn small_card() -> Limits {
    Limits {
        memory: 8 << 30,
        shared_memory: 48 << 10,
        launch_time: Some(Duration::ZERO),
    }
}

/// Property tests draw the same `cases` on every run.
pub fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}

/// What separates, quotes or overflows in one format or another.
const SPLINTERS: [&[u8]; 24] = [
    b"",
    b"\n",
    b"\r",
    b"\t",
    b" ",
    b"\0",
    b"\"",
    b"'",
    b",",
    b";",
    b"#",
    b"=",
    b"-",
    b".",
    b"0",
    b"9",
    b"e308",
    b"nan",
    b"18446744073709551616",
    b"\xe9",
    b"\xc3\xa9",
    b"\xef\xbb\xbf",
    b"\x1b[2J",
    b"<b>",
];

const ODD_NUMBERS: [&str; 12] = [
    "0",
    "1",
    "2",
    "-1",
    "0.0",
    "65536",
    "2147483647",
    "2147483648",
    "4294967296",
    "9223372036854775807",
    "1e-300",
    "1e300",
];

/// Bytes that take the place of a range of the seed.
type Edit = (Range<usize>, Vec<u8>);

/// Anywhere, a splinter, any byte, or another piece of the seed.
fn rough_edits(seed: &[u8]) -> impl Strategy<Value = Edit> + use<> {
    let whole = seed.to_vec();
    let own_piece = (0..seed.len(), 1..40_usize)
        .prop_map(move |(at, len)| whole[at..].iter().take(len).copied().collect());
    let new = prop_oneof![
        4 => select(&SPLINTERS[..]).prop_map(<[u8]>::to_vec),
        1 => vec(any::<u8>(), 1),
        1 => own_piece,
    ];
    let removed = prop_oneof![12 => 0..3_usize, 3 => 3..30_usize, 1 => Just(seed.len())];
    (0..=seed.len(), removed, new).prop_map(|(at, removed, new)| (at..at + removed, new))
}

/// For a whole word, an odd number or another word. That leaves the syntax sound, and so reaches
/// what is checked after it.
fn word_edits(seed: &[u8]) -> impl Strategy<Value = Edit> + use<> {
    let in_word = |byte: &u8| byte.is_ascii_alphanumeric() || b"._".contains(byte);
    let (mut places, mut words, mut at) = (Vec::new(), Vec::new(), 0);
    for word in seed.split(|byte| !in_word(byte)) {
        if !word.is_empty() {
            places.push(at..at + word.len());
            words.push(word.to_vec());
        }
        at += word.len() + 1;
    }
    let number = select(&ODD_NUMBERS[..]).prop_map(Vec::from);
    (select(places), prop_oneof![2 => number, 1 => select(words)])
}

fn damaged(seed: &[u8]) -> impl Strategy<Value = Vec<u8>> + use<> {
    let edit = prop_oneof![rough_edits(seed), word_edits(seed)].boxed();
    let seed = seed.to_vec();
    prop_oneof![vec(edit.clone(), 1), vec(edit, 2..4)].prop_map(move |mut edits| {
        let mut bytes = seed.clone();
        // The last first, so that the others' places stay as they are.
        edits.sort_by_key(|(place, _)| Reverse(place.start));
        for (Range { start, end }, new) in edits {
            bytes.splice(start..end.min(bytes.len()), new);
        }
        bytes
    })
}

/// Feeds `read` each of `seeds`, and then `cases` damaged copies of each. It asserts what must hold
/// and says whether it took its input. Damage that is always or never taken tries too little of it.
pub fn feed_damaged(seeds: &[impl AsRef<[u8]>], cases: u32, read: impl Fn(&[u8]) -> bool) {
    for seed in seeds.iter().map(AsRef::as_ref) {
        assert!(read(seed), "the seed is not valid: {}", seed.escape_ascii());
        let taken = Cell::new(0);
        let outcome = TestRunner::new(seeded(cases)).run(&damaged(seed), |bytes| {
            taken.set(taken.get() + u32::from(read(&bytes)));
            Ok(())
        });
        if let Err(TestError::Fail(why, bytes)) = &outcome {
            panic!("{why}, on: {}", bytes.escape_ascii());
        }
        outcome.unwrap();
        assert!(
            (cases / 50..cases - cases / 50).contains(&taken.get()),
            "{} of {cases} were taken",
            taken.get()
        );
    }
}

/// `feed_damaged` for a reader of files, whose every refusal must name the file and a line of it.
pub fn feed_damaged_files(
    seeds: &[impl AsRef<[u8]>],
    cases: u32,
    read: impl Fn(&Path) -> Result<(), Error>,
) {
    let file = tempfile::NamedTempFile::new().unwrap();
    feed_damaged(seeds, cases, |bytes| {
        std::fs::write(&file, bytes).unwrap();
        let Err(error) = read(file.path()) else {
            return true;
        };
        let lines = 1 + bytes.iter().filter(|byte| b"\r\n".contains(byte)).count();
        let message = error.to_string();
        let place = message.strip_prefix(&format!("{}:", file.path().display()));
        let line = place.and_then(|rest| rest.split(':').next()?.parse().ok());
        assert!(
            line.is_some_and(|line| (1..=lines).contains(&line)),
            "{message}"
        );
        false
    });
}

/// The GPU, or a note that the calling test was left out.
pub fn gpu() -> Option<Gpu> {
    let note = |cause: &_| {
        let thread = std::thread::current();
        let test = thread.name().unwrap_or("a test");
        // Straight to standard error, which the test harness does not capture.
        let _ = writeln!(std::io::stderr(), "left out: {test}: {cause}");
    };
    Gpu::open().inspect_err(note).ok()
}

/// The best instruction set here, and the older ones that it includes.
pub fn levels() -> Vec<Level> {
    let best = Level::new();
    let mut levels = vec![best, Level::baseline()];
    #[cfg(target_arch = "x86_64")]
    {
        levels.extend(best.as_avx2().map(Level::Avx2));
        levels.extend(best.as_sse4_2().map(Level::Sse4_2));
    }
    levels
}
