//! Improve loops and their iterations.

use axum::{Json, extract::State};

use super::paging::{List, Paging};
use crate::{
    serve::{
        App,
        error::{Answer, Path, Problem, Query},
    },
    store::{Filter, IterationRow, LoopRow, Store},
};

pub async fn list(
    State(app): State<App>,
    Query(filter): Query<Filter>,
    paging: Paging,
) -> Answer<List<LoopRow>> {
    let loops = app.store.loops(&filter, paging.after()?, paging.to_fetch()).await?;
    Ok(Json(paging.of(loops, |it| it.key)))
}

pub async fn one(State(app): State<App>, Path(key): Path<i64>) -> Answer<LoopRow> {
    find(&app.store, key).await.map(Json)
}

pub async fn iterations(
    State(app): State<App>,
    Path(key): Path<i64>,
    paging: Paging,
) -> Answer<List<IterationRow>> {
    find(&app.store, key).await?;
    paging.slice(app.store.iterations(key).await?).map(Json)
}

pub async fn iteration(
    State(app): State<App>,
    Path((key, number)): Path<(i64, i64)>,
) -> Answer<IterationRow> {
    let found = app.store.iterations(key).await?.into_iter().find(|it| it.number == number);
    found.map(Json).ok_or_else(|| Problem::missing(format!("iteration {number} of loop {key}")))
}

async fn find(store: &Store, key: i64) -> Result<LoopRow, Problem> {
    store.improve_loop(key).await?.ok_or_else(|| Problem::missing(format!("loop {key}")))
}
