//! Phrases that several formats share.

use crate::config::CaseKind;
use crate::course::{Gradebook, Row};
use crate::judge::{Entry, Report};
use crate::support::units;

/// Each entry's rank, with `=` before one that is shared.
pub fn ranks(entries: &[Entry]) -> Vec<String> {
    let mut holders = std::collections::HashMap::<usize, usize>::new();
    for rank in entries.iter().filter_map(|entry| entry.rank) {
        *holders.entry(rank).or_default() += 1;
    }
    let label = |rank| format!("{}{rank}", if holders[&rank] > 1 { "=" } else { "" });
    Vec::from_iter(
        entries
            .iter()
            .map(|entry| entry.rank.map(label).unwrap_or_default()),
    )
}

/// A student's rank as their leaderboard shows it.
pub fn rank_of(book: &Gradebook, row: &Row) -> Option<String> {
    let rank = row.entry()?.rank?;
    let toolchain = row.submission.as_ref()?.toolchain.as_ref()?;
    let mut boards = book
        .boards
        .iter()
        .filter(|board| board.toolchain == *toolchain);
    let is_shared = boards.any(|board| {
        let holders = || {
            board
                .report
                .entries
                .iter()
                .filter(|entry| entry.rank == Some(rank))
        };
        holders().nth(1).is_some() && holders().any(|entry| entry.name == row.pseudonym)
    });
    Some(format!("{}{rank}", if is_shared { "=" } else { "" }))
}

/// The verdict, with the speed of an accepted program.
pub fn outcome(entry: &Entry) -> String {
    match entry.time_s.zip(entry.speedup) {
        Some((time, speedup)) => format!("{}, {}", entry.verdict, speed(time, speedup)),
        None => entry.verdict.to_string(),
    }
}

pub fn speed(time_s: f64, speedup: f64) -> String {
    format!(
        "{}, speedup {}",
        units::time(time_s),
        units::factor(speedup)
    )
}

/// Why a program is out, what it said, and how to see that again.
pub fn failure(entry: &Entry) -> String {
    let repeat = entry
        .repeat
        .as_ref()
        .map(|line| format!("To run this case again: {line}"));
    let parts = [entry.message.clone(), entry.output.clone(), repeat];
    Vec::from_iter(parts.into_iter().flatten()).join("\n\n")
}

pub fn about_case(report: &Report, name: &str) -> String {
    let Some(case) = report.cases.iter().find(|case| case.case == name) else {
        return String::new();
    };
    let parts = [
        (!case.about.is_empty(), case.about.as_str()),
        (case.hidden, "hidden"),
        (case.kind == CaseKind::Shown, "not ranked"),
    ];
    Vec::from_iter(
        parts
            .into_iter()
            .filter_map(|(applies, part)| applies.then_some(part)),
    )
    .join("; ")
}

pub fn checks_passed(report: &Report, entry: &Entry) -> String {
    let (passed, checks) = report.check_counts(entry);
    format!("{passed} of {} passed", units::count(checks, "check"))
}
