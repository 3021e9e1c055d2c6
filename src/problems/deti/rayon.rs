//! `tuned` on all cores, a tile at a time.

use fearless_simd::Level;

use super::input::Job;
use super::{sheet, tuned};
use crate::problems::search::{Search, Tally};
use crate::support::error::Result;

pub fn run(job: &Job, search: Search) -> Result<Tally> {
    search.on_all_cores(sheet::tile_len(job), |span, hits| {
        tuned::search_on(Level::new(), job, span, hits);
    })
}
