//! Markdown, as GitHub and GitLab render it.

use super::explanation::{self, Block};
use super::review::Review;
use super::{scaling, terminal, wording};
use crate::config::CaseKind;
use crate::judge::explain::Finding;
use crate::judge::{Entry, Report, ScalingPoint};
use crate::support::text::{one_line, printable};
use crate::support::units;

/// Builds a document. Untrusted text must be added only through `code`, `prose` and `block`.
#[derive(Default)]
pub struct Markdown(pub String);

impl Markdown {
    pub fn paragraph(&mut self, markdown: &str) {
        self.0 += &format!("{}\n\n", markdown.trim_end());
    }

    pub fn block(&mut self, text: &str) {
        let fence = "`".repeat(longest_backticks(text).max(2) + 1);
        self.paragraph(&format!(
            "{fence}text\n{}\n{fence}",
            printable(text).trim_end()
        ));
    }

    /// A heading that starts with `>` is for a column of numbers.
    pub fn table<const N: usize>(
        &mut self,
        headings: [&str; N],
        rows: impl IntoIterator<Item = [String; N]>,
    ) {
        self.table_of_any_width(&headings, rows.into_iter().map(Vec::from));
    }

    fn table_of_any_width(&mut self, headings: &[&str], rows: impl Iterator<Item = Vec<String>>) {
        let titles = headings
            .iter()
            .map(|heading| heading.trim_start_matches(['>', '|']).to_owned());
        let rules = headings.iter().map(|heading| {
            if heading.starts_with('>') {
                "--:"
            } else {
                "---"
            }
            .to_owned()
        });
        let lines = [titles.collect(), rules.collect()]
            .into_iter()
            .chain(rows)
            .map(|cells| {
                let cells = Vec::from_iter(cells.iter().map(|cell| cell.replace('|', "\\|")));
                format!("| {} |\n", cells.join(" | "))
            });
        self.paragraph(&String::from_iter(lines));
    }

    fn draw(&mut self, block: Block) {
        match block {
            Block::Heading(text) => self.paragraph(&format!("#### {}", prose(&text))),
            Block::Paragraph(text) => self.paragraph(&prose(&text)),
            Block::Findings(findings) => {
                let item = |(number, finding): (usize, &Finding)| {
                    format!("{number}. **{}**: {}\n", finding.code, prose(&finding.text))
                };
                self.paragraph(&String::from_iter((1..).zip(findings).map(item)));
            }
            Block::Table(headings, rows) => {
                let cell = |(heading, cell): (&&str, String)| {
                    if heading.starts_with('|') {
                        code(&cell)
                    } else {
                        prose(&cell)
                    }
                };
                let rows = rows
                    .into_iter()
                    .map(|row| headings.iter().zip(row).map(cell).collect());
                self.table_of_any_width(&headings, rows);
            }
            Block::Timeline(gpu) => self.block(&explanation::timeline_text(gpu)),
            Block::Listing(title, text) => {
                self.paragraph(&format!("#### {}", prose(title)));
                self.block(text);
            }
        }
    }

    pub fn setting(&mut self, report: &Report) {
        self.paragraph(&format!(
            "{} on {}",
            code(&terminal::title(report)),
            code(&report.machine.to_string())
        ));
    }

    pub fn ranking(&mut self, entries: &[Entry]) {
        let rows = entries
            .iter()
            .zip(wording::ranks(entries))
            .map(|(entry, rank)| {
                [
                    rank,
                    code(&entry.name) + if entry.built_in { " (built in)" } else { "" },
                    entry.verdict.to_string(),
                    entry.time_s.map(units::time).unwrap_or_default(),
                    entry.speedup.map(units::factor).unwrap_or_default(),
                ]
            });
        self.table([">Rank", "Name", "Verdict", ">Time", ">Speedup"], rows);
    }

    fn details(&mut self, report: &Report, entry: &Entry) {
        if entry.message.is_some() {
            self.block(&wording::failure(entry));
        }
        if entry.cases.iter().any(|case| case.kind == CaseKind::Check) {
            self.paragraph(&format!("{}.", wording::checks_passed(report, entry)));
        }
        let failed = wording::failed_cases(report, entry);
        if failed.len() > 1 {
            self.block(&failed.join("\n"));
        }
        let timed = entry
            .cases
            .iter()
            .filter(|case| case.kind != CaseKind::Check);
        let rows = Vec::from_iter(timed.map(|case| {
            [
                code(&case.case),
                wording::timed_verdict(entry, case),
                case.judged_s.map(units::time).unwrap_or_default(),
                case.reported_s.map(units::time).unwrap_or_default(),
                case.speedup.map(units::factor).unwrap_or_default(),
            ]
        }));
        if !rows.is_empty() {
            self.table(
                ["Case", "Verdict", ">Judged", ">Reported", ">Speedup"],
                rows,
            );
        }
        for (title, points) in scaling::series(entry) {
            let row = |point: &ScalingPoint| {
                [
                    point.workers.to_string(),
                    units::time(point.time_s),
                    units::factor(point.speedup),
                    units::percent(point.efficiency),
                ]
            };
            self.table(
                [
                    &format!("Workers in {title}"),
                    ">Time",
                    ">Speedup",
                    ">Efficiency",
                ],
                points.iter().map(row),
            );
        }
        for note in wording::measurements(report, entry) {
            self.paragraph(&note);
        }
        for flag in &entry.flags {
            self.paragraph(&format!("**{flag}**: {}", flag.explanation()));
        }
        entry.remarks.iter().for_each(|remark| self.block(remark));
        explanation::blocks(report, entry)
            .into_iter()
            .for_each(|block| self.draw(block));
    }
}

