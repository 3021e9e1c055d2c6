//! A gradebook in the terminal: the class, a leaderboard, one student's grade, and its replay.

use std::fmt::{self, Formatter};

use console::style;

use super::table::Table;
use super::{terminal, wording};
use crate::config::CourseSpec;
use crate::course::{Board, Gradebook, Row, Score, Subtotal, SuiteResult};
use crate::judge::Entry;
use crate::support::text::one_line;
use crate::support::units;

/// A long cause is left to `podium show`.
const NOTE_WIDTH: usize = 90;

pub struct Class<'a>(pub &'a Gradebook);

impl fmt::Display for Class<'_> {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let Self(book) = self;
        let titles = [
            "student",
            "team",
            "toolchain",
            "verdict",
            ">speedup",
            ">rank",
        ];
        let parts = book.parts.iter().map(String::as_str);
        let mut table = Table::new(&Vec::from_iter(
            titles.into_iter().chain(parts).chain([">points", ""]),
        ));
        for row in &book.rows {
            let entry = row.entry();
            let cells = [
                Some(one_line(&row.label)),
                row.team.as_deref().map(one_line),
                row.toolchain().map(one_line),
                row.verdict()
                    .filter(|_| book.parts.is_empty())
                    .map(|verdict| terminal::verdict(verdict).to_string()),
                entry.and_then(|entry| entry.speedup).map(units::factor),
                wording::rank_of(book, row),
            ];
            let of_part = |own: &Subtotal| {
                let verdict = terminal::verdict(row.entry_of(&own.part)?.verdict);
                Some(
                    own.points
                        .map_or(verdict.to_string(), |points| format!("{points}, {verdict}")),
                )
            };
            let end = [
                points(&row.score),
                console::truncate_str(&note(row), NOTE_WIDTH, "…").into_owned(),
            ];
            let cells = cells
                .into_iter()
                .chain(row.score.subtotals.iter().map(of_part));
            table.row(cells.map(Option::unwrap_or_default).chain(end));
        }
        writeln!(out, "{table}")?;
        if !book.unmatched.is_empty() {
            writeln!(out, "{}", style("Not in any submission:").yellow())?;
            for item in &book.unmatched {
                writeln!(
                    out,
                    "  {}: {}",
                    one_line(&item.path),
                    one_line(&item.reason)
                )?;
            }
            writeln!(out)?;
        }
        let graded = book
            .rows
            .iter()
            .filter(|row| row.score.points.is_some())
            .count();
        write!(
            out,
            "{problem}: {graded} of {} graded. `podium show {problem} STUDENT` explains a grade.",
            units::count(book.rows.len(), "student"),
            problem = book.problem,
        )
    }
}

fn points(score: &Score) -> String {
    match score.points {
        Some(points) => format!("{points} / {}", score.out_of),
        None => style("not graded").yellow().to_string(),
    }
}

/// What staff should look at.
fn note(row: &Row) -> String {
    let score = &row.score;
    let late =
        (score.days_late > 0).then(|| units::count(score.days_late as usize, "day") + " late");
    let is_overridden = score.parts.iter().any(|part| part.name == "override");

    let notes = (row.stale.iter().map(|why| format!("stale: {why}")))
        .chain(late)
        .chain(is_overridden.then(|| "overridden".to_owned()))
        .chain(wording::flags(row))
        .chain(score.not_graded.clone());
    one_line(&Vec::from_iter(notes).join("; "))
}

pub struct Leaderboard<'a>(pub &'a Board);

impl fmt::Display for Leaderboard<'_> {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let Self(board @ Board { report, note, .. }) = self;
        let title = style(format!(
            "{}, {}",
            one_line(board.name()),
            terminal::title(report)
        ))
        .bold();
        let machine = style(one_line(&report.machine.to_string())).dim();
        writeln!(out, "{title}\n{machine}")?;
        if let Some(note) = note {
            writeln!(out, "{}", style(one_line(note)).yellow())?;
        }
        write!(out, "{}", terminal::ranking(report))
    }
}

pub struct Explanation<'a>(pub &'a Gradebook, pub &'a Row, pub &'a CourseSpec);

