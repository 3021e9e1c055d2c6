use std::path::Path;

use proptest::collection::vec;
use proptest::prelude::*;

use super::cuda_dag::DagBuilder;
use super::dag::{Dag, ROW_BYTES, computed_row};
use super::dataset::Dataset;
use super::digest::hex;
use super::epoch::{Epoch, build_items};
use super::input::{KEYS, LAST_BLOCK, NonceQuery};
use super::item::ITEMS_PER_ROW;
use super::keccak::{f800, f800_side_by_side, k256, k512};
use super::pages::HugePages;
use super::program::{Program, Source};
use super::{cuda, rayon, seq, tuned};
use crate::problems::search::{JobFile, Search, Span, Tally};
use crate::support::error::Result;
use crate::support::random::Random;
use crate::testing::{gpu, seeded, small_card};

fn parse(text: &str) -> Result<NonceQuery> {
    NonceQuery::from_file(&JobFile::parse(Path::new("j"), text.into(), KEYS)?)
}

/// Returns random words to use as a light cache or a DAG. The algorithms work on any words.
fn noise(items: usize) -> HugePages {
    let (mut pages, mut random) = (HugePages::zeroed(items).unwrap(), Random::new(1));
    pages
        .items_mut()
        .as_flattened_mut()
        .fill_with(|| random.word() as u32);
    pages
}

/// Generates short ranges, many of which cross 2^32 or 2^64.
fn queries(longest: u64) -> impl Strategy<Value = NonceQuery> {
    let edge = prop_oneof![Just(0), Just(1 << 32), any::<u64>()];
    (
        any::<[u32; 8]>(),
        edge,
        0..longest,
        0..longest,
        any::<u64>(),
    )
        .prop_map(|(header, edge, before, len, target)| {
            let nonces = Span {
                first: edge.wrapping_sub(before),
                len,
            };
            NonceQuery {
                header,
                nonces,
                target,
            }
        })
}

fn reference(program: &Program, dag: &Dag, query: &NonceQuery) -> Tally {
    let search = Search::silent(query.nonces);
    search
        .on_one_thread(7, |span, hits| seq::search(program, dag, query, span, hits))
        .unwrap()
}

#[test]
fn keccak_gives_the_published_values() {
    let mut state = [0; 25];
    f800(&mut state);
    assert_eq!([state[0], state[24]], [0xe531_d45d, 0x11ef_e996]);
    assert_eq!(
        f800_side_by_side(&[state; 16])[9][..2],
        [0x75bf_2d0d, 0x9b61_0e89]
    );
    assert!(hex(&k256(&[0; 8])).starts_with("290decd9548b62a8d60345a988386fc8"));
    assert_eq!(k512(&[])[0].swap_bytes(), 0x0eab_42de);
}

#[test]
fn epochs_have_the_published_sizes() {
    let sizes = |epoch: Epoch| (epoch.light_items() * 64, epoch.rows());
    assert_eq!(
        sizes(Epoch::of_block(29_999)),
        (16_776_896, 1_073_739_904 / 256)
    );
    assert_eq!(
        sizes(Epoch::of_block(30_000)),
        (16_907_456, 1_082_130_304 / 256)
    );
    let last_rows = u64::from(Epoch::of_block(LAST_BLOCK).rows());
    assert!(last_rows * ITEMS_PER_ROW as u64 <= u32::MAX.into());
}

#[test]
fn period_600_has_the_published_register_orders() {
    let steps = Program::for_block(6009).steps;
    let destinations: Vec<usize> = steps.iter().map(|step| step.destination).collect();
    assert_eq!(destinations[..6], [0x00, 0x04, 0x1b, 0x1a, 0x0d, 0x0f]);
    assert_eq!(destinations[29..], [0, 0x17, 0x15, 0x14]);
    let table_indices = steps.iter().filter_map(|step| match step.source {
        Source::Table(index) => Some(index),
        _ => None,
    });
    assert_eq!(
        Vec::from_iter(table_indices),
        [26, 30, 1, 19, 11, 21, 15, 18, 3, 17, 31]
    );
}

#[test]
fn a_built_dag_holds_the_rows_that_are_computed_one_by_one() {
    let (light_cache, mut built) = (noise(1009), HugePages::zeroed(77 * ITEMS_PER_ROW).unwrap());
    build_items(light_cache.items(), 0, built.items_mut());
    let (stored, light) = (Dag::stored(built), Dag::light(light_cache, 77));
    assert_eq!(stored.table, light.table);
    assert!((0..77).all(|index| stored.row(index) == light.row(index)));
}

