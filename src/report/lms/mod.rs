//! Fills in a sheet that the instructor exported from a learning management system.

mod canvas;
mod layout;
mod matching;
mod moodle;
mod numbers;

use self::layout::Layout;
use crate::course::{Gradebook, Row};
use crate::support::error::{Error, Result};
use crate::support::sheet::{self, Sheet};
use crate::support::text::{escape_markup, one_line};
use crate::support::units;

/// Starts each comment that podium writes. A later export replaces only such comments.
const COMMENT_PREFIX: &str = "podium: ";
const EXCUSED: &str = "EX";

#[derive(Clone, Copy)]
pub enum Lms {
    Canvas,
    Moodle,
}

pub struct Filled {
    pub bytes: Vec<u8>,
    /// One line that says what was filled in.
    pub summary: String,
    pub warnings: Vec<String>,
}

pub fn fill(lms: Lms, mut sheet: Sheet, column: Option<&str>, book: &Gradebook) -> Result<Filled> {
    let layout = match lms {
        Lms::Canvas => canvas::layout(&mut sheet, column, &book.problem)?,
        Lms::Moodle => moodle::layout(&mut sheet, column, &book.problem)?,
    };
    let owners = matching::owners(&layout, &book.rows);
    if owners.iter().all(Option::is_none) {
        let cause = format!(
            "none of its students has a result for {}; is it this assignment's sheet?",
            book.problem
        );
        return Err(Error::in_file(&sheet.path, cause));
    }

    let (mut filled, mut replaced, mut warnings) = (0, 0, Vec::new());
    let mut penalised = Vec::new();
    for (person, owner) in layout.people.iter().zip(&owners) {
        let Some(row) = owner.map(|owner| &book.rows[owner]) else {
            continue;
        };
        let Some(points) = scaled_points(row, layout.out_of) else {
            continue;
        };
        let cells = &mut sheet.rows[person.row];
        if cells.cell(layout.grade).eq_ignore_ascii_case(EXCUSED) {
            warnings.push(format!(
                "{} is excused in the sheet, so no grade was filled in (line {})",
                one_line(&person.name),
                cells.line
            ));
            continue;
        }
        let old = layout
            .notation
            .number(cells.cell(layout.grade))
            .unwrap_or_default();
        replaced += usize::from(old.is_some_and(|old| (old - points).abs() > 0.005));
        filled += 1;
        penalised.extend(has_late_penalty(row).then(|| one_line(&row.label)));
        let mark = if layout.decimal_comma { "," } else { "." };
        cells.set(layout.grade, format!("{points:.2}").replace('.', mark));
        let may_overwrite = |&column: &usize| {
            cells.cell(column).is_empty() || cells.cell(column).starts_with(COMMENT_PREFIX)
        };
        if let Some(column) = layout.feedback.filter(may_overwrite) {
            cells.set(column, comment(row));
        }
        if let Some(most) = layout
            .out_of
            .filter(|&most| points > most && matches!(lms, Lms::Moodle))
        {
            warnings.push(format!(
                "{} has more than {most} points, which Moodle will skip",
                one_line(&row.label)
            ));
        }
    }
    if layout.out_of.is_none() {
        warnings.push("the sheet states no maximum for this column, so the points are not scaled; check that the assignment has the same total as podium's rubric".to_owned());
    }
    warnings
        .extend((!penalised.is_empty()).then(|| double_penalty(lms, &book.problem, &penalised)));
    warnings.extend(unmatched_grades(book, &owners));
    let summary = summary(&layout, &sheet, book, filled, replaced);
    Ok(Filled {
        bytes: sheet.to_bytes(),
        summary,
        warnings,
    })
}

/// An override replaces the penalty.
fn has_late_penalty(row: &Row) -> bool {
    let last = row.score.parts.last();
    last.is_some_and(|part| part.name == "late" && part.points < 0.0)
}

/// Both systems can take their own penalty from an imported grade, and no sheet says if they will.
fn double_penalty(lms: Lms, problem: &str, students: &[String]) -> String {
    let theirs = match lms {
        Lms::Canvas => "Canvas's late policy (Gradebook settings, Late Policies)",
        Lms::Moodle => "Moodle's late penalty (the assignment's setting Grade penalties)",
    };
    format!(
        "podium has deducted points for late work from {}. If {theirs} is on, they lose points \
         twice; switch it off, or set `late.percent_per_day = 0` in [grading.{problem}] and export again",
        students.join(", ")
    )
}

