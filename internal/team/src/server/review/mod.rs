//! The review queue: the gate promotes, and a person approves or refuses, once.

mod decision;
mod queue;

use anyhow::{Context, Result};
pub use decision::ReviewForm;
use decision::{FollowUp, LoopReviews, ReviewDecision};
pub use queue::{Promotion, ReviewSubject, promotion, waiting};
use serde::Serialize;
use sqlx::{FromRow, Row};

use crate::database::{
    Database,
    sql::{self, Variant, statement, text, variant_name},
    suites::{SuiteRow, select_with_suite},
};

/// A recorded decision.
#[derive(Debug, Serialize, FromRow)]
pub struct ReviewRow {
    pub key: i64,
    #[sqlx(flatten)]
    subject: ReviewSubject,
    #[sqlx(flatten)]
    suite: SuiteRow,
    /// The run's id, or the loop's.
    id: String,
    #[sqlx(try_from = "Variant")]
    pub decision: ReviewDecision,
    #[sqlx(rename = "reviewer")]
    pub name: String,
    reason: String,
    /// In milliseconds since 1970.
    decided: i64,
    #[serde(flatten)]
    #[sqlx(flatten)]
    follow_up: FollowUp,
}

/// The result of submitting a decision.
pub enum Decided {
    Now(ReviewRow),
    /// Somebody else decided first.
    Before(ReviewRow),
    /// The promotion is not the one that the reviewer saw.
    Changed,
}

/// Records a decision, unless there is one. The table's unique key settles a race.
pub async fn decide(db: &Database, promotion: &Promotion, form: ReviewForm) -> Result<Decided> {
    if form.version.is_some_and(|seen| seen != promotion.version) {
        return Ok(Decided::Changed);
    }
    let others = loop_reviews(db, promotion.subject).await?;
    let FollowUp { command, note } = FollowUp::of(promotion, form.decision, &others);
    let sql = "INSERT INTO reviews (target, number, version, suite, id, decision, reviewer, reason, \
               decided, command, note) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11) \
               ON CONFLICT (target, number, version) DO NOTHING";
    let (target, number) = promotion.subject.columns();
    let insert = sqlx::query(sql).bind(target).bind(number).bind(&promotion.version);
    let insert =
        insert.bind(promotion.suite.key).bind(&promotion.id).bind(variant_name(form.decision));
    let insert = insert.bind(text(&form.name)).bind(text(&form.reason)).bind(sql::now());
    let is_first = insert.bind(command).bind(note).execute(db.pool()).await?.rows_affected() > 0;
    let review = get(db, promotion).await?.context("the decision was not recorded")?;
    Ok(if is_first { Decided::Now(review) } else { Decided::Before(review) })
}

/// The decision on the current version of a promotion.
pub async fn get(db: &Database, promotion: &Promotion) -> Result<Option<ReviewRow>> {
    let (target, number) = promotion.subject.columns();
    let query = select("t.target = $1 AND t.number = $2 AND t.version = $3");
    db.fetch_optional(query.bind(target).bind(number).bind(promotion.version.clone())).await
}

/// The decisions, the latest first.
pub async fn list(db: &Database, before: Option<i64>, limit: usize) -> Result<Vec<ReviewRow>> {
    let query = select("t.key < $1 ORDER BY t.key DESC LIMIT $2");
    db.fetch_all(query.bind(before.unwrap_or(i64::MAX)).bind(sql::bigint(limit))).await
}

/// How many decisions there are.
pub async fn count(db: &Database) -> Result<i64> {
    Ok(sqlx::query_scalar("SELECT COUNT(*) FROM reviews").fetch_one(db.pool()).await?)
}

/// What the decisions on the other commits of its loop mean for `subject`.
async fn loop_reviews(db: &Database, subject: ReviewSubject) -> Result<LoopReviews> {
    let ReviewSubject::Iteration { key, number } = subject else {
        return Ok(LoopReviews::default());
    };
    let sql = "SELECT i.number, i.commit_id, v.decision FROM iterations i JOIN reviews v \
               ON v.target = i.loop_key AND v.number = i.number AND v.version = i.commit_id \
               WHERE i.loop_key = $1 ORDER BY i.number DESC";
    let mut others = LoopReviews::default();
    for row in sqlx::query(sql).bind(key).fetch_all(db.pool()).await? {
        let is_below = row.try_get::<i64, _>("number")? < number;
        match row.try_get::<Variant, _>("decision")?.parse()? {
            ReviewDecision::Refuse if is_below => others.refused.push(row.try_get("commit_id")?),
            ReviewDecision::Refuse => {}
            // The commits before an approved one were already merged or reverted with it.
            ReviewDecision::Approve => return Ok(LoopReviews { is_merged: !is_below, ..others }),
        }
    }
    Ok(others)
}

fn select(condition: &str) -> sql::Statement {
    statement(select_with_suite("reviews", condition))
}
