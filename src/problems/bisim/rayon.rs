//! Runs `tuned` on all cores. The threads share the reading and the rounds. Splitters run on one
//! thread, because each of their steps depends on the previous one.

pub use super::tuned::refine;

/// Runs `work` on a thread of the global pool, so that its parallel loops start without a thread
/// switch.
pub fn on_all_threads<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    ::rayon::scope(|_| work())
}
