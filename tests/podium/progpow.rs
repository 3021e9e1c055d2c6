//! `podium solve progpow` and `podium gen progpow`, through the real binary.

use std::collections::HashSet;
use std::fs;
use std::path::PathBuf;

use crate::common::{Workspace, have_gpu, repo, rows, shared, variants};

/// The statement's job, on the smallest dataset.
const EXAMPLE_RESULT: &str = "Result: 12 79 6237";

/// A workspace with the statement's example in the file `job`.
fn with_example() -> (Workspace, String) {
    let workspace = Workspace::new();
    let example = fs::read_to_string(repo("inputs/progpow/example.txt")).unwrap();
    workspace.write("job", &example);
    (workspace, example)
}

fn cached(workspace: &Workspace, name: &str) -> PathBuf {
    workspace.cache().join("progpow").join(name)
}

/// Runs the known searches whose dataset is, or is not, the real DAG.
fn known_answers(real: bool) {
    let Some(table) = shared("data/progpow/expected.tsv") else {
        return;
    };
    let workspace = Workspace::new();
    let known = rows(&table)
        .into_iter()
        .filter(|row| (row[1] == "full") == real);
    let known: Vec<Vec<String>> = known.collect();
    assert!(!known.is_empty());
    for row in &known {
        let [block, dataset, header, start, attempts, target, result] = &row[..] else {
            panic!("not seven columns: {row:?}");
        };
        workspace.write(
            "job",
            format!("header {header}\nstart {start}\nattempts {attempts}\ntarget {target}"),
        );
        for variant in variants() {
            // Two cores need minutes to build the real DAG, but only seconds for the rows in use.
            let dataset = if real && variant != "cuda" {
                "light"
            } else {
                dataset
            };
            let line = format!("solve progpow --variant {variant} {block} {dataset} job");
            assert_eq!(
                workspace.run(&line).result(),
                format!("Result: {result}"),
                "{line}"
            );
        }
    }
}

#[test]
fn every_variant_gives_the_known_answers_on_a_small_dataset() {
    known_answers(false);
}

#[test]
#[ignore = "takes a minute"]
fn every_variant_gives_the_known_answers_on_the_real_dag() {
    known_answers(true);
}

/// `seq` computes the listed hashes. The variant's own score is exact if the nonce is a hit for the
/// target `score + 1`, but not for the target `score`.
#[test]
#[ignore = "takes half a minute"]
fn every_variant_gives_the_known_hashes() {
    let Some(table) = shared("data/progpow/vectors.tsv") else {
        return;
    };
    let (workspace, variants) = (Workspace::new(), variants());
    for row in rows(&table) {
        let [block, header, nonce, mix, last, _source] = &row[..] else {
            panic!("not six columns: {row:?}");
        };
        let [nonce, score] =
            [&nonce[..], &last[..16]].map(|hex| u64::from_str_radix(hex, 16).unwrap());
        for variant in &variants {
            let solve = |target: u64| {
                workspace.write(
                    "job",
                    format!("header {header}\nstart {nonce}\nattempts 1\ntarget {target:x}"),
                );
                workspace.run(&format!(
                    "solve progpow --variant {variant} --list {block} light job"
                ))
            };
            let list = solve(score + 1).success().stdout;
            assert!(
                list.starts_with(&format!("nonce={nonce} mix={mix} final={last}\n")),
                "{variant}: {list}"
            );
            assert_eq!(solve(score).result(), "Result: 0 -1 0", "{variant}");
        }
    }
}

#[test]
fn the_light_caches_and_first_items_are_the_known_ones() {
    let Some(table) = shared("data/progpow/intermediate.tsv") else {
        return;
    };
    let (workspace, _) = with_example();
    let known = rows(&table);
    for (epoch, block) in [(0, 0), (1, 30_000)] {
        workspace
            .run(&format!("solve progpow {block} 64 job"))
            .success();
        let check = |name: &str, bytes: &[u8]| {
            let row = known
                .iter()
                .find(|row| row[0] == format!("e{epoch}.{name}"))
                .unwrap();
            assert_eq!(
                String::from_iter(bytes.iter().map(|byte| format!("{byte:02x}"))),
                row[1]
            );
        };
        let light = fs::read(cached(&workspace, &format!("epoch-{epoch}.light"))).unwrap();
        check("light_last", &light[light.len() - 64..]);
        let dag = fs::read(cached(&workspace, &format!("epoch-{epoch}-64-rows.dag"))).unwrap();
        for item in [0, 1, 2, 3, 255] {
            check(&format!("dag_item.{item}"), &dag[64 * item..][..64]);
        }
    }
}

#[test]
fn a_list_is_the_same_on_every_variant_and_in_the_order_of_the_search() {
    let workspace = Workspace::new();
    let job = repo("inputs/progpow/wrap.txt");
    let lists = variants().into_iter().map(|variant| {
        let line = format!(
            "solve progpow --variant {variant} --threads 3 --list 0 64 '{}'",
            job.display()
        );
        let stdout = workspace.run(&line).success().stdout;
        let (list, rest) = stdout.split_once("\nTime:").unwrap();
        assert!(rest.contains(&format!("Result: {} ", list.lines().count())));
        list.to_owned()
    });
    let lists: Vec<String> = lists.collect();
    assert!(lists.iter().all(|list| *list == lists[0]));
    let nonce = |line: &str| {
        line.split(['=', ' '])
            .nth(1)
            .unwrap()
            .parse::<u64>()
            .unwrap() as i64
    };
    let signed: Vec<i64> = lists[0].lines().map(nonce).collect();
    assert!(signed[0] < 0 && signed[signed.len() - 1] > 0 && signed.is_sorted());
}

