//! A built-in problem's ladder: standalone solutions, the rungs, each of which adds one idea.

use std::collections::BTreeMap;

use super::{Config, Problem, pick};
use crate::support::embedded::reference_files;
use crate::support::error::{Error, Result};

#[derive(Debug, Clone, Copy)]
pub struct Rung {
    /// Its file's name without the extension.
    pub name: &'static str,
    pub file: &'static str,
    pub code: &'static str,
}

/// The variant in `known` that has this name, or else the rung.
pub fn pick_variant<T: Copy>(
    name: &str,
    known: &BTreeMap<String, T>,
    rungs: &[Rung],
    of_rung: fn(Rung) -> T,
) -> Result<T> {
    if let Some(rung) = rungs
        .iter()
        .find(|rung| rung.name.eq_ignore_ascii_case(name))
    {
        return Ok(of_rung(*rung));
    }
    let names = Vec::from_iter(rungs.iter().map(|rung| rung.name)).join(", ");
    match pick("variant", name, known) {
        Ok((_, variant)) => Ok(*variant),
        Err(unknown) if rungs.is_empty() => Err(unknown),
        Err(unknown) => Err(Error::input(format_args!("{unknown}; or a rung: {names}"))),
    }
}

impl Problem {
    /// In the order of their names. A staff solution of the same name takes a rung's place.
    pub fn rungs(&self) -> Vec<Rung> {
        let files = reference_files(&format!("{}/ladder", self.name));
        let rungs = files.into_iter().filter_map(|(file, code)| {
            let (name, _) = file.rsplit_once('.')?;
            (self.is_built_in() && !self.staff_variants.contains_key(name)).then_some(Rung {
                name,
                file,
                code,
            })
        });
        let mut rungs = Vec::from_iter(rungs);
        rungs.sort_by_key(|rung| rung.name);
        rungs
    }

    pub fn rung(&self, name: &str) -> Option<Rung> {
        let mut rungs = self.rungs().into_iter();
        rungs.find(|rung| rung.name.eq_ignore_ascii_case(name))
    }

    /// The rungs that a course hands to its students.
    pub fn offered_rungs(&self) -> Vec<Rung> {
        let is_offered = |_: &Rung| self.ladder == Some(true);
        self.rungs().into_iter().filter(is_offered).collect()
    }

    /// Whether this variant is a solution that a course keeps from its students.
    pub fn is_withheld(&self, variant: &str) -> bool {
        self.staff_variants.contains_key(variant)
            || (self.ladder != Some(true) && self.rung(variant).is_some())
    }
}

impl Config {
    /// The rungs that some rubric of `problem` measures speed against.
    pub fn rival_rungs(&self, problem: &Problem) -> Vec<Rung> {
        let toolchains = self.toolchains.keys();
        let toolchains = toolchains.map(|name| Some(name.as_str())).chain([None]);
        let parts = Vec::from_iter(toolchains.flat_map(|name| self.parts(&problem.name, name)));
        let is_rival = |rung: &Rung| {
            parts
                .iter()
                .any(|part| part.rubric.speed.against == rung.name)
        };
        problem.rungs().into_iter().filter(is_rival).collect()
    }

    /// The rungs that `--variants` may name.
    pub fn choosable_rungs(&self, problem: &Problem) -> Vec<Rung> {
        match problem.ladder {
            Some(false) => self.rival_rungs(problem),
            _ => problem.rungs(),
        }
    }

    /// The variants that programs are ranked beside, unless the user chooses.
    pub fn landmarks(&self, problem: &Problem) -> Vec<String> {
        let variants = problem.variants().into_iter().map(|(name, _)| name);
        let rivals = self.rival_rungs(problem).into_iter().map(|rung| rung.name);
        variants.chain(rivals).map(str::to_owned).collect()
    }
}
