//! A suite's score over commits.

use std::collections::HashMap;

use anyhow::Result;
use serde::Serialize;

use super::{
    Database,
    revision::{Revision, by_commit},
    runs::{self, RunRow},
    sql::{Flag, text},
};

/// A suite's results at one commit. Uncommitted changes are a point of their own.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Point {
    /// The mean score of the point's runs.
    pub score: f64,
    /// The mean of their p95 latencies, in seconds.
    pub p95_latency: Option<f64>,
    /// The mean of their costs per case, in dollars.
    pub cost: Option<f64>,
    /// How many runs it has: the commit's last, and the others that tested the same code.
    pub runs: usize,
    /// The last of those runs.
    pub last: RunRow,
}

/// A suite's last `limit` commits, oldest first. Only whole runs with a valid verdict count.
pub async fn points(
    db: &Database,
    suite: i64,
    branch: Option<&str>,
    limit: usize,
) -> Result<Vec<Point>> {
    // Whole rows are slow to fetch, so a few columns of every run first decide which are needed.
    let sql = "SELECT code, key, started, commit_id, committed, dirty FROM runs \
               WHERE suite = $1 AND ($2 IS NULL OR branch = $2) AND kind = 'whole' \
               AND verdict <> 'invalid' AND score IS NOT NULL ORDER BY started, key";
    let rows = sqlx::query_as(sql).bind(suite).bind(branch.map(text));
    let rows: Vec<(_, i64, _, _, _, Flag)> = rows.fetch_all(db.pool()).await?;
    let runs = rows.into_iter().map(|(code, key, started, commit, committed, dirty)| {
        let revision = Revision { commit, committed, dirty: dirty.into(), ..Revision::default() };
        (code, (key, revision, started))
    });
    let mut commits = by_commit(runs.collect(), |(_, revision, started)| (revision, *started));
    commits.drain(..commits.len().saturating_sub(limit));

    let keys: Vec<_> = commits.iter().flatten().map(|(key, ..)| *key).collect();
    let runs = runs::get_many(db, &keys).await?;
    let mut runs: HashMap<_, _> = runs.into_iter().map(|run| (run.key, run)).collect();
    let point = |commit: &Vec<_>| {
        Point::of(commit.iter().filter_map(|(key, _, _)| runs.remove(key)).collect())
    };
    Ok(commits.iter().filter_map(point).collect())
}

impl Point {
    fn of(mut runs: Vec<RunRow>) -> Option<Self> {
        let mean = |of: fn(&RunRow) -> Option<f64>| {
            let known = || runs.iter().filter_map(of);
            known().next().map(|_| known().sum::<f64>() / known().count() as f64)
        };
        Some(Self {
            score: mean(|run| run.score)?,
            p95_latency: mean(|run| run.p95_latency),
            cost: mean(|run| run.cost),
            runs: runs.len(),
            last: runs.pop()?,
        })
    }
}
