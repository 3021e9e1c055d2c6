//! Similar pairs side by side, for a terminal and as a page.

use std::fmt::{self, Formatter};

use console::{Alignment, pad_str, style};
use maud::{Markup, html};

use super::html::{Plain, page};
use super::table::Table;
use crate::similar::{Excerpt, Findings, Pair};
use crate::support::text::{one_line, printable};
use crate::support::units;

const CAUTION: &str =
    "Shared code is a reason to look, not proof of copying. No grade has changed.";
/// With fewer submissions that have code of their own, the median share says too little to be shown.
const MIN_CLASS_FOR_TYPICAL_SHARE: usize = 10;
const TERMINAL_PAIRS: usize = 5;
const TERMINAL_LINES: usize = 20;

fn summary(findings: &Findings) -> String {
    let mut text = format!(
        "Of {}, {} over the thresholds.",
        units::count(findings.submissions, "submission"),
        match findings.pairs_found {
            0 => "no pair is".to_owned(),
            1 => "1 pair is".to_owned(),
            many => format!("{many} pairs are"),
        },
    );
    if let Some(share) = findings
        .usual_share
        .filter(|_| findings.with_own_code >= MIN_CLASS_FOR_TYPICAL_SHARE)
    {
        let share = units::percent(share);
        text += &format!(
            " A typical submission shares {share} of its own code with its closest classmate."
        );
    }
    if findings.pairs.len() < findings.pairs_found {
        text += &format!(
            " The first {} are listed; --limit lists more.",
            findings.pairs.len()
        );
    }
    text
}

/// A sentence for each submission that is a copy of a rung.
fn copies(findings: &Findings) -> impl Iterator<Item = String> {
    findings.pairs.iter().filter_map(|pair| {
        Some(format!(
            "{} is a copy of the ladder's rung {}: it holds {} of that rung's own code.",
            one_line(&pair.names[0]),
            pair.copy_of?,
            units::percent(pair.shares[1])
        ))
    })
}

fn location(pair: &Pair, side: usize, excerpt: &Excerpt) -> String {
    let lines = format!("lines {}–{}", excerpt.first_line, excerpt.last_line);
    one_line(&match pair.names[side].ends_with(&excerpt.file) {
        true => format!("{}, {lines}", pair.names[side]),
        false => format!("{}: {}, {lines}", pair.names[side], excerpt.file),
    })
}

/// The excerpt's lines with their numbers. Blank lines and common indentation are removed.
fn numbered(excerpt: &Excerpt) -> Vec<String> {
    let text = printable(&excerpt.text).replace('\t', "    ");
    let indent = |line: &str| line.find(|letter| letter != ' ');
    let common = text.lines().filter_map(indent).min().unwrap_or(0);
    let lines = (excerpt.first_line..)
        .zip(text.lines())
        .filter(|(_, line)| indent(line).is_some());
    Vec::from_iter(
        lines.map(|(number, line)| format!("{number:>4} {}", line.get(common..).unwrap_or(""))),
    )
}

pub struct Text<'a> {
    pub findings: &'a Findings,
    pub columns: usize,
}

impl fmt::Display for Text<'_> {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        write!(out, "{}", summary(self.findings))?;
        let pairs = &self.findings.pairs;
        if pairs.is_empty() {
            return Ok(());
        }
        let mut table = Table::new(&[">pair", "one", ">share", "other", ">share", ">tokens"]);
        for (number, pair) in (1..).zip(pairs) {
            let side = |side: usize| {
                [
                    one_line(&pair.names[side]),
                    units::percent(pair.shares[side]),
                ]
            };
            let cells = [format!("{number}")]
                .into_iter()
                .chain(side(0))
                .chain(side(1));
            table.row(cells.chain([pair.shared_tokens.to_string()]));
        }
        write!(out, "\n\n{table}")?;
        copies(self.findings).try_for_each(|sentence| writeln!(out, "\n{sentence}"))?;

        let half = self.columns.saturating_sub(3).max(40) / 2;
        let beside = |sides: [&str; 2]| {
            let [left, right] = sides.map(|text| pad_str(text, half, Alignment::Left, Some("…")));
            format!("{left} │ {}", right.trim_end())
        };
        for (number, pair) in (1..).zip(pairs).take(TERMINAL_PAIRS) {
            let Some(longest) = pair.passages.first() else {
                continue;
            };
            writeln!(
                out,
                "\nPair {number}, the longest of {}:",
                units::count(pair.passages.len(), "passage")
            )?;
            let [left, right] = [0, 1].map(|side| location(pair, side, &longest.sides[side]));
            writeln!(out, "{}", style(beside([&left, &right])).bold())?;
            let sides = longest.sides.each_ref().map(numbered);
            for row in 0..sides[0].len().max(sides[1].len()).min(TERMINAL_LINES) {
                writeln!(
                    out,
                    "{}",
                    beside(
                        sides
                            .each_ref()
                            .map(|lines| lines.get(row).map_or("", String::as_str))
                    )
                )?;
            }
        }
        write!(
            out,
            "\n{CAUTION}\n--html FILE shows every passage of every pair."
        )
    }
}

pub fn web_page(findings: &Findings) -> String {
    page(
        &format!("{}: similar code", findings.problem),
        &pairs(findings),
    )
}

/// The table of pairs, and each pair's passages side by side.
pub fn pairs(findings: &Findings) -> Markup {
    html! {
        p { (summary(findings)) }
        @for sentence in copies(findings) { p.note { (Plain(&sentence)) } }
        p.muted { (CAUTION) }
        @if !findings.pairs.is_empty() {
            table {
                thead { tr {
                    th.number { "Pair" } th { "One" } th.number { "Share" } th { "Other" } th.number { "Share" }
                    th.number.wide { "Tokens" }
                } }
                tbody { @for (number, pair) in (1..).zip(&findings.pairs) { tr {
                    td.number { a href={ "#pair-" (number) } { (number) } }
                    @for (name, share) in pair.names.iter().zip(pair.shares) {
                        td.name { (Plain(name)) } td.number { (units::percent(share)) }
                    }
                    td.number.wide { (pair.shared_tokens) }
                } } }
            }
        }
        @for (number, pair) in (1..).zip(&findings.pairs) {
            h2 id={ "pair-" (number) } { (number) ". " (Plain(&pair.names.join(" and "))) }
            @for passage in &pair.passages {
                div.passage { @for (side, excerpt) in passage.sides.iter().enumerate() { div {
                    small { (Plain(&location(pair, side, excerpt))) }
                    pre { (Plain(&numbered(excerpt).join("\n"))) }
                } } }
            }
        }
    }
}
