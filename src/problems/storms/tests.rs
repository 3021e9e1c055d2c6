use std::path::Path;
use std::sync::Arc;

use proptest::collection::vec;
use proptest::prelude::*;

use super::answer::{self, result_line};
use super::input::{self, Particle, Scenario};
use super::{cuda, generate, rayon, seq, tuned};
use crate::problems::{Rule, Tolerance};
use crate::testing::{gpu, seeded, small_card};

fn scenario(size: usize, storms: &[impl AsRef<[(i32, i32)]>]) -> Scenario {
    let particle = |&(position, energy)| Particle { position, energy };
    let storms = storms
        .iter()
        .map(|storm| Arc::new(storm.as_ref().iter().map(particle).collect()));
    Scenario {
        size,
        storms: storms.collect(),
    }
}

/// Generates layers of one or many tiles, with one or several passes, with and without the table.
fn scenarios() -> impl Strategy<Value = Scenario> {
    let size = prop_oneof![1..40_i32, 1..7000_i32];
    let shape = prop_oneof![4 => Just((4, 300)), 4 => Just((80, 5)), 1 => Just((3, 2500))];
    (size, shape, any::<bool>()).prop_flat_map(|(size, (storms, particles), wild)| {
        let odds = if wild { 8 } else { 4000 };
        let position = prop_oneof![odds => 0..size, 2 => -2 * size..3 * size, 1 => any::<i32>()];
        let energy = prop_oneof![odds => -100..1000, 1 => Just(0), 1 => any::<i32>()];
        let storms = vec(vec((position, energy), 0..particles), 1..storms);
        storms.prop_map(move |storms| scenario(size as usize, &storms))
    })
}

fn parse(bytes: &[u8]) -> Result<input::Parsed, String> {
    input::parse(Path::new("s"), bytes).map_err(|error| error.to_string())
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn the_cpu_variants_agree_bit_for_bit(scenario in scenarios()) {
        let expected = seq::peaks(&scenario).unwrap();
        prop_assert_eq!(&tuned::peaks(&scenario).unwrap(), &expected);
        prop_assert_eq!(&rayon::peaks(&scenario).unwrap(), &expected);
        let key = answer::key(&scenario, Tolerance { relative: 1e-3, absolute: 0.0 }).unwrap();
        let texts: Vec<String> = key.tokens.into_iter().map(|token| token.text).collect();
        prop_assert_eq!(texts.join(" "), result_line(&expected));
    }

    #[test]
    fn any_spacing_reads_alike(
        pairs in vec(any::<(i32, i32)>(), 0..4000),
        gaps in vec("( |\t|\r\n|\n|\r){1,3}", 1..7),
    ) {
        let numbers = pairs.iter().flat_map(|&(position, energy)| [position, energy]);
        let mut text = format!("\u{feff}{}", pairs.len());
        for (number, gap) in numbers.zip(gaps.iter().cycle()) {
            text += &format!("{gap}{number}");
        }
        let parsed = parse(text.as_bytes()).unwrap();
        prop_assert_eq!(&parsed.storm, &scenario(1, &[pairs]).storms[0]);
        prop_assert_eq!(parsed.surplus_line, None);
    }

    #[test]
    fn a_damaged_file_is_read_or_refused_with_a_line(damage in vec((0..20_usize, any::<u8>()), 1..4)) {
        let mut bytes = b"3\n1 20\n-3 40\n50 600\n".to_vec();
        for (at, byte) in damage {
            bytes[at] = byte;
        }
        match parse(&bytes) {
            Ok(parsed) => prop_assert!(parsed.storm.len() <= 4),
            Err(message) => prop_assert!(message.split(':').nth(1).unwrap().parse::<u8>().is_ok()),
        }
    }
}

#[test]
fn cuda_agrees_bit_for_bit() {
    let Some(gpu) = gpu() else { return };
    let simulator = cuda::Simulator::load(&gpu).unwrap();
    proptest!(seeded(300), |(scenario in scenarios())| {
        prop_assert_eq!(simulator.peaks(&scenario).unwrap(), seq::peaks(&scenario).unwrap());
    });
    // These sizes cover every number of cells per thread, several passes, and distances past 2^24.
    let mut random = crate::support::random::Random::new(1);
    for size in (1..=40)
        .map(|step| step * 7_919)
        .chain([20_000_003, input::MAX_SIZE])
    {
        let mut particle = || {
            (
                random.below(size as u64) as i32,
                random.within(1..=1 << 30) as i32,
            )
        };
        let storm_count = if size == input::MAX_SIZE { 2 } else { 35 };
        let storms = Vec::from_iter((0..storm_count).map(|_| [particle(), particle()]));
        let scenario = scenario(size, &storms);
        assert_eq!(
            simulator.peaks(&scenario).unwrap(),
            rayon::peaks(&scenario).unwrap(),
            "{size}"
        );
    }
}