pub fn of_reviews(reviews: &[Review]) -> String {
    let mut page = Markdown::default();
    for review in reviews {
        let report = review.report;
        page.paragraph(&format!("## {}", code(&report.problem)));
        page.setting(report);
        page.ranking(&report.entries);
        for entry in review.subjects() {
            page.paragraph(&format!(
                "### {}: {}",
                code(&entry.name),
                wording::outcome(entry)
            ));
            if let Some(shortfall) = review.shortfall(entry) {
                page.paragraph(&format!("**Too slow**: {shortfall}."));
            }
            page.details(report, entry);
        }
    }
    page.0
}

/// Untrusted text as inline code. Escaping with backslashes is not enough, because GitHub and GitLab
/// turn addresses, `@names` and `#numbers` into links everywhere except in code.
pub fn code(text: &str) -> String {
    let text = one_line(text);
    let fence = "`".repeat(longest_backticks(&text) + 1);
    let pad = if fence.len() > 1 || text.is_empty() {
        " "
    } else {
        ""
    };
    format!("{fence}{pad}{text}{pad}{fence}")
}

/// Sentences with untrusted text in them. What stands between backticks becomes code, and so does any
/// other word that Markdown or a host could take for more than text.
fn prose(text: &str) -> String {
    let is_plain = |word: &str| {
        let core = word
            .trim_start_matches(['(', '"'])
            .trim_end_matches([')', '"', '.', ',', ':', ';']);
        let is_number = core
            .chars()
            .all(|letter| letter.is_numeric() || ".%×".contains(letter));
        is_number
            || core
                .chars()
                .all(|letter| letter.is_alphanumeric() || "'-/".contains(letter))
    };
    let word = |word: &str| {
        if is_plain(word) {
            word.to_owned()
        } else {
            code(word)
        }
    };
    let piece = |(index, piece): (usize, &str)| match index % 2 {
        0 => Vec::from_iter(piece.split(' ').map(word)).join(" "),
        _ => code(piece),
    };
    // Two spans of code must not touch, or their backticks would join.
    one_line(text)
        .split('`')
        .enumerate()
        .map(piece)
        .fold(String::new(), |text, piece| {
            let gap = if text.ends_with('`') && piece.starts_with('`') {
                " "
            } else {
                ""
            };
            text + gap + &piece
        })
}

fn longest_backticks(text: &str) -> usize {
    let runs = text.split(|letter| letter != '`');
    runs.map(str::len).max().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use pulldown_cmark::{Event, Options, Parser, Tag};

    use super::*;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded(2000))]

        #[test]
        fn any_text_stays_in_its_cell_or_block(text in r"([`|\\\n\r *_<>&#!a-]|<b>|\[a\]\(b\)|```){0,12}") {
            let mut page = Markdown::default();
            page.table(["a", "b"], [[code(&text), "end".to_owned()]]);
            let sentence = format!("See {}", prose(&text));
            let is_text = |event| matches!(event, Event::Text(_) | Event::Code(_) | Event::Start(Tag::Paragraph) | Event::End(_));
            prop_assert!(Parser::new(&sentence).all(is_text), "{sentence}");
            page.block(&text);
            let (mut tags, mut in_block, mut outside) = (0, false, String::new());
            for event in Parser::new_ext(&page.0, Options::ENABLE_TABLES) {
                match event {
                    Event::Start(tag) => (tags, in_block) = (tags + 1, matches!(tag, Tag::CodeBlock(_))),
                    Event::Text(text) if !in_block => outside += &text,
                    Event::Text(_) | Event::Code(_) | Event::End(_) => {}
                    other => prop_assert!(false, "{other:?} in {}", page.0),
                }
            }
            // A table, two rows, four cells and a block.
            prop_assert_eq!((tags, outside.as_str()), (8, "abend"), "{}", page.0);
        }
    }
}
