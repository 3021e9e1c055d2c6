//! The gradebook of one problem, and the buttons that judge the whole class.

use std::time::Duration;

use axum::extract::{Path, Query};
use axum::response::{IntoResponse, Redirect, Response};
use axum::{Extension, Form};
use jiff::Timestamp;
use maud::{Markup, html};

use super::grade_table::{self, Selection};
use super::{class_summary, reason_field};
use crate::web::access::SignedIn;
use crate::web::decisions::Reason;
use crate::web::pages::{ReasonForm, csrf_field, not_stored};
use crate::web::refusal::{Refusal, WebResult};
use crate::web::view::UserView;

/// Staff wait this long for a new gradebook before they get the old one.
const PATIENCE: Duration = Duration::from_millis(150);

pub async fn show(
    Extension(user): Extension<SignedIn>,
    Query(selection): Query<Selection>,
) -> WebResult<Response> {
    user.with_view(move |view| page(view, selection, None))
        .await
}

fn page(
    view: &UserView,
    mut selection: Selection,
    refusal: Option<Refusal>,
) -> WebResult<Response> {
    let name = &super::chosen_problem(view, &selection.problem)?.name;
    selection.problem = name.clone();
    let standings = view.site.standings(view.store, name, PATIENCE)?;
    let book = &standings.value.book;
    let body = html! {
        (super::problem_links(view, "/staff/grades", name))
        (not_stored(view, refusal.as_ref()))
        @if standings.is_outdated || standings.is_renewing {
            p #outdated .note { "This page may lack the newest changes, so load it again in a moment. The download is always up to date." }
        }
        @for warning in &book.warnings { p.note { (super::message(view, warning)) } }
        (class_summary::tiles(book, &selection))
        p.links {
            a #download href={ "/staff/problems/" (name) "/grades.csv" } { "Download the gradebook" } " "
            a href={ "/staff/problems/" (name) "/similar" } { "Look for similar code" }
        }
        (judging_form(view, name))
        div.columns { (class_summary::spread(book)) (class_summary::failures(view, book)?) }
        (grade_table::table(view, book, &selection))
    };
    Ok(super::page(view, "Grades", &format!("Grades for {name}"), body).answer(view, refusal))
}

fn judging_form(view: &UserView, problem: &str) -> Markup {
    let config = &view.site.config;
    let due = config
        .grading(problem)
        .deadline
        .map(|due| config.course.instant(due));
    let coming = due.filter(|&due| due > Timestamp::now());
    html! {
        details {
            summary { "Final grading and re-judging" }
            form.card method="post" action={ "/staff/problems/" (problem) "/final" } {
                (csrf_field(view.session))
                p {
                    "The final grading runs each submission that may count on new hidden cases, unless it has a current result on them. "
                    "Re-judging runs them all again, each on the cases that it has had."
                }
                @if let Some(due) = coming {
                    p.note { "The deadline, " (view.local_time(due)) ", has not come yet. Whatever is uploaded after a final grading needs another one." }
                }
                (reason_field("reason", "Why", "", true))
                p.buttons {
                    button #final { "Start the final grading" }
                    button #rejudge .plain formaction={ "/staff/problems/" (problem) "/rejudge" } { "Re-judge the class" }
                }
            }
        }
    }
}

pub async fn grade_finally(
    Extension(user): Extension<SignedIn>,
    Path(problem): Path<String>,
    Form(form): Form<ReasonForm>,
) -> WebResult<Response> {
    user.check_form(&form.seal)?;
    user.with_view(move |view| {
        let name = &view.site.served(&problem)?.name;
        match Reason::new(&form.reason).and_then(|reason| view.start_final_grading(name, reason)) {
            Ok(()) => Ok(Redirect::to("/staff").into_response()),
            Err(refusal) => page(view, Selection::of_problem(name), Some(refusal)),
        }
    })
    .await
}

pub async fn rejudge(
    Extension(user): Extension<SignedIn>,
    Path(problem): Path<String>,
    Form(form): Form<ReasonForm>,
) -> WebResult<Redirect> {
    user.check_form(&form.seal)?;
    user.with_view(move |view| {
        view.rejudge_class(&view.site.served(&problem)?.name, &form.reason)?;
        Ok(Redirect::to("/staff"))
    })
    .await
}
