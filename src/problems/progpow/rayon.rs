//! `tuned` on all cores.

use super::dag::Dag;
use super::input::Job;
use super::program::Program;
use super::tuned;
use crate::problems::search::{Search, Tally};
use crate::support::error::Result;

pub fn search(program: &Program, dag: &Dag, job: &Job, search: Search) -> Result<Tally> {
    search.on_all_cores(tuned::CHUNK, |span, hits| {
        tuned::search(program, dag, job, span, hits)
    })
}
