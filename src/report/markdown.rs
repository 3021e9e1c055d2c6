//! Markdown, as GitHub and GitLab render it.

use super::review::Review;
use super::{scaling, terminal, wording};
use crate::config::CaseKind;
use crate::judge::{Entry, Report, ScalingPoint};
use crate::support::text::{one_line, printable};
use crate::support::units;

/// Builds a document. Untrusted text must be added only through `code` and `block`.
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
        let titles = headings.map(|heading| heading.trim_start_matches('>').to_owned());
        let rules = headings.map(|heading| {
            if heading.starts_with('>') {
                "--:"
            } else {
                "---"
            }
            .to_owned()
        });
        let lines = [titles, rules].into_iter().chain(rows).map(|cells| {
            format!(
                "| {} |\n",
                cells.map(|cell| cell.replace('|', "\\|")).join(" | ")
            )
        });
        self.paragraph(&String::from_iter(lines));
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