#[test]
fn cuda_builds_the_same_rows() {
    let Some(gpu) = gpu() else { return };
    let light_cache = noise(1009);
    let builder = DagBuilder::load(&gpu, &light_cache).unwrap();
    for (first, rows) in [
        (0, 1),
        (5, 77),
        (Epoch::of_block(LAST_BLOCK).rows() - 33, 33),
    ] {
        let mut bytes = vec![0; rows as usize * ROW_BYTES];
        builder.download(first, &mut bytes).unwrap();
        let words =
            (first..first + rows).flat_map(|index| computed_row(light_cache.items(), index));
        assert!(
            bytes == Vec::from_iter(words.flat_map(u32::to_le_bytes)),
            "from row {first}"
        );
    }
}

#[test]
fn cuda_finds_the_same_hits() {
    let Some(gpu) = gpu() else { return };
    proptest!(seeded(12), |(block in 0..=LAST_BLOCK, rows in 64..500_u32, queries in vec(queries(300), 8))| {
        let program = Program::for_block(block);
        let mut items = HugePages::zeroed(rows as usize * ITEMS_PER_ROW).unwrap();
        let light_cache = noise(1009);
        build_items(light_cache.items(), 0, items.items_mut());
        let (dag, dataset) = (Dag::stored(items), Dataset::Light { light_cache, rows });
        let mut searcher = cuda::Searcher::load(&gpu, &program, &dataset).unwrap();
        for query in queries {
            let found = searcher.search(&query, Search::silent(query.nonces)).unwrap();
            prop_assert_eq!(found, reference(&program, &dag, &query));
        }
    });
}

#[test]
fn a_small_card_finds_the_same_hits_or_refuses_the_dataset() {
    let Some(mut gpu) = gpu() else { return };
    gpu.limits = small_card();
    let (program, rows) = (Program::for_block(70), 2500);
    let mut items = HugePages::zeroed(rows as usize * ITEMS_PER_ROW).unwrap();
    let light_cache = noise(1009);
    build_items(light_cache.items(), 0, items.items_mut());
    let (dag, dataset) = (Dag::stored(items), Dataset::Light { light_cache, rows });
    proptest!(seeded(4), |(query in queries(60_000))| {
        let mut searcher = cuda::Searcher::load(&gpu, &program, &dataset).unwrap();
        let found = searcher.search(&query, Search::silent(query.nonces)).unwrap();
        let expected = rayon::search(&program, &dag, &query, Search::silent(query.nonces));
        prop_assert_eq!(found, expected.unwrap());
    });
    gpu.limits.memory = rows as usize * ROW_BYTES - 1;
    let refusal = cuda::Searcher::load(&gpu, &program, &dataset)
        .err()
        .unwrap();
    assert!(refusal.to_string().contains("for the dataset"), "{refusal}");
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn the_cpu_variants_agree(block in 0..=LAST_BLOCK, rows in 64..500_usize, mut query in queries(90)) {
        let (program, dag) = (Program::for_block(block), Dag::stored(noise(rows * ITEMS_PER_ROW)));
        let score = |nonce| seq::score(&seq::hash(&program, &dag, &query.header, nonce).last);
        let first = query.nonces.first;
        let expected = std::array::from_fn(|offset| score(first.wrapping_add(offset as u64)));
        prop_assert_eq!(tuned::scores(&program, &dag, &query.header, first), expected);

        // A score that equals the target is no hit.
        query.target = expected[0];
        let found = rayon::search(&program, &dag, &query, Search::silent(query.nonces)).unwrap();
        prop_assert_eq!(found, reference(&program, &dag, &query));
        prop_assert_ne!(found.first, Some(first));
    }

    #[test]
    fn a_written_job_reads_back(query in queries(u64::MAX)) {
        prop_assert_eq!(parse(&query.to_string()).unwrap(), query);
        let retyped = query.to_string().replace("header ", "header\t0x").to_uppercase();
        prop_assert_eq!(parse(&retyped).unwrap(), query);
    }

    #[test]
    fn a_damaged_job_is_read_or_refused_with_a_line(
        query in queries(u64::MAX),
        damage in vec((any::<prop::sample::Index>(), "[0-9a-g \n#x+-]{0,3}|\\PC"), 1..4),
    ) {
        let mut letters: Vec<String> = query.to_string().chars().map(String::from).collect();
        for (at, replacement) in damage {
            *at.get_mut(&mut letters) = replacement;
        }
        match parse(&letters.concat()) {
            Ok(read) => prop_assert_eq!(parse(&read.to_string()).unwrap(), read),
            Err(error) => prop_assert!(error.to_string().split(':').nth(1).unwrap().parse::<u8>().is_ok()),
        }
    }
}
