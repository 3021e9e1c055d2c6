//! Terminal tables. Columns line up even if cells have colours or wide characters.

use std::fmt;

use console::{Alignment, measure_text_width, pad_str, style};

pub struct Table {
    alignments: Vec<Alignment>,
    rows: Vec<Vec<String>>,
}

impl Table {
    /// A heading that starts with `>` is for a column of numbers.
    pub fn new(headings: &[&str]) -> Self {
        let align = |heading: &&str| {
            if heading.starts_with('>') {
                Alignment::Right
            } else {
                Alignment::Left
            }
        };
        let title = |heading: &&str| style(heading.trim_start_matches('>')).bold().to_string();
        Self {
            alignments: headings.iter().map(align).collect(),
            rows: vec![headings.iter().map(title).collect()],
        }
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = String>) {
        self.rows.push(cells.into_iter().collect());
    }
}

/// A column with nothing under its heading is left out.
impl fmt::Display for Table {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let widest = |rows: &[Vec<String>], column: usize| {
            rows.iter()
                .filter_map(|row| row.get(column))
                .map(|cell| measure_text_width(cell))
                .max()
        };
        let used =
            (0..self.alignments.len()).filter(|&column| widest(&self.rows[1..], column) > Some(0));
        let columns: Vec<(usize, usize)> = used
            .map(|column| (column, widest(&self.rows, column).unwrap_or(0)))
            .collect();
        for row in &self.rows {
            let pad = |&(column, width): &(usize, usize)| {
                pad_str(
                    row.get(column).map_or("", String::as_str),
                    width,
                    self.alignments[column],
                    None,
                )
            };
            writeln!(
                out,
                "{}",
                Vec::from_iter(columns.iter().map(pad))
                    .join("  ")
                    .trim_end()
            )?;
        }
        Ok(())
    }
}

/// A bar that fills the fraction `part` of `width` characters, in eighths. It is never empty.
pub fn bar(part: f64, width: usize) -> String {
    const PARTIAL: [&str; 8] = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"];
    let eighths = ((part.clamp(0.0, 1.0) * (8 * width) as f64).round() as usize).max(1);
    style("█".repeat(eighths / 8) + PARTIAL[eighths % 8])
        .cyan()
        .to_string()
}
