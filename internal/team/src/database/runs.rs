//! Runs and their reports.

use anyhow::{Context, Result};
use forge_harness_gate::Verdict;
use serde::Serialize;
use sqlx::FromRow;

use super::{
    Database, Filter, Revision,
    spend::SpendTotals,
    sql::{Flag, Variant, statement, stored_by_name},
    suites::{SuiteRow, select_with_suite},
};
use crate::upload::{self, RunKind, RunPage};

/// A run, without its cases.
#[derive(Clone, Debug, PartialEq, Serialize, FromRow)]
pub struct RunRow {
    /// The run's key in this database. A resumed run keeps its key.
    pub key: i64,
    /// The run's id.
    pub id: String,
    /// The suite that ran.
    #[sqlx(flatten)]
    pub suite: SuiteRow,
    /// When the run started.
    pub started: i64,
    /// When it was added to the database, or last updated.
    pub stored: i64,
    /// What its results count for.
    #[sqlx(try_from = "Variant")]
    pub kind: RunKind,
    /// The code that it tested.
    #[serde(flatten)]
    #[sqlx(flatten)]
    pub revision: Revision,
    /// The verdict.
    #[sqlx(try_from = "Variant")]
    pub verdict: Verdict,
    /// The first reason for the verdict.
    pub reason: String,
    /// Whether it is a promotion with regressions.
    #[sqlx(try_from = "Flag")]
    pub needs_review: bool,
    /// The path of the pending snapshot that it left, relative to the workspace.
    pub pending_snapshot: Option<String>,
    /// The candidate's score.
    pub score: Option<f64>,
    /// The baseline's score.
    pub baseline_score: Option<f64>,
    /// How many cases were measured.
    pub cases: i64,
    /// How many cases passed.
    pub passed: i64,
    /// How many cases are proven worse.
    pub regressions: i64,
    /// How many cases are proven better.
    pub fixed: i64,
    /// How many cases had a critical failure.
    pub critical_failures: i64,
    /// The candidate's 95th percentile of latency, in seconds.
    pub p95_latency: Option<f64>,
    /// The candidate's mean cost per case, in dollars.
    pub cost: Option<f64>,
    /// What the whole run spent.
    #[sqlx(flatten)]
    pub spent: SpendTotals,
}

stored_by_name!(RunKind, Verdict);

/// Runs of every kind, newest first. For the next page, pass the key of the last one as `before`.
pub async fn list(
    db: &Database,
    filter: &Filter,
    before: Option<i64>,
    limit: usize,
) -> Result<Vec<RunRow>> {
    db.fetch_all(filter.newest("runs", before, limit)).await
}

/// The run with this key.
pub async fn get(db: &Database, key: i64) -> Result<Option<RunRow>> {
    db.fetch_optional(statement(select_with_suite("runs", "t.key = $1")).bind(key)).await
}

/// The runs with these keys, in any order.
pub(super) async fn get_many(db: &Database, keys: &[i64]) -> Result<Vec<RunRow>> {
    // SQL has no empty list, so this one starts with 0, which is no run's key.
    let keys: String = keys.iter().map(|key| format!(", {key}")).collect();
    let sql = select_with_suite("runs", &format!("t.key IN (0{keys})"));
    db.fetch_all(statement(sql).persistent(false)).await
}

/// The report and trials of the run with this key.
pub async fn page(db: &Database, key: i64) -> Result<Option<RunPage>> {
    let page = sqlx::query_scalar("SELECT page FROM pages WHERE run = $1").bind(key);
    let packed: Option<Vec<u8>> = page.fetch_optional(db.pool()).await?;
    let unpack = move || packed.map(|packed| upload::unpack(&packed, usize::MAX)).transpose();
    tokio::task::spawn_blocking(unpack).await?.context("can't read the stored report")
}
