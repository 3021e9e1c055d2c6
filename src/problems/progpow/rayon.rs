//! `tuned` on all cores.

use super::dag::Dag;
use super::input::NonceQuery;
use super::program::Program;
use super::tuned;
use crate::problems::search::{Search, Tally};
use crate::support::error::Result;

pub fn search(program: &Program, dag: &Dag, query: &NonceQuery, search: Search) -> Result<Tally> {
    search.on_all_cores(tuned::CHUNK, |span, hits| {
        tuned::search(program, dag, query, span, hits)
    })
}
