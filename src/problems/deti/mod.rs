//! Search for DETI coins; reference/deti/statement.md has the rules.

mod candidate;
mod cuda;
mod generate;
mod input;
mod matrix;
mod rayon;
mod seq;
mod tuned;

#[cfg(test)]
mod tests;

use std::path::PathBuf;
use std::time::Instant;

use clap::Args;

pub use self::candidate::{Candidate, LastByte, PREFIX, SIGNATURE, Tag};
pub use self::input::CoinQuery;
use super::built_in::{from_matches, parse};
use super::search::{ListOption, Search, Tally};
use super::{AnswerKey, Argument, BuiltInCode, Engine, Tolerance};
use crate::support::error::Result;
use crate::support::output::Output;

pub const CODE: BuiltInCode = BuiltInCode {
    name: "deti",
    summary: "Find the DETI coins: 55-byte messages whose SHA-1 starts with aad20250",
    work_unit: "H",
    // 67 rounds of four instructions.
    least_operations: Some(268.0),
    solve_flags: |command| ListOption::augment_args(CaseArguments::augment_args(command)),
    solve: |given, engine, out| solve(&from_matches(given)?, &from_matches(given)?, engine, out),
    gen_flags: generate::GenOptions::augment_args,
    generate: |given, seed, folder| generate::write(&from_matches(given)?, seed, folder),
    arguments: |words| arguments(&parse(words)?),
    answer_key: |words, tolerance| answer_key(&parse(words)?, tolerance),
    kernels: || vec![cuda::kernel()],
};

#[derive(Args)]
pub struct CaseArguments {
    /// A file with `key value` lines for tag, start, attempts and bits
    job_file: PathBuf,
}

/// A variant that is ready to run any number of searches.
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

    pub fn run(&mut self, query: &CoinQuery, search: Search) -> Result<Tally> {
        match self {
            Self::Seq => seq::run(query, search),
            Self::Tuned => tuned::run(query, search),
            Self::Rayon => rayon::run(query, search),
            Self::Cuda(searcher) => searcher.run(query, search),
        }
    }
}

fn solve(
    case: &CaseArguments,
    listing: &ListOption,
    engine: &Engine,
    out: &mut Output,
) -> Result<()> {
    let mut solver = Solver::new(engine)?;
    let query = CoinQuery::read(&case.job_file)?;

    let start = Instant::now();
    let describe = |hit| describe(&query, hit);
    let search = Search::for_solve(query.range, CODE.work_unit, listing, out, describe);
    let tally = solver.run(&query, search)?;
    out.answer(start.elapsed(), tally)
}

fn arguments(case: &CaseArguments) -> Result<Vec<Argument>> {
    Ok(vec![Argument::Input(case.job_file.clone())])
}

fn answer_key(case: &CaseArguments, _: Tolerance) -> Result<AnswerKey> {
    let query = CoinQuery::read(&case.job_file)?;
    Ok(rayon::run(&query, Search::silent(query.range))?.answer_key(query.range))
}

/// Formats a line of `--list`: the index, the first word of the digest, and the candidate.
fn describe(query: &CoinQuery, index: u64) -> String {
    let candidate = query.candidate(index);
    let first_word = seq::first_word(&candidate);
    let text = String::from_utf8_lossy(&candidate[..54]);
    format!("{index} {first_word:08x} {text}")
}
