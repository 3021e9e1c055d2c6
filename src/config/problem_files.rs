//! The keys of a problem that name files, and where their paths start.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use toml::{Table, Value};

use super::part::check_target;
use super::{Config, Problem, Variant};
use crate::support::error::Result;

/// Holds the keys of `[problems.NAME]` in a problem's folder.
pub const PROBLEM_FILE: &str = "problem.toml";
const DEFAULT_WRONG: &str = "wrong";
/// Every text in these keys is a path.
const PATH_KEYS: [&str; 7] = [
    "statement",
    "starter",
    "reference",
    "variants",
    "provided",
    "public_data",
    "wrong",
];
const COMMAND_KEYS: [&str; 2] = ["generator", "validator"];

/// Each path is a file or a folder.
#[derive(Debug, Clone, Deserialize)]
#[serde(
    untagged,
    expecting = "expected a path, or a table with a path for each toolchain"
)]
pub enum Starter {
    Shared(PathBuf),
    ByToolchain(BTreeMap<String, PathBuf>),
}

impl Starter {
    pub fn paths(&self) -> Vec<&Path> {
        match self {
            Self::Shared(path) => vec![path],
            Self::ByToolchain(paths) => paths.values().map(PathBuf::as_path).collect(),
        }
    }
}

/// Chooses files of a project, as a line of .gitignore does: `*_core.*`, `src/*.c` or `kernels/`.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct FilePattern(glob::Pattern);

impl TryFrom<String> for FilePattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let plain = text.trim_start_matches("./").trim_matches('/');
        if plain.is_empty() || plain.split('/').any(|name| name == "..") {
            return Err(format!("`{text}` is not a path inside a project"));
        } else if plain.contains(['{', '}']) {
            return Err(format!("`{text}` has braces; list each pattern by itself"));
        }
        let pattern = glob::Pattern::new(plain);
        (pattern.map(Self)).map_err(|fault| format!("`{text}` is no pattern: {}", fault.msg))
    }
}

impl FilePattern {
    pub fn as_str(&self) -> &str {
        self.0.as_str()
    }

    pub fn has_wildcard(text: &str) -> bool {
        text.contains(['*', '?', '['])
    }

    /// Whether it matches the file at `path`, or a folder above it. Without a `/`, it matches a name
    /// at any depth.
    pub fn matches(&self, path: &str) -> bool {
        if !self.as_str().contains('/') {
            return path.split('/').any(|name| self.0.matches(name));
        }
        let options = glob::MatchOptions {
            require_literal_separator: true,
            ..glob::MatchOptions::new()
        };
        (Path::new(path).ancestors()).any(|path| self.0.matches_path_with(path, options))
    }

    /// Whether it could match a file with this extension.
    pub fn allows_extension(&self, extension: &str) -> bool {
        let name = self.as_str().rsplit('/').next().unwrap_or_default();
        let own = name
            .rsplit_once('.')
            .map(|(_, own)| glob::Pattern::new(own));
        own.is_none_or(|own| own.is_ok_and(|own| own.matches(extension)))
    }

    /// Whether it matches the file at `path` by its name, and not only by its kind or its folder.
    /// `*_core.*` names files, but `*.c` and `src/` do not.
    pub fn names(&self, path: &str) -> bool {
        let last = |text: &str| text.rsplit('/').next().unwrap_or_default().to_owned();
        let own = last(self.as_str());
        let stem = own.split('.').next().unwrap_or_default();
        self.matches(path)
            && stem.contains(|letter| !"*?".contains(letter))
            && glob::Pattern::new(&own).is_ok_and(|own| own.matches(&last(path)))
    }
}

/// How a problem's settings mention a file.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Mention {
    /// The value of this key, which is always a path.
    Path(&'static str),
    /// The first word of a command: a file, a project's folder, or an installed program.
    Program,
    /// A later word of a command, or a word of a case's `args`. Only some name files.
    Word,
}

impl Mention {
    /// Whether the text is meant as a path, given the `place` where that path would lead.
    pub fn is_path(self, place: &Path) -> bool {
        match self {
            Self::Path(_) => true,
            Self::Program => place.exists(),
            Self::Word => place.is_file(),
        }
    }
}

/// Lets `edit` change each text that may be a path in the keys of a problem.
pub fn edit_paths(
    problem: &mut Table,
    edit: &mut dyn FnMut(Mention, &mut String) -> Result<()>,
) -> Result<()> {
    for key in PATH_KEYS {
        for text in problem.get_mut(key).into_iter().flat_map(texts) {
            edit(Mention::Path(key), text)?;
        }
    }
    for key in COMMAND_KEYS {
        let command = problem.get_mut(key).into_iter().flat_map(words);
        for (index, word) in command.enumerate() {
            edit([Mention::Program, Mention::Word][index.min(1)], word)?;
        }
    }
    let cases = problem.get_mut("cases").and_then(Value::as_table_mut);
    let cases = cases.into_iter().flatten();
    let lists = cases.filter_map(|(_, case)| case.get_mut("args"));
    (lists.flat_map(words)).try_for_each(|word| edit(Mention::Word, word))
}

