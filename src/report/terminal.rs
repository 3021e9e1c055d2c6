//! A report as text: the ranking, the time of each case, and the reason for each failure.

use std::fmt::{self, Formatter};

use console::{StyledObject, style};

use super::explanation::{self, Block};
use super::table::{Table, bar};
use super::{scaling, wording};
use crate::config::{CaseKind, Clock};
use crate::judge::{Entry, Report, Verdict, drift};
use crate::support::text::{one_line, printable};
use crate::support::units;

const BAR_WIDTH: usize = 16;
const TEXT_WIDTH: usize = 95;

pub struct Text<'a>(pub &'a Report);

impl fmt::Display for Text<'_> {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let Self(report) = self;
        writeln!(
            out,
            "{}\n{}\n",
            style(title(report)).bold(),
            style(printable(&report.machine.to_string())).dim()
        )?;
        write!(out, "{}", ranking(report))?;
        let mut results = report.entries.iter().flat_map(|entry| &entry.cases);
        if results.any(|result| result.kind != CaseKind::Check && result.judged_s.is_some()) {
            write!(out, "\n{}\n{}", cases(report), style(method(report)).dim())?;
        }
        for entry in &report.entries {
            explain(out, report, entry)?;
        }
        Ok(())
    }
}

pub fn title(report: &Report) -> String {
    let of_kind = |kind| report.cases.iter().filter(|case| case.kind == kind).count();
    let counts = [
        (of_kind(CaseKind::Check), "check"),
        (of_kind(CaseKind::Ranked), "ranked case"),
    ];
    let mut parts = Vec::from_iter(
        counts
            .into_iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, noun)| units::count(count, noun)),
    );
    let hidden = report.cases.iter().filter(|case| case.hidden).count();
    parts.extend((hidden > 0).then(|| format!("{hidden} hidden")));
    let suite = report
        .suite
        .as_ref()
        .map_or(String::new(), |suite| format!(", {suite} suite"));
    one_line(&format!("{}{suite}: {}", report.problem, parts.join(", ")))
}

pub fn verdict(verdict: Verdict) -> StyledObject<Verdict> {
    match verdict {
        Verdict::Accepted => style(verdict).green(),
        Verdict::Skipped | Verdict::JudgeError => style(verdict).yellow(),
        _ => style(verdict).red().bold(),
    }
}

pub fn ranking(report: &Report) -> Table {
    let mut table = Table::new(&[
        ">rank",
        "contestant",
        "verdict",
        ">time",
        "interval",
        ">speedup",
        "log scale",
        ">vs tuned",
        "bit-exact",
    ]);
    let best = report
        .entries
        .iter()
        .filter_map(|entry| entry.speedup)
        .fold(1.0, f64::max);
    for (entry, rank) in report.entries.iter().zip(wording::ranks(&report.entries)) {
        let mark = if entry.flags.is_empty() { "" } else { " *" };
        let cells = [
            Some(rank),
            Some(one_line(&entry.name) + mark),
            Some(verdict(entry.verdict).to_string()),
            entry.time_s.map(units::time),
            entry
                .time_s
                .zip(entry.interval_s)
                .map(|(time, ends)| style(units::interval(time, ends)).dim().to_string()),
            entry.speedup.map(units::factor),
            entry
                .speedup
                .map(|speedup| bar(speedup.ln_1p() / best.ln_1p(), BAR_WIDTH)),
            entry.speedup_over_tuned.map(units::factor),
            entry
                .bit_exact
                .map(|exact| if exact { "yes" } else { "no" }.to_owned()),
        ];
        table.row(cells.map(Option::unwrap_or_default));
    }
    table
}

fn cases(report: &Report) -> Table {
    let mut table = Table::new(&[
        "case",
        "contestant",
        ">judged",
        ">reported",
        ">runs",
        ">speedup",
        ">rate",
        "",
    ]);
    for case in report
        .cases
        .iter()
        .filter(|case| case.kind != CaseKind::Check)
    {
        let mut label = Some(format!(
            "{}{}",
            case.case,
            if case.kind == CaseKind::Shown {
                " (not ranked)"
            } else {
                ""
            }
        ));
        for entry in &report.entries {
            let result = entry.case(&case.case);
            let Some(result) = result.filter(|result| result.verdict == Verdict::Accepted) else {
                continue;
            };

            let notes = [
                (!entry.is_accepted()).then(|| "not ranked: it fails another case".to_owned()),
                result
                    .estimate
                    .as_ref()
                    .map(|how| format!("estimate: {how}")),
                result
                    .cached_at
                    .as_ref()
                    .map(|when| format!("measured {when}")),
            ];
            let notes = Vec::from_iter(notes.into_iter().flatten()).join("; ");
            let cells = [
                label.take(),
                Some(one_line(&entry.name)),
                result.judged_s.map(units::time),
                result.reported_s.map(units::time),
                (!result.samples.is_empty()).then(|| result.samples.len().to_string()),
                result.speedup.map(units::factor),
                wording::rate(report, result),
                (!notes.is_empty()).then(|| style(notes).dim().to_string()),
            ];
            table.row(cells.map(Option::unwrap_or_default));
        }
    }
    table
}

