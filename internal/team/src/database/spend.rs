//! What model calls cost, with each call counted once.

use std::{collections::BTreeMap, ops::AddAssign};

use anyhow::Result;
use forge_harness_core::Spend;
use serde::Serialize;
use sqlx::{AnyConnection, FromRow, Row};

use super::{
    Database, Filter,
    sql::{Flag, Record, record, text, upsert},
};
use crate::time;

pub(super) const DAY: i64 = 24 * 60 * 60 * 1000;

/// The totals of some model calls, in types that both backends store.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, FromRow)]
pub struct SpendTotals {
    /// The calls that were sent.
    pub calls: i64,
    /// Their tokens, as far as they are known.
    pub tokens: i64,
    /// Their cost, as far as it is known.
    pub dollars: f64,
    /// The calls whose cost is unknown.
    pub unpriced_calls: i64,
}

/// What was spent on one day.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct SpendDay {
    /// The day's start, in UTC.
    pub day: i64,
    /// The spend of runs.
    pub runs: SpendTotals,
    /// The whole spend of the loops that started on this day.
    pub loops: SpendTotals,
}

/// The total spend of one run, shard or loop.
pub(super) struct Payment<'a> {
    /// The id of the run, shard or loop.
    pub payer: &'a str,
    pub is_loop: bool,
    pub started: i64,
    pub branch: Option<&'a str>,
    pub spend: Spend,
}

impl SpendTotals {
    /// Adds its columns to `row`.
    pub(super) fn added_to(self, mut row: Record) -> Record {
        let Self { calls, tokens, dollars, unpriced_calls: unpriced } = self;
        row.extend(
            record! { calls: calls, tokens: tokens, dollars: dollars, unpriced_calls: unpriced },
        );
        row
    }

    pub(super) fn since(self, before: Self) -> Self {
        Self {
            calls: self.calls - before.calls,
            tokens: self.tokens - before.tokens,
            dollars: self.dollars - before.dollars,
            unpriced_calls: self.unpriced_calls - before.unpriced_calls,
        }
    }
}

impl From<Spend> for SpendTotals {
    fn from(spend: Spend) -> Self {
        // These caps are far above any real figure, and low enough that no sum overflows.
        let capped = |count: u64| count.min(1 << 40) as i64;
        Self {
            calls: capped(spend.calls),
            tokens: capped(spend.tokens),
            dollars: spend.dollars.clamp(0.0, 1e12),
            unpriced_calls: capped(spend.unpriced_calls),
        }
    }
}

impl AddAssign for SpendTotals {
    fn add_assign(&mut self, more: Self) {
        self.calls += more.calls;
        self.tokens += more.tokens;
        self.dollars += more.dollars;
        self.unpriced_calls += more.unpriced_calls;
    }
}

/// The days on which a model was called, oldest first.
pub async fn by_day(db: &Database, filter: &Filter) -> Result<Vec<SpendDay>> {
    let sql = format!(
        "SELECT p.started / {DAY} AS day, p.is_loop, CAST(SUM(p.calls) AS BIGINT) AS calls, \
                CAST(SUM(p.tokens) AS BIGINT) AS tokens, SUM(p.dollars) AS dollars, \
                CAST(SUM(p.unpriced_calls) AS BIGINT) AS unpriced_calls \
         FROM payments p JOIN suites s ON s.key = p.suite \
         WHERE {} AND ($4 IS NULL OR p.branch = $4) AND p.calls > 0 GROUP BY 1, 2",
        Filter::CONDITION
    );
    let mut days = BTreeMap::new();
    for row in filter.bind(sql).fetch_all(db.pool()).await? {
        let day = row.try_get::<i64, _>("day")? * DAY;
        let day = days.entry(day).or_insert(SpendDay { day, ..SpendDay::default() });
        let is_loop: bool = row.try_get::<Flag, _>("is_loop")?.into();
        *if is_loop { &mut day.loops } else { &mut day.runs } = SpendTotals::from_row(&row)?;
    }
    Ok(days.into_values().collect())
}

/// Stores payments, except any that would lower a payer's total: a merge may report what a shard
/// had spent before that shard was resumed.
pub(super) async fn store(
    connection: &mut AnyConnection,
    suite: i64,
    payments: &[Payment<'_>],
) -> Result<()> {
    let mut rows = Vec::new();
    for &Payment { payer, is_loop, started, branch, spend } in payments {
        let totals = SpendTotals::from(spend);
        let sql = "SELECT 1 FROM payments WHERE suite = $1 AND payer = $2 AND calls > $3";
        let higher = sqlx::query(sql).bind(suite).bind(text(payer)).bind(totals.calls);
        if higher.fetch_optional(&mut *connection).await?.is_none() {
            // A shard may have run on another day than its merge.
            let started = time::from_id(payer).unwrap_or(started);
            rows.push(totals.added_to(record! {
                suite: suite, payer: payer, is_loop: is_loop, started: started, branch: branch,
            }));
        }
    }
    upsert(connection, "payments", "suite, payer", rows).await
}