fn texts(value: &mut Value) -> Vec<&mut String> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter_mut().flat_map(texts).collect(),
        Value::Table(table) => table.iter_mut().flat_map(|(_, own)| texts(own)).collect(),
        _ => Vec::new(),
    }
}

/// A command that was written as one string becomes a list.
fn words(value: &mut Value) -> Vec<&mut String> {
    if let Some(words) = value.as_str().and_then(shlex::split) {
        *value = words.into();
    }
    texts(value)
}

impl Problem {
    /// The folder of programs that must be rejected, from the course's folder. It may not exist.
    pub fn wrong_folder(&self) -> PathBuf {
        let default = || self.from.clone().unwrap_or_default().join(DEFAULT_WRONG);
        self.wrong.clone().unwrap_or_else(default)
    }

    /// Every path that a key names, with that key. Commands and cases are left out.
    pub fn named_paths(&self) -> Vec<(Vec<&str>, &Path)> {
        let single = [
            ("reference", &self.reference),
            ("statement", &self.statement),
            ("provided", &self.provided),
            ("wrong", &self.wrong),
        ];
        let single = single.into_iter();
        let mut named = Vec::from_iter(single.filter_map(|(key, path)| {
            let path: &Path = path.as_ref()?;
            Some((vec![key], path))
        }));
        for path in &self.public_data {
            named.push((vec!["public_data"], path));
        }
        for (name, path) in &self.staff_variants {
            named.push((vec!["variants", name], path));
        }
        match &self.starter {
            Some(Starter::Shared(path)) => named.push((vec!["starter"], path)),
            Some(Starter::ByToolchain(paths)) => {
                let each = paths.iter();
                named.extend(each.map(|(name, path)| (vec!["starter", name], path.as_path())));
            }
            None => {}
        }
        named
    }

    /// Fails at the first key whose file is missing.
    pub fn check_paths(&self, config: &Config) -> Result<()> {
        let mut named = self.named_paths().into_iter();
        match named.find(|(_, path)| !config.resolve(path).exists()) {
            Some((keys, path)) => {
                let cause = format!("there is no file or folder {}", path.display());
                Err(self.fault(config, &keys, cause))
            }
            None => Ok(()),
        }
    }

    pub(super) fn validate_files(&self, config: &Config) -> Result<()> {
        if let Some(Starter::ByToolchain(paths)) = &self.starter {
            for name in paths.keys() {
                let known = config.toolchain(name);
                known.map_err(|cause| self.fault(config, &["starter", name], cause))?;
            }
        }
        for (name, target) in &self.targets {
            let fault = |cause: &dyn Display| self.fault(config, &["targets", name], cause);
            if let Variant::BuiltIn(_) | Variant::Rung(_) =
                self.variant(name).map_err(|cause| fault(&cause))?
            {
                return Err(fault(&"this variant is built in"));
            }
            check_target(target).map_err(|cause| fault(&cause))?;
        }
        if self.editable.as_ref().is_some_and(Vec::is_empty) {
            let cause = "the list is empty, so nothing would be taken from a hand-in";
            return Err(self.fault(config, &["editable"], cause));
        }
        // A problem in judge.toml itself may lack a file until that file is needed.
        match self.from.is_some() || self.provided.is_some() {
            true => self.check_paths(config),
            false => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_matches_like_gitignore_and_names_only_by_a_stem() {
        for (pattern, path, matches, names) in [
            ("*_core.*", "a_core.c", true, true),
            ("*_core.*", "src/a_core.cu", true, true),
            ("*_core.*", "a_core.h.gch/x", true, false),
            ("*_core.*", "core.c", false, false),
            ("*.c", "src/main.c", true, false),
            ("src/*.c", "src/a.c", true, false),
            ("src/*.c", "src/old/a.c", false, false),
            ("src/**/a.c", "src/old/a.c", true, true),
            ("./src/", "src/old/a.c", true, false),
            ("Makefile", "Makefile", true, true),
            ("k+omp.c", "k+omp.c", true, true),
        ] {
            let own = FilePattern::try_from(pattern.to_owned()).unwrap();
            let found = (own.matches(path), own.names(path));
            assert_eq!(found, (matches, names), "{pattern} on {path}");
        }
    }
}
