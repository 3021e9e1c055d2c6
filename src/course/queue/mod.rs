//! The one queue, for `podium grade` and `podium serve` alike.
//!
//! Jobs wait in the store, so they outlive any crash. A `Worker` takes them in turn and gives them
//! to an `Executor`, which judges on this machine or on Slurm. With slots, each has a worker.

mod executor;
mod local;
mod plan;
mod server_loop;
mod shared;
mod slurm;
mod turns;
mod worker;

pub use executor::Progress;
pub use plan::{Again, all_that_may_count, enqueue_final_jobs, final_jobs};
pub use server_loop::serve;
pub use shared::{Notifier, Shared};
pub use slurm::Batch;
pub use turns::waiting_line;
pub use worker::{Place, Worker, lock, persist};

pub use super::store::Owner;
