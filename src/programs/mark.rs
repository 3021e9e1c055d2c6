//! Puts the start mark into the copy of a hand-in that is built. The student's files stay as they are.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use memchr::memmem;
use walkdir::{DirEntry, WalkDir};

use super::c_code::{self, Mention};
use super::source::{C_FAMILY, is_compiled};
use super::{Program, Source};
use crate::config::Problem;
use crate::support::embedded::reference;

pub const HEADER: &str = "podium.h";

pub fn header() -> &'static str {
    reference("projects", HEADER).unwrap_or_default()
}

impl Source {
    /// Makes the problem's `mark` function call `podium_start`. Where the program does not define
    /// that function, as with `MPI_Wtime`, each call of it does so instead.
    pub fn marked(&self, problem: &Problem) -> Self {
        let mut marked = self.clone();
        let Some(name) = &problem.mark else {
            return marked;
        };
        let found = (self.with_extensions(&C_FAMILY))
            .map(|(path, code)| (path.clone(), c_code::mentions(code, name)));
        let found = Vec::from_iter(found);
        let is_definition = |mention: &Mention| matches!(mention, Mention::Definition(_));
        let is_defined = found.iter().flat_map(|(_, all)| all).any(is_definition);
        for (path, mentions) in found {
            let mut insertions = Vec::new();
            for mention in mentions {
                match mention {
                    Mention::Definition(at) => insertions.push((at, FIRST_STATEMENT)),
                    Mention::Call(_) if is_defined => {}
                    Mention::Call(call) => {
                        insertions.extend([(call.start, "(podium_start(), "), (call.end, ")")]);
                    }
                }
            }
            if let (false, Some(code)) = (insertions.is_empty(), marked.files.get_mut(&path)) {
                *code = with_insertions(code, insertions);
            }
        }
        marked
    }

    /// Lays podium.h beside each file that includes it, unless the project has an unrelated one.
    pub(super) fn add_mark_header(&mut self) {
        let is_unrelated = |(path, code): (&PathBuf, &Vec<u8>)| {
            path.ends_with(HEADER) && memmem::find(code, b"podium_start").is_none()
        };
        if self.files.iter().any(is_unrelated) {
            return;
        }
        let users = (self.with_extensions(&C_FAMILY)).filter(|(_, code)| {
            c_code::included_names(code)
                .iter()
                .any(|name| name == HEADER)
        });
        for (path, mut code) in
            Vec::from_iter(users.map(|(path, code)| (path.clone(), code.clone())))
        {
            // With angle brackets, the compiler would not look beside the file.
            if let Some(at) = memmem::find(&code, b"<podium.h>") {
                (code[at], code[at + HEADER.len() + 1]) = (b'"', b'"');
            }
            self.files
                .extend([(path.with_file_name(HEADER), header().into()), (path, code)]);
        }
    }
}

impl Program {
    /// The code that leads to the start mark, in each source that its build has left. Programs have
    /// the same code here if they are from one template, and nobody has moved the mark.
    pub fn code_before_mark(&self, problem: &Problem) -> BTreeSet<Vec<u8>> {
        let name = problem.mark.as_deref().unwrap_or("podium_start");
        let files = WalkDir::new(&self.folder).into_iter().flatten();
        let sources =
            files.filter(|found| found.file_type().is_file() && is_compiled(found.path()));
        let code = |found: DirEntry| c_code::leading_to(&fs::read(found.path()).ok()?, name);
        sources.filter_map(code).collect()
    }
}

/// It is a declaration, because C89 allows no statement before the function's own declarations.
const FIRST_STATEMENT: &str = "int podium_marked __attribute__((unused)) = (podium_start(), 0);";

/// No insertion adds a line, so the compiler's messages keep their line numbers.
fn with_insertions(code: &[u8], mut insertions: Vec<(usize, &str)>) -> Vec<u8> {
    let mut changed = format!("{}#line 1\n", header()).into_bytes();
    let mut copied = if code.starts_with("\u{feff}".as_bytes()) {
        3
    } else {
        0
    };
    insertions.sort_by_key(|(at, _)| *at);
    for (at, text) in insertions {
        changed.extend([&code[copied..at], text.as_bytes()].concat());
        copied = at;
    }
    changed.extend(&code[copied..]);
    changed
}
