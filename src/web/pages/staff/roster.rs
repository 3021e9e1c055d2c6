//! Everyone in the course, and adding someone.

use std::collections::HashMap;

use axum::extract::Query;
use axum::response::Response;
use axum::{Extension, Form};
use maud::{Markup, html};
use serde::Deserialize;

use crate::course::{Identity, Labels, Student, without_accents};
use crate::report::html::Plain;
use crate::web::access::SignedIn;
use crate::web::decisions::Reason;
use crate::web::pages::{csrf_field, not_stored};
use crate::web::refusal::{Refusal, WebResult};
use crate::web::view::UserView;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct RosterForm {
    search: String,
    seal: String,
    name: String,
    email: String,
    staff: bool,
    reason: String,
}

pub async fn list(
    Extension(user): Extension<SignedIn>,
    Query(form): Query<RosterForm>,
) -> WebResult<Response> {
    // A link must not be able to fill in the form.
    let form = RosterForm {
        search: form.search,
        ..RosterForm::default()
    };
    user.with_view(move |view| page(view, &form, None)).await
}

fn page(view: &UserView, form: &RosterForm, refusal: Option<Refusal>) -> WebResult<Response> {
    let (labels, mut found) = (
        Labels::among(&view.store.students()?),
        view.search(&form.search)?,
    );
    found.sort_by_cached_key(|student| without_accents(&student.identity.name));
    let accounts = view.store.accounts()?.into_iter();
    let is_staff: HashMap<i64, bool> = accounts
        .map(|account| (account.student.id, account.staff))
        .collect();
    let body = html! {
        (not_stored(view, refusal.as_ref()))
        form.card.columns.search role="search" action="/staff/students" { (super::search_field("search", &form.search)) button { "Find" } }
        details open[refusal.is_some()] {
            summary { "Add someone" }
            form.card method="post" action="/staff/students" {
                (csrf_field(view.session))
                div.columns {
                    div { label for="name" { "Full name" } input #name type="text" name="name" value=(form.name) required; }
                    div { label for="email" { "Email (optional)" } input #email type="text" name="email" value=(form.email); }
                    (super::reason_field("reason", "Why", &form.reason, true))
                }
                p { label.choice { input type="checkbox" name="staff" value="true" checked[form.staff]; "On the staff" } }
                button #add { "Add, and show the token" }
            }
        }
        @if found.is_empty() { p { "Nobody matches." } } @else {
            table #students {
                thead { tr { th { "Name" } th.wide { "Pseudonym" } th { "Access" } } }
                tbody { @for student in &found { tr {
                    td.name {
                        (super::student_link(student.id, &labels.of(student), None))
                        div.muted { (Plain(student.identity.email.as_deref().unwrap_or_default())) }
                    }
                    td.wide { (student.pseudonym) }
                    td.word { @match is_staff.get(&student.id) {
                        Some(true) => "staff",
                        Some(false) => "student",
                        None => span.unsure { "no token" },
                    } }
                } } }
            }
        }
    };
    Ok(super::page(view, "Students", "Staff", body).answer(view, refusal))
}

pub async fn add(
    Extension(user): Extension<SignedIn>,
    Form(form): Form<RosterForm>,
) -> WebResult<Response> {
    user.check_form(&form.seal)?;
    user.with_view(move |view| {
        let email = Some(form.email.trim().to_owned()).filter(|email| !email.is_empty());
        let who = Identity {
            email,
            ..Identity::named(&form.name)
        };
        match Reason::new(&form.reason).and_then(|reason| view.enrol(&who, form.staff, reason)) {
            Ok((student, token)) => Ok(token_page(view, &student, &token)),
            Err(refusal) => page(view, &form, Some(refusal)),
        }
    })
    .await
}

/// It is the answer to the form itself, so that the token is in no address.
pub fn token_page(view: &UserView, student: &Student, token: &str) -> Response {
    let body: Markup = html! {
        p { "This is the new token of " (super::student_link(student.id, &student.identity.label(), None)) ":" }
        pre #new-token { (token) }
        p.note { "Pass it on now. The server keeps only a digest, and cannot show the token again." }
    };
    super::page(view, "Students", "Staff", body).render_for(view)
}
