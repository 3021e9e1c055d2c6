use std::path::Path;

use proptest::collection::vec;
use proptest::prelude::*;

use super::input::{Bounds, Champion, KEYS, Ranges};
use super::plan::Plan;
use super::rules::{Kind, TEAM};
use super::seq::Fight;
use super::{cuda, rayon, seq, tuned};
use crate::problems::search::{JobFile, Search, Tally};
use crate::support::error::Result;
use crate::testing::{gpu, levels, seeded, small_card};

const KINDS: [Kind; 4] = [Kind::Warcaster, Kind::Apothecary, Kind::Kymer, Kind::Other];

fn parse(text: &str) -> Result<Ranges> {
    Ranges::from_file(&JobFile::parse(Path::new("r"), text.into(), KEYS)?)
}

fn bounds(min: u32, extra: u32, limit: u32) -> Bounds {
    let max = limit.min(min + extra);
    Bounds { min, max }
}

/// Generates any team, with speeds at which ties, wins and late forks are all common.
fn short_fights() -> impl Strategy<Value = Ranges> {
    let bands = prop_oneof![
        4 => Just((100..200_u32, 200..260_u32)),
        2 => Just((20..200, 1..1001)),
        1 => Just((900..1001, 990..1001)),
        1 => Just((10..14, 10..30)),
    ];
    let ranges = bands.prop_flat_map(|(boss_speeds, speeds)| {
        let kind = prop_oneof![1 => Just(Kind::Warcaster), 3 => prop::sample::select(&KINDS)];
        let more_speeds = prop_oneof![3 => Just(0), 2 => 0..4_u32];
        let delay = prop_oneof![9 => 0..3_u32, 1 => 0..101_u32];
        let more_delays = prop_oneof![5 => Just(0), 6 => 0..4_u32, 1 => 0..35_u32];
        let champion = (kind, speeds, more_speeds, delay, more_delays).prop_map(
            |(kind, speed, more_speeds, delay, more_delays)| Champion {
                kind,
                speeds: bounds(speed, more_speeds, 1000),
                delays: bounds(delay, more_delays, 100),
            },
        );
        let turns = prop_oneof![4 => 4..6_u32, 1 => 1..40_u32];
        (boss_speeds, turns, prop::array::uniform5(champion))
    });
    ranges
        .prop_map(|(boss_speed, turns, team)| Ranges {
            boss_speed,
            turns,
            team,
        })
        .prop_filter("too long for seq", |ranges| ranges.span().len <= 4000)
}

/// Generates fast teams with many shields, which often survive long enough to fall into a cycle.
fn long_fights() -> impl Strategy<Value = Ranges> {
    let extra = || prop::sample::select(&KINDS);
    let kinds = (extra(), extra(), extra())
        .prop_map(|(a, b, c)| [Kind::Warcaster, Kind::Kymer, a, b, c])
        .prop_shuffle();
    let choices = prop::array::uniform5((200..450_u32, 0..3_u32, 0..12_u32, 0..3_u32));
    (100..260_u32, 8..120_u32, kinds, choices).prop_map(|(boss_speed, turns, kinds, choices)| {
        let team = std::array::from_fn(|place| {
            let (speed, more_speeds, delay, more_delays) = choices[place];
            let is_late = delay >= 10;
            Champion {
                kind: kinds[place],
                speeds: bounds(speed, more_speeds, 1000),
                delays: bounds(
                    if is_late { speed % 40 } else { delay % 3 },
                    more_delays,
                    100,
                ),
            }
        });
        Ranges {
            boss_speed,
            turns,
            team,
        }
    })
}

fn any_ranges() -> impl Strategy<Value = Ranges> {
    prop_oneof![short_fights(), long_fights()]
}

fn winners(ranges: &Ranges, run: impl FnOnce(Search) -> Result<Tally>) -> Vec<u64> {
    let mut winners = Vec::new();
    let search = Search::silent(ranges.span()).with_listener(|hits| {
        winners.extend_from_slice(hits);
        Ok(())
    });
    assert_eq!(run(search).unwrap().count, winners.len() as u64);
    winners.sort_unstable();
    winners
}

fn reference(ranges: &Ranges) -> Vec<u64> {
    winners(ranges, |search| {
        search.on_one_thread(1000, |span, hits| seq::search(ranges, span, hits))
    })
}

