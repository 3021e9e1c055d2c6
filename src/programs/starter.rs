//! A student's first project: a problem's starter and provided files, for one toolchain.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::built_in_starter::{in_other_language, is_other_language};
use super::detect::{detect, without_comments};
use super::hand_in::{Files, file_name, includes};
use super::source::is_compiled;
use super::{Handout, Provided, Source, mark, write_new_files};
use crate::config::{Config, Problem, Starter, Toolchain};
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

fn course_file(config: &Config, path: &Path) -> Result<String> {
    text::read(&config.resolve(path), MAX_BYTES)
}

/// The code that `podium new` hands out for a problem, with any toolchain.
pub struct Starters(HashSet<String>);

impl Starters {
    pub fn of(config: &Config, problem: &str) -> Self {
        // Not every toolchain has a starter.
        let names = config.toolchains.keys();
        let files = names
            .flat_map(|name| starter_project(config, problem, name))
            .flatten();
        let code = files
            .filter(|(path, _)| is_compiled(path.as_ref()) || is_other_language(path.as_ref()));
        Self(
            code.map(|(_, bytes)| bare_code(&String::from_utf8_lossy(&bytes)))
                .collect(),
        )
    }

    /// The code in the course's own starters and provided files.
    pub fn course_code(config: &Config, problem: &Problem) -> Result<Vec<(String, Vec<u8>)>> {
        let (handout, mut code) = (Handout::new(config, problem), Vec::new());
        for path in problem.starter.iter().flat_map(Starter::paths) {
            code.extend(handout.read("starter", path)?);
        }
        code.extend(
            Provided::of(config, problem)?
                .into_iter()
                .flat_map(|own| own.files()),
        );
        code.retain(|(_, bytes)| text::is_utf16(bytes) || !bytes.contains(&0));
        Ok(code)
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
    let mut files = starter_project(config, problem, toolchain)?;
    let template = reference("projects", "README.md").unwrap_or_default();
    let mut readme = template
        .replace("{problem}", problem)
        .replace("{command}", judge_command);
    let spec = config.problem(problem)?.1;
    if !spec.suites().contains_key("full") {
        let lines = readme.split_inclusive('\n');
        readme = lines
            .filter(|line| !line.contains("--suite full"))
            .collect();
    }
    if let Some(provided) = Provided::of(config, spec)? {
        readme += &format!("\n{}\n", provided.rules());
    }
    files.entry("README.md".into()).or_insert(readme.into());
    write_new_files(&files, folder)
}

/// The toolchains whose starters differ. A project that is handed out as it is counts only for the
/// toolchain that recognises it.
pub fn starter_toolchains<'a>(config: &'a Config, problem: &Problem) -> Vec<&'a str> {
    let is_one_project = match &problem.starter {
        Some(Starter::ByToolchain(_)) => false,
        Some(Starter::Shared(path)) if config.resolve(path).is_dir() => true,
        _ => problem.provided.is_some(),
    };
    let is_offered = |name: &&str| {
        starter_project(config, &problem.name, name).is_ok_and(|files| {
            let found = detect(config, &Source::from_files(files));
            !is_one_project || found.is_none_or(|(found, _)| found == *name)
        })
    };
    let names = config.toolchains.keys().map(String::as_str);
    names.filter(is_offered).collect()
}

/// The starter for one toolchain, with the provided files and the statement.
pub fn starter_project(config: &Config, problem: &str, toolchain: &str) -> Result<Files> {
    let ((_, spec), toolchain) = (config.problem(problem)?, config.toolchain(toolchain)?);
    let (handout, provided) = (Handout::new(config, spec), Provided::of(config, spec)?);
    let is_whole = (provided.as_ref()).is_some_and(Provided::defines_program);
    let mut files = match &spec.starter {
        Some(Starter::ByToolchain(paths)) => {
            let path = paths.get(toolchain.0).ok_or_else(|| {
                let names = Vec::from_iter(paths.keys().map(String::as_str)).join(", ");
                Error::input(format_args!(
                    "{problem} has no starter for the toolchain `{}`; choose from: {names}",
                    toolchain.0
                ))
            })?;
            as_saved(config, &handout, path)?
        }
        Some(Starter::Shared(path)) if is_whole || config.resolve(path).is_dir() => {
            as_saved(config, &handout, path)?
        }
        // podium's own starter has a `main`, so it does not fit such provided files.
        None if is_whole => Files::new(),
        Some(Starter::Shared(path)) => adapted(config, problem, Some(path), toolchain)?,
        None => adapted(config, problem, None, toolchain)?,
    };
    if let Some(provided) = provided {
        files = provided.add_to_starter(files).ok_or_else(|| {
            Error::input(format_args!(
                "{problem} has no `starter` that fits its provided files"
            ))
        })?;
    }
    // The judge supplies this header, but the project must also build without podium.
    let has_mark = |(_, code): &(&String, &Vec<u8>)| includes(code, mark::HEADER);
    let users = files.iter().filter(has_mark);
    for folder in
        Vec::from_iter(users.map(|(path, _)| path[..path.len() - file_name(path).len()].to_owned()))
    {
        files
            .entry(folder + mark::HEADER)
            .or_insert(mark::header().into());
    }
    files.extend(statement(config, problem)?.map(|text| ("statement.md".into(), text.into())));
    handout.check("starter", &files)?;
    Ok(files)
}

/// A single file is handed out as UTF-8.
fn as_saved(config: &Config, handout: &Handout, path: &Path) -> Result<Files> {
    match config.resolve(path).is_file() {
        true => Ok([(Source::name_of(path), course_file(config, path)?.into())].into()),
        false => handout.read("starter", path),
    }
}

/// The course's one starter file, or podium's own, with the name and the build file that the
/// toolchain expects.
fn adapted(
    config: &Config,
    problem: &str,
    own: Option<&Path>,
    (toolchain_name, toolchain): (&str, &Toolchain),
) -> Result<Files> {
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
    let starter = match own {
        Some(path) if fits(path) => Some(course_file(config, path)?),
        _ if is_other_language(&name) => in_other_language(problem, toolchain, &name),
        _ => reference(problem, embedded).map(str::to_owned),
    };
    let starter = starter.ok_or_else(|| {
        Error::input(format_args!(
            "{problem} has no starter for the toolchain `{toolchain_name}`"
        ))
    })?;

    let starter = match is_other_language(&name) {
        true => starter,
        false => dress(&starter, toolchain),
    };
    let mut files = Files::from([(name.to_string_lossy().into_owned(), starter.into())]);
    if let Some(manifest) = toolchain.detect.files.first() {
        let template = reference("projects", &format!("{toolchain_name}.in"));
        files.extend(template.map(|template| (manifest.clone(), template.into())));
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
