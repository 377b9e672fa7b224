//! Semantic memory: a history's failures, conversations and proposals, searched by meaning.
//!
//! Memory lags behind the history, so that adding a run never waits for the embedding model.
//! [`Memory::update`] embeds what is new, and [`Memory::search`] finds what has been embedded.

mod content;
mod fix;
mod search;
mod update;
mod vectors;

use std::sync::Arc;

use anyhow::{Result, ensure};
pub use content::{MemoryContent, MemoryKind};
pub use fix::{Fix, FixingIteration, PassingRun};
pub use search::Hit;
use tokio::sync::{Mutex, OnceCell};
pub use update::UpdateProgress;
use vectors::VectorIndex;

use crate::database::Database;

/// The memory of a history. Clones share the embedding model, which is loaded at first use.
#[derive(Clone)]
pub struct Memory {
    db: Database,
    index: Arc<OnceCell<VectorIndex>>,
    /// Concurrent updates would be correct, but would embed everything twice.
    updating: Arc<Mutex<()>>,
}

/// Something that memory needs is missing. The errors of [`Memory`] can be downcast to this.
#[derive(Clone, Debug, thiserror::Error)]
pub enum MemoryUnavailable {
    /// The embedding model or its runtime can't be loaded.
    #[error(
        "the embedding model is not at hand; run `forge-harness models pull embedder` once while \
         online, with pip installed, to download it ({0})"
    )]
    Model(forge_harness_verifier::Error),
    /// The database server does not have pgvector installed.
    #[error(
        "this Postgres lacks pgvector 0.8 or later; install it on the server (the package \
         postgresql-NN-pgvector, or the image pgvector/pgvector), and if an older one is in use, run \
         `ALTER EXTENSION vector UPDATE`"
    )]
    Pgvector,
    /// The database user may not create the extension.
    #[error(
        "pgvector is not switched on; have a superuser run `CREATE EXTENSION vector` in this database"
    )]
    Extension,
}

impl Memory {
    /// The memory of this history. Nothing is loaded until it is used.
    pub fn new(db: Database) -> Self {
        Self { db, index: Arc::default(), updating: Arc::default() }
    }

    /// Checks that the database can hold vectors, and loads the model, downloading it if need be.
    pub async fn load(&self) -> Result<()> {
        self.index().await.map(drop)
    }

    /// Embeds the runs and loops that are new or have changed, and calls `progress` as it goes.
    pub async fn update(
        &self,
        progress: impl FnMut(&UpdateProgress) + Send,
    ) -> Result<UpdateProgress> {
        let (index, _turn) = (self.index().await?, self.updating.lock().await);
        update::embed_pending(&self.db, index, progress).await
    }

    /// The memories that are nearest in meaning, the nearest first. This is for people: it finds
    /// and shows expected values and held-out cases.
    pub async fn search(&self, query: &MemoryQuery) -> Result<Vec<Hit>> {
        let hits = search::find(self, query, true, |_| Some(())).await?;
        Ok(hits.into_iter().map(|(hit, ())| hit).collect())
    }

    /// Searches for an agent. It ignores every text that may hold an expected value, and every
    /// memory for which `admit` returns `None`, so that not even the order or the number of hits
    /// reveals those.
    pub async fn search_among<T>(
        &self,
        query: &MemoryQuery,
        admit: impl Fn(&MemoryContent) -> Option<T>,
    ) -> Result<Vec<(Hit, T)>> {
        search::find(self, query, false, admit).await
    }

    async fn index(&self) -> Result<&VectorIndex> {
        self.index.get_or_try_init(|| VectorIndex::open(&self.db)).await
    }
}

/// The most hits that a search returns.
pub const MAX_HITS: usize = 100;
/// The length limit of a query's text.
pub const MAX_QUERY_CHARACTERS: usize = 4000;

/// What to search memory for.
#[derive(Clone, Debug)]
pub struct MemoryQuery {
    /// Free text.
    pub text: String,
    /// Only this kind of memory.
    pub kind: Option<MemoryKind>,
    /// Only this repository.
    pub repo: Option<String>,
    /// Only this package.
    pub package: Option<String>,
    /// Only the suites of this name.
    pub suite: Option<String>,
    /// How many hits to return, up to [`MAX_HITS`].
    pub limit: usize,
}

impl MemoryQuery {
    /// A query for five hits, without filters.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), kind: None, repo: None, package: None, suite: None, limit: 5 }
    }

    /// Refuses an empty or an overlong text.
    pub fn check(&self) -> Result<()> {
        let fits =
            !self.text.trim().is_empty() && self.text.chars().count() <= MAX_QUERY_CHARACTERS;
        ensure!(fits, "the query must hold 1 to {MAX_QUERY_CHARACTERS} characters");
        Ok(())
    }
}
