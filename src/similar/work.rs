//! One author's code, cut into overlapping phrases.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

use super::tokens::{Kind, Token, tokenize};
use crate::programs::Source;
use crate::support::output::warn;
use crate::support::text::{decode, one_line, with_plain_line_ends};

/// Tokens in a phrase: longer than a `for` header, shorter than two ordinary statements.
pub const PHRASE: usize = 18;
/// A phrase with no more sorts of token than this is a table or a list of parameters.
const MONOTONOUS: usize = 5;
const EXTENSIONS: [&str; 12] = [
    "c", "cc", "cpp", "cxx", "cu", "h", "hh", "hpp", "cuh", "inc", "inl", "rs",
];
/// Many times any assignment.
const MAX_BYTES: usize = 1 << 20;

pub struct Work {
    pub name: String,
    pub is_published: bool,
    pub files: Vec<File>,
    /// Of all files, one after another.
    pub tokens: Vec<Token>,
    /// The hash of the phrase that starts at each token, unless its file ends too soon.
    pub phrases: Vec<Option<u64>>,
}

pub struct File {
    pub path: String,
    pub text: String,
    first_token: usize,
}

impl Work {
    pub fn new(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            is_published: false,
            files: Vec::new(),
            tokens: Vec::new(),
            phrases: Vec::new(),
        }
    }

    pub fn of_source(name: &str, source: &Source) -> Self {
        let mut files = Vec::from_iter(source.with_extensions(&EXTENSIONS));
        // Smallest first, so that a bundled library does not crowd out the author's own code.
        files.sort_by_key(|(_, bytes)| bytes.len());
        let (mut work, mut room) = (Self::new(name), MAX_BYTES);
        for (path, bytes) in files {
            let text = decode(bytes);
            if text.len() > room {
                let (name, path) = (one_line(name), one_line(&path.to_string_lossy()));
                warn(format_args!(
                    "{name}: only 1 MiB of code is compared, so not all of {path}"
                ));
            }
            let taken = &text[..text.floor_char_boundary(room)];
            room -= taken.len();
            work.add(path, taken);
        }
        work
    }

    pub fn add(&mut self, path: &Path, text: &str) {
        let text = with_plain_line_ends(text);
        let tokens = tokenize(
            &text,
            path.extension().is_some_and(|extension| extension == "rs"),
        );
        self.files.push(File {
            path: path.display().to_string(),
            text,
            first_token: self.tokens.len(),
        });
        self.phrases
            .extend(tokens.windows(PHRASE).map(|phrase| Some(hash(phrase))));
        self.tokens.extend(tokens);
        self.phrases.resize(self.tokens.len(), None);
    }

    /// The index in `files` of the file that holds a token.
    pub fn file_of(&self, token: usize) -> usize {
        self.files.partition_point(|file| file.first_token <= token) - 1
    }

    /// The phrases that look alike whoever writes them.
    pub fn monotonous_phrases(&self) -> impl Iterator<Item = u64> {
        let is_monotonous = |&(start, _): &(usize, u64)| {
            let sorts = self.tokens[start..start + PHRASE]
                .iter()
                .map(|token| match token.kind {
                    Kind::Name(_) => Kind::Name(0),
                    kind => kind,
                });
            let is_new = |&(place, sort): &(usize, Kind)| {
                !sorts.clone().take(place).any(|earlier| earlier == sort)
            };
            sorts
                .clone()
                .enumerate()
                .filter(is_new)
                .nth(MONOTONOUS)
                .is_none()
        };
        self.numbered_phrases()
            .filter(is_monotonous)
            .map(|(_, phrase)| phrase)
    }

    pub fn numbered_phrases(&self) -> impl Iterator<Item = (usize, u64)> {
        let numbered = self.phrases.iter().enumerate();
        numbered.filter_map(|(start, phrase)| Some((start, (*phrase)?)))
    }
}

/// A name counts only by where it stood before within the phrase. So renaming changes nothing, yet
/// `a[i] = a[j]` and `a[i] = b[i]` differ (Baker's parameterised matching).
fn hash(phrase: &[Token]) -> u64 {
    let mut hasher = DefaultHasher::new();
    for (place, token) in (0..).zip(phrase) {
        match token.kind {
            Kind::Name(back) if back > place => Kind::Name(0),
            kind => kind,
        }
        .hash(&mut hasher);
    }
    hasher.finish()
}
