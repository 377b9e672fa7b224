//! Improve loops and their iterations.

use anyhow::Result;
use sqlx::{Row, any::AnyRow};

use super::{
    Filter, IterationRow, LoopRow, Spent, Store, Suite,
    sql::{SUITE, SUITE_MATCHES, count, filtered, statement},
};
use crate::improve::Scores;

impl Store {
    /// Newest first. For the next page, give the key of this one's last.
    pub async fn loops(
        &self,
        filter: &Filter,
        before: Option<i64>,
        limit: usize,
    ) -> Result<Vec<LoopRow>> {
        let sql = select(&format!(
            "{SUITE_MATCHES} AND ($4 IS NULL OR l.branch = $4) \
             AND ($5 IS NULL OR (l.started, l.key) < (SELECT started, key FROM loops WHERE key = $5)) \
             ORDER BY l.started DESC, l.key DESC LIMIT $6"
        ));
        let rows =
            filtered(sql, filter).bind(before).bind(count(limit)).fetch_all(self.pool()).await?;
        rows.iter().map(LoopRow::read).collect()
    }

    /// The loop with this key.
    pub async fn improve_loop(&self, key: i64) -> Result<Option<LoopRow>> {
        let row = statement(select("l.key = $1")).bind(key).fetch_optional(self.pool()).await?;
        row.as_ref().map(LoopRow::read).transpose()
    }

    /// The iterations of the loop with this key, in order.
    pub async fn iterations(&self, key: i64) -> Result<Vec<IterationRow>> {
        let rows = sqlx::query("SELECT * FROM iterations WHERE loop_key = $1 ORDER BY number");
        let read = |row: &AnyRow| {
            Ok(IterationRow {
                number: row.try_get("number")?,
                iteration: serde_json::from_str(&row.try_get::<String, _>("iteration")?)?,
                spent: Spent::read(row)?,
            })
        };
        rows.bind(key).fetch_all(self.pool()).await?.iter().map(read).collect()
    }
}

fn select(condition: &str) -> String {
    format!("SELECT l.*, {SUITE} FROM loops l JOIN suites s ON s.key = l.suite WHERE {condition}")
}

impl LoopRow {
    fn read(row: &AnyRow) -> Result<Self> {
        let scores = |visible, held_out| -> Result<_> {
            let held_out = row.try_get(held_out)?;
            let visible: Option<f64> = row.try_get(visible)?;
            Ok(visible.map(|visible| Scores { visible, held_out }))
        };
        Ok(Self {
            key: row.try_get("key")?,
            id: row.try_get("id")?,
            suite: Suite::read(row)?,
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
            spent: Spent::read(row)?,
        })
    }
}
