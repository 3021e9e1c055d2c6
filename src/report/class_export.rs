//! Exports a graded class as CSV, JSON, Markdown, JUnit or Gradescope results.

use serde_json::{Map, Value, json};

use super::markdown::{Markdown, code};
use super::review::{Review, Status, Test};
use super::{gradescope, junit, wording};
use crate::course::{Award, Gradebook, Row, Subtotal, SuiteResult};
use crate::support::sheet::{Dialect, inert};
use crate::support::units;

const SCHEMA: u32 = 1;
/// New columns go at the end, because instructors' formulas refer to columns by position.
const COLUMNS: [&str; 19] = [
    "name",
    "email",
    "lms_id",
    "team",
    "pseudonym",
    "points",
    "out_of",
    "verdict",
    "toolchain",
    "speedup",
    "time_s",
    "rank",
    "days_late",
    "submitted_at",
    "flags",
    "problem",
    "explanation",
    "parallel_speedup",
    "efficiency",
];

/// Each part of an assignment adds these, after its name.
const PART_COLUMNS: [&str; 4] = ["points", "verdict", "speedup", "rank"];

pub fn csv(book: &Gradebook) -> Vec<u8> {
    fn cell(value: Option<impl ToString>) -> String {
        value.map_or(String::new(), |value| inert(&value.to_string()))
    }
    let record = |row: &Row| -> [String; COLUMNS.len()] {
        let (identity, entry, submission) =
            (&row.student.identity, row.entry(), row.submission.as_ref());
        let flags = wording::flags(row)
            .into_iter()
            .chain(row.stale.map(|_| "stale".to_owned()))
            .chain(
                row.was_timed_on_busy_machine()
                    .then(|| "busy-machine".to_owned()),
            );
        let on_all_cores = entry.and_then(|entry| entry.scaling_on(entry.parallelism?.cores));
        let efficiency = row.score.parts.iter().find_map(|part| part.efficiency);
        [
            inert(&identity.name),
            cell(identity.email.as_ref()),
            cell(identity.lms_id()),
            cell(row.team.as_ref()),
            inert(&row.pseudonym),
            cell(row.score.points),
            row.score.out_of.to_string(),
            cell(row.verdict()),
            cell(row.toolchain()),
            cell(
                entry
                    .and_then(|entry| entry.speedup)
                    .map(|speedup| format!("{speedup:.3}")),
            ),
            cell(
                entry
                    .and_then(|entry| entry.time_s)
                    .map(|time| format!("{time:.6}")),
            ),
            cell(entry.and_then(|entry| entry.rank)),
            cell(submission.map(|_| row.score.days_late)),
            cell(
                submission
                    .and_then(|submission| submission.submitted_at)
                    .map(|at| format!("{at:.0}")),
            ),
            Vec::from_iter(flags).join(" "),
            inert(&book.problem),
            inert(&explanation(row).join(". ")),
            cell(on_all_cores.map(|point| format!("{:.3}", point.speedup))),
            cell(efficiency.map(|efficiency| format!("{efficiency:.3}"))),
        ]
    };
    let titles = book
        .parts
        .iter()
        .flat_map(|part| PART_COLUMNS.map(|column| format!("{part}_{column}")));
    let titles = Vec::from_iter(COLUMNS.map(String::from).into_iter().chain(titles));
    let with_parts = |row: &Row| {
        let cells = |own: &Subtotal| -> [String; PART_COLUMNS.len()] {
            let entry = row.entry_of(&own.part);
            [
                cell(own.points),
                cell(entry.map(|entry| entry.verdict)),
                cell(
                    entry
                        .and_then(|entry| entry.speedup)
                        .map(|speedup| format!("{speedup:.3}")),
                ),
                cell(entry.and_then(|entry| entry.rank)),
            ]
        };
        Vec::from_iter(
            record(row)
                .into_iter()
                .chain(row.score.subtotals.iter().flat_map(cells)),
        )
    };
    Dialect::PLAIN.write([titles].into_iter().chain(book.rows.iter().map(with_parts)))
}

/// One line for each part of the grade, or the reason why the student is not graded. A stale grade
/// says so first.
pub fn explanation(row: &Row) -> Vec<String> {
    let line = |part: &Award| {
        format!(
            "{}: {} ({})",
            part.name,
            points(part.points, part.out_of),
            part.reason
        )
    };
    let ungraded = row
        .score
        .not_graded
        .iter()
        .map(|why| format!("not graded: {why}"));
    let stale = row.stale.map(|why| format!("stale: {why}"));
    stale
        .into_iter()
        .chain(ungraded)
        .chain(row.score.parts.iter().map(line))
        .collect()
}

pub fn points(points: f64, out_of: Option<f64>) -> String {
    out_of.map_or(format!("{points:+}"), |most| format!("{points} of {most}"))
}

