//! Improve loops and their iterations.

use axum::{
    Json,
    extract::{Path, Query},
};

use super::paging::{List, Paging};
use crate::{
    database::{
        Database, Filter,
        loops::{self, IterationRow, LoopRow},
    },
    server::error::{ApiError, ApiResult},
};

pub async fn list(
    db: Database,
    Query(filter): Query<Filter>,
    paging: Paging,
) -> ApiResult<List<LoopRow>> {
    let loops = loops::list(&db, &filter, paging.after()?, paging.to_fetch()).await?;
    Ok(Json(paging.of(loops, |it| it.key)))
}

pub async fn one(db: Database, Path(key): Path<i64>) -> ApiResult<LoopRow> {
    find(&db, key).await.map(Json)
}

pub async fn iterations(
    db: Database,
    Path(key): Path<i64>,
    paging: Paging,
) -> ApiResult<List<IterationRow>> {
    find(&db, key).await?;
    paging.slice(loops::iterations(&db, key).await?).map(Json)
}

pub async fn iteration(
    db: Database,
    Path((key, number)): Path<(i64, i64)>,
) -> ApiResult<IterationRow> {
    let found = loops::iterations(&db, key).await?.into_iter().find(|it| it.number == number);
    found.map(Json).ok_or_else(|| ApiError::not_found(format!("iteration {number} of loop {key}")))
}

async fn find(db: &Database, key: i64) -> Result<LoopRow, ApiError> {
    loops::get(db, key).await?.ok_or_else(|| ApiError::not_found(format!("loop {key}")))
}
