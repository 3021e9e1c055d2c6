//! A student's part of a provided Makefile, such as student.mk, may set flags and nothing else.
//!
//! make would run any rule or `$(shell …)` in it, and those could rewrite the provided files.

use std::collections::HashSet;

use super::Provided;
use super::code::{extension, is_build_file, is_header, is_source};
use crate::programs::hand_in::{Files, file_name};
use crate::support::text;

/// make and the compilers take these variables, by the start of their names, as orders.
const OWN_VARIABLES: [&str; 10] = [
    "MAKE",
    "GNUMAKE",
    "MFLAGS",
    "SHELL",
    "LD_",
    "GCC_",
    "OMPI_",
    "MPICH_",
    "NVCC_CCBIN",
    "BASH_",
];
/// These flags, by their start, choose other code to include, link or run.
const FORBIDDEN_FLAGS: [&str; 27] = [
    "-i",
    "--i",
    "-I",
    "-B",
    "-L",
    "-T",
    "-z",
    "-e",
    "-o",
    "--o",
    "-x",
    "-Wl",
    "-Wp,",
    "-Wa,",
    "-Xlinker",
    "--linker",
    "-Xpreprocessor",
    "-specs",
    "--sp",
    "-wrapper",
    "-fplugin",
    "-ccbin",
    "--compiler-bindir",
    "--pre",
    "-nostart",
    "--sysroot",
    "--def",
];
const CONDITIONALS: [&str; 6] = ["ifeq", "ifneq", "ifdef", "ifndef", "else", "endif"];

pub fn is_fragment(path: &str) -> bool {
    ["mk", "mak", "d"].contains(&&*extension(path))
}

impl Provided<'_> {
    /// Blanks each line that does more than set flags, in the files that a fixed Makefile takes in.
    pub(super) fn keep_only_settings(&self, taken: &mut Files, remarks: &mut Vec<String>) {
        if self.fixed_build_file().is_none() {
            return;
        }
        let (mut included, mut identifiers) = (HashSet::new(), HashSet::new());
        for (path, bytes) in &self.fixed {
            let text = String::from_utf8_lossy(bytes);
            for line in text.lines().map(str::trim_start) {
                if is_build_file(self.config, path) || is_fragment(path) {
                    let names = line.trim_start_matches(['-', 's']).strip_prefix("include ");
                    let names = names.into_iter().flat_map(str::split_whitespace);
                    included.extend(names.map(|name| file_name(name).to_owned()));
                } else if is_source(self.config, path) || is_header(path) {
                    identifiers.extend(identifiers_in(line).map(str::to_owned));
                }
            }
        }
        // Provided code that asks `#ifdef NAME` invites `-DNAME`.
        for bytes in self.fixed.values() {
            let text = String::from_utf8_lossy(bytes);
            let tests = text
                .lines()
                .filter(|line| line.trim_start().starts_with("#if"));
            for name in tests
                .flat_map(identifiers_in)
                .filter(|name| !is_include_guard(name))
            {
                identifiers.remove(name);
            }
        }
        for (path, bytes) in taken {
            if is_fragment(path) || included.contains(file_name(path)) {
                let (kept, dropped) = settings_in(&text::decode(bytes), &identifiers);
                *bytes = kept.into_bytes();
                remarks.extend(dropped.into_iter().map(|line| {
                    format!("{path}:{line} was ignored: this file may only set variables to compiler flags")
                }));
            }
        }
    }
}

fn is_include_guard(name: &str) -> bool {
    name.trim_end_matches('_').ends_with("_H")
}

fn identifiers_in(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|letter| !is_in_name(letter));
    words.filter(|word| !word.is_empty())
}

fn is_in_name(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || letter == '_'
}

/// The harmless statements, each on its own first line, and the numbers of the other lines. A flag
/// may not redefine one of `identifiers`.
fn settings_in(text: &str, identifiers: &HashSet<String>) -> (String, Vec<usize>) {
    let (mut kept, mut dropped) = (String::new(), Vec::new());
    let text = text::with_plain_line_ends(text);
    let mut lines = text.lines().zip(1..);
    while let Some((first, number)) = lines.next() {
        let (mut statement, mut count) = (first.to_owned(), 1);
        while statement.ends_with('\\') {
            statement.pop();
            statement += " ";
            statement += lines.next().map_or("", |(line, _)| line);
            count += 1;
        }
        let statement = statement.split('#').next().unwrap_or_default().trim();
        match statement.is_empty() || is_harmless(statement, identifiers) {
            true => kept += statement,
            false => dropped.push(number),
        }
        kept += &"\n".repeat(count);
    }
    (kept, dropped)
}