#[test]
fn cuda_agrees_with_and_without_its_table_and_on_a_small_card() {
    let Some(mut gpu) = gpu() else { return };
    let mut random = crate::support::random::Random::new(2);
    let scenarios = [300, 11_000, 30_000, 50_000, 700_001].map(|size| {
        // The particles of the later storms may lie outside the layer, and so outside the table.
        let storms = Vec::from_iter((0..34).map(|storm| {
            let positions = -(storm / 30 * size)..=size - 1;
            let count = match (storm % 11, size) {
                (0, 300) => 140_000,
                (0, _) => 1500,
                _ => 3,
            };
            let mut particle = || {
                (
                    random.within(positions.clone()) as i32,
                    random.word() as i32 >> 4,
                )
            };
            Vec::from_iter((0..count).map(|_| particle()))
        }));
        let scenario = scenario(size as usize, &storms);
        (rayon::peaks(&scenario).unwrap(), scenario)
    });
    for limits in [gpu.limits, small_card()] {
        gpu.limits = limits;
        let simulator = cuda::Simulator::load(&gpu).unwrap();
        for (expected, scenario) in &scenarios {
            assert_eq!(
                &simulator.peaks(scenario).unwrap(),
                expected,
                "{}",
                scenario.size
            );
        }
    }
    let huge = scenario(input::MAX_SIZE, &[[(1, 1)]; 33]);
    let refusal = cuda::Simulator::load(&gpu)
        .unwrap()
        .peaks(&huge)
        .unwrap_err()
        .to_string();
    assert!(refusal.contains("for two copies of the layer"), "{refusal}");
}

#[test]
fn the_lowest_position_wins_a_tie_and_its_rivals_pass() {
    let twins = scenario(41, &[[(10, 8), (30, 8)]]);
    let key = answer::key(&twins, Tolerance::default()).unwrap();
    assert_eq!(key.tokens[0].text, "10");
    assert_eq!(
        key.tokens[0].rule,
        Rule::Integer {
            alternatives: vec![30]
        }
    );

    let key = answer::key(
        &twins,
        Tolerance {
            relative: 0.1,
            absolute: 0.0,
        },
    )
    .unwrap();
    assert_eq!(
        key.tokens[0].rule,
        Rule::Integer {
            alternatives: vec![9, 11, 29, 30, 31]
        }
    );
}

#[test]
fn a_peak_that_is_only_rounding_noise_is_not_well_conditioned() {
    let noise = scenario(30_000, &[[(-3_000_000, 1000), (3_030_000, 900)]]);
    assert_eq!(result_line(&seq::peaks(&noise).unwrap()), "5 0.036480");
    assert!(!generate::is_well_conditioned(&noise).unwrap());
    assert!(generate::is_well_conditioned(&scenario(30_000, &[[(5, 1000)]])).unwrap());
}

#[test]
fn errors_name_the_line_and_the_cause() {
    for (text, message) in [
        (&b" \n"[..], "s:1: the file is empty"),
        (
            b"2\r\n1 2\r\n\r\n",
            "s:2: too few pairs: the count is 2, but the file ends after 1",
        ),
        (
            b"2\r1 2\r3",
            "s:3: too few pairs: pair 2 of 2 has no energy",
        ),
        (b"1\n\n1 2.5", "s:3: the energy `2.5` is not an integer"),
        (
            b"4\n1 2\r\n3 4\n5 6x\n7 8                                ",
            "s:4: the energy `6x` is not an integer",
        ),
        (
            b"3\n1 2\n3 4\n\n                                ",
            "s:3: too few pairs: the count is 3, but the file ends after 2",
        ),
        (b"1\n- 2", "s:2: the position `-` is not an integer"),
        (
            b"1\n2147483648 1",
            "s:2: the position `2147483648` does not fit in 32 bits",
        ),
        (
            b"1\n1 -2147483649",
            "s:2: the energy `-2147483649` does not fit in 32 bits",
        ),
        (
            b"1\n1 18446744073709551617",
            "s:2: the energy `18446744073709551617` does not fit",
        ),
        (
            b"-1",
            "s:1: the particle count -1 is not from 0 to 100000000",
        ),
        (
            b"100000001 1 1",
            "s:1: the particle count 100000001 is not from 0",
        ),
        (b"100000000 1 1", "s:1: too few pairs"),
        (b"\xFF\xFE1\0", "s:1: the file is UTF-16"),
    ] {
        let found = parse(text).unwrap_err();
        assert!(found.starts_with(message), "{found}");
    }
}

#[test]
fn pairs_beyond_the_count_are_noted() {
    let parsed = parse(b"1\n+1 -2147483648\n\n3 4\n").unwrap();
    assert_eq!(parsed.storm, scenario(1, &[[(1, i32::MIN)]]).storms[0]);
    assert_eq!(parsed.surplus_line, Some(4));
}
