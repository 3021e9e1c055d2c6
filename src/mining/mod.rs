//! Real DETI coins: `podium mine` finds them and `podium vault` checks them. See docs/mining.md.

mod audit;
mod batch_log;
mod coin;
mod ground;
mod miner;
mod records;
mod statistics;
mod vault;

pub use audit::audit;
pub use miner::{Plan, mine};
