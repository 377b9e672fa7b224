//! The job queues: apalis's tables and queries, behind one type for both backends.

use std::time::Duration;

use anyhow::{Context, Result};
use apalis_core::{
    backend::{TaskResult, WorkerFilter},
    task::{Task, builder::TaskBuilder, task_id::TaskId},
    worker::context::WorkerContext,
};
use apalis_postgres::{PostgresStorage, queries as postgres};
use apalis_sqlite::{SqliteStorage, queries as sqlite};
use serde_json::Value;
use sqlx::{
    PgPool, SqlitePool,
    postgres::PgPoolOptions,
    sqlite::{SqliteConnectOptions, SqlitePoolOptions},
};
use ulid::Ulid;

use super::request::{JobId, JobRequest, PlainName};
use crate::database::{Backend, Database};

/// How often a job is tried.
pub const MAX_ATTEMPTS: usize = 3;
/// Each repo has its own queue, named by this prefix and the repo. So a worker never takes a job of
/// a repo that it doesn't list.
pub const QUEUE_PREFIX: &str = "forge:";

/// The queues of a database.
pub struct JobQueue {
    pub(super) db: Database,
    pool: ApalisPool,
}

enum ApalisPool {
    Sqlite(SqlitePool),
    Postgres(PgPool),
}

/// A worker's registration with one queue.
pub struct Subscription {
    queue: String,
    context: WorkerContext,
}

pub fn queue_name(repo: &PlainName) -> String {
    format!("{QUEUE_PREFIX}{repo}")
}

impl Subscription {
    pub fn new(worker: &str, repo: &PlainName) -> Self {
        Self { queue: queue_name(repo), context: WorkerContext::new(&format!("{worker}/{repo}")) }
    }

    pub fn id(&self) -> &str {
        self.context.name()
    }

    fn sqlite(&self) -> apalis_sqlite::Config {
        apalis_sqlite::Config::default().queue(&self.queue).batch_size(1)
    }
}

impl JobQueue {
    /// Opens the queues of a database, and creates their tables if it has none.
    pub async fn open(db: &Database) -> Result<Self> {
        let location = db.location();
        let pool = ApalisPool::open(db.backend(), location.url()).await;
        let pool = pool.with_context(|| format!("can't open the queues in {location}"))?;
        Ok(Self { db: db.clone(), pool })
    }

    /// Queues a job for the workers that list `repo`.
    pub async fn add(&self, repo: &PlainName, request: &JobRequest) -> Result<JobId> {
        let (id, queue) = (Ulid::generate(), queue_name(repo));
        let task = TaskBuilder::new(request.encode()?).task_id(TaskId::Ulid(id));
        let tasks = vec![task.max_attempts(MAX_ATTEMPTS).build()];
        match &self.pool {
            ApalisPool::Sqlite(pool) => {
                sqlite::push_tasks(&mut *pool.acquire().await?, &queue, &tasks).await?
            }
            ApalisPool::Postgres(pool) => {
                postgres::push_tasks(&mut *pool.acquire().await?, &queue, tasks).await?
            }
        }
        Ok(JobId(id))
    }

    pub(super) async fn register(&self, subscription: &Subscription) -> Result<()> {
        let Subscription { queue, context } = subscription;
        match &self.pool {
            ApalisPool::Sqlite(pool) => {
                sqlite::register_worker(pool, &subscription.sqlite(), context, "SqliteStorage")
                    .await?;
            }
            ApalisPool::Postgres(pool) => {
                // apalis's timestamp type is private, so this passes 0. The heartbeat below corrects it.
                let (mut connection, seen) = (pool.acquire().await?, Default::default());
                postgres::register_worker(&mut *connection, queue, context, &seen, "PgStorage")
                    .await?;
            }
        }
        self.keep_alive(subscription).await
    }

    pub(super) async fn keep_alive(&self, subscription: &Subscription) -> Result<()> {
        let Subscription { queue, context } = subscription;
        match &self.pool {
            ApalisPool::Sqlite(pool) => {
                sqlite::keep_alive(pool, &subscription.sqlite(), context).await?
            }
            ApalisPool::Postgres(pool) => {
                postgres::keep_alive(&mut *pool.acquire().await?, queue, context).await?
            }
        }
        Ok(())
    }

