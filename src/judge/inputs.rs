//! A case's files, copied to where the clock can watch them.

use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::config::Problem;
use crate::config::placeholders::{self, OUTPUT};
use crate::problems::Argument;
use crate::support::cache;
use crate::support::content_hash::ContentHash;
use crate::support::error::{Context, Error, Result};
use crate::support::file_stamp::FileStamp;
use crate::support::files::{self, Scratch};

/// Inputs are copied and hashed before they are read, so one that is too large is refused first.
const MAX_INPUT_BYTES: u64 = 64 << 30;

pub struct Inputs {
    /// The arguments with the files that outlive the judge: the user's own, or the cache's.
    original: Vec<Argument>,
    /// The arguments with our private copies of the inputs, which nobody else opens.
    pub staged: Vec<Argument>,
    /// The hash of the arguments and the files' contents.
    pub hash: ContentHash,
    /// The name of the file that holds the answer, if the arguments have `{output}` or the problem names one.
    pub answer_file: Option<String>,
    pub result_label: Option<String>,
    /// The files that programs read, each as it was when it was staged.
    files: Vec<(PathBuf, Option<FileStamp>)>,
    scratch: Scratch,
}

impl Inputs {
    pub fn stage(original: Vec<Argument>) -> Result<Self> {
        let texts = Vec::from_iter(original.iter().filter_map(|argument| match argument {
            Argument::Text(text) => Some(text.clone()),
            _ => None,
        }));
        if let Some(cause) = placeholders::output_fault(&texts) {
            return Err(Error::input(cause));
        }
        let scratch = Scratch::new()?;
        let folder = scratch.path().join("inputs");
        fs::create_dir(&folder)
            .and_then(|()| files::share(&folder))
            .cannot("stage the inputs")?;
        let (mut staged, mut hash) = (Vec::new(), ContentHash::default());
        let mut copies: HashMap<&Path, PathBuf> = HashMap::new();
        for argument in &original {
            staged.push(match argument {
                Argument::Text(text) => {
                    hash = hash.with(text);
                    let filled = placeholders::fill(text, OUTPUT, OUTPUT);
                    Argument::Text(placeholders::unescape(&filled))
                }
                // A public file is too large to copy or hash on every run.
                Argument::Public(path) => {
                    let found = plain_file(path)?;
                    let real = path
                        .canonicalize()
                        .map_err(|cause| Error::unreadable(path, &cause))?;
                    hash = hash.with(format!(
                        "{} {} {}.{}",
                        real.display(),
                        found.len(),
                        found.mtime(),
                        found.mtime_nsec()
                    ));
                    if real.starts_with(cache::root()?) {
                        files::share(&real).cannot("make public data readable")?;
                    }
                    Argument::Public(real)
                }
                Argument::Input(path) => {
                    if !copies.contains_key(path.as_path()) {
                        let name = path.file_name().unwrap_or_default().to_string_lossy();
                        let copy = folder.join(format!(
                            "{}-{}",
                            copies.len() + 1,
                            &name[..name.floor_char_boundary(200)]
                        ));
                        plain_file(path)?;
                        hash = hash.with_file(path)?;
                        fs::copy(path, &copy)
                            .and_then(|_| files::set_mode(&copy, 0o444))
                            .cannot(format_args!("stage {}", path.display()))?;
                        copies.insert(path, copy);
                    }
                    let copy = &copies[path.as_path()];
                    hash = hash.with(copy.file_name().unwrap_or_default().as_encoded_bytes());
                    Argument::Input(copy.clone())
                }
            });
        }
        let mut inputs = Self {
            original,
            staged,
            hash,
            answer_file: texts
                .iter()
                .find_map(|text| placeholders::output_name(text)),
            result_label: None,
            files: Vec::new(),
            scratch,
        };
        let paths = inputs
            .staged_inputs()
            .into_iter()
            .chain(inputs.public_files());
        inputs.files = paths
            .map(|path| (path.clone(), FileStamp::of(&path)))
            .collect();
        Ok(inputs)
    }

    /// Says where programs give their answer to `problem`.
    pub fn answered_as_in(mut self, problem: &Problem) -> Self {
        self.answer_file = self.answer_file.or(problem.answer_file.clone());
        self.result_label = problem.result_label.clone();
        self
    }

    /// Fails if something, such as a cleaner of the temporary folder, has touched the inputs.
    pub fn check_files(&self) -> Result<()> {
        let mut files = self.files.iter();
        match files.find(|(path, then)| then.is_none() || FileStamp::of(path) != *then) {
            Some((path, _)) => Err(Error::failure(format_args!(
                "podium's copy of an input, {}, was removed or changed",
                path.display()
            ))),
            None => Ok(()),
        }
    }

    /// The same arguments with copies of their own, which a second program can open at the same time.
    pub fn restage(&self) -> Result<Self> {
        Ok(Self {
            answer_file: self.answer_file.clone(),
            result_label: self.result_label.clone(),
            ..Self::stage(self.original.clone())?
        })
    }

    /// Whether a program that is given these learns one of `other`'s inputs, or all its arguments.
    pub fn overlap(&self, other: &Self) -> bool {
        let is_shared =
            |own: &Argument| matches!(own, Argument::Input(_)) && other.original.contains(own);
        self.original.iter().any(is_shared) || self.hash.clone().key() == other.hash.clone().key()
    }

    pub fn original_words(&self) -> Vec<String> {
        self.original.iter().map(Argument::word).collect()
    }

    /// Each staged file once, in order.
    pub fn staged_inputs(&self) -> Vec<PathBuf> {
        let mut seen = std::collections::HashSet::new();
        let inputs = self.staged.iter().filter_map(|argument| match argument {
            Argument::Input(path) => Some(path),
            _ => None,
        });
        inputs.filter(|path| seen.insert(*path)).cloned().collect()
    }

    pub fn public_files(&self) -> impl Iterator<Item = PathBuf> {
        self.staged.iter().filter_map(|argument| match argument {
            Argument::Public(path) => Some(path.clone()),
            _ => None,
        })
    }

    /// The files that a program in the sandbox must be able to read.
    pub fn readable(&self) -> impl Iterator<Item = PathBuf> {
        self.public_files()
            .chain([self.scratch.path().join("inputs")])
    }
}

fn plain_file(path: &Path) -> Result<fs::Metadata> {
    match fs::metadata(path).map_err(|cause| Error::unreadable(path, &cause))? {
        found if !found.is_file() => Err(Error::in_file(
            path,
            "an input must be a plain file, because it is read many times",
        )),
        found if found.len() > MAX_INPUT_BYTES => Err(Error::in_file(
            path,
            format_args!("an input may hold at most {} GiB", MAX_INPUT_BYTES >> 30),
        )),
        found => Ok(found),
    }
}
