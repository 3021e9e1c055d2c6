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

use std::path::PathBuf;
use std::time::Instant;

use clap::Args;

pub use self::candidate::{Candidate, LastByte, PREFIX, SIGNATURE, Tag};
pub use self::input::Job;
use super::built_in::{parse, typed};
use super::search::{Listing, Search, Tally};
use super::{AnswerKey, Argument, BuiltInCode, Engine, Tolerance};
use crate::support::error::Result;
use crate::support::output::Output;

pub const CODE: BuiltInCode = BuiltInCode {
    name: "deti",
    summary: "Find the DETI coins: 55-byte messages whose SHA-1 starts right",
    work_unit: "H",
    solve_flags: |command| Listing::augment_args(Case::augment_args(command)),
    solve: |given, engine, out| solve(&typed(given)?, &typed(given)?, engine, out),
    gen_flags: generate::Recipe::augment_args,
    generate: |given, seed, folder| generate::write(&typed(given)?, seed, folder),
    arguments: |words| arguments(&parse(words)?),
    answer_key: |words, tolerance| answer_key(&parse(words)?, tolerance),
    kernels: || vec![cuda::kernel()],
};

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

fn solve(case: &Case, listing: &Listing, engine: &Engine, out: &mut Output) -> Result<()> {
    let mut solver = Solver::new(engine)?;
    let job = Job::read(&case.job_file)?;

    let start = Instant::now();
    let describe = |hit| describe(&job, hit);
    let search = Search::shown(job.range, CODE.work_unit, listing, out, describe);
    let tally = solver.run(&job, search)?;
    out.answer(start.elapsed(), tally)
}

fn arguments(case: &Case) -> Result<Vec<Argument>> {
    Ok(vec![Argument::Input(case.job_file.clone())])
}

fn answer_key(case: &Case, _: Tolerance) -> Result<AnswerKey> {
    let job = Job::read(&case.job_file)?;
    Ok(rayon::run(&job, Search::silent(job.range))?.answer_key(job.range))
}

/// Formats a line of `--list`: the index, the first word of the digest, and the candidate.
fn describe(job: &Job, index: u64) -> String {
    let candidate = job.candidate(index);
    let first_word = seq::first_word(&candidate);
    let text = String::from_utf8_lossy(&candidate[..54]);
    format!("{index} {first_word:08x} {text}")
}
