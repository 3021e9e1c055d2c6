//! Why a program is slow, as part of a page.

use maud::{Markup, html};

use super::Plain;
use crate::judge::explain::GpuActivity;
use crate::judge::{Entry, Report};
use crate::report::explanation::{Block, blocks, lanes};
use crate::support::units;

pub fn section(report: &Report, entry: &Entry) -> Markup {
    html! {
        @for block in blocks(report, entry) {
            @match block {
                Block::Heading(text) => h3 { (Plain(&text)) },
                Block::Paragraph(text) => p { (Plain(&text)) },
                Block::Findings(findings) => ol.findings {
                    @for finding in findings { li { strong { (finding.code) } ": " (with_code(&finding.text)) } }
                },
                Block::Table(headings, rows) => (table(&headings, &rows)),
                Block::Timeline(gpu) => (timeline(gpu)),
                Block::Listing(title, text) => details { summary { (Plain(title)) } pre.listing { (Plain(text)) } },
            }
        }
    }
}

/// Sets what stands between backticks as code.
fn with_code(text: &str) -> Markup {
    html! {
        @for (index, piece) in text.split('`').enumerate() {
            @if index % 2 == 1 { code { (Plain(piece)) } } @else { (Plain(piece)) }
        }
    }
}

fn table(headings: &[&str], rows: &[Vec<String>]) -> Markup {
    html! {
        div.scrolls tabindex="0" { table {
            thead { tr { @for heading in headings { th.amount[heading.starts_with('>')] { (heading.trim_start_matches(['>', '|'])) } } } }
            tbody { @for row in rows { tr { @for (heading, cell) in headings.iter().zip(row) {
                td.amount[heading.starts_with('>')] { @if heading.starts_with('|') { code { (Plain(cell)) } } @else { (Plain(cell)) } }
            } } } }
        } }
    }
}

fn timeline(gpu: &GpuActivity) -> Markup {
    html! {
        figure.timeline {
            @for (name, steps) in lanes(gpu) {
                span.muted { (name) }
                svg class=(name) viewBox={ "0 0 " (steps.len()) " 1" } preserveAspectRatio="none" role="img" aria-label={ "When " (name) " ran" } {
                    @for (index, step) in steps.iter().enumerate().filter(|(_, step)| **step > 0.0) {
                        @let height = step.max(0.1);
                        rect x=(index) y=(format!("{:.2}", 1.0 - height)) width="1" height=(format!("{height:.2}")) {}
                    }
                }
            }
            figcaption.muted { span { "0" } span { (units::time(gpu.time_s)) } }
        }
    }
}
