//! Why a request was not served. The pages and the API each put it in their own form.

use std::time::Duration;

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};

use super::log;
use crate::support::error::Error;

pub type WebResult<T> = Result<T, Refusal>;

#[derive(Debug, Clone)]
pub struct Refusal {
    pub status: StatusCode,
    pub cause: String,
    /// When asking again could succeed.
    pub wait: Option<Duration>,
}

impl Refusal {
    pub fn new(status: StatusCode, cause: impl ToString) -> Self {
        Self {
            status,
            cause: cause.to_string(),
            wait: None,
        }
    }

    pub fn bad(cause: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, cause)
    }

    pub fn forbidden(cause: impl ToString) -> Self {
        Self::new(StatusCode::FORBIDDEN, cause)
    }

    pub fn missing(cause: impl ToString) -> Self {
        Self::new(StatusCode::NOT_FOUND, cause)
    }

    pub fn too_many(cause: impl ToString, wait: Option<Duration>) -> Self {
        Self {
            wait,
            ..Self::new(StatusCode::TOO_MANY_REQUESTS, cause)
        }
    }
}

/// The details may name the server's files, so they go to its log alone.
impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        log::warning(&error);
        // SQLite's words, and the system's.
        if ["disk is full", "space left on device"]
            .iter()
            .any(|words| error.to_string().contains(words))
        {
            let cause = "the server's disk is full, so nothing was stored; tell the course's staff";
            return Self::new(StatusCode::INSUFFICIENT_STORAGE, cause);
        }
        let cause = "the server failed and changed nothing; its log tells the course's staff why";
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, cause)
    }
}

/// `routes::finish_response` writes the body.
impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let mut response = self.status.into_response();
        response.extensions_mut().insert(self);
        response
    }
}
