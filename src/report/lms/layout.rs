//! What the Canvas and Moodle readers share: where a sheet keeps its students and grades.

use super::numbers::{Notation, is_number};
use crate::course::{Identity, fold};
use crate::support::error::{Error, Result};
use crate::support::sheet::{self, Row, Sheet, squeezed};
use crate::support::text::one_line;

/// The students and columns of a sheet. The sheet's first row is its header.
pub struct Layout {
    pub people: Vec<Person>,
    pub grade: usize,
    pub feedback: Option<usize>,
    pub out_of: Option<f64>,
    /// How the sheet's numbers are read.
    pub notation: Notation,
    /// How grades are written.
    pub decimal_comma: bool,
    /// Returns the id, Canvas's or Moodle's, that this sheet uses for a student.
    pub id_of: fn(&Identity) -> Option<&str>,
}

#[derive(Default)]
pub struct Person {
    pub row: usize,
    pub id: String,
    pub name: String,
    /// Logins, emails and student numbers.
    pub logins: Vec<String>,
    /// The cells that may hold the name of the person's group.
    pub groups: Vec<String>,
}

/// Drops title rows. If no header was found, the error has the message `expected`.
pub fn drop_rows_above_header(
    sheet: &mut Sheet,
    header: Option<usize>,
    expected: &str,
) -> Result<()> {
    let header = header.ok_or_else(|| {
        Error::at_line(
            &sheet.path,
            sheet.rows.first().map_or(1, |row| row.line),
            expected,
        )
    })?;
    sheet.rows.drain(..header);
    sheet.check_widths(0)
}

/// A student's name could be a formula, which would run when the instructor opens the sheet.
pub fn escape_formulas(cells: &mut [String]) {
    for cell in cells.iter_mut().filter(|cell| sheet::is_formula(cell)) {
        cell.insert(0, '\'');
    }
}

/// Chooses the column that `--column` names or, without that flag, whose title names the problem.
pub fn choose_column(
    sheet: &Sheet,
    candidates: &[usize],
    wanted: Option<&str>,
    problem: &str,
) -> Result<usize> {
    let header = &sheet.rows[0];
    let plain = |title: &str| Vec::from_iter(fold(title).split_whitespace()).join(" ");
    let wanted_title = plain(wanted.unwrap_or(problem));
    let title = |column: usize| plain(header.cell(column));
    let fitting = |fits: &dyn Fn(&str) -> bool| {
        Vec::from_iter(
            candidates
                .iter()
                .copied()
                .filter(|&column| fits(&title(column))),
        )
    };
    let exact = fitting(&|title| {
        let (name, id) = title.rsplit_once(" (").unwrap_or((title, ""));
        [title, name, id.trim_end_matches(')')].contains(&wanted_title.as_str())
    });
    let is_ungraded = |column: usize| {
        let rows = sheet.rows[1..].iter().filter(|row| !is_points_row(row));
        rows.map(|row| row.cell(column))
            .all(|cell| !is_number(cell))
    };
    match (
        &exact[..],
        &fitting(&|title| title.contains(&wanted_title))[..],
        candidates,
    ) {
        (&[column], ..) | ([], &[column], _) => Ok(column),
        (_, _, &[only]) if wanted.is_none() && is_ungraded(only) => Ok(only),
        (_, _, []) => Err(Error::at_line(
            &sheet.path,
            header.line,
            "the sheet has no assignment column; export the sheet once the assignment exists",
        )),
        _ => {
            let titles = Vec::from_iter(
                candidates
                    .iter()
                    .map(|&column| format!("`{}`", one_line(header.cell(column)))),
            );
            let cause = format!(
                "no single column is called `{}`; choose with --column from: {}",
                one_line(&wanted_title),
                titles.join(", ")
            );
            Err(Error::at_line(&sheet.path, header.line, cause))
        }
    }
}

/// Whether this is the row in which Canvas gives each assignment's maximum.
pub fn is_points_row(row: &Row) -> bool {
    squeezed(row.cell(0)).contains("pointspossible") && row.cell(1).is_empty()
}
