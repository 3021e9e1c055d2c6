//! Reads the files of a course that students get, and keeps the staff's solutions out of them.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use super::hand_in::{Files, HandIn, Reader, file_name, includes, is_document, is_folder_mark};
use super::source::{Source, is_runnable};
use crate::config::{Config, PROBLEM_FILE, Problem};
use crate::support::error::{Error, Result};

/// The real paths of what no student may have: the secret, the store, and every problem's staff
/// solutions and wrong programs.
pub fn staff_only_paths(config: &Config) -> Vec<PathBuf> {
    let programs = config.problems.values().flat_map(|problem| {
        let solutions = problem.staff_variants.values().cloned();
        solutions.chain([problem.wrong_folder()])
    });
    let paths = programs.chain([config.course.store.clone()]);
    let paths = paths.filter(|_| config.folder().is_some());
    let paths = (paths.map(|path| config.resolve(path))).chain(config.secret_file());
    paths.filter_map(|path| path.canonicalize().ok()).collect()
}

/// A reader of one problem's files for students.
pub struct Handout<'a> {
    config: &'a Config,
    problem: &'a Problem,
    staff_only: Vec<PathBuf>,
}

impl<'a> Handout<'a> {
    pub fn new(config: &'a Config, problem: &'a Problem) -> Self {
        Self {
            config,
            problem,
            staff_only: staff_only_paths(config),
        }
    }

    /// The real path of what `key` names, unless students may not have it.
    pub fn locate(&self, key: &str, path: &Path) -> Result<PathBuf> {
        let fault = |cause: &str| {
            let cause = format!("{} {cause}", path.display());
            Err(self.problem.fault(self.config, &[key], cause))
        };
        let Ok(real) = self.config.resolve(path).canonicalize() else {
            return fault("does not exist");
        };
        let holds_course = (self.config.folder()).is_some_and(|course| course.starts_with(&real));
        if self.staff_only.iter().any(|own| real.starts_with(own)) {
            fault(
                "goes to students, so it cannot be a staff solution, the secret or the store, or a part of one",
            )
        } else if holds_course || real.join(PROBLEM_FILE).exists() {
            fault(
                "goes to students, so it cannot be the whole course or problem; give these files a folder of their own",
            )
        } else {
            Ok(real)
        }
    }

    /// The file or folder that `key` names, without what is only for staff.
    pub fn read(&self, key: &str, path: &Path) -> Result<Files> {
        self.read_without(key, path, &[])
    }

    /// Like `read`, and leaves out the real paths in `others` too.
    pub(super) fn read_without(&self, key: &str, path: &Path, others: &[PathBuf]) -> Result<Files> {
        let (real, mut reader) = (self.locate(key, path)?, Reader::default());
        let mut skipped = [&self.staff_only, others].concat();
        skipped.retain(|own| *own != real);
        let read = reader.read_path(&self.config.resolve(path), &skipped);
        let read = read.and_then(|files| match reader.left_out.first() {
            None => Ok(files),
            Some(link) => Err(format!(
                "{} is a link that leads out of the folder or to a staff solution; put a copy there",
                link.path
            )),
        });
        let files = read.map_err(|cause| {
            (self.problem).fault(self.config, &[key], Error::in_file(path, cause))
        })?;
        let files = files
            .into_iter()
            .filter(|(name, _)| !self.is_made_from_solution(&real.join(name)));
        let files = Source::from_files(files).converted().files.into_iter();
        Ok(Files::from_iter(files.map(|(path, bytes)| {
            (path.to_string_lossy().into_owned(), bytes)
        })))
    }

    /// An editor's backup such as `fast.c~`, or a compiler's output such as `fast.o`, beside a solution.
    fn is_made_from_solution(&self, real: &Path) -> bool {
        let name = |path: &Path| {
            path.file_name()
                .unwrap_or_default()
                .to_string_lossy()
                .into_owned()
        };
        let mut beside =
            (self.staff_only.iter()).filter(|own| own.parent() == real.parent() && own.is_file());
        beside.any(|own| {
            let ending = name(real)
                .trim_start_matches('#')
                .strip_prefix(&name(own))
                .map(str::to_owned);
            ending.is_some_and(|ending| ending.starts_with(['~', '.', '#']))
                || ["", "o", "s", "ptx", "cubin"]
                    .iter()
                    .any(|kind| own.with_extension(kind) == real)
        })
    }

    /// Fails if `files` hold a copy of a whole staff solution, under any names. `what` is their
    /// name for the message.
    pub fn check(&self, what: &str, files: &Files) -> Result<()> {
        let bare =
            |bytes: &[u8]| Vec::from_iter(bytes.iter().copied().filter(u8::is_ascii_graphic));
        for (name, path) in &self.problem.staff_variants {
            // A solution that cannot be read is reported when it is needed.
            let Ok(solution) = HandIn::read(self.config, &self.config.resolve(path), &[]) else {
                continue;
            };
            // A solution that is one file brings along the headers beside it, which may be public.
            let (source, is_file) = (&solution.source, self.config.resolve(path).is_file());
            let is_alone = is_file && source.files.contains_key(Path::new(&source.name));
            let stem = path.file_stem().unwrap_or_default().to_string_lossy();
            let is_its_own = |other: &&String| {
                let other = file_name(other);
                is_alone
                    && other.starts_with(&*stem)
                    && includes(&source.files[Path::new(&source.name)], other)
                    && !files.values().any(|text| includes(text, other))
            };
            if let Some(header) = files.keys().find(is_its_own) {
                let cause = format!(
                    "students would get {header}, which only this staff solution includes; move the two into a folder of their own"
                );
                return Err(self.problem.fault(self.config, &["variants", name], cause));
            }
            let is_code = |path: &str| match is_alone {
                true => path == source.name,
                false => !is_document(path) && !is_folder_mark(path),
            };
            let code = solution.source.files.iter();
            let code = code.filter(|(path, _)| is_code(&path.to_string_lossy()));
            let copies = code.map(|(_, own)| {
                let (own, mut others) = (bare(own), files.iter());
                Some(others.find(|(_, other)| bare(other) == own)?.0)
            });
            if let Some([copy, ..]) = copies.collect::<Option<Vec<_>>>().as_deref() {
                let cause = format!(
                    "students would get this staff solution, because {copy} in the {what} has the same code"
                );
                return Err(self.problem.fault(self.config, &["variants", name], cause));
            }
        }
        Ok(())
    }
}

/// Writes `files` into `folder`. Nothing is written if one of them exists already.
pub fn write_new_files(files: &Files, folder: &Path) -> Result<()> {
    let mut paths = files.keys().map(|name| folder.join(name));
    if let Some(taken) = paths.find(|path| path.symlink_metadata().is_ok()) {
        let cause = "it exists already; choose another folder";
        return Err(Error::in_file(&taken, cause));
    }
    for (name, contents) in files {
        let path = folder.join(name);
        let mode = if is_runnable(contents) { 0o777 } else { 0o666 };
        let create = |()| {
            File::options()
                .write(true)
                .create_new(true)
                .mode(mode)
                .open(&path)
        };
        fs::create_dir_all(path.parent().unwrap_or(folder))
            .and_then(create)
            .and_then(|mut file| file.write_all(contents))
            .map_err(|cause| Error::unwritable(&path, &cause))?;
    }
    Ok(())
}
