//! The review queue: the gate promotes, and a person approves or refuses, once and for good.

mod queue;
mod remedy;

use std::fmt;

use anyhow::{Context, Result};
pub use queue::{Promotion, Subject, promotion, waiting};
use remedy::{Earlier, Remedy};
use serde::{Deserialize, Serialize};
use sqlx::{Row, any::AnyRow};

use crate::store::{
    Store, Suite,
    sql::{self, SUITE, statement, text, variant, word},
};

const NAME_CHARS: usize = 100;
const REASON_CHARS: usize = 4000;

/// What a person says to a promotion.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    Approve,
    Refuse,
}

/// A decision that is not recorded yet.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Ballot {
    decision: Decision,
    name: String,
    reason: String,
    /// The promotion's, as the reviewer saw it.
    version: Option<String>,
}

/// A decision on the record.
#[derive(Debug, Serialize)]
pub struct Review {
    pub key: i64,
    subject: Subject,
    suite: Suite,
    /// The run's id, or the loop's.
    id: String,
    pub decision: Decision,
    pub name: String,
    reason: String,
    /// In milliseconds since 1970.
    decided: i64,
    #[serde(flatten)]
    remedy: Remedy,
}

/// What came of a ballot.
pub enum Decided {
    Now(Review),
    /// Another came first.
    Before(Review),
    /// The promotion is not the one that the reviewer saw.
    Changed,
}

impl Ballot {
    /// It without the space around its texts, or what is wrong with it.
    pub fn checked(self) -> Result<Self, String> {
        let check = |field: &str, text: &str, most: usize| match text.trim() {
            text if !text.chars().any(char::is_alphanumeric) => {
                Err(format!("a decision needs a {field}"))
            }
            text if text.chars().count() > most => {
                Err(format!("the {field} is longer than {most} characters"))
            }
            text => Ok(text.to_owned()),
        };
        let name = check("name", &self.name, NAME_CHARS)?;
        Ok(Self { name, reason: check("reason", &self.reason, REASON_CHARS)?, ..self })
    }
}

/// Records a decision, unless there is one. The table's key settles who was first.
pub async fn decide(store: &Store, promotion: &Promotion, ballot: Ballot) -> Result<Decided> {
    if ballot.version.is_some_and(|seen| seen != promotion.version) {
        return Ok(Decided::Changed);
    }
    let earlier = earlier(store, promotion.subject).await?;
    let Remedy { command, note } = Remedy::of(promotion, ballot.decision, &earlier);
    let sql = "INSERT INTO reviews (target, number, version, suite, id, decision, reviewer, reason, \
               decided, command, note) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11) \
               ON CONFLICT (target, number, version) DO NOTHING";
    let (target, number) = promotion.subject.columns();
    let insert = sqlx::query(sql).bind(target).bind(number).bind(&promotion.version);
    let insert = insert.bind(promotion.suite.key).bind(&promotion.id).bind(word(ballot.decision));
    let insert = insert.bind(text(&ballot.name)).bind(text(&ballot.reason)).bind(sql::now());
    let is_first = insert.bind(command).bind(note).execute(store.pool()).await?.rows_affected() > 0;
    let review = of(store, promotion).await?.context("the decision was not recorded")?;
    Ok(if is_first { Decided::Now(review) } else { Decided::Before(review) })
}

/// The decision on a promotion as it is now.
pub async fn of(store: &Store, promotion: &Promotion) -> Result<Option<Review>> {
    let (target, number) = promotion.subject.columns();
    let query = select("v.target = $1 AND v.number = $2 AND v.version = $3");
    let query = query.bind(target).bind(number).bind(promotion.version.clone());
    query.fetch_optional(store.pool()).await?.as_ref().map(Review::read).transpose()
}

/// The latest first.
pub async fn all(store: &Store, before: Option<i64>, limit: usize) -> Result<Vec<Review>> {
    let query = select("v.key < $1 ORDER BY v.key DESC LIMIT $2");
    let query = query.bind(before.unwrap_or(i64::MAX)).bind(sql::count(limit));
    query.fetch_all(store.pool()).await?.iter().map(Review::read).collect()
}

/// How many decisions there are.
pub async fn count(store: &Store) -> Result<i64> {
    Ok(sqlx::query_scalar("SELECT COUNT(*) FROM reviews").fetch_one(store.pool()).await?)
}

/// What the decisions on the other commits of its loop mean for `subject`.
async fn earlier(store: &Store, subject: Subject) -> Result<Earlier> {
    let Subject::Iteration { key, number } = subject else { return Ok(Earlier::default()) };
    let sql = "SELECT i.number, i.commit_id, v.decision FROM iterations i JOIN reviews v \
               ON v.target = i.loop_key AND v.number = i.number AND v.version = i.commit_id \
               WHERE i.loop_key = $1 ORDER BY i.number DESC";
    let mut earlier = Earlier::default();
    for row in sqlx::query(sql).bind(key).fetch_all(store.pool()).await? {
        let is_below = row.try_get::<i64, _>("number")? < number;
        match variant(&row, "decision")? {
            Decision::Refuse if is_below => earlier.refused.push(row.try_get("commit_id")?),
            Decision::Refuse => {}
            // Those below it have been merged or taken back already.
            Decision::Approve => return Ok(Earlier { is_merged: !is_below, ..earlier }),
        }
    }
    Ok(earlier)
}

fn select(condition: &str) -> sql::Statement {
    statement(format!(
        "SELECT v.*, {SUITE} FROM reviews v JOIN suites s ON s.key = v.suite WHERE {condition}"
    ))
}

impl Review {
    fn read(row: &AnyRow) -> Result<Self> {
        Ok(Self {
            key: row.try_get("key")?,
            subject: Subject::read(row)?,
            suite: Suite::read(row)?,
            id: row.try_get("id")?,
            decision: variant(row, "decision")?,
            name: row.try_get("reviewer")?,
            reason: row.try_get("reason")?,
            decided: row.try_get("decided")?,
            remedy: Remedy { command: row.try_get("command")?, note: row.try_get("note")? },
        })
    }
}

impl fmt::Display for Decision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Approve => "approved",
            Self::Refuse => "refused",
        })
    }
}
