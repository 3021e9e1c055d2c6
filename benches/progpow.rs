//! `cargo bench --bench progpow`: the variants beside the C starter.

mod common;

use common::Contest;
use common::hardware::Bound;
use common::harness::{Workspace, have_gpu, repo};
use criterion::{Criterion, criterion_group, criterion_main};

/// A hash has 64 rounds in 16 lanes. A round has 33 folds of two operations each, and computes 29
/// values of one operation each.
const HASH: Bound = Bound::Operations(64.0 * 16.0 * 95.0);
/// A hash reads 64 rows of 256 bytes.
const GPU_HASH: Bound = Bound::GpuBytes(64.0 * 256.0);

fn searches(criterion: &mut Criterion) {
    let workspace = Workspace::new();
    let starter = workspace.compile("starter", &repo("reference/progpow/starter.c"), "");
    let mut contest = |name: &str, flags: &str, attempts: u64, run: &dyn Fn(&mut Contest)| {
        let flags = format!("gen progpow --block 0 {flags} --attempts {attempts} --out {name}");
        let arguments = workspace.run(&flags).success().stdout;
        let group = format!("progpow/{name}");
        let mut contest = Contest::new(criterion, &workspace, &group, &arguments, attempts);
        run(contest.bounded_by(HASH, GPU_HASH));
    };
    contest("small", "--save-dataset", 5000, &|contest| {
        contest
            .variants("progpow", &["rayon", "cuda"])
            .peer("starter", &starter);
    });
    // This case is long enough to keep many cores busy.
    let cores = std::thread::available_parallelism().unwrap().get() as u64;
    contest("wide", "", 10_000 * cores, &|contest| {
        contest.variants("progpow", &["seq", "cuda"]);
    });
    if have_gpu() {
        contest("real", "--dataset full", 40_000_000, &|contest| {
            contest.variants("progpow", &["seq", "tuned", "rayon"]);
        });
    }
}

criterion_group!(benches, searches);
criterion_main!(benches);
