//! `[grading.PROBLEM.parts.NAME]`: several programs in one hand-in. docs/parts.md describes the keys.

use std::num::NonZeroU16;

use serde::Deserialize;

use super::rubric::{Rubric, with_rubric_keys};
use super::{Config, FilePattern, REFERENCE, Toolchain, pick};
use crate::support::error::{Error, Result};

with_rubric_keys! {
    #[derive(Debug, Clone, Default, Deserialize)]
    #[serde(deny_unknown_fields, default)]
    pub struct PartKeys {
        toolchain: Option<String>,
        folder: Option<String>,
        files: Option<Vec<FilePattern>>,
        target: Option<String>,
        nodes: Option<NonZeroU16>,
    }
}

/// Which of a hand-in's programs to build. The default is its only one.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct ProgramChoice {
    /// The folder that holds the program's project.
    pub folder: Option<String>,
    /// The sources to build.
    pub files: Option<Vec<FilePattern>>,
    /// A target of make or CMake. In a project without a build file, the source with the `main`.
    pub target: Option<String>,
}

/// One program of a hand-in, and what it can earn. A problem without parts has one that has no name.
#[derive(Debug, Clone)]
pub struct Part {
    pub name: Option<String>,
    /// `None` leaves it to the chosen files.
    pub toolchain: Option<String>,
    pub choice: ProgramChoice,
    /// Overrides the `nodes` of its toolchain, if that one uses MPI.
    pub nodes: Option<NonZeroU16>,
    pub rubric: Rubric,
}

impl Config {
    pub fn has_parts(&self, problem: &str) -> bool {
        !self.grading(problem).parts.is_empty()
    }

    /// What is judged of a hand-in. `toolchain` is the whole hand-in's, which named parts ignore.
    pub fn parts(&self, problem: &str, toolchain: Option<&str>) -> Vec<Part> {
        let names = self
            .grading(problem)
            .parts
            .keys()
            .map(|name| Some(name.as_str()));
        let names = names.chain((!self.has_parts(problem)).then_some(None));
        Vec::from_iter(names.map(|name| self.part(problem, name, toolchain)))
    }

    /// Without a known `name`, this is the hand-in as one program with `toolchain`.
    pub fn part(&self, problem: &str, name: Option<&str>, toolchain: Option<&str>) -> Part {
        let grading = self.grading(problem);
        let Some((name, keys)) = name.and_then(|name| grading.parts.get_key_value(name)) else {
            return Part {
                name: None,
                toolchain: toolchain.map(str::to_owned),
                choice: ProgramChoice::default(),
                nodes: None,
                rubric: self.rubric(problem, toolchain),
            };
        };
        let toolchain = keys.toolchain.as_ref().or(grading.toolchain.as_ref());
        let toolchain = toolchain.and_then(|name| Some(self.toolchain(name).ok()?.0));
        let plain = |folder: &String| {
            folder
                .trim_start_matches("./")
                .trim_end_matches('/')
                .to_owned()
        };
        Part {
            name: Some(name.clone()),
            toolchain: toolchain.map(str::to_owned),
            choice: ProgramChoice {
                folder: keys.folder.as_ref().map(plain),
                files: keys.files.clone(),
                target: keys.target.clone(),
            },
            nodes: keys.nodes,
            rubric: self.rubric_under(keys.rubric_keys(), problem, toolchain),
        }
    }

    /// The most nodes that a program of `part` can need. Without a toolchain, any may be chosen.
    pub fn most_nodes(&self, part: &Part) -> usize {
        let may_build = |name: &String| part.toolchain.as_ref().is_none_or(|own| own == name);
        let toolchains = self.toolchains.iter().filter(|(name, _)| may_build(name));
        let counts = toolchains.map(|(_, own)| own.on_nodes(part.nodes).node_count());
        counts.max().unwrap_or(1)
    }

    /// A variant with MPI gets the nodes of the part that has its name, or that is compared with it.
    pub fn nodes_of_variant(&self, problem: &str, variant: &str) -> Option<NonZeroU16> {
        if variant == REFERENCE {
            return self.problems[problem]
                .reference_ranks
                .map(|_| NonZeroU16::MIN);
        }
        Some(self.parts_that_set_nodes(problem, variant).first()?.1)
    }

    /// A variant with MPI has one time, so it cannot be the rival of parts on different numbers of nodes.
    pub fn check_nodes_of_variant(&self, problem: &str, variant: &str) -> Result<()> {
        let parts = self.parts_that_set_nodes(problem, variant);
        let Some([(one, nodes), (other, others)]) = parts.array_windows().find(|[a, b]| a.1 != b.1)
        else {
            return Ok(());
        };
        Err(self.fault(
            &["grading", problem, "parts", other],
            format_args!(
                "the parts `{one}` and `{other}` measure speed against `{variant}`, but run on {nodes} and \
                 {others} nodes; name that solution once for each part in `variants`"
            ),
        ))
    }

