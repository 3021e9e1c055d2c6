//! The list of problems, and each one's page: the student's grade, the upload form and the statement.

use axum::Extension;
use axum::extract::{Path, Request};
use axum::response::{IntoResponse, Redirect, Response};
use jiff::Timestamp;
use maud::{Markup, PreEscaped, html};

use super::{Page, grade, upload_form, wording};
use crate::client::api::Problem;
use crate::report::html::{Plain, figures};
use crate::support::error::Result;
use crate::web::access::SignedIn;
use crate::web::refusal::{Refusal, WebResult};
use crate::web::served_problem::ServedProblem;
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
                    @if let Some(grade) = view.own_grade(name)?.filter(|grade| grade.submission.is_some() || grade.points.is_some()) {
                        p { "Your points: " strong { (grade.total()) } }
                    }
                    p.muted {
                        @if let Some(due) = view.own_deadline(name)?.due { "Due " (view.local_time(due)) " · " }
                        a href={ "/problems/" (name) "/leaderboard" } { "Leaderboard" }
                    }
                }
            } }
        };
        Ok(Page::new("/", "Problems", body).render_for(view))
    }).await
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
) -> WebResult<Response> {
    user.with_view(move |view| page(view, &problem, None)).await
}

/// `refusal` is that of an upload which has just failed.
fn page(view: &UserView, problem: &str, refusal: Option<Refusal>) -> WebResult<Response> {
    let served = view.site.served(problem)?;
    let (summary, name) = (view.summary(served)?, &served.name);
    let deadline = view.own_deadline(name)?;
    let counted = summary.grade.as_ref().and_then(|grade| grade.submission);
    let counted = counted
        .map(|id| view.store.submission(id))
        .transpose()?
        .flatten();
    let warning = counted.map(|counted| view.grade_warning(&counted, view.is_judged(counted.id)?));
    let body = html! {
        (tabs(name, "Problem"))
        (super::not_stored(view, refusal.as_ref()))
        (tiles(view, &summary))
        (team(view, name)?)
        (grade::warning(warning.transpose()?.flatten().as_deref()))
        (upload_form::form(view, served, &summary, &deadline)?)
        (downloads(view, served))
        @if let Some(grade) = summary.grade.as_ref().filter(|grade| grade.submission.is_some() || grade.points.is_some()) {
            h2 { "Your points" }
            (grade::details(view, grade)?)
        }
        h2 { "How it is graded" }
        (grade::rules(view, served, &deadline))
        article { (PreEscaped(&served.statement)) }
    };
    Ok(Page::new("/", name, body).answer(view, refusal))
}

fn tiles(view: &UserView, summary: &Problem) -> Markup {
    let serve = &view.site.config.serve;
    let due = summary.deadline.map(|due| {
        let left = due.duration_since(Timestamp::now());
        html! {
            span.date { (view.local_time(due)) }
            small { @if left.is_positive() { (wording::time_left(left)) " left" } @else { "has passed" } }
        }
    });
    let left = |left: u32, per_day: u32| html! { (left) " " small { "of " (per_day) " a day" } };
    let ranked = html! { @if summary.ranked_is_open { (left(summary.ranked_left, serve.ranked_per_day)) } @else { "closed" } };
    figures([
        ("Your points", summary.grade.as_ref().map(grade::total)),
        ("Deadline", due),
        (
            "Practice left",
            Some(left(summary.practice_left, serve.practice_per_day)),
        ),
        ("Ranked left", Some(ranked)),
    ])
}

fn team(view: &UserView, problem: &str) -> Result<Markup> {
    let class = view.class(problem)?;
    let group = class.group(view.you.student.id);
    Ok(html! {
        @if let Some((group, team)) = group.and_then(|group| Some((group, group.team.as_ref()?))) {
            @let names = Vec::from_iter(group.members.iter().map(|member| member.identity.name.as_str()));
            p #team {
                "Team " strong { (Plain(team)) } ": " (Plain(&names.join(", "))) ". "
                span.muted { "You share your submissions, your daily limits and your grade." }
            }
        }
    })
}

fn downloads(view: &UserView, served: &ServedProblem) -> Markup {
    html! {
        @if view.site.config.serve.packs {
            p.links { "To judge on your own computer: " a href={ "/problems/" (served.name) "/pack" } { "the problem's pack" } }
        }
        @if view.site.config.problems[&served.name].ladder == Some(true) {
            p.links { "Solutions that each add one idea: " a href={ "/problems/" (served.name) "/ladder" } { "the ladder" } }
        }
        @if !served.starters.is_empty() {
            p.links { "Starter projects:" @for (toolchain, _) in &served.starters {
                " " a href={ "/problems/" (served.name) "/starters/" (toolchain) } { (toolchain) }
            } }
        }
    }
}

pub async fn submit(
    Extension(user): Extension<SignedIn>,
    Path(problem): Path<String>,
    request: Request,
) -> WebResult<Response> {
    let upload = Upload::receive(request, &user.site.config).await;
    let upload = upload.and_then(|upload| user.check_form(&upload.csrf_token).map(|()| upload));
    user.with_view(
        move |view| match upload.and_then(|upload| view.accept(&problem, upload)) {
            Ok(id) => Ok(Redirect::to(&format!("/submissions/{id}")).into_response()),
            Err(refusal) => page(view, &problem, Some(refusal)),
        },
    )
    .await
}
