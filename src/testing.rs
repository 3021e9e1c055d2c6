//! What unit tests share.

use std::io::Write;

use fearless_simd::Level;
use proptest::test_runner::{Config, RngSeed};

use crate::gpu::Gpu;

/// Property tests draw the same `cases` on every run.
pub fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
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
