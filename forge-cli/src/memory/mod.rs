//! Semantic memory: a history's failures, conversations and proposals, found by meaning.
//!
//! It trails the history, so adding a run never waits for the model: [`Memory::update`] embeds what
//! is new, and [`Memory::search`] finds what has been embedded.

mod entry;
mod fix;
mod hit;
mod search;
mod update;
mod vectors;

use std::sync::Arc;

use anyhow::Result;
use forge_harness_verifier::{Embedder, Source};
pub use hit::{Content, Fix, FixingIteration, Hit, Kind, Passed};
pub use search::{MOST_HITS, MOST_QUERY_CHARACTERS, Query};
use tokio::sync::{Mutex, OnceCell};
pub use update::Updated;

use crate::store::Store;

/// The memory of a history. Its clones share the model, which is loaded at first use.
#[derive(Clone)]
pub struct Memory {
    store: Store,
    model: Arc<OnceCell<Model>>,
    /// Two updates at once would be right, and would embed everything twice.
    updating: Arc<Mutex<()>>,
}

struct Model {
    embedder: Embedder,
    /// Stored with each vector, as those of two models can't be compared.
    identity: String,
}

/// What memory needs and does not have. Its methods' errors can be downcast to this.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Lack {
    /// The embedding model or its runtime.
    #[error(
        "the embedding model is not at hand; run `forge-harness models pull embedder` once while \
         online, with pip installed, to download it ({0})"
    )]
    Model(forge_harness_verifier::Error),
    /// The extension's files, on the database's server.
    #[error(
        "this Postgres lacks pgvector 0.8 or later; install it on the server (the package \
         postgresql-NN-pgvector, or the image pgvector/pgvector), and if an older one is in use, run \
         `ALTER EXTENSION vector UPDATE`"
    )]
    Pgvector,
    /// The right to switch the extension on.
    #[error(
        "pgvector is not switched on; have a superuser run `CREATE EXTENSION vector` in this database"
    )]
    Extension,
}

impl Memory {
    /// The memory of this history. It costs nothing until it is used.
    pub fn new(store: Store) -> Self {
        Self { store, model: Arc::default(), updating: Arc::default() }
    }

    /// Loads the model, downloading it if need be, and checks that the database can hold vectors.
    pub async fn load(&self) -> Result<()> {
        self.model().await.map(drop)
    }

    async fn model(&self) -> Result<&Model> {
        let load = async || {
            vectors::prepare(&self.store).await?;
            let source = Source::minilm();
            let embedder = Embedder::load(&source).await.map_err(Lack::Model)?;
            Ok(Model { embedder, identity: source.fingerprint()? })
        };
        self.model.get_or_try_init(load).await
    }
}
