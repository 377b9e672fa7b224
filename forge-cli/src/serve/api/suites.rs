//! Suites: their trends, their cases and their spend.

use axum::{Json, extract::State};
use serde::{Deserialize, Serialize};

use super::paging::{self, List, Paging};
use crate::{
    serve::{
        App,
        error::{Answer, Path, Problem, Query},
    },
    store::{CaseHistory, Filter, FlakyCase, Point, RunRow, SpendDay, Store, Suite},
};

/// How many commits' scores a suite is listed with.
const RECENT_SCORES: usize = 30;

#[derive(Serialize)]
pub struct Listed {
    #[serde(flatten)]
    suite: Suite,
    last: Option<RunRow>,
    /// Oldest first.
    scores: Vec<f64>,
}

#[derive(Serialize)]
pub struct WithBranches {
    #[serde(flatten)]
    suite: Suite,
    /// The hundred that had a run last, the latest first.
    branches: Vec<String>,
}

#[derive(Deserialize)]
pub struct OnBranch {
    branch: Option<String>,
}

#[derive(Deserialize)]
pub struct Search {
    #[serde(default)]
    q: String,
}

#[derive(Deserialize)]
pub struct OneCase {
    id: String,
    branch: Option<String>,
}

pub async fn list(
    State(App { store, .. }): State<App>,
    Query(filter): Query<Filter>,
    paging: Paging,
) -> Answer<List<Listed>> {
    let List { items: suites, next } = paging.slice(store.suites(&filter).await?)?;
    let listed = async |suite: Suite| {
        let Suite { repo, package, name, .. } = suite.clone();
        let (repo, package, branch) = (Some(repo), Some(package), filter.branch.clone());
        let own = Filter { repo, package, suite: Some(name), branch };
        let last = store.runs(&own, None, 1).await?.pop();
        let trend = store.trend(suite.key, own.branch.as_deref(), RECENT_SCORES).await?;
        anyhow::Ok(Listed { suite, last, scores: trend.iter().map(|point| point.score).collect() })
    };
    let mut items = Vec::new();
    for suite in suites {
        items.push(listed(suite).await?);
    }
    Ok(Json(List { items, next }))
}

pub async fn one(State(app): State<App>, Path(key): Path<i64>) -> Answer<WithBranches> {
    let suite = find(&app.store, key).await?;
    let sql = "SELECT branch FROM runs WHERE suite = $1 AND branch IS NOT NULL \
               GROUP BY branch ORDER BY MAX(started) DESC LIMIT 100";
    let branches = sqlx::query_scalar(sql).bind(key).fetch_all(app.store.pool()).await;
    Ok(Json(WithBranches { suite, branches: branches.map_err(anyhow::Error::from)? }))
}

pub async fn trend(
    State(App { store, .. }): State<App>,
    Path(key): Path<i64>,
    Query(OnBranch { branch }): Query<OnBranch>,
    paging: Paging,
) -> Answer<List<Point>> {
    find(&store, key).await?;
    paging::whole(store.trend(key, branch.as_deref(), paging.limit()).await?)
}

pub async fn cases(
    State(App { store, .. }): State<App>,
    Path(key): Path<i64>,
    Query(Search { q }): Query<Search>,
    paging: Paging,
) -> Answer<List<String>> {
    find(&store, key).await?;
    paging.slice(store.case_ids(key, &q).await?).map(Json)
}

pub async fn case(
    State(App { store, .. }): State<App>,
    Path(key): Path<i64>,
    Query(OneCase { id, branch }): Query<OneCase>,
) -> Answer<CaseHistory> {
    let history = store.case_history(key, &id, branch.as_deref()).await?;
    history.map(Json).ok_or_else(|| Problem::missing(format!("case `{id}` in suite {key}")))
}

pub async fn flaky(
    State(App { store, .. }): State<App>,
    Path(key): Path<i64>,
    Query(OnBranch { branch }): Query<OnBranch>,
    paging: Paging,
) -> Answer<List<FlakyCase>> {
    find(&store, key).await?;
    paging::whole(store.flakiest(key, branch.as_deref(), paging.limit()).await?)
}

pub async fn spend(State(app): State<App>, Query(filter): Query<Filter>) -> Answer<List<SpendDay>> {
    paging::whole(app.store.spend(&filter).await?)
}

async fn find(store: &Store, key: i64) -> Result<Suite, Problem> {
    let suites = store.suites(&Filter::default()).await?;
    let suite = suites.into_iter().find(|suite| suite.key == key);
    suite.ok_or_else(|| Problem::missing(format!("suite {key}")))
}
