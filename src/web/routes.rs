//! Every address, and who may use it.

use std::sync::Arc;

use axum::extract::{DefaultBodyLimit, Request, State};
use axum::http::{HeaderName, HeaderValue, Method, StatusCode, header};
use axum::middleware::{Next, from_fn, from_fn_with_state};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::{Json, Router};

use super::access::{self, SignedIn};
use super::live::LiveSite;
use super::pages::{self, diff, history, leaderboard, problem, sign_in, source, staff, submission};
use super::refusal::Refusal;
use super::site::Site;
use super::{downloads, health, json, log};
use crate::client::api::{PREFIX, Refused};

/// The largest request that is not an upload.
const MAX_FORM_BYTES: usize = 16 << 10;
const HEADERS: [(HeaderName, &str); 4] = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'none'; style-src 'unsafe-inline'; img-src data:; form-action 'self'; \
         frame-ancestors 'none'; base-uri 'none'",
    ),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "same-origin"),
    (header::CACHE_CONTROL, "no-store"),
];

pub fn router(site: LiveSite) -> Router {
    let staff_pages = Router::new()
        .route("/staff", get(staff::queue::show))
        .route("/staff/submissions", get(staff::submissions::list))
        .route(
            "/staff/submissions/{id}/rejudge",
            post(staff::submissions::rejudge),
        )
        .route("/staff/grades", get(staff::gradebook::show))
        .route(
            "/staff/problems/{problem}/rejudge",
            post(staff::gradebook::rejudge),
        )
        .route(
            "/staff/problems/{problem}/final",
            post(staff::gradebook::grade_finally),
        )
        .route(
            "/staff/problems/{problem}/similar",
            get(staff::similar::show),
        )
        .route("/staff/students", get(staff::roster::list))
        .route("/staff/students", post(staff::roster::add))
        .route("/staff/students/{student}", get(staff::student::show))
        .route(
            "/staff/students/{student}/extension",
            post(staff::student::extend),
        )
        .route(
            "/staff/students/{student}/override",
            post(staff::student::set_points),
        )
        .route(
            "/staff/students/{student}/token",
            post(staff::student::replace_token),
        )
        .route("/staff/record", get(staff::record::show))
        .route(
            "/staff/problems/{problem}/grades.csv",
            get(downloads::grades),
        )
        .route_layer(from_fn(access::staff_only));
    let pages = Router::new()
        .route("/", get(problem::list))
        .route("/problems/{problem}", get(problem::show))
        .route(
            "/problems/{problem}/starters/{toolchain}",
            get(downloads::starter),
        )
        .route("/problems/{problem}/submissions", post(problem::submit))
        .route("/problems/{problem}/leaderboard", get(leaderboard::show))
        .route("/submissions", get(history::show))
        .route("/submissions/{id}", get(submission::show))
        .route("/submissions/{id}/source", get(downloads::source))
        .route("/submissions/{id}/repeat", get(downloads::repeat_kit))
        .route("/submissions/{id}/input", get(downloads::failing_input))
        .route("/problems/{problem}/pack", get(downloads::pack))
        .route("/problems/{problem}/ladder", get(downloads::ladder))
        .route("/submissions/{id}/files/{*path}", get(source::show))
        .route("/submissions/{id}/diff", get(diff::show))
        .route("/sign-out", post(sign_in::leave))
        .merge(staff_pages)
        .route_layer(from_fn_with_state(site.clone(), access::by_cookie));

    let staff_api = Router::new()
        .route("/staff/queue", get(json::queue))
        .route("/staff/submissions", get(json::all_submissions))
        .route("/staff/submissions/{id}/rejudge", post(json::rejudge))
        .route(
            "/staff/problems/{problem}/grades.csv",
            get(downloads::grades),
        )
        .route_layer(from_fn(access::staff_only));
    let api = Router::new()
        .route("/course", get(json::course))
        .route(
            "/problems/{problem}/starters/{toolchain}",
            get(downloads::starter),
        )
        .route("/problems/{problem}/submissions", post(json::submit))
        .route("/problems/{problem}/leaderboard", get(json::leaderboard))
        .route("/submissions", get(json::own_submissions))
        .route("/submissions/{id}", get(json::submission))
        .route("/submissions/{id}/source", get(downloads::source))
        .route("/submissions/{id}/repeat", get(downloads::repeat_kit))
        .route("/submissions/{id}/input", get(downloads::failing_input))
        .route("/problems/{problem}/pack", get(downloads::pack))
        .route("/problems/{problem}/ladder", get(downloads::ladder))
        .merge(staff_api)
        .route_layer(from_fn_with_state(site.clone(), access::by_token));

    Router::new()
        .route("/sign-in", get(sign_in::show).post(sign_in::enter))
        .merge(pages)
        .nest(PREFIX, api)
        .layer(DefaultBodyLimit::max(MAX_FORM_BYTES))
        .layer(from_fn_with_state(site.clone(), finish_response))
        .route("/health", get(health::route))
        .with_state(site)
}

