//! Searching the memory.

use axum::{Json, extract::State, http::StatusCode};
use serde::{Deserialize, Serialize};

use super::blocking;
use crate::{
    database::Filter,
    memory::{Hit, MAX_HITS, MemoryKind, MemoryQuery, MemoryUnavailable},
    server::{
        AppState,
        error::{ApiError, ApiResult},
        extract::QueryParams,
    },
};

#[derive(Deserialize)]
pub struct SearchParams {
    q: String,
    kind: Option<MemoryKind>,
    limit: Option<usize>,
}

#[derive(Serialize)]
pub struct SearchResults {
    /// The nearest first.
    items: Vec<Hit>,
    /// How many runs and loops are not embedded yet.
    pending: usize,
}

pub async fn search(
    State(AppState { live, repo, .. }): State<AppState>,
    QueryParams(SearchParams { q, kind, limit }): QueryParams<SearchParams>,
    QueryParams(filter): QueryParams<Filter>,
) -> ApiResult<SearchResults> {
    let (Filter { repo: name, package, suite, .. }, limit) = (filter, limit.unwrap_or(10));
    if !(1..=MAX_HITS).contains(&limit) {
        return Err(ApiError::bad_request(format!("`limit` goes from 1 to {MAX_HITS}")));
    }
    let query = MemoryQuery { text: q, kind, repo: name, package, suite, limit };
    query.check().map_err(|error| ApiError::bad_request(error.to_string()))?;
    let (mut items, pending) = live.memory.search(&query).await.map_err(|error| {
        match error.downcast_ref::<MemoryUnavailable>() {
            Some(unavailable) => {
                ApiError::new(StatusCode::SERVICE_UNAVAILABLE, unavailable.to_string())
            }
            None => error.into(),
        }
    })?;
    let with_diffs = move || {
        repo.iter().for_each(|repo| items.iter_mut().for_each(|hit| hit.read_diff(repo)));
        Json(SearchResults { items, pending })
    };
    Ok(blocking(with_diffs).await?)
}
