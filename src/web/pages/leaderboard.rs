//! A problem's leaderboards, one for each toolchain.

use axum::Extension;
use axum::extract::{Path, Query};
use axum::response::Response;
use maud::html;

use super::{Page, RefreshQuery, problem};
use crate::report::html::class;
use crate::web::access::SignedIn;
use crate::web::refusal::WebResult;

pub async fn show(
    Extension(user): Extension<SignedIn>,
    Path(problem): Path<String>,
    Query(refresh): Query<RefreshQuery>,
) -> WebResult<Response> {
    user.with_view(move |view| {
        let name = &view.site.served(&problem)?.name;
        let standings = view.site.standings(view.store, name)?;
        let you = standings.pseudonym(view.you.student.id);
        let body = html! {
            (problem::tabs(name, "Leaderboard"))
            @if !view.you.staff {
                p { "You are " strong #pseudonym { (you.unwrap_or(&view.you.student.pseudonym)) } " here." }
            }
            (class::leaderboards(&standings.book, you))
        };
        Ok(Page::new("/", name, body).live(standings.is_renewing, &refresh).render_for(view))
    }).await
}
