//! Runs and their reports.

use axum::{Json, extract::State, response::Response};
use forge_harness_store::report::Report;

use super::paging::{List, Paging};
use crate::{
    serve::{
        self, App,
        error::{Answer, Path, Problem, Query},
    },
    store::{Filter, RunRow},
};

pub async fn list(
    State(app): State<App>,
    Query(filter): Query<Filter>,
    paging: Paging,
) -> Answer<List<RunRow>> {
    let runs = app.store.runs(&filter, paging.after()?, paging.to_fetch()).await?;
    Ok(Json(paging.of(runs, |run| run.key)))
}

pub async fn one(State(app): State<App>, Path(key): Path<i64>) -> Answer<RunRow> {
    app.store.run(key).await?.map(Json).ok_or_else(|| missing(key))
}

pub async fn report(State(app): State<App>, Path(key): Path<i64>) -> Answer<Report> {
    app.store.page(key).await?.map(|page| Json(page.report)).ok_or_else(|| missing(key))
}

/// The page is made here from the report's data. No markup that was pushed is ever served.
pub async fn page(State(app): State<App>, Path(key): Path<i64>) -> Result<Response, Problem> {
    let page = app.store.page(key).await?.ok_or_else(|| missing(key))?;
    let write = move || {
        let mut html = Vec::new();
        page.write_html(&mut html)?;
        anyhow::Ok(html)
    };
    let html = tokio::task::spawn_blocking(write).await.map_err(anyhow::Error::from)??;
    Ok(serve::page::report(html))
}

fn missing(key: i64) -> Problem {
    Problem::missing(format!("run {key}"))
}
