//! Search nonces with ProgPoW 0.9.4; reference/progpow/statement.md has the numbered sections.

mod cuda;
mod cuda_dag;
mod dag;
mod dataset;
mod digest;
mod epoch;
mod generate;
mod input;
mod item;
mod keccak;
mod mixers;
mod pages;
mod program;
mod rayon;
mod seq;
mod tuned;

#[cfg(test)]
mod tests;

use std::path::PathBuf;
use std::time::Instant;

use clap::{Args, value_parser};

use self::dag::Dag;
use self::dataset::{Dataset, DatasetChoice, public_file};
use self::digest::hex;
use self::epoch::Epoch;
use self::input::{LAST_BLOCK, NonceQuery};
use self::program::Program;
use super::built_in::{from_matches, parse};
use super::search::{ListOption, Search};
use super::{AnswerKey, Argument, BuiltInCode, Engine, Tolerance};
use crate::gpu::Kernel;
use crate::support::error::Result;
use crate::support::output::Output;

pub const CODE: BuiltInCode = BuiltInCode {
    name: "progpow",
    summary: "Search nonces with ProgPoW, a memory-hard hash",
    work_unit: "H",
    // 64 rounds of 95 operations, in 16 lanes.
    least_operations: Some(64.0 * 95.0 * 16.0),
    solve_flags: |command| ListOption::augment_args(CaseArguments::augment_args(command)),
    solve: |given, engine, out| solve(&from_matches(given)?, &from_matches(given)?, engine, out),
    gen_flags: generate::GenOptions::augment_args,
    generate: |given, seed, folder| generate::write(&from_matches(given)?, seed, folder),
    arguments: |words| arguments(&parse(words)?),
    answer_key: |words, tolerance| answer_key(&parse(words)?, tolerance),
    kernels,
};

#[derive(Args)]
#[command(allow_negative_numbers = true)]
pub struct CaseArguments {
    /// The block number, which chooses the DAG and the program
    #[arg(value_parser = value_parser!(u32).range(..=i64::from(LAST_BLOCK)))]
    block: u32,
    /// A file with the first rows of the DAG, a number of rows, `full` for the whole DAG, or
    /// `light` to compute rows as they are needed
    dataset: PathBuf,
    /// A file with the lines `header HEX`, `start N`, `attempts N` and `target HEX`
    job_file: PathBuf,
}

impl CaseArguments {
    fn epoch(&self) -> Epoch {
        Epoch::of_block(self.block)
    }

    fn dataset_choice(&self) -> Result<DatasetChoice> {
        DatasetChoice::parse(&self.dataset, self.epoch())
    }
}

fn solve(
    case: &CaseArguments,
    listing: &ListOption,
    engine: &Engine,
    out: &mut Output,
) -> Result<()> {
    let gpu = match engine {
        Engine::Cuda(gpu) => Some(gpu.as_ref()),
        _ => None,
    };
    let program = Program::for_block(case.block);
    let dataset_choice = case.dataset_choice()?;
    // The judge always passes a dataset file, so any other run is not timed. Such a run reads the
    // job file first, to refuse a bad one before a long build.
    let early_query = (!matches!(dataset_choice, DatasetChoice::File(_)))
        .then(|| NonceQuery::read(&case.job_file))
        .transpose()?;
    let dataset = Dataset::open(&dataset_choice, case.epoch(), gpu)?;
    let mut on_gpu = gpu
        .map(|gpu| cuda::Searcher::load(gpu, &program, &dataset))
        .transpose()?;
    // `--list` prints hashes, which the host computes again for each hit, so it needs the DAG too.
    let dag = (gpu.is_none() || listing.list)
        .then(|| dataset.load())
        .transpose()?;
    let on_host = || {
        dag.as_ref()
            .expect("the host has the DAG whenever it hashes")
    };
    let query = early_query.map_or_else(|| NonceQuery::read(&case.job_file), Ok)?;

    let start = Instant::now();
    let describe = |nonce| describe(&program, on_host(), &query, nonce);
    let search = Search::for_solve(query.nonces, CODE.work_unit, listing, out, describe);
    let tally = match (&mut on_gpu, engine) {
        (Some(searcher), _) => searcher.search(&query, search),
        (None, Engine::Seq) => search.on_one_thread(tuned::CHUNK, |span, hits| {
            seq::search(&program, on_host(), &query, span, hits);
        }),
        (None, Engine::Tuned) => search.on_one_thread(tuned::CHUNK, |span, hits| {
            tuned::search(&program, on_host(), &query, span, hits);
        }),
        (None, _) => rayon::search(&program, on_host(), &query, search),
    }?;
    out.answer(start.elapsed(), tally)
}

fn arguments(case: &CaseArguments) -> Result<Vec<Argument>> {
    let path = match case.dataset_choice()? {
        DatasetChoice::File(path) => path,
        DatasetChoice::Rows(rows) => public_file(case.epoch(), rows)?,
        // Other programs can only read the dataset from a file.
        DatasetChoice::Light => public_file(case.epoch(), case.epoch().rows())?,
    };
    let block = Argument::Text(case.block.to_string());
    Ok(vec![
        block,
        Argument::Public(path),
        Argument::Input(case.job_file.clone()),
    ])
}

fn answer_key(case: &CaseArguments, _: Tolerance) -> Result<AnswerKey> {
    let query = NonceQuery::read(&case.job_file)?;
    let dag = Dataset::open(&case.dataset_choice()?, case.epoch(), None)?.load()?;
    let program = Program::for_block(case.block);
    let tally = rayon::search(&program, &dag, &query, Search::silent(query.nonces))?;
    Ok(tally.answer_key(query.nonces))
}

fn kernels() -> Vec<Kernel> {
    let sample = cuda::search_kernel(
        &Program::for_block(0),
        Epoch(0).rows(),
        cuda::MOST_TABLE_COPIES,
    );
    vec![sample, cuda_dag::kernel()]
}

fn describe(program: &Program, dag: &Dag, query: &NonceQuery, nonce: u64) -> String {
    let hash = seq::hash(program, dag, &query.header, nonce);
    format!(
        "nonce={nonce} mix={} final={}",
        hex(&hash.mix),
        hex(&hash.last)
    )
}
