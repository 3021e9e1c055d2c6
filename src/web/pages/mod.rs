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

use super::access::{Visit, form_seal};
use super::refusal::Refusal;
use super::site::{Desk, Site};
use super::tables::tokens::Holder;
use crate::report::html::{self, Plain};

const STYLE: &str = include_str!("style.css");
const ICON: &str = "data:image/svg+xml,%3Csvg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 16 16'%3E\
    %3Cpath fill='%231a64c4' d='M0 7h5v8H0zM5.5 2h5v13h-5zM11 10h5v5h-5z'/%3E%3C/svg%3E";

pub struct Page {
    title: String,
    body: Markup,
    /// The address in the header that it belongs under.
    section: &'static str,
    is_live: bool,
}

/// A form with nothing but its proof of origin.
#[derive(Deserialize)]
pub struct Sealed {
    #[serde(default)]
    seal: String,
}

/// With `?still`, a page that shows progress stays as it is.
#[derive(Deserialize)]
pub struct Motion {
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

    /// Makes it update itself while `changes`, with a link that stops and starts that.
    fn live(self, changes: bool, motion: &Motion) -> Self {
        let is_live = changes && motion.still.is_none();
        let body = html! {
            (self.body)
            // Each update takes the focus away, so a keyboard must find this first.
            @if is_live { p.muted { "This page updates itself. " a href="?still" autofocus { "Pause" } } }
            @else if changes { p.muted { a href="?" { "Go on updating" } } }
        };
        Self {
            body,
            is_live,
            ..self
        }
    }

    fn on(self, desk: &Desk) -> Response {
        self.framed(desk.site, Some(desk.you), desk.session)
    }

    fn framed(self, site: &Site, you: Option<&Holder>, session: Option<&str>) -> Response {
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
                        (seal(session))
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

fn seal(session: Option<&str>) -> Markup {
    html! { input type="hidden" name="seal" value=[session.map(form_seal)]; }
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

pub fn refused(site: &Site, visit: Option<&Visit>, refusal: &Refusal) -> Response {
    let title = refusal.status.canonical_reason().unwrap_or_default();
    let body = html! { (alert(refusal)) p { a href="/" { "Back to the problems" } } };
    let session = visit.and_then(|visit| visit.session.as_deref());
    Page::new("", title, body).framed(site, visit.map(|visit| &visit.you), session)
}
