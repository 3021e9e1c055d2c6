//! Signing in with a token, and signing out.

use std::sync::Arc;

use axum::extract::{Query, State};
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Redirect, Response};
use axum::{Extension, Form};
use maud::html;
use serde::Deserialize;

use super::{BareForm, Page, alert};
use crate::web::access::{self, SignedIn};
use crate::web::refusal::{Refusal, WebResult};
use crate::web::site::Site;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct SignInForm {
    token: String,
    next: String,
}

/// The address of the sign-in page that leads on to `next`.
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
    Page::new("", "Sign in", body).render(site, None, None)
}

pub async fn show(State(site): State<Arc<Site>>, Query(form): Query<SignInForm>) -> Response {
    page(&site, &form.next, None)
}

pub async fn enter(
    State(site): State<Arc<Site>>,
    headers: HeaderMap,
    Form(form): Form<SignInForm>,
) -> WebResult<Response> {
    let SignInForm { token, next } = form;
    let session = site.blocking(move |site, store| {
        site.throttle(store.account_of_token(&token)?.as_ref())?;
        store
            .open_session(&token)?
            .ok_or_else(access::unknown_token)
    });
    let cookie = access::cookie(&headers, Some(session.await?));
    Ok((cookie, Redirect::to(within_site(&next))).into_response())
}

pub async fn leave(
    Extension(user): Extension<SignedIn>,
    headers: HeaderMap,
    Form(form): Form<BareForm>,
) -> WebResult<Response> {
    user.check_form(&form.csrf_token)?;
    user.with_view(|view| Ok(view.store.close_session(view.session.unwrap_or_default())?))
        .await?;
    Ok((access::cookie(&headers, None), Redirect::to("/sign-in")).into_response())
}
