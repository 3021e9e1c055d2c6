//! `tuned` on all cores. Bundles differ in cost, so a free thread takes the next chunk.

use super::plan::Plan;
use super::tuned;
use crate::problems::search::{Search, Tally};
use crate::support::error::Result;

pub fn search(plan: &Plan, search: Search) -> Result<Tally> {
    search.on_all_cores(tuned::chunk_len(plan), |span, hits| {
        tuned::search(plan, span, hits)
    })
}