#[test]
fn jobs_read_alike_however_they_were_saved_and_bad_ones_are_refused() {
    let (workspace, example) = with_example();
    for saved in [
        format!("\u{feff}{}", example.replace('\n', "\r\n")),
        example.replace(' ', "\t").to_uppercase(),
        example.replace('\n', "\n\n# start 1\n"),
        example
            .replace("header ", "header 0x")
            .replace("1000", "0x3E8")
            .replace("target 0", "target 0X"),
    ] {
        workspace.write("job", &saved);
        assert_eq!(
            workspace.run("solve progpow 0 64 job").result(),
            EXAMPLE_RESULT,
            "{saved}"
        );
    }
    for (from, to, message) in [
        ("start 0\n", "", "job:3: `start` is missing"),
        ("start 0", "start 0\nSTART 0", "job:3: `start` is repeated"),
        ("start", "begin", "job:2: unknown key `begin`"),
        (
            "header 70",
            "header ",
            "job:1: `header` must have 64 hex digits (32 bytes), not 62",
        ),
        (
            "header 70",
            "header 7g",
            "job:1: `header` must be hex digits",
        ),
        (
            "target 0",
            "target 10",
            "job:4: `target` must have at most 16 hex digits (64 bits), not 17",
        ),
        ("target 0", "target -", "job:4: `target` must be hex digits"),
        (
            "1000",
            "18446744073709551616",
            "job:3: `attempts` must be from 0 to",
        ),
    ] {
        workspace.write("job", example.replace(from, to));
        // The job file is refused before the real DAG is built.
        workspace.run("solve progpow 0 full job").refused(message);
    }
    workspace
        .run("solve progpow 61440000 64 job")
        .refused("61440000");
    workspace
        .run("solve progpow 0 63 job")
        .refused("has from 64 to 4194296 rows");
    workspace
        .run("solve progpow 0 4194297 job")
        .refused("has from 64 to 4194296 rows");
}

#[test]
fn a_damaged_dataset_is_rebuilt_in_the_cache_and_refused_elsewhere() {
    let (workspace, _) = with_example();
    let solve =
        |arguments: &str| workspace.run(&format!("solve progpow --variant rayon {arguments} job"));
    let result = solve("0 1000").result();
    let path = cached(&workspace, "epoch-0-1000-rows.dag");
    let whole = fs::read(&path).unwrap();
    let flipped = |at: usize| {
        let mut bytes = whole.clone();
        bytes[at] ^= 1;
        bytes
    };

    for damaged in [flipped(123_456), whole[..999 * 256].to_vec()] {
        fs::write(&path, damaged).unwrap();
        let solved = solve("0 1000");
        assert!(solved.stderr.contains("is damaged; building it again"));
        assert_eq!(solved.result(), result);
        assert!(fs::read(&path).unwrap() == whole);
    }

    workspace.write("dag", &whole);
    assert_eq!(solve("0 dag").result(), result);
    solve("30000 dag").refused("dag: row 0 does not match epoch 1");
    for (damaged, message) in [
        (
            whole[..whole.len() - 1].to_vec(),
            "dag: the dataset is cut short: row 999 has 255 of its 256 bytes",
        ),
        (
            whole[..63 * 256].to_vec(),
            "dag: the dataset is cut short: it has 63 rows",
        ),
        (
            flipped(whole.len() - 1),
            "dag: row 999 does not match epoch 0",
        ),
    ] {
        workspace.write("dag", damaged);
        solve("0 dag").refused(message);
    }
    solve("0 absent").refused("absent: cannot read it");
    solve("0 .").refused("a dataset must be a regular file");
}

#[test]
fn a_gpu_builds_the_same_dataset_file() {
    if !have_gpu() {
        return;
    }
    // This dataset is built in more than one piece.
    let [on_cpu, on_gpu] = ["rayon", "cuda"].map(|variant| {
        let (workspace, _) = with_example();
        workspace
            .run(&format!("solve progpow --variant {variant} 0 70001 job"))
            .success();
        fs::read(cached(&workspace, "epoch-0-70001-rows.dag")).unwrap()
    });
    assert!(on_cpu == on_gpu);
}

#[test]
fn a_generated_job_starts_and_ends_on_hits() {
    let workspace = Workspace::new();
    let mut seen = Vec::new();
    for seed in 1..=3 {
        let flags = format!(
            "gen progpow --dataset 100 --attempts 3000 --save-dataset --force --seed {seed}"
        );
        let arguments = workspace.run(&flags).success().stdout;
        let job = workspace.read("job.txt");
        let value = |key| job.lines().find_map(|line| line.strip_prefix(key)).unwrap();
        let [start, attempts] =
            ["start ", "attempts "].map(|key| value(key).parse::<u64>().unwrap());
        assert!((3000..4000).contains(&attempts));

        let list = workspace
            .run(&format!("solve progpow --list {arguments}"))
            .success()
            .stdout;
        let nonces = list
            .lines()
            .filter_map(|line| line.strip_prefix("nonce=")?.split(' ').next());
        let hits: Vec<u64> = nonces
            .map(|nonce| nonce.parse::<u64>().unwrap() - start)
            .collect();
        assert_eq!([hits[0], hits[hits.len() - 1]], [0, attempts - 1]);
        assert!(hits.windows(2).all(|pair| pair[1] - pair[0] < 600));
        seen.extend(
            [
                arguments.as_str(),
                value("header "),
                value("start "),
                value("target "),
            ]
            .map(String::from),
        );
    }
    // A seed means the same job in every release.
    assert!(seen[0].starts_with("16996 ") && seen[1].starts_with("67ec8e655e5532fb"));
    assert_eq!(seen[2..4], ["7455107161863376741", "03cd2f28dc62e7a6"]);
    assert_eq!(HashSet::<String>::from_iter(seen).len(), 12);
}