fn is_harmless(statement: &str, identifiers: &HashSet<String>) -> bool {
    let first = identifiers_in(statement).next().unwrap_or_default();
    if CONDITIONALS.contains(&first) && statement.starts_with(first) && !statement.contains('=') {
        // Only a function can have an effect here.
        let mut references = statement.split('$').skip(1);
        return references.all(|rest| after_reference(rest).is_some());
    }
    let Some((name, value)) = statement.split_once('=') else {
        return false;
    };
    let mut words = name.trim_end_matches(['+', '?', ':']).split_whitespace();
    let name = words.next_back().unwrap_or_default();
    let is_own =
        OWN_VARIABLES.iter().any(|start| name.starts_with(start)) || name.ends_with("PATH");
    // `override CC = …` would beat the Makefile's own value, whatever the order.
    words.all(|word| word == "export")
        && !name.is_empty()
        && name.chars().all(is_in_name)
        && !is_own
        && (value.split_whitespace()).all(|word| is_flag(word, identifiers))
}

/// What follows `(NAME)` or `{NAME}` at the start of `text`.
fn after_reference(text: &str) -> Option<&str> {
    let rest = text.strip_prefix(['(', '{'])?;
    rest.trim_start_matches(is_in_name).strip_prefix([')', '}'])
}

/// Whether a word of a value is a harmless flag, a plain value, or a variable that holds such words.
fn is_flag(word: &str, identifiers: &HashSet<String>) -> bool {
    let word = word.trim_matches(['"', '\'']);
    let plain = match word.split_once('$') {
        // A variable that is joined to other letters could spell any flag.
        Some((start, rest)) if start.is_empty() || start.ends_with('=') => after_reference(rest)
            .filter(|end| end.is_empty())
            .map(|_| start),
        Some(_) => None,
        None => Some(word),
    };
    let Some(plain) = plain else { return false };
    // nvcc passes on the flags after `=` and `,`.
    let mut starts = plain
        .match_indices(['=', ','])
        .map(|(at, _)| &plain[at + 1..])
        .chain([plain]);
    let is_forbidden = |flag: &str| {
        let defined = flag.strip_prefix("-D").or(flag.strip_prefix("-U"));
        let defined = defined.map(|rest| identifiers_in(rest).next());
        FORBIDDEN_FLAGS.iter().any(|start| flag.starts_with(start))
            || defined.is_some_and(|name| name.is_none_or(|name| identifiers.contains(name)))
    };
    // A word with a dot that is neither a flag nor a number is a file.
    let is_file = !plain.starts_with('-') && plain.contains('.') && plain.parse::<f64>().is_err();
    plain
        .chars()
        .all(|letter| is_in_name(letter) || "-+=.,:".contains(letter))
        && !is_file
        && !starts.any(is_forbidden)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn dropped(text: &str) -> Vec<usize> {
        settings_in(text, &HashSet::from(["main".to_owned()])).1
    }

    #[test]
    fn flags_are_kept_on_their_lines() {
        let text = "# mine\r\nexport OMP_NUM_THREADS=8 #4\nFLAGS = -O3 \\\n\t-march=native -DN=$(N)\n\
            ifeq ($(DEBUG),1)\nFLAGS += -g $(MORE)\nendif\nRUN := --map-by socket:PE=8\n\
            CUDA ?= -gencode arch=compute_90,code=sm_90 -Xcompiler=-fopenmp,-O3 -lineinfo -lm\n";
        let (kept, dropped) = settings_in(text, &HashSet::new());
        assert_eq!((dropped, kept.lines().count()), (vec![], 9));
        assert!(kept.lines().nth(2).unwrap().ends_with("-DN=$(N)"));
    }

    #[test]
    fn whatever_could_replace_a_provided_file_is_dropped() {
        for line in [
            "X := $(shell cp a.c main.c)",
            "X != cp a_c main_c",
            "$(file >main.c,x)",
            "ifeq ($(shell true),)",
            "ifeq = $(shell true)",
            "main.o: a_core.c",
            "program: X = 1",
            "\tcp a.c main.c",
            "include other.txt",
            "override CC = cat",
            "SHELL = python3",
            ".DEFAULT_GOAL = other",
            "VPATH = mine",
            "export CPATH = mine",
            "SOURCES = a_core.c",
            "X = -O3; cp a b",
            "X = `cp a b`",
            "X = -include a_core",
            "X = -Xcompiler=-O3,-includea_core.h",
            "X = -Wl,--wrap=main",
            "X = -Dmain=other",
            "X = -D main",
            "X = -D\"\"main",
            "X = -inc$(REST)",
            "X = $(A)$(B)",
            "X = @flags",
        ] {
            assert_eq!(dropped(&format!("A = 1\n{line}\nB = 2")), [2], "{line}");
        }
    }
}
