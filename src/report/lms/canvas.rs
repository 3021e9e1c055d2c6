//! Canvas's gradebook export. Canvas reads commas or semicolons, and either decimal mark.

use super::layout::{
    Layout, Person, choose_column, drop_rows_above_header, escape_formulas, is_points_row,
};
use super::numbers::{Notation, is_number};
use crate::support::error::{Error, Result};
use crate::support::sheet::{Row, Sheet, squeezed};
use crate::support::text::quote;

const EXPECTED: &str =
    "expected Canvas's header, with the columns Student and ID; get the sheet from Grades, Export";
/// Canvas reads these columns only in this order, and before all others.
const LEADING_COLUMNS: [&str; 9] = [
    "Student",
    "LastName",
    "FirstName",
    "ID",
    "SIS User ID",
    "SIS Login ID",
    "Integration ID",
    "Root Account",
    "Section",
];
const LOGIN_COLUMNS: [&str; 3] = ["sisuserid", "sisloginid", "integrationid"];

pub fn layout(sheet: &mut Sheet, wanted: Option<&str>, problem: &str) -> Result<Layout> {
    let is_header = |row: &Row| has_own_titles(row) || id_column(row).is_some();
    drop_rows_above_header(sheet, sheet.rows.iter().position(is_header), EXPECTED)?;
    if has_own_titles(&sheet.rows[0]) {
        restore_order(sheet);
    }
    let header = &sheet.rows[0];
    let id = header.titled(&["id"]).unwrap_or(1);
    let logins = Vec::from_iter(
        LOGIN_COLUMNS
            .iter()
            .filter_map(|title| header.titled(&[title])),
    );
    let columns = id + 1..header.cells.len();
    let assignments = Vec::from_iter(columns.filter(|&column| is_assignment(header.cell(column))));
    let grade = choose_column(sheet, &assignments, wanted, problem)?;

    let rows = sheet.rows[1..].iter();
    let notation = Notation::of(rows.flat_map(|row| assignments.iter().map(|&at| row.cell(at))));
    // If no number shows the decimal mark, semicolons imply a comma.
    let decimal_comma = (notation.0).map_or(sheet.dialect.delimiter == b';', |mark| mark == ',');
    let out_of = maximum(sheet, id, grade, notation)?;
    if sheet.dialect.delimiter == b'\t' {
        sheet.dialect.delimiter = b',';
    }

    let mut people = Vec::new();
    for (index, row) in sheet.rows.iter_mut().enumerate().skip(1) {
        let name = Vec::from_iter((0..id).map(|column| row.cell(column))).join(" ");
        // The rows of posting policies have no name.
        let is_student = !name.trim().is_empty() || !row.cell(id).is_empty();
        if is_student && !is_points_row(row) {
            people.push(Person {
                row: index,
                id: row.cell(id).to_owned(),
                name,
                logins: logins
                    .iter()
                    .map(|&column| row.cell(column).to_owned())
                    .collect(),
                ..Person::default()
            });
            escape_formulas(row.cells.get_mut(..id).unwrap_or_default());
        }
    }
    Ok(Layout {
        people,
        grade,
        feedback: None,
        out_of: out_of.filter(|&most| most > 0.0),
        notation,
        decimal_comma,
        id_of: |identity| identity.canvas_id.as_deref(),
    })
}

/// Whether `row` has the titles of Canvas's header, in any order.
pub fn has_own_titles(row: &Row) -> bool {
    let split_name = || row.titled(&["lastname"]).and(row.titled(&["section"]));
    row.titled(&["id"]).is_some() && row.titled(&["student"]).or_else(split_name).is_some()
}

/// The `ID` column of a header with other titles. It follows one or two columns of names.
fn id_column(row: &Row) -> Option<usize> {
    (1..=2).find(|&column| row.cell(column).eq_ignore_ascii_case("ID"))
}

/// Gives the leading columns the order and the titles that Canvas demands.
fn restore_order(sheet: &mut Sheet) {
    let header = &mut sheet.rows[0];
    let has_whole_name = header.titled(&["student"]).is_some();
    let mut order = Vec::new();
    for title in LEADING_COLUMNS
        .iter()
        .filter(|title| !has_whole_name || !title.ends_with("Name"))
    {
        if let Some(column) = header.titled(&[&squeezed(title)]) {
            header.set(column, title.to_string());
            order.push(column);
        }
    }
    let others = Vec::from_iter((0..header.cells.len()).filter(|column| !order.contains(column)));
    order.extend(others);
    if !order.is_sorted() {
        for row in &mut sheet.rows {
            let cell = |&column: &usize| row.cells.get(column).cloned().unwrap_or_default();
            row.cells = order.iter().map(cell).collect();
        }
    }
}

/// The assignment's Points Possible. That row is rewritten where Canvas would misread it.
fn maximum(sheet: &mut Sheet, id: usize, grade: usize, notation: Notation) -> Result<Option<f64>> {
    let Some(row) = sheet.rows.iter_mut().find(|row| is_points_row(row)) else {
        let mut above_students = sheet.rows[1..]
            .iter()
            .take_while(|row| row.cell(id).is_empty());
        let Some(row) = above_students.find(|row| is_number(row.cell(grade))) else {
            return Ok(None);
        };
        let cause = format!(
            "this row has no ID; if it holds the maximum points, call it `Points Possible`, not {}",
            quote(row.cell(0))
        );
        return Err(Error::at_line(&sheet.path, row.line, cause));
    };
    let (line, cell) = (row.line, row.cell(grade));
    let fault = |cause: &str| Error::at_line(&sheet.path, line, cause);
    let most = notation.number(cell).map_err(|cause| fault(&cause))?;
    if most.is_none() && !cell.is_empty() {
        return Err(fault("this assignment's Points Possible is not a number"));
    }
    // Canvas takes the last mark for the decimal mark, so it would read 1,000 as 1.
    let is_doubtful = Notation(None).number(cell).is_err();
    if let Some(most) = most.filter(|most| is_doubtful && *most >= 1000.0) {
        row.set(grade, most.to_string());
    }
    if row.cell(0) != "Points Possible" {
        row.set(0, "    Points Possible".to_owned());
    }
    Ok(most)
}

/// An assignment's title ends in its id, as in `Lab 1 (4021)`. The titles of totals do not.
fn is_assignment(title: &str) -> bool {
    let id = title
        .strip_suffix(')')
        .and_then(|title| title.rsplit_once('('));
    id.is_some_and(|(_, id)| id.parse::<u64>().is_ok())
}
