//! Reads the history: suites, their cases and spend, runs and improve loops.

use axum::{
    Json,
    extract::{Path, Query},
    response::Response,
};
use forge_harness_store::report::Report;
use serde::{Deserialize, Serialize};
use tokio::task::spawn_blocking;

use super::paging::{self, List, Paging};
use crate::{
    database::{
        Database, Filter,
        cases::{self, CaseHistory},
        flaky::{self, FlakyCase},
        loops::{self, IterationRow, LoopRow},
        runs::{self, RunRow},
        spend::{self, SpendDay},
        suites::{self, SuiteRow},
        trend::{self, Point},
    },
    server::{
        self,
        error::{ApiError, ApiResult},
    },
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

pub async fn suites(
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

pub async fn suite(db: Database, Path(key): Path<i64>) -> ApiResult<SuiteDetails> {
    let suite = find_suite(&db, key).await?;
    Ok(Json(SuiteDetails { suite, branches: suites::branches(&db, key).await? }))
}

pub async fn trend(
    db: Database,
    Path(key): Path<i64>,
    Query(BranchParams { branch }): Query<BranchParams>,
    paging: Paging,
) -> ApiResult<List<Point>> {
    find_suite(&db, key).await?;
    paging::whole(trend::points(&db, key, branch.as_deref(), paging.limit()).await?)
}

pub async fn cases(
    db: Database,
    Path(key): Path<i64>,
    Query(CaseSearchParams { q }): Query<CaseSearchParams>,
    paging: Paging,
) -> ApiResult<List<String>> {
    find_suite(&db, key).await?;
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
    find_suite(&db, key).await?;
    paging::whole(flaky::flakiest(&db, key, branch.as_deref(), paging.limit()).await?)
}

pub async fn spend(db: Database, Query(filter): Query<Filter>) -> ApiResult<List<SpendDay>> {
    paging::whole(spend::by_day(&db, &filter).await?)
}

async fn find_suite(db: &Database, key: i64) -> Result<SuiteRow, ApiError> {
    suites::get(db, key).await?.ok_or_else(|| ApiError::not_found(format!("suite {key}")))
}

pub async fn runs(
    db: Database,
    Query(filter): Query<Filter>,
    paging: Paging,
) -> ApiResult<List<RunRow>> {
    let runs = runs::list(&db, &filter, paging.after()?, paging.to_fetch()).await?;
    Ok(Json(paging.of(runs, |run| run.key)))
}

pub async fn run(db: Database, Path(key): Path<i64>) -> ApiResult<RunRow> {
    runs::get(&db, key).await?.map(Json).ok_or_else(|| no_run(key))
}

pub async fn report(db: Database, Path(key): Path<i64>) -> ApiResult<Report> {
    runs::page(&db, key).await?.map(|page| Json(page.report)).ok_or_else(|| no_run(key))
}

/// Renders the page from the report's data, so that no pushed markup is ever served.
pub async fn report_page(db: Database, Path(key): Path<i64>) -> Result<Response, ApiError> {
    let page = runs::page(&db, key).await?.ok_or_else(|| no_run(key))?;
    let html = spawn_blocking(move || page.html()).await?.map_err(anyhow::Error::from)?;
    Ok(server::page::report(html))
}

fn no_run(key: i64) -> ApiError {
    ApiError::not_found(format!("run {key}"))
}

pub async fn loops(
    db: Database,
    Query(filter): Query<Filter>,
    paging: Paging,
) -> ApiResult<List<LoopRow>> {
    let loops = loops::list(&db, &filter, paging.after()?, paging.to_fetch()).await?;
    Ok(Json(paging.of(loops, |it| it.key)))
}

pub async fn improve_loop(db: Database, Path(key): Path<i64>) -> ApiResult<LoopRow> {
    find_loop(&db, key).await.map(Json)
}

pub async fn iterations(
    db: Database,
    Path(key): Path<i64>,
    paging: Paging,
) -> ApiResult<List<IterationRow>> {
    find_loop(&db, key).await?;
    paging.slice(loops::iterations(&db, key).await?).map(Json)
}

pub async fn iteration(
    db: Database,
    Path((key, number)): Path<(i64, i64)>,
) -> ApiResult<IterationRow> {
    let found = loops::iterations(&db, key).await?.into_iter().find(|it| it.number == number);
    found.map(Json).ok_or_else(|| ApiError::not_found(format!("iteration {number} of loop {key}")))
}

async fn find_loop(db: &Database, key: i64) -> Result<LoopRow, ApiError> {
    loops::get(db, key).await?.ok_or_else(|| ApiError::not_found(format!("loop {key}")))
}
