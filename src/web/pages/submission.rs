//! One submission: its place in the queue, its progress, and then its feedback.

use axum::Extension;
use axum::extract::{Path, Query};
use axum::response::Response;
use maud::{Markup, html};

use super::{Page, RefreshQuery, csrf_field, listing, problem};
use crate::client::api::Submission;
use crate::course::JobState;
use crate::judge::Report;
use crate::report::html::{Plain, feedback, figures, ranking};
use crate::support::units;
use crate::web::access::SignedIn;
use crate::web::refusal::WebResult;

pub async fn show(
    Extension(user): Extension<SignedIn>,
    Path(id): Path<i64>,
    Query(refresh): Query<RefreshQuery>,
) -> WebResult<Response> {
    user.with_view(move |view| {
        let record = view.with_reports(id)?;
        let body = html! {
            (problem::tabs(&record.problem, ""))
            p {
                a href={ "/submissions/" (id) "/source" } { (Plain(&record.name)) }
                @if view.you.staff { " by " (Plain(&record.student)) }
                " · " (listing::circumstances(view, &record))
            }
            (headline(&record))
            @if record.state == JobState::Running {
                ol.stages { @for stage in &record.stages { li { (Plain(stage)) } } }
            }
            @for item in &record.left_out { p.note { "Not judged: " (Plain(item)) } }
            @if let Some(cause) = &record.failure { p.note { "No verdict: " (Plain(cause)) } }
            @else if let Some(why) = &record.stale { p.note { "This result is stale: " (Plain(why)) "." } }
            @for report in &record.reports { (suite(report)) }
            @if view.you.staff && record.state == JobState::Done {
                form method="post" action={ "/staff/submissions/" (id) "/rejudge" } {
                    (csrf_field(view.session)) p { button { "Re-judge this submission" } }
                }
            }
        };
        let page = Page::new(
            "/submissions",
            format!("{}: submission {id}", record.problem),
            body,
        );
        Ok(page
            .live(record.state != JobState::Done, &refresh)
            .render_for(view))
    })
    .await
}

fn headline(record: &Submission) -> Markup {
    let mut entries = record
        .reports
        .iter()
        .take(1)
        .flat_map(|report| &report.entries);
    let time = entries
        .find(|entry| !entry.built_in)
        .and_then(|entry| entry.time_s);
    let label = if record.state == JobState::Done {
        "Verdict"
    } else {
        "State"
    };
    figures([
        (
            label,
            Some(html! { span #status { (listing::status(record)) } }),
        ),
        (
            "Speedup",
            record
                .speedup
                .map(|speedup| html! { (units::factor(speedup)) }),
        ),
        ("Time", time.map(|time| html! { (units::time(time)) })),
    ])
}

fn suite(report: &Report) -> Markup {
    html! {
        @for entry in report.entries.iter().filter(|entry| !entry.built_in) {
            h2 { "Suite " (Plain(report.suite.as_deref().unwrap_or_default())) }
            (feedback::setting(report))
            (feedback::details(report, entry))
            @if entry.time_s.is_some() {
                h3 { "Beside the problem's own solutions" }
                (ranking::table(&report.entries, Some(&entry.name)))
            }
        }
    }
}
