//! `cargo bench --bench clanboss`: the variants beside the C starter.

mod common;

use common::Contest;
use common::harness::{Workspace, repo};
use criterion::{Criterion, criterion_group, criterion_main};

fn variations(ranges: &str) -> u64 {
    let champions = ranges
        .lines()
        .skip_while(|line| !line.starts_with("turns"))
        .skip(1);
    let bounds = champions.flat_map(|line| line.split_whitespace().skip(1));
    let bounds: Vec<u64> = bounds.map(|word| word.parse().unwrap()).collect();
    bounds
        .chunks(2)
        .map(|range| range[1] - range[0] + 1)
        .product()
}

fn searches(criterion: &mut Criterion) {
    let workspace = Workspace::new();
    let starter = workspace.compile("starter", &repo("reference/clanboss/starter.c"), "");
    let generate = |size: u64| {
        workspace
            .run(&format!("gen clanboss --variations {size} --force"))
            .success();
        workspace.read("ranges.txt")
    };
    let default = std::fs::read_to_string(repo("inputs/clanboss/default.txt")).unwrap();
    // `default` has few winners, and a generated team has many. The starter runs the short cases.
    for (name, ranges, is_short) in [
        ("default-slice", default.replace("200 280", "239 241"), true),
        ("small", generate(2_400_000), true),
        ("default", default, false),
        ("medium", generate(70_000_000), false),
    ] {
        workspace.write(name, &ranges);
        let group = format!("clanboss/{name}");
        let mut contest = Contest::new(criterion, &workspace, &group, name, variations(&ranges));
        if is_short {
            contest
                .variants("clanboss", &["rayon", "cuda"])
                .peer("starter", &starter);
        } else {
            contest.variants("clanboss", &["seq"]);
        }
    }
}

criterion_group!(benches, searches);
criterion_main!(benches);