/// What holds for every request and every answer.
async fn finish_response(State(site): State<Arc<Site>>, request: Request, next: Next) -> Response {
    let (method, address) = (request.method().clone(), request.uri().clone());
    let (path, is_read) = (address.path(), method == Method::GET);
    let mut response =
        match !request.method().is_safe() && access::is_from_elsewhere(request.headers()) {
            true => Refusal::forbidden("a page of another site sent this form").into_response(),
            false => next.run(request).await,
        };
    let status = response.status();
    if status.is_client_error() || status.is_server_error() {
        // The framework's own refusals carry no cause.
        let plain = || {
            Refusal::new(
                status,
                status.canonical_reason().unwrap_or_default().to_lowercase(),
            )
        };
        let refusal = response.extensions_mut().remove().unwrap_or_else(plain);
        let wait = refusal
            .wait
            .map(|wait| [(header::RETRY_AFTER, wait.as_secs() + 1)]);
        let (is_stranger, user) = (
            status == StatusCode::UNAUTHORIZED,
            response.extensions().get::<SignedIn>(),
        );
        // Anyone could fill the log with strangers' requests, but a token has a rate limit.
        if let Some(user) = user {
            let who = user.you.student.identity.label();
            log::event(format_args!(
                "refused {method} {path} from {who}: {}",
                refusal.cause
            ));
        }
        let own_page = response.extensions().get::<pages::HasOwnPage>().is_some();
        response = if path.starts_with("/api/") {
            let challenge = is_stranger.then_some([(header::WWW_AUTHENTICATE, "Bearer")]);
            (
                status,
                wait,
                challenge,
                Json(Refused {
                    error: refusal.cause,
                }),
            )
                .into_response()
        } else if own_page {
            (wait, response).into_response()
        } else if path == "/sign-in" {
            (status, wait, sign_in::page(&site, "/", Some(&refusal))).into_response()
        } else if is_stranger && is_read {
            let asked = address
                .path_and_query()
                .map_or(path, |whole| whole.as_str());
            Redirect::to(&sign_in::address(asked, false)).into_response()
        } else if is_stranger {
            Redirect::to(&sign_in::address(&form_page(path), path != "/sign-out")).into_response()
        } else {
            let form = (!is_read).then(|| form_page(path));
            (
                status,
                wait,
                pages::refused(&site, user, &refusal, form.as_deref()),
            )
                .into_response()
        };
    }
    for (name, value) in HEADERS {
        response
            .headers_mut()
            .insert(name, HeaderValue::from_static(value));
    }
    response
}

/// The page that has the form which is sent to `action`.
fn form_page(action: &str) -> String {
    match Vec::from_iter(action.split('/').skip(1))[..] {
        ["problems", problem, _] => format!("/problems/{problem}"),
        ["staff", "problems", problem, _] => format!("/staff/grades?problem={problem}"),
        ["staff", "submissions", id, _] => format!("/submissions/{id}"),
        ["staff", "students", id, _] => format!("/staff/students/{id}"),
        ["staff", "students"] => action.to_owned(),
        _ => "/".to_owned(),
    }
}
