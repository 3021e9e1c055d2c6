//! Moodle's grading worksheet and its gradebook export. A column is found by its title. Titles are
//! translated, so a column with an unknown title is found by its contents and its usual place.

use super::canvas;
use super::layout::{Layout, Person, choose_column, drop_rows_above_header, escape_formulas};
use super::numbers::{Notation, is_number};
use crate::support::error::{Error, Result};
use crate::support::sheet::{Dialect, Row, Sheet, squeezed};
use crate::support::text::quote;

const EXPECTED: &str = "expected Moodle's grading worksheet, whose rows start like `Participant 4021`, \
    or its gradebook export, which has email addresses";
/// Parts of "Feedback comments" in many languages.
const FEEDBACK_WORDS: [&str; 5] = ["feedback", "comment", "coment", "komment", "koment"];
const IDENTIFIER: [&str; 2] = ["identifier", "id"];
const FULL_NAME: [&str; 2] = ["fullname", "vollständigername"];
const GRADE: [&str; 2] = ["grade", "bewertung"];
const MAXIMUM: [&str; 2] = ["maximumgrade", "bestwertung"];
const LOGINS: [&str; 4] = ["emailaddress", "emailadresse", "idnumber", "username"];
const GROUP: [&str; 2] = ["group", "gruppe"];

