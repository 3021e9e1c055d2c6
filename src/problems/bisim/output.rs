//! The files that bisim writes: systems, partitions and timing rows.

use std::io::Write;
use std::path::Path;

use super::lts::Lts;
use super::seq;
use crate::support::error::Result;
use crate::support::files;
use crate::support::sheet::Dialect;

/// Writes `lts` in the spelling `(0, "a", 1)`.
pub fn write_aut(path: &Path, lts: &Lts) -> Result<()> {
    files::write(path, |file| {
        writeln!(
            file,
            "des ({}, {}, {})",
            lts.initial,
            lts.transitions(),
            lts.states()
        )?;
        for state in 0..lts.states() {
            let opening = format!("({state}, \"");
            for (label, target) in lts.steps(state) {
                file.write_all(opening.as_bytes())?;
                file.write_all(lts.label_names.name(label))?;
                writeln!(file, "\", {target})")?;
            }
        }
        Ok(())
    })
}

/// Numbers the classes from 0, in the order of their smallest states.
pub fn number_classes(smallest: &[u32]) -> Vec<u32> {
    let mut class: Vec<u32> = Vec::with_capacity(smallest.len());
    let mut classes = 0;
    for &first in smallest {
        let number = class.get(first as usize).copied().unwrap_or(classes);
        classes = classes.max(number + 1);
        class.push(number);
    }
    class
}

/// Builds the system that has one state for each of the numbered classes. Its transitions are
/// ordered by source, label text and target, so reducing it again gives the same file.
pub fn quotient(lts: &Lts, class: &[u32]) -> Lts {
    let names = &lts.label_names;
    let mut reduced = Lts::empty(names.clone());
    reduced.initial = class[lts.initial as usize];
    for state in 0..lts.states() {
        if class[state] as usize == reduced.states() {
            let mut steps = seq::signature(lts, class, state);
            steps.sort_by_key(|&(label, _)| names.name(label));
            for (label, target) in steps {
                reduced.add_step(label, target);
            }
            reduced.end_state();
        }
    }
    reduced
}

/// Writes a line `STATE CLASS` for every state of the input file.
pub fn write_partition(path: &Path, lts: &Lts, class: &[u32]) -> Result<()> {
    let states = lts
        .sparse
        .as_ref()
        .map_or(lts.states() as u32, |sparse| sparse.declared_states);
    let find = |number: u32| match &lts.sparse {
        Some(sparse) => sparse
            .numbers
            .binary_search(&number)
            .unwrap_or(sparse.representative as usize),
        None => number as usize,
    };
    files::write(path, |file| {
        (0..states).try_for_each(|state| writeln!(file, "{state} {}", class[find(state)]))
    })
}

/// Appends a CSV row: the name of `input`, then `figures`.
pub fn append_row(path: &Path, input: &Path, figures: &[String]) -> Result<()> {
    let mut name = input.to_string_lossy().into_owned();
    // A spreadsheet would run such a name as a formula. Adding `./` prevents that, and names the
    // same file.
    if name.trim_start().starts_with(['=', '+', '-', '@']) {
        name.insert_str(0, "./");
    }
    files::append_lines(
        path,
        &Dialect::PLAIN.write([[&name].into_iter().chain(figures)]),
    )
}