impl fmt::Display for Explanation<'_> {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let Self(book, row, course) = self;
        let name = style(one_line(&row.label)).bold();
        writeln!(out, "{name}: {}", points(&row.score))?;
        if let Some(why) = row.stale {
            writeln!(out, "  {} {why}", style("stale:").yellow())?;
        }
        if let Some(why) = &row.score.not_graded {
            writeln!(out, "  {}", one_line(why))?;
        } else {
            let mut table = Table::new(&["for", ">points", ">of", "why"]);
            for part in &row.score.parts {
                let out_of = part.out_of.map(|most| most.to_string()).unwrap_or_default();
                table.row([
                    one_line(&part.name),
                    part.points.to_string(),
                    out_of,
                    one_line(&part.reason),
                ]);
            }
            write!(out, "\n{table}")?;
        }
        writeln!(out)?;
        let (submission, ranked) = (row.submission.as_ref(), row.results.first());
        let time = |instant| course.local_time(instant);
        let ranks = row.ranked().filter_map(|SuiteResult { entry, .. }| {
            let board = entry.part.as_deref().or(row.toolchain())?;
            Some(format!(
                "{} in {board}",
                wording::rank_with(book, row, entry)?
            ))
        });
        let facts = [
            ("pseudonym", Some(row.pseudonym.clone())),
            ("team", row.team.clone()),
            ("rank", Some(Vec::from_iter(ranks).join(", "))),
            (
                "submission",
                submission.map(|s| format!("{}, from {}", s.id, s.origin)),
            ),
            (
                "source hash",
                submission
                    .filter(|s| s.refusal.is_none())
                    .map(|s| s.source_hash.clone()),
            ),
            (
                "handed in",
                submission.and_then(|s| s.submitted_at).map(time),
            ),
            ("due", row.deadline.map(time)),
            (
                "judged",
                ranked.map(|o| format!("{}, on {}", time(o.judged_at), o.describe_cases())),
            ),
        ];
        let commands = row.ranked().flat_map(|result| &result.commands);
        let commands = commands.map(|command| ("command", Some(command.clone())));
        for (label, fact) in facts.into_iter().chain(commands) {
            if let Some(fact) = fact.filter(|fact| !fact.is_empty()) {
                writeln!(out, "{:<12} {}", style(label).dim(), one_line(&fact))?;
            }
        }
        for result in &row.results {
            write!(out, "\n{}", terminal::Text(&result.report()))?;
        }
        Ok(())
    }
}

/// A student's row, and what its submission did when it was run again.
pub struct Replay<'a>(pub &'a Row, pub &'a [SuiteResult]);

impl fmt::Display for Replay<'_> {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let Self(row, replayed) = self;
        let summary = |result: &SuiteResult| {
            let entries = result.report().entries;
            let own: Entry = entries
                .into_iter()
                .find(|e| !e.built_in)
                .unwrap_or_default();
            let timing = own.time_s.zip(own.speedup).map(|(time, speedup)| {
                format!(", {}, {}", units::time(time), units::factor(speedup))
            });
            format!(
                "{}{}",
                terminal::verdict(own.verdict),
                timing.unwrap_or_default()
            )
        };
        let mut table = Table::new(&["suite", "as graded", "replayed", ""]);
        for new in *replayed {
            let old = row.results.iter().find(|old| old.title() == new.title());
            let hardware = |result: &SuiteResult| result.landmarks.machine.hardware_id();
            let changes = old.into_iter().flat_map(|old| {
                [
                    (old.fingerprint.cases != new.fingerprint.cases)
                        .then_some("the cases or limits have changed"),
                    (old.fingerprint.toolchain != new.fingerprint.toolchain)
                        .then_some("the toolchain has changed"),
                    (hardware(old) != hardware(new)).then_some("this is other hardware"),
                ]
            });
            table.row([
                one_line(&new.title()),
                old.map_or("not judged".to_owned(), summary),
                summary(new),
                Vec::from_iter(changes.flatten()).join("; "),
            ]);
        }
        write!(
            out,
            "{table}\nThe grade is unchanged; `podium grade --again` lets a new run count."
        )
    }
}
