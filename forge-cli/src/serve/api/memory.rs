//! Searching the memory.

use axum::{Json, extract::State, http::StatusCode};
use serde::{Deserialize, Serialize};

use crate::{
    memory::{self, Hit, Kind, Lack, MOST_HITS},
    serve::{
        App,
        error::{Answer, Problem, Query},
    },
    store::Filter,
};

#[derive(Deserialize)]
pub struct Search {
    q: String,
    kind: Option<Kind>,
    limit: Option<usize>,
}

#[derive(Serialize)]
pub struct Found {
    /// The nearest first.
    items: Vec<Hit>,
    /// How many runs and loops are not embedded yet.
    pending: usize,
}

pub async fn search(
    State(App { live, repo, .. }): State<App>,
    Query(Search { q, kind, limit }): Query<Search>,
    Query(filter): Query<Filter>,
) -> Answer<Found> {
    let (Filter { repo: name, package, suite, .. }, limit) = (filter, limit.unwrap_or(10));
    if !(1..=MOST_HITS).contains(&limit) {
        return Err(Problem::bad(format!("`limit` goes from 1 to {MOST_HITS}")));
    }
    let query = memory::Query { text: q, kind, repo: name, package, suite, limit };
    query.check().map_err(|error| Problem::bad(error.to_string()))?;
    let (mut items, pending) =
        live.recall.search(&query).await.map_err(|error| match error.downcast_ref::<Lack>() {
            Some(lack) => Problem::new(StatusCode::SERVICE_UNAVAILABLE, lack.to_string()),
            None => error.into(),
        })?;
    let with_diffs = move || {
        repo.iter().for_each(|repo| items.iter_mut().for_each(|hit| hit.read_diff(repo)));
        Json(Found { items, pending })
    };
    Ok(tokio::task::spawn_blocking(with_diffs).await.map_err(anyhow::Error::from)?)
}
