//! Searches memory, and updates it in the background.
//!
//! Embedding a long history takes minutes, so a search does not wait for that, and returns what
//! is embedded so far. Nothing is loaded or downloaded until somebody searches.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use axum::{
    Json,
    extract::{Query, State},
};
use serde::{Deserialize, Serialize};
use tokio::{
    sync::{Notify, watch},
    task::spawn_blocking,
    time,
};

use super::{
    AppState,
    error::{self, ApiError, ApiResult},
};
use crate::{
    database::{Database, Filter},
    memory::{Hit, MAX_HITS, Memory, MemoryKind, MemoryQuery},
};

/// How long a search waits for what is new to be embedded.
const UPDATE_WAIT: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub struct BackgroundMemory {
    memory: Memory,
    wanted: Arc<Notify>,
    backlog: watch::Sender<Backlog>,
}

#[derive(Clone, Copy, Default)]
struct Backlog {
    /// The runs and loops that wait to be embedded.
    left: usize,
    /// The runs and loops that were embedded since the server started.
    done: usize,
    /// How many updates have ended.
    updates: u64,
}

impl BackgroundMemory {
    pub fn new(db: Database) -> Self {
        Self { memory: Memory::new(db), wanted: Arc::default(), backlog: Default::default() }
    }

    /// The hits, and how many runs and loops were not searched since they are not embedded yet.
    async fn search(&self, query: &MemoryQuery) -> Result<(Vec<Hit>, usize)> {
        self.memory.load().await?;
        let mut backlog = self.backlog.subscribe();
        let updates = backlog.borrow().updates;
        self.wanted.notify_one();
        drop(time::timeout(UPDATE_WAIT, backlog.wait_for(|now| now.updates > updates)).await);
        let left = backlog.borrow().left;
        Ok((self.memory.search(query).await?, left))
    }

    /// How many runs and loops were embedded since the server started.
    pub fn done(&self) -> usize {
        self.backlog.borrow().done
    }

    /// Updates the memory whenever it has been searched.
    pub async fn update_on_demand(self) {
        let mut errors = error::ErrorLog::default();
        loop {
            self.wanted.notified().await;
            let before = *self.backlog.borrow();
            let publish = |left, done, ended| {
                let (done, updates) = (before.done + done, before.updates + ended);
                self.backlog.send_replace(Backlog { left, done, updates });
            };
            match self.memory.update(|it| publish(it.pending - it.done, it.done, 0)).await {
                Ok(updated) => {
                    errors.set(updated.skipped.iter().map(|it| format!("can't remember {it}")));
                    publish(0, updated.done, 1);
                }
                Err(error) => {
                    errors.set([format!("can't update the memory: {error:#}")]);
                    self.backlog.send_modify(|backlog| backlog.updates += 1);
                }
            }
        }
    }
}

#[derive(Deserialize)]
pub struct SearchParams {
    q: String,
    kind: Option<MemoryKind>,
    limit: Option<usize>,
}

#[derive(Serialize)]
pub struct MemoryHits {
    /// The nearest first.
    items: Vec<Hit>,
    /// How many runs and loops are not embedded yet.
    pending: usize,
}

pub async fn search(
    State(AppState { live, repo, .. }): State<AppState>,
    Query(SearchParams { q, kind, limit }): Query<SearchParams>,
    Query(filter): Query<Filter>,
) -> ApiResult<MemoryHits> {
    let (Filter { repo: name, package, suite, .. }, limit) = (filter, limit.unwrap_or(10));
    if !(1..=MAX_HITS).contains(&limit) {
        return Err(ApiError::bad_request(format!("`limit` goes from 1 to {MAX_HITS}")));
    }
    let query = MemoryQuery { text: q, kind, repo: name, package, suite, limit };
    query.check().map_err(ApiError::bad_request)?;
    let (mut items, pending) = live.memory.search(&query).await?;
    let with_diffs = move || {
        repo.iter().for_each(|repo| items.iter_mut().for_each(|hit| hit.read_diff(repo)));
        Json(MemoryHits { items, pending })
    };
    Ok(spawn_blocking(with_diffs).await?)
}
