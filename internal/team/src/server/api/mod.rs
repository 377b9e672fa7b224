//! The JSON API. docs/server.md lists it.

mod history;
mod paging;
mod reviews;

use std::{collections::BTreeMap, time::Duration};

use axum::{
    Json, Router,
    body::Bytes,
    extract::{DefaultBodyLimit, rejection::BytesRejection},
    http::{Method, StatusCode},
    routing::{get, post},
};
use paging::{List, Paging};
use serde::Serialize;
use serde_json::{Value, json};

use super::{
    AppState,
    error::{self, ApiError, ApiResult},
    live, memory,
};
use crate::{
    database::{Backend, Database},
    fleet::jobs::{self, Job, JobFilter, WORKER_TIMEOUT},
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
        .route("/suites", get(history::suites))
        .route("/suites/{key}", get(history::suite))
        .route("/suites/{key}/trend", get(history::trend))
        .route("/suites/{key}/cases", get(history::cases))
        .route("/suites/{key}/case", get(history::case))
        .route("/suites/{key}/flaky", get(history::flaky))
        .route("/spend", get(history::spend))
        .route("/runs", push().get(history::runs))
        .route("/runs/{key}", get(history::run))
        .route("/runs/{key}/report.json", get(history::report))
        .route("/runs/{key}/report.html", get(history::report_page))
        .route("/runs/{key}/review", get(reviews::one).post(reviews::decide))
        .route("/loops", push().get(history::loops))
        .route("/loops/{key}", get(history::improve_loop))
        .route("/loops/{key}/iterations", get(history::iterations))
        .route("/loops/{key}/iterations/{number}", get(history::iteration))
        .route("/loops/{key}/iterations/{number}/review", get(reviews::one).post(reviews::decide))
        .route("/queue", get(reviews::queue))
        .route("/reviews", get(reviews::list))
        .route("/memory", get(memory::search))
        .route("/jobs", get(list_jobs))
        .route("/workers", get(list_workers));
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

#[derive(Serialize)]
struct WorkerRow {
    name: String,
    /// The repos that the worker's configuration lists.
    repos: Vec<String>,
}

async fn list_jobs(db: Database, paging: Paging) -> ApiResult<List<Job>> {
    let wanted = paging.after::<usize>()?.unwrap_or(0).saturating_add(paging.to_fetch());
    paging.slice(jobs::list(&db, &JobFilter::default(), wanted).await?).map(Json)
}

async fn list_workers(db: Database) -> ApiResult<List<WorkerRow>> {
    let mut workers = BTreeMap::<_, Vec<_>>::new();
    for (name, repo) in jobs::workers(&db, WORKER_TIMEOUT).await? {
        workers.entry(name).or_default().push(repo);
    }
    paging::whole(workers.into_iter().map(|(name, repos)| WorkerRow { name, repos }).collect())
}
