//! The list of problems, and each one's statement and upload form.

use axum::Extension;
use axum::extract::{Path, Request};
use axum::http::{HeaderMap, header};
use axum::response::{Redirect, Response};
use jiff::Timestamp;
use maud::{Markup, PreEscaped, html};

use super::{Page, csrf_field};
use crate::client::api::Problem;
use crate::config::Counts;
use crate::report::html::{Plain, figures};
use crate::support::secret;
use crate::web::access::{self, SignedIn};
use crate::web::refusal::WebResult;
use crate::web::upload::Upload;
use crate::web::view::UserView;

pub async fn list(Extension(user): Extension<SignedIn>) -> WebResult<Response> {
    user.with_view(|view| {
        let body = html! {
            div.cards { @for served in &view.site.problems {
                @let name = &served.name;
                section.card {
                    h2 { a href={ "/problems/" (name) } { (name) } }
                    p { (Plain(&served.about)) }
                    p.muted {
                        @if let Some(due) = view.own_deadline(name)?.due {
                            "Due " (view.site.config.course.local_time(due)) " · "
                        }
                        a href={ "/problems/" (name) "/leaderboard" } { "Leaderboard" }
                    }
                }
            } }
        };
        Ok(Page::new("/", "Problems", body).render_for(view))
    })
    .await
}

/// The links between one problem's pages. `current` is the label of this one.
pub fn tabs(problem: &str, current: &str) -> Markup {
    let pages = [
        ("Problem", format!("/problems/{problem}")),
        ("Leaderboard", format!("/problems/{problem}/leaderboard")),
        (
            "Your submissions",
            format!("/submissions?problem={problem}"),
        ),
    ];
    super::tabs(problem, current, pages)
}

pub async fn show(
    Extension(user): Extension<SignedIn>,
    Path(problem): Path<String>,
    headers: HeaderMap,
) -> WebResult<Response> {
    user.with_view(move |view| {
        let served = view.site.served(&problem)?;
        let (summary, name) = (view.summary(served)?, &served.name);
        let due = summary.deadline.map(|due| html! { span.date { (view.site.config.course.local_time(due)) } });
        let serve = &view.site.config.serve;
        let left = |left: u32, per_day: u32| html! { (left) " " small { "of " (per_day) " a day" } };
        let ranked = html! { @if summary.ranked_is_open { (left(summary.ranked_left, serve.ranked_per_day)) } @else { "closed" } };
        let scheme = if access::is_https(&headers) { "https" } else { "http" };
        let host = access::text(&headers, header::HOST).unwrap_or("SERVER");
        let body = html! {
            (tabs(name, "Problem"))
            (figures([("Deadline", due), ("Practice left", Some(left(summary.practice_left, serve.practice_per_day))), ("Ranked left", Some(ranked))]))
            (form(view, &summary)?)
            @if !served.starters.is_empty() {
                p.links { "Starter projects:" @for (toolchain, _) in &served.starters {
                    " " a href={ "/problems/" (name) "/starters/" (toolchain) } { (toolchain) }
                } }
            }
            pre { "podium submit " (name) " FILE --server " (scheme) "://" (host) " --token TOKEN --remember" }
            article { (PreEscaped(&served.statement)) }
        };
        Ok(Page::new("/", name, body).render_for(view))
    }).await
}

fn form(view: &UserView, summary: &Problem) -> WebResult<Markup> {
    let grading = view.site.config.grading(&summary.name);
    let counts = match grading.counts {
        Counts::Last => "last",
        Counts::First => "first",
        Counts::Best => "best",
    };
    let is_late = view
        .own_deadline(&summary.name)?
        .lateness_at(Timestamp::now())
        .days
        > 0;
    Ok(html! {
        form.card method="post" enctype="multipart/form-data" action={ "/problems/" (summary.name) "/submissions" } {
            (csrf_field(view.session))
            input type="hidden" name="key" value=(secret::generate()?);
            div.columns {
                div { label for="files" { "Source files, or a zip" } input #files type="file" name="file" multiple; }
                div.wide { label for="folder" { "Or a folder (zip it to keep its empty folders)" } input #folder type="file" name="file" webkitdirectory; }
                div {
                    label for="toolchain" { "Toolchain" }
                    select #toolchain name="toolchain" {
                        option value="" { "detect from the files" }
                        @for toolchain in &summary.toolchains { option { (toolchain) } }
                    }
                }
            }
            div.columns {
                div {
                    button #practice name="queue" value="practice" { "Practise" }
                    p.muted { "Public cases and full feedback. It does not count." }
                    label.choice { input type="checkbox" name="sanitize" value="true"; "Sanitizers" }
                    label.choice { input type="checkbox" name="profile" value="true"; "Profiler" }
                }
                div {
                    button #ranked name="queue" value="ranked" disabled[!summary.ranked_is_open] { "Submit for ranking" }
                    p.muted { "Hidden cases: verdict and time only. Your " (counts) " one counts." }
                    @if is_late && summary.ranked_is_open {
                        p.note { "The deadline has passed: each day costs " (grading.late.percent_per_day.0) "%." }
                    }
                }
            }
        }
    })
}

pub async fn submit(
    Extension(user): Extension<SignedIn>,
    Path(problem): Path<String>,
    request: Request,
) -> WebResult<Redirect> {
    let upload = Upload::receive(request, user.site.config.serve.upload_bytes()).await?;
    user.check_form(&upload.csrf_token)?;
    let id = user
        .with_view(move |view| view.accept(&problem, upload))
        .await?;
    Ok(Redirect::to(&format!("/submissions/{id}")))
}
