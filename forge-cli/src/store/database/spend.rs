//! What was spent, with each call counted once.

use std::collections::BTreeMap;

use anyhow::Result;
use forge_harness_core::Spend;
use sqlx::{AnyConnection, Row};

use super::{
    Filter, SpendDay, Spent, Store,
    sql::{SUITE_MATCHES, filtered, flag, upsert},
    text,
};
use crate::store::folder::time_in;

pub const DAY: i64 = 24 * 60 * 60 * 1000;

pub struct Payment<'a> {
    /// The id of a run or a loop.
    pub payer: &'a str,
    pub is_loop: bool,
    pub started: i64,
    pub branch: Option<&'a str>,
    pub spend: Spend,
}

/// What a payer has spent never goes down, though a merge may tell of a shard before it was resumed.
pub async fn record(connection: &mut AnyConnection, suite: i64, all: &[Payment<'_>]) -> Result<()> {
    let mut news = Vec::new();
    for payment in all {
        let sql = "SELECT 1 FROM payments WHERE suite = $1 AND payer = $2 AND calls > $3";
        let later = sqlx::query(sql).bind(suite).bind(text(payment.payer));
        let later = later.bind(Spent::from(payment.spend).calls).fetch_optional(&mut *connection);
        news.extend(later.await?.is_none().then_some(payment));
    }
    let columns = format!("is_loop, started, branch, {}", Spent::COLUMNS);
    upsert(connection, "payments", ["suite, payer", &columns], &news, |statement, payment| {
        let statement = (statement.bind(suite).bind(text(payment.payer)))
            .bind(i64::from(payment.is_loop))
            // A shard may have run on another day than its merge.
            .bind(time_in(payment.payer).unwrap_or(payment.started))
            .bind(payment.branch.map(text));
        Spent::from(payment.spend).bind(statement)
    })
    .await
}

impl Store {
    /// The days on which a model was called, oldest first.
    pub async fn spend(&self, filter: &Filter) -> Result<Vec<SpendDay>> {
        let sql = format!(
            "SELECT p.started / {DAY} AS day, p.is_loop, CAST(SUM(p.calls) AS BIGINT) AS calls, \
                    CAST(SUM(p.tokens) AS BIGINT) AS tokens, SUM(p.dollars) AS dollars, \
                    CAST(SUM(p.unpriced_calls) AS BIGINT) AS unpriced_calls \
             FROM payments p JOIN suites s ON s.key = p.suite \
             WHERE {SUITE_MATCHES} AND ($4 IS NULL OR p.branch = $4) AND p.calls > 0 GROUP BY 1, 2"
        );
        let mut days = BTreeMap::new();
        for row in filtered(sql, filter).fetch_all(self.pool()).await? {
            let day = row.try_get::<i64, _>("day")? * DAY;
            let day = days.entry(day).or_insert(SpendDay { day, ..SpendDay::default() });
            let by = if flag(&row, "is_loop")? { &mut day.loops } else { &mut day.runs };
            *by = Spent::read(&row)?;
        }
        Ok(days.into_values().collect())
    }
}
