//! Moodle's grading worksheet and its gradebook export. Their titles are translated, so columns
//! are found by their contents.

use super::canvas;
use super::layout::{Layout, Person, choose_column, drop_rows_above_header, escape_formulas};
use crate::support::error::{Error, Result};
use crate::support::sheet::{self, Dialect, Row, Sheet};
use crate::support::text::quote;

const EXPECTED: &str = "expected Moodle's grading worksheet, whose rows start like `Participant 4021`, \
    or its gradebook export, which has email addresses";
/// Parts of "Feedback comments" in many languages.
const FEEDBACK_WORDS: [&str; 5] = ["feedback", "comment", "coment", "komment", "koment"];

pub fn layout(sheet: &mut Sheet, wanted: Option<&str>, problem: &str) -> Result<Layout> {
    if let Some(header) = sheet
        .rows
        .iter()
        .find(|row| canvas::id_column(row).is_some())
    {
        return Err(Error::at_line(
            &sheet.path,
            header.line,
            "this is Canvas's header; use --format canvas",
        ));
    }
    let first_with =
        |test: fn(&Row) -> bool| (1..sheet.rows.len()).find(|&row| test(&sheet.rows[row]));
    let is_export = sheet
        .rows
        .iter()
        .flat_map(|row| &row.cells)
        .any(|cell| cell.trim().ends_with("(Real)"));
    // A name may end in a digit too, so at least half of the rows must have a participant number.
    let is_worksheet = |&first: &usize| {
        let rows = &sheet.rows[first..];
        let numbered = rows.iter().filter_map(participant).count();
        !is_export && 2 * numbered >= rows.len()
    };
    let layout = match first_with(|row| participant(row).is_some()).filter(is_worksheet) {
        Some(first) => {
            drop_rows_above_header(sheet, header_above(sheet, first), EXPECTED)?;
            worksheet(sheet, wanted)?
        }
        None => {
            let first = first_with(|row| email_column(row).is_some());
            drop_rows_above_header(
                sheet,
                first.and_then(|first| header_above(sheet, first)),
                EXPECTED,
            )?;
            gradebook(sheet, wanted, problem)?
        }
    };
    // Every Moodle reads commas and decimal points. A Moodle in English would read 7,5 as 7.
    sheet.dialect = Dialect {
        delimiter: b',',
        ..sheet.dialect
    };
    for person in &layout.people {
        let row = &mut sheet.rows[person.row];
        let grade = row.cell(layout.grade);
        if let Some(number) = sheet::number(grade).filter(|_| grade.contains(',')) {
            row.set(layout.grade, number.to_string());
        }
        let others = row.cells.iter_mut().enumerate();
        for (_, cell) in others.filter(|(column, _)| Some(*column) != layout.feedback) {
            escape_formulas(std::slice::from_mut(cell));
        }
    }
    Ok(layout)
}

/// The header: of the rows above the first student, the one with the most filled cells.
fn header_above(sheet: &Sheet, first: usize) -> Option<usize> {
    let filled = |&row: &usize| {
        sheet.rows[row]
            .cells
            .iter()
            .filter(|cell| !cell.trim().is_empty())
            .count()
    };
    (0..first).rev().max_by_key(filled)
}

/// The number in `Participant 4021` or `Teilnehmer/in4021`.
fn participant(row: &Row) -> Option<&str> {
    let word = row
        .cell(0)
        .trim_end_matches(|letter: char| letter.is_ascii_digit());
    let number = &row.cell(0)[word.len()..];
    (!word.is_empty() && !number.is_empty() && !row.cell(1).is_empty()).then_some(number)
}

fn email_column(row: &Row) -> Option<usize> {
    row.cells
        .iter()
        .rposition(|cell| cell.contains('@') && !cell.trim().contains(' '))
}

fn cells(row: &Row, columns: std::ops::Range<usize>) -> Vec<String> {
    columns.map(|column| row.cell(column).to_owned()).collect()
}

