//! The light cache and the DAG are both arrays of 64-byte items.

pub type Item = [u32; 16];

/// A hash reads the DAG in rows of this many items.
pub const ITEMS_PER_ROW: usize = 4;
