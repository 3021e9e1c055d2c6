use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::path::Path;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::TestRunner;
use tempfile::NamedTempFile;

use super::answer::{self, Answer};
use super::generate::GenOptions;
use super::hasher::{Hasher, TASK};
use super::input::{self, Aut};
use super::lts::Lts;
use super::refinement::Refinement;
use super::signature::Signatures;
use super::switch::PartialRefinement;
use super::{cuda, cuda_input, on_gpu, output, rayon, rounds, seq, tuned};
use crate::problems::built_in;
use crate::testing::{gpu, seeded};

/// These masks leave a hash all its values, four values, and one value.
const HASH_MASKS: [u64; 3] = [u64::MAX, 0x8000_0000_0000_0001, 0];

type Transition = (u32, u32, u32);

fn parse(text: impl AsRef<[u8]>, piece_bytes: usize) -> Result<Aut, String> {
    input::parse(Path::new("f"), text.as_ref(), piece_bytes).map_err(|error| error.to_string())
}

fn text_of(states: u32, transitions: &[Transition]) -> String {
    let mut text = format!("des (0, {}, {states})\n", transitions.len());
    for (source, label, target) in transitions {
        writeln!(text, "({source}, \"a{label}\", {target})").unwrap();
    }
    text
}

fn lts_of(text: &str) -> Lts {
    Lts::new(parse(text, 4096).unwrap())
}

fn generated(flags: &str, seed: u64) -> Lts {
    let words: Vec<String> = flags.split(' ').map(String::from).collect();
    built_in::parse::<GenOptions>(&words)
        .unwrap()
        .build(seed)
        .unwrap()
}

fn smallest(mut refinement: Refinement) -> Vec<u32> {
    refinement.normalise();
    refinement.class
}

fn answer_of(lts: &Lts, refinement: Refinement) -> Answer {
    Answer::of(lts.sparse.as_ref(), &smallest(refinement))
}

/// Generates arbitrary files, sparse or dense, with transitions in any order. They have few labels,
/// so that many states are equivalent.
fn arbitrary_texts() -> impl Strategy<Value = String> {
    (1..40u32, 1..4u32, prop_oneof![4 => 1..4u32, 1 => Just(20)]).prop_flat_map(
        |(states, labels, degree)| {
            let transitions = vec(
                (0..states, 0..labels, 0..states),
                0..=(states * degree) as usize,
            );
            transitions.prop_map(move |transitions| text_of(states, &transitions))
        },
    )
}

/// Generates a long chain with a few more transitions. Its paths fork, and what they assume is
/// sometimes wrong.
fn tangled_chains() -> impl Strategy<Value = Lts> {
    (30..90u32).prop_flat_map(|states| {
        vec((0..states, 0..2u32, 0..states), 0..5).prop_map(move |mut transitions| {
            transitions.extend((1..states).map(|state| (state - 1, 0, state)));
            lts_of(&text_of(states, &transitions))
        })
    })
}

/// Builds a deep system in which `fork` and its `twin` lead to two arms of different lengths. The
/// paths wrongly assume that the arms are equivalent, and with `ends_differ` they notice it.
fn misleading_forks(ends_differ: bool) -> Lts {
    let (fork, twin, arm) = (0, 1, 60);
    let mut transitions = vec![
        (fork, 0, 2),
        (fork, 0, 2 + arm),
        (twin, 0, 2 + arm),
        (twin, 0, 2),
    ];
    let mut add_chain = |first: u32, len: u32, label| {
        transitions.extend((first..first + len - 1).map(|state| (state, label, state + 1)));
    };
    add_chain(2, arm, u32::from(!ends_differ));
    add_chain(2 + arm, arm - 1, u32::from(!ends_differ));
    add_chain(2 + 2 * arm, 600, 0);
    if !ends_differ {
        // The paths leave the arms at once, so they do not see that one arm is shorter.
        transitions.extend((2..2 + 2 * arm).map(|state| (state, 0, 2 + 2 * arm)));
    }
    lts_of(&text_of(2 + 2 * arm + 600, &transitions))
}

