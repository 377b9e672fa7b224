//! The promotions that can be reviewed.

use std::{fmt, str::FromStr};

use anyhow::{Result, anyhow};
use forge_harness_store::loops::{Iteration, IterationResult};
use serde::Serialize;
use sqlx::{FromRow, Row, any::AnyRow};

use crate::database::{
    Database, Revision,
    sql::{Flag, bigint, statement},
    suites::{SuiteRow, select_with_suite},
};

/// Every run that promoted, and every commit on a loop's branch. A commit that still waits for its
/// held-out check may be reverted, so it is left out.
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
    WHERE v.target = t.target AND v.number = t.number AND v.version = t.version)";

/// What was promoted.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum ReviewSubject {
    Run {
        key: i64,
    },
    /// `key` is the key of the iteration's loop.
    Iteration {
        key: i64,
        number: i64,
    },
}

/// A run that promoted, or a loop's commit.
#[derive(Debug, Serialize)]
pub struct Promotion {
    pub subject: ReviewSubject,
    /// Changes if the run or the iteration is replaced, which then needs a new review.
    pub version: String,
    pub suite: SuiteRow,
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

/// A cursor into the queue. It stays valid when the promotions before it are decided.
#[derive(Clone, Copy, Debug)]
pub struct QueuePosition([i64; 4]);

/// The promotions without a decision, and how many there are in all. The flagged come first, then
/// the newest, and a loop's commits in their order.
pub async fn waiting(
    db: &Database,
    after: Option<QueuePosition>,
    limit: usize,
) -> Result<(Vec<Promotion>, i64)> {
    let query = statement(select(&format!(
        "{UNDECIDED} AND (t.needs_review, t.started, t.target, -t.number) < ($1, $2, $3, $4) \
         ORDER BY t.needs_review DESC, t.started DESC, t.target DESC, t.number LIMIT $5"
    )));
    let QueuePosition(after) = after.unwrap_or(QueuePosition([i64::MAX; 4]));
    let query = after.into_iter().fold(query, |query, part| query.bind(part)).bind(bigint(limit));
    let rows = query.fetch_all(db.pool()).await?;
    let total = statement(format!("SELECT COUNT(*) FROM ({PROMOTIONS}) t WHERE {UNDECIDED}"));
    let total = total.fetch_one(db.pool()).await?.try_get(0)?;
    Ok((rows.iter().map(Promotion::read).collect::<Result<_>>()?, total))
}

/// `subject`, if it is a promotion.
pub async fn promotion(db: &Database, subject: ReviewSubject) -> Result<Option<Promotion>> {
    if matches!(subject, ReviewSubject::Iteration { number: 0, .. }) {
        return Ok(None);
    }
    let (target, number) = subject.columns();
    let query = statement(select("t.target = $1 AND t.number = $2")).bind(target).bind(number);
    query.fetch_optional(db.pool()).await?.as_ref().map(Promotion::read).transpose()
}

fn select(condition: &str) -> String {
    select_with_suite(&format!("({PROMOTIONS})"), condition)
}

impl ReviewSubject {
    /// The columns `target` and `number`. Iterations count from 1, which leaves 0 for a run.
    pub(super) fn columns(self) -> (i64, i64) {
        match self {
            Self::Run { key } => (key, 0),
            Self::Iteration { key, number } => (key, number),
        }
    }
}

impl FromRow<'_, AnyRow> for ReviewSubject {
    fn from_row(row: &AnyRow) -> sqlx::Result<Self> {
        let key = row.try_get("target")?;
        Ok(match row.try_get("number")? {
            0 => Self::Run { key },
            number => Self::Iteration { key, number },
        })
    }
}

impl Promotion {
    pub fn position(&self) -> QueuePosition {
        let (target, number) = self.subject.columns();
        QueuePosition([self.flagged.into(), self.started, target, -number])
    }

    fn read(row: &AnyRow) -> Result<Self> {
        let iteration: Option<String> = row.try_get("iteration")?;
        let (reason, score) = match iteration.as_deref().map(serde_json::from_str).transpose()? {
            Some(Iteration { aims, fate: IterationResult::Committed { scores, .. }, .. }) => {
                let aims = if aims.is_empty() { "latency or cost".into() } else { aims.join(", ") };
                (format!("it aimed at {aims}"), Some(scores.visible))
            }
            _ => (row.try_get("reason")?, row.try_get("score")?),
        };
        Ok(Self {
            subject: ReviewSubject::from_row(row)?,
            version: row.try_get("version")?,
            suite: SuiteRow::from_row(row)?,
            id: row.try_get("id")?,
            started: row.try_get("started")?,
            flagged: row.try_get::<Flag, _>("needs_review")?.into(),
            revision: Revision::from_row(row)?,
            reason,
            score,
            pending_snapshot: row.try_get("pending_snapshot")?,
        })
    }
}

impl fmt::Display for QueuePosition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.map(|part| part.to_string()).join("."))
    }
}

impl FromStr for QueuePosition {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let parts = text.split('.').map(str::parse).collect::<Result<Vec<_>, _>>()?;
        parts.try_into().map(Self).map_err(|_| anyhow!("a position has four parts"))
    }
}
