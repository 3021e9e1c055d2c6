//! Reads CSV as spreadsheets save it, and writes CSV in which no cell runs as a formula.

use std::path::{Path, PathBuf};

use encoding_rs::Encoding;
use unicode_normalization::UnicodeNormalization;

use super::error::{Error, Result};
use super::text::{decode_file, line_at, one_line, quote, read_bytes};

const MAX_BYTES: u64 = 64 << 20;
const MAX_ROWS: usize = 100_000;
/// Short rows count as if they were as wide as the widest, because filling them in makes them so.
const MAX_CELLS: usize = 10_000_000;
const DELIMITERS: [u8; 3] = [b',', b';', b'\t'];

pub struct Sheet {
    pub path: PathBuf,
    pub dialect: Dialect,
    /// Blank rows are left out.
    pub rows: Vec<Row>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Dialect {
    pub delimiter: u8,
    pub byte_order_mark: bool,
    pub crlf: bool,
}

pub struct Row {
    pub line: usize,
    pub cells: Vec<String>,
}

impl Row {
    /// The cell's trimmed text. A column beyond the end of the row is empty.
    pub fn cell(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", |cell| cell.trim())
    }

    /// The column of the first of `titles` that this row has. They are given `squeezed`.
    pub fn titled(&self, titles: &[&str]) -> Option<usize> {
        let own = Vec::from_iter(self.cells.iter().map(|cell| squeezed(cell)));
        (titles.iter()).find_map(|title| own.iter().position(|cell| cell == title))
    }

    pub fn set(&mut self, column: usize, text: String) {
        if self.cells.len() <= column {
            self.cells.resize(column + 1, String::new());
        }
        self.cells[column] = text;
    }
}

impl Sheet {
    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(path, &read_bytes(path, MAX_BYTES)?)
    }

    pub fn parse(path: &Path, bytes: &[u8]) -> Result<Self> {
        if bytes.starts_with(b"PK\x03\x04") || bytes.starts_with(b"\xD0\xCF\x11\xE0") {
            return Err(Error::in_file(
                path,
                "this is a workbook or an archive; save the sheet as CSV",
            ));
        }
        let decoded = decode_file(path, bytes)?;
        let text = decoded.trim_start_matches('\u{feff}');
        // Excel may name the delimiter in a first line. That line is emptied, not removed, so that
        // line numbers stay right.
        let hint = DELIMITERS
            .into_iter()
            .find(|&mark| text.starts_with(&format!("sep={}", mark as char)));
        let text = if hint.is_some() {
            &text["sep=,".len()..]
        } else {
            text
        };
        let dialect = Dialect {
            delimiter: hint.unwrap_or_else(|| likeliest_delimiter(text)),
            byte_order_mark: Encoding::for_bom(bytes).is_some(),
            crlf: text
                .split('\n')
                .next()
                .is_some_and(|first| first.ends_with('\r')),
        };
        let text = if text.contains('\n') {
            text
        } else {
            &text.replace('\r', "\n")
        };

        // An extra last row reveals an unclosed quotation mark, which makes it part of a cell.
        let ended = format!("{text}\nend");
        let (mut rows, mut line, mut counted, mut widest) = (Vec::new(), 1, 0, 0);
        // One record is reused, because a copy of a huge row would double the memory.
        let (mut records, mut record) =
            (reader(&ended, dialect.delimiter), csv::StringRecord::new());
        while (records.read_record(&mut record))
            .map_err(|cause| Error::at_line(path, line, cause))?
        {
            let before = record
                .position()
                .map_or(0, |position| position.byte() as usize);
            let start = ended.len() - ended[before..].trim_start_matches(['\r', '\n']).len();
            line += line_at(&ended[counted..], start - counted) - 1;
            counted = start;
            if record.iter().any(|cell| !cell.trim().is_empty()) {
                widest = record.len().max(widest);
                if rows.len() > MAX_ROWS || rows.len().max(1) * widest > MAX_CELLS {
                    let cause =
                        format!("a sheet may have at most {MAX_ROWS} rows and {MAX_CELLS} cells");
                    return Err(Error::at_line(path, line, cause));
                }
                rows.push(Row {
                    line,
                    cells: record.iter().map(String::from).collect(),
                });
            }
        }
        if rows.pop().is_some_and(|last| last.cells != ["end"]) {
            return Err(Error::at_line(
                path,
                line,
                "a quotation mark in this row is never closed",
            ));
        }
        Ok(Self {
            path: path.to_owned(),
            dialect,
            rows,
        })
    }

