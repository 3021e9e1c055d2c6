//! Phrases that several formats share.

use crate::config::{CaseKind, REFERENCE};
use crate::course::{Gradebook, Row};
use crate::judge::{CaseResult, Entry, Report, Verdict, drift};
use crate::support::units;

/// The work done in a second, as in `12.0 GFLOP/s`. Only a right answer has a rate.
pub fn rate(report: &Report, result: &CaseResult) -> Option<String> {
    let case = report.cases.iter().find(|case| case.case == result.case)?;
    let per_second = case.work? / result.time_on(report.clock)?;
    let unit = report.work_unit.as_ref()?;
    (result.verdict == Verdict::Accepted && per_second.is_normal())
        .then(|| units::rate(per_second, unit))
}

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

/// The verdict on the ranked suite, or that of each part.
pub fn verdicts(row: &Row) -> Vec<String> {
    let said = |Entry { part, verdict, .. }: &Entry| {
        part.as_ref()
            .map_or(verdict.to_string(), |part| format!("{part}: {verdict}"))
    };
    Vec::from_iter(row.ranked().map(|result| said(&result.entry)))
}

/// The timing flags on the ranked suite of any part.
pub fn flags(row: &Row) -> Vec<String> {
    let flags =
        std::collections::BTreeSet::from_iter(row.ranked().flat_map(|result| &result.entry.flags));
    Vec::from_iter(flags.into_iter().map(ToString::to_string))
}

/// A student's rank as their leaderboard shows it.
pub fn rank_of(book: &Gradebook, row: &Row) -> Option<String> {
    rank_with(book, row, row.entry()?)
}

/// The rank of one of a student's entries.
pub fn rank_with(book: &Gradebook, row: &Row, entry: &Entry) -> Option<String> {
    let (rank, name) = (entry.rank?, entry.part.as_deref().or(row.toolchain())?);
    let mut boards = book.boards.iter().filter(|board| board.name() == name);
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
        (
            case.group.is_some(),
            case.group.as_deref().unwrap_or_default(),
        ),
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

/// The verdict on a timed case. A right answer of a rejected program is marked.
pub fn timed_verdict(entry: &Entry, result: &CaseResult) -> String {
    match result.verdict {
        Verdict::Accepted if !entry.is_accepted() => "right, not ranked".to_owned(),
        verdict => verdict.to_string(),
    }
}

/// One line for each wrong answer, which says what its case tests. Any other failure is listed by
/// its cause, together with the cases that share it.
pub fn failed_cases(report: &Report, entry: &Entry) -> Vec<String> {
    let mut lines: Vec<(Vec<&str>, String)> = Vec::new();
    for result in entry
        .cases
        .iter()
        .filter(|result| result.verdict != Verdict::Accepted)
    {
        let summary = report.cases.iter().find(|case| case.case == result.case);
        let message = result
            .message
            .as_deref()
            .and_then(|text| text.lines().next());
        let what = match (result.verdict, summary) {
            (Verdict::WrongAnswer, Some(case)) if !case.about.is_empty() => &case.about,
            _ => message.unwrap_or_default(),
        };
        let group = summary
            .and_then(|case| case.group.as_deref())
            .unwrap_or("timed");
        let text = format!("({group}): {}: {what}", result.verdict);
        match lines.iter_mut().find(|(_, other)| *other == text) {
            Some((names, _)) => names.push(&result.case),
            None => lines.push((vec![&result.case], text)),
        }
    }
    Vec::from_iter(
        lines
            .iter()
            .map(|(names, text)| format!("{} {text}", names.join(", "))),
    )
}

/// Sentences on what was measured beyond an entry's own times.
pub fn measurements(report: &Report, entry: &Entry) -> Vec<String> {
    let mut notes = super::comparison::sentences(entry);
    notes.extend(
        entry
            .nodes
            .map(|nodes| format!("Its ranks were spread evenly over {nodes} nodes. Its use of cores and memory is measured on the first.")),
    );
    if let Some(found) = entry.parallelism {
        match (entry.lack_of_parallelism(found.cores), found.gpu) {
            (Some(lack), _) => notes.push(format!("It does not count as parallel: {lack}.")),
            (None, Some(gpu)) => notes.push(format!("It counts as parallel: {}.", gpu.describe())),
            (None, None) => notes.extend(
                found
                    .caveats()
                    .iter()
                    .map(|caveat| format!("Note that {caveat}.")),
            ),
        }
    }
    let is_reference = |other: &&Entry| other.built_in && other.name == REFERENCE;
    let reference = report
        .entries
        .iter()
        .find(is_reference)
        .filter(|_| entry.is_accepted());
    notes.extend(reference.and_then(|reference| drift(entry, reference)).map(|factor| {
        format!(
            "Beside this program, {REFERENCE} took {} of the time that is shown for it. The speedup uses that newer time.",
            units::percent(factor)
        )
    }));
    notes
}
