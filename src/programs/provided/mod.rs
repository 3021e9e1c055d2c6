//! Lays a problem's provided files over a hand-in. docs/provided-files.md states the rules.
//!
//! A provided file is *fixed*, unless `editable` names it: then it is a *template*, which the
//! student's own file replaces.

mod code;
mod make_settings;
mod placement;
mod shadows;

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use self::code::{defines_main, is_build_file, is_header, is_source};
use super::hand_in::{Files, file_name, includes, is_document, is_folder_mark};
use super::{Handout, Source, mark};
use crate::config::{Config, FilePattern, Problem, Toolchain};
use crate::support::content_hash::ContentHash;
use crate::support::error::Result;
use crate::support::text::{self, one_line};

const MAX_REMARKS: usize = 12;

pub struct Provided<'a> {
    config: &'a Config,
    problem: &'a Problem,
    fixed: Files,
    templates: Files,
    /// The paths where the provided files expect the student's.
    expected: BTreeSet<String>,
    /// The fixed files in which a program starts.
    mains: Vec<String>,
    /// The words of the provided build files that could be paths.
    named_in_build: Vec<String>,
    /// The files that fixed code includes, each with whether its name is in quotes.
    included: Vec<(String, bool)>,
}

/// Who wrote a program. The staff's may be in a language that `editable` does not allow.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Author {
    Student,
    Staff,
}

/// A hand-in with the provided files.
pub struct WholeProgram {
    pub source: Source,
    /// Names each file that was changed in vain, left out or filled in.
    pub remarks: Vec<String>,
    /// Why it must not be built.
    pub refusal: Option<String>,
}

impl<'a> Provided<'a> {
    /// `None` if the problem builds hand-ins as they are.
    pub fn of(config: &'a Config, problem: &'a Problem) -> Result<Option<Self>> {
        let files = match (&problem.provided, &problem.editable) {
            (None, None) => return Ok(None),
            (None, Some(_)) => Files::new(),
            (Some(path), _) => {
                // The folder may also hold the problem's other programs, which have their own `main`.
                let commands = [&problem.generator, &problem.validator]
                    .into_iter()
                    .flatten();
                let tools = commands.flat_map(|words| words.first()).map(AsRef::as_ref);
                let named = problem.named_paths().into_iter().map(|(_, path)| path);
                let others = named.chain(tools).map(|path| config.resolve(path));
                let others = Vec::from_iter(others.filter_map(|path| path.canonicalize().ok()));
                let files =
                    Handout::new(config, problem).read_without("provided", path, &others)?;
                if files.keys().all(|path| is_folder_mark(path)) {
                    let cause = format!("{} has no files to provide", path.display());
                    return Err(problem.fault(config, &["provided"], cause));
                }
                files
            }
        };
        Ok(Some(Self::new(config, problem, files)))
    }

    fn new(config: &'a Config, problem: &'a Problem, files: Files) -> Self {
        let is_template = |(path, _): &(String, _)| patterns(problem).any(|own| own.names(path));
        let (templates, fixed): (Files, Files) = files.into_iter().partition(is_template);
        let mains = fixed
            .iter()
            .filter(|(path, code)| defines_main(config, path, code));
        let mut mains = Vec::from_iter(mains.map(|(path, _)| path.clone()));
        if mains.is_empty() {
            mains.extend(code::python_driver(&fixed));
        }
        let all = fixed.iter().chain(&templates);
        let build_files = all.filter(|(path, _)| is_build_file(config, path));
        let mut provided = Self {
            named_in_build: build_files
                .flat_map(|(_, text)| code::paths_in(text))
                .collect(),
            included: fixed
                .values()
                .flat_map(|text| code::included_by(text))
                .collect(),
            config,
            problem,
            fixed,
            templates,
            expected: BTreeSet::new(),
            mains,
        };
        provided.expected = provided.expected_paths();
        provided
    }

    /// Whether the build file or a `main` is provided.
    pub fn defines_program(&self) -> bool {
        self.fixed_build_file().is_some() || !self.mains.is_empty()
    }

    pub fn has_several_mains(&self) -> bool {
        self.mains.len() > 1
    }

    /// The fixed files that belong to each part. Where several programs are provided, only the
    /// helpers do that need neither MPI nor CUDA.
    pub fn shared_files(&self) -> Vec<PathBuf> {
        let is_shared = |(path, text): &(&String, &Vec<u8>)| {
            let is_special = self.mains.contains(path)
                || code::extension(path) == "cu"
                || includes(text, "mpi.h");
            !(self.has_several_mains() && is_special)
        };
        Vec::from_iter(
            self.fixed
                .iter()
                .filter(is_shared)
                .map(|(path, _)| path.into()),
        )
    }

    pub fn has_folder(&self, folder: &str) -> bool {
        self.fixed
            .keys()
            .chain(self.templates.keys())
            .any(|path| Path::new(path).starts_with(folder))
    }

