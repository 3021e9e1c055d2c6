//! Strong bisimulation of a labelled transition system; reference/bisim/statement.md has the rules.

mod answer;
mod blocks;
mod cuda;
mod generate;
mod hasher;
mod input;
mod labels;
mod lts;
mod memory;
mod output;
mod rayon;
mod refinement;
mod rounds;
mod seq;
mod signature;
mod splitters;
mod switch;
mod syntax;
mod tuned;

#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use clap::Args;

use self::answer::Answer;
use self::lts::Lts;
use self::refinement::Refinement;
use super::built_in::{from_matches, parse};
use super::{AnswerKey, Argument, BuiltInCode, Engine, Tolerance};
use crate::support::error::{Error, Result};
use crate::support::output::Output;

pub const CODE: BuiltInCode = BuiltInCode {
    name: "bisim",
    summary: "Group the states of a transition system that behave alike",
    work_unit: "transitions",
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
    /// A labelled transition system in Aldebaran format
    #[arg(value_name = "FILE.aut")]
    file: PathBuf,
}

#[derive(Args)]
pub struct SolveOptions {
    /// Write the reduced system, which has one state for each class
    #[arg(long, value_name = "OUT.aut")]
    quotient: Option<PathBuf>,
    /// Write a line `STATE CLASS` for each state
    #[arg(long, value_name = "OUT")]
    partition: Option<PathBuf>,
    /// Show the time to load, preprocess and refine
    #[arg(long)]
    time: bool,
    /// Append a CSV row with the file, the iterations, the four times of --time in ms, and the
    /// classes
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Verify, independently of the variant, that the partition is stable
    #[arg(long)]
    check: bool,
}

fn solve(
    case: &CaseArguments,
    options: &SolveOptions,
    engine: &Engine,
    out: &mut Output,
) -> Result<()> {
    options.refuse_same_files(&case.file)?;
    let file = &case.file;
    let solution = match engine {
        Engine::Seq => tuned::on_one_thread(|| Solution::on_cpu(file, seq::refine)),
        Engine::Tuned => tuned::on_one_thread(|| Solution::on_cpu(file, tuned::refine)),
        Engine::Rayon => rayon::on_all_threads(|| Solution::on_cpu(file, rayon::refine)),
        Engine::Cuda(gpu) => {
            let kernels = cuda::Kernels::load(gpu)?;
            Solution::find(
                file,
                |lts| kernels.upload(lts),
                |lts, device| Ok(device.refine(u64::MAX)?.finish(lts)),
            )
        }
    }?;

    let Refinement {
        rounds, splitters, ..
    } = solution.refinement;
    let place = if matches!(engine, Engine::Cuda(_)) {
        "GPU"
    } else {
        "CPU"
    };
    out.line(format_args!(
        "Rounds on the {place}: {rounds}; then splitters on one CPU core: {splitters}"
    ))?;
    options.report(file, &solution, out)?;
    out.answer(solution.preprocess + solution.algorithm, solution.answer)
}

fn arguments(case: &CaseArguments) -> Result<Vec<Argument>> {
    Ok(vec![Argument::Input(case.file.clone())])
}

fn answer_key(case: &CaseArguments, _: Tolerance) -> Result<AnswerKey> {
    let solution = Solution::on_cpu(&case.file, rayon::refine)?;
    Ok(solution.answer.key(&solution.lts))
}

struct Solution {
    lts: Lts,
    /// Here each class is named after its smallest state.
    refinement: Refinement,
    answer: Answer,
    load: Duration,
    preprocess: Duration,
    algorithm: Duration,
}

impl Solution {
    fn on_cpu(file: &Path, refine: fn(&Lts) -> Refinement) -> Result<Self> {
        Self::find(file, |_| Ok(()), |lts, ()| Ok(refine(lts)))
    }

    fn find<Prepared>(
        file: &Path,
        prepare: impl FnOnce(&Lts) -> Result<Prepared>,
        refine: impl FnOnce(&Lts, Prepared) -> Result<Refinement>,
    ) -> Result<Self> {
        let mut lap_start = Instant::now();
        let mut lap = || std::mem::replace(&mut lap_start, Instant::now()).elapsed();
        let aut = input::read(file)?;
        let load = lap();
        let lts = Lts::new(aut);
        let prepared = prepare(&lts)?;
        let preprocess = lap();
        let mut refinement = refine(&lts, prepared)?;
        refinement.normalise();
        let answer = Answer::of(&lts, &refinement.class);
        Ok(Self {
            lts,
            refinement,
            answer,
            load,
            preprocess,
            algorithm: lap(),
        })
    }
}

impl SolveOptions {
    /// Refuses an output file that would replace the input or another output.
    fn refuse_same_files(&self, input: &Path) -> Result<()> {
        let resolved = |path: &Path| {
            let in_folder = || {
                let path = std::path::absolute(path).ok()?;
                Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?))
            };
            let is_device = path.exists() && !path.is_file();
            path.canonicalize()
                .ok()
                .or_else(in_folder)
                .filter(|_| !is_device)
        };
        let mut taken = vec![("the input", resolved(input))];
        for (flag, path) in [
            ("--quotient", &self.quotient),
            ("--partition", &self.partition),
            ("--out", &self.out),
        ] {
            let Some(path) = path else { continue };
            let place = resolved(path);
            if let Some((other, _)) = taken
                .iter()
                .find(|(_, other)| place.is_some() && *other == place)
            {
                return Err(Error::in_file(
                    path,
                    format_args!("{flag} names the same file as {other}; choose another"),
                ));
            }
            taken.push((flag, place));
        }
        Ok(())
    }

    fn report(&self, file: &Path, solution: &Solution, out: &mut Output) -> Result<()> {
        let Solution {
            lts, refinement, ..
        } = solution;
        if self.check {
            if let Some(state) = answer::first_unstable_state(lts, &refinement.class) {
                let state = lts.number_in_file(state);
                return Err(Error::failure(format_args!(
                    "--check failed: state {state} has a different signature from the first state of its class"
                )));
            }
            out.line("Check: the partition is stable")?;
        }

        if self.quotient.is_some() || self.partition.is_some() {
            let class = output::number_classes(&refinement.class);
            if let Some(path) = &self.quotient {
                output::write_aut(path, &output::quotient(lts, &class))?;
            }
            if let Some(path) = &self.partition {
                output::write_partition(path, lts, &class)?;
            }
        }

        let phases = [solution.load, solution.preprocess, solution.algorithm];
        let [load, preprocess, algorithm, total] =
            [phases[0], phases[1], phases[2], phases.iter().sum()]
                .map(|time| format!("{:.3}", time.as_secs_f64() * 1e3));
        if self.time || self.out.is_some() {
            out.line(format_args!("Milliseconds: load {load}, preprocess {preprocess}, algorithm {algorithm}, total {total}"))?;
        }
        if let Some(path) = &self.out {
            let iterations = (refinement.rounds + refinement.splitters).to_string();
            let classes = solution.answer.classes.to_string();
            output::append_row(
                path,
                file,
                &[iterations, load, preprocess, algorithm, total, classes],
            )?;
        }
        Ok(())
    }
}
