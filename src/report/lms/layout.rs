//! What the Canvas and Moodle readers share: where a sheet keeps its students and grades.

use crate::course::Identity;
use crate::support::error::{Error, Result};
use crate::support::sheet::{self, Row, Sheet};
use crate::support::text::one_line;

/// Where things are in a sheet whose first row is its header.
pub struct Layout {
    pub people: Vec<Person>,
    pub grade: usize,
    pub feedback: Option<usize>,
    pub out_of: Option<f64>,
    pub decimal_comma: bool,
    /// A student's id of the sort that `people` have.
    pub id_of: fn(&Identity) -> Option<&str>,
}

#[derive(Default)]
pub struct Person {
    pub row: usize,
    pub id: String,
    pub name: String,
    /// Logins, emails and student numbers.
    pub handles: Vec<String>,
    /// Cells of which one may name their group.
    pub groups: Vec<String>,
}

/// Drops what someone typed above the header.
pub fn start_at(sheet: &mut Sheet, header: Option<usize>, expected: &str) -> Result<()> {
    let header = header.ok_or_else(|| {
        Error::at_line(
            &sheet.path,
            sheet.rows.first().map_or(1, |row| row.line),
            expected,
        )
    })?;
    sheet.rows.drain(..header);
    Ok(())
}

/// Students choose their own names, and the instructor may open the filled sheet.
pub fn disarm(cells: &mut [String]) {
    for cell in cells.iter_mut().filter(|cell| sheet::is_formula(cell)) {
        cell.insert(0, '\'');
    }
}

/// The one of `candidates` that `--column` means, or else whose title names the problem.
pub fn choose_column(
    sheet: &Sheet,
    candidates: &[usize],
    wanted: Option<&str>,
    problem: &str,
) -> Result<usize> {
    let header = &sheet.rows[0];
    let sought = wanted.unwrap_or(problem).trim().to_lowercase();
    let title = |column: usize| header.cell(column).to_lowercase();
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
        [title, name, id.trim_end_matches(')')].contains(&sought.as_str())
    });
    let is_ungraded = |column: usize| {
        let rows = sheet.rows[1..].iter().filter(|row| !is_points_row(row));
        rows.map(|row| row.cell(column))
            .all(|cell| sheet::number(cell).is_none())
    };
    match (
        &exact[..],
        &fitting(&|title| title.contains(&sought))[..],
        candidates,
    ) {
        (&[column], ..) | ([], &[column], _) => Ok(column),
        (_, _, &[only]) if wanted.is_none() && is_ungraded(only) => Ok(only),
        (_, _, []) => Err(Error::at_line(
            &sheet.path,
            header.line,
            "no column is an assignment's; export the sheet once the assignment exists, and keep its columns in order",
        )),
        _ => {
            let titles = Vec::from_iter(
                candidates
                    .iter()
                    .map(|&column| format!("`{}`", one_line(header.cell(column)))),
            );
            let cause = format!(
                "no single column is called `{}`; choose with --column from: {}",
                one_line(&sought),
                titles.join(", ")
            );
            Err(Error::at_line(&sheet.path, header.line, cause))
        }
    }
}

/// Whether this is the row in which Canvas gives each assignment's maximum.
pub fn is_points_row(row: &Row) -> bool {
    row.cell(0).eq_ignore_ascii_case("Points Possible") && row.cell(1).is_empty()
}
