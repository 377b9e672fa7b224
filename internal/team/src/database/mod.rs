//! The history of runs and improve loops, in an embedded SQLite file or a team's Postgres.
//!
//! [`Database`] opens it and adds to it. Each public module holds the queries on one subject, and
//! the rows that they return. Times are milliseconds since 1970, and scores go from 0 to 1.

pub mod cases;
pub mod flaky;
mod index;
mod ingest;
mod location;
pub mod loops;
mod migrations;
mod revision;
pub mod runs;
pub mod spend;
pub(crate) mod sql;
pub mod suites;
pub mod trend;

use std::{fs::File, time::Duration};

use anyhow::{Context, Result, anyhow};
pub use index::Indexed;
pub use location::{Backend, DatabaseLocation};
pub use revision::Revision;
use sqlx::{
    AnyConnection, AnyPool, Connection, Executor, FromRow,
    any::{AnyPoolOptions, AnyRow},
};
pub use suites::Filter;
use tokio::task::spawn_blocking;

use crate::upload::{Added, LocalRepo, Upload, UploadBody};

const MAX_CONNECTIONS: u32 = 8;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// With these settings, readers never wait and writers take turns, even across processes.
const SQLITE_SETTINGS: &str = "PRAGMA busy_timeout = 30000; PRAGMA journal_mode = WAL; \
                               PRAGMA synchronous = NORMAL; PRAGMA cache_size = -16000";
/// A client that freezes or loses its network in a transaction must not keep its locks forever.
const POSTGRES_SETTINGS: &str = "SET idle_in_transaction_session_timeout = '60s'";

/// The command-line option that chooses the database.
#[derive(Clone, Default, clap::Args)]
pub struct DatabaseArgs {
    /// A postgres:// URL, or an SQLite file [default: .git/forge-harness/history.db]
    #[arg(
        long,
        env = "FORGE_DATABASE_URL",
        hide_env_values = true,
        value_name = "URL",
        global = true
    )]
    database: Option<String>,
}

impl DatabaseArgs {
    /// The database that the option names, or else the repository's default file.
    pub fn locate(&self, repo: &LocalRepo) -> Result<DatabaseLocation> {
        match self.database.as_deref().filter(|named| !named.is_empty()) {
            Some(named) => DatabaseLocation::parse(named),
            None => DatabaseLocation::default_of(repo),
        }
    }

    /// Locates the database and opens it.
    pub async fn open(&self, repo: &LocalRepo) -> Result<Database> {
        Database::open(&self.locate(repo)?).await
    }
}

/// An open history. Clones share the connections. It has no `Debug`, as the pool's shows the URL.
#[derive(Clone)]
pub struct Database {
    pool: AnyPool,
    location: DatabaseLocation,
}

impl Database {
    /// Opens a database, and creates or migrates its tables. Many processes may do so at once.
    pub async fn open(location: &DatabaseLocation) -> Result<Self> {
        // Only the outermost message is kept, as sqlx repeats each cause in it.
        Self::connect(location).await.map_err(|error| {
            anyhow!("can't open the history in {location}: {}", location.redact(&error.to_string()))
        })
    }

    async fn connect(location: &DatabaseLocation) -> Result<Self> {
        sqlx::any::install_default_drivers();
        forge_harness_agent::__private::install_tls_provider();
        let (settings, _lock) = match location.file() {
            None => (POSTGRES_SETTINGS, None),
            Some(file) => {
                // SQLite has no lock for migrations, and does not wait when it switches to WAL.
                let path = location.prepare_folder(file)?;
                let lock = move || File::create(path).and_then(|file| file.lock().map(|()| file));
                (SQLITE_SETTINGS, Some(spawn_blocking(lock).await??))
            }
        };
        // Connect once without a pool, which would retry until its timeout and then hide the cause.
        let first = tokio::time::timeout(CONNECT_TIMEOUT, AnyConnection::connect(location.url()));
        let mut first = first.await.context("it does not answer")??;
        first.execute(settings).await?;
        first.close().await?;
        let pool = AnyPoolOptions::new()
            .max_connections(MAX_CONNECTIONS)
            .acquire_timeout(CONNECT_TIMEOUT)
            .test_before_acquire(location.backend() == Backend::Postgres)
            .after_connect(move |connection, _| {
                Box::pin(async move { connection.execute(settings).await.map(drop) })
            })
            .connect(location.url())
            .await?;
        if let Err(error) = migrations::run(&pool, location.backend()).await {
            pool.close().await;
            return Err(error);
        }
        Ok(Self { pool, location: location.clone() })
    }

    /// Where the database is.
    pub fn location(&self) -> &DatabaseLocation {
        &self.location
    }

    /// Closes the connections, which lets SQLite merge its write-ahead log into the file.
    pub async fn close(self) {
        self.pool.close().await;
    }

    /// Adds a run or a loop, or brings it up to date. Adding one twice changes nothing.
    pub async fn add(&self, upload: Upload) -> Result<Added> {
        upload.validate()?;
        match upload.content {
            UploadBody::Run(run) => ingest::add_run(self, &upload.repo, *run).await,
            UploadBody::Loop(it) => loops::add(self, &upload.repo, &it).await,
        }
    }

    /// Adds the runs and loops of `repo` whose folders have changed since they were last indexed.
    /// A run in progress is left for the next time.
    pub async fn index(&self, repo: &LocalRepo) -> Result<Indexed> {
        index::index(self, repo).await
    }

    pub(crate) fn backend(&self) -> Backend {
        self.location.backend()
    }

    /// See [`sql`] for what a statement may use.
    pub(crate) fn pool(&self) -> &AnyPool {
        &self.pool
    }

    /// Fails unless the database answers.
    pub(crate) async fn ping(&self) -> Result<()> {
        Ok(self.pool.execute("SELECT 1 FROM suites LIMIT 1").await.map(drop)?)
    }

    pub(crate) async fn fetch_all<T>(&self, statement: sql::Statement) -> Result<Vec<T>>
    where
        T: for<'r> FromRow<'r, AnyRow>,
    {
        statement.fetch_all(&self.pool).await?.iter().map(|row| Ok(T::from_row(row)?)).collect()
    }

    pub(crate) async fn fetch_optional<T>(&self, statement: sql::Statement) -> Result<Option<T>>
    where
        T: for<'r> FromRow<'r, AnyRow>,
    {
        Ok(self.fetch_all(statement).await?.pop())
    }
}
