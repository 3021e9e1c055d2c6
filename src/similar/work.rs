//! One author's code, as tokens and as overlapping k-grams.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

use super::tokens::{Token, TokenKind, tokenize};
use crate::programs::Source;
use crate::support::output::warn;
use crate::support::text::{decode, one_line, with_plain_line_ends};

/// The tokens in a k-gram: more than in a `for` header, and fewer than in two ordinary statements.
pub const KGRAM_LENGTH: usize = 18;
/// A k-gram with at most this many kinds of token is a table or a list of parameters.
const MAX_KINDS_IF_REPETITIVE: usize = 5;
const EXTENSIONS: [&str; 12] = [
    "c", "cc", "cpp", "cxx", "cu", "h", "hh", "hpp", "cuh", "inc", "inl", "rs",
];
/// The most code that is compared for one author. Real assignments are far smaller.
const MAX_BYTES: usize = 1 << 20;

pub struct Work {
    pub name: String,
    pub is_published: bool,
    /// For a rung of a ladder, its name.
    pub rung: Option<&'static str>,
    /// The course hands this rung out, so classmates who share its code have not copied from each other.
    pub is_offered: bool,
    pub files: Vec<SourceFile>,
    /// The tokens of all files, one file after another.
    pub tokens: Vec<Token>,
    /// The hash of the k-gram that starts at each token, or `None` near the end of a file.
    pub kgrams: Vec<Option<u64>>,
}

pub struct SourceFile {
    pub path: String,
    pub text: String,
    first_token: usize,
}

impl Work {
    pub fn new(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            is_published: false,
            rung: None,
            is_offered: false,
            files: Vec::new(),
            tokens: Vec::new(),
            kgrams: Vec::new(),
        }
    }

    pub fn of_source(name: &str, source: &Source) -> Self {
        let mut files = Vec::from_iter(source.with_extensions(&EXTENSIONS));
        // Smallest first, so that a bundled library does not crowd out the author's own code.
        files.sort_by_key(|(_, bytes)| bytes.len());
        let (mut work, mut bytes_left) = (Self::new(name), MAX_BYTES);
        for (path, bytes) in files {
            let text = decode(bytes);
            if text.len() > bytes_left {
                let (name, path) = (one_line(name), one_line(&path.to_string_lossy()));
                warn(format_args!(
                    "{name}: only 1 MiB of code is compared, so not all of {path}"
                ));
            }
            let taken = &text[..text.floor_char_boundary(bytes_left)];
            bytes_left -= taken.len();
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
        self.files.push(SourceFile {
            path: path.display().to_string(),
            text,
            first_token: self.tokens.len(),
        });
        self.kgrams
            .extend(tokens.windows(KGRAM_LENGTH).map(|kgram| Some(hash(kgram))));
        self.tokens.extend(tokens);
        self.kgrams.resize(self.tokens.len(), None);
    }

    /// The index in `files` of the file that holds a token.
    pub fn file_of(&self, token: usize) -> usize {
        self.files.partition_point(|file| file.first_token <= token) - 1
    }

    /// The k-grams of tables and parameter lists, which look the same whoever writes them.
    pub fn repetitive_kgrams(&self) -> impl Iterator<Item = u64> {
        let is_repetitive = |&(start, _): &(usize, u64)| {
            let kinds = self.tokens[start..start + KGRAM_LENGTH]
                .iter()
                .map(|token| match token.kind {
                    TokenKind::Name(_) => TokenKind::Name(0),
                    kind => kind,
                });
            let is_new = |&(place, kind): &(usize, TokenKind)| {
                !kinds.clone().take(place).any(|earlier| earlier == kind)
            };
            kinds
                .clone()
                .enumerate()
                .filter(is_new)
                .nth(MAX_KINDS_IF_REPETITIVE)
                .is_none()
        };
        self.kgrams_with_starts()
            .filter(is_repetitive)
            .map(|(_, kgram)| kgram)
    }

    pub fn kgrams_with_starts(&self) -> impl Iterator<Item = (usize, u64)> {
        let numbered = self.kgrams.iter().enumerate();
        numbered.filter_map(|(start, kgram)| Some((start, (*kgram)?)))
    }
}

/// A name is hashed as the distance to its previous use in the k-gram. So renaming changes nothing,
/// but `a[i] = a[j]` and `a[i] = b[i]` differ (Baker's parameterised matching).
fn hash(kgram: &[Token]) -> u64 {
    let mut hasher = DefaultHasher::new();
    for (place, token) in (0..).zip(kgram) {
        match token.kind {
            TokenKind::Name(back) if back > place => TokenKind::Name(0),
            kind => kind,
        }
        .hash(&mut hasher);
    }
    hasher.finish()
}
