//! Suites: their trends, their cases and their spend.

use axum::{
    Json,
    extract::{Path, Query},
};
use serde::{Deserialize, Serialize};

use super::paging::{self, List, Paging};
use crate::{
    database::{
        Database, Filter,
        cases::{self, CaseHistory},
        flaky::{self, FlakyCase},
        runs::{self, RunRow},
        spend::{self, SpendDay},
        suites::{self, SuiteRow},
        trend::{self, Point},
    },
    server::error::{ApiError, ApiResult},
};

/// How many commits' scores a suite is listed with.
const RECENT_SCORES: usize = 30;

#[derive(Serialize)]
pub struct SuiteOverview {
    #[serde(flatten)]
    suite: SuiteRow,
    last: Option<RunRow>,
    /// Oldest first.
    scores: Vec<f64>,
}

#[derive(Serialize)]
pub struct SuiteDetails {
    #[serde(flatten)]
    suite: SuiteRow,
    branches: Vec<String>,
}

#[derive(Deserialize)]
pub struct BranchParams {
    branch: Option<String>,
}

#[derive(Deserialize)]
pub struct CaseSearchParams {
    #[serde(default)]
    q: String,
}

#[derive(Deserialize)]
pub struct CaseParams {
    id: String,
    branch: Option<String>,
}

pub async fn list(
    db: Database,
    Query(filter): Query<Filter>,
    paging: Paging,
) -> ApiResult<List<SuiteOverview>> {
    let List { items: suites, next } = paging.slice(suites::list(&db, &filter).await?)?;
    let (branch, mut items) = (filter.branch.as_deref(), Vec::new());
    for suite in suites {
        let last = runs::list(&db, &suite.filter(branch), None, 1).await?.pop();
        let trend = trend::points(&db, suite.key, branch, RECENT_SCORES).await?;
        let scores = trend.iter().map(|point| point.score).collect();
        items.push(SuiteOverview { suite, last, scores });
    }
    Ok(Json(List { items, next }))
}

pub async fn one(db: Database, Path(key): Path<i64>) -> ApiResult<SuiteDetails> {
    let suite = find(&db, key).await?;
    Ok(Json(SuiteDetails { suite, branches: suites::branches(&db, key).await? }))
}

pub async fn trend(
    db: Database,
    Path(key): Path<i64>,
    Query(BranchParams { branch }): Query<BranchParams>,
    paging: Paging,
) -> ApiResult<List<Point>> {
    find(&db, key).await?;
    paging::whole(trend::points(&db, key, branch.as_deref(), paging.limit()).await?)
}

pub async fn cases(
    db: Database,
    Path(key): Path<i64>,
    Query(CaseSearchParams { q }): Query<CaseSearchParams>,
    paging: Paging,
) -> ApiResult<List<String>> {
    find(&db, key).await?;
    paging.slice(cases::ids(&db, key, &q).await?).map(Json)
}

pub async fn case(
    db: Database,
    Path(key): Path<i64>,
    Query(CaseParams { id, branch }): Query<CaseParams>,
) -> ApiResult<CaseHistory> {
    let history = cases::history(&db, key, &id, branch.as_deref()).await?;
    history.map(Json).ok_or_else(|| ApiError::not_found(format!("case `{id}` in suite {key}")))
}

pub async fn flaky(
    db: Database,
    Path(key): Path<i64>,
    Query(BranchParams { branch }): Query<BranchParams>,
    paging: Paging,
) -> ApiResult<List<FlakyCase>> {
    find(&db, key).await?;
    paging::whole(flaky::flakiest(&db, key, branch.as_deref(), paging.limit()).await?)
}

pub async fn spend(db: Database, Query(filter): Query<Filter>) -> ApiResult<List<SpendDay>> {
    paging::whole(spend::by_day(&db, &filter).await?)
}

async fn find(db: &Database, key: i64) -> Result<SuiteRow, ApiError> {
    suites::get(db, key).await?.ok_or_else(|| ApiError::not_found(format!("suite {key}")))
}
