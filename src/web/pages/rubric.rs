//! What earns points on a problem.

use maud::{Markup, html};

use super::table_of;
use crate::config::{CHECKS, Config, Rubric, Scale, Speed};
use crate::web::served_problem::ServedProblem;

/// A part's name as it is in a grade, what earns its points, and how many there are.
type Line = (String, String, String);

/// One table, or one for each set of toolchains with a rubric of its own.
pub fn tables(config: &Config, served: &ServedProblem) -> Markup {
    let mut kinds: Vec<(Vec<Line>, Vec<&str>)> = Vec::new();
    for toolchain in &served.toolchains {
        let lines = lines(config.rubric(&served.name, Some(toolchain)));
        match kinds.iter_mut().find(|(known, _)| *known == lines) {
            Some((_, toolchains)) => toolchains.push(toolchain),
            None => kinds.push((lines, vec![toolchain])),
        }
    }
    html! {
        div #rubric { @for (lines, toolchains) in &kinds {
            @if kinds.len() > 1 { h3 { "With " (toolchains.join(", ")) } }
            (table_of(lines.iter().cloned()))
        } }
    }
}

/// The rubric is taken apart without `..`, so a new key does not compile until students are told of it.
fn lines(rubric: Rubric) -> Vec<Line> {
    let Rubric {
        suite,
        correctness,
        speed: Speed { against, scale },
    } = rubric;
    let mut lines = Vec::new();
    for (name, worth) in correctness {
        let (name, rule) = match name.as_str() {
            CHECKS => (name, format!("pass every check of the suite {suite}")),
            _ => (
                format!("suite {name}"),
                "pass every case of this suite".to_owned(),
            ),
        };
        lines.push((name, rule, worth.0.to_string()));
    }
    let speed = match scale {
        Scale::Curve { from, to, points } => Some((
            format!("none up to {from}×, all from {to}×, and the same for each doubling between"),
            points,
        )),
        Scale::Thresholds(steps) => steps.last().map(|[_, most]| {
            let steps = steps
                .iter()
                .map(|[speedup, points]| format!("{speedup}× earns {points}"));
            (Vec::from_iter(steps).join(", "), *most)
        }),
    };
    lines.extend(speed.map(|(rule, most)| {
        let rule =
            format!("an accepted program's speedup over {against} on the suite {suite}: {rule}");
        ("speed".to_owned(), rule, most.to_string())
    }));
    lines
}
