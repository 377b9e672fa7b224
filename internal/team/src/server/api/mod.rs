//! The JSON API. docs/server.md lists it.

mod jobs;
mod loops;
mod memory;
mod paging;
mod reviews;
mod runs;
mod suites;

use std::time::Duration;

use axum::{
    Json, Router,
    body::Bytes,
    extract::{DefaultBodyLimit, rejection::BytesRejection},
    http::{Method, StatusCode},
    routing::{get, post},
};
use serde_json::{Value, json};

use super::{
    AppState,
    error::{self, ApiError, ApiResult},
    live,
};
use crate::{
    database::{Backend, Database},
    upload::{self, Added, Upload, UploadError},
};

/// The size limit of a request's body, unless it is an upload.
const MAX_BODY_BYTES: usize = 64 << 10;
/// How long the database has to answer a health check.
const HEALTH_TIMEOUT: Duration = Duration::from_secs(3);

pub fn add_to(router: Router<AppState>) -> Router<AppState> {
    let push = || post(receive).layer(DefaultBodyLimit::max(upload::MAX_BYTES));
    let api = Router::new()
        .route("/health", get(health))
        .route("/events", get(live::events))
        .route("/suites", get(suites::list))
        .route("/suites/{key}", get(suites::one))
        .route("/suites/{key}/trend", get(suites::trend))
        .route("/suites/{key}/cases", get(suites::cases))
        .route("/suites/{key}/case", get(suites::case))
        .route("/suites/{key}/flaky", get(suites::flaky))
        .route("/spend", get(suites::spend))
        .route("/runs", push().get(runs::list))
        .route("/runs/{key}", get(runs::one))
        .route("/runs/{key}/report.json", get(runs::report))
        .route("/runs/{key}/report.html", get(runs::page))
        .route("/runs/{key}/review", get(reviews::one).post(reviews::decide))
        .route("/loops", push().get(loops::list))
        .route("/loops/{key}", get(loops::one))
        .route("/loops/{key}/iterations", get(loops::iterations))
        .route("/loops/{key}/iterations/{number}", get(loops::iteration))
        .route("/loops/{key}/iterations/{number}/review", get(reviews::one).post(reviews::decide))
        .route("/queue", get(reviews::queue))
        .route("/reviews", get(reviews::list))
        .route("/memory", get(memory::search))
        .route("/jobs", get(jobs::list))
        .route("/workers", get(jobs::workers));
    router
        .nest("/api", api)
        .fallback(async || ApiError::not_found("such address"))
        .method_not_allowed_fallback(async |method: Method| {
            ApiError::new(StatusCode::METHOD_NOT_ALLOWED, format!("this address takes no {method}"))
        })
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
}

async fn health(db: Database) -> ApiResult<Value> {
    let why = match tokio::time::timeout(HEALTH_TIMEOUT, db.ping()).await {
        Ok(Ok(())) => {
            let database = if db.backend() == Backend::Sqlite { "sqlite" } else { "postgres" };
            let version = env!("CARGO_PKG_VERSION");
            return Ok(Json(json!({"status": "ok", "version": version, "database": database})));
        }
        Ok(Err(error)) => format!("the database fails: {error}"),
        Err(_) => "the database does not answer".into(),
    };
    error::log(&why);
    Err(ApiError::new(StatusCode::SERVICE_UNAVAILABLE, why))
}

/// Adds the upload that `forge-harness push` sent.
async fn receive(db: Database, body: Result<Bytes, BytesRejection>) -> ApiResult<Added> {
    let body = body.map_err(|rejection| match rejection.status() {
        StatusCode::PAYLOAD_TOO_LARGE => UploadError::TooLarge.into(),
        status => ApiError::new(status, rejection.body_text()),
    })?;
    let upload = tokio::task::spawn_blocking(move || Upload::unpack(&body)).await??;
    Ok(Json(db.add(upload).await?))
}