/// Generates shallow and deep systems with large classes, whose states have few or many
/// transitions.
fn systems() -> impl Strategy<Value = Lts> {
    let flags = prop_oneof![
        (1..300u32, 0..4u32)
            .prop_map(|(n, degree)| format!("random {n} --degree {degree} --labels 1")),
        (1..40u32).prop_map(|n| format!("random {n} --degree 90 --labels 9")),
        (1..40u32, 5..150u32)
            .prop_map(|(n, degree)| format!("random {n} --degree {degree} --labels 9")),
        (1..150u32).prop_map(|n| format!("chain {n} --copies 3")),
        (0..9u32).prop_map(|k| format!("fibonacci {k} --copies 3")),
        (2..170u32).prop_map(|n| format!("fan-out {n} --copies 2")),
        (2..40u32, 0..4u32)
            .prop_map(|(n, k)| format!("product fan-out:{n} fibonacci:{k} --copies 2")),
    ];
    prop_oneof![
        arbitrary_texts().prop_map(|text| lts_of(&text)),
        tangled_chains(),
        (flags, any::<u64>()).prop_map(|(flags, seed)| generated(&flags, seed)),
    ]
}

/// Follows the definition: finds the largest relation in which each state can match the other's
/// steps.
fn by_definition(lts: &Lts) -> Vec<u32> {
    let states = 0..lts.states();
    let mut related = vec![vec![true; lts.states()]; lts.states()];
    loop {
        let follows = |s, t| {
            lts.steps(s).all(|(a, u)| {
                lts.steps(t)
                    .any(|(b, v)| a == b && related[u as usize][v as usize])
            })
        };
        let row = |s| {
            states
                .clone()
                .map(|t| follows(s, t) && follows(t, s))
                .collect()
        };
        let next: Vec<Vec<bool>> = states.clone().map(row).collect();
        if next == related {
            return related
                .iter()
                .map(|row| row.iter().position(|&is| is).unwrap() as u32)
                .collect();
        }
        related = next;
    }
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn seq_follows_the_definition(text in arbitrary_texts()) {
        let lts = lts_of(&text);
        prop_assert_eq!(smallest(seq::refine(&lts)), by_definition(&lts));
    }

    #[test]
    fn rounds_agree_with_seq_however_weak_the_hash(lts in systems()) {
        let expected = smallest(seq::refine(&lts));
        for mask in HASH_MASKS {
            prop_assert_eq!(&smallest(rounds::refine(&lts, mask).finish(&lts)), &expected);
        }
    }

    #[test]
    fn splitters_alone_agree_with_seq(lts in systems()) {
        let nothing_done = PartialRefinement { class: vec![0; lts.states()], rounds: 0, is_stable: false, assumptions: Vec::new() };
        prop_assert_eq!(smallest(nothing_done.finish(&lts)), smallest(seq::refine(&lts)));
    }

    #[test]
    fn signatures_compare_as_sets(lts in systems(), classes in 1..4u32) {
        let class: Vec<u32> = (0..lts.states() as u32).map(|state| state % classes).collect();
        let mut signatures = Signatures::new(&lts, &class);
        let (hasher, mut hashes) = (Hasher::new(&lts), vec![0; lts.states()]);
        for (task, hashes) in hashes.chunks_mut(TASK).enumerate() {
            hasher.update(task, &class, None, hashes);
        }
        let ends = || (0..lts.states().min(12)).chain(lts.states().saturating_sub(8)..lts.states());
        for a in ends() {
            for b in ends() {
                let expected = seq::signature(&lts, &class, a) == seq::signature(&lts, &class, b);
                prop_assert_eq!(signatures.are_equal(a, b), expected);
                prop_assert_eq!(hashes[a] == hashes[b], expected);
            }
        }
    }

    #[test]
    fn a_quotient_reduces_to_itself(lts in systems()) {
        let reduce = |lts: &Lts| output::quotient(lts, &output::number_classes(&smallest(rayon::refine(lts))));
        let once = reduce(&lts);
        prop_assert_eq!(once.states(), answer_of(&lts, seq::refine(&lts)).classes);
        let twice = reduce(&once);
        prop_assert_eq!(
            (once.initial, once.offsets, once.labels, once.targets),
            (twice.initial, twice.offsets, twice.labels, twice.targets)
        );
    }

    #[test]
    fn the_check_rejects_any_two_classes_merged(lts in systems(), pick: prop::sample::Index) {
        let right = smallest(seq::refine(&lts));
        prop_assert_eq!(answer::first_unstable_state(&lts, &right), None);
        let victim = *pick.get(&right);
        let merged: Vec<u32> = right.iter().map(|&class| if class == victim { 0 } else { class }).collect();
        prop_assert_eq!(answer::first_unstable_state(&lts, &merged).is_some(), victim != 0);
    }

    #[test]
    fn leaving_out_unused_states_changes_no_answer(transitions in vec((0..40u32, 0..2u32, 0..40u32), 0..18)) {
        let text = text_of(60, &transitions);
        let (sparse, full) = (lts_of(&text), Lts::with_every_state(parse(&text, 4096).unwrap()));
        prop_assert!(sparse.states() < full.states());
        prop_assert_eq!(answer_of(&sparse, rayon::refine(&sparse)), answer_of(&full, seq::refine(&full)));
    }

    #[test]
    fn every_spelling_reads_alike(
        (text, lines) in spellings(i32::MAX as u32),
        piece_bytes in 1..400usize,
    ) {
        let aut = parse(text.trim_end(), piece_bytes).unwrap();
        let found = (0..aut.sources.len()).map(|i| (aut.sources[i], aut.label_names.name(aut.labels[i]), aut.targets[i]));
        let written = lines.iter().map(|(source, label, target)| (*source, label.as_bytes(), *target));
        prop_assert_eq!(Vec::from_iter(found), Vec::from_iter(written));
        let labels = BTreeSet::from_iter(lines.iter().map(|line| &line.1));
        prop_assert_eq!(aut.label_names.len(), labels.len());
    }

    #[test]
    fn damaged_files_are_read_or_refused_alike_in_any_pieces(
        bytes in damaged_texts(),
        piece_bytes in 1..200usize,
    ) {
        let solve = |piece_bytes| parse(&bytes, piece_bytes).map(Lts::new).map(|lts| answer_of(&lts, rayon::refine(&lts)));
        let outcome = solve(piece_bytes);
        prop_assert_eq!(outcome.as_ref().ok().copied(), solve(1 << 20).ok());
        prop_assert!(outcome.err().is_none_or(|message| message.starts_with("f:")));
    }
}