    /// Takes the queue's next job, after requeueing those whose worker sent no heartbeat for `lease`.
    pub(super) async fn take(
        &self,
        subscription: &Subscription,
        lease: Duration,
    ) -> Result<Option<Task<Vec<u8>>>> {
        let (Subscription { queue, context }, seconds) = (subscription, lease.as_secs());
        let mut tasks = match &self.pool {
            ApalisPool::Sqlite(pool) => {
                sqlite::reenqueue_orphaned(pool, seconds as i64, queue, &WorkerFilter::None)
                    .await?;
                sqlite::fetch_next(pool, &subscription.sqlite(), context).await?
            }
            ApalisPool::Postgres(pool) => {
                let config = apalis_postgres::Config::default().queue(queue).batch_size(1);
                let mut connection = pool.acquire().await?;
                postgres::reenqueue_orphaned(&mut *connection, queue, seconds).await?;
                postgres::fetch_next(&mut *connection, &config, context).await?
            }
        };
        Ok(tasks.pop())
    }

    /// Records how an attempt ended, unless the job is no longer `holder`'s.
    pub(super) async fn acknowledge(&self, holder: &str, result: &TaskResult<Value>) -> Result<()> {
        match &self.pool {
            ApalisPool::Sqlite(pool) => sqlite::ack_tasks(pool, &[result], holder).await?,
            ApalisPool::Postgres(pool) => {
                postgres::handle_results(&mut *pool.acquire().await?, &[result], holder).await?
            }
        };
        Ok(())
    }
}

impl ApalisPool {
    async fn open(backend: Backend, url: &str) -> Result<Self> {
        Ok(match backend {
            Backend::Sqlite => {
                let options =
                    url.parse::<SqliteConnectOptions>()?.busy_timeout(Duration::from_secs(60));
                let pool =
                    SqlitePoolOptions::new().max_connections(1).connect_with(options).await?;
                // `SqliteStorage::setup` would switch off syncing, and race with other workers.
                let mut transaction = pool.begin_with("BEGIN IMMEDIATE").await?;
                SqliteStorage::migrations().run(&mut transaction).await?;
                transaction.commit().await?;
                Self::Sqlite(pool)
            }
            Backend::Postgres => {
                let pool = PgPoolOptions::new().max_connections(1).connect(url).await?;
                PostgresStorage::setup(&pool).await?;
                Self::Postgres(pool)
            }
        })
    }
}

/// Computes a job's `JobState` from its row. A killed job without a worker is one that was cancelled.
pub const STATE: &str = "CASE WHEN status IN ('Queued', 'Running') THEN 'running'
    WHEN status = 'Done' THEN 'done'
    WHEN status = 'Pending' OR (status = 'Failed' AND attempts < max_attempts) THEN 'queued'
    WHEN lock_by IS NULL THEN 'cancelled'
    ELSE 'failed' END";
/// The states of a job that has not ended.
pub const OPEN: &str = "('queued', 'running')";

/// SQL on apalis's tables, for what it has no query of its own. The tables differ by backend.
pub struct Dialect {
    pub jobs: &'static str,
    pub workers: &'static str,
    /// A query that returns a row if those tables exist.
    pub tables_exist: &'static str,
    /// The database's own time.
    pub now: &'static str,
    /// That time plus `$3` seconds.
    pub later: &'static str,
    /// Turns a time into seconds since 1970.
    pub seconds: fn(&str) -> String,
}

impl Dialect {
    pub fn of(db: &Database) -> Self {
        match db.backend() {
            Backend::Sqlite => Self {
                jobs: "Jobs",
                workers: "Workers",
                tables_exist: "SELECT 1 FROM sqlite_master WHERE name = 'Jobs'",
                now: "unixepoch()",
                later: "unixepoch() + $3",
                seconds: |time| format!("CAST({time} AS BIGINT)"),
            },
            Backend::Postgres => Self {
                jobs: "apalis.jobs",
                workers: "apalis.workers",
                // apalis's migrations commit one by one, and a late one creates this index.
                tables_exist: "SELECT 1 WHERE to_regclass('apalis.idx_jobs_idempotency_key') IS NOT NULL",
                now: "now()",
                later: "now() + $3 * INTERVAL '1 second'",
                seconds: |time| format!("CAST(EXTRACT(EPOCH FROM {time}) AS BIGINT)"),
            },
        }
    }
}
