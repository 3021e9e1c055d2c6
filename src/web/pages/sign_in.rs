//! Trades a token for a session cookie, and back.

use std::sync::Arc;

use axum::extract::{Query, State};
use axum::http::{HeaderMap, header};
use axum::response::{IntoResponse, Redirect, Response};
use axum::{Extension, Form};
use maud::html;
use serde::Deserialize;

use super::{Page, Sealed, alert};
use crate::web::access::{self, Visit};
use crate::web::refusal::{Outcome, Refusal};
use crate::web::site::Site;
use crate::web::tables::tokens;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Attempt {
    token: String,
    next: String,
}

/// Of the sign-in page that leads on to `next`.
pub fn address(next: &str) -> String {
    match within_site(next) {
        "/" => "/sign-in".to_owned(),
        next => format!("/sign-in?next={next}"),
    }
}

/// A link to the sign-in page must not be able to send anyone elsewhere.
fn within_site(path: &str) -> &str {
    let is_plain = path
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || b"/-_.".contains(&byte));
    if is_plain && path.starts_with('/') && !path.contains("//") {
        path
    } else {
        "/"
    }
}

pub fn page(site: &Site, next: &str, refusal: Option<&Refusal>) -> Response {
    let body = html! {
        form.card.narrow method="post" action="/sign-in" {
            @if let Some(refusal) = refusal { (alert(refusal)) }
            input type="hidden" name="next" value=(within_site(next));
            label for="token" { "Your token" }
            input #token type="password" name="token" autocomplete="current-password" required autofocus;
            p.muted { "The course's staff gave it to you. It works with " code { "podium submit" } " too." }
            button { "Sign in" }
        }
    };
    Page::new("", "Sign in", body).framed(site, None, None)
}

pub async fn show(State(site): State<Arc<Site>>, Query(attempt): Query<Attempt>) -> Response {
    page(&site, &attempt.next, None)
}

pub async fn enter(
    State(site): State<Arc<Site>>,
    headers: HeaderMap,
    Form(attempt): Form<Attempt>,
) -> Outcome<Response> {
    let Attempt { token, next } = attempt;
    let session = site.blocking(move |site, store| {
        access::throttle(site, tokens::holder_of(store, &token)?.as_ref())?;
        tokens::open_session(store, &token)?.ok_or_else(access::unknown_token)
    });
    let cookie = access::cookie(&headers, Some(&session.await?));
    Ok((
        [(header::SET_COOKIE, cookie)],
        Redirect::to(within_site(&next)),
    )
        .into_response())
}

pub async fn leave(
    Extension(visit): Extension<Visit>,
    headers: HeaderMap,
    Form(form): Form<Sealed>,
) -> Outcome<Response> {
    visit.check_form(&form.seal)?;
    visit
        .at_desk(|desk| {
            Ok(tokens::close_session(
                desk.store,
                desk.session.unwrap_or_default(),
            )?)
        })
        .await?;
    Ok((
        [(header::SET_COOKIE, access::cookie(&headers, None))],
        Redirect::to("/sign-in"),
    )
        .into_response())
}
