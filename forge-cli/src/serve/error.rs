//! Errors as JSON, those of reading a request included.

use std::{
    collections::HashSet,
    io::{self, Write},
};

use axum::{
    Json,
    extract::{self, FromRequest, FromRequestParts, Request},
    http::{StatusCode, request::Parts},
    response::{IntoResponse, Response},
};
use forge_harness_core::redact;
use forge_harness_store::report::inert;
use serde::{Serialize, de::DeserializeOwned};

/// What a handler gives.
pub type Answer<T> = Result<Json<T>, Problem>;

/// A request that failed. It is sent as `{"error": "why"}`.
#[derive(Debug, Serialize)]
pub struct Problem {
    #[serde(skip)]
    status: StatusCode,
    error: String,
}

impl Problem {
    pub fn new(status: StatusCode, why: impl Into<String>) -> Self {
        Self { status, error: why.into() }
    }

    pub fn bad(why: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, why)
    }

    pub fn missing(what: impl std::fmt::Display) -> Self {
        Self::new(StatusCode::NOT_FOUND, format!("there is no {what}"))
    }
}

impl From<anyhow::Error> for Problem {
    fn from(error: anyhow::Error) -> Self {
        let why = format!("{error:#}");
        log(&why);
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, redact(&why))
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        (self.status, Json(self)).into_response()
    }
}

/// Tells whoever runs the server.
pub fn log(error: &str) {
    let _ = writeln!(io::stderr(), "error: {}", inert::line(&redact(error)));
}

/// The errors that were logged last, so that one which lasts is logged once.
#[derive(Default)]
pub struct Said(HashSet<String>);

impl Said {
    pub fn only(&mut self, errors: impl IntoIterator<Item = String>) {
        let errors: HashSet<_> = errors.into_iter().collect();
        errors.difference(&self.0).for_each(|error| log(error));
        self.0 = errors;
    }
}

/// A JSON body.
pub struct Body<T>(pub T);

impl<S: Sync + Send, T: DeserializeOwned> FromRequest<S> for Body<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Result<Self, Problem> {
        match Json::from_request(request, state).await {
            Ok(Json(body)) => Ok(Self(body)),
            Err(refused) => Err(Problem::new(refused.status(), refused.body_text())),
        }
    }
}

/// The parameters after the `?`.
pub struct Query<T>(pub T);

impl<S: Sync + Send, T: DeserializeOwned> FromRequestParts<S> for Query<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        let query = extract::Query::try_from_uri(&parts.uri);
        query.map(|query| Self(query.0)).map_err(|refused| Problem::bad(refused.body_text()))
    }
}

/// The parameters in the path.
pub struct Path<T>(pub T);

impl<S: Sync + Send, T: DeserializeOwned + Send> FromRequestParts<S> for Path<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        let path = extract::Path::from_request_parts(parts, state).await;
        path.map(|path| Self(path.0)).map_err(|refused| Problem::bad(refused.body_text()))
    }
}