pub fn method(report: &Report) -> String {
    let clock = match report.clock {
        Clock::Judged => "the judge's clock, from opening the input to the Result: line",
        Clock::Reported => "the programs' own Time: lines",
    };
    let is_cached = report
        .entries
        .iter()
        .flat_map(|entry| &entry.cases)
        .any(|result| result.cached_at.is_some());
    let cache = if is_cached {
        "A time with a date comes from the cache, and was checked just now; --fresh measures it again.\n"
    } else {
        ""
    };
    let mut variants = report.entries.iter().filter(|entry| entry.built_in);
    let has_drifted = variants
        .any(|variant| (report.entries.iter()).any(|entry| drift(entry, variant).is_some()));
    let pace = match has_drifted {
        true => {
            "The machine's pace has varied, so some speedups and points rest on a variant's time from beside that program, not on the one shown.\n"
        }
        false => "",
    };
    format!(
        "Ranked by {clock}.\nEach time is the geometric mean of the cases' median times, with its 95% interval. = marks a tie.\n{cache}{pace}"
    )
}

/// Writes what the tables leave out: an entry's failure, flags, remarks and scaling.
fn explain(out: &mut Formatter, report: &Report, entry: &Entry) -> fmt::Result {
    let name = style(one_line(&entry.name)).bold();
    let failed = wording::failed_cases(report, entry);
    if !failed.is_empty() && report.check_counts(entry).1 > 0 {
        writeln!(
            out,
            "\n{name}: {}. It did not pass:",
            wording::checks_passed(report, entry)
        )?;
        failed
            .iter()
            .try_for_each(|line| writeln!(out, "    {}", one_line(line)))?;
    }
    if let Some(message) = &entry.message {
        writeln!(
            out,
            "\n{name}: {}: {}",
            verdict(entry.verdict),
            indented(message, "    ")
        )?;
        if let Some(output) = &entry.output {
            writeln!(out, "    | {}", indented(output, "    | "))?;
        }
        for (label, words) in [("input: ", &entry.input), ("repeat:", &entry.repeat)] {
            if let Some(words) = words {
                writeln!(out, "  {label} {}", printable(words))?;
            }
        }
    }
    for flag in &entry.flags {
        writeln!(
            out,
            "\n* {name}: {}: {}",
            style(flag).yellow(),
            flag.explanation()
        )?;
    }
    for remark in &entry.remarks {
        writeln!(out, "\n{name}: {}", indented(remark, "    | "))?;
    }
    for (title, points) in scaling::series(entry) {
        write!(out, "\n{name}: {title}\n{}", scaling::table(points))?;
    }
    for note in wording::measurements(report, entry) {
        writeln!(out, "\n{name}: {note}")?;
    }
    let mut blocks = explanation::blocks(report, entry).into_iter();
    blocks.try_for_each(|block| draw(out, &entry.name, block))
}

fn draw(out: &mut Formatter, name: &str, block: Block) -> fmt::Result {
    let heading = |text: &str| style(one_line(&format!("{name}: {text}"))).bold();
    match block {
        Block::Heading(text) => writeln!(out, "\n{}", heading(&text)),
        Block::Paragraph(text) => writeln!(out, "\n  {}", wrapped(&text, "  ")),
        Block::Findings(findings) => (1..).zip(findings).try_for_each(|(number, finding)| {
            let text = wrapped(&finding.text, "     ");
            writeln!(
                out,
                "  {number}. {}\n     {text}",
                style(finding.code).yellow()
            )
        }),
        Block::Table(headings, rows) => {
            let headings = headings
                .iter()
                .map(|heading| heading.trim_start_matches('|'));
            let mut table = Table::new(&Vec::from_iter(headings));
            rows.iter()
                .for_each(|row| table.row(row.iter().map(|cell| one_line(cell))));
            writeln!(
                out,
                "  {}",
                table.to_string().trim_end().replace('\n', "\n  ")
            )
        }
        Block::Timeline(gpu) => writeln!(
            out,
            "  {}",
            indented(&explanation::timeline_text(gpu), "  ")
        ),
        Block::Listing(title, text) => {
            writeln!(out, "\n{}\n  | {}", heading(title), indented(text, "  | "))
        }
    }
}

/// `indented`, with long lines broken between words.
fn wrapped(text: &str, margin: &str) -> String {
    let mut lines: Vec<String> = Vec::new();
    for paragraph in text.lines() {
        lines.push(String::new());
        for word in paragraph.split(' ') {
            match lines.last_mut() {
                Some(line) if line.is_empty() => *line += word,
                Some(line) if line.len() + word.len() < TEXT_WIDTH => *line += &format!(" {word}"),
                _ => lines.push(word.to_owned()),
            }
        }
    }
    indented(&lines.join("\n"), margin)
}

/// Indents a program's output, so that no line of it can be mistaken for podium's own.
fn indented(text: &str, margin: &str) -> String {
    printable(text.trim_end()).replace('\n', &format!("\n{margin}"))
}
