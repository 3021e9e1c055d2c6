//! What clanboss, deti and progpow share: each tests every index of a 64-bit range and answers
//! `COUNT FIRST SUM`.
//!
//! A problem only says how to search one [`Span`]; a [`Search`] does the rest.
//!
//! ```text
//! let search = Search::for_solve(job.span, WORK_UNIT, options, out, |hit| job.describe(hit));
//! let tally = match engine {
//!     Engine::Tuned => search.on_one_thread(CHUNK, |span, hits| tuned::search(&job, span, hits)),
//!     Engine::Rayon => search.on_all_cores(CHUNK, |span, hits| tuned::search(&job, span, hits)),
//!     Engine::Cuda(_) => search.on_gpu(&mut gpu_hits, LAUNCH, |launch| kernel.start(launch)),
//!     …
//! }?;
//! out.answer(started.elapsed(), tally)
//! ```
//!
//! The spans that a problem is handed are never empty, never wrap past 2^64 and never cross a
//! multiple of the chunk length it asked for. They may start and end anywhere within a chunk.
//! It may report their hits in any order. Memory depends on the chunk length, not on the range.
//!
//! [`JobFile`] reads the problems' `key value` files, and kernels/search.cuh is the GPU's side.

mod drive;
mod gpu;
mod job_file;
mod progress;
mod span;
mod tally;

pub use drive::{ListOption, Search};
pub use gpu::{GpuHits, Launch, kernel};
pub use job_file::{JobFile, Value};
pub use progress::Progress;
pub use span::Span;
pub use tally::{Hits, Tally};
