//! A problem that is ready for the judge: it makes inputs, answers them, and checks answers.
//!
//! A built-in problem does that with its Rust code, and a course's own with the programs that it
//! names. No other part of the judge sees the difference.

use std::fs;
use std::path::Path;

use super::case::Case;
use super::contestant::Contestant;
use super::context::Judge;
use super::event::Event;
use super::failure::Failure;
use super::fingerprint;
use super::inputs::Inputs;
use super::results::Verdict;
use super::runnable::{Runnable, Workers};
use super::staff_tools::{self, StaffTool};
use super::values;
use super::verify::{Given, Rejection};
use crate::config::placeholders::{self, ARGUMENTS, INPUT};
use crate::config::{
    CaseSpec, Config, GeneratorPrints, GpuUse, Limits, Problem, REFERENCE, Rung, Start, Variant,
    Words,
};
use crate::gpu::Nvrtc;
use crate::problems::{self, AnswerKey, Argument, Hardware, Token};
use crate::programs::{Source, detect};
use crate::runner;
use crate::support::content_hash::ContentHash;
use crate::support::error::{Context, Error, Result};
use crate::support::text;

const INPUT_NAME: &str = "input.txt";
/// Linux refuses a command line of twice this size.
const MAX_ARGUMENT_BYTES: u64 = 1 << 20;

pub struct LoadedProblem<'a> {
    pub spec: &'a Problem,
    /// Changes whenever generated inputs, answer keys or the reference's times might.
    pub cache_key: ContentHash,
    pub reference: Contestant,
    /// In a problem with a start mark, the staff's solutions. A program may set up as long as they do.
    pub set_up_variants: Vec<Contestant>,
    generator: Option<StaffTool>,
    validator: Option<StaffTool>,
}

impl<'a> LoadedProblem<'a> {
    /// Builds the programs that the problem cannot do without.
    pub fn load(judge: &Judge, spec: &'a Problem) -> Result<Self> {
        let reference = contestant(judge, spec, REFERENCE)?;
        let built = match &reference.runnable {
            Err(failure) => {
                return Err(Error::failure(
                    judge
                        .config
                        .fault(&keys_of(spec, REFERENCE), &failure.cause),
                ));
            }
            Ok(Runnable::BuiltIn { .. }) => judge.own_hash.clone(),
            Ok(Runnable::Program { program, .. }) => {
                ContentHash::default().with(program.folder.as_os_str().as_encoded_bytes())
            }
        };
        (reference.runnable.iter()).for_each(|own| warn_of_parallel_reference(judge, spec, own));
        let tool = |key, words: &Option<Words>| {
            let time_limit = widest_limits(judge.config, spec).time_limit.0;
            let load =
                |words| StaffTool::load(judge, &["problems", &spec.name, key], words, time_limit);
            words.as_deref().map(load).transpose()
        };
        let marked = (spec.staff_variants.keys()).filter(|_| spec.start == Start::Mark);
        let set_up_variants = marked.map(|name| contestant(judge, spec, name));
        Ok(Self {
            spec,
            reference,
            set_up_variants: set_up_variants.collect::<Result<_>>()?,
            generator: tool("generator", &spec.generator)?,
            validator: tool("validator", &spec.validator)?,
            cache_key: built.with(fingerprint::of_problem(judge.config, spec)?),
        })
    }

    /// The limits for the staff's programs.
    pub fn limits(&self, config: &Config) -> Limits {
        widest_limits(config, self.spec)
    }

    /// Sorts words into text and files. A relative path lies in `folder`, or else in the course's.
    pub fn arguments(
        &self,
        config: &Config,
        words: &[String],
        folder: &Path,
    ) -> Result<Vec<Argument>> {
        if let Some(code) = self.spec.code {
            let arguments = (code.arguments)(words)?;
            return Ok(arguments
                .iter()
                .map(|argument| argument.under(folder))
                .collect());
        }
        let is_public = |path: &Path| {
            self.spec
                .public_data
                .iter()
                .any(|own| config.resolve(own) == path)
        };
        let sort = |word: &String| match [folder.join(word), config.resolve(word)]
            .into_iter()
            .find(|path| path.is_file())
        {
            Some(path) if is_public(&config.resolve(word)) => Argument::Public(path),
            Some(path) => Argument::Input(path),
            None => Argument::Text(word.clone()),
        };
        Ok(words.iter().map(sort).collect())
    }

