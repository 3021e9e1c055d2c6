//! Presents what the judge found. One file per format.

pub mod progress;
pub mod scaling;
pub mod table;
pub mod terminal;
pub mod units;
