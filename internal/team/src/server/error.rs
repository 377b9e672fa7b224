//! The API's errors, and the server's log.

use std::{
    collections::HashSet,
    io::{self, Write},
};

use axum::{
    Json,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use forge_harness_core::redact;
use forge_harness_store::escape;
use serde::Serialize;

pub type ApiResult<T> = Result<Json<T>, ApiError>;

/// A request that failed. It is sent as `{"error": "why"}`.
#[derive(Debug, Serialize)]
pub struct ApiError {
    #[serde(skip)]
    status: StatusCode,
    error: String,
}

impl ApiError {
    pub fn new(status: StatusCode, why: impl Into<String>) -> Self {
        Self { status, error: why.into() }
    }

    pub fn bad_request(why: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, why)
    }

    pub fn not_found(what: impl std::fmt::Display) -> Self {
        Self::new(StatusCode::NOT_FOUND, format!("there is no {what}"))
    }
}

impl From<anyhow::Error> for ApiError {
    fn from(error: anyhow::Error) -> Self {
        let why = format!("{error:#}");
        log(&why);
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, redact(&why))
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        (self.status, Json(self)).into_response()
    }
}

pub fn log(error: &str) {
    let _ = writeln!(io::stderr(), "error: {}", escape::line(&redact(error)));
}

/// The current errors of a task that polls, so that a persistent error is logged only once.
#[derive(Default)]
pub struct ErrorLog(HashSet<String>);

impl ErrorLog {
    /// Replaces the current errors, and logs those that are new.
    pub fn set(&mut self, errors: impl IntoIterator<Item = String>) {
        let errors: HashSet<_> = errors.into_iter().collect();
        errors.difference(&self.0).for_each(|error| log(error));
        self.0 = errors;
    }
}