    /// Writes inputs into `folder`, and returns the case's words with those files' bare names.
    pub fn generate(
        &self,
        case: &CaseSpec,
        flags: &[String],
        seed: u64,
        folder: &Path,
    ) -> Result<Vec<String>> {
        if let Some(code) = self.spec.code {
            let flags = problems::parse_words(code.gen_command(), flags)?;
            return Ok((code.generate)(&flags, seed, folder)?
                .iter()
                .map(Argument::word)
                .collect());
        }
        let generator = self
            .generator
            .as_ref()
            .ok_or_else(|| Error::input("the problem has no generator"))?;
        let printed = folder.join(INPUT_NAME);
        generator.generate(flags, seed, &printed)?;
        // The name of a file that a cleaner has removed would pass for a plain word.
        printed
            .metadata()
            .cannot("find what the generator has printed")?;
        let (placeholder, made) = match self.spec.generator_prints {
            GeneratorPrints::Input => (INPUT, vec![INPUT_NAME.to_owned()]),
            GeneratorPrints::Arguments => (ARGUMENTS, take_arguments(&printed)?),
        };
        let Some(words) = &case.args else {
            return Ok(made);
        };
        let expand = |word: &String| match placeholders::is(word, placeholder) {
            true => made.clone(),
            false => vec![word.clone()],
        };
        Ok(words.iter().flat_map(expand).collect())
    }

    /// In a problem without Rust code, the case's `baseline` or else the reference gives the answer.
    /// An answer in a file comes with that file's contents.
    pub fn answer_key(
        &self,
        judge: &Judge,
        (inputs, case): (&Inputs, &CaseSpec),
        baseline: Option<&Runnable>,
    ) -> Result<(AnswerKey, Option<Vec<u8>>)> {
        if let Some(code) = self.spec.code {
            // The original files, so that an error names the user's own.
            return Ok((
                (code.answer_key)(&inputs.original_words(), self.spec.tolerance)?,
                None,
            ));
        }
        let limits = widest_limits(judge.config, self.spec);
        let reference = self
            .reference
            .runnable
            .as_ref()
            .map_err(|failure| Error::failure(&failure.cause))?;
        let workers = Workers::Default.on_case(case.threads);
        let process = baseline
            .unwrap_or(reference)
            .process(judge, inputs, workers, limits);
        let run = runner::run(&process)?;
        let who = baseline.map_or("the reference program", |_| "the `baseline` variant");
        let result = Given::by(&run, &process).map(Given::summary).map_err(
            |Rejection { mut cause, .. }| {
                let is_for_shell = |word: &String| ["<", ">", "|"].contains(&word.as_str());
                if inputs.original_words().iter().any(is_for_shell) {
                    cause += "; no shell runs it, so `<`, `>` and `|` in `args` are plain words";
                } else if run.ending == runner::Ending::Exited(0) && run.answer.result.is_none() && inputs.answer_file.is_none() {
                    cause += "; if its answer has another label, set `result_label`, and if that is a file, put \
                              {output} in `args` or set `answer_file`";
                }
                Error::input(format_args!(
                    "{who} failed: {cause}\n{}",
                    run.stderr.shown(12)
                ))
            },
        )?;
        let token = |(index, text): (usize, &str)| Token {
            label: String::new(),
            text: text.to_owned(),
            rule: values::rule(self.spec, index, text),
        };
        let key = AnswerKey {
            tokens: result
                .split_ascii_whitespace()
                .enumerate()
                .map(token)
                .collect(),
            work: 0.0,
        };
        Ok((key, run.answer_file))
    }

    /// The outer error is the judge's own failure.
    pub fn check(&self, case: &Case, given: Given) -> Result<Result<(), Rejection>> {
        let expected_file = case.answer_file.as_deref().unwrap_or_default();
        let inputs = case.inputs.staged_inputs();
        let input = inputs.first().map(AsRef::as_ref);
        match (&self.validator, given) {
            (None, Given::Line(line)) => Ok(values::check_line(self.spec, &case.key, line)),
            (None, Given::File(file)) => Ok(values::check_file(self.spec, expected_file, file)),
            (Some(validator), Given::Line(line)) => {
                let [expected, line] = [&case.key.text(), line].map(|text| format!("{text}\n"));
                validator.validate(input, expected.as_bytes(), line.as_bytes())
            }
            (Some(validator), Given::File(file)) => validator.validate(input, expected_file, file),
        }
    }
}

/// Splits what a generator printed as a shell would, and removes the file.
fn take_arguments(printed: &Path) -> Result<Vec<String>> {
    let text = text::read(printed, MAX_ARGUMENT_BYTES).map_err(|_| {
        Error::input("the generator must print the arguments as text, and at most 1 MiB of it")
    })?;
    fs::remove_file(printed).cannot("remove a generator's output")?;
    match shlex::split(&text::with_plain_line_ends(&text)) {
        None => Err(Error::input(
            "the generator printed a quote that is not closed",
        )),
        Some(words) if words.is_empty() => Err(Error::input("the generator printed no arguments")),
        Some(words) => Ok(words),
    }
}

