//! All that the judge knows of a problem, and how a built-in one provides it.

use std::path::Path;

use clap::ValueEnum;

use super::cases::Case;
use super::inputs::Inputs;
use super::verify::{Rejection, verify};
use super::{Contestant, Judge};
use crate::config::{CaseSpec, ProblemSpec};
use crate::problems::{self, AnswerKey, Argument, BuiltInCode, Variant};
use crate::support::content_hash::ContentHash;
use crate::support::error::Result;

pub trait Problem: Sync {
    /// What `AnswerKey::work` counts, if it counts anything.
    fn work_unit(&self) -> Option<&str>;
    /// Changes whenever generated inputs or answer keys might.
    fn identity(&self) -> ContentHash;
    /// The reference first, then those of the `wanted` variants that exist.
    fn contestants(&self, wanted: Option<&[Variant]>) -> Vec<Contestant>;
    /// Sorts words into text and files; relative paths lie in `folder`.
    fn arguments(&self, words: &[String], folder: &Path) -> Result<Vec<Argument>>;
    /// Writes inputs into `folder`, and returns the case's words with those files' bare names.
    fn generate(
        &self,
        spec: &CaseSpec,
        recipe: &[String],
        seed: u64,
        folder: &Path,
    ) -> Result<Vec<String>>;
    fn answer_key(&self, inputs: &Inputs) -> Result<AnswerKey>;
    /// The outer error is the judge's own failure.
    fn check(&self, case: &Case, result: &str) -> Result<Result<(), Rejection>>;
}

pub struct BuiltInProblem<'a> {
    pub judge: &'a Judge<'a>,
    pub problem: &'static BuiltInCode,
    pub spec: &'a ProblemSpec,
}

impl Problem for BuiltInProblem<'_> {
    fn work_unit(&self) -> Option<&str> {
        Some(self.problem.work_unit)
    }

    fn identity(&self) -> ContentHash {
        self.judge
            .build
            .clone()
            .with(self.problem.name)
            .with(format!("{:?}", self.spec.tolerance))
    }

    fn contestants(&self, wanted: Option<&[Variant]>) -> Vec<Contestant> {
        let is_wanted = |variant: &Variant| {
            *variant == Variant::Seq || wanted.is_none_or(|wanted| wanted.contains(variant))
        };
        let variants = Variant::value_variants().iter().copied().filter(is_wanted);
        variants
            .map(|variant| Contestant::built_in(self.judge, self.problem.name, variant))
            .collect()
    }

    fn arguments(&self, words: &[String], folder: &Path) -> Result<Vec<Argument>> {
        Ok((self.problem.arguments)(words)?
            .iter()
            .map(|argument| argument.under(folder))
            .collect())
    }

    fn generate(
        &self,
        _: &CaseSpec,
        recipe: &[String],
        seed: u64,
        folder: &Path,
    ) -> Result<Vec<String>> {
        let recipe = problems::parse_words(self.problem.gen_command(), recipe)?;
        Ok((self.problem.generate)(&recipe, seed, folder)?
            .iter()
            .map(Argument::word)
            .collect())
    }

    fn answer_key(&self, inputs: &Inputs) -> Result<AnswerKey> {
        // The originals, so that an error names the user's own file.
        (self.problem.answer_key)(&inputs.kept_words(), self.spec.tolerance)
    }

    fn check(&self, case: &Case, result: &str) -> Result<Result<(), Rejection>> {
        Ok(verify(&case.key, result, self.spec.exact))
    }
}
