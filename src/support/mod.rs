//! Small pieces that every other module may use. They depend on nothing else in the crate.

pub mod cache;
pub mod closed_output;
pub mod content_hash;
pub mod embedded;
pub mod environment;
pub mod error;
pub mod eviction;
pub mod file_stamp;
pub mod files;
pub mod interrupt;
pub mod mutex;
pub mod output;
pub mod random;
mod remove;
pub mod secret;
pub mod sheet;
pub mod svg;
pub mod text;
pub mod units;
