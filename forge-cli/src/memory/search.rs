//! From a query to its hits.

use std::collections::HashSet;

use anyhow::{Result, ensure};
use sqlx::Row;

use super::{
    Content, Hit, Kind, Memory,
    vectors::{self, Scope},
};
use crate::store::Suite;

/// The most hits that a search gives.
pub const MOST_HITS: usize = 100;
/// How long a query may be.
pub const MOST_QUERY_CHARACTERS: usize = 4000;
/// A memory has several wordings, so this many are fetched for each hit, and as many times more if
/// that is too few.
const SURPLUS: usize = 8;

/// What to search for.
#[derive(Clone, Debug)]
pub struct Query {
    /// In any words.
    pub text: String,
    /// Only this kind.
    pub kind: Option<Kind>,
    /// Only this repository.
    pub repo: Option<String>,
    /// Only this package.
    pub package: Option<String>,
    /// Only the suites of this name.
    pub suite: Option<String>,
    /// How many hits, up to [`MOST_HITS`].
    pub limit: usize,
}

impl Query {
    /// Five hits, of anything.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), kind: None, repo: None, package: None, suite: None, limit: 5 }
    }

    /// Refuses an empty or an overlong text.
    pub fn check(&self) -> Result<()> {
        let fits =
            !self.text.trim().is_empty() && self.text.chars().count() <= MOST_QUERY_CHARACTERS;
        ensure!(fits, "the query must hold 1 to {MOST_QUERY_CHARACTERS} characters");
        Ok(())
    }
}

impl Memory {
    /// The memories that are nearest in meaning, the nearest first. It is for people: it finds and
    /// shows expected values and held-out cases.
    pub async fn search(&self, query: &Query) -> Result<Vec<Hit>> {
        let hits = self.find(query, true, |_| Some(())).await?;
        Ok(hits.into_iter().map(|(hit, ())| hit).collect())
    }

    /// Searches as if there were no sealed wordings, and no memories but those that `admit` makes
    /// something of. So neither the order nor the number of hits tells of any other.
    pub(crate) async fn search_among<T>(
        &self,
        query: &Query,
        admit: impl Fn(&Content) -> Option<T>,
    ) -> Result<Vec<(Hit, T)>> {
        self.find(query, false, admit).await
    }

    async fn find<T>(
        &self,
        query: &Query,
        with_sealed: bool,
        admit: impl Fn(&Content) -> Option<T>,
    ) -> Result<Vec<(Hit, T)>> {
        query.check()?;
        let (model, limit) = (self.model().await?, query.limit.min(MOST_HITS));
        let vector = model.embedder.embed(&query.text).await?.vector;
        let scope = Scope::new(&model.identity, query, with_sealed);
        let (mut hits, mut met, mut found) = (Vec::new(), HashSet::new(), HashSet::new());
        let mut wanted = limit;
        while hits.len() < limit {
            wanted *= SURPLUS;
            let nearest = vectors::nearest(&self.store, &scope, &vector, wanted).await?;
            for (wording, similarity) in nearest.wordings {
                if hits.len() == limit {
                    break;
                }
                if met.insert(wording)
                    && let (memory, content) = self.wording(wording).await?
                    && let Some(admitted) = admit(&content)
                    && found.insert(memory)
                {
                    hits.push((self.hit(memory, content, similarity).await?, admitted));
                }
            }
            if nearest.complete {
                break;
            }
        }
        // A wider scan of an index can meet what a narrower one missed.
        hits.sort_by(|a, b| b.0.similarity.total_cmp(&a.0.similarity));
        Ok(hits)
    }

    /// Its memory's key, and its content.
    async fn wording(&self, key: i64) -> Result<(i64, Content)> {
        let row = sqlx::query_as("SELECT memory, content FROM wordings WHERE key = $1").bind(key);
        let (memory, content): (i64, String) = row.fetch_one(self.store.pool()).await?;
        Ok((memory, serde_json::from_str(&content)?))
    }

    async fn hit(&self, memory: i64, content: Content, similarity: f64) -> Result<Hit> {
        let sources = if content.kind() == Kind::Proposal { "loops" } else { "runs" };
        let sql = format!(
            "SELECT t.suite, s.repo, s.package, s.name, g.source, t.id, g.seen, \
             (SELECT COUNT(*) FROM sightings WHERE memory = $1) AS count, \
             (SELECT MIN(seen) FROM sightings WHERE memory = $1) AS first_seen \
             FROM sightings g JOIN {sources} t ON t.key = g.source JOIN suites s ON s.key = t.suite \
             WHERE g.memory = $1 ORDER BY g.seen DESC, g.source DESC LIMIT 1"
        );
        let row =
            crate::store::sql::statement(sql).bind(memory).fetch_one(self.store.pool()).await?;
        let mut hit = Hit {
            similarity: similarity.clamp(-1.0, 1.0),
            suite: Suite::read(&row)?,
            content,
            count: row.try_get("count")?,
            first_seen: row.try_get("first_seen")?,
            last_seen: row.try_get("seen")?,
            source: row.try_get("source")?,
            source_id: row.try_get("id")?,
            fix: None,
        };
        if let Content::Failure { case, .. } = &hit.content {
            hit.fix = self.fix(memory, case, &hit).await?;
        }
        Ok(hit)
    }
}
