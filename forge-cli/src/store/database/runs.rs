//! Suites, their runs, and the score over commits.

use std::collections::HashMap;

use anyhow::{Context, Result};
use sqlx::{Row, any::AnyRow};

use super::{
    Filter, Point, Revision, RunRow, Spent, Store, Suite,
    sql::{SUITE, SUITE_MATCHES, count, filtered, flag, statement, variant},
    text,
};
use crate::store::{Page, parcel};

impl Store {
    /// The suites that have a run or a loop, by name. The filter's branch is ignored.
    pub async fn suites(&self, filter: &Filter) -> Result<Vec<Suite>> {
        let sql = format!("SELECT s.key AS suite, {SUITE} FROM suites s WHERE {SUITE_MATCHES}");
        let rows = filtered(sql, filter).fetch_all(self.pool()).await?;
        let mut suites = rows.iter().map(Suite::read).collect::<Result<Vec<_>>>()?;
        // Not in SQL, where the order depends on the server's locale.
        suites.sort_by(|a, b| (&a.repo, &a.package, &a.name).cmp(&(&b.repo, &b.package, &b.name)));
        Ok(suites)
    }

    /// Runs of every kind, newest first. For the next page, give the key of this one's last.
    pub async fn runs(
        &self,
        filter: &Filter,
        before: Option<i64>,
        limit: usize,
    ) -> Result<Vec<RunRow>> {
        let sql = select(&format!(
            "{SUITE_MATCHES} AND ($4 IS NULL OR r.branch = $4) \
             AND ($5 IS NULL OR (r.started, r.key) < (SELECT started, key FROM runs WHERE key = $5)) \
             ORDER BY r.started DESC, r.key DESC LIMIT $6"
        ));
        let rows = filtered(sql, filter).bind(before).bind(count(limit)).fetch_all(self.pool());
        rows.await?.iter().map(RunRow::read).collect()
    }

    /// The run with this key.
    pub async fn run(&self, key: i64) -> Result<Option<RunRow>> {
        let row = statement(select("r.key = $1")).bind(key).fetch_optional(self.pool()).await?;
        row.as_ref().map(RunRow::read).transpose()
    }

    /// The report and trials of the run with this key.
    pub async fn page(&self, key: i64) -> Result<Option<Page>> {
        let page = sqlx::query_scalar("SELECT page FROM pages WHERE run = $1").bind(key);
        let packed: Option<Vec<u8>> = page.fetch_optional(self.pool()).await?;
        let unpack = move || packed.map(|packed| parcel::unpack(&packed, usize::MAX)).transpose();
        tokio::task::spawn_blocking(unpack).await?.context("can't read the stored report")
    }

    /// A number that changes whenever a run or a loop is added or updated.
    pub async fn revision(&self) -> Result<i64> {
        let sql = "SELECT CAST(COALESCE(SUM(writes), 0) AS BIGINT) FROM suites";
        Ok(sqlx::query_scalar(sql).fetch_one(self.pool()).await?)
    }

    /// A suite's score at its last `limit` commits, oldest first. Only whole runs that were not
    /// invalid count.
    pub async fn trend(
        &self,
        suite: i64,
        branch: Option<&str>,
        limit: usize,
    ) -> Result<Vec<Point>> {
        // Whole rows are dear, so a few columns of all runs decide which are needed.
        let sql = "SELECT code, key, started, commit_id, committed, dirty FROM runs \
                   WHERE suite = $1 AND ($2 IS NULL OR branch = $2) AND kind = 'whole' \
                   AND verdict <> 'invalid' AND score IS NOT NULL ORDER BY started, key";
        let rows = sqlx::query_as(sql).bind(suite).bind(branch.map(text));
        let rows: Vec<(_, i64, _, _, _, i64)> = rows.fetch_all(self.pool()).await?;
        let runs = rows.into_iter().map(|(code, key, started, commit, committed, dirty)| {
            let revision = Revision { commit, committed, dirty: dirty != 0, ..Revision::default() };
            (code, (key, revision, started))
        });
        let mut commits = by_commit(runs.collect(), |(_, revision, started)| (revision, *started));
        commits.drain(..commits.len().saturating_sub(limit));

        let keys: Vec<_> = commits.iter().flatten().map(|(key, ..)| *key).collect();
        let mut runs = self.runs_by_key(&keys).await?;
        let point = |commit: &Vec<_>| {
            Point::of(commit.iter().filter_map(|(key, _, _)| runs.remove(key)).collect())
        };
        Ok(commits.iter().filter_map(point).collect())
    }