/// A warning for each grade whose student was not found in the sheet.
fn unmatched_grades(book: &Gradebook, owners: &[Option<usize>]) -> Vec<String> {
    let mut warnings = Vec::new();
    for (index, row) in book.rows.iter().enumerate() {
        if let Some(points) = row.score.points.filter(|_| !owners.contains(&Some(index))) {
            let who = one_line(&row.label);
            warnings.push(format!(
                "{who} has {points} points, but no row of the sheet clearly matches this student"
            ));
        }
    }
    warnings
}

fn summary(
    layout: &Layout,
    sheet: &Sheet,
    book: &Gradebook,
    filled: usize,
    replaced: usize,
) -> String {
    let title = one_line(sheet.rows[0].cell(layout.grade));
    let mut summary = format!(
        "filled in `{title}` for {filled} of {}",
        units::count(layout.people.len(), "student")
    );
    let is_scaled = |most: &f64| book.rows.iter().any(|row| row.score.out_of != *most);
    if let Some(most) = layout.out_of.filter(is_scaled) {
        summary += &format!(", scaled to the sheet's maximum of {most}");
    }
    if replaced > 0 {
        summary += &format!(", replacing {}", units::count(replaced, "different grade"));
    }
    summary
}

/// The student's points, scaled to the sheet's maximum and rounded to two decimals.
fn scaled_points(row: &Row, maximum: Option<f64>) -> Option<f64> {
    let most = maximum.filter(|_| row.score.out_of > 0.0);
    let points = row.score.points? * most.map_or(1.0, |most| most / row.score.out_of);
    Some((points * 100.0).round() / 100.0)
}

/// The feedback comment. It is escaped, because Moodle shows comments as HTML.
fn comment(row: &Row) -> String {
    sheet::inert(&escape_markup(&format!(
        "{COMMENT_PREFIX}{}",
        super::class_export::explanation(row).join(". ")
    )))
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;
    use crate::course::{Identity, Score, Student};
    use crate::testing::seeded;

    const SHEETS: [&str; 3] = [
        "Student,ID,SIS Login ID,Section,storms (1)\nPoints Possible,,,,10\nA B,7,a,S,\nC,8,c,S,1",
        "Identifier,Full name,Status,Grade,Maximum Grade,Feedback\nP 7,A B,,,10,\nP 8,C,,1,10,",
        "First,Last,Email,Task: storms (Real)\nA,B,a@b,-\nC,D,c@d,1",
    ];

    fn book() -> Gradebook {
        let row = Row {
            student: Student {
                identity: Identity::named("a b"),
                ..Student::default()
            },
            label: "a b".to_owned(),
            team: None,
            pseudonym: String::new(),
            deadline: None,
            submission: None,
            results: Vec::new(),
            stale: None,
            score: Score {
                points: Some(4.25),
                out_of: 10.0,
                ..Score::default()
            },
        };
        Gradebook {
            title: String::new(),
            problem: "storms".to_owned(),
            parts: Vec::new(),
            rows: vec![row],
            boards: Vec::new(),
            unmatched: Vec::new(),
            warnings: Vec::new(),
        }
    }

    proptest! {
        #![proptest_config(seeded(3000))]

        #[test]
        fn a_damaged_sheet_is_refused_or_gets_the_grade_once(
            which in 0..SHEETS.len(),
            edits in vec((0..60_usize, 0..12_usize, "[,;\n\"7=]?"), 0..4),
        ) {
            let mut text = SHEETS[which].to_owned();
            for (start, length, new) in &edits {
                let start = *start.min(&text.len());
                text.replace_range(start..text.len().min(start + length), new);
            }
            let lms = if which == 0 { Lms::Canvas } else { Lms::Moodle };
            let sheet = Sheet::parse(Path::new("s.csv"), text.as_bytes());
            match sheet.and_then(|sheet| fill(lms, sheet, None, &book())) {
                Ok(filled) => prop_assert!(filled.summary.contains("for 1 of"), "{}", filled.summary),
                Err(error) => prop_assert!(!edits.is_empty() && error.to_string().starts_with("s.csv")),
            }
        }
    }
}
