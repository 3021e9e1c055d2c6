//! Moves a hand-in's files to where the provided files expect them.
//!
//! The reader of a hand-in drops the folders that wrap all its files, so `src/kernel.c` arrives as
//! `kernel.c`. With a report beside it, a project arrives one folder too deep instead.

use std::collections::{BTreeMap, BTreeSet};

use super::code::{defines_main, extension, is_header, is_source, stem};
use super::{Provided, patterns};
use crate::config::FilePattern;
use crate::programs::hand_in::{Files, file_name, is_document, is_folder_mark};
use crate::programs::mark;

impl Provided<'_> {
    /// The templates, the editable code that a provided build file names, and the names in `editable`.
    pub(super) fn expected_paths(&self) -> BTreeSet<String> {
        let mut paths = BTreeSet::from_iter(self.templates.keys().cloned());
        let is_students = |path: &String| {
            (is_source(self.config, path) || is_header(path))
                && self.is_editable(path)
                && self
                    .fixed
                    .keys()
                    .all(|own| file_name(own) != file_name(path))
        };
        let named = self
            .named_in_build
            .iter()
            .filter(|path| is_students(path))
            .cloned();
        let literal = patterns(self.problem).map(|own| own.as_str().to_owned());
        let literal = literal.filter(|path| !FilePattern::has_wildcard(path) && self.is_code(path));
        for path in named.chain(literal) {
            // A bare name may stand for a file in a folder.
            if paths.iter().all(|known| file_name(known) != path) {
                paths.insert(path);
            }
        }
        paths
    }

    /// The one file of code among `files` that the provided files do not know, if there is just one and
    /// no other source. It may have any name, because a class's files are often named after the students.
    pub(super) fn lone_source(&self, files: &Files) -> Option<String> {
        let has_name = |path: &str, other: &String| file_name(other) == file_name(path);
        let own = files.keys().filter(|path| {
            let is_fixed = self.fixed.keys().any(|other| has_name(path, other));
            !is_fixed && file_name(path) != mark::HEADER
        });
        let (sources, others): (Vec<_>, Vec<_>) =
            own.partition(|path| is_source(self.config, path));
        let headers = Vec::from_iter(others.into_iter().filter(|path| is_header(path)));
        let (([path], _) | ([], [path])) = (&sources[..], &headers[..]) else {
            return None;
        };
        let is_expected = self.expected.iter().any(|other| has_name(path, other));
        let is_second_main =
            !self.mains.is_empty() && defines_main(self.config, path, &files[*path]);
        (!is_expected && !is_second_main).then(|| (*path).clone())
    }

    /// The name that is expected for a file in the language of `path`, if there is just one.
    pub(super) fn expected_name(&self, path: &str) -> Option<String> {
        let own = extension(path);
        let is_free = |name: &String| {
            self.fixed.keys().all(|other| {
                file_name(other) != file_name(name)
                    && (is_header(other) || stem(other) != stem(name))
            })
        };
        // A Makefile may name only kernel.o, and a pattern only `kernel.*`.
        let objects = self.named_in_build.iter();
        let objects = objects.filter_map(|word| Some(word.strip_suffix(".o")?.to_owned()));
        let stems = patterns(self.problem).filter_map(|own| own.as_str().strip_suffix(".*"));
        let stems = stems
            .filter(|stem| !FilePattern::has_wildcard(stem))
            .map(str::to_owned);
        let implied = objects.chain(stems).map(|stem| format!("{stem}.{own}"));
        let mut names = self.expected.clone();
        names.retain(|name| extension(name) == own);
        if names.is_empty() {
            names.extend(implied.filter(|name| is_free(name) && self.is_editable(name)));
        }
        names.pop_first().filter(|_| names.is_empty())
    }

    /// Moves all the files by the same folders, if that is the one best way to meet the known paths.
    pub(super) fn placed(&self, files: Files) -> Files {
        let fixed = self.fixed.keys();
        let fixed = fixed.filter(|path| !is_document(path) && !is_folder_mark(path));
        let known = Vec::from_iter(self.expected.iter().chain(fixed));
        let folders = patterns(self.problem).filter(|own| own.as_str().contains('/'));
        let folders = Vec::from_iter(folders);
        let is_in_place = |path: &String| {
            known.contains(&path) || folders.iter().any(|pattern| pattern.matches(path))
        };
        if files.keys().any(is_in_place) {
            return files;
        }
        let mut votes: BTreeMap<(String, String), usize> = BTreeMap::new();
        for path in files.keys() {
            for goal in known
                .iter()
                .filter(|goal| file_name(goal) == file_name(path))
            {
                *votes.entry(differing_folders(path, goal)).or_default() += 1;
            }
        }
        if votes.is_empty() {
            for pattern in folders {
                let names = pattern.as_str().split_inclusive('/');
                let folder: String = names
                    .take_while(|name| name.ends_with('/') && !FilePattern::has_wildcard(name))
                    .collect();
                if (files.keys()).any(|path| pattern.matches(&format!("{folder}{path}"))) {
                    votes.insert((String::new(), folder), 1);
                }
            }
        }
        let most = votes.values().max().copied();
        votes.retain(|_, count| Some(*count) == most);
        let (1, Some(((old, new), _))) = (votes.len(), votes.pop_first()) else {
            return files;
        };
        let moved = |(path, bytes): (String, _)| {
            Some((format!("{new}{}", path.strip_prefix(&old)?), bytes))
        };
        files.into_iter().filter_map(moved).collect()
    }
}

/// Both paths without the end that they share. Each is empty or ends in `/`.
fn differing_folders(one: &str, other: &str) -> (String, String) {
    let [mut one, mut other] = [one, other].map(|path| Vec::from_iter(path.split_inclusive('/')));
    while !one.is_empty() && one.last() == other.last() {
        one.pop();
        other.pop();
    }
    (one.concat(), other.concat())
}