    async fn runs_by_key(&self, keys: &[i64]) -> Result<HashMap<i64, RunRow>> {
        // No key is 0, which keeps the list from being empty.
        let keys: String = keys.iter().map(|key| format!(", {key}")).collect();
        let rows = statement(select(&format!("r.key IN (0{keys})"))).persistent(false);
        let runs = rows.fetch_all(self.pool()).await?.into_iter().map(|row| RunRow::read(&row));
        runs.map(|run| run.map(|run| (run.key, run))).collect()
    }
}

fn select(condition: &str) -> String {
    format!("SELECT r.*, {SUITE} FROM runs r JOIN suites s ON s.key = r.suite WHERE {condition}")
}

/// Groups runs by commit. They come oldest first, each after its code. The groups are in the order
/// that the commits were made, so that going back to an old one does not make it new.
///
/// Uncommitted changes follow their commit, and a run outside git stands alone. A group keeps only
/// the runs of its last one's code, as a mean over different agents would be the score of none.
pub(super) fn by_commit<T>(runs: Vec<(String, T)>, of: fn(&T) -> (&Revision, i64)) -> Vec<Vec<T>> {
    let (mut groups, mut positions, mut first_runs) = (Vec::new(), HashMap::new(), HashMap::new());
    for (code, run) in runs {
        let (Revision { commit, committed, dirty, .. }, started) = of(&run);
        let next = groups.len();
        let (position, first_run) = match commit {
            None => (next, started),
            Some(commit) => (
                *positions.entry((commit.clone(), *dirty)).or_insert(next),
                *first_runs.entry(commit.clone()).or_insert(started),
            ),
        };
        if position == next {
            // git knows the time only to the second.
            groups.push(((committed.unwrap_or(first_run) / 1000, first_run, *dirty), Vec::new()));
        }
        groups[position].1.push((code, run));
    }
    groups.sort_by_key(|(order, _)| *order);
    let of_last_code = |(_, runs): (_, Vec<(String, T)>)| {
        let last = runs.last().map(|(code, _)| code.clone()).unwrap_or_default();
        runs.into_iter().filter(|(code, _)| *code == last).map(|(_, run)| run).collect()
    };
    groups.into_iter().map(of_last_code).collect()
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

impl Revision {
    pub(crate) const COLUMNS: &str = "commit_id, committed, subject, branch, dirty, pull_request";

    pub(crate) fn read(row: &AnyRow) -> Result<Self> {
        Ok(Self {
            commit: row.try_get("commit_id")?,
            committed: row.try_get("committed")?,
            subject: row.try_get("subject")?,
            branch: row.try_get("branch")?,
            dirty: flag(row, "dirty")?,
            pull_request: row.try_get("pull_request")?,
        })
    }
}

impl RunRow {
    fn read(row: &AnyRow) -> Result<Self> {
        Ok(Self {
            key: row.try_get("key")?,
            id: row.try_get("id")?,
            suite: Suite::read(row)?,
            started: row.try_get("started")?,
            stored: row.try_get("stored")?,
            kind: variant(row, "kind")?,
            revision: Revision::read(row)?,
            verdict: variant(row, "verdict")?,
            reason: row.try_get("reason")?,
            needs_review: flag(row, "needs_review")?,
            pending_snapshot: row.try_get("pending_snapshot")?,
            score: row.try_get("score")?,
            baseline_score: row.try_get("baseline_score")?,
            cases: row.try_get("cases")?,
            passed: row.try_get("passed")?,
            regressions: row.try_get("regressions")?,
            fixed: row.try_get("fixed")?,
            critical_failures: row.try_get("critical_failures")?,
            p95_latency: row.try_get("p95_latency")?,
            cost: row.try_get("cost")?,
            spent: Spent::read(row)?,
        })
    }
}
