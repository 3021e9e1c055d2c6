//! The contents of the files and folders that judge.toml names, for a fingerprint.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::config::Config;
use crate::programs::hand_in::HandIn;
use crate::programs::{is_code, is_tool_folder};
use crate::support::content_hash::ContentHash;
use crate::support::embedded;
use crate::support::error::Result;
use crate::support::text;

/// What lies here belongs to the machine, and may differ between a cluster's nodes.
const SYSTEM_FOLDERS: [&str; 10] = [
    "/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc", "/sys", "/proc", "/dev", "/nix",
];
/// Only a file up to this size is searched for the files that it includes.
const MAX_SEARCHED_BYTES: u64 = 4 << 20;

/// No absolute path goes into the hash, so a course folder can be moved.
pub struct NamedFiles<'a> {
    config: &'a Config,
    hash: Option<ContentHash>,
    seen: BTreeSet<PathBuf>,
}

impl<'a> NamedFiles<'a> {
    pub fn new(config: &'a Config) -> Self {
        Self {
            config,
            hash: None,
            seen: BTreeSet::new(),
        }
    }

    /// `None` if no file was named.
    pub fn key(self) -> Option<String> {
        self.hash.map(ContentHash::key)
    }

    /// A source file or a project, as it is built.
    pub fn add_program(&mut self, path: &Path) -> Result<()> {
        let source = HandIn::read(self.config, &self.config.resolve(path), &[])?.source;
        self.add_bytes(source.hash().key());
        Ok(())
    }

    /// A case's argument, which may name a file of the course or an embedded one.
    pub fn add_input(&mut self, word: &Path) -> Result<()> {
        let (path, inside) = (self.config.resolve(word), word.strip_prefix("inputs").ok());
        if self.config.folder().is_some() && path.is_file() {
            self.hash = Some(self.hash.take().unwrap_or_default().with_file(&path)?);
        } else if let Some(file) = inside.and_then(|inside| embedded::INPUTS.get_file(inside)) {
            self.add_bytes(file.contents());
        }
        Ok(())
    }

    /// A generator's or a validator's command, whose paths start at the course's folder.
    pub fn add_staff_command(&mut self, words: &[String]) -> Result<()> {
        for (index, word) in words.iter().enumerate() {
            let path = self.config.resolve(word);
            if index == 0 && path.is_dir() {
                self.add_program(&path)?;
            } else if Path::new(word).is_relative() && path.is_file() {
                self.add_code(&path)?;
            } else {
                self.add_absolute_paths(word)?;
            }
        }
        Ok(())
    }

    /// The paths within a word, as in `-I/course/include`, `A=/b:/c` or a shell's command line.
    pub fn add_absolute_paths(&mut self, word: &str) -> Result<()> {
        let pieces =
            word.split(|letter: char| letter.is_whitespace() || "=:,;'\"()<>".contains(letter));
        for piece in [word].into_iter().chain(pieces) {
            let flag = piece
                .strip_prefix(['-', '@'])
                .map(|flag| flag.trim_start_matches(char::is_alphabetic));
            let path = Path::new(flag.unwrap_or(piece));
            let is_system = SYSTEM_FOLDERS.iter().any(|system| path.starts_with(system));
            if path.is_absolute() && (!is_system || self.is_in_course(path)) {
                self.add_path(path)?;
            }
        }
        Ok(())
    }

    /// An entry of `sandbox.readable`. One outside the course's folder is installed software.
    pub fn add_readable(&mut self, path: &Path) -> Result<()> {
        let path = self.config.resolve(path);
        match self.is_in_course(&path) {
            true => self.add_path(&path),
            false => Ok(()),
        }
    }

    fn is_in_course(&self, path: &Path) -> bool {
        let real = path.canonicalize().ok().zip(self.config.folder());
        real.is_some_and(|(real, course)| real.starts_with(course))
    }

