//! A student's first project: a problem's starter, with the files that one toolchain needs.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::built_in_starter::{in_other_language, is_other_language};
use super::detect::without_comments;
use super::source::is_compiled;
use crate::config::{Config, Toolchain};
use crate::support::embedded::reference;
use crate::support::error::{Error, Result};
use crate::support::text;

/// The last line of every C starter.
const PLAIN_MAIN: &str = "int main(int argc, char **argv) { return solve(argc, argv); }";
const MAX_BYTES: u64 = 16 << 20;

/// The statement of a built-in problem, or of a course's own if it has one.
pub fn statement(config: &Config, problem: &str) -> Result<Option<String>> {
    match &config.problem(problem)?.1.statement {
        Some(path) => course_file(config, path).map(Some),
        None => Ok(reference(problem, "statement.md").map(str::to_owned)),
    }
}

/// A starter or statement that judge.toml names.
pub fn course_file(config: &Config, path: &Path) -> Result<String> {
    text::read(&config.resolve(path), MAX_BYTES)
}

/// The code that `podium new` hands out for a problem, with any toolchain.
pub struct Starters(HashSet<String>);

impl Starters {
    pub fn of(config: &Config, problem: &str) -> Self {
        // Not every toolchain has a starter.
        let projects = (config.toolchains.keys()).flat_map(|name| project(config, problem, name));
        let code = projects.filter_map(|files| Some(bare_code(&files.first()?.1)));
        Self(code.collect())
    }

    /// Whether the code among `files` is a starter's, apart from blanks, comments and file names.
    pub fn are_all<'a>(&self, files: impl IntoIterator<Item = (&'a PathBuf, &'a Vec<u8>)>) -> bool {
        let (compiled, others): (Vec<_>, Vec<_>) =
            files.into_iter().partition(|(path, _)| is_compiled(path));
        // A script beside a compiled program is no part of it.
        let others = others
            .into_iter()
            .filter(|(path, _)| compiled.is_empty() && is_other_language(path));
        let mut code = compiled.iter().copied().chain(others).peekable();
        code.peek().is_some()
            && code.all(|(_, bytes)| self.0.contains(&bare_code(&String::from_utf8_lossy(bytes))))
    }
}

fn bare_code(text: &str) -> String {
    let code = without_comments(text.trim_start_matches('\u{feff}'));
    let lines = code.lines().filter_map(|line| line.split("//").next());
    lines.flat_map(str::split_whitespace).collect()
}

/// Writes the project into `folder`, where it replaces nothing.
pub fn write_project(
    config: &Config,
    problem: &str,
    toolchain: &str,
    folder: &Path,
    judge_command: &str,
) -> Result<()> {
    let mut files = project(config, problem, toolchain)?;
    let template = reference("projects", "README.md").unwrap_or_default();
    let readme = template
        .replace("{problem}", problem)
        .replace("{command}", judge_command);
    files.push(("README.md".into(), readme));

    if let Some(taken) = files
        .iter()
        .map(|(name, _)| folder.join(name))
        .find(|path| path.symlink_metadata().is_ok())
    {
        return Err(Error::in_file(
            &taken,
            "it exists already; choose another folder",
        ));
    }
    for (name, contents) in files {
        let path = folder.join(name);
        fs::create_dir_all(path.parent().unwrap_or(folder))
            .and_then(|()| fs::write(&path, contents))
            .map_err(|cause| Error::unwritable(&path, &cause))?;
    }
    Ok(())
}

/// The starter comes first.
fn project(config: &Config, problem: &str, toolchain_name: &str) -> Result<Vec<(PathBuf, String)>> {
    let ((_, spec), (_, toolchain)) = (config.problem(problem)?, config.toolchain(toolchain_name)?);
    let name = toolchain.starter.clone();
    let name = name.ok_or_else(|| {
        Error::input(format_args!(
            "the toolchain `{toolchain_name}` has no starter"
        ))
    })?;
    let is_rust = |path: &Path| path.extension().is_some_and(|extension| extension == "rs");

    let embedded = if is_rust(&name) {
        "starter.rs"
    } else {
        "starter.c"
    };
    let fits = |path: &Path| match is_other_language(&name) {
        true => path.extension() == name.extension(),
        false => is_rust(path) == is_rust(&name),
    };
    let starter = match &spec.starter {
        Some(path) if fits(path) => Some(course_file(config, path)?),
        _ if is_other_language(&name) => in_other_language(problem, toolchain, &name),
        _ => reference(problem, embedded).map(str::to_owned),
    };
    let starter = starter.ok_or_else(|| {
        Error::input(format_args!(
            "{problem} has no starter for the toolchain `{toolchain_name}`"
        ))
    })?;

    let starter = if is_other_language(&name) {
        starter
    } else {
        dress(&starter, toolchain)
    };
    let mut files = vec![(name, starter)];
    files.extend(statement(config, problem)?.map(|text| ("statement.md".into(), text)));
    if let Some(manifest) = toolchain.detect.files.first() {
        let template = reference("projects", &format!("{toolchain_name}.in"));
        files.extend(template.map(|template| (manifest.into(), template.to_owned())));
    }
    Ok(files)
}

/// Adds the headers by which the toolchain is recognised, and for MPI a `main` that starts it.
fn dress(starter: &str, toolchain: &Toolchain) -> String {
    let choices = toolchain
        .detect
        .lines
        .iter()
        .map(|choices| choices.split('|').map(str::trim));
    let headers =
        choices.filter_map(|mut choices| choices.find(|line| line.starts_with("#include")));
    let headers: String = headers.map(|line| format!("{line}\n")).collect();
    let first_include = starter.find("#include").unwrap_or(0);
    let dressed = [
        &starter[..first_include],
        &headers,
        &starter[first_include..],
    ]
    .concat();
    match reference("projects", "mpi_main.c").filter(|_| toolchain.mpi) {
        Some(main) => dressed.replace(PLAIN_MAIN, main.trim_end()),
        None => dressed,
    }
}
