//! Finds the folder of a download that holds the class. A single folder at the top may wrap the
//! class, or be one student's.

use super::contents::Programs;
use super::download::{Download, Entry};
use super::layouts::Layout;
use crate::config::Config;
use crate::programs::hand_in::{Reader, Refusable};
use crate::support::text::quote;

const MAX_DEPTH: usize = 8;
/// ILIAS puts it beside the submissions.
const FEEDBACK_FOLDER: &str = "Feedback_files";
const CLASS_WORDS: &str = "submissions abgaben class students";
/// What a student calls the parts and versions of a program, apart from numbers.
const PROJECT_WORDS: &str = "main src source code test tests old new final backup build examples \
    seq serial sequential parallel omp openmp mpi cuda cpu gpu v version part task ex exercise lab \
    hw problem solution attempt";

/// One folder of a download.
pub struct Level {
    /// From the top, with a `/` after each name.
    pub path: String,
    pub name: String,
    pub entries: Vec<Entry>,
    /// The entries that lie beside the folders of `path`.
    pub passed: Vec<Entry>,
}

impl Level {
    pub fn top(name: &str, entries: Vec<Entry>) -> Self {
        Self {
            path: String::new(),
            name: name.to_owned(),
            entries,
            passed: Vec::new(),
        }
    }

    /// The folder at `path` below this one.
    pub fn below(self, path: &str) -> Refusable<Self> {
        let mut names = path.split('/').filter(|name| !["", "."].contains(name));
        names.try_fold(self, |level, name| {
            let folder = level.entries.iter().find(|entry| entry.name == name);
            (folder.and_then(|folder| level.enter(folder)))
                .ok_or_else(|| format!("it has no folder {}", quote(level.path.clone() + name)))
        })
    }

    fn enter(&self, folder: &Entry) -> Option<Self> {
        let others = self
            .entries
            .iter()
            .filter(|entry| entry.name != folder.name);
        Some(Self {
            path: format!("{}{}/", self.path, folder.name),
            name: folder.name.clone(),
            entries: folder.children()?,
            passed: self.passed.iter().chain(others).cloned().collect(),
        })
    }

    /// The one entry that may hold programs, if it is a folder and no git clone.
    fn only_folder(&self) -> Option<&Entry> {
        let mut others = (self.entries.iter())
            .filter(|entry| entry.may_hold_program() && entry.name != FEEDBACK_FOLDER);
        others
            .next()
            .filter(|only| only.is_folder && !only.is_clone() && others.next().is_none())
    }

    fn has_project_names(&self) -> bool {
        let entries = self.entries.iter().filter(|entry| entry.may_hold_program());
        let stems = Vec::from_iter(entries.map(|entry| {
            entry
                .name
                .split('.')
                .next()
                .unwrap_or_default()
                .to_lowercase()
        }));
        let is_project_word = |stem: &String| {
            let word = stem.trim_matches(|letter: char| !letter.is_alphabetic());
            PROJECT_WORDS.split_whitespace().any(|known| known == word)
        };
        // As in `energy.c` and `energy_v2.c`.
        let is_variant = |stem: &String| {
            (stem.rsplit_once(['_', '-', ' ']))
                .is_some_and(|(start, _)| stems.iter().any(|own| own == start))
        };
        stems.iter().any(is_project_word) || (stems.len() == 2 && stems.iter().any(is_variant))
    }
}

/// The class's folder, and the LMS that named its entries. `is_student` knows the stored names.
pub fn find_class(
    config: &Config,
    download: &mut Download,
    top: Level,
    is_student: &dyn Fn(&str) -> bool,
) -> (Level, Layout) {
    let mut levels = vec![top];
    while let Some(level) = levels.last() {
        if let Some(layout) = Layout::of(&level.name, &level.entries) {
            return (levels.swap_remove(levels.len() - 1), layout);
        }
        match level.only_folder().and_then(|folder| level.enter(folder)) {
            Some(inner) if levels.len() < MAX_DEPTH => levels.push(inner),
            _ => break,
        }
    }
    let deepest = levels.len() - 1;
    let is_class_name = |level: &Level| {
        let name = level.name.to_lowercase();
        CLASS_WORDS.split(' ').any(|word| word == name)
            // A zip is often named after the folder that was zipped.
            || levels[0].name.strip_suffix(".zip") == Some(level.path.trim_end_matches('/'))
    };
    let named = (1..=deepest)
        .rfind(|&at| is_class_name(&levels[at]))
        .unwrap_or(0);
    let holds_programs = |folder: &Entry| {
        let files = download.read(folder, "", &mut Reader::default());
        // A whole class may be larger than one hand-in may be.
        files.map_or(levels[deepest].entries.len() > 2, |files| {
            Programs::among(config, &files).names.len() > 1 || Programs::are_a_class(config, files)
        })
    };
    let is_class = deepest > named
        && !levels[named + 1..]
            .iter()
            .any(|level| is_student(&level.name))
        && !levels[deepest].has_project_names()
        && levels[deepest - 1]
            .only_folder()
            .is_some_and(holds_programs);
    (
        levels.swap_remove(if is_class { deepest } else { named }),
        Layout::Plain,
    )
}
