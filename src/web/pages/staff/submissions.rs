//! Everyone's submissions, and judging one again.

use axum::extract::{Path, Query};
use axum::response::{Redirect, Response};
use axum::{Extension, Form};
use maud::html;

use crate::web::access::SignedIn;
use crate::web::pages::{ReasonForm, listing};
use crate::web::refusal::WebResult;
use crate::web::submissions::Filter;

pub async fn list(
    Extension(user): Extension<SignedIn>,
    Query(filter): Query<Filter>,
) -> WebResult<Response> {
    user.with_view(move |view| {
        let records = view.all_submissions(&filter)?;
        let body = html! {
            form.card.columns.search role="search" {
                (super::search_field("student", &filter.student))
                div {
                    label for="problem" { "Problem" }
                    select #problem name="problem" {
                        option value="" { "any" }
                        @for served in &view.site.problems { option selected[served.name == filter.problem] { (served.name) } }
                    }
                }
                button { "Find" }
            }
            (listing::table(view, &records)?)
            (listing::older(&records, filter, |next| view.all_submissions(next))?)
        };
        Ok(super::page(view, "Submissions", "Staff", body).render_for(view))
    }).await
}

pub async fn rejudge(
    Extension(user): Extension<SignedIn>,
    Path(id): Path<i64>,
    Form(form): Form<ReasonForm>,
) -> WebResult<Redirect> {
    user.check_form(&form.seal)?;
    user.with_view(move |view| Ok(view.rejudge(&view.submission(id)?, &form.reason)?))
        .await?;
    Ok(Redirect::to(&format!("/submissions/{id}")))
}
