//! The record of what staff did on the site.

use std::collections::HashMap;

use axum::Extension;
use axum::response::Response;
use maud::{Markup, html};

use crate::course::Labels;
use crate::report::html::Plain;
use crate::support::error::Result;
use crate::web::access::SignedIn;
use crate::web::refusal::WebResult;
use crate::web::view::UserView;

pub async fn show(Extension(user): Extension<SignedIn>) -> WebResult<Response> {
    user.with_view(|view| {
        Ok(super::page(view, "Record", "Staff", table(view, None)?).render_for(view))
    })
    .await
}

/// The decisions about some students, or else all. Newest first.
pub fn table(view: &UserView, students: Option<&[i64]>) -> Result<Markup> {
    let mut decisions = view.store.decisions(None)?;
    decisions.retain(|decision| {
        students.is_none_or(|ids| decision.student.is_some_and(|id| ids.contains(&id)))
    });
    let everyone = view.store.students()?;
    let labels = Labels::among(&everyone);
    let names: HashMap<i64, String> = everyone
        .iter()
        .map(|person| (person.id, labels.of(person)))
        .collect();
    let name = |id: i64| names.get(&id).map_or("a former student", String::as_str);
    Ok(html! {
        @if decisions.is_empty() { p { "Nothing has been changed on the site." } } @else {
            table #record {
                thead { tr { th { "For" } th { "What, by whom and why" } } }
                tbody { @for decision in decisions.iter().rev() { tr {
                    @let problem = decision.problem.as_deref();
                    td.name {
                        @match decision.student { Some(id) => (super::student_link(id, name(id), problem)), None => "the class" }
                        div.muted { (Plain(problem.unwrap_or_default())) }
                    }
                    td.name {
                        (Plain(name(decision.made_by))) " " (view.in_words(decision.action))
                        div.muted { (view.local_time(decision.made_at)) @if !decision.reason.is_empty() { " · " (Plain(&decision.reason)) } }
                    }
                } } }
            }
        }
    })
}