/// Generates a file in any spelling, and the transitions that it holds.
fn spellings(states: u32) -> impl Strategy<Value = (String, Vec<(u32, String, u32)>)> {
    // The numbers have any number of digits.
    let state = || (0..states, 0..=states.ilog2()).prop_map(|(number, shift)| number >> shift);
    let line = (state(), "[a-c0-9,() é]{0,24}|x{70}|a|b", state());
    vec((line, any::<[u8; 8]>()), 0..60).prop_map(move |lines| {
        let mut text = format!("\u{feff}\nDES(0,{} , {states})  \r\n", lines.len());
        for ((source, label, target), style) in &lines {
            let [a, b, c, d, e, f, quoting, ending] = style.map(usize::from);
            let [a, b, c, d, e, f] =
                [a, b, c, d, e, f].map(|pick| ["", "", "", "", "", " ", " ", "\t "][pick % 8]);
            let quote = if quoting % 2 == 0 && label.trim() == label {
                ""
            } else {
                "\""
            };
            let ending = ["\n", "\n", "\r\n", " \n\n"][ending % 4];
            write!(
                text,
                "{a}({b}{source}{c},{d}{quote}{label}{quote}{e},{f}{target}){ending}"
            )
            .unwrap();
        }
        (text, lines.into_iter().map(|(line, _)| line).collect())
    })
}

fn damaged_texts() -> impl Strategy<Value = Vec<u8>> {
    let byte = prop_oneof![any::<u8>(), prop::sample::select(&b"\r\n(),\" 09/"[..])];
    let damage = vec((any::<Index>(), byte), 1..4);
    let cut = prop::option::weighted(0.2, any::<Index>());
    (arbitrary_texts(), damage, cut).prop_map(|(text, damage, cut)| {
        let mut bytes = text.into_bytes();
        for (place, byte) in damage {
            *place.get_mut(&mut bytes) = byte;
        }
        bytes.truncate(cut.map_or(bytes.len(), |cut| cut.index(bytes.len())));
        bytes
    })
}

/// These systems are large enough to be split among threads at every stage.
const LARGE: [(&str, usize); 4] = [
    ("random 150000 --classes 4321", 4321),
    ("product random:900 fibonacci:8", 90 * 89),
    ("fibonacci 20 --copies 3", 28_657),
    ("fan-out 40000 --copies 2", 39_999),
];

#[test]
fn large_systems_have_their_planted_classes_on_any_number_of_threads() {
    let pool = ::rayon::ThreadPoolBuilder::new()
        .num_threads(5)
        .build()
        .unwrap();
    for (flags, classes) in LARGE {
        let lts = generated(flags, 7);
        let alone = tuned::on_one_thread(|| Ok(smallest(tuned::refine(&lts)))).unwrap();
        assert_eq!(Answer::of(None, &alone).classes, classes, "{flags}");
        assert_eq!(answer::first_unstable_state(&lts, &alone), None, "{flags}");
        assert!(
            pool.install(|| smallest(rayon::refine(&lts))) == alone,
            "{flags}"
        );
    }
}

