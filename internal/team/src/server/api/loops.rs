//! Improve loops and their iterations.

use axum::{Json, extract::State};

use super::paging::{List, Paging};
use crate::{
    database::{
        Database, Filter,
        loops::{self, IterationRow, LoopRow},
    },
    server::{
        AppState,
        error::{ApiError, ApiResult},
        extract::{PathParams, QueryParams},
    },
};

pub async fn list(
    State(app): State<AppState>,
    QueryParams(filter): QueryParams<Filter>,
    paging: Paging,
) -> ApiResult<List<LoopRow>> {
    let loops = loops::list(&app.db, &filter, paging.after()?, paging.to_fetch()).await?;
    Ok(Json(paging.of(loops, |it| it.key)))
}

pub async fn one(
    State(app): State<AppState>,
    PathParams(key): PathParams<i64>,
) -> ApiResult<LoopRow> {
    find(&app.db, key).await.map(Json)
}

pub async fn iterations(
    State(app): State<AppState>,
    PathParams(key): PathParams<i64>,
    paging: Paging,
) -> ApiResult<List<IterationRow>> {
    find(&app.db, key).await?;
    paging.slice(loops::iterations(&app.db, key).await?).map(Json)
}

pub async fn iteration(
    State(app): State<AppState>,
    PathParams((key, number)): PathParams<(i64, i64)>,
) -> ApiResult<IterationRow> {
    let found = loops::iterations(&app.db, key).await?.into_iter().find(|it| it.number == number);
    found.map(Json).ok_or_else(|| ApiError::not_found(format!("iteration {number} of loop {key}")))
}

async fn find(db: &Database, key: i64) -> Result<LoopRow, ApiError> {
    loops::get(db, key).await?.ok_or_else(|| ApiError::not_found(format!("loop {key}")))
}
