//! Writes a loop's rows, all in one transaction.

use anyhow::Result;
use forge_harness_core::{Digest, Spend};
use sqlx::AnyConnection;

use super::{
    Spent, Store, now,
    spend::{self, Payment},
    sql::{self, count, upsert},
    text,
};
use crate::{
    improve::{Fate, History},
    store::{Added, LoopParcel, folder::time_in},
};

const COLUMNS: &str = "digest, started, stored, branch, start_commit, start_score, start_held_out, \
                       head_commit, score, held_out, iterations, commits, reverted, held";

/// A loop's iterations, its checks of the held-out cases, and its calls. None ever goes down.
type Progress = (i64, i64, i64);

impl Store {
    pub(super) async fn add_loop(&self, repo: &str, parcel: &LoopParcel) -> Result<Added> {
        let LoopParcel { history, spend } = parcel;
        let (id, digest) = (text(&history.id), Digest::of(serde_json::to_vec(parcel)?).to_string());
        let fates = |is: fn(&Fate) -> bool| {
            count(history.iterations.iter().filter(|iteration| is(&iteration.fate)).count())
        };
        let commits = fates(|fate| matches!(fate, Fate::Committed { .. }));
        let reverted = fates(|fate| matches!(fate, Fate::Reverted { .. }));
        let (iterations, spent) = (count(history.iterations.len()), Spent::from(*spend));
        let held = count(history.held).min(iterations);

        let mut transaction = self.pool().begin().await?;
        let connection = &mut *transaction;
        let suite = sql::lock_suite(connection, [repo, &history.package, &history.suite]).await?;
        let earlier = find(connection, suite, &id).await?;
        if let Some((key, known, progress)) = &earlier
            && (*known == digest || *progress > (iterations, held + reverted, spent.calls))
        {
            transaction.rollback().await?;
            return Ok(Added::Known(*key));
        }
        let started = time_in(&id).unwrap_or_else(now);
        let columns = format!("{COLUMNS}, {}", Spent::COLUMNS);
        upsert(connection, "loops", ["suite, id", &columns], &[()], |statement, ()| {
            let mut statement = (statement.bind(suite).bind(id.clone()).bind(digest.clone()))
                .bind(started)
                .bind(now())
                .bind(text(&history.branch));
            for (commit, scores) in [history.after(0), history.after(history.held)] {
                statement = (statement.bind(text(commit)))
                    .bind(scores.map(|scores| scores.visible))
                    .bind(scores.and_then(|scores| scores.held_out));
            }
            spent.bind(statement.bind(iterations).bind(commits).bind(reverted).bind(held))
        })
        .await?;
        let key = find(connection, suite, &id).await?.ok_or(sqlx::Error::RowNotFound)?.0;
        add_iterations(connection, key, history).await?;
        let branch = Some(&*history.branch);
        let payment = Payment { payer: &id, is_loop: true, started, branch, spend: *spend };
        spend::record(connection, suite, &[payment]).await?;
        transaction.commit().await?;
        Ok(if earlier.is_some() { Added::Updated(key) } else { Added::New(key) })
    }
}

/// A loop's key, digest and progress.
async fn find(
    connection: &mut AnyConnection,
    suite: i64,
    id: &str,
) -> Result<Option<(i64, String, Progress)>> {
    let sql = "SELECT key, digest, iterations, held + reverted, calls FROM loops \
               WHERE suite = $1 AND id = $2";
    let row = sqlx::query_as(sql).bind(suite).bind(id).fetch_optional(connection).await?;
    Ok(row
        .map(|(key, digest, iterations, checks, calls)| (key, digest, (iterations, checks, calls))))
}

async fn add_iterations(connection: &mut AnyConnection, key: i64, history: &History) -> Result<()> {
    let mut rows = Vec::new();
    for (index, iteration) in history.iterations.iter().enumerate() {
        let spent = match history.spent.get(index..index + 2) {
            Some(&[before, after]) => between(before, after),
            _ => Spent::default(),
        };
        rows.push((count(index + 1), &iteration.fate, serde_json::to_string(iteration)?, spent));
    }
    let columns = format!("fate, commit_id, needs_review, iteration, {}", Spent::COLUMNS);
    let columns = ["loop_key, number", &columns];
    upsert(connection, "iterations", columns, &rows, |statement, (number, fate, json, spent)| {
        let (fate, commit, needs_review) = match fate {
            Fate::Committed { commit, needs_review, .. } => {
                ("committed", Some(commit), *needs_review)
            }
            Fate::Reverted { commit } => ("reverted", Some(commit), false),
            Fate::Discarded { .. } => ("discarded", None, false),
            Fate::Refused { .. } => ("refused", None, false),
        };
        let statement =
            statement.bind(key).bind(*number).bind(fate).bind(commit.map(|it| text(it)));
        spent.bind(statement.bind(i64::from(needs_review)).bind(json.clone()))
    })
    .await
}

fn between(before: Spend, after: Spend) -> Spent {
    let [before, after] = [before, after].map(Spent::from);
    Spent {
        calls: after.calls - before.calls,
        tokens: after.tokens - before.tokens,
        dollars: after.dollars - before.dollars,
        unpriced_calls: after.unpriced_calls - before.unpriced_calls,
    }
}