#[test]
fn the_order_of_a_large_file_does_not_matter() {
    let lts = generated("random 150000", 3);
    let by_state = (0..lts.states()).flat_map(|s| {
        lts.steps(s)
            .map(move |(label, target)| (s as u32, label, target))
    });
    let mut transitions = Vec::from_iter(by_state);
    let expected = answer_of(&lts, rayon::refine(&lts));
    let pool = ::rayon::ThreadPoolBuilder::new()
        .num_threads(3)
        .build()
        .unwrap();
    for _ in 0..2 {
        let read = pool.install(|| lts_of(&text_of(150_000, &transitions)));
        assert_eq!(read.offsets, lts.offsets);
        assert_eq!(answer_of(&read, rayon::refine(&read)), expected);
        transitions.sort_by_key(|&(_, _, target)| target);
    }
}

#[test]
fn only_systems_that_are_deep_in_several_ways_need_splitters() {
    let pool = ::rayon::ThreadPoolBuilder::new()
        .num_threads(4)
        .build()
        .unwrap();
    let refine = |flags| pool.install(|| rayon::refine(&generated(flags, 1)));
    assert_eq!(refine("product random:300 fibonacci:5").splitters, 0);
    for flags in ONE_DEEP_PATH {
        let deep = refine(flags);
        assert!(
            deep.rounds < 20 && deep.splitters == 0,
            "{flags}: {} rounds",
            deep.rounds
        );
    }
    let grid = refine("product fibonacci:11 fibonacci:11");
    assert!(
        grid.rounds < 200 && grid.splitters > 10_000,
        "{} rounds",
        grid.rounds
    );
}

const ONE_DEEP_PATH: [&str; 3] = ["fan-out 70000", "fibonacci 18", "chain 25000 --copies 3"];

#[test]
fn a_wrong_assumption_changes_no_answer() {
    for is_noticed_early in [true, false] {
        let lts = misleading_forks(is_noticed_early);
        let partial = rounds::refine(&lts, u64::MAX);
        assert_eq!(partial.assumptions.is_empty(), is_noticed_early);
        assert_eq!(smallest(partial.finish(&lts)), smallest(seq::refine(&lts)));
    }
    // This partition is stable, but it is too fine, and rests on a wrong assumption.
    let lts = lts_of(&text_of(3, &[(0, 0, 1), (0, 1, 2)]));
    let too_fine = || PartialRefinement {
        class: vec![0, 1, 2],
        rounds: 1,
        is_stable: true,
        assumptions: vec![[0, 1]],
    };
    assert!(too_fine().into_finished().is_err());
    assert_eq!(smallest(too_fine().finish(&lts)), [0, 1, 1]);
}

#[test]
fn a_hub_can_lead_a_large_class() {
    let states = 400_000;
    let transitions = Vec::from_iter((0..states).flat_map(|state| [(0, 0, state), (state, 0, 0)]));
    let partial = rounds::refine(&lts_of(&text_of(states, &transitions)), u64::MAX);
    assert!(partial.is_stable && partial.class.iter().all(|&leader| leader == 0));
}

#[test]
fn a_collision_is_noticed() {
    let lts = generated("random 500", 1);
    assert!(rounds::refine(&lts, u64::MAX).is_stable);
    assert!(!rounds::refine(&lts, 0).is_stable);
}

