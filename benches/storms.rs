//! `cargo bench --bench storms`: the variants beside the C starter, and on the assignment's own
//! workloads beside the original program when ../shared is there.

mod common;

use common::Contest;
use common::hardware::Bound;
use common::harness::{Workspace, repo, rows, shared};
use criterion::{Criterion, criterion_group, criterion_main};

/// Each pair needs a division by reciprocal and an addition. The GPU also computes the root.
const CPU: Bound = Bound::Operations(4.0);
const GPU: Bound = Bound::Operations(12.0);

fn generated(criterion: &mut Criterion) {
    let workspace = Workspace::new();
    let starter = workspace.compile("starter", &repo("reference/storms/starter.c"), "");
    // Each case stresses one hot loop: the table in the cache, the table in memory, and no table.
    for (name, cells, particles) in [
        ("dense", 30_000, 4_000),
        ("wide", 1_000_000, 120),
        ("sparse", 20_000_000, 1),
    ] {
        let flags =
            format!("gen storms --cells {cells} --storms 2 --particles {particles} --out {name}");
        let arguments = workspace.run(&flags).success().stdout;
        Contest::new(
            criterion,
            &workspace,
            &format!("storms/{name}"),
            &arguments,
            cells * 2 * particles,
        )
        .bounded_by(CPU, GPU)
        .variants("storms", &[])
        .peer("starter", &starter);
    }
}

fn assignment(criterion: &mut Criterion) {
    let (Some(data), Some(originals)) = (shared("data/storms"), shared("originals")) else {
        return;
    };
    let workspace = Workspace::new();
    let headers = format!("-I '{}'", originals.join("no-cuda").display());
    let original = workspace.compile(
        "original",
        &originals.join("energy_storms_cuda.cu"),
        &headers,
    );
    let known = rows(&data.join("expected.tsv"));
    for (name, pairs) in [
        ("test_02", 3_600_000_000),
        ("test_07", 20_000_000_000),
        ("test_08", 300_000_000),
    ] {
        let row = known
            .iter()
            .find(|row| row[0] == name)
            .expect("a known workload");
        let files = row[2]
            .split(' ')
            .map(|file| format!(" '{}'", data.join(file).display()));
        let arguments = row[1].clone() + &String::from_iter(files);
        let mut contest = Contest::new(
            criterion,
            &workspace,
            &format!("storms/{name}"),
            &arguments,
            pairs,
        );
        contest.bounded_by(CPU, GPU).variants("storms", &["seq"]);
        // The original takes two minutes on test_07.
        if name != "test_07" {
            contest.slow_peer("original", &original);
        }
    }
}

criterion_group!(benches, generated, assignment);
criterion_main!(benches);