    pub fn files(&self) -> Files {
        let all = self.fixed.iter().chain(&self.templates);
        Files::from_iter(all.map(|(path, bytes)| (path.clone(), bytes.clone())))
    }

    /// `None` if there are no files.
    pub fn hash(&self) -> Option<ContentHash> {
        let files = Some(self.files()).filter(|files| !files.is_empty())?;
        Some(Source::from_files(files).hash())
    }

    /// Tells students which files are theirs.
    pub fn rules(&self) -> String {
        let fixed = Vec::from_iter(self.fixed.keys().filter(|path| !is_folder_mark(path)));
        let fixed = Vec::from_iter(fixed.into_iter().map(|path| format!("`{path}`")));
        match self.editable_list() {
            Some(list) => format!("The judge takes only these files from you: {list}."),
            None => format!("The judge uses its own copies of {}.", fixed.join(", ")),
        }
    }

    fn editable_list(&self) -> Option<String> {
        let each = self.problem.editable.as_ref()?.iter();
        Some(Vec::from_iter(each.map(|own| format!("`{}`", own.as_str()))).join(", "))
    }

    /// A project that builds at home. `None` if it would have no file for the student to work on.
    pub(super) fn add_to_starter(&self, mut starter: Files) -> Option<Files> {
        if let Some(path) = self.lone_source(&starter) {
            self.rename(&mut starter, &path);
        }
        let mut files = self.placed(starter);
        let stems = BTreeSet::from_iter(files.keys().map(|path| code::stem(path).to_owned()));
        for (path, bytes) in &self.templates {
            // The starter's kernel.cu takes the place of the template kernel.c.
            if !(is_source(self.config, path) && stems.contains(code::stem(path))) {
                files.entry(path.clone()).or_insert_with(|| bytes.clone());
            }
        }
        let has_own = !files.is_empty();
        files.extend(self.fixed.clone());
        has_own.then_some(files)
    }

    pub fn lay_over(&self, hand_in: &Source, author: Author) -> WholeProgram {
        let own = hand_in.files.iter();
        let own = own.map(|(path, bytes)| (path.to_string_lossy().into_owned(), bytes.clone()));
        let mut own = Files::from_iter(own);
        let mut remarks = Vec::new();
        let lone = self.lone_source(&own).filter(|path| {
            let is_allowed = |own: &FilePattern| own.allows_extension(&code::extension(path));
            author == Author::Staff
                || self.problem.editable.is_none()
                || patterns(self.problem).any(is_allowed)
        });
        if let Some(path) = &lone
            && let Some(name) = self.rename(&mut own, path)
        {
            remarks.push(format!("{path} was built as {name}"));
        }
        let mut files = self.take(self.placed(own), lone.as_deref(), &mut remarks);
        let refusal = self.refusal(&files);
        for (path, bytes) in &self.templates {
            // A source is never filled in, or a student would get points for the staff's code.
            if !files.contains_key(path) && !is_source(self.config, path) {
                files.insert(path.clone(), bytes.clone());
                remarks.push(format!(
                    "{path} was not handed in, so the provided one was used"
                ));
            }
        }
        files.extend(self.fixed.clone());
        // Python's build starts main.py, and would otherwise guess, perhaps at the student's script.
        if let [driver] = &self.mains[..]
            && code::extension(driver) == "py"
        {
            files.insert("main.py".to_owned(), self.fixed[driver].clone());
        }
        if remarks.len() > MAX_REMARKS {
            let more = remarks.drain(MAX_REMARKS - 1..).count();
            remarks.push(format!(
                "{more} more files or lines were not used as they were handed in"
            ));
        }
        WholeProgram {
            source: Source {
                name: hand_in.name.clone(),
                ..Source::from_files(files)
            },
            remarks: remarks.iter().map(|remark| one_line(remark)).collect(),
            refusal,
        }
    }

    /// Gives the file at `path` the name that is expected for it, and returns that name.
    fn rename(&self, files: &mut Files, path: &str) -> Option<String> {
        // A file that is editable stays as it is, unless a build file needs another name.
        let is_usable = self.is_editable(path)
            && self.fixed_build_file().is_none()
            && self.templates.is_empty();
        let name = self
            .expected_name(path)
            .filter(|name| !is_usable && name != path)?;
        let bytes = files.remove(path)?;
        files.insert(name.clone(), bytes);
        Some(name)
    }