    fn parts_that_set_nodes(&self, problem: &str, variant: &str) -> Vec<(String, NonZeroU16)> {
        let parts = self.parts(problem, None);
        let with_nodes = |part: &Part| {
            let toolchain = part
                .toolchain
                .as_ref()
                .and_then(|name| self.toolchains.get(name));
            let of_toolchain =
                (toolchain.filter(|own| own.mpi)).map(|own| own.nodes.unwrap_or(NonZeroU16::MIN));
            Some((part.name.clone()?, part.nodes.or(of_toolchain)?))
                .filter(|_| variant != REFERENCE)
        };
        match parts
            .iter()
            .filter_map(with_nodes)
            .find(|(name, _)| name == variant)
        {
            Some(namesake) => vec![namesake],
            None => {
                let rivals = parts
                    .iter()
                    .filter(|part| part.rubric.speed.against == variant);
                rivals.filter_map(with_nodes).collect()
            }
        }
    }

    /// Puts every MPI program on this many nodes, whatever the settings say.
    pub fn override_nodes(&mut self, nodes: NonZeroU16) {
        for toolchain in self.toolchains.values_mut() {
            *toolchain = toolchain.on_nodes(Some(nodes));
        }
        let parts = self
            .grading
            .values_mut()
            .flat_map(|own| own.parts.values_mut());
        parts.for_each(|keys| keys.nodes = None);
    }

    /// The part that a user has named.
    pub fn named_part(&self, problem: &str, name: &str) -> Result<Part> {
        if !self.has_parts(problem) {
            return Err(Error::input(format_args!(
                "{problem} has no parts in judge.toml; --target chooses one of a project's programs"
            )));
        }
        let (name, _) = pick("part", name, &self.grading(problem).parts)?;
        Ok(self.part(problem, Some(name), None))
    }

    pub(super) fn validate_parts(&self, problem: &str) -> Result<()> {
        let spec = self.problem(problem)?.1;
        for (name, keys) in &self.grading(problem).parts {
            let fault = |key: &[&str], cause: &dyn std::fmt::Display| {
                self.fault(&[&["grading", problem, "parts", name], key].concat(), cause)
            };
            let is_plain = |letter: char| {
                letter.is_ascii_lowercase() || letter.is_ascii_digit() || "-_".contains(letter)
            };
            if !name.starts_with(char::is_alphanumeric) || !name.chars().all(is_plain) {
                return Err(fault(
                    &[],
                    &"a part's name has only small letters, digits, `-` and `_`",
                ));
            } else if let Some(own) = &keys.toolchain {
                self.toolchain(own)
                    .map_err(|cause| fault(&["toolchain"], &cause))?;
            }
            let Part {
                toolchain,
                choice,
                rubric,
                ..
            } = self.part(problem, Some(name), None);
            let toolchain = toolchain
                .as_ref()
                .map(|name| (name, &self.toolchains[name]));
            let found = (keys.rubric_keys().fault(spec))
                .or_else(|| Some(("scaling", rubric.scaling_fault(spec)?)))
                .or_else(|| choice.fault(toolchain))
                .or_else(|| {
                    keys.nodes.filter(|count| count.get() > 1)?;
                    Some(("nodes", toolchain?.1.spreading_fault()?.to_owned()))
                });
            if let Some((key, cause)) = found {
                return Err(fault(&[key], &cause));
            }
        }
        Ok(())
    }
}

impl ProgramChoice {
    /// The key that cannot work, and why.
    fn fault(&self, toolchain: Option<(&String, &Toolchain)>) -> Option<(&'static str, String)> {
        let is_outside = |folder: &String| {
            folder
                .split('/')
                .any(|name| ["", ".", ".."].contains(&name))
        };
        if self.folder.as_ref().is_some_and(is_outside) {
            return Some((
                "folder",
                "expected a folder inside the hand-in, such as `mpi`".into(),
            ));
        } else if self.files.as_ref().is_some_and(Vec::is_empty) {
            return Some(("files", "the list is empty".into()));
        }
        let unfit = toolchain.filter(|(_, own)| own.build_tool().is_none()).map(|(name, _)| {
            format!(
                "the toolchain `{name}` has no targets. Choose one that builds with make or CMake, such as \
                 `make` or `make-mpi`, or choose the sources with `files`"
            )
        });
        Some((
            "target",
            check_target(self.target.as_ref()?)
                .err()
                .map(str::to_owned)
                .or(unfit)?,
        ))
    }
}

/// make would take some words for an option or a variable.
pub fn check_target(word: &str) -> Result<String, &'static str> {
    match word.is_empty() || word.starts_with('-') || word.contains(['=', ';']) {
        true => Err("expected the name of one target or source file, such as `storms_omp`"),
        false => Ok(word.to_owned()),
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum BuildTool {
    Make,
    Cmake,
}

impl Toolchain {
    /// The program that its build starts, if that one has targets.
    pub fn build_tool(&self) -> Option<BuildTool> {
        match self.build.as_deref()?.first()?.rsplit('/').next()? {
            "make" | "gmake" => Some(BuildTool::Make),
            "cmake" if self.builds_with("{cmake_build}") => Some(BuildTool::Cmake),
            _ => None,
        }
    }
}
