//! A problem that is ready for the judge: it makes inputs, answers them, and checks answers.
//!
//! A built-in problem does that with its Rust code, and a course's own with the programs that it
//! names. No other part of the judge sees the difference.

use std::path::Path;

use super::contestant::Contestant;
use super::context::Judge;
use super::failure::Failure;
use super::fingerprint;
use super::inputs::Inputs;
use super::results::Verdict;
use super::runnable::{Runnable, Workers};
use super::staff_tools::{self, StaffTool};
use super::verify::{Rejection, result_line, verify};
use crate::config::{CaseSpec, Config, Limits, Problem, REFERENCE, Variant, Words};
use crate::gpu::Nvrtc;
use crate::problems::{self, AnswerKey, Argument, Hardware, Rule, Token, Tolerance};
use crate::runner;
use crate::support::content_hash::ContentHash;
use crate::support::error::{Error, Result};

/// In a generated case's `args`, stands for the file that holds the generator's output.
const INPUT_PLACEHOLDER: &str = "{input}";
const INPUT_NAME: &str = "input.txt";

pub struct LoadedProblem<'a> {
    pub spec: &'a Problem,
    /// Changes whenever generated inputs, answer keys or the reference's times might.
    pub cache_key: ContentHash,
    pub reference: Contestant,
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
        let tool = |key, words: &Option<Words>| {
            let time_limit = widest_limits(judge.config, spec).time_limit.0;
            let load =
                |words| StaffTool::load(judge, &["problems", &spec.name, key], words, time_limit);
            words.as_deref().map(load).transpose()
        };
        Ok(Self {
            spec,
            reference,
            generator: tool("generator", &spec.generator)?,
            validator: tool("validator", &spec.validator)?,
            cache_key: built.with(fingerprint::of_problem(judge.config, spec)?),
        })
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
        generator.generate(flags, seed, &folder.join(INPUT_NAME))?;
        let only_input = [INPUT_PLACEHOLDER.to_owned()];
        let name_input = |word: &String| {
            if word == INPUT_PLACEHOLDER {
                INPUT_NAME.to_owned()
            } else {
                word.clone()
            }
        };
        Ok(case
            .args
            .as_deref()
            .unwrap_or(&only_input)
            .iter()
            .map(name_input)
            .collect())
    }

    /// In a problem without Rust code, the case's `baseline` or else the reference gives the answer.
    pub fn answer_key(
        &self,
        judge: &Judge,
        inputs: &Inputs,
        baseline: Option<&Runnable>,
    ) -> Result<AnswerKey> {
        if let Some(code) = self.spec.code {
            // The original files, so that an error names the user's own.
            return (code.answer_key)(&inputs.original_words(), self.spec.tolerance);
        }
        let limits = widest_limits(judge.config, self.spec);
        let reference = self
            .reference
            .runnable
            .as_ref()
            .map_err(|failure| Error::failure(&failure.cause))?;
        let process =
            baseline
                .unwrap_or(reference)
                .process(judge, inputs, Workers::Default, limits);
        let run = runner::run(&process)?;
        let who = baseline.map_or("the reference program", |_| "the `baseline` variant");
        let result = result_line(&run, &process).map_err(|Rejection { cause, .. }| {
            Error::input(format_args!(
                "{who} failed: {cause}\n{}",
                run.stderr.shown(12)
            ))
        })?;
        let token = |(index, text): (usize, &str)| Token {
            label: String::new(),
            text: text.to_owned(),
            rule: self.rule(index, text),
        };
        Ok(AnswerKey {
            tokens: result
                .split_ascii_whitespace()
                .enumerate()
                .map(token)
                .collect(),
            work: 0.0,
        })
    }

    /// The outer error is the judge's own failure.
    pub fn check(
        &self,
        inputs: &Inputs,
        key: &AnswerKey,
        result: &str,
    ) -> Result<Result<(), Rejection>> {
        match &self.validator {
            None => Ok(verify(key, result, self.spec.exact)),
            Some(validator) => validator.validate(
                inputs.staged_inputs().first().map(AsRef::as_ref),
                &key.text(),
                result,
            ),
        }
    }

    /// `fields` repeats over the tokens. Without it, a tolerance applies to all but integers.
    fn rule(&self, index: usize, text: &str) -> Rule {
        let Problem {
            fields, tolerance, ..
        } = self.spec;
        match fields.get(index % fields.len().max(1)) {
            Some(field) => field.rule(*tolerance),
            None if text.parse::<i128>().is_ok() => Rule::Integer {
                alternatives: Vec::new(),
            },
            None if *tolerance != Tolerance::default() && text.parse::<f64>().is_ok() => {
                Rule::Number(*tolerance)
            }
            None => Rule::Text,
        }
    }
}

/// A variant as a contestant. One that cannot run on this machine is skipped.
pub fn contestant(judge: &Judge, problem: &Problem, name: &str) -> Result<Contestant> {
    let (toolchain, runnable) = match problem.variant(name)? {
        Variant::Source(path) => {
            let built = staff_tools::build(judge, &keys_of(problem, name), path)?;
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
    Ok(Contestant {
        name: name.to_owned(),
        toolchain,
        runnable,
        path: None,
    })
}

/// A variant that has to run, as a case's `baseline` does.
pub fn runnable(judge: &Judge, problem: &Problem, name: &str) -> Result<Runnable> {
    match problem.variant(name)? {
        Variant::Source(path) => staff_tools::build_needed(judge, &keys_of(problem, name), path),
        Variant::BuiltIn(hardware) => Ok(Runnable::BuiltIn {
            problem: problem.name.clone(),
            variant: name.to_owned(),
            hardware,
        }),
    }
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