#[test]
fn cuda_agrees_with_seq_however_weak_the_hash() {
    let Some(gpu) = gpu() else { return };
    let kernels = cuda::Kernels::load(&gpu).unwrap();
    let rounds = |lts: &Lts, mask| kernels.refine(&kernels.upload(lts).unwrap(), mask).unwrap();
    TestRunner::new(seeded(200))
        .run(&systems(), |lts| {
            let expected = smallest(seq::refine(&lts));
            for mask in HASH_MASKS {
                prop_assert_eq!(&smallest(rounds(&lts, mask).finish(&lts)), &expected);
            }
            Ok(())
        })
        .unwrap();
    for (flags, _) in LARGE {
        let lts = generated(flags, 7);
        assert!(
            smallest(rounds(&lts, u64::MAX).finish(&lts)) == smallest(rayon::refine(&lts)),
            "{flags}"
        );
    }

    // The host would correct any mistake that leaves classes too large, so check that the GPU
    // finishes alone.
    for flags in ONE_DEEP_PATH
        .into_iter()
        .chain(["random 5000", "random 500 --degree 40"])
    {
        assert!(
            rounds(&generated(flags, 1), u64::MAX)
                .into_finished()
                .is_ok(),
            "{flags}"
        );
    }
    for lts in [true, false].map(misleading_forks) {
        assert_eq!(
            smallest(rounds(&lts, u64::MAX).finish(&lts)),
            smallest(seq::refine(&lts))
        );
    }
    // Two heavy states whose signatures differ in one pair, but not in size.
    let loops = |state| (0..40).map(move |label| (state, label + state * (label / 39), state));
    let twins = lts_of(&text_of(2, &Vec::from_iter(loops(0).chain(loops(1)))));
    assert!(!rounds(&twins, 0).is_stable);
}

/// Lists the transitions of each label, so that the labels' numbers do not matter.
fn by_label(offsets: &[u32], labels: &[u32], targets: &[u32]) -> BTreeSet<Vec<(usize, u32)>> {
    let mut lists = BTreeMap::<u32, Vec<_>>::new();
    for (source, ends) in offsets.windows(2).enumerate() {
        for at in ends[0] as usize..ends[1] as usize {
            lists
                .entry(labels[at])
                .or_default()
                .push((source, targets[at]));
        }
    }
    lists.values_mut().for_each(|list| list.sort_unstable());
    lists.into_values().collect()
}

#[test]
fn the_gpu_reads_what_the_host_reads_and_declines_the_rest() {
    let Some(gpu) = gpu() else { return };
    let (reader, file) = (
        cuda_input::Reader::load(&gpu).unwrap(),
        NamedTempFile::new().unwrap(),
    );
    let is_read = |bytes: &[u8]| {
        std::fs::write(&file, bytes).unwrap();
        let Some(found) = reader.read(file.as_file()).unwrap() else {
            return false;
        };
        let lts = Lts::new(parse(bytes, 4096).unwrap());
        let [offsets, labels, targets] = [found.offsets, found.labels, found.targets]
            .map(|array| gpu.stream.clone_dtoh(&array).unwrap());
        assert_eq!(offsets, lts.offsets);
        assert_eq!(
            Some(found.max_degree),
            offsets.windows(2).map(|ends| ends[1] - ends[0]).max()
        );
        assert!(
            by_label(&offsets, &labels, &targets) == by_label(&offsets, &lts.labels, &lts.targets)
        );
        true
    };
    proptest!(seeded(400), |((text, lines) in spellings(12))| {
        prop_assert_eq!(is_read(text.trim_end().as_bytes()), lines.len() >= 5);
    });
    proptest!(seeded(4000), |(bytes in damaged_texts())| {
        is_read(&bytes);
    });
    let long_label = format!("des (0, 1, 2)\n(0, a, 1){}, 1)\n", " ".repeat(4087));
    assert!(!is_read(long_label.as_bytes()));
    let scattered = |i: u32| (i.wrapping_mul(7919) % 400_000, i % 100_003, i / 3);
    assert!(is_read(
        text_of(400_000, &Vec::from_iter((0..1_000_000).map(scattered))).as_bytes()
    ));
}

#[test]
fn a_small_card_does_what_fits_and_refuses_the_rest() {
    let Some(mut gpu) = gpu() else { return };
    let (lts, file) = (generated("chain 50000", 1), NamedTempFile::new().unwrap());
    output::write_aut(file.path(), &lts).unwrap();
    let mut solve = |memory| {
        gpu.limits.memory = memory;
        let (reader, kernels) = (cuda_input::Reader::load(&gpu)?, cuda::Kernels::load(&gpu)?);
        on_gpu(file.path(), Some(&reader), &kernels).map(|(on_host, solution)| {
            assert_eq!(solution.answer, answer_of(&lts, rayon::refine(&lts)));
            (on_host.is_some(), solution.refinement.splitters > 0)
        })
    };
    // First the paths no longer fit, then the text, and then the system.
    assert_eq!(solve(8 << 20).unwrap(), (false, false));
    assert_eq!(solve(3 << 20).unwrap(), (false, true));
    assert_eq!(solve(2 << 20).unwrap(), (true, true));
    let refusal = solve(1 << 20).unwrap_err().to_string();
    assert!(
        refusal.contains("needs 2 MiB of memory for this system"),
        "{refusal}"
    );
}