#[test]
fn the_cpu_variants_find_the_same_winners() {
    let partly_won = std::cell::Cell::new(0);
    proptest!(seeded(4000), |(ranges in any_ranges(), in_order: bool)| {
        let (expected, plan) = (reference(&ranges), Plan::new(&ranges, in_order));
        for level in levels() {
            // An odd number of bundles at a time leaves vectors partly full.
            let found = winners(&ranges, |search| {
                search.on_one_thread(37 * plan.bundle_len, |span, hits| tuned::search_at(level, &plan, span, hits))
            });
            prop_assert_eq!(&found, &expected);
        }
        prop_assert_eq!(&winners(&ranges, |search| rayon::search(&plan, search)), &expected);
        let partly = (1..ranges.span().len).contains(&(expected.len() as u64));
        partly_won.set(partly_won.get() + u32::from(partly));
    });
    assert!(
        partly_won.get() > 400,
        "only {partly_won:?} cases tell winners from losers"
    );
}

#[test]
fn cuda_finds_the_same_winners() {
    let Some(gpu) = gpu() else { return };
    let searcher = std::cell::RefCell::new(cuda::Searcher::load(&gpu).unwrap());
    proptest!(seeded(4000), |(ranges in any_ranges())| {
        let mut searcher = searcher.borrow_mut();
        let (in_order, shared) = (Plan::new(&ranges, true), Plan::new(&ranges, false));
        let listed = winners(&ranges, |search| searcher.search(&in_order, search));
        prop_assert_eq!(&listed, &reference(&ranges));
        let tally = Tally {
            count: listed.len() as u64,
            first: listed.first().copied(),
            sum: listed.iter().sum(),
        };
        prop_assert_eq!(searcher.search(&shared, Search::silent(ranges.span())).unwrap(), tally);
    });
}

#[test]
fn cuda_finds_the_same_in_short_launches() {
    let Some(mut gpu) = gpu() else { return };
    gpu.limits = small_card();
    let ranges = parse(
        "boss 190\nturns 50\nwarcaster 280 340 0 2\napothecary 270 310 0 1\nkymer 280 300 1 2\n\
         other 270 270 0 0\nother 200 200 0 0\n",
    )
    .unwrap();
    let plan = Plan::new(&ranges, false);
    let expected = rayon::search(&plan, Search::silent(ranges.span())).unwrap();
    let found = cuda::Searcher::load(&gpu)
        .unwrap()
        .search(&plan, Search::silent(ranges.span()));
    assert!(expected.count > 0);
    assert_eq!(found.unwrap(), expected);
}

/// `tuned` relies on this bound to keep meters in 16 bits.
#[test]
fn no_team_drives_a_meter_past_10653() {
    let mut record = 0;
    for number in 0..KINDS.len().pow(TEAM as u32) {
        let team = std::array::from_fn(|place| Champion {
            kind: KINDS[number >> (2 * place) & 3],
            speeds: bounds(1000, 0, 1000),
            delays: bounds(0, 0, 0),
        });
        let ranges = Ranges {
            boss_speed: 1000,
            turns: 100,
            team,
        };
        let mut fight = Fight::new(&ranges, ranges.variation(0));
        for _ in 0..300 {
            fight.tick();
            let meters = fight.team.iter().map(|fighter| fighter.meter + 1300);
            record = meters.fold(record, u32::max);
        }
    }
    assert!((7000..=10_653).contains(&record), "{record}");
}

#[test]
fn an_index_is_read_in_mixed_radix_past_32_bits() {
    let ranges = parse(&format!(
        "boss 1\nturns 1\n{}",
        "other 1 1000 0 4\n".repeat(TEAM)
    ))
    .unwrap();
    assert_eq!(ranges.span().len, 5000_u64.pow(5));
    let shown = |index| ranges.variation(index).to_string();
    assert_eq!(shown(1001), "C1=2:1 C2=1:0 C3=1:0 C4=1:0 C5=1:0");
    assert_eq!(
        shown(5000_u64.pow(4) * 4999 + 5000),
        "C1=1:0 C2=2:0 C3=1:0 C4=1:0 C5=1000:4"
    );
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn written_ranges_read_back(ranges in any_ranges()) {
        prop_assert_eq!(parse(&ranges.to_string().to_uppercase()).unwrap(), ranges);
    }

    #[test]
    fn a_damaged_file_is_read_or_refused_with_a_line(
        ranges in any_ranges(),
        damage in vec((any::<prop::sample::Index>(), "[0-9 \n#x-]{0,12}|\\PC"), 1..4),
    ) {
        let mut letters: Vec<String> = ranges.to_string().chars().map(String::from).collect();
        for (at, replacement) in damage {
            *at.get_mut(&mut letters) = replacement;
        }
        match parse(&letters.concat()) {
            Ok(read) => prop_assert_eq!(read.span().len % Plan::new(&read, false).bundle_len, 0),
            Err(error) => prop_assert!(error.to_string().split(':').nth(1).unwrap().parse::<u8>().is_ok()),
        }
    }
}
