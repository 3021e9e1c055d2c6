//! The class at a glance: who needs attention, the spread of points, and what fails most.

use std::collections::HashSet;
use std::time::Duration;

use maud::{Markup, html};

use super::grade_table::{Kind, Selection};
use crate::course::Gradebook;
use crate::report::html::{Plain, figures};
use crate::support::error::Result;
use crate::web::view::UserView;

const BINS: usize = 10;
const MAX_FAILURES: usize = 6;
const PATIENCE: Duration = Duration::from_millis(20);

pub fn tiles(book: &Gradebook, selection: &Selection) -> Markup {
    let kinds = [
        ("Students", Kind::Everyone),
        ("Not submitted", Kind::NotSubmitted),
        ("Not graded", Kind::NotGraded),
        ("Stale", Kind::Stale),
        ("Flagged", Kind::Flagged),
    ];
    figures(kinds.map(|(label, kind)| {
        let count = book.rows.iter().filter(|row| kind.has(row)).count();
        let link = html! { a href=(selection.address_of(kind)) aria-label={ (label) ": " (count) } { (count) } };
        (label, Some(link))
    }))
}

/// A histogram of the points.
pub fn spread(book: &Gradebook) -> Markup {
    let mut points = Vec::from_iter(book.rows.iter().filter_map(|row| row.score.points));
    points.sort_by(f64::total_cmp);
    let most = book
        .rows
        .iter()
        .map(|row| row.score.out_of)
        .fold(1e-9, f64::max);
    let mut bins = [0_usize; BINS];
    for earned in &points {
        bins[((earned * BINS as f64 / most) as usize).min(BINS - 1)] += 1;
    }
    let tallest = bins.into_iter().max().unwrap_or(0).max(1);
    let edge = |bin: usize| (100.0 * most * bin as f64 / BINS as f64).round() / 100.0;
    let middle = |side: usize| points[(points.len() - side) / 2];
    html! {
        @if !points.is_empty() { div {
            h2 { "Points " small { "median " ((50.0 * (middle(0) + middle(1))).round() / 100.0) } }
            ol #spread .histogram { @for (bin, &count) in bins.iter().enumerate() {
                li title={ (count) " with " (edge(bin)) " to " (edge(bin + 1)) " points" } {
                    span { @if count > 0 { (count) } }
                    div style=(format!("height:{:.0}%", 85.0 * count as f64 / tallest as f64)) {}
                }
            } }
            p.axis.muted { span { "0" } span { (edge(BINS / 2)) } span { (edge(BINS)) } }
        } }
    }
}

pub fn failures(view: &UserView, book: &Gradebook) -> Result<Markup> {
    let (site, problem) = (view.site.clone(), book.problem.clone());
    let load = move || site.with_store(|store| store.common_failures(&problem))?;
    let failures = view
        .site
        .failures
        .get(&book.problem, view.store.revision()?, PATIENCE, load)?
        .value;
    let cases = &view.site.config.problem(&book.problem)?.1.cases;
    let still_failing = |submissions: &[i64]| {
        let failed = HashSet::<&i64>::from_iter(submissions);
        let counted = book.rows.iter().filter_map(|row| row.submission.as_ref());
        let counted = HashSet::from_iter(counted.map(|counted| &counted.id));
        failed.intersection(&counted).count()
    };
    Ok(html! {
        @if !failures.is_empty() { div {
            h2 { "What fails most" }
            table #failures {
                thead { tr { th { "Case" } th.number { "Ever" } th.number { "Still" } } }
                tbody { @for failure in failures.iter().take(MAX_FAILURES) { tr {
                    td.name { @match &failure.case {
                        Some(name) => { (Plain(name)) div.muted { (Plain(cases.get(name).map_or("", |case| &case.about))) } },
                        None => "does not compile",
                    } }
                    td.number { (failure.students) }
                    td.number { (still_failing(&failure.submissions)) }
                } } }
            }
            p.muted { "How many students have ever failed it, and how many of the submissions that count still do." }
        } }
    })
}
