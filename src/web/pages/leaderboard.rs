//! A problem's leaderboards, one for each toolchain.

use axum::Extension;
use axum::extract::{Path, Query};
use axum::response::Response;
use maud::html;

use super::{Motion, Page, problem};
use crate::report::html::class;
use crate::web::access::Visit;
use crate::web::boards;
use crate::web::refusal::Outcome;

pub async fn show(
    Extension(visit): Extension<Visit>,
    Path(problem): Path<String>,
    Query(motion): Query<Motion>,
) -> Outcome<Response> {
    visit.at_desk(move |desk| {
        let name = &desk.site.offer(&problem)?.name;
        let standings = boards::standings(desk.site, desk.store, name)?;
        let you = standings.pseudonym(desk.you.student.id);
        let body = html! {
            (problem::tabs(name, "Leaderboard"))
            @if !desk.you.staff {
                p { "You are " strong #pseudonym { (you.unwrap_or(&desk.you.student.pseudonym)) } " here." }
            }
            (class::leaderboards(&standings.book, you))
        };
        Ok(Page::new("/", name, body).live(standings.is_stale, &motion).on(desk))
    }).await
}