pub fn total(row: &Row) -> String {
    let stale = if row.stale.is_some() { " (stale)" } else { "" };
    let graded = |earned| points(earned, Some(row.score.out_of)) + stale;
    row.score.points.map_or("not graded".to_owned(), graded)
}

pub fn title(book: &Gradebook) -> String {
    match book.title.as_str() {
        "" => book.problem.clone(),
        course => format!("{course}: {}", book.problem),
    }
}

pub fn json(book: &Gradebook) -> String {
    let on_suite = |result: &SuiteResult| {
        json!({
            "part": result.entry.part,
            "suite": result.suite,
            "draw": result.draw,
            "judged_at": result.judged_at,
            "commands": result.commands,
            "machine": result.landmarks.machine,
            "entry": result.entry,
        })
    };
    let student = |row: &Row| {
        let (identity, entry) = (&row.student.identity, row.entry());
        json!({
            "name": identity.name,
            "email": identity.email,
            "lms_id": identity.lms_id(),
            "team": row.team,
            "pseudonym": row.pseudonym,
            "points": row.score.points,
            "out_of": row.score.out_of,
            "not_graded": row.score.not_graded,
            "stale": row.stale.map(|why| why.to_string()),
            "parts": row.score.parts,
            "subtotals": row.score.subtotals,
            "verdict": row.verdict(),
            "speedup": entry.and_then(|entry| entry.speedup),
            "rank": entry.and_then(|entry| entry.rank),
            "deadline": row.deadline,
            "days_late": row.score.days_late,
            "submission": row.submission,
            "outcomes": Vec::from_iter(row.results.iter().map(on_suite)),
        })
    };
    let document = json!({
        "schema": SCHEMA,
        "title": book.title,
        "problem": book.problem,
        "students": Vec::from_iter(book.rows.iter().map(student)),
        "boards": book.boards,
        "unmatched": book.unmatched,
    });
    format!("{document:#}\n")
}

/// The leaderboards, followed by the grades unless `is_public` is set.
pub fn markdown(book: &Gradebook, is_public: bool) -> String {
    let mut page = Markdown::default();
    page.paragraph(&format!("# {}", code(&title(book))));
    for board in &book.boards {
        page.paragraph(&format!("## Leaderboard: {}", code(board.name())));
        page.setting(&board.report);
        board
            .note
            .iter()
            .for_each(|note| page.paragraph(&code(note)));
        page.ranking(&board.report.entries);
    }
    if !is_public {
        let cells = |row: &Row| {
            [
                code(&row.label),
                code(&row.pseudonym),
                wording::verdicts(row).join(", "),
                row.entry()
                    .and_then(|entry| entry.speedup)
                    .map(units::factor)
                    .unwrap_or_default(),
                total(row),
                code(&explanation(row).join(". ")),
            ]
        };
        page.paragraph("## Grades (for staff only)");
        page.table(
            [
                "Student",
                "Pseudonym",
                "Verdict",
                ">Speedup",
                ">Points",
                "Why",
            ],
            book.rows.iter().map(cells),
        );
    }
    page.0
}

/// The grade, and then the tests of each suite.
fn tests(row: &Row) -> Vec<Test> {
    let mut tests = vec![Test {
        name: "grade".to_owned(),
        status: if row.score.points.is_some() {
            Status::Passed
        } else {
            Status::Skipped
        },
        summary: total(row),
        detail: format!("{}\n{}", total(row), explanation(row).join("\n")),
        seconds: None,
    }];
    for result in &row.results {
        let review = Review {
            report: &result.landmarks,
            min_speedup: None,
            max_slowdown: None,
        };
        tests.extend(review.tests_in_suite(&result.entry));
    }
    tests
}

pub fn junit(book: &Gradebook) -> String {
    let suite = |row: &Row| junit::Suite {
        name: format!("{}: {}", book.problem, row.label),
        outcome: row
            .entry()
            .map_or_else(|| wording::verdicts(row).join(", "), wording::outcome),
        tests: tests(row),
    };
    junit::document(&Vec::from_iter(book.rows.iter().map(suite)))
}

pub fn gradescope_results(row: &Row) -> Value {
    let ranked = Vec::from_iter(row.ranked().map(|result| &result.entry));
    gradescope::results(row.score.points, &total(row), &tests(row), &ranked)
}

/// Every student's results.json. The key is their email, or their name if they have no email.
pub fn gradescope_class(book: &Gradebook) -> Value {
    let keyed = |row: &Row| {
        let identity = &row.student.identity;
        (
            identity.email.clone().unwrap_or_else(|| identity.label()),
            gradescope_results(row),
        )
    };
    json!({ "schema": SCHEMA, "students": Map::from_iter(book.rows.iter().map(keyed)) })
}
