//! Runs and their reports.

use axum::{Json, extract::State, response::Response};
use forge_harness_store::report::Report;

use super::{
    blocking,
    paging::{List, Paging},
};
use crate::{
    database::{
        Filter,
        runs::{self, RunRow},
    },
    server::{
        self, AppState,
        error::{ApiError, ApiResult},
        extract::{PathParams, QueryParams},
    },
};

pub async fn list(
    State(app): State<AppState>,
    QueryParams(filter): QueryParams<Filter>,
    paging: Paging,
) -> ApiResult<List<RunRow>> {
    let runs = runs::list(&app.db, &filter, paging.after()?, paging.to_fetch()).await?;
    Ok(Json(paging.of(runs, |run| run.key)))
}

pub async fn one(
    State(app): State<AppState>,
    PathParams(key): PathParams<i64>,
) -> ApiResult<RunRow> {
    runs::get(&app.db, key).await?.map(Json).ok_or_else(|| not_found(key))
}

pub async fn report(
    State(app): State<AppState>,
    PathParams(key): PathParams<i64>,
) -> ApiResult<Report> {
    runs::page(&app.db, key).await?.map(|page| Json(page.report)).ok_or_else(|| not_found(key))
}

/// Renders the page from the report's data, so that no pushed markup is ever served.
pub async fn page(
    State(app): State<AppState>,
    PathParams(key): PathParams<i64>,
) -> Result<Response, ApiError> {
    let page = runs::page(&app.db, key).await?.ok_or_else(|| not_found(key))?;
    let write = move || {
        let mut html = Vec::new();
        page.write_html(&mut html)?;
        anyhow::Ok(html)
    };
    Ok(server::page::report(blocking(write).await??))
}

fn not_found(key: i64) -> ApiError {
    ApiError::not_found(format!("run {key}"))
}
