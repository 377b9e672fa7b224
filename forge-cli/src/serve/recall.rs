//! Keeps the memory up to date for those who search it.
//!
//! Embedding a long history takes minutes, so it goes on in the background and a search gives what
//! there is so far. Nothing is loaded or downloaded until somebody searches.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use tokio::{
    sync::{Notify, watch},
    time,
};

use super::error;
use crate::{
    memory::{Hit, Memory, Query},
    store::Store,
};

/// How long a search waits for what is new to be embedded.
const PATIENCE: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub struct Recall {
    memory: Memory,
    wanted: Arc<Notify>,
    backlog: watch::Sender<Backlog>,
}

/// Counts runs and loops.
#[derive(Clone, Copy, Default)]
struct Backlog {
    left: usize,
    /// Since the server started.
    done: usize,
    /// How many updates have ended.
    updates: u64,
}

impl Recall {
    pub fn new(store: Store) -> Self {
        Self { memory: Memory::new(store), wanted: Arc::default(), backlog: Default::default() }
    }

    /// The hits, and how many runs and loops were not searched since they are not embedded yet.
    pub async fn search(&self, query: &Query) -> Result<(Vec<Hit>, usize)> {
        self.memory.load().await?;
        let mut backlog = self.backlog.subscribe();
        let updates = backlog.borrow().updates;
        self.wanted.notify_one();
        drop(time::timeout(PATIENCE, backlog.wait_for(|now| now.updates > updates)).await);
        let left = backlog.borrow().left;
        Ok((self.memory.search(query).await?, left))
    }

    /// How many runs and loops it has embedded.
    pub fn done(&self) -> usize {
        self.backlog.borrow().done
    }

    /// Updates the memory whenever it has been searched.
    pub async fn keep_up(self) {
        let mut said = error::Said::default();
        loop {
            self.wanted.notified().await;
            let before = *self.backlog.borrow();
            let tell = |left, done, ended| {
                let (done, updates) = (before.done + done, before.updates + ended);
                self.backlog.send_replace(Backlog { left, done, updates });
            };
            match self.memory.update(|it| tell(it.pending - it.done, it.done, 0)).await {
                Ok(updated) => {
                    said.only(updated.skipped.iter().map(|it| format!("can't remember {it}")));
                    tell(0, updated.done, 1);
                }
                Err(error) => {
                    said.only([format!("can't update the memory: {error:#}")]);
                    self.backlog.send_modify(|backlog| backlog.updates += 1);
                }
            }
        }
    }
}
