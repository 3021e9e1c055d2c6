//! The list of problems, and each one's statement and upload form.

use axum::Extension;
use axum::extract::{Path, Request};
use axum::http::{HeaderMap, header};
use axum::response::{Redirect, Response};
use jiff::Timestamp;
use maud::{Markup, PreEscaped, html};

use super::{Page, seal};
use crate::client::api::Problem;
use crate::config::Counts;
use crate::report::html::{Plain, figures};
use crate::support::secret;
use crate::web::access::{self, Visit};
use crate::web::refusal::Outcome;
use crate::web::site::Desk;
use crate::web::upload::Upload;

pub async fn list(Extension(visit): Extension<Visit>) -> Outcome<Response> {
    visit
        .at_desk(|desk| {
            let body = html! {
                div.cards { @for offer in &desk.site.offers {
                    @let name = &offer.name;
                    section.card {
                        h2 { a href={ "/problems/" (name) } { (name) } }
                        p { (Plain(&offer.about)) }
                        p.muted {
                            @if let Some(due) = desk.dates(name, desk.you.student.id)?.deadline {
                                "Due " (desk.site.config.course.local_time(due)) " · "
                            }
                            a href={ "/problems/" (name) "/leaderboard" } { "Leaderboard" }
                        }
                    }
                } }
            };
            Ok(Page::new("/", "Problems", body).on(desk))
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
    Extension(visit): Extension<Visit>,
    Path(problem): Path<String>,
    headers: HeaderMap,
) -> Outcome<Response> {
    visit.at_desk(move |desk| {
        let offer = desk.site.offer(&problem)?;
        let (terms, name) = (desk.terms(offer)?, &offer.name);
        let due = terms.deadline.map(|due| html! { span.date { (desk.site.config.course.local_time(due)) } });
        let serve = &desk.site.config.serve;
        let left = |left: u32, per_day: u32| html! { (left) " " small { "of " (per_day) " a day" } };
        let ranked = html! { @if terms.ranked_is_open { (left(terms.ranked_left, serve.ranked_per_day)) } @else { "closed" } };
        let scheme = if access::is_https(&headers) { "https" } else { "http" };
        let host = access::text(&headers, header::HOST).unwrap_or("SERVER");
        let body = html! {
            (tabs(name, "Problem"))
            (figures([("Deadline", due), ("Practice left", Some(left(terms.practice_left, serve.practice_per_day))), ("Ranked left", Some(ranked))]))
            (form(desk, &terms)?)
            @if !offer.starters.is_empty() {
                p.links { "Starter projects:" @for (toolchain, _) in &offer.starters {
                    " " a href={ "/problems/" (name) "/starters/" (toolchain) } { (toolchain) }
                } }
            }
            pre { "podium submit " (name) " FILE --server " (scheme) "://" (host) " --token TOKEN --remember" }
            article { (PreEscaped(&offer.statement)) }
        };
        Ok(Page::new("/", name, body).on(desk))
    }).await
}

fn form(desk: &Desk, terms: &Problem) -> Outcome<Markup> {
    let grading = desk.site.config.grading(&terms.name);
    let counts = match grading.counts {
        Counts::Last => "last",
        Counts::First => "first",
        Counts::Best => "best",
    };
    let is_late = desk
        .dates(&terms.name, desk.you.student.id)?
        .is_late(Timestamp::now());
    Ok(html! {
        form.card method="post" enctype="multipart/form-data" action={ "/problems/" (terms.name) "/submissions" } {
            (seal(desk.session))
            input type="hidden" name="key" value=(secret::generate()?);
            div.columns {
                div { label for="files" { "Source files, or a zip" } input #files type="file" name="file" multiple; }
                div.wide { label for="folder" { "Or a folder" } input #folder type="file" name="file" webkitdirectory; }
                div {
                    label for="toolchain" { "Toolchain" }
                    select #toolchain name="toolchain" {
                        option value="" { "as the files suggest" }
                        @for toolchain in &terms.toolchains { option { (toolchain) } }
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
                    button #ranked name="queue" value="ranked" disabled[!terms.ranked_is_open] { "Submit for ranking" }
                    p.muted { "Hidden cases: verdict and time only. Your " (counts) " one counts." }
                    @if is_late && terms.ranked_is_open {
                        p.note { "The deadline has passed: each day costs " (grading.late.percent_per_day.0) "%." }
                    }
                }
            }
        }
    })
}

pub async fn submit(
    Extension(visit): Extension<Visit>,
    Path(problem): Path<String>,
    request: Request,
) -> Outcome<Redirect> {
    let upload = Upload::receive(request, visit.site.config.serve.upload_bytes()).await?;
    visit.check_form(&upload.seal)?;
    let id = visit
        .at_desk(move |desk| desk.accept(&problem, &upload))
        .await?;
    Ok(Redirect::to(&format!("/submissions/{id}")))
}
