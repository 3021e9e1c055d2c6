//! One submission: its place in the queue, its progress, and then its feedback.

use axum::Extension;
use axum::extract::{Path, Query};
use axum::http::{HeaderMap, header};
use axum::response::Response;
use maud::{Markup, html};

use super::wording::{self, fragment_for_page, without_remedy};
use super::{Page, RefreshQuery, csrf_field, diff, grade, listing, problem, source, staff};
use crate::client::api::{Submission, repeat_folder};
use crate::course::JobState;
use crate::judge::{Entry, Report};
use crate::report::html::{Plain, feedback, figures, ranking};
use crate::support::text::shell_line;
use crate::support::units;
use crate::web::access::{self, SignedIn};
use crate::web::refusal::WebResult;

pub async fn show(
    Extension(user): Extension<SignedIn>,
    Path(id): Path<i64>,
    Query(refresh): Query<RefreshQuery>,
    headers: HeaderMap,
) -> WebResult<Response> {
    let scheme = if access::is_https(&headers) {
        "https"
    } else {
        "http"
    };
    let server = format!(
        "{scheme}://{}",
        access::text(&headers, header::HOST).unwrap_or_default()
    );
    user.with_view(move |view| {
        let (submission, mut record) = (view.submission(id)?, view.with_reports(id)?);
        view.add_grade(&submission, &mut record)?;
        let files = view.store.source(&submission).ok().filter(|_| submission.refusal.is_none());
        let is_done = record.state == JobState::Done;
        let body = html! {
            (problem::tabs(&record.problem, ""))
            p {
                strong { (Plain(&record.name)) }
                @if view.you.staff { " by " a href={ "/staff/students/" (submission.student) "?problem=" (record.problem) } { (Plain(&record.student)) } }
                @else if listing::shows_author(view, &record)? { " by " (Plain(&record.student)) }
                " · " (listing::circumstances(view, &record))
            }
            @if let Some(arguments) = &record.arguments { p { "Arguments: " code { (Plain(&shell_line(arguments))) } } }
            (headline(&record))
            (grade::warning(record.warning.as_deref()))
            @if let Some(seconds) = record.wait_s { p.muted { "The judge should start on it in about " (wording::duration(seconds)) "." } }
            @if record.state == JobState::Running {
                ol.stages { @for stage in &record.stages { li { (Plain(stage)) } } }
            }
            @for item in &record.left_out { p.note { "Not judged: " (Plain(item)) } }
            @if let Some(cause) = &record.failure { p.note { "No verdict: " (Plain(&wording::for_page(cause))) } }
            @else if let Some(why) = &record.stale { p.note { "This result is stale: " (Plain(why)) "." } }
            @if let Some(files) = &files { (source::excerpts(id, files, &source::diagnostics_of(&record, files))) }
            @if let Some(grade) = record.grade.as_ref().filter(|_| is_done) {
                @if grade.submission == Some(id) {
                    h2 { "Points" }
                    (grade::details(view, grade)?)
                } @else if let Some(counted) = grade.submission {
                    p #counts { "This submission does not count. The grade rests on " a href={ "/submissions/" (counted) } { "submission " (counted) } "." }
                }
            }
            @for report in &record.reports { (suite(report, view.you.staff)) }
            (at_home(&record, &server))
            @if let Some(files) = &files {
                h2 { "Files" }
                (source::file_list(&record, files))
                (diff::chooser(view, &submission)?)
            }
            @if view.you.staff && is_done {
                form.card.columns.search method="post" action={ "/staff/submissions/" (id) "/rejudge" } {
                    (csrf_field(view.session))
                    (staff::reason_field("reason", "Why (optional)", "", false))
                    button { "Re-judge this submission" }
                }
            }
        };
        let page = Page::new(
            "/submissions",
            format!("{}: submission {id}", record.problem),
            body,
        );
        Ok(page
            .live(!is_done, &refresh)
            .render_for(view))
    })
    .await
}

/// How to run a failed public case on one's own computer.
fn at_home(record: &Submission, server: &str) -> Markup {
    let id = record.id;
    html! {
        @if record.has_public_failure {
            h2 { "Run this case at home" }
            @if let Some(command) = &record.repeat {
                p {
                    a #kit href={ "/submissions/" (id) "/repeat" } { (repeat_folder(id)) ".zip" }
                    " has the problem's pack, your files and the input. Unpack it, and run this in its folder:"
                }
                pre #repeat { (Plain(&shell_line(command))) }
                p { "Or let podium download it, with your token in " code { "PODIUM_TOKEN" } ":" }
                pre #fetch-and-repeat { "podium submit --repeat " (id) " --server " (Plain(&shell_line([server]))) }
            }
            p { a href={ "/submissions/" (id) "/input" } { "Download only the failing input" } }
        }
    }
}

fn headline(record: &Submission) -> Markup {
    let mut entries = record
        .reports
        .iter()
        .take(1)
        .flat_map(|report| &report.entries);
    let time = entries
        .find(|entry| !entry.built_in && entry.part.is_none())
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
        (
            "Grade now",
            record
                .grade
                .as_ref()
                .filter(|_| record.state == JobState::Done)
                .map(grade::total),
        ),
    ])
}

fn suite(report: &Report, is_for_staff: bool) -> Markup {
    let for_reader = |entry: &Entry| {
        let mut entry = Entry {
            repeat: None,
            ..entry.clone()
        };
        if !entry.verdict.is_judged() && !is_for_staff && report.suite.is_some() {
            entry.message = entry
                .message
                .map(|message| without_remedy(&message).to_owned());
        }
        entry
    };
    html! {
        @for entry in report.entries.iter().filter(|entry| !entry.built_in) {
            @match &report.suite {
                Some(suite) => (feedback::suite_heading(suite, entry)),
                None => h2 { "Your own case" @if let Some(part) = &entry.part { ", part " (Plain(part)) } },
            }
            @if !report.cases.is_empty() { (feedback::setting(report)) }
            (fragment_for_page(feedback::details(report, &for_reader(entry))))
            @if entry.time_s.is_some() {
                h3 { "Beside the problem's own solutions" }
                (ranking::table(&report.entries, Some(&entry.name)))
            }
        }
    }
}
