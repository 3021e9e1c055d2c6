//! The fastest variant for one thread. It runs rounds while they move many states, and then
//! splitters.

use super::lts::Lts;
use super::refinement::Refinement;
use super::rounds;
use crate::support::error::{Context, Result};

/// Runs `work` with every parallel loop in it confined to one thread.
pub fn on_one_thread<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build();
    pool.cannot("start a thread")?.install(work)
}

/// Refines on the threads of the current pool: one for `tuned`, all for `rayon`.
pub fn refine(lts: &Lts) -> Refinement {
    rounds::refine(lts, u64::MAX).finish(lts)
}
