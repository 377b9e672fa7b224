//! What is up for review.

use std::{fmt, str::FromStr};

use anyhow::{Result, anyhow};
use serde::Serialize;
use sqlx::{Row, any::AnyRow};

use crate::{
    improve::{Fate, Iteration},
    store::{
        Revision, Store, Suite,
        sql::{SUITE, count, flag, statement},
    },
};

/// Every run that promoted, and every commit on a loop's branch. One that still waits for its
/// held-out check may be taken back, so it is not here yet.
const PROMOTIONS: &str = "\
    SELECT r.key AS target, CAST(0 AS BIGINT) AS number, r.digest AS version, r.suite, r.id, \
           r.started, r.needs_review, r.commit_id, r.committed, r.subject, r.branch, r.dirty, \
           r.pull_request, r.reason, r.score, r.pending_snapshot, NULL AS iteration \
    FROM runs r WHERE r.verdict = 'promote' \
    UNION ALL \
    SELECT l.key, i.number, i.commit_id, l.suite, l.id, \
           l.started, i.needs_review, i.commit_id, NULL, NULL, l.branch, 0, \
           NULL, NULL, NULL, NULL, i.iteration \
    FROM iterations i JOIN loops l ON l.key = i.loop_key \
    WHERE i.fate = 'committed' AND i.number <= l.held";
const UNDECIDED: &str = "NOT EXISTS (SELECT 1 FROM reviews v \
    WHERE v.target = p.target AND v.number = p.number AND v.version = p.version)";

/// What was promoted.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Subject {
    Run {
        key: i64,
    },
    /// `key` is its loop's.
    Iteration {
        key: i64,
        number: i64,
    },
}

/// A run that promoted, or a loop's commit.
#[derive(Debug, Serialize)]
pub struct Promotion {
    pub subject: Subject,
    /// Changes if it is replaced by another of its name, which then needs a review of its own.
    pub version: String,
    pub suite: Suite,
    /// The run's id, or the loop's.
    pub id: String,
    pub started: i64,
    /// Whether it has regressions.
    pub flagged: bool,
    pub revision: Revision,
    pub reason: String,
    pub score: Option<f64>,
    /// The snapshot that a run recorded, if nobody had accepted it when it ended.
    #[serde(skip)]
    pub pending_snapshot: Option<String>,
}

/// A place in the queue, which stays when those before it are decided.
#[derive(Clone, Copy, Debug)]
pub struct Position([i64; 4]);

/// The promotions without a decision, and how many there are in all. The flagged come first, then
/// the newest, and a loop's commits in their order.
pub async fn waiting(
    store: &Store,
    after: Option<Position>,
    limit: usize,
) -> Result<(Vec<Promotion>, i64)> {
    let query = statement(select(&format!(
        "{UNDECIDED} AND (p.needs_review, p.started, p.target, -p.number) < ($1, $2, $3, $4) \
         ORDER BY p.needs_review DESC, p.started DESC, p.target DESC, p.number LIMIT $5"
    )));
    let Position(after) = after.unwrap_or(Position([i64::MAX; 4]));
    let query = after.into_iter().fold(query, |query, part| query.bind(part)).bind(count(limit));
    let rows = query.fetch_all(store.pool()).await?;
    let total = statement(format!("SELECT COUNT(*) FROM ({PROMOTIONS}) p WHERE {UNDECIDED}"));
    let total = total.fetch_one(store.pool()).await?.try_get(0)?;
    Ok((rows.iter().map(Promotion::read).collect::<Result<_>>()?, total))
}

/// `subject`, if it is a promotion.
pub async fn promotion(store: &Store, subject: Subject) -> Result<Option<Promotion>> {
    if matches!(subject, Subject::Iteration { number: 0, .. }) {
        return Ok(None);
    }
    let (target, number) = subject.columns();
    let query = statement(select("p.target = $1 AND p.number = $2")).bind(target).bind(number);
    query.fetch_optional(store.pool()).await?.as_ref().map(Promotion::read).transpose()
}

fn select(condition: &str) -> String {
    format!(
        "SELECT p.*, {SUITE} FROM ({PROMOTIONS}) p JOIN suites s ON s.key = p.suite WHERE {condition}"
    )
}

impl Subject {
    /// Its `target` and `number`. Iterations count from 1, which leaves 0 for a run.
    pub(super) fn columns(self) -> (i64, i64) {
        match self {
            Self::Run { key } => (key, 0),
            Self::Iteration { key, number } => (key, number),
        }
    }

    pub(super) fn read(row: &AnyRow) -> Result<Self> {
        let key = row.try_get("target")?;
        Ok(match row.try_get("number")? {
            0 => Self::Run { key },
            number => Self::Iteration { key, number },
        })
    }
}

impl Promotion {
    pub fn position(&self) -> Position {
        let (target, number) = self.subject.columns();
        Position([self.flagged.into(), self.started, target, -number])
    }

    fn read(row: &AnyRow) -> Result<Self> {
        let iteration: Option<String> = row.try_get("iteration")?;
        let (reason, score) = match iteration.as_deref().map(serde_json::from_str).transpose()? {
            Some(Iteration { aims, fate: Fate::Committed { scores, .. }, .. }) => {
                let aims = if aims.is_empty() { "latency or cost".into() } else { aims.join(", ") };
                (format!("it aimed at {aims}"), Some(scores.visible))
            }
            _ => (row.try_get("reason")?, row.try_get("score")?),
        };
        Ok(Self {
            subject: Subject::read(row)?,
            version: row.try_get("version")?,
            suite: Suite::read(row)?,
            id: row.try_get("id")?,
            started: row.try_get("started")?,
            flagged: flag(row, "needs_review")?,
            revision: Revision::read(row)?,
            reason,
            score,
            pending_snapshot: row.try_get("pending_snapshot")?,
        })
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.map(|part| part.to_string()).join("."))
    }
}

impl FromStr for Position {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let parts = text.split('.').map(str::parse).collect::<Result<Vec<_>, _>>()?;
        parts.try_into().map(Self).map_err(|_| anyhow!("a position has four parts"))
    }
}
