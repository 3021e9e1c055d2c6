//! Draws the layer after the last storm. All variants give exactly the same layer, so it is
//! computed again here, outside the reported time. It is never stored as a whole.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::PathBuf;

use super::input::Scenario;
use super::peak::Peak;
use super::tiles::{self, Observer, Threads};
use super::tuned::Tuned;
use crate::support::error::Result;
use crate::support::files;
use crate::support::output::{Output, remark};
use crate::support::svg::{Axis, Chart};

const MAX_TEXT_CELLS: usize = 35;
/// In the text plot, the bar of the last storm's peak has this length.
const PEAK_BAR: f32 = 60.0;
/// Bars are cut at this length, because an end cell can be far higher than the peak.
const LONGEST_BAR: f32 = 1000.0;
const MAX_COLUMNS: usize = 900;

pub fn draw(
    scenario: &Scenario,
    peaks: &[Peak],
    svg: Option<PathBuf>,
    out: &mut Output,
) -> Result<()> {
    let last = peaks.len() - 1;
    let outline = |storm| Outline {
        cells_per_column: (storm == last).then(|| scenario.size.div_ceil(MAX_COLUMNS)),
        columns: BTreeMap::new(),
    };
    let impacts = Tuned::new(scenario, Threads::All);
    let outline = tiles::simulate(scenario, &impacts, Threads::All, outline)?.swap_remove(last);
    if svg.is_none() && scenario.size <= MAX_TEXT_CELLS {
        let layer: Vec<f32> = outline.columns.values().map(|extent| extent.high).collect();
        return (0..layer.len()).try_for_each(|k| out.line(text_row(&layer, k, peaks)));
    }
    let path = svg.unwrap_or_else(|| "storms.svg".into());
    files::write(&path, |file| {
        write_svg(file, scenario.size, &outline, peaks)
    })?;
    remark(format_args!("wrote {}", path.display()));
    Ok(())
}

/// Formats one row of the assignment's debug plot. `x` ends the bar of a local maximum, and `M2`
/// marks the answer of storm 2.
fn text_row(layer: &[f32], k: usize, peaks: &[Peak]) -> String {
    let scale = peaks.last().map_or(0.0, |peak| peak.value as f32);
    let length = PEAK_BAR * layer[k] / scale;
    let length = if length.is_finite() {
        length.min(LONGEST_BAR) as usize
    } else {
        0
    };
    let is_peak =
        k > 0 && k + 1 < layer.len() && layer[k] > layer[k - 1] && layer[k] > layer[k + 1];
    let (bar, tip) = (
        "o".repeat(length.saturating_sub(1)),
        if is_peak { 'x' } else { 'o' },
    );
    let answered = peaks
        .iter()
        .enumerate()
        .filter(|(_, peak)| peak.position == k);
    let marks: String = answered.map(|(storm, _)| format!(" M{storm}")).collect();
    format!("{:10.4} |{bar}{tip}{marks}", layer[k])
}

fn write_svg(
    file: &mut impl Write,
    size: usize,
    outline: &Outline,
    peaks: &[Peak],
) -> io::Result<()> {
    let width = outline.cells_per_column.unwrap_or(1);
    let mut line = Vec::new();
    for (column, extent) in &outline.columns {
        line.extend(
            [extent.low, extent.high].map(|value| ((column * width) as f64, f64::from(value))),
        );
    }
    line.dedup();
    let found = || (1..).zip(peaks).filter(|(_, peak)| peak.value > 0.0);
    let values = line
        .iter()
        .map(|point| point.1)
        .chain(found().map(|(_, peak)| peak.value));
    let mut chart = Chart::new(
        format!(
            "{size} cells after storm {}, with each storm's peak",
            peaks.len()
        ),
        Axis::covering("cell", [(size - 1) as f64]),
        Axis::covering("energy", values),
    );
    chart.line("", &line);
    for (storm, peak) in found() {
        let detail = format!("storm {storm}: cell {}, {:.6}", peak.position, peak.value);
        chart.mark(
            (peak.position as f64, peak.value),
            &storm.to_string(),
            &detail,
        );
    }
    write!(file, "{chart}")
}

#[derive(Clone, Copy)]
struct Extent {
    low: f32,
    high: f32,
}

/// The lowest and highest value in each column of the picture.
#[derive(Clone)]
struct Outline {
    /// This is `None` for a storm that is not drawn.
    cells_per_column: Option<usize>,
    columns: BTreeMap<usize, Extent>,
}

impl Outline {
    fn widen(&mut self, column: usize, by: Extent) {
        let extent = self.columns.entry(column).or_insert(by);
        (extent.low, extent.high) = (extent.low.min(by.low), extent.high.max(by.high));
    }
}

impl Observer<f32> for Outline {
    fn see(&mut self, mut first: usize, mut cells: &[f32]) {
        let Some(width) = self.cells_per_column else {
            return;
        };
        while !cells.is_empty() {
            let (part, rest) = cells.split_at(cells.len().min(width - first % width));
            let low = part.iter().copied().fold(f32::INFINITY, f32::min);
            let high = part.iter().copied().fold(f32::NEG_INFINITY, f32::max);
            self.widen(first / width, Extent { low, high });
            (first, cells) = (first + part.len(), rest);
        }
    }

    fn merge(&mut self, right: Self) {
        for (column, extent) in right.columns {
            self.widen(column, extent);
        }
    }
}
