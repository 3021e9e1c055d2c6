//! Who is asking, and whether they may.
//!
//! The API takes a bearer token and never a cookie, so no other site can make a browser call it.
//! Pages take a session cookie, and each of their forms carries a value derived from that session.

use std::sync::Arc;
use std::time::Instant;

use axum::extract::{Request, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::refusal::{Outcome, Refusal};
use super::site::{Desk, Site, lock};
use super::tables::tokens::{self, Holder};
use crate::support::secret;

const COOKIE: &str = "podium";
/// With this prefix a browser lets no other host of the university set it.
const SECURE_COOKIE: &str = "__Host-podium";

/// A request by someone who has a token. Only `admit` makes one.
#[derive(Clone)]
pub struct Visit {
    pub site: Arc<Site>,
    pub you: Holder,
    pub session: Option<String>,
}

impl Visit {
    pub async fn at_desk<T: Send + 'static>(
        self,
        work: impl FnOnce(&Desk) -> Outcome<T> + Send + 'static,
    ) -> Outcome<T> {
        let Self { site, you, session } = self;
        site.blocking(move |site, store| {
            work(&Desk {
                site,
                store,
                you: &you,
                session: session.as_deref(),
            })
        })
        .await
    }

    pub fn check_form(&self, given: &str) -> Outcome<()> {
        let expected = self.session.as_deref().map(form_seal);
        // Comparing digests takes a time that says nothing of the seal.
        match expected.is_some_and(|seal| secret::digest(&seal) == secret::digest(given)) {
            true => Ok(()),
            false => Err(Refusal::forbidden(
                "that form is not from this session; load its page again",
            )),
        }
    }
}

pub fn form_seal(session: &str) -> String {
    secret::digest(&format!("form {session}"))
}

pub async fn by_token(
    State(site): State<Arc<Site>>,
    request: Request,
    next: Next,
) -> Outcome<Response> {
    let given =
        text(request.headers(), header::AUTHORIZATION).and_then(|value| value.split_once(' '));
    let given = given.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    let token = given.map(|(_, token)| token.to_owned()).unwrap_or_default();
    let you = site
        .blocking(move |_, store| Ok(tokens::holder_of(store, &token)?))
        .await?;
    admit(site, you, None, request, next).await
}

pub async fn by_cookie(
    State(site): State<Arc<Site>>,
    request: Request,
    next: Next,
) -> Outcome<Response> {
    let session = session(request.headers()).unwrap_or_default().to_owned();
    let asked = session.clone();
    let you = site
        .blocking(move |_, store| Ok(tokens::holder_of_session(store, &asked)?))
        .await?;
    if you.is_none() {
        // The way to the sign-in page is always open.
        return Err(unknown_token());
    }
    admit(site, you, Some(session), request, next).await
}

async fn admit(
    site: Arc<Site>,
    you: Option<Holder>,
    session: Option<String>,
    mut request: Request,
    next: Next,
) -> Outcome<Response> {
    throttle(&site, you.as_ref())?;
    let visit = Visit {
        site,
        you: you.ok_or_else(unknown_token)?,
        session,
    };
    request.extensions_mut().insert(visit.clone());
    let mut response = next.run(request).await;
    response.extensions_mut().insert(visit);
    Ok(response)
}

pub async fn staff_only(request: Request, next: Next) -> Response {
    match request.extensions().get::<Visit>() {
        Some(visit) if visit.you.staff => next.run(request).await,
        _ => Refusal::forbidden("this is for the course's staff").into_response(),
    }
}

pub fn unknown_token() -> Refusal {
    let cause =
        "that token is unknown or has been revoked; the course's staff can give you a new one";
    Refusal::new(StatusCode::UNAUTHORIZED, cause)
}

pub fn throttle(site: &Site, who: Option<&Holder>) -> Outcome<()> {
    let admitted = lock(&site.limiter).admit(who.map(|who| who.student.id), Instant::now());
    admitted.map_err(|wait| {
        let limit = site.config.serve.requests_per_minute;
        let whose = if who.is_some() {
            ""
        } else {
            " without a valid token"
        };
        Refusal::too_many(
            format_args!("more than {limit} requests a minute{whose}; slow down"),
            Some(wait),
        )
    })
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

fn session(headers: &HeaderMap) -> Option<&str> {
    let named = |wanted| {
        let lines = headers
            .get_all(header::COOKIE)
            .into_iter()
            .filter_map(|line| str::from_utf8(line.as_bytes()).ok());
        let mut pairs = lines
            .flat_map(|line| line.split(';'))
            .filter_map(|pair| pair.trim().split_once('='));
        pairs
            .find(|(name, _)| *name == wanted)
            .map(|(_, value)| value)
    };
    named(SECURE_COOKIE).or(named(COOKIE).filter(|_| !is_https(headers)))
}

/// The `Set-Cookie` value that begins `session`, or without one ends the current session.
pub fn cookie(request: &HeaderMap, session: Option<&str>) -> String {
    let (name, secure) = if is_https(request) {
        (SECURE_COOKIE, "; Secure")
    } else {
        (COOKIE, "")
    };
    let life = session.map_or(0, |_| tokens::SESSION_LIFE.as_secs());
    let value = session.unwrap_or_default();
    format!("{name}={value}; Path=/; Max-Age={life}; HttpOnly; SameSite=Lax{secure}")
}

pub fn text(headers: &HeaderMap, name: impl header::AsHeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}