fn worksheet(sheet: &Sheet, wanted: Option<&str>) -> Result<Layout> {
    let header = &sheet.rows[0];
    let rows = Vec::from_iter(
        sheet
            .rows
            .iter()
            .enumerate()
            .skip(1)
            .filter_map(|(index, row)| Some((index, row, participant(row)?))),
    );
    let (maximum, out_of) = maximum(sheet, &Vec::from_iter(rows.iter().map(|(_, row, _)| *row)))?;
    let grade = match wanted {
        Some(_) => choose_column(sheet, &Vec::from_iter(1..header.cells.len()), wanted, "")?,
        None => titled(header, "Grade").unwrap_or(maximum.saturating_sub(1)),
    };
    let holds_grades = |cell: &str| cell.is_empty() || cell == "-" || sheet::number(cell).is_some();
    if let Some((_, row, _)) = rows
        .iter()
        .find(|(_, row, _)| !holds_grades(row.cell(grade)))
    {
        let [title, cell] = [header, row].map(|row| quote(row.cell(grade)));
        let cause = format!(
            "{cell} in the column {title} is not a grade; correct it, or choose another column with --column"
        );
        return Err(Error::at_line(&sheet.path, row.line, cause));
    }
    let is_feedback = |&column: &usize| {
        FEEDBACK_WORDS
            .iter()
            .any(|word| header.cell(column).to_lowercase().contains(word))
    };
    let person = |&(index, row, id): &(usize, &Row, &str)| Person {
        row: index,
        id: id.to_owned(),
        name: row.cell(1).to_owned(),
        logins: cells(row, 2..grade),
        groups: cells(row, 2..grade),
    };
    Ok(Layout {
        people: rows.iter().map(person).collect(),
        grade,
        feedback: (maximum + 1..header.cells.len()).find(is_feedback),
        out_of: Some(out_of),
        decimal_comma: false,
        id_of: |identity| identity.moodle_id.as_deref(),
    })
}

fn titled(header: &Row, title: &str) -> Option<usize> {
    (0..header.cells.len()).find(|&column| header.cell(column).eq_ignore_ascii_case(title))
}

/// The column of the maximum grade, and its value. If no title says `Maximum grade`, it is the last
/// column that has the same number in all `rows`.
fn maximum(sheet: &Sheet, rows: &[&Row]) -> Result<(usize, f64)> {
    let header = &sheet.rows[0];
    let constant = |column: usize| {
        let mut numbers = rows.iter().map(|row| sheet::number(row.cell(column)));
        let first = numbers.next()??;
        (first > 0.0 && numbers.all(|number| number == Some(first))).then_some(first)
    };
    let column = titled(header, "Maximum grade")
        .or_else(|| (2..header.cells.len()).rfind(|&column| constant(column).is_some()));
    column.and_then(|column| Some((column, constant(column)?))).ok_or_else(|| {
        let differs = |row: &&&Row| column.is_some_and(|at| row.cell(at) != rows[0].cell(at));
        let line = rows.iter().find(differs).map_or(header.line, |row| row.line);
        let cause = "the maximum grade must be one number for everyone; grade the assignment in points, not on a scale";
        Error::at_line(&sheet.path, line, cause)
    })
}

/// A gradebook export has first name, last name, other ids up to the email, and then grade items.
fn gradebook(sheet: &Sheet, wanted: Option<&str>, problem: &str) -> Result<Layout> {
    let header = &sheet.rows[0];
    let email = sheet.rows[1..].iter().find_map(email_column).unwrap_or(0);
    // An item's title ends in how it is shown, as in `Assignment: Lab 1 (Real)`.
    let is_item = |&column: &usize| {
        let title = header.cell(column);
        wanted.is_some() || title.contains(':') && !title.ends_with("(Feedback)")
    };
    let items = Vec::from_iter((email + 1..header.cells.len()).filter(is_item));
    let person = |(index, row): (usize, &Row)| Person {
        row: index,
        name: cells(row, 0..2).join(" "),
        logins: cells(row, 2..email + 1),
        ..Person::default()
    };
    Ok(Layout {
        people: sheet.rows.iter().enumerate().skip(1).map(person).collect(),
        grade: choose_column(sheet, &items, wanted, problem)?,
        feedback: None,
        out_of: None,
        decimal_comma: false,
        // The participant number of a download is not in this sheet.
        id_of: |_| None,
    })
}
