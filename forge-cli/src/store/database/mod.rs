//! The database. Every statement is written once, in the SQL that SQLite and Postgres share.

mod add_loop;
mod add_run;
mod case;
mod flaky;
mod index;
mod location;
mod loops;
mod merges;
mod migrations;
mod rows;
mod runs;
mod spend;
pub(crate) mod sql;

use std::{fs, time::Duration};

use anyhow::{Context, Result, anyhow};
pub use flaky::FLAKY_RUNS;
pub use index::Indexed;
pub use location::{Backend, Database, DatabaseArgs};
pub use rows::*;
pub(crate) use sql::{now, text};
use sqlx::{AnyConnection, AnyPool, Connection, Executor, any::AnyPoolOptions};

use super::{Added, Content, Parcel};

const CONNECTIONS: u32 = 8;
/// How long to wait for a connection.
const PATIENCE: Duration = Duration::from_secs(30);
/// With these, readers never wait and writers take turns, whichever processes they are in.
const SQLITE_SETTINGS: &str = "PRAGMA busy_timeout = 30000; PRAGMA journal_mode = WAL; \
                               PRAGMA synchronous = NORMAL; PRAGMA cache_size = -16000";
/// A client that freezes or loses its network in a transaction must not keep its locks for good.
const POSTGRES_SETTINGS: &str = "SET idle_in_transaction_session_timeout = '60s'";

/// An open history. Its clones share their connections.
#[derive(Clone)]
pub struct Store {
    // Its `Debug` shows the URL.
    pool: AnyPool,
    database: Database,
}

impl Store {
    /// Opens a database, and creates or migrates its tables. Any number of processes may.
    pub async fn open(database: &Database) -> Result<Self> {
        let failed = |error: anyhow::Error| {
            // sqlx repeats each cause in its own message.
            anyhow!("can't open the history in {database}: {}", database.hide(&error.to_string()))
        };
        Self::connect(database).await.map_err(failed)
    }

    async fn connect(database: &Database) -> Result<Self> {
        sqlx::any::install_default_drivers();
        forge_harness::agent::install_tls_provider();
        let mut options = AnyPoolOptions::new().max_connections(CONNECTIONS);
        let mut _lock = None;
        if let Some(file) = database.file() {
            // SQLite has no lock for migrations, and does not wait when it switches to WAL.
            let lock = database.prepare_folder(file)?;
            let take = move || fs::File::create(lock).and_then(|file| file.lock().map(|()| file));
            _lock = Some(tokio::task::spawn_blocking(take).await??);
            options = options.test_before_acquire(false).after_connect(|connection, _| {
                Box::pin(async move { connection.execute(SQLITE_SETTINGS).await.map(drop) })
            });
        } else {
            options = options.after_connect(|connection, _| {
                Box::pin(async move { connection.execute(POSTGRES_SETTINGS).await.map(drop) })
            });
        }
        // A pool tries again until its time is up, and then does not say what was wrong.
        let first = tokio::time::timeout(PATIENCE, AnyConnection::connect(database.url())).await;
        let mut first = first.context("it does not answer")??;
        if database.backend() == Backend::Sqlite {
            first.execute(SQLITE_SETTINGS).await?;
        }
        first.close().await?;
        let pool = options.acquire_timeout(PATIENCE).connect(database.url()).await?;
        if let Err(error) = migrations::run(&pool, database.backend()).await {
            pool.close().await;
            return Err(error);
        }
        Ok(Self { pool, database: database.clone() })
    }

    /// Where it is.
    pub fn database(&self) -> &Database {
        &self.database
    }

    /// Which kind of database that is.
    pub fn backend(&self) -> Backend {
        self.database.backend()
    }

    /// For an area's own queries, which take `$1` placeholders. The two backends share no `bool`
    /// and no `NUMERIC`: use `BIGINT`. A transaction must start with a write, or SQLite won't wait.
    pub(crate) fn pool(&self) -> &AnyPool {
        &self.pool
    }

    /// Fails unless the database answers.
    pub async fn ping(&self) -> Result<()> {
        Ok(self.pool().execute("SELECT 1 FROM suites LIMIT 1").await.map(drop)?)
    }

    /// Closes its connections, which lets SQLite fold its log into the file.
    pub async fn close(self) {
        self.pool.close().await;
    }

    /// Adds the body of a `push`. Where the fault is the sender's, the error is a
    /// [`Refusal`](super::Refusal).
    pub async fn receive(&self, body: impl AsRef<[u8]> + Send + 'static) -> Result<Added> {
        self.add(tokio::task::spawn_blocking(move || Parcel::unpack(body.as_ref())).await??).await
    }

    /// Adds a run or a loop, or brings it up to date. Adding one twice changes nothing.
    pub async fn add(&self, parcel: Parcel) -> Result<Added> {
        parcel.check()?;
        match parcel.content {
            Content::Run(run) => self.add_run(&parcel.repo, *run).await,
            Content::Loop(improve) => self.add_loop(&parcel.repo, &improve).await,
        }
    }
}