    /// Refuses a row with text beyond the end of the row `header`: its cells may have moved.
    pub fn check_widths(&self, header: usize) -> Result<()> {
        let width = self.rows[header].cells.len();
        for row in &self.rows[header + 1..] {
            if let Some(extra) = row
                .cells
                .iter()
                .skip(width)
                .find(|cell| !cell.trim().is_empty())
            {
                let cause = format!(
                    "this row has more cells than the header, so {} is in no column; give the column \
                     a title, or put quotation marks around a cell that contains {}",
                    quote(extra.trim()),
                    quote([self.dialect.delimiter]),
                );
                return Err(Error::at_line(&self.path, row.line, cause));
            }
        }
        Ok(())
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        self.dialect.write(self.rows.iter().map(|row| &row.cells))
    }
}

impl Dialect {
    pub const PLAIN: Self = Self {
        delimiter: b',',
        byte_order_mark: false,
        crlf: false,
    };

    /// Writes `rows` in this dialect. The encoding is always UTF-8.
    pub fn write(
        self,
        rows: impl IntoIterator<Item = impl IntoIterator<Item = impl AsRef<[u8]>>>,
    ) -> Vec<u8> {
        let start = if self.byte_order_mark { "\u{feff}" } else { "" };
        let mut writer = csv::WriterBuilder::new()
            .delimiter(self.delimiter)
            .terminator(if self.crlf {
                csv::Terminator::CRLF
            } else {
                csv::Terminator::Any(b'\n')
            })
            .flexible(true)
            .from_writer(Vec::from(start));
        let written = rows
            .into_iter()
            .try_for_each(|row| writer.write_record(row));
        written
            .ok()
            .and(writer.into_inner().ok())
            .expect("writing to memory cannot fail")
    }
}

fn reader(text: &str, delimiter: u8) -> csv::Reader<&[u8]> {
    csv::ReaderBuilder::new()
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes())
}

/// The delimiter that splits the first rows into the most cells. Only rows of equal width count,
/// so title rows have no effect. csv-nose is no substitute: it misreads sheets with a title row,
/// and splits a single column of names at the spaces.
fn likeliest_delimiter(text: &str) -> u8 {
    let text = &text[..text.floor_char_boundary(1 << 20)];
    let cuts = |&delimiter: &u8| {
        let widths = Vec::from_iter(
            reader(text, delimiter)
                .records()
                .flatten()
                .take(20)
                .map(|row| row.len()),
        );
        let cuts_at = |&width: &usize| {
            let rows = widths.iter().filter(|&&other| other == width).count();
            ((width - 1) * (rows - 1), width)
        };
        widths.iter().map(cuts_at).max()
    };
    DELIMITERS
        .into_iter()
        .max_by_key(|delimiter| (cuts(delimiter), *delimiter == b','))
        .unwrap_or(b',')
}

/// A title's letters and digits in lower case, so that spaces and punctuation of any kind are ignored.
pub fn squeezed(title: &str) -> String {
    let letters = title.nfkc().filter(|letter| letter.is_alphanumeric());
    letters.flat_map(char::to_lowercase).collect()
}

pub fn is_formula(cell: &str) -> bool {
    let cell = cell.trim_start();
    let is_number = || {
        let digits = cell.replace(|mark: char| mark.is_whitespace() || ".,".contains(mark), "");
        digits.parse().is_ok_and(f64::is_finite)
    };
    cell.starts_with(['=', '+', '-', '@']) && cell != "-" && !is_number()
}

