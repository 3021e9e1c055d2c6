//! Submissions as a table.

use maud::{Markup, html};

use super::encoded;
use crate::client::api::Submission;
use crate::report::html::{Plain, verdict};
use crate::support::error;
use crate::support::units;
use crate::web::submissions::{Filter, PAGE};
use crate::web::view::UserView;

pub fn status(record: &Submission) -> Markup {
    match (record.verdict, record.position) {
        (Some(found), _) => {
            html! { (verdict(found)) @if record.stale.is_some() { " " small { "(stale)" } } }
        }
        (None, Some(place)) => html! { "number " (place) " in the queue" },
        (None, None) => html! { (record.state) },
    }
}

/// Queue, toolchain and time.
pub fn circumstances(view: &UserView, record: &Submission) -> Markup {
    html! {
        (record.queue)
        @if record.arguments.is_some() { " on an own case" }
        @if let Some(toolchain) = &record.toolchain { " · " (Plain(toolchain)) }
        @if let Some(at) = record.submitted_at { " · " (view.local_time(at)) }
        @if record.late { " · " span.bad { "late" } }
    }
}

/// Staff and teams are told who sent each one.
pub fn shows_author(view: &UserView, record: &Submission) -> error::Result<bool> {
    Ok(view.you.staff || view.own_team(&record.problem)?.len() > 1)
}

pub fn table(view: &UserView, records: &[Submission]) -> error::Result<Markup> {
    let mut counted = Vec::new();
    for served in &view.site.problems {
        if records.iter().any(|record| record.problem == served.name) {
            counted.extend(
                view.own_grade(&served.name)?
                    .and_then(|grade| grade.submission),
            );
        }
    }
    Ok(html! {
        @if records.is_empty() { p { "There is nothing here." } } @else {
            table {
                thead { tr { th.number.wide { "No." } th { "Submission" } th { "Verdict" } th.number { "Speedup" } } }
                tbody { @for record in records { tr {
                    td.number.wide { (record.id) }
                    td.name {
                        a href={ "/submissions/" (record.id) } { (Plain(&record.problem)) ": " (Plain(&record.name)) }
                        @if shows_author(view, record)? { " by " (Plain(&record.student)) }
                        @if counted.contains(&record.id) { " " span.badge { "counts" } }
                        br; small { (circumstances(view, record)) }
                    }
                    @if record.parts.is_empty() {
                        td { (status(record)) }
                        td.number { (record.speedup.map(units::factor).unwrap_or_default()) }
                    } @else {
                        td {
                            @for own in &record.parts { div { (own.part) ": " (verdict(own.verdict)) } }
                            @if record.stale.is_some() { small { "(stale)" } }
                        }
                        td.number { @for own in &record.parts { div { (own.speedup.map_or("–".to_owned(), units::factor)) } } }
                    }
                } } }
            }
        }
    })
}

/// A link to the next page, if `list` has anything to show there.
pub fn older<E>(
    records: &[Submission],
    filter: Filter,
    list: impl FnOnce(&Filter) -> Result<Vec<Submission>, E>,
) -> Result<Markup, E> {
    let Some(last) = records.get(PAGE - 1) else {
        return Ok(html! {});
    };
    let next = Filter {
        before: Some(last.id),
        ..filter
    };
    let [problem, student] = [&next.problem, &next.student].map(|text| encoded(text));
    Ok(html! {
        @if !list(&next)?.is_empty() {
            p { a href=(format!("?problem={problem}&student={student}&before={}", last.id)) { "Older submissions" } }
        }
    })
}
