//! Searching the memory.

use axum::{
    Json,
    extract::{Query, State},
};
use serde::{Deserialize, Serialize};
use tokio::task::spawn_blocking;

use crate::{
    database::Filter,
    memory::{Hit, MAX_HITS, MemoryKind, MemoryQuery},
    server::{
        AppState,
        error::{ApiError, ApiResult},
    },
};

#[derive(Deserialize)]
pub struct SearchParams {
    q: String,
    kind: Option<MemoryKind>,
    limit: Option<usize>,
}

#[derive(Serialize)]
pub struct MemoryHits {
    /// The nearest first.
    items: Vec<Hit>,
    /// How many runs and loops are not embedded yet.
    pending: usize,
}

pub async fn search(
    State(AppState { live, repo, .. }): State<AppState>,
    Query(SearchParams { q, kind, limit }): Query<SearchParams>,
    Query(filter): Query<Filter>,
) -> ApiResult<MemoryHits> {
    let (Filter { repo: name, package, suite, .. }, limit) = (filter, limit.unwrap_or(10));
    if !(1..=MAX_HITS).contains(&limit) {
        return Err(ApiError::bad_request(format!("`limit` goes from 1 to {MAX_HITS}")));
    }
    let query = MemoryQuery { text: q, kind, repo: name, package, suite, limit };
    query.check().map_err(ApiError::bad_request)?;
    let (mut items, pending) = live.memory.search(&query).await?;
    let with_diffs = move || {
        repo.iter().for_each(|repo| items.iter_mut().for_each(|hit| hit.read_diff(repo)));
        Json(MemoryHits { items, pending })
    };
    Ok(spawn_blocking(with_diffs).await?)
}