    fn add_path(&mut self, path: &Path) -> Result<()> {
        let Ok(real) = path.canonicalize() else {
            return Ok(());
        };
        if real.is_file() {
            return self.add_code(&real);
        } else if !self.seen.insert(real.clone()) || real.iter().count() <= 2 {
            return Ok(());
        }
        // The course's own folder also holds the store and the students' work, and a folder
        // elsewhere may hold gigabytes of libraries. Of those, only the code counts.
        let holds_course = self
            .config
            .folder()
            .is_some_and(|course| course.starts_with(&real));
        let counts_whole = !holds_course && self.is_in_course(&real);
        let walk =
            WalkDir::new(&real)
                .min_depth(1)
                .max_depth(if holds_course { 1 } else { usize::MAX });
        let walk = walk
            .follow_links(counts_whole)
            .sort_by_file_name()
            .into_iter();
        for found in walk
            .filter_entry(|found| !is_tool_folder(&found.file_name().to_string_lossy()))
            .flatten()
        {
            let name = found.path().strip_prefix(&real).unwrap_or(found.path());
            let is_settings = name
                .extension()
                .is_some_and(|extension| extension == "toml");
            if found.path().is_file() && (counts_whole || (is_code(name) && !is_settings)) {
                let hash = self.hash.take().unwrap_or_default();
                self.hash = Some(
                    hash.with(name.as_os_str().as_encoded_bytes())
                        .with_file(found.path())?,
                );
            }
        }
        Ok(())
    }

    /// A file, with the files beside it that it includes or imports.
    fn add_code(&mut self, path: &Path) -> Result<()> {
        if !self.seen.insert(path.to_owned()) {
            return Ok(());
        }
        self.hash = Some(self.hash.take().unwrap_or_default().with_file(path)?);
        imported_by(path)
            .iter()
            .try_for_each(|file| self.add_code(file))
    }

    fn add_bytes(&mut self, bytes: impl AsRef<[u8]>) {
        self.hash = Some(self.hash.take().unwrap_or_default().with(bytes));
    }
}

/// The files in or below its own folder that the code at `path` includes or imports.
pub fn imported_by(path: &Path) -> Vec<PathBuf> {
    let text = text::read(path, MAX_SEARCHED_BYTES).unwrap_or_default();
    let folder = fs::canonicalize(path.parent().unwrap_or(path)).unwrap_or_default();
    let statements = text.lines().map(str::trim_start);
    let statements = statements.filter_map(|line| line.split_once([' ', '\t', '"']));
    let files = statements.flat_map(|(keyword, rest)| {
        let names = rest.split([' ', ',', '"', '\'']);
        let names = names.filter(|name| !name.is_empty());
        // In `from A import B`, B may be a file of the folder A.
        let package = rest.split(' ').next().unwrap_or_default();
        names.flat_map(move |name| match keyword {
            "#include" | "include" => vec![name.to_owned()],
            "source" | "." => Vec::from_iter(name.rsplit('/').next().map(str::to_owned)),
            "import" | "from" => {
                let modules = [name.to_owned(), format!("{package}.{name}")];
                let paths = modules.map(|module| module.trim_start_matches('.').replace('.', "/"));
                (paths
                    .iter()
                    .flat_map(|path| [".py", "/__init__.py"].map(|end| format!("{path}{end}"))))
                .collect()
            }
            _ => Vec::new(),
        })
    });
    let files = files.filter_map(|name| folder.join(name).canonicalize().ok());
    files
        .filter(|file| file.is_file() && file.starts_with(&folder))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_module_that_is_imported_from_a_folder_is_found() {
        let folder = tempfile::tempdir().unwrap();
        let path = |name: &str| folder.path().canonicalize().unwrap().join(name);
        fs::create_dir(path("tools")).unwrap();
        for name in ["tools/compare.py", "tools/unused.py"] {
            fs::write(path(name), "").unwrap();
        }
        fs::write(path("check.py"), "from tools import compare\n").unwrap();
        assert_eq!(imported_by(&path("check.py")), [path("tools/compare.py")]);
    }
}