    /// The files of `own` that are built. The `lone` source need not have an editable name.
    fn take(&self, mut own: Files, lone: Option<&str>, remarks: &mut Vec<String>) -> Files {
        for (path, provided) in &self.fixed {
            if own
                .remove(path)
                .is_some_and(|copy| !is_same_text(&copy, provided))
            {
                remarks.push(format!(
                    "{path} is a provided file, so your changes to it were ignored"
                ));
            }
        }
        // A starter comes with this header, which the build supplies again.
        own.retain(|path, code| {
            file_name(path) != mark::HEADER || !is_same_text(code, mark::header().as_bytes())
        });
        let code = own
            .iter()
            .chain(&self.fixed)
            .filter(|(path, _)| self.is_code(path));
        let included =
            HashSet::from_iter(code.flat_map(|(path, text)| code::included_names(path, text)));
        let mut taken = Files::new();
        for (path, bytes) in &own {
            let is_editable = lone == Some(path) || self.is_editable(path);
            let shadow = || self.shadow(path, bytes, &own, &included);
            match is_editable.then(shadow) {
                Some(None) => drop(taken.insert(path.clone(), bytes.clone())),
                // Nobody expects a report or a test's data to be built.
                _ if !self.is_code(path) => {}
                Some(Some(cause)) => remarks.push(format!("{path} was left out: {cause}")),
                None => remarks.push(format!("{path} was left out: it is not an editable file")),
            }
        }
        self.keep_only_settings(&mut taken, remarks);
        taken
    }

    fn is_editable(&self, path: &str) -> bool {
        self.problem.editable.is_none() || patterns(self.problem).any(|own| own.matches(path))
    }

    fn is_code(&self, path: &str) -> bool {
        is_source(self.config, path)
            || is_header(path)
            || is_build_file(self.config, file_name(path))
            || make_settings::is_fragment(path)
    }

    fn refusal(&self, taken: &Files) -> Option<String> {
        let is_work = |path: &String| {
            !is_folder_mark(path) && (self.problem.editable.is_some() || !is_document(path))
        };
        if !taken.keys().any(is_work) {
            return Some(match self.editable_list() {
                Some(list) => {
                    format!("none of its files can be built; this problem takes only {list}")
                }
                None => "it has no file of its own to build with the provided ones".to_owned(),
            });
        }
        // A source that another one includes is not compiled by itself, so `#if 0` or a macro could
        // switch it off.
        let provided = self.fixed.iter().chain(&self.templates);
        let shared: HashSet<String> = provided
            .flat_map(|(path, text)| code::included_names(path, text))
            .collect();
        let is_separate = |name: &String| {
            let is_fixed = || self.fixed.keys().any(|path| file_name(path) == name);
            !self.mains.is_empty()
                && is_source(self.config, name)
                && !shared.contains(name)
                && is_fixed()
        };
        let is_compiled_in =
            |path: &str| self.is_code(path) && !["rs", "py"].contains(&&*code::extension(path));
        let mut own = (taken.iter())
            .filter(|(path, text)| is_compiled_in(path) && !self.has_own_main(path, text));
        own.find_map(|(path, text)| {
            let name = code::included_names(path, text).into_iter().find(is_separate)?;
            Some(one_line(&format!(
                "{path} includes {name}, which is provided and is compiled by itself; include a header instead"
            )))
        })
    }

    /// A provided Makefile may build several programs, of which the student writes some whole.
    fn has_own_main(&self, path: &str, code: &[u8]) -> bool {
        let template = self.templates.get(path);
        self.fixed_build_file().is_some()
            && defines_main(self.config, path, template.map_or(code, Vec::as_slice))
    }

    fn fixed_build_file(&self) -> Option<&String> {
        self.fixed
            .keys()
            .find(|path| is_build_file(self.config, path))
    }

    /// Why the toolchain called `name` must not build `whole`: it would leave out the provided build
    /// file or the provided `main`.
    pub fn bypassed_by(&self, name: &str, whole: &Source) -> Option<String> {
        let (config, toolchain) = (self.config, self.config.toolchains.get(name)?);
        let is_courses_choice =
            config.grading(&self.problem.name).toolchain.as_deref() == Some(name);
        // A course's own toolchain may run the build file's tool without recognising that file.
        let tool = |own: &Toolchain| own.build.as_ref()?.first().cloned();
        let runs_build_file = config.toolchains.values().any(|other| {
            let mut files = other.detect.files.iter().map(Path::new);
            // A provided Makefile must not lose to another build file, such as an editable one.
            let is_used = |file: &Path| match self.fixed_build_file() {
                Some(_) => self.fixed.contains_key(&*file.to_string_lossy()),
                None => whole.files.contains_key(file),
            };
            tool(other) == tool(toolchain) && files.any(is_used)
        });
        if is_courses_choice || runs_build_file {
            return None;
        }
        let is_built = self
            .mains
            .iter()
            .any(|path| code::is_read_by(toolchain, path));
        let skipped = (self.fixed_build_file()).or(self.mains.first().filter(|_| !is_built))?;
        Some(format!(
            "the toolchain `{name}` would not use the provided {skipped}"
        ))
    }
}

fn patterns(problem: &Problem) -> impl Iterator<Item = &FilePattern> {
    problem.editable.iter().flatten()
}

/// An editor or git may change the encoding and the line ends of a file that nobody has edited.
fn is_same_text(one: &[u8], other: &[u8]) -> bool {
    let plain = |bytes| text::with_plain_line_ends(&text::decode(bytes));
    one == other || plain(one).trim_end() == plain(other).trim_end()
}

#[cfg(test)]
mod tests;
