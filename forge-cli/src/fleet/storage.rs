//! apalis's tables and queries, which it has once for each kind of database.

use std::time::Duration;

use anyhow::{Context, Result};
use apalis::prelude::{Task, TaskBuilder, TaskId, TaskResult, WorkerContext};
use apalis_core::backend::WorkerFilter;
use apalis_postgres::{PostgresStorage, queries as postgres};
use apalis_sqlite::{SqliteStorage, queries as sqlite};
use serde_json::Value;
use sqlx::{
    PgPool, SqlitePool,
    postgres::PgPoolOptions,
    sqlite::{SqliteConnectOptions, SqlitePoolOptions},
};
use ulid::Ulid;

use super::{JobId, Name, Request};
use crate::store::{Backend, Database, Store};

/// How often a job is tried.
pub const ATTEMPTS: usize = 3;
/// Each repo has the queue of its name behind this, so no worker meets a job of one it doesn't list.
pub const QUEUE: &str = "forge:";

/// The queues of a database.
#[derive(Clone)]
pub struct Storage {
    /// The history in the same database.
    pub store: Store,
    pool: Pool,
}

#[derive(Clone)]
enum Pool {
    Sqlite(SqlitePool),
    Postgres(PgPool),
}

/// A worker as one queue knows it.
pub struct Member {
    queue: String,
    context: WorkerContext,
}

impl Member {
    pub fn new(worker: &str, repo: &Name) -> Self {
        Self {
            queue: format!("{QUEUE}{repo}"),
            context: WorkerContext::new(&format!("{worker}/{repo}")),
        }
    }

    pub fn id(&self) -> &str {
        self.context.name()
    }

    fn sqlite(&self) -> apalis_sqlite::Config {
        apalis_sqlite::Config::default().queue(&self.queue).batch_size(1)
    }
}

impl Storage {
    /// Opens the database, and makes the queues' tables if it has none.
    pub async fn open(database: &Database) -> Result<Self> {
        let store = Store::open(database).await?;
        let pool = Pool::open(store.backend(), database.url()).await;
        Ok(Self {
            store,
            pool: pool.with_context(|| format!("can't open the queues in {database}"))?,
        })
    }

    /// Queues a job for the workers that list `repo`.
    pub async fn add(&self, repo: &Name, request: &Request) -> Result<JobId> {
        let (id, queue) = (Ulid::generate(), format!("{QUEUE}{repo}"));
        let task = TaskBuilder::new(request.encode()?).task_id(TaskId::Ulid(id));
        let tasks = vec![task.max_attempts(ATTEMPTS).build()];
        match &self.pool {
            Pool::Sqlite(pool) => {
                sqlite::push_tasks(&mut *pool.acquire().await?, &queue, &tasks).await?
            }
            Pool::Postgres(pool) => {
                postgres::push_tasks(&mut *pool.acquire().await?, &queue, tasks).await?
            }
        }
        Ok(JobId(id))
    }

    pub(super) async fn register(&self, member: &Member) -> Result<()> {
        let Member { queue, context } = member;
        match &self.pool {
            Pool::Sqlite(pool) => {
                sqlite::register_worker(pool, &member.sqlite(), context, "SqliteStorage").await?;
            }
            Pool::Postgres(pool) => {
                // apalis keeps the type of this time to itself. Its first heartbeat sets it right.
                let (mut connection, seen) = (pool.acquire().await?, Default::default());
                postgres::register_worker(&mut *connection, queue, context, &seen, "PgStorage")
                    .await?;
            }
        }
        self.keep_alive(member).await
    }

    pub(super) async fn keep_alive(&self, member: &Member) -> Result<()> {
        let Member { queue, context } = member;
        match &self.pool {
            Pool::Sqlite(pool) => sqlite::keep_alive(pool, &member.sqlite(), context).await?,
            Pool::Postgres(pool) => {
                postgres::keep_alive(&mut *pool.acquire().await?, queue, context).await?
            }
        }
        Ok(())
    }

    /// Takes the queue's next job, which may be that of a worker who was silent for `lease`.
    pub(super) async fn take(
        &self,
        member: &Member,
        lease: Duration,
    ) -> Result<Option<Task<Vec<u8>>>> {
        let (Member { queue, context }, silence) = (member, lease.as_secs());
        self.keep_alive(member).await?;
        let mut tasks = match &self.pool {
            Pool::Sqlite(pool) => {
                sqlite::reenqueue_orphaned(pool, silence as i64, queue, &WorkerFilter::None)
                    .await?;
                sqlite::fetch_next(pool, &member.sqlite(), context).await?
            }
            Pool::Postgres(pool) => {
                let config = apalis_postgres::Config::default().queue(queue).batch_size(1);
                let mut connection = pool.acquire().await?;
                postgres::reenqueue_orphaned(&mut *connection, queue, silence).await?;
                postgres::fetch_next(&mut *connection, &config, context).await?
            }
        };
        Ok(tasks.pop())
    }

    /// Records how an attempt ended, unless the job is no longer `holder`'s.
    pub(super) async fn acknowledge(&self, holder: &str, result: &TaskResult<Value>) -> Result<()> {
        match &self.pool {
            Pool::Sqlite(pool) => sqlite::ack_tasks(pool, &[result], holder).await?,
            Pool::Postgres(pool) => {
                postgres::handle_results(&mut *pool.acquire().await?, &[result], holder).await?
            }
        };
        Ok(())
    }
}

impl Pool {
    async fn open(backend: Backend, url: &str) -> Result<Self> {
        Ok(match backend {
            Backend::Sqlite => {
                let options =
                    url.parse::<SqliteConnectOptions>()?.busy_timeout(Duration::from_secs(60));
                let pool =
                    SqlitePoolOptions::new().max_connections(1).connect_with(options).await?;
                // `SqliteStorage::setup` would switch off syncing, and race with other workers.
                let mut alone = pool.begin_with("BEGIN IMMEDIATE").await?;
                SqliteStorage::migrations().run(&mut alone).await?;
                alone.commit().await?;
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
