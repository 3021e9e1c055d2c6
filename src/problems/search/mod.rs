//! Code that clanboss, deti and progpow share. Each of them tests every index of a 64-bit range,
//! and answers `COUNT FIRST SUM`. An index that passes the test is a *hit*.
//!
//! A problem only says how to search one [`Span`]; a [`Search`] does the rest.
//!
//! ```text
//! let search = Search::for_solve(query.range, WORK_UNIT, options, out, describe);
//! let tally = match engine {
//!     Engine::Tuned => search.on_one_thread(CHUNK, |span, hits| find(&query, span, hits)),
//!     Engine::Rayon => search.on_all_cores(CHUNK, |span, hits| find(&query, span, hits)),
//!     Engine::Cuda(_) => search.on_gpu(&mut gpu_hits, LAUNCH, |launch| kernel.start(launch)),
//!     …
//! }?;
//! out.answer(started.elapsed(), tally)
//! ```
//!
//! A span that a problem gets is never empty, never wraps past 2^64 and never crosses a multiple of
//! the chunk length. It may start and end anywhere within a chunk. The problem may report the hits
//! of a span in any order. Memory depends on the chunk length, not on the range.
//!
//! [`JobFile`] reads the problems' `key value` files, and kernels/search.cuh is the GPU code.

mod drive;
mod gpu;
mod job_file;
mod progress;
mod span;
mod tally;

pub use drive::{ListOption, Search};
pub use gpu::{GpuHits, kernel};
pub use job_file::{JobFile, Value};
pub use progress::Progress;
pub use span::Span;
pub use tally::{Hits, Tally};
