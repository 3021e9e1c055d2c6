//! Real DETI coins: `podium mine` finds them and `podium vault` checks them. See docs/mining.md.

mod audit;
mod batch_log;
mod coin;
mod miner;
mod ranges;
mod statistics;
mod vault;
mod vault_reader;

pub use audit::audit;
pub use miner::{MiningOptions, mine};
