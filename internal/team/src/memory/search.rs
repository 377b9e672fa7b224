//! Turns a query into hits.

use std::collections::HashSet;

use anyhow::Result;
use serde::Serialize;
use sqlx::{FromRow, Row};

use super::{
    MAX_HITS, Memory, MemoryQuery,
    content::{MemoryContent, MemoryKind},
    fix::{self, Fix},
};
use crate::{
    database::{Database, sql::statement, suites::SuiteRow},
    upload::LocalRepo,
};

/// A memory has several wordings, so this many are fetched per hit. While that gives too few hits,
/// the number grows by the same factor.
const OVERFETCH: usize = 8;

/// A memory that is near a query. Times are milliseconds since 1970.
#[derive(Clone, Debug, Serialize)]
pub struct Hit {
    /// The cosine similarity of the query and the memory's nearest wording.
    pub similarity: f64,
    /// The memory's suite.
    pub suite: SuiteRow,
    /// The trial or the proposal that the nearest wording came from.
    #[serde(flatten)]
    pub content: MemoryContent,
    /// In how many runs or iterations the memory was seen.
    pub count: i64,
    /// When the first of them started.
    pub first_seen: i64,
    /// When the last of them started.
    pub last_seen: i64,
    /// The key of the last run or, for a proposal, of the last loop.
    pub source: i64,
    /// The id of that run or loop.
    pub source_id: String,
    /// What fixed it, if it is a failure that has been fixed.
    pub fix: Option<Fix>,
}

impl Hit {
    /// Completes the fix with the diff of its commits, if `repo` has them.
    pub fn read_diff(&mut self, repo: &LocalRepo) {
        if let Some(fix) = &mut self.fix {
            fix.read_diff(&repo.root);
        }
    }
}

/// The nearest memories that `admit` accepts, each with what it returned.
pub async fn find<T>(
    memory: &Memory,
    query: &MemoryQuery,
    with_sealed: bool,
    admit: impl Fn(&MemoryContent) -> Option<T>,
) -> Result<Vec<(Hit, T)>> {
    query.check()?;
    let (db, index) = (&memory.db, memory.index().await?);
    let (scope, limit) = (index.scope(query, with_sealed).await?, query.limit.min(MAX_HITS));
    let (mut hits, mut wordings, mut memories) = (Vec::new(), HashSet::new(), HashSet::new());
    let mut wanted = limit;
    while hits.len() < limit {
        wanted *= OVERFETCH;
        let nearest = index.nearest(&scope, wanted).await?;
        for (wording, similarity) in nearest.wordings {
            if hits.len() == limit {
                break;
            }
            if wordings.insert(wording)
                && let (memory, content) = read_wording(db, wording).await?
                && let Some(admitted) = admit(&content)
                && memories.insert(memory)
            {
                hits.push((read_hit(db, memory, content, similarity).await?, admitted));
            }
        }
        if nearest.is_complete {
            break;
        }
    }
    // The index is approximate, so a wider scan can find nearer wordings than a narrower one did.
    hits.sort_by(|a, b| b.0.similarity.total_cmp(&a.0.similarity));
    Ok(hits)
}

/// The key of a wording's memory, and the wording's content.
async fn read_wording(db: &Database, key: i64) -> Result<(i64, MemoryContent)> {
    let row = sqlx::query_as("SELECT memory, content FROM wordings WHERE key = $1").bind(key);
    let (memory, content): (i64, String) = row.fetch_one(db.pool()).await?;
    Ok((memory, serde_json::from_str(&content)?))
}

async fn read_hit(
    db: &Database,
    memory: i64,
    content: MemoryContent,
    similarity: f64,
) -> Result<Hit> {
    let sources = if content.kind() == MemoryKind::Proposal { "loops" } else { "runs" };
    let sql = format!(
        "SELECT t.suite, s.repo, s.package, s.name, g.source, t.id, g.seen, \
         (SELECT COUNT(*) FROM sightings WHERE memory = $1) AS count, \
         (SELECT MIN(seen) FROM sightings WHERE memory = $1) AS first_seen \
         FROM sightings g JOIN {sources} t ON t.key = g.source JOIN suites s ON s.key = t.suite \
         WHERE g.memory = $1 ORDER BY g.seen DESC, g.source DESC LIMIT 1"
    );
    let row = statement(sql).bind(memory).fetch_one(db.pool()).await?;
    let (suite, first_seen) = (SuiteRow::from_row(&row)?, row.try_get("first_seen")?);
    let fix = match &content {
        MemoryContent::Failure { case, .. } => {
            fix::find(db, memory, suite.key, case, first_seen).await?
        }
        _ => None,
    };
    Ok(Hit {
        similarity: similarity.clamp(-1.0, 1.0),
        suite,
        content,
        count: row.try_get("count")?,
        first_seen,
        last_seen: row.try_get("seen")?,
        source: row.try_get("source")?,
        source_id: row.try_get("id")?,
        fix,
    })
}
