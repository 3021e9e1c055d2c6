//! `tuned` on all cores, a tile at a time.

use fearless_simd::Level;

use super::input::CoinQuery;
use super::{matrix, tuned};
use crate::problems::search::{Search, Tally};
use crate::support::error::Result;

pub fn run(query: &CoinQuery, search: Search) -> Result<Tally> {
    search.on_all_cores(matrix::tile_len(query), |span, hits| {
        tuned::search_on(Level::new(), query, span, hits);
    })
}
