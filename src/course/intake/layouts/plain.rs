//! No LMS: `Ada Lovelace/`, `ada.c` or `ada.zip`. Any names fit this layout, so it needs checking.

use std::collections::HashMap;
use std::path::Path;

use jiff::civil::Date;

use crate::course::Identity;
use crate::course::intake::download::{Download, Entry};
use crate::course::intake::pieces::{Attempt, Piece, Sorted};
use crate::programs::hand_in::{archive_stem, has_main, includes};
use crate::programs::is_compiled;
use crate::support::text::quote;

/// Parts of a project, which no student is called.
const PROJECT_PARTS: [&str; 7] = [
    "main",
    "makefile",
    "gnumakefile",
    "cargo",
    "cmakelists",
    "src",
    "include",
];

/// Returns the entries that have no student's name.
pub fn sort<'a>(mut entries: Vec<&'a Entry>, sorted: &mut Sorted) -> Vec<&'a Entry> {
    entries.retain(|entry| {
        let who = Identity::named(stem(entry));
        let is_stranger = who.name.is_empty() || entry.name.starts_with('.');
        if !is_stranger {
            let file = if entry.is_folder { "" } else { &entry.name };
            sorted.add(who, Attempt::default(), Piece::new(entry, file));
        }
        is_stranger
    });
    entries
}

fn stem(entry: &Entry) -> &str {
    let name = &*entry.name;
    let stem = archive_stem(name).or_else(|| Some(name.rsplit_once('.')?.0));
    stem.filter(|_| !entry.is_folder).unwrap_or(name)
}

/// Says which of the `entries` seem to be one student's, although each would become a student.
pub fn one_project_in(download: &mut Download, entries: &[Entry]) -> Option<String> {
    let entries = Vec::from_iter(entries.iter().filter(|entry| entry.may_hold_program()));
    let is_part = |entry: &&&Entry| PROJECT_PARTS.contains(&&*stem(entry).to_lowercase());
    if let Some(part) = entries.iter().find(is_part) {
        return Some(format!("{} is a part of one program", quote(&part.name)));
    }
    let (one, other) = dated_twins(&entries).or_else(|| split_program(download, &entries))?;
    let names = [one, other].map(|entry| quote(&entry.name));
    Some(format!("{} seem to be one student's", names.join(" and ")))
}

/// Two entries whose names are the same apart from a date and time, as resubmissions have them.
fn dated_twins<'a>(entries: &[&'a Entry]) -> Option<(&'a Entry, &'a Entry)> {
    const DATE: &str = "2027-02-01";
    /// With its separators, as in `T10-00-00`.
    const TIME_LENGTH: usize = 9;
    let mut seen = HashMap::new();
    entries.iter().find_map(|&entry| {
        let name = stem(entry);
        let is_date = |at: &usize| {
            (name.get(*at..at + DATE.len())).is_some_and(|text| Date::strptime("%F", text).is_ok())
        };
        let at = (0..name.len()).find(is_date)?;
        let (start, rest) = (&name[..at], &name[at + DATE.len()..]);
        let end = rest.trim_start_matches(|letter: char| letter == 'T' || !letter.is_alphabetic());
        // What is left of the name must be able to name a student.
        let is_named = format!("{start}{end}").contains(char::is_alphabetic);
        let is_time = is_named && rest.len() - end.len() <= TIME_LENGTH + 1;
        let earlier = seen.insert((start, end), entry).filter(|_| is_time)?;
        (stem(earlier)[at..at + DATE.len()] != name[at..at + DATE.len()])
            .then_some((earlier, entry))
    })
}

/// A program, and a file without `main` that it includes or that is named like it.
fn split_program<'a>(
    download: &mut Download,
    entries: &[&'a Entry],
) -> Option<(&'a Entry, &'a Entry)> {
    let is_code = |entry: &&&Entry| !entry.is_folder && is_compiled(Path::new(&entry.name));
    let read = |&entry: &&'a Entry| (entry, download.bytes(entry).unwrap_or_default());
    let (programs, others): (Vec<_>, Vec<_>) =
        (entries.iter().filter(is_code).map(read)).partition(|(_, code)| has_main(code));
    let start = |entry: &'a Entry| Some(stem(entry).rsplit_once(['_', '-', ' '])?.0);
    let is_common = |first| entries.iter().all(|entry| start(entry) == first);
    others.iter().find_map(|&(other, _)| {
        let is_telling = !is_common(start(other));
        let belongs = |(program, code): &&(&'a Entry, Vec<u8>)| {
            let is_alike = start(other).is_some() && start(other) == start(program);
            stem(program) != stem(other)
                && (includes(code, &other.name)
                    || (is_alike && (is_telling || stem(program).ends_with("main"))))
        };
        Some((programs.iter().find(belongs)?.0, other))
    })
}
