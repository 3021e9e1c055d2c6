//! A small line chart as a self-contained SVG that follows the viewer's light or dark theme.

use std::fmt;

use super::text::escape_markup;

const WIDTH: f64 = 1000.0;
const HEIGHT: f64 = 480.0;
const LEFT: f64 = 90.0;
const RIGHT: f64 = WIDTH - 50.0;
const TOP: f64 = 60.0;
const BOTTOM: f64 = HEIGHT - 55.0;
const COLOURS: [&str; 6] = [
    "#2f7ed8", "#e8590c", "#2f9e44", "#ae3ec9", "#0c8599", "#868e96",
];
const STYLE: &str = "text{font:13px system-ui,sans-serif;fill:#333}.page{fill:#fff}\
    .grid{stroke:#8884}.line{fill:none;stroke-width:1.5;stroke-linejoin:round}.mark{fill:#e03131}\
    @media(prefers-color-scheme:dark){text{fill:#ddd}.page{fill:#1a1b1e}}";

pub type Point = (f64, f64);

pub struct Axis {
    label: &'static str,
    low: f64,
    high: f64,
    step: f64,
}

impl Axis {
    /// An axis that includes zero and all `values`, with ticks at round numbers.
    pub fn covering(label: &'static str, values: impl IntoIterator<Item = f64>) -> Self {
        let widen = |(low, high): Point, value: f64| (low.min(value), high.max(value));
        let (low, high) = values.into_iter().fold((0.0, 0.0), widen);
        let high = if high > low { high } else { 1.0 };
        let rough = (high - low) / 8.0;
        let power = 10_f64.powf(rough.log10().floor());
        let steps = [1.0, 2.0, 5.0].map(|factor| factor * power);
        let step = steps
            .into_iter()
            .find(|&step| step >= rough)
            .unwrap_or(10.0 * power);
        Self {
            label,
            low,
            high,
            step,
        }
    }

    fn ticks(&self) -> impl Iterator<Item = (f64, String)> {
        let decimals = (-self.step.log10().floor()).max(0.0) as usize;
        let indices = (self.low / self.step).ceil() as i64..=(self.high / self.step) as i64;
        let values = indices.map(|index| index as f64 * self.step);
        values.map(move |value| match self.step >= 1e6 {
            true => (value, format!("{value:e}")),
            false => (value, format!("{value:.decimals$}")),
        })
    }

    fn place(&self, value: f64, from: f64, to: f64) -> f64 {
        from + (to - from) * (value - self.low) / (self.high - self.low)
    }
}

pub struct Chart {
    title: String,
    x: Axis,
    y: Axis,
    shapes: String,
    lines: usize,
}

impl Chart {
    pub fn new(title: String, x: Axis, y: Axis) -> Self {
        Self {
            title,
            x,
            y,
            shapes: String::new(),
            lines: 0,
        }
    }

    /// Draws a line in the next colour; a `name` goes into the legend.
    pub fn line(&mut self, name: &str, points: &[Point]) {
        let colour = COLOURS[self.lines % COLOURS.len()];
        let placed = points.iter().map(|&point| self.place(point));
        let path: String = placed.map(|(x, y)| format!("{x:.1},{y:.1} ")).collect();
        self.shapes +=
            &format!("<polyline class=\"line\" stroke=\"{colour}\" points=\"{path}\"/>\n");
        if !name.is_empty() {
            let (x, y) = (LEFT + 12.0, TOP + 18.0 * (self.lines + 1) as f64);
            let name = escape_markup(name);
            self.shapes +=
                &format!("<text x=\"{x}\" y=\"{y}\" style=\"fill:{colour}\">{name}</text>\n");
        }
        self.lines += 1;
    }

    /// Draws a dot with `label` above it and `detail` as its tooltip.
    pub fn mark(&mut self, point: Point, label: &str, detail: &str) {
        let ((x, y), label, detail) = (
            self.place(point),
            escape_markup(label),
            escape_markup(detail),
        );
        self.shapes += &format!(
            "<g><title>{detail}</title><circle class=\"mark\" cx=\"{x:.1}\" cy=\"{y:.1}\" r=\"4\"/>\
             <text x=\"{x:.1}\" y=\"{y:.1}\" dy=\"-8\" text-anchor=\"middle\">{label}</text></g>\n"
        );
    }

    fn place(&self, (x, y): Point) -> Point {
        (self.x.place(x, LEFT, RIGHT), self.y.place(y, BOTTOM, TOP))
    }
}

impl fmt::Display for Chart {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let title = escape_markup(&self.title);
        writeln!(
            out,
            "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 {WIDTH} {HEIGHT}\" role=\"img\">\n\
             <title>{title}</title><style>{STYLE}</style>\n\
             <rect class=\"page\" width=\"{WIDTH}\" height=\"{HEIGHT}\"/>"
        )?;
        let mut texts = vec![
            (WIDTH / 2.0, 24.0, "middle", title),
            (
                (LEFT + RIGHT) / 2.0,
                HEIGHT - 12.0,
                "middle",
                self.x.label.to_owned(),
            ),
            (LEFT - 8.0, TOP - 18.0, "end", self.y.label.to_owned()),
        ];
        for (value, label) in self.x.ticks() {
            let x = self.x.place(value, LEFT, RIGHT);
            writeln!(out, "<path class=\"grid\" d=\"M{x:.1} {TOP}V{BOTTOM}\"/>")?;
            texts.push((x, BOTTOM + 20.0, "middle", label));
        }
        for (value, label) in self.y.ticks() {
            let y = self.y.place(value, BOTTOM, TOP);
            writeln!(out, "<path class=\"grid\" d=\"M{LEFT} {y:.1}H{RIGHT}\"/>")?;
            texts.push((LEFT - 8.0, y + 4.0, "end", label));
        }
        for (x, y, anchor, text) in texts {
            writeln!(
                out,
                "<text x=\"{x:.1}\" y=\"{y:.1}\" text-anchor=\"{anchor}\">{text}</text>"
            )?;
        }
        writeln!(out, "{}</svg>", self.shapes)
    }
}
