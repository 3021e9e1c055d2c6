//! Canvas's gradebook export. Canvas reads commas or semicolons, and either decimal mark.

use super::layout::{
    Layout, Person, choose_column, drop_rows_above_header, escape_formulas, is_points_row,
};
use crate::support::error::{Error, Result};
use crate::support::sheet::{self, Row, Sheet};

const EXPECTED: &str =
    "expected Canvas's header, which starts with Student and ID; get the sheet from Grades, Export";
const LOGIN_COLUMNS: [&str; 3] = ["sis user id", "sis login id", "integration id"];

pub fn layout(sheet: &mut Sheet, wanted: Option<&str>, problem: &str) -> Result<Layout> {
    drop_rows_above_header(
        sheet,
        sheet.rows.iter().position(|row| id_column(row).is_some()),
        EXPECTED,
    )?;
    let header = &sheet.rows[0];
    let id = id_column(header).unwrap_or(1);
    let columns = || id + 1..header.cells.len();
    let is_login =
        |&column: &usize| LOGIN_COLUMNS.contains(&header.cell(column).to_lowercase().as_str());
    let logins = Vec::from_iter(columns().filter(is_login));
    let assignments =
        Vec::from_iter(columns().filter(|&column| is_assignment(header.cell(column))));
    let grade = choose_column(sheet, &assignments, wanted, problem)?;

    let maxima = sheet.rows.iter().find(|row| is_points_row(row));
    let maximum = maxima.map_or("", |row| row.cell(grade));
    let out_of = sheet::number(maximum);
    if let Some(row) = maxima.filter(|_| out_of.is_none() && !maximum.is_empty()) {
        let cause = "this assignment's Points Possible is not a number";
        return Err(Error::at_line(&sheet.path, row.line, cause));
    }
    // Use the decimal mark of the sheet's numbers. If none has a mark, semicolons imply a comma.
    let numbers = sheet.rows[1..]
        .iter()
        .flat_map(|row| assignments.iter().map(|&column| row.cell(column)));
    let mut marks = numbers
        .filter(|cell| sheet::number(cell).is_some())
        .filter_map(|cell| cell.rmatches(['.', ',']).next());
    let decimal_comma = marks
        .next()
        .map_or(sheet.dialect.delimiter == b';', |mark| mark == ",");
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
        decimal_comma,
        id_of: |identity| identity.canvas_id.as_deref(),
    })
}

/// The `ID` column, if `row` is Canvas's header. It follows one or two columns of names.
pub fn id_column(row: &Row) -> Option<usize> {
    (1..=2).find(|&column| row.cell(column).eq_ignore_ascii_case("ID"))
}

/// An assignment's title ends in its id, as in `Lab 1 (4021)`. The titles of totals do not.
fn is_assignment(title: &str) -> bool {
    let id = title
        .strip_suffix(')')
        .and_then(|title| title.rsplit_once('('));
    id.is_some_and(|(_, id)| id.parse::<u64>().is_ok())
}
