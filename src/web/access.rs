//! Who is asking, and whether they may.
//!
//! The API takes a bearer token and never a cookie, so no other site can make a browser call it.
//! Pages take a session cookie, and each of their forms carries a value derived from that session.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Request, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use axum_extra::extract::cookie::{Cookie, CookieJar, SameSite};

use super::refusal::{Refusal, WebResult};
use super::site::Site;
use super::upload;
use super::view::UserView;
use crate::course::{Account, SESSION_LIFE};
use crate::support::secret;

const COOKIE: &str = "podium";
/// With this prefix, a browser lets no other host of the university set the cookie.
const SECURE_COOKIE: &str = "__Host-podium";

/// A request by someone who has a token. Only `admit` makes one.
#[derive(Clone)]
pub struct SignedIn {
    pub site: Arc<Site>,
    pub you: Account,
    pub session: Option<String>,
}

impl SignedIn {
    pub async fn with_view<T: Send + 'static>(
        self,
        work: impl FnOnce(&UserView) -> WebResult<T> + Send + 'static,
    ) -> WebResult<T> {
        let Self { site, you, session } = self;
        site.blocking(move |site, store| {
            work(&UserView {
                site,
                store,
                you: &you,
                session: session.as_deref(),
                classes: Default::default(),
            })
        })
        .await
    }

    pub fn check_form(&self, given: &str) -> WebResult<()> {
        let expected = self.session.as_deref().map(csrf_token);
        // The time that it takes to compare two digests reveals nothing about the token.
        match expected.is_some_and(|token| secret::digest(&token) == secret::digest(given)) {
            true => Ok(()),
            false => Err(Refusal::forbidden("that form is not from this session")),
        }
    }
}

/// Proves that a form comes from a page of this session. Forms call it `seal`.
pub fn csrf_token(session: &str) -> String {
    secret::digest(&format!("form {session}"))
}

pub async fn by_token(
    State(site): State<Arc<Site>>,
    request: Request,
    next: Next,
) -> WebResult<Response> {
    let given =
        text(request.headers(), header::AUTHORIZATION).and_then(|value| value.split_once(' '));
    let given = given.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    let token = given.map(|(_, token)| token.to_owned()).unwrap_or_default();
    let you = site
        .blocking(move |_, store| Ok(store.account_of_token(&token)?))
        .await?;
    admit(site, you, None, request, next).await
}

pub async fn by_cookie(
    State(site): State<Arc<Site>>,
    request: Request,
    next: Next,
) -> WebResult<Response> {
    let session = session(request.headers()).unwrap_or_default();
    let asked = session.clone();
    let you = site
        .blocking(move |_, store| Ok(store.account_of_session(&asked)?))
        .await?;
    if you.is_none() {
        upload::discard(request, site.config.serve.upload_bytes()).await;
        // This is not throttled, so that the sign-in page can always be reached.
        return Err(unknown_token());
    }
    admit(site, you, Some(session), request, next).await
}

async fn admit(
    site: Arc<Site>,
    you: Option<Account>,
    session: Option<String>,
    mut request: Request,
    next: Next,
) -> WebResult<Response> {
    if let Err(refusal) = site.throttle(you.as_ref()) {
        if session.is_some() {
            upload::discard(request, site.config.serve.upload_bytes()).await;
        }
        return Err(refusal);
    }
    let user = SignedIn {
        site,
        you: you.ok_or_else(unknown_token)?,
        session,
    };
    request.extensions_mut().insert(user.clone());
    let mut response = next.run(request).await;
    response.extensions_mut().insert(user);
    Ok(response)
}

pub async fn staff_only(request: Request, next: Next) -> Response {
    match request.extensions().get::<SignedIn>() {
        Some(user) if user.you.staff => next.run(request).await,
        _ => Refusal::forbidden("this is for the course's staff").into_response(),
    }
}

pub fn unknown_token() -> Refusal {
    let cause =
        "that token is unknown or has been revoked; the course's staff can give you a new one";
    Refusal::new(StatusCode::UNAUTHORIZED, cause)
}

/// Whether a browser says that a page of another site made this request.
pub fn is_from_elsewhere(headers: &HeaderMap) -> bool {
    match (
        text(headers, "sec-fetch-site"),
        text(headers, header::ORIGIN),
    ) {
        (Some(site), _) => !matches!(site, "same-origin" | "none"),
        (None, Some(origin)) => {
            origin.split_once("://").map(|(_, host)| host) != text(headers, header::HOST)
        }
        (None, None) => false,
    }
}

pub fn is_https(headers: &HeaderMap) -> bool {
    let mut signs = [
        text(headers, "x-forwarded-proto"),
        text(headers, header::ORIGIN),
    ]
    .into_iter();
    signs.any(|sign| sign.is_some_and(|sign| sign.starts_with("https")))
}

fn session(headers: &HeaderMap) -> Option<String> {
    let jar = CookieJar::from_headers(headers);
    let cookie = jar
        .get(SECURE_COOKIE)
        .or(jar.get(COOKIE).filter(|_| !is_https(headers)));
    cookie.map(|cookie| cookie.value().to_owned())
}

/// Sets the cookie that begins `session`. Without a session, it ends the current one.
pub fn cookie(request: &HeaderMap, session: Option<String>) -> CookieJar {
    let is_secure = is_https(request);
    let life = session
        .as_ref()
        .map_or(Duration::ZERO, |_| SESSION_LIFE.unsigned_abs());
    let cookie = Cookie::build((
        if is_secure { SECURE_COOKIE } else { COOKIE },
        session.unwrap_or_default(),
    ))
    .path("/")
    .max_age(life.try_into().unwrap_or_default())
    .http_only(true)
    .same_site(SameSite::Lax)
    .secure(is_secure);
    CookieJar::new().add(cookie)
}

pub fn text(headers: &HeaderMap, name: impl header::AsHeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}
