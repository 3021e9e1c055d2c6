//! What earns points on a problem.

use maud::{Markup, html};

use super::table_of;
use crate::config::{Config, Part, Rubric, Scale, Scaling, ScalingKind, Speed, Target};
use crate::support::units;
use crate::web::served_problem::ServedProblem;

/// A part's name as it is in a grade, what earns its points, and how many there are.
type Line = (String, String, String);

/// One table, or one for each part, or for each set of toolchains with a rubric of its own.
pub fn tables(config: &Config, served: &ServedProblem) -> Markup {
    if config.has_parts(&served.name) {
        return html! { div #rubric { @for part in config.parts(&served.name, None) {
            h3 { "Part " (part.name.as_deref().unwrap_or_default()) }
            (program(&part))
            (table_of(lines(part.rubric).into_iter()))
        } } };
    }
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

/// Where the judge looks for a part's program.
fn program(
    Part {
        toolchain, choice, ..
    }: &Part,
) -> Markup {
    let files = choice
        .files
        .as_ref()
        .map(|files| Vec::from_iter(files.iter().map(|own| own.as_str())).join(" "));
    let facts = [
        ("Folder", &choice.folder),
        ("Sources", &files),
        ("Target", &choice.target),
        ("Toolchain", toolchain),
    ];
    html! { p.muted { @for (label, fact) in facts { @if let Some(fact) = fact { (label) ": " code { (fact) } ". " } } } }
}

fn lines(rubric: Rubric) -> Vec<Line> {
    let (suite, mut lines) = (&rubric.suite, Vec::new());
    let pass = match rubric.partial {
        true => "an equal share for each check",
        false => "pass every check",
    };
    for (target, worth) in rubric.correctness() {
        let rule = match target {
            Target::Checks => format!("{pass} of the suite {suite}"),
            Target::Group(_) => format!("{pass} of this group"),
            Target::Suite(_) => "pass every case of this suite".to_owned(),
        };
        lines.push((target.to_string(), rule, worth.to_string()));
    }
    let Speed {
        against,
        scale,
        needs,
        parallel,
    } = &rubric.speed;
    let needs = needs.as_ref().map(|groups| {
        let groups = groups
            .iter()
            .map(|group| format!(" and the {} checks", &**group));
        format!(
            ". The program must pass the timed cases{}",
            String::from_iter(groups)
        )
    });
    let whose = if needs.is_some() {
        "the"
    } else {
        "an accepted program's"
    };
    let needs = needs.unwrap_or_default();
    let rule = match scale {
        Scale::Curve { from, to, .. } => {
            format!("none up to {from}×, all from {to}×, and the same for each doubling between")
        }
        Scale::Thresholds(steps) => {
            let steps = steps
                .iter()
                .map(|[speedup, points]| format!("{speedup}× earns {points}"));
            Vec::from_iter(steps).join(", ")
        }
    };
    let parallel = match parallel {
        true => ". It must be faster on all cores than on one, or do its work on the GPU",
        false => "",
    };
    if scale.most() > 0.0 {
        let rule =
            format!("{whose} speedup over {against} on the suite {suite}: {rule}{needs}{parallel}");
        lines.push(("speed".to_owned(), rule, scale.most().to_string()));
    }
    if let Some(Scaling {
        kind,
        workers,
        from,
        to,
        points,
    }) = rubric.scaling
    {
        let cases = match kind {
            ScalingKind::Strong => "on the same cases",
            ScalingKind::Weak => "on cases that grow with them",
        };
        let [from, to] = [from, to].map(units::percent);
        let rule = format!(
            "{whose} parallel efficiency with {workers} threads or ranks, {cases}: none up to {from}, all from {to}{needs}"
        );
        lines.push(("scaling".to_owned(), rule, points.to_string()));
    }
    lines
}
