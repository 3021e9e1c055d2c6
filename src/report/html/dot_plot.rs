//! A class's speedups as a dot plot, with a labelled line for each built-in variant.
//!
//! Positions are percentages, so the chart fits any screen while its text keeps its size.

use std::collections::HashMap;

use maud::{Markup, html};

use super::Plain;
use crate::judge::Entry;
use crate::support::units;

const COLUMNS: f64 = 40.0;
const DOT_SIZE: f64 = 8.0;
const PLOT_HEIGHTS: [f64; 2] = [32.0, 140.0];
const LINE_HEIGHT: f64 = 17.0;
const MAX_TICKS: usize = 7;

/// A logarithmic axis between two powers of two. It always includes 1×.
pub struct Scale {
    low: f64,
    high: f64,
}

impl Scale {
    pub fn covering(entries: &[Entry]) -> Self {
        let logs = entries.iter().filter_map(|entry| entry.speedup);
        let (low, high) = logs
            .map(f64::log2)
            .filter(|log| log.is_finite())
            .fold((0.0, 1.0), |(low, high), log| (log.min(low), log.max(high)));
        Self {
            low: low.floor(),
            high: high.ceil(),
        }
    }

    pub fn percent(&self, speedup: f64) -> f64 {
        (100.0 * (speedup.log2() - self.low) / (self.high - self.low)).clamp(0.0, 100.0)
    }

    fn ticks(&self) -> impl Iterator<Item = f64> {
        let step = ((self.high - self.low) / (MAX_TICKS - 1) as f64).ceil() as i32;
        (self.low as i32..=self.high as i32)
            .filter(move |power| power % step == 0)
            .map(|power| 2_f64.powi(power))
    }

    fn x(&self, speedup: f64) -> String {
        format!("{:.1}%", self.percent(speedup))
    }
}

pub fn chart(entries: &[Entry], you: Option<&str>) -> Markup {
    let scale = Scale::covering(entries);
    let timed = entries
        .iter()
        .filter_map(|entry| Some((entry, entry.speedup?)));
    let (built_in, mut programs): (Vec<_>, Vec<_>) = timed.partition(|(entry, _)| entry.built_in);
    let is_you = |entry: &Entry| Some(entry.name.as_str()) == you;
    // The viewer's dot is drawn last, so that no other dot covers it.
    programs.sort_by_key(|(entry, _)| is_you(entry));

    let mut stacks: HashMap<u32, f64> = HashMap::new();
    let levels = Vec::from_iter(programs.iter().map(|&(_, speedup)| {
        let column = (scale.percent(speedup) / 100.0 * COLUMNS).round();
        let stack = stacks.entry(column as u32).or_default();
        *stack += 1.0;
        *stack - 0.5
    }));
    let tallest = stacks.into_values().fold(1.0, f64::max);
    let height = (tallest * DOT_SIZE).clamp(PLOT_HEIGHTS[0], PLOT_HEIGHTS[1]);
    let step = DOT_SIZE.min(height / tallest);
    let top = LINE_HEIGHT * built_in.len() as f64 + DOT_SIZE;
    let floor = top + height + DOT_SIZE / 2.0;

    html! {
        figure.spread {
            svg role="img" aria-label="How the speedups are spread" height=(floor + LINE_HEIGHT + 4.0) {
                @for tick in scale.ticks() {
                    line x1=(scale.x(tick)) x2=(scale.x(tick)) y1=(top) y2=(floor + 4.0) {}
                    text x=(scale.x(tick)) y=(floor + LINE_HEIGHT) text-anchor="middle" {
                        @if tick < 1.0 { "1/" (1.0 / tick) } @else { (tick) } "×"
                    }
                }
                line x1="0" x2="100%" y1=(floor) y2=(floor) {}
                @for (row, &(entry, speedup)) in built_in.iter().enumerate() {
                    @let y = LINE_HEIGHT * row as f64;
                    @let (anchor, gap) = if scale.percent(speedup) > 50.0 { ("end", -5) } else { ("start", 5) };
                    g.landmark {
                        line x1=(scale.x(speedup)) x2=(scale.x(speedup)) y1=(y) y2=(floor) {}
                        text x=(scale.x(speedup)) dx=(gap) y=(y + 12.0) text-anchor=(anchor) {
                            (Plain(&entry.name)) " " (units::factor(speedup))
                        }
                    }
                }
                @for (&(entry, speedup), level) in programs.iter().zip(levels) {
                    @let y = format!("{:.1}", floor - 2.0 - level * step);
                    circle.you[is_you(entry)] cx=(scale.x(speedup)) cy=(y) r=(if is_you(entry) { 5.0 } else { 3.5 }) {
                        title { (Plain(&entry.name)) ": " (units::factor(speedup)) }
                    }
                }
            }
            figcaption.muted {
                "Each dot is a program's speedup, on a log scale."
                @if programs.last().is_some_and(|(entry, _)| is_you(entry)) { " Your program is the ring." }
            }
        }
    }
}
