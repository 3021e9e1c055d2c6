//! Finds every choice of speeds and delays that survives a boss. The rules are in
//! reference/clanboss/statement.md.

mod cuda;
mod generate;
mod input;
mod plan;
mod rayon;
mod rules;
mod seq;
mod trace;
mod tuned;

#[cfg(test)]
mod tests;

use std::path::PathBuf;
use std::time::Instant;

use clap::Args;

use self::input::Ranges;
use self::plan::Plan;
use super::built_in::{from_matches, parse};
use super::search::{ListOption, Search};
use super::{AnswerKey, Argument, BuiltInCode, Engine, Tolerance};
use crate::support::error::Result;
use crate::support::output::Output;

/// `seq` updates its progress after this many variations.
const SEQ_CHUNK: u64 = 1 << 14;

pub const CODE: BuiltInCode = BuiltInCode {
    name: "clanboss",
    summary: "Find every choice of speeds and delays that survives a boss",
    work_unit: "variations",
    least_operations: None,
    solve_flags: |command| SolveOptions::augment_args(CaseArguments::augment_args(command)),
    solve: |given, engine, out| solve(&from_matches(given)?, &from_matches(given)?, engine, out),
    gen_flags: generate::GenOptions::augment_args,
    generate: |given, seed, folder| generate::write(&from_matches(given)?, seed, folder),
    arguments: |words| arguments(&parse(words)?),
    answer_key: |words, tolerance| answer_key(&parse(words)?, tolerance),
    kernels: || vec![cuda::kernel()],
};

#[derive(Args)]
pub struct CaseArguments {
    /// A file with the lines `boss SPEED` and `turns N`, and five lines `KIND SPEED_MIN SPEED_MAX
    /// DELAY_MIN DELAY_MAX`
    #[arg(value_name = "RANGES_FILE")]
    ranges: PathBuf,
}

#[derive(Args)]
pub struct SolveOptions {
    #[command(flatten)]
    listing: ListOption,
    /// Instead of searching, show this variation's fight turn by turn
    #[arg(long, value_name = "INDEX", conflicts_with = "list")]
    trace: Option<u64>,
}

fn solve(
    case: &CaseArguments,
    options: &SolveOptions,
    engine: &Engine,
    out: &mut Output,
) -> Result<()> {
    if let Some(index) = options.trace {
        return trace::print(&Ranges::read(&case.ranges)?, index, out);
    }
    let mut on_gpu = match engine {
        Engine::Cuda(gpu) => Some(cuda::Searcher::load(gpu)?),
        _ => None,
    };
    let ranges = Ranges::read(&case.ranges)?;

    let start = Instant::now();
    let found = |index| format!("FOUND:  {}", ranges.variation(index));
    let search = Search::for_solve(ranges.span(), CODE.work_unit, &options.listing, out, found);
    let plan = Plan::new(&ranges, options.listing.list);
    let tally = match (&mut on_gpu, engine) {
        (Some(searcher), _) => searcher.search(&plan, search),
        (None, Engine::Seq) => {
            search.on_one_thread(SEQ_CHUNK, |span, hits| seq::search(&ranges, span, hits))
        }
        (None, Engine::Tuned) => search.on_one_thread(tuned::chunk_len(&plan), |span, hits| {
            tuned::search(&plan, span, hits);
        }),
        (None, _) => rayon::search(&plan, search),
    }?;
    out.answer(start.elapsed(), tally)
}

fn arguments(case: &CaseArguments) -> Result<Vec<Argument>> {
    Ok(vec![Argument::Input(case.ranges.clone())])
}

fn answer_key(case: &CaseArguments, _: Tolerance) -> Result<AnswerKey> {
    let ranges = Ranges::read(&case.ranges)?;
    let tally = rayon::search(&Plan::new(&ranges, false), Search::silent(ranges.span()))?;
    Ok(tally.answer_key(ranges.span()))
}
