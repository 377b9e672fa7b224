//! The API's errors, and the server's log.

use std::{
    collections::HashSet,
    io::{self, Write},
};

use axum::{
    Json, body,
    http::{StatusCode, header::CONTENT_TYPE},
    response::{IntoResponse, Response},
};
use forge_harness_core::redact;
use forge_harness_store::escape;
use serde::Serialize;
use tokio::task::JoinError;

use crate::{memory::MemoryUnavailable, upload::UploadError};

pub type ApiResult<T> = Result<Json<T>, ApiError>;

/// A request that failed. It is sent as `{"error": "why"}`.
#[derive(Debug, Serialize)]
pub struct ApiError {
    #[serde(skip)]
    status: StatusCode,
    error: String,
}

impl ApiError {
    pub fn new(status: StatusCode, why: impl ToString) -> Self {
        Self { status, error: why.to_string() }
    }

    pub fn bad_request(why: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, why)
    }

    pub fn not_found(what: impl std::fmt::Display) -> Self {
        Self::new(StatusCode::NOT_FOUND, format!("there is no {what}"))
    }
}

impl From<anyhow::Error> for ApiError {
    fn from(error: anyhow::Error) -> Self {
        if let Some(unavailable) = error.downcast_ref::<MemoryUnavailable>() {
            return Self::new(StatusCode::SERVICE_UNAVAILABLE, unavailable);
        }
        let why = format!("{error:#}");
        log(&why);
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, redact(&why))
    }
}

impl From<JoinError> for ApiError {
    fn from(panic: JoinError) -> Self {
        anyhow::Error::from(panic).into()
    }
}

impl From<UploadError> for ApiError {
    fn from(error: UploadError) -> Self {
        match error {
            UploadError::TooLarge => Self::new(StatusCode::PAYLOAD_TOO_LARGE, error),
            _ => Self::bad_request(error),
        }
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        (self.status, Json(self)).into_response()
    }
}

/// Turns the plain text with which axum's extractors reject a request into an [`ApiError`].
pub async fn rejection_as_json(response: Response) -> Response {
    let (status, content_type) = (response.status(), response.headers().get(CONTENT_TYPE));
    if status.is_success() || content_type.is_none_or(|it| it != "text/plain; charset=utf-8") {
        return response;
    }
    let why = body::to_bytes(response.into_body(), usize::MAX).await.unwrap_or_default();
    ApiError::new(status, String::from_utf8_lossy(&why)).into_response()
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
