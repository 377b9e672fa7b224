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
    extract::{DefaultBodyLimit, State, rejection::BytesRejection},
    http::{Method, StatusCode},
    routing::{get, post},
};
use serde::Serialize;

use super::{
    App,
    error::{self, Answer, Problem},
    live,
};
use crate::store::{self, Added, Backend, Refusal};

/// The most that a body may weigh, unless it is a parcel.
const BODY_BYTES: usize = 64 << 10;
/// How long the database has to answer a health check.
const HEALTH_PATIENCE: Duration = Duration::from_secs(3);

pub fn add_to(router: Router<App>) -> Router<App> {
    let push = || post(receive).layer(DefaultBodyLimit::max(store::MOST_BYTES));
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
        .fallback(async || Problem::missing("such address"))
        .method_not_allowed_fallback(async |method: Method| {
            Problem::new(StatusCode::METHOD_NOT_ALLOWED, format!("this address takes no {method}"))
        })
        .layer(DefaultBodyLimit::max(BODY_BYTES))
}

#[derive(Serialize)]
struct Health {
    status: &'static str,
    version: &'static str,
    database: &'static str,
}

async fn health(State(App { store, .. }): State<App>) -> Answer<Health> {
    let why = match tokio::time::timeout(HEALTH_PATIENCE, store.ping()).await {
        Ok(Ok(())) => {
            let database = match store.backend() {
                Backend::Sqlite => "sqlite",
                Backend::Postgres => "postgres",
            };
            return Ok(Json(Health { status: "ok", version: env!("CARGO_PKG_VERSION"), database }));
        }
        Ok(Err(error)) => format!("the database fails: {error}"),
        Err(_) => "the database does not answer".into(),
    };
    error::log(&why);
    Err(Problem::new(StatusCode::SERVICE_UNAVAILABLE, why))
}

/// Takes what `push` sends.
async fn receive(State(app): State<App>, body: Result<Bytes, BytesRejection>) -> Answer<Added> {
    let too_large = || Problem::new(StatusCode::PAYLOAD_TOO_LARGE, Refusal::TooLarge.to_string());
    let body = body.map_err(|refused| match refused.status() {
        StatusCode::PAYLOAD_TOO_LARGE => too_large(),
        status => Problem::new(status, refused.body_text()),
    })?;
    app.store.receive(body).await.map(Json).map_err(|error| match error.downcast_ref() {
        Some(Refusal::TooLarge) => too_large(),
        Some(refusal) => Problem::bad(refusal.to_string()),
        None => error.into(),
    })
}
