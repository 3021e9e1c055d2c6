//! How programs scale with threads or ranks, as a table and as a chart.

use console::style;

use super::table::{Table, bar};
use crate::judge::{Entry, Report, ScalingPoint};
use crate::support::svg::{Axis, Chart, Point};
use crate::support::units;

const PLOT_WIDTH: usize = 32;

/// The kinds of scaling that were measured for `entry`, each with its title.
pub fn series(entry: &Entry) -> impl Iterator<Item = (&'static str, &[ScalingPoint])> {
    let all = [
        ("scaling", &entry.scaling[..]),
        ("weak scaling", &entry.weak_scaling),
    ];
    all.into_iter().filter(|(_, points)| !points.is_empty())
}

pub fn table(points: &[ScalingPoint]) -> Table {
    let mut table = Table::new(&[
        ">workers",
        ">time",
        ">speedup",
        ">efficiency",
        ">serial fraction",
        "speedup (dots reach the ideal)",
    ]);
    let top = points
        .iter()
        .map(|point| point.speedup.max(point.workers as f64))
        .fold(1.0, f64::max);
    for point in points {
        let reached = bar(point.speedup / top, PLOT_WIDTH);
        let ideal = (point.workers as f64 / top * PLOT_WIDTH as f64).round() as usize;
        let missing = "·".repeat(ideal.saturating_sub(console::measure_text_width(&reached)));
        table.row([
            point.workers.to_string(),
            units::time(point.time_s),
            units::factor(point.speedup),
            units::percent(point.efficiency),
            point
                .serial_fraction
                .map_or(String::new(), |fraction| format!("{fraction:.3}")),
            format!("{reached}{}", style(missing).dim()),
        ]);
    }
    table
}

pub fn chart(reports: &[Report]) -> Chart {
    let of_report = |report: &'_ Report| {
        let lines = report
            .entries
            .iter()
            .flat_map(|entry| lines_of(entry, &format!("{}: {}", report.problem, entry.name)));
        Vec::from_iter(lines)
    };
    draw(&Vec::from_iter(reports.iter().flat_map(of_report)))
}

pub fn chart_of(entry: &Entry) -> Chart {
    draw(&lines_of(entry, "this program"))
}

/// A name and speedups.
type Line = (String, Vec<Point>);

fn lines_of(entry: &Entry, name: &str) -> Vec<Line> {
    let line = |(index, (title, points)): (usize, (&str, &[ScalingPoint]))| {
        let name = if index == 0 {
            name.to_owned()
        } else {
            format!("{name}, {title}")
        };
        (
            name,
            points
                .iter()
                .map(|point| (point.workers as f64, point.speedup))
                .collect(),
        )
    };
    series(entry).enumerate().map(line).collect()
}

fn draw(lines: &[Line]) -> Chart {
    let points = || lines.iter().flat_map(|(_, points)| points);
    let most = points().map(|point| point.0).fold(1.0, f64::max);
    let speedups = Axis::covering("speedup", points().map(|point| point.1).chain([most]));
    let mut chart = Chart::new(
        "Speedup over one worker".to_owned(),
        Axis::covering("threads or ranks", [most]),
        speedups,
    );
    chart.line("ideal", &[(1.0, 1.0), (most, most)]);
    for (name, points) in lines {
        chart.line(name, points);
        for &point in points {
            chart.mark(point, &units::factor(point.1), name);
        }
    }
    chart
}
