//! Signing in with a token, and signing out.

use std::sync::Arc;

use axum::extract::{Query, State};
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Redirect, Response};
use axum::{Extension, Form};
use maud::html;
use serde::Deserialize;

use super::{HasOwnPage, Page, ReasonForm, alert, encoded};
use crate::web::access::{self, SignedIn};
use crate::web::log;
use crate::web::refusal::{Refusal, WebResult};
use crate::web::site::Site;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct SignInForm {
    token: String,
    next: String,
    /// A form was sent after its session had ended.
    ended: bool,
}

/// The address of the sign-in page that leads on to `next`.
pub fn address(next: &str, after_form: bool) -> String {
    let ended = if after_form { "&ended=true" } else { "" };
    match within_site(next) {
        "/" if !after_form => "/sign-in".to_owned(),
        next => format!("/sign-in?next={}{ended}", encoded(next).replace("%2F", "/")),
    }
}

/// A link to the sign-in page must not be able to send anyone elsewhere. A browser takes `//` and
/// `/\` for the start of a host's name.
fn within_site(address: &str) -> &str {
    let is_plain = address
        .bytes()
        .all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    let path = address.split('?').next().unwrap_or_default();
    if is_plain && path.starts_with('/') && !path.contains("//") {
        address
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
            p.muted { "The course's staff gave it to you. " }
            button { "Sign in" }
        }
    };
    Page::new("", "Sign in", body).render(site, None, None)
}

pub async fn show(State(site): State<Arc<Site>>, Query(form): Query<SignInForm>) -> Response {
    let ended = Refusal::bad(
        "your session had ended, so nothing was stored; sign in, and send the form again",
    );
    page(&site, &form.next, Some(&ended).filter(|_| form.ended))
}

pub async fn enter(
    State(site): State<Arc<Site>>,
    headers: HeaderMap,
    Form(form): Form<SignInForm>,
) -> WebResult<Response> {
    let SignInForm { token, next, .. } = form;
    let session = site.blocking(move |site, store| {
        let account = store.account_of_token(&token)?;
        site.throttle(account.as_ref())?;
        match account {
            Some(account) => log::event(format_args!(
                "{} signed in",
                account.student.identity.label()
            )),
            None => log::event("refused a sign-in with an unknown token"),
        }
        store
            .open_session(&token)?
            .ok_or_else(access::unknown_token)
    });
    Ok(match session.await {
        Ok(session) => (
            access::cookie(&headers, Some(session)),
            Redirect::to(within_site(&next)),
        )
            .into_response(),
        Err(refusal) => {
            let page = page(&site, &next, Some(&refusal));
            (
                refusal.status,
                Extension(refusal),
                Extension(HasOwnPage),
                page,
            )
                .into_response()
        }
    })
}

pub async fn leave(
    Extension(user): Extension<SignedIn>,
    headers: HeaderMap,
    Form(form): Form<ReasonForm>,
) -> WebResult<Response> {
    user.check_form(&form.seal)?;
    user.with_view(|view| Ok(view.store.close_session(view.session.unwrap_or_default())?))
        .await?;
    Ok((access::cookie(&headers, None), Redirect::to("/sign-in")).into_response())
}