pub fn layout(sheet: &mut Sheet, wanted: Option<&str>, problem: &str) -> Result<Layout> {
    if let Some(header) = sheet.rows.iter().find(|row| canvas::has_own_titles(row)) {
        let cause = "this is Canvas's header; use --format canvas";
        return Err(Error::at_line(&sheet.path, header.line, cause));
    }
    let layout = match worksheet_header(sheet) {
        Some((header, id)) => {
            drop_rows_above_header(sheet, Some(header), EXPECTED)?;
            worksheet(sheet, id, wanted)?
        }
        None => {
            let first = (1..sheet.rows.len()).find(|&row| email_column(&sheet.rows[row]).is_some());
            let header = first.and_then(|first| header_above(sheet, first));
            drop_rows_above_header(sheet, header, EXPECTED)?;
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
        let number = layout.notation.number(grade);
        let number = number.map_err(|cause| Error::at_line(&sheet.path, row.line, cause))?;
        if let Some(number) = number.filter(|&number| grade.parse() != Ok(number)) {
            row.set(layout.grade, number.to_string());
        }
        let others = row.cells.iter_mut().enumerate();
        for (_, cell) in others.filter(|(column, _)| Some(*column) != layout.feedback) {
            escape_formulas(std::slice::from_mut(cell));
        }
    }
    Ok(layout)
}

/// The header's row and the column of the participant numbers, if `sheet` is a worksheet.
fn worksheet_header(sheet: &Sheet) -> Option<(usize, usize)> {
    let by_titles = |(index, row): (usize, &Row)| {
        row.titled(&MAXIMUM)
            .and(Some((index, row.titled(&IDENTIFIER)?)))
    };
    let titled = sheet.rows.iter().enumerate().find_map(by_titles);
    let id = titled.map_or(0, |(_, id)| id);
    let first = (1..sheet.rows.len()).find(|&row| participant(&sheet.rows[row], id).is_some())?;
    let mut cells = sheet.rows.iter().flat_map(|row| &row.cells);
    let is_export = cells.any(|cell| cell.trim().ends_with("(Real)"));
    // A name may end in a digit too, so at least half of the rows must have a participant number.
    let rows = &sheet.rows[first..];
    let numbered = rows.iter().filter_map(|row| participant(row, id)).count();
    let header = titled
        .map(|(header, _)| header)
        .filter(|&header| header < first);
    let header = header.or_else(|| header_above(sheet, first))?;
    (!is_export && 2 * numbered >= rows.len()).then_some((header, id))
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
fn participant(row: &Row, column: usize) -> Option<&str> {
    let word = (row.cell(column)).trim_end_matches(|letter: char| letter.is_ascii_digit());
    let number = &row.cell(column)[word.len()..];
    // A title such as `Lab 2` stands alone in its row.
    let has_more = (0..row.cells.len()).any(|other| other != column && !row.cell(other).is_empty());
    (!word.is_empty() && !number.is_empty() && has_more).then_some(number)
}

fn email_column(row: &Row) -> Option<usize> {
    row.cells
        .iter()
        .rposition(|cell| cell.contains('@') && !cell.trim().contains(' '))
}

fn cells(row: &Row, columns: &[usize]) -> Vec<String> {
    columns
        .iter()
        .map(|&column| row.cell(column).to_owned())
        .collect()
}

fn all_titled(header: &Row, titles: &[&str]) -> Vec<usize> {
    titles
        .iter()
        .filter_map(|title| header.titled(&[title]))
        .collect()
}

/// The notation of the numbers in `columns`.
fn notation(sheet: &Sheet, columns: &[usize]) -> Notation {
    let cells = || {
        sheet.rows[1..]
            .iter()
            .flat_map(|row| columns.iter().map(|&at| row.cell(at)))
    };
    // Moodle itself writes commas between the cells, and no mark between thousands.
    let is_plain = sheet.dialect.delimiter == b',' && !cells().any(|cell| cell.contains(','));
    Notation(Notation::of(cells()).0.or(is_plain.then_some('.')))
}

fn worksheet(sheet: &Sheet, id: usize, wanted: Option<&str>) -> Result<Layout> {
    let header = &sheet.rows[0];
    let rows = sheet.rows.iter().enumerate().skip(1);
    let rows =
        Vec::from_iter(rows.filter_map(|(index, row)| Some((index, row, participant(row, id)?))));
    let students = Vec::from_iter(rows.iter().map(|(_, row, _)| *row));
    let maximum = maximum_column(sheet, &students)?;
    let is_feedback = |&column: &usize| {
        let title = squeezed(header.cell(column));
        FEEDBACK_WORDS.iter().any(|word| title.contains(word))
    };
    let grade = match (wanted, header.titled(&GRADE)) {
        (Some(_), _) => {
            let columns = (0..header.cells.len()).filter(|&column| column != id);
            choose_column(sheet, &Vec::from_iter(columns), wanted, "")?
        }
        (None, Some(column)) => column,
        (None, None) => maximum.checked_sub(1).filter(|at| !is_feedback(at)).ok_or_else(|| {
            let cause = "the grade's column is not in its place before the maximum; name it with --column";
            Error::at_line(&sheet.path, header.line, cause)
        })?,
    };
    let holds_grades = |cell: &str| cell.is_empty() || cell == "-" || is_number(cell);
    if let Some(row) = students.iter().find(|row| !holds_grades(row.cell(grade))) {
        let [title, cell] = [header, row].map(|row| quote(row.cell(grade)));
        let cause = format!(
            "{cell} in the column {title} is not a grade; correct it, or choose another column with --column"
        );
        return Err(Error::at_line(&sheet.path, row.line, cause));
    }
    let notation = notation(sheet, &[grade, maximum]);
    let out_of = notation.number(students[0].cell(maximum));
    let out_of = out_of.map_err(|cause| Error::at_line(&sheet.path, students[0].line, cause))?;

    let name = header.titled(&FULL_NAME).unwrap_or(id + 1);
    // Moodle puts the site's choice of ids, and the group, between the name and the grade.
    let details = (name + 1..grade).filter(|column| ![id, maximum].contains(column));
    let [logins, groups] = [&LOGINS[..], &GROUP]
        .map(|titles| Vec::from_iter(details.clone().chain(all_titled(header, titles))));
    let person = |&(index, row, id): &(usize, &Row, &str)| Person {
        row: index,
        id: id.to_owned(),
        name: row.cell(name).to_owned(),
        logins: cells(row, &logins),
        groups: cells(row, &groups),
    };
    let feedback = header.titled(&["feedbackcomments", "feedbackalskommentar"]);
    let feedback = feedback.or_else(|| (maximum + 1..header.cells.len()).find(is_feedback));
    Ok(Layout {
        people: rows.iter().map(person).collect(),
        grade,
        feedback: feedback.filter(|&column| column != grade),
        out_of,
        notation,
        decimal_comma: false,
        id_of: |identity| identity.moodle_id.as_deref(),
    })
}

/// The column of the maximum grade. If no title says so, it is the last column that has the same
/// number in all `rows`.
fn maximum_column(sheet: &Sheet, rows: &[&Row]) -> Result<usize> {
    let header = &sheet.rows[0];
    let differs = |row: &Row, column: usize| {
        let [first, own] = [rows[0], row].map(|row| Notation(Some('.')).number(row.cell(column)));
        own != first || !matches!(own, Ok(Some(most)) if most > 0.0)
    };
    let is_constant = |&column: &usize| !rows.iter().any(|row| differs(row, column));
    let titled = header.titled(&MAXIMUM);
    let column = titled.or_else(|| (2..header.cells.len()).rfind(is_constant));
    column.filter(is_constant).ok_or_else(|| {
        let odd = titled.and_then(|column| rows.iter().find(|row| differs(row, column)));
        let cause = "the maximum grade must be one number for everyone; correct that cell, or grade the assignment in points, not on a scale";
        Error::at_line(&sheet.path, odd.map_or(header.line, |row| row.line), cause)
    })
}

/// A gradebook export has first name, last name, other ids up to the email, and then grade items.
fn gradebook(sheet: &Sheet, wanted: Option<&str>, problem: &str) -> Result<Layout> {
    let header = &sheet.rows[0];
    let email = sheet.rows[1..].iter().find_map(email_column).unwrap_or(0);
    // An item's title starts with its kind, as in `Assignment: Lab 1 (Real)`.
    let is_item = |column: usize| header.cell(column).contains(':');
    let others = Vec::from_iter((0..header.cells.len()).filter(|&at| at != email && !is_item(at)));
    let name = match all_titled(
        header,
        &["firstname", "vorname", "lastname", "surname", "nachname"],
    ) {
        titled if titled.len() == 2 => titled,
        _ => others.iter().copied().take(2).collect(),
    };
    let is_id = |&at: &usize| at < email && !name.contains(&at) && !header.cell(at).ends_with(')');
    let ids = others.iter().copied().filter(is_id);
    let logins = Vec::from_iter(ids.chain([email]).chain(all_titled(header, &LOGINS)));
    let may_hold_grades = |&column: &usize| match wanted {
        Some(_) => !name.contains(&column) && !logins.contains(&column),
        None => is_item(column) && !header.cell(column).ends_with("(Feedback)"),
    };
    let items = Vec::from_iter((0..header.cells.len()).filter(may_hold_grades));
    let person = |(index, row): (usize, &Row)| Person {
        row: index,
        name: cells(row, &name).join(" "),
        logins: cells(row, &logins),
        ..Person::default()
    };
    Ok(Layout {
        people: sheet.rows.iter().enumerate().skip(1).map(person).collect(),
        grade: choose_column(sheet, &items, wanted, problem)?,
        feedback: None,
        out_of: None,
        notation: notation(sheet, &items),
        decimal_comma: false,
        // The participant number of a download is not in this sheet.
        id_of: |_| None,
    })
}
