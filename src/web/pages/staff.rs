//! For staff: the queue, everyone's submissions, judging again, and gradebooks.

use axum::extract::{Path, Query};
use axum::response::{Redirect, Response};
use axum::{Extension, Form};
use maud::{Markup, html};

use super::{Motion, Page, Sealed, listing, seal};
use crate::course::{Detail, Gradebook, View};
use crate::report::html::{Plain, figures};
use crate::web::access::Visit;
use crate::web::boards;
use crate::web::records::Filter;
use crate::web::refusal::Outcome;

fn tabs(current: &str) -> Markup {
    super::tabs(
        "Staff",
        current,
        [
            ("Queue", "/staff".to_owned()),
            ("All submissions", "/staff/submissions".to_owned()),
            ("Grades", "/staff/grades".to_owned()),
        ],
    )
}

pub async fn queue(
    Extension(visit): Extension<Visit>,
    Query(motion): Query<Motion>,
) -> Outcome<Response> {
    visit.at_desk(move |desk| {
        let (records, waiting) = desk.queue()?;
        let running = records.iter().filter(|record| record.position.is_none()).count();
        let body = html! {
            (tabs("Queue"))
            (figures([("Running", running), ("Waiting", waiting)].map(|(label, count)| (label, Some(html! { (count) })))))
            (listing::table(desk, &records))
        };
        Ok(Page::new("/staff", "Staff", body).live(!records.is_empty(), &motion).on(desk))
    }).await
}

pub async fn submissions(
    Extension(visit): Extension<Visit>,
    Query(filter): Query<Filter>,
) -> Outcome<Response> {
    visit.at_desk(move |desk| {
        let records = desk.all_records(&filter)?;
        let body = html! {
            (tabs("All submissions"))
            form.card.columns.search role="search" {
                div {
                    label for="student" { "Name, email or pseudonym" }
                    input #student type="search" name="student" value=(filter.student);
                }
                div {
                    label for="problem" { "Problem" }
                    select #problem name="problem" {
                        option value="" { "any" }
                        @for offer in &desk.site.offers { option selected[offer.name == filter.problem] { (offer.name) } }
                    }
                }
                button { "Find" }
            }
            (listing::table(desk, &records))
            (listing::older(&records, &filter))
        };
        Ok(Page::new("/staff", "Staff", body).on(desk))
    }).await
}

pub async fn grades(Extension(visit): Extension<Visit>) -> Outcome<Response> {
    visit.at_desk(|desk| {
        let body = html! {
            (tabs("Grades"))
            p {
                "Until you run " code { "podium grade PROBLEM" }
                ", which times each counted submission on fresh cases, points rest on the leaderboard's runs."
            }
            div.cards { @for offer in &desk.site.offers {
                @let name = &offer.name;
                form.card method="post" action={ "/staff/problems/" (name) "/rejudge" } {
                    h2 { (name) }
                    p { a href={ "/staff/problems/" (name) "/grades.csv" } { "Download the gradebook" } }
                    @for warning in &boards::standings(desk.site, desk.store, name)?.book.warnings { p.note { (Plain(warning)) } }
                    (seal(desk.session))
                    button { "Judge what counts again" }
                }
            } }
        };
        Ok(Page::new("/staff", "Staff", body).on(desk))
    }).await
}

pub async fn rejudge(
    Extension(visit): Extension<Visit>,
    Path(id): Path<i64>,
    Form(form): Form<Sealed>,
) -> Outcome<Redirect> {
    visit.check_form(&form.seal)?;
    visit
        .at_desk(move |desk| Ok(desk.rejudge(&[desk.submission(id)?.id])?))
        .await?;
    Ok(Redirect::to(&format!("/submissions/{id}")))
}

/// The submission that counts for each student with each toolchain.
pub async fn rejudge_class(
    Extension(visit): Extension<Visit>,
    Path(problem): Path<String>,
    Form(form): Form<Sealed>,
) -> Outcome<Redirect> {
    visit.check_form(&form.seal)?;
    visit
        .at_desk(move |desk| {
            let (offer, mut ids) = (desk.site.offer(&problem)?, Vec::new());
            for toolchain in &offer.toolchains {
                let view = View {
                    toolchain: Some(toolchain),
                    detail: Detail::Brief,
                };
                let book = Gradebook::load(desk.store, &desk.site.config, &offer.name, view)?;
                ids.extend(
                    book.rows
                        .iter()
                        .flat_map(|row| &row.submission)
                        .map(|counted| counted.id),
                );
            }
            desk.rejudge(&ids)?;
            Ok(Redirect::to("/staff"))
        })
        .await
}