/// A variant as a contestant. One that cannot run on this machine is skipped.
pub fn contestant(judge: &Judge, problem: &Problem, name: &str) -> Result<Contestant> {
    let (toolchain, runnable) = match problem.variant(name)? {
        Variant::Source(path) => {
            let built = build_variant(judge, problem, name, path)?;
            (built.toolchain, built.runnable)
        }
        Variant::Rung(rung) => {
            let built = build_rung(judge, problem, rung)?;
            (built.toolchain, built.runnable)
        }
        Variant::BuiltIn(hardware) => {
            let lacking = match (hardware, &*judge.device) {
                (Hardware::Gpu, Ok(_)) => Nvrtc::find().err().map(|cause| cause.to_string()),
                (Hardware::Gpu, Err(cause)) => Some(cause.clone()),
                _ => None,
            };
            let skipped = |cause| Err(Failure::new(Verdict::Skipped, cause));
            (
                None,
                lacking.map_or(Ok(runnable(judge, problem, name)?), skipped),
            )
        }
    };
    if toolchain
        .as_ref()
        .is_some_and(|own| judge.config.toolchains[own].mpi)
    {
        judge.config.check_nodes_of_variant(&problem.name, name)?;
    }
    Ok(Contestant {
        name: name.to_owned(),
        toolchain,
        runnable,
        path: None,
        hand_in: None,
        part: None,
        remarks: Vec::new(),
    })
}

/// A variant that has to run, as a case's `baseline` does.
pub fn runnable(judge: &Judge, problem: &Problem, name: &str) -> Result<Runnable> {
    match problem.variant(name)? {
        Variant::Source(path) => staff_tools::needed(
            judge,
            &keys_of(problem, name),
            build_variant(judge, problem, name, path)?,
        ),
        Variant::Rung(rung) => staff_tools::needed(
            judge,
            &["problems", &problem.name],
            build_rung(judge, problem, rung)?,
        ),
        Variant::BuiltIn(hardware) => Ok(Runnable::BuiltIn {
            problem: problem.name.clone(),
            variant: name.to_owned(),
            hardware,
        }),
    }
}

/// A compile error is a fault in the settings. Students may see that message, so it quotes only the
/// reference, which they may have.
fn build_variant(judge: &Judge, problem: &Problem, name: &str, path: &Path) -> Result<Contestant> {
    let keys = keys_of(problem, name);
    let source = staff_tools::read(judge, &keys, path)?;
    let mut built = Contestant::build_solution(judge, problem, name, &source)?;
    if let (Ok(Runnable::Program { program, .. }), Some(ranks), REFERENCE) =
        (&mut built.runnable, problem.reference_ranks, name)
    {
        program.toolchain.ranks = ranks.get();
    }
    if let (Err(failure), false) = (&mut built.runnable, name == REFERENCE) {
        failure.output = format!("`podium problem check {}` shows why", problem.name);
        built.remarks.clear();
    }
    staff_tools::compiled(judge, &keys, built)
}

/// An MPI program's time on all cores is no sequential time, although reports call it `seq`.
fn warn_of_parallel_reference(judge: &Judge, problem: &Problem, reference: &Runnable) {
    let ranks = reference
        .layout(judge, Workers::Default)
        .map_or(1, |(ranks, _)| ranks * reference.nodes());
    if ranks > 1 && problem.reference_ranks.is_none() {
        judge.tell(Event::Warning(format!(
            "the reference of {} uses MPI and runs on {ranks} ranks, so a speedup of 1 is that parallel time; \
             set the problem's `reference_ranks` to 1, or to the number that you mean",
            problem.name
        )));
    }
}

/// A rung that cannot run with this machine or this course is skipped.
fn build_rung(judge: &Judge, problem: &Problem, rung: Rung) -> Result<Contestant> {
    let source = Source::of_rung(rung);
    let skipped = |cause: &str| Err(Failure::new(Verdict::Skipped, cause));
    if let (Err(cause), Some((name, toolchain))) = (&*judge.device, detect(judge.config, &source))
        && toolchain.gpu == GpuUse::Required
    {
        return Ok(Contestant::new(&source, Some(name), skipped(cause)));
    }
    let mut built = Contestant::build_rung(judge, problem, rung)?;
    if built.has_compile_error() {
        built.runnable = skipped("it does not compile with this course's toolchain");
    }
    Ok(built)
}

/// Where judge.toml names a variant's source.
fn keys_of<'a>(problem: &'a Problem, variant: &'a str) -> Vec<&'a str> {
    match variant {
        REFERENCE => vec!["problems", &problem.name, "reference"],
        _ => vec!["problems", &problem.name, "variants", variant],
    }
}

/// The limits for the staff's programs. All suites share what those programs make, so they get the
/// most that any suite allows.
fn widest_limits(config: &Config, problem: &Problem) -> Limits {
    let mut limits = config.limits;
    for suite in problem.suites().into_values() {
        let longer = suite.time_limit.filter(|own| own.0 > limits.time_limit.0);
        let larger = suite
            .memory_mb
            .filter(|own| own.bytes() > limits.memory_mb.bytes());
        limits.time_limit = longer.unwrap_or(limits.time_limit);
        limits.memory_mb = larger.unwrap_or(limits.memory_mb);
    }
    limits
}
