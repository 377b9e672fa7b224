//! Improve loops and their iterations.

use anyhow::Result;
use forge_harness_store::loops::{CommitScores, Iteration};
use serde::Serialize;
use sqlx::{FromRow, Row, any::AnyRow};

use super::{
    Database, Filter,
    spend::SpendTotals,
    sql::statement,
    suites::{SuiteRow, select_with_suite},
};

/// An improve loop, without its iterations.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct LoopRow {
    /// The loop's key in this database.
    pub key: i64,
    /// The loop's id.
    pub id: String,
    /// The suite that it improves.
    pub suite: SuiteRow,
    /// When the loop started.
    pub started: i64,
    /// When it was added to the database, or last updated.
    pub stored: i64,
    /// The branch that holds its commits.
    pub branch: String,
    /// The commit that it started from.
    pub start: String,
    /// The scores at `start`.
    pub start_scores: Option<CommitScores>,
    /// The commit that its branch points to: the last that passed a held-out check.
    pub head: String,
    /// The scores at `head`.
    pub scores: Option<CommitScores>,
    /// How many iterations it has finished.
    pub iterations: i64,
    /// How many iterations were committed and not reverted.
    pub commits: i64,
    /// How many iterations were reverted.
    pub reverted: i64,
    /// The number of the iteration that made `head`, or 0.
    pub held: i64,
    /// The loop's total spend.
    pub spent: SpendTotals,
}

/// One iteration of a loop.
#[derive(Clone, Debug, Serialize)]
pub struct IterationRow {
    /// The iteration's number, from 1.
    pub number: i64,
    /// Its aims, diff, outcome and scores.
    #[serde(flatten)]
    pub iteration: Iteration,
    /// What it spent.
    pub spent: SpendTotals,
}

/// Loops, newest first. For the next page, pass the key of the last one as `before`.
pub async fn list(
    db: &Database,
    filter: &Filter,
    before: Option<i64>,
    limit: usize,
) -> Result<Vec<LoopRow>> {
    db.fetch_all(filter.newest("loops", before, limit)).await
}

/// The loop with this key.
pub async fn get(db: &Database, key: i64) -> Result<Option<LoopRow>> {
    db.fetch_optional(statement(select_with_suite("loops", "t.key = $1")).bind(key)).await
}

/// The iterations of the loop with this key, in order.
pub async fn iterations(db: &Database, key: i64) -> Result<Vec<IterationRow>> {
    let rows = sqlx::query("SELECT * FROM iterations WHERE loop_key = $1 ORDER BY number");
    let read = |row: &AnyRow| {
        Ok(IterationRow {
            number: row.try_get("number")?,
            iteration: serde_json::from_str(&row.try_get::<String, _>("iteration")?)?,
            spent: SpendTotals::from_row(row)?,
        })
    };
    rows.bind(key).fetch_all(db.pool()).await?.iter().map(read).collect()
}

impl FromRow<'_, AnyRow> for LoopRow {
    fn from_row(row: &AnyRow) -> sqlx::Result<Self> {
        let scores = |visible, held_out| -> sqlx::Result<_> {
            let held_out = row.try_get(held_out)?;
            let visible: Option<f64> = row.try_get(visible)?;
            Ok(visible.map(|visible| CommitScores { visible, held_out }))
        };
        Ok(Self {
            key: row.try_get("key")?,
            id: row.try_get("id")?,
            suite: SuiteRow::from_row(row)?,
            started: row.try_get("started")?,
            stored: row.try_get("stored")?,
            branch: row.try_get("branch")?,
            start: row.try_get("start_commit")?,
            start_scores: scores("start_score", "start_held_out")?,
            head: row.try_get("head_commit")?,
            scores: scores("score", "held_out")?,
            iterations: row.try_get("iterations")?,
            commits: row.try_get("commits")?,
            reverted: row.try_get("reverted")?,
            held: row.try_get("held")?,
            spent: SpendTotals::from_row(row)?,
        })
    }
}
