//! Improve loops and their iterations.

use anyhow::Result;
use forge_harness_core::Digest;
use forge_harness_store::loops::{CommitScores, History, Iteration, IterationResult};
use serde::Serialize;
use sqlx::{AnyConnection, FromRow, Row, any::AnyRow};

use super::{
    Database, Filter,
    spend::{self, Payment, SpendTotals},
    sql::{bigint, now, record, statement, text, upsert},
    suites::{self, SuiteRow, select_with_suite},
};
use crate::{
    time,
    upload::{Added, LoopUpload},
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

/// Writes a loop's rows, all in one transaction.
pub(super) async fn add(db: &Database, repo: &str, upload: &LoopUpload) -> Result<Added> {
    let LoopUpload { history, spend } = upload;
    let (id, digest) = (text(&history.id), Digest::of(serde_json::to_vec(upload)?).to_string());
    let count_of = |is: fn(&IterationResult) -> bool| {
        bigint(history.iterations.iter().filter(|iteration| is(&iteration.fate)).count())
    };
    let commits = count_of(|fate| matches!(fate, IterationResult::Committed { .. }));
    let reverted = count_of(|fate| matches!(fate, IterationResult::Reverted { .. }));
    let (iterations, spent) = (bigint(history.iterations.len()), SpendTotals::from(*spend));
    let held = bigint(history.held).min(iterations);

    let mut transaction = db.pool().begin().await?;
    let connection = &mut *transaction;
    let suite = suites::lock(connection, [repo, &history.package, &history.suite]).await?;
    let earlier = find(connection, suite, &id).await?;
    // None of these counts ever goes down, so they tell which of two uploads is the later.
    let progress = (iterations, held + reverted, spent.calls);
    if let Some((key, known, tried, checks, calls)) = &earlier
        && (*known == digest || (*tried, *checks, *calls) > progress)
    {
        transaction.rollback().await?;
        return Ok(Added::Known(*key));
    }
    let started = time::from_id(&id).unwrap_or_else(now);
    let [(start, start_scores), (head, scores)] = [history.after(0), history.after(history.held)];
    let row = record! {
        suite: suite, id: &id, digest: &digest, started: started, stored: now(),
        branch: &history.branch, start_commit: start, head_commit: head,
        start_score: start_scores.map(|it| it.visible),
        start_held_out: start_scores.and_then(|it| it.held_out),
        score: scores.map(|it| it.visible), held_out: scores.and_then(|it| it.held_out),
        iterations: iterations, commits: commits, reverted: reverted, held: held,
    };
    upsert(connection, "loops", "suite, id", vec![spent.added_to(row)]).await?;
    let key = find(connection, suite, &id).await?.ok_or(sqlx::Error::RowNotFound)?.0;
    add_iterations(connection, key, history).await?;
    let branch = Some(&*history.branch);
    let payment = Payment { payer: &id, is_loop: true, started, branch, spend: *spend };
    spend::store(connection, suite, &[payment]).await?;
    transaction.commit().await?;
    Ok(if earlier.is_some() { Added::Updated(key) } else { Added::New(key) })
}

/// The key, digest, iterations, held-out checks and calls of the stored loop with this id.
async fn find(
    connection: &mut AnyConnection,
    suite: i64,
    id: &str,
) -> Result<Option<(i64, String, i64, i64, i64)>> {
    let sql = "SELECT key, digest, iterations, held + reverted, calls FROM loops \
               WHERE suite = $1 AND id = $2";
    Ok(sqlx::query_as(sql).bind(suite).bind(id).fetch_optional(connection).await?)
}

async fn add_iterations(connection: &mut AnyConnection, key: i64, history: &History) -> Result<()> {
    let mut rows = Vec::new();
    for (index, iteration) in history.iterations.iter().enumerate() {
        let spent = match history.spent.get(index..index + 2) {
            Some(&[before, after]) => SpendTotals::from(after).since(before.into()),
            _ => SpendTotals::default(),
        };
        let (fate, commit, needs_review) = match &iteration.fate {
            IterationResult::Committed { commit, needs_review, .. } => {
                ("committed", Some(commit), *needs_review)
            }
            IterationResult::Reverted { commit } => ("reverted", Some(commit), false),
            IterationResult::Discarded { .. } => ("discarded", None, false),
            IterationResult::Refused { .. } => ("refused", None, false),
        };
        rows.push(spent.added_to(record! {
            loop_key: key, number: index + 1, fate: fate, commit_id: commit,
            needs_review: needs_review, iteration: &serde_json::to_string(iteration)?,
        }));
    }
    upsert(connection, "iterations", "loop_key, number", rows).await
}
