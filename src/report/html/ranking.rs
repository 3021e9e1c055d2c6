//! Ranked entries as a chart and a table.

use maud::{Markup, html};

use super::dot_plot::{self, Scale};
use super::{Plain, verdict};
use crate::judge::Entry;
use crate::report::wording;
use crate::support::units;

/// The chart and the table. `entries` are ranked, best first; the one called `you` is highlighted.
pub fn board(entries: &[Entry], you: Option<&str>) -> Markup {
    html! { (dot_plot::chart(entries, you)) (table(entries, you)) }
}

pub fn table(entries: &[Entry], you: Option<&str>) -> Markup {
    let scale = Scale::covering(entries);
    html! {
        table.ranking {
            thead { tr {
                th.number { "Rank" } th { "Name" } th.number { "Time" } th.number.wide { "95% interval" }
                th.number { "Speedup" } td.track {}
            } }
            tbody {
                @for (entry, rank) in entries.iter().zip(wording::ranks(entries)) {
                    @let is_you = !entry.built_in && Some(entry.name.as_str()) == you;
                    tr.landmark[entry.built_in].you[is_you] {
                        td.number { (rank) }
                        td.name { (Plain(&entry.name)) @if entry.built_in { " " small { "built in" } } }
                        @if let Some(time) = entry.time_s {
                            td.number { (units::time(time)) }
                            td.number.wide.muted { @if let Some(ends) = entry.interval_s { (units::interval(time, ends)) } }
                            td.number { @if let Some(speedup) = entry.speedup { (units::factor(speedup)) } }
                            td.track { @if let Some(speedup) = entry.speedup {
                                div.bar style=(format!("width:{:.1}%", scale.percent(speedup))) {}
                            } }
                        } @else {
                            td {} td.wide {} td.word colspan="2" { (verdict(entry.verdict)) }
                        }
                    }
                }
            }
        }
    }
}