/// Makes untrusted text safe as a cell: a formula gets a leading apostrophe, which disables it.
pub fn inert(text: &str) -> String {
    // A spreadsheet that expects semicolons splits an unquoted cell at them.
    let pieces = one_line(text);
    let guard = |piece: &str| {
        format!(
            "{}{piece}",
            if is_formula(piece.trim_start_matches('"')) {
                "'"
            } else {
                ""
            }
        )
    };
    Vec::from_iter(pieces.split(';').map(guard)).join(";")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::{feed_damaged_files, seeded};

    fn parse(bytes: &[u8]) -> Result<Sheet> {
        Sheet::parse(Path::new("s.csv"), bytes)
    }

    #[test]
    fn every_way_of_saving_gives_the_same_cells() {
        let tabs = "\u{feff}a\tb\r\nŠ, é\t1,5\r\n";
        let utf16 = Vec::from_iter(tabs.encode_utf16().flat_map(u16::to_le_bytes));
        for bytes in [
            "a,b\n\"Š, é\",\"1,5\"".as_bytes(),
            "\u{feff}a;b\r\n;\r\n\r\nŠ, é;1,5\r\n".as_bytes(),
            "sep=;\na;b\nŠ, é;1,5\n".as_bytes(),
            b"a;b\r\x8a, \xe9;1,5\r",
            &utf16,
        ] {
            let rows = parse(bytes).unwrap().rows;
            assert_eq!(
                Vec::from_iter(rows.iter().map(|row| row.cells.join("|"))),
                ["a|b", "Š, é|1,5"]
            );
        }
    }

    #[test]
    fn rows_know_their_lines_and_an_open_quote_is_refused() {
        let rows = parse(b"a,b\r\n\r\n\"x\r\ny\",1\r\nz,2\r\n").unwrap().rows;
        assert_eq!(Vec::from_iter(rows.iter().map(|row| row.line)), [1, 3, 5]);
        let message = parse(b"a,b\n\"x,1\nz,2\n").err().unwrap().to_string();
        assert_eq!(
            message,
            "s.csv:2: a quotation mark in this row is never closed"
        );
    }

    #[test]
    fn too_many_rows_or_cells_are_refused() {
        let rows = |count| parse("a\n".repeat(count).as_bytes());
        assert_eq!(rows(MAX_ROWS).unwrap().rows.len(), MAX_ROWS);
        let wide = format!("a{}\n{}", ",".repeat(9_999), "a\n".repeat(1_001));
        for (refused, line) in [
            (rows(2 * MAX_ROWS), 100_002),
            (parse(wide.as_bytes()), 1_002),
        ] {
            let message = refused.err().unwrap().to_string();
            assert!(
                message.starts_with(&format!("s.csv:{line}: a sheet may have")),
                "{message}"
            );
        }
    }

    #[test]
    fn formulas_become_text() {
        let cells = ["=1+1", "\t@SUM(A1)", "a;=b", "-2+3", "-2", "O'Neil"].map(inert);
        assert_eq!(
            cells,
            ["'=1+1", "' @SUM(A1)", "a;'=b", "'-2+3", "-2", "O'Neil"]
        );
    }

    #[test]
    fn a_title_or_a_single_column_does_not_hide_the_delimiter() {
        for (text, last_row) in [
            ("name\nAna de la Cruz\nLi Ng\nTam Voss\n", "Tam Voss"),
            (
                "Lab 1, 2027\nStudent;ID;Lab\nNg, Li;7;4,50\n",
                "Ng, Li|7|4,50",
            ),
            ("Lab 1\nname;email\nLi Ng\nTam Voss;t@x\n", "Tam Voss|t@x"),
            ("Name\tEmail\nNg, Li\tl@x\n", "Ng, Li|l@x"),
        ] {
            let rows = parse(text.as_bytes()).unwrap().rows;
            assert_eq!(rows.last().unwrap().cells.join("|"), last_row);
        }
    }

    #[test]
    fn a_damaged_sheet_is_read_in_order_or_refused_with_a_line() {
        let seeds: [&[u8]; 2] = [
            b"\xef\xbb\xbfStudent,ID\n\"Ng, Z\",41\n\n\"B \"\"x\"\"\nA\",9\n",
            b"sep=;\r\nName;Grade\r\n\"Zo\xeb; Ng\";7,5\r\n;\r\n\"A\";1\r\n",
        ];
        feed_damaged_files(&seeds, 2000, |path| {
            let rows = Sheet::read(path)?.rows;
            assert!(rows.is_sorted_by_key(|row| row.line));
            assert!(rows.iter().all(|row| row.cells.concat().trim() != ""));
            Ok(())
        });
    }

    proptest! {
        #![proptest_config(seeded(1000))]

        #[test]
        fn a_written_sheet_is_read_back_with_its_cells_and_dialect(
            delimiter in proptest::sample::select(&DELIMITERS[..]),
            byte_order_mark: bool,
            crlf: bool,
            students in proptest::collection::vec(["[a-zé]{1,5}(, Ł|; b| \"c\"|\nd)?", "[0-9]{0,3}", "(7,5|7.5)?"], 0..6),
        ) {
            let dialect = Dialect { delimiter, byte_order_mark, crlf };
            let rows = [vec![["Name", "ID", "Grade"].map(String::from)], students].concat();
            let sheet = parse(&dialect.write(&rows)).unwrap();
            prop_assert_eq!(sheet.dialect, dialect);
            prop_assert_eq!(Vec::from_iter(sheet.rows.into_iter().map(|row| row.cells)), rows);
        }
    }
}
