//! The pages. They hold no script: one that shows progress asks the browser to load it again.

pub mod diff;
mod grade;
mod highlight;
pub mod history;
pub mod leaderboard;
mod listing;
pub mod problem;
mod rubric;
pub mod sign_in;
pub mod source;
pub mod staff;
pub mod submission;
mod upload_form;
mod wording;

use axum::Extension;
use axum::response::{Html, IntoResponse, Response};
use maud::{Markup, PreEscaped, html};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;

use super::access::{SignedIn, csrf_token};
use super::disclosure::without_server_paths;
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

/// Marks the answer to a refused form, which is that form's page again.
#[derive(Clone)]
pub struct HasOwnPage;

/// A form that holds the token against cross-site requests, and perhaps why it is sent.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ReasonForm {
    seal: String,
    reason: String,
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

    /// Like `render_for`, but after a `refusal` it has that refusal's status.
    fn answer(self, view: &UserView, refusal: Option<Refusal>) -> Response {
        let page = self.render_for(view);
        match refusal {
            Some(refusal) => (
                refusal.status,
                Extension(refusal),
                Extension(HasOwnPage),
                page,
            )
                .into_response(),
            None => page,
        }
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
fn tabs<const N: usize>(name: &str, current: &str, pages: [(&str, String); N]) -> Markup {
    html! {
        nav.tabs aria-label=(name) { @for (label, address) in pages {
            a href=(address) aria-current=[(label == current).then_some("page")] { (label) }
        } }
    }
}

fn csrf_field(session: Option<&str>) -> Markup {
    html! { input type="hidden" name="seal" value=[session.map(csrf_token)]; }
}

/// For a part of an address.
fn encoded(text: &str) -> String {
    const UNSAFE: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');
    utf8_percent_encode(text, UNSAFE).to_string()
}

/// Rows of a name, an explanation and points.
fn table_of(rows: impl Iterator<Item = (String, String, String)>) -> Markup {
    html! {
        table.parts { tbody { @for (name, explanation, points) in rows { tr {
            td.name { (Plain(&name)) div.muted { (Plain(&explanation)) } }
            td.number { (points) }
        } } } }
    }
}

fn alert(refusal: &Refusal) -> Markup {
    html! { p.note.rejected role="alert" { (Plain(&wording::sentence(&refusal.cause))) } }
}

/// What the page of a form says after a `refusal`.
fn not_stored(view: &UserView, refusal: Option<&Refusal>) -> Markup {
    html! { @if let Some(refusal) = refusal { (nothing_stored(view.site, refusal)) } }
}

fn nothing_stored(site: &Site, refusal: &Refusal) -> Markup {
    let cause = wording::sentence(&without_server_paths(&site.config, &refusal.cause));
    html! {
        p #refusal .note.rejected role="alert" {
            strong { "Nothing was stored." } " " (Plain(&cause)) " " (wording::when_to_try_again(refusal))
        }
    }
}

/// `form` is the address of the page whose form was refused.
pub fn refused(
    site: &Site,
    user: Option<&SignedIn>,
    refusal: &Refusal,
    form: Option<&str>,
) -> Response {
    let title = refusal.status.canonical_reason().unwrap_or_default();
    let body = html! {
        @match form {
            Some(form) => { (nothing_stored(site, refusal)) p { a href=(form) { "Back to the form" } } },
            None => { (alert(refusal)) p { a href="/" { "Back to the problems" } } },
        }
    };
    let session = user.and_then(|user| user.session.as_deref());
    Page::new("", title, body).render(site, user.map(|user| &user.you), session)
}
