//! The pages. They hold no script: one that shows progress asks the browser to load it again.

pub mod history;
pub mod leaderboard;
mod listing;
pub mod problem;
pub mod sign_in;
pub mod staff;
pub mod submission;

use axum::response::{Html, IntoResponse, Response};
use maud::{Markup, PreEscaped, html};
use serde::Deserialize;

use super::access::{SignedIn, csrf_token};
use super::refusal::Refusal;
use super::site::Site;
use super::view::UserView;
use crate::course::Account;
use crate::report::html::{self, Plain};

const STYLE: &str = include_str!("style.css");
const ICON: &str = "data:image/svg+xml,%3Csvg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 16 16'%3E\
    %3Cpath fill='%231a64c4' d='M0 7h5v8H0zM5.5 2h5v13h-5zM11 10h5v5h-5z'/%3E%3C/svg%3E";

pub struct Page {
    title: String,
    body: Markup,
    /// The link in the page header that is marked as current.
    section: &'static str,
    is_live: bool,
}

/// A form that holds only the token against cross-site requests.
#[derive(Deserialize)]
pub struct BareForm {
    #[serde(default, rename = "seal")]
    csrf_token: String,
}

/// With `?still`, a page that shows progress stays as it is.
#[derive(Deserialize)]
pub struct RefreshQuery {
    still: Option<String>,
}

impl Page {
    fn new(section: &'static str, title: impl ToString, body: Markup) -> Self {
        Self {
            title: title.to_string(),
            body,
            section,
            is_live: false,
        }
    }

    /// If `changes`, the page reloads itself, and has a link that stops and starts the reloading.
    fn live(self, changes: bool, refresh: &RefreshQuery) -> Self {
        let is_live = changes && refresh.still.is_none();
        let body = html! {
            (self.body)
            // Each reload takes the focus away, so this link must be the first that a keyboard
            // reaches.
            @if is_live { p.muted { "This page updates itself. " a href="?still" autofocus { "Pause" } } }
            @else if changes { p.muted { a href="?" { "Resume updates" } } }
        };
        Self {
            body,
            is_live,
            ..self
        }
    }

    fn render_for(self, view: &UserView) -> Response {
        self.render(view.site, Some(view.you), view.session)
    }

    fn render(self, site: &Site, you: Option<&Account>, session: Option<&str>) -> Response {
        let sections = [
            ("/", "Problems"),
            ("/submissions", "Submissions"),
            ("/staff", "Staff"),
        ];
        let head = html! {
            title { (Plain(&self.title)) " · " (Plain(site.title())) }
            link rel="icon" href=(ICON);
            style { (PreEscaped(html::STYLE)) (PreEscaped(STYLE)) }
        };
        let body = html! {
            header { div {
                a.brand href="/" { img src=(ICON) alt=""; (Plain(site.title())) }
                @if let Some(you) = you {
                    nav aria-label="Sections" {
                        @for (address, name) in sections.into_iter().take(if you.staff { 3 } else { 2 }) {
                            a href=(address) aria-current=[(address == self.section).then_some("true")] { (name) }
                        }
                    }
                    form method="post" action="/sign-out" {
                        (csrf_field(session))
                        span.muted.wide { (Plain(&you.student.identity.name)) }
                        button.quiet { "Sign out" }
                    }
                }
            } }
            main { h1 { (Plain(&self.title)) } (self.body) }
        };
        (
            self.is_live.then_some([("refresh", "2")]),
            Html(html::document(&head, &body)),
        )
            .into_response()
    }
}

/// `pages` are labels and addresses, and `current` is this page's label.
fn tabs(name: &str, current: &str, pages: [(&str, String); 3]) -> Markup {
    html! {
        nav.tabs aria-label=(name) { @for (label, address) in pages {
            a href=(address) aria-current=[(label == current).then_some("page")] { (label) }
        } }
    }
}

fn csrf_field(session: Option<&str>) -> Markup {
    html! { input type="hidden" name="seal" value=[session.map(csrf_token)]; }
}

/// A message as a sentence.
fn alert(refusal: &Refusal) -> Markup {
    let mut letters = refusal.cause.chars();
    let sentence: String = letters
        .next()
        .into_iter()
        .flat_map(char::to_uppercase)
        .chain(letters)
        .collect();
    html! { p.note.rejected role="alert" { (Plain(&sentence)) "." } }
}

pub fn refused(site: &Site, user: Option<&SignedIn>, refusal: &Refusal) -> Response {
    let title = refusal.status.canonical_reason().unwrap_or_default();
    let body = html! { (alert(refusal)) p { a href="/" { "Back to the problems" } } };
    let session = user.and_then(|user| user.session.as_deref());
    Page::new("", title, body).render(site, user.map(|user| &user.you), session)
}
