//! Search for DETI coins; reference/deti/statement.md has the rules.

mod candidate;
mod cuda;
mod generate;
mod input;
mod rayon;
mod seq;
mod sheet;
mod tuned;

#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};
use std::time::Instant;

use clap::Args;

pub use self::candidate::{Candidate, LastByte, PREFIX, SIGNATURE, Tag};
pub use self::input::Job;
use super::search::{Listing, Search, Tally};
use super::{AnswerKey, Argument, BuiltIn, Engine, Tolerance};
use crate::gpu::Kernel;
use crate::support::error::Result;
use crate::support::output::Output;

pub struct Deti;

#[derive(Args)]
pub struct Case {
    /// `key value` lines: tag, start, attempts and bits
    job_file: PathBuf,
}

/// A variant that is ready for any number of jobs.
pub enum Solver {
    Seq,
    Tuned,
    Rayon,
    Cuda(Box<cuda::Searcher>),
}

impl Solver {
    pub fn new(engine: &Engine) -> Result<Self> {
        Ok(match engine {
            Engine::Seq => Self::Seq,
            Engine::Tuned => Self::Tuned,
            Engine::Rayon => Self::Rayon,
            Engine::Cuda(gpu) => Self::Cuda(Box::new(cuda::Searcher::load(gpu)?)),
        })
    }

    pub fn run(&mut self, job: &Job, search: Search) -> Result<Tally> {
        match self {
            Self::Seq => seq::run(job, search),
            Self::Tuned => tuned::run(job, search),
            Self::Rayon => rayon::run(job, search),
            Self::Cuda(searcher) => searcher.run(job, search),
        }
    }
}

impl BuiltIn for Deti {
    const NAME: &'static str = "deti";
    const SUMMARY: &'static str = "Find the DETI coins: 55-byte messages whose SHA-1 starts right";
    const WORK_UNIT: &'static str = "H";

    type Case = Case;
    type Options = Listing;
    type Recipe = generate::Recipe;

    fn solve(case: &Case, listing: &Listing, engine: &Engine, out: &mut Output) -> Result<()> {
        let mut solver = Solver::new(engine)?;
        let job = Job::read(&case.job_file)?;

        let start = Instant::now();
        let describe = |hit| job.describe(hit);
        let search = Search::shown(job.range, Self::WORK_UNIT, listing, out, describe);
        let tally = solver.run(&job, search)?;
        out.answer(start.elapsed(), tally)
    }

    fn generate(recipe: &Self::Recipe, seed: u64, folder: &Path) -> Result<Vec<Argument>> {
        generate::write(recipe, seed, folder)
    }

    fn arguments(case: &Case) -> Result<Vec<Argument>> {
        Ok(vec![Argument::Input(case.job_file.clone())])
    }

    fn answer_key(case: &Case, _: Tolerance) -> Result<AnswerKey> {
        let job = Job::read(&case.job_file)?;
        Ok(rayon::run(&job, Search::silent(job.range))?.answer_key(job.range))
    }

    fn kernels() -> Vec<Kernel> {
        vec![cuda::kernel()]
    }
}
