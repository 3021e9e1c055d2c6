//! Signs that a download was misread. Each is a reason to stop, and to store nothing.

use super::contents::{CLASS_SIZE, Programs};
use super::download::Download;
use super::layouts::{Layout, one_project_in};
use super::wrappers::Level;
use crate::support::text::quote;

/// What the names of the entries show.
pub fn in_names(download: &mut Download, class: &Level, layout: Layout) -> Option<String> {
    if layout != Layout::Plain {
        return None;
    }
    let mut entries = class
        .entries
        .iter()
        .filter(|entry| entry.may_hold_program());
    match entries.find_map(|entry| Some((entry, Layout::evident_in(entry)?))) {
        Some((entry, lms)) => Some(format!(
            "{} comes from {lms}, but most of the other entries do not",
            quote(&entry.name)
        )),
        None => one_project_in(download, &class.entries)
            .map(|sign| format!("each entry would become a student, but {sign}")),
    }
}

/// What the hand-ins show. Each is given by its student's name.
pub fn in_programs(hand_ins: &[(String, Programs)], layout: Layout) -> Option<String> {
    let count = |test: fn(&Programs) -> bool| hand_ins.iter().filter(|(_, own)| test(own)).count();
    let is_wrong = match layout {
        Layout::Plain => {
            2 * count(Programs::are_many) >= hand_ins.len()
                || count(|own| own.containers >= CLASS_SIZE) > 0
        }
        // Names such as `lab_2_1001_ada.c` look like Canvas's.
        Layout::Canvas => count(|own| own.names.len() > 1) == hand_ins.len(),
        _ => false,
    };
    let (name, programs) = hand_ins
        .iter()
        .max_by_key(|(_, own)| own.names.len())
        .filter(|_| is_wrong)?;
    Some(format!(
        "{} would become one student, but {}",
        quote(name),
        holds(programs)
    ))
}

pub fn holds(programs: &Programs) -> String {
    let shown = Vec::from_iter(programs.names.iter().take(CLASS_SIZE).map(quote));
    format!(
        "holds {} programs, such as {}",
        programs.names.len(),
        shown.join(" and ")
    )
}
