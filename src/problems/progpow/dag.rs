//! The DAG as the CPU variants read it.

use super::epoch::build_items;
use super::item::{ITEMS_PER_ROW, Item};
use super::pages::{HugePages, prefetch};

pub const TABLE_WORDS: usize = 4096;
pub const TABLE_ROWS: u32 = 64;
pub const ROW_BYTES: usize = size_of::<Row>();

pub type Row = [u32; 64];

pub struct Dag {
    /// The first rows of the DAG, which the statement calls the hot table.
    pub table: Box<[u32; TABLE_WORDS]>,
    pub rows: u32,
    storage: Storage,
}

enum Storage {
    Stored(HugePages),
    /// Only the light cache is stored, and each row is computed from it when it is needed.
    Light(HugePages),
}

impl Dag {
    /// `items` must hold at least `TABLE_ROWS` rows.
    pub fn stored(items: HugePages) -> Self {
        Self::new(
            (items.bytes().len() / ROW_BYTES) as u32,
            Storage::Stored(items),
        )
    }

    pub fn light(light_cache: HugePages, rows: u32) -> Self {
        Self::new(rows, Storage::Light(light_cache))
    }

    fn new(rows: u32, storage: Storage) -> Self {
        let table = Box::new([0; TABLE_WORDS]);
        let mut dag = Self {
            table,
            rows,
            storage,
        };
        for index in 0..TABLE_ROWS {
            dag.table.as_chunks_mut().0[index as usize] = dag.row(index);
        }
        dag
    }

    #[inline(always)]
    pub fn row(&self, index: u32) -> Row {
        match &self.storage {
            Storage::Stored(items) => items.items().as_flattened().as_chunks().0[index as usize],
            Storage::Light(light_cache) => computed_row(light_cache.items(), index),
        }
    }

    #[inline(always)]
    pub fn prefetch(&self, index: u32) {
        if let Storage::Stored(items) = &self.storage {
            let rows: &[[Item; ITEMS_PER_ROW]] = items.items().as_chunks().0;
            rows[index as usize].iter().for_each(prefetch);
        }
    }
}

#[inline(never)]
pub fn computed_row(light_cache: &[Item], index: u32) -> Row {
    let mut row = [0; 64];
    build_items(
        light_cache,
        index * ITEMS_PER_ROW as u32,
        row.as_chunks_mut().0,
    );
    row
}
