//! Writes a loop's rows, all in one transaction.

use anyhow::Result;
use forge_harness_core::Digest;
use forge_harness_store::loops::{History, IterationResult};
use sqlx::AnyConnection;

use crate::{
    database::{
        Database,
        record::{record, upsert},
        spend::{self, Payment, SpendTotals},
        sql::{bigint, now, text},
        suites,
    },
    time,
    upload::{Added, LoopUpload},
};

pub async fn add(db: &Database, repo: &str, upload: &LoopUpload) -> Result<Added> {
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
