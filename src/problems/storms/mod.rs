//! High-energy particles hit a layer of cells; reference/storms/statement.md has the rules.

mod answer;
mod cuda;
mod distances;
mod generate;
mod input;
mod peak;
mod plot;
mod rayon;
mod seq;
mod tiles;
mod tuned;

#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};
use std::time::Instant;

use clap::Args;

use self::input::{Scenario, parse_size};
use super::built_in::{from_matches, parse};
use super::{AnswerKey, Argument, BuiltInCode, Engine, Tolerance};
use crate::support::error::Result;
use crate::support::output::Output;

pub const CODE: BuiltInCode = BuiltInCode {
    name: "storms",
    summary: "High-energy particles hit a layer; find each storm's peak",
    work_unit: "pairs",
    // With a table of weights, a pair is one multiply-add.
    least_operations: Some(1.0),
    solve_flags: |command| SolveOptions::augment_args(CaseArguments::augment_args(command)),
    solve: |given, engine, out| solve(&from_matches(given)?, &from_matches(given)?, engine, out),
    gen_flags: generate::GenOptions::augment_args,
    generate: |given, seed, folder| generate::write(&from_matches(given)?, seed, folder),
    arguments: |words| arguments(&parse(words)?),
    answer_key: |words, tolerance| answer_key(&parse(words)?, tolerance),
    kernels: || vec![cuda::kernel()],
};

#[derive(Args, Clone)]
pub struct CaseArguments {
    /// The number of cells in the layer, from 1 to 2147483647
    #[arg(allow_negative_numbers = true)]
    size: String,
    /// One file per storm: a count, then that many `position energy` pairs
    #[arg(required = true, value_name = "STORM_FILE")]
    files: Vec<PathBuf>,
}

#[derive(Args)]
pub struct SolveOptions {
    /// Draw the final layer: as text up to 35 cells, otherwise as an SVG [default: storms.svg]
    #[arg(long, value_name = "FILE.svg", num_args = 0..=1, require_equals = true)]
    plot: Option<Option<PathBuf>>,
}

impl CaseArguments {
    /// Removes and returns the file name in `--plot FILE.svg`. clap reads that name as a positional
    /// argument.
    fn take_svg(&mut self) -> Option<PathBuf> {
        let is_svg = |path: &Path| {
            path.extension()
                .is_some_and(|end| end.eq_ignore_ascii_case("svg"))
        };
        if self.files.len() < 2 {
            None
        } else if is_svg(Path::new(&self.size)) {
            let size = self.files.remove(0).to_string_lossy().into_owned();
            Some(std::mem::replace(&mut self.size, size).into())
        } else {
            let index = self.files.iter().position(|file| is_svg(file))?;
            Some(self.files.remove(index))
        }
    }
}

fn solve(
    case: &CaseArguments,
    options: &SolveOptions,
    engine: &Engine,
    out: &mut Output,
) -> Result<()> {
    let mut case = case.clone();
    let plot = options
        .plot
        .clone()
        .map(|svg| svg.or_else(|| case.take_svg()));
    let size = parse_size(&case.size)?;
    let on_gpu = match engine {
        Engine::Cuda(gpu) => Some(cuda::Simulator::load(gpu)?),
        _ => None,
    };
    let in_parallel = !matches!(engine, Engine::Seq | Engine::Tuned);
    let scenario = Scenario::read(size, &case.files, in_parallel)?;

    let start = Instant::now();
    let peaks = match (&on_gpu, engine) {
        (Some(simulator), _) => simulator.peaks(&scenario),
        (None, Engine::Seq) => seq::peaks(&scenario),
        (None, Engine::Tuned) => tuned::peaks(&scenario),
        (None, _) => rayon::peaks(&scenario),
    }?;
    let elapsed = start.elapsed();

    if let Some(svg) = plot {
        plot::draw(&scenario, &peaks, svg, out)?;
    }
    out.answer(elapsed, answer::result_line(&peaks))
}

fn arguments(case: &CaseArguments) -> Result<Vec<Argument>> {
    let size = Argument::Text(parse_size(&case.size)?.to_string());
    let files = case.files.iter().cloned().map(Argument::Input);
    Ok([size].into_iter().chain(files).collect())
}

fn answer_key(case: &CaseArguments, tolerance: Tolerance) -> Result<AnswerKey> {
    let scenario = Scenario::read(parse_size(&case.size)?, &case.files, true)?;
    answer::key(&scenario, tolerance)
}
