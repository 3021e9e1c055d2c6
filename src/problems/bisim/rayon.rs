//! `tuned` on all cores. Reading and rounds are split among the threads; the thin tail of a deep
//! system stays on one, since each of its steps waits for the one before.

pub use super::tuned::refine;

/// Runs `work` on a thread of the global pool, which saves a hand-over before each parallel loop.
pub fn on_all_threads<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    ::rayon::scope(|_| work())
}
