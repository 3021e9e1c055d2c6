//! For staff: the queue, everyone's submissions, judging again, and gradebooks.

use axum::extract::{Path, Query};
use axum::response::{Redirect, Response};
use axum::{Extension, Form};
use maud::{Markup, html};

use super::{BareForm, Page, RefreshQuery, csrf_field, listing};
use crate::course::queue::all_that_may_count;
use crate::report::html::{Plain, figures};
use crate::web::access::SignedIn;
use crate::web::refusal::WebResult;
use crate::web::submissions::Filter;
use crate::web::view::UserView;

fn tabs(view: &UserView, current: &str) -> Markup {
    let pages = [
        ("Queue", "/staff".to_owned()),
        ("All submissions", "/staff/submissions".to_owned()),
        ("Grades", "/staff/grades".to_owned()),
    ];
    html! {
        (super::tabs("Staff", current, pages))
        @if let Some(fault) = view.site.settings_fault() {
            p.note.rejected role="alert" { "The server keeps the last settings that worked, because of this fault: " (Plain(&fault)) }
        }
    }
}

pub async fn queue(
    Extension(user): Extension<SignedIn>,
    Query(refresh): Query<RefreshQuery>,
) -> WebResult<Response> {
    user.with_view(move |view| {
        let (records, waiting) = view.queue()?;
        let running = records.iter().filter(|record| record.position.is_none()).count();
        let body = html! {
            (tabs(view, "Queue"))
            (figures([("Running", running), ("Waiting", waiting)].map(|(label, count)| (label, Some(html! { (count) })))))
            (listing::table(view, &records))
        };
        Ok(Page::new("/staff", "Staff", body).live(!records.is_empty(), &refresh).render_for(view))
    }).await
}

pub async fn submissions(
    Extension(user): Extension<SignedIn>,
    Query(filter): Query<Filter>,
) -> WebResult<Response> {
    user.with_view(move |view| {
        let records = view.all_submissions(&filter)?;
        let body = html! {
            (tabs(view, "All submissions"))
            form.card.columns.search role="search" {
                div {
                    label for="student" { "Name, email or pseudonym" }
                    input #student type="search" name="student" value=(filter.student);
                }
                div {
                    label for="problem" { "Problem" }
                    select #problem name="problem" {
                        option value="" { "any" }
                        @for served in &view.site.problems { option selected[served.name == filter.problem] { (served.name) } }
                    }
                }
                button { "Find" }
            }
            (listing::table(view, &records))
            (listing::older(&records, filter, |next| view.all_submissions(next))?)
        };
        Ok(Page::new("/staff", "Staff", body).render_for(view))
    }).await
}

pub async fn grades(Extension(user): Extension<SignedIn>) -> WebResult<Response> {
    user.with_view(|view| {
        let body = html! {
            (tabs(view, "Grades"))
            p {
                "These points rest on the leaderboard's runs until you run " code { "podium grade PROBLEM" }
                ". That command takes each student's graded submission, and times it on new hidden cases."
            }
            div.cards { @for served in &view.site.problems {
                @let name = &served.name;
                form.card method="post" action={ "/staff/problems/" (name) "/rejudge" } {
                    h2 { (name) }
                    p { a href={ "/staff/problems/" (name) "/grades.csv" } { "Download the gradebook" } }
                    @for warning in &view.site.standings(view.store, name)?.book.warnings { p.note { (Plain(warning)) } }
                    (csrf_field(view.session))
                    button { "Re-judge the class" }
                }
            } }
        };
        Ok(Page::new("/staff", "Staff", body).render_for(view))
    }).await
}

pub async fn rejudge(
    Extension(user): Extension<SignedIn>,
    Path(id): Path<i64>,
    Form(form): Form<BareForm>,
) -> WebResult<Redirect> {
    user.check_form(&form.csrf_token)?;
    user.with_view(move |view| Ok(view.rejudge(&[view.submission(id)?])?))
        .await?;
    Ok(Redirect::to(&format!("/submissions/{id}")))
}

/// Every submission that may count.
pub async fn rejudge_class(
    Extension(user): Extension<SignedIn>,
    Path(problem): Path<String>,
    Form(form): Form<BareForm>,
) -> WebResult<Redirect> {
    user.check_form(&form.csrf_token)?;
    user.with_view(move |view| {
        let name = &view.site.served(&problem)?.name;
        view.rejudge(&all_that_may_count(view.store, &view.site.config, name)?)?;
        Ok(Redirect::to("/staff"))
    })
    .await
}
