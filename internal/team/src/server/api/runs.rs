//! Runs and their reports.

use axum::{
    Json,
    extract::{Path, Query},
    response::Response,
};
use forge_harness_store::report::Report;
use tokio::task::spawn_blocking;

use super::paging::{List, Paging};
use crate::{
    database::{
        Database, Filter,
        runs::{self, RunRow},
    },
    server::{
        self,
        error::{ApiError, ApiResult},
    },
};

pub async fn list(
    db: Database,
    Query(filter): Query<Filter>,
    paging: Paging,
) -> ApiResult<List<RunRow>> {
    let runs = runs::list(&db, &filter, paging.after()?, paging.to_fetch()).await?;
    Ok(Json(paging.of(runs, |run| run.key)))
}

pub async fn one(db: Database, Path(key): Path<i64>) -> ApiResult<RunRow> {
    runs::get(&db, key).await?.map(Json).ok_or_else(|| not_found(key))
}

pub async fn report(db: Database, Path(key): Path<i64>) -> ApiResult<Report> {
    runs::page(&db, key).await?.map(|page| Json(page.report)).ok_or_else(|| not_found(key))
}

/// Renders the page from the report's data, so that no pushed markup is ever served.
pub async fn page(db: Database, Path(key): Path<i64>) -> Result<Response, ApiError> {
    let page = runs::page(&db, key).await?.ok_or_else(|| not_found(key))?;
    let html = spawn_blocking(move || page.html()).await?.map_err(anyhow::Error::from)?;
    Ok(server::page::report(html))
}

fn not_found(key: i64) -> ApiError {
    ApiError::not_found(format!("run {key}"))
}
