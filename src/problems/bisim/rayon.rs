//! `tuned` on all cores. Reading and rounds are split among the threads; the thin tail of a deep
//! system stays on one, since each of its steps waits for the one before.

pub use super::tuned::refine;
