//! A worker's hold on a job. A worker that was only frozen wakes believing that it still has its job,
//! so all that it writes about one depends on the queue's row naming it.

use std::time::Duration;

use anyhow::{Result, ensure};
use sqlx::{Any, AssertSqlSafe, Transaction};
use tokio::time::sleep;

use super::{JobId, dialect::Dialect};
use crate::store::Store;

const HELD: &str = "id = $1 AND lock_by = $2 AND status IN ('Queued', 'Running')";

#[derive(Debug, thiserror::Error)]
#[error("the job was cancelled, or given to another worker")]
pub struct Lost;

#[derive(Clone)]
pub struct Lease {
    pub store: Store,
    pub job: JobId,
    /// The worker's id in the job's queue.
    pub holder: String,
}

impl Lease {
    /// A transaction during which the job can't change hands. Fails with [`Lost`] if it has.
    pub async fn begin(&self) -> Result<Transaction<'static, Any>> {
        let mut transaction = self.store.pool().begin().await?;
        let lock = self.statement("UPDATE {jobs} SET lock_by = lock_by");
        ensure!(lock.execute(&mut *transaction).await?.rows_affected() == 1, Lost);
        Ok(transaction)
    }

    /// Ends once the job is known to be no longer this worker's.
    pub async fn lost(&self, beat: Duration) {
        loop {
            sleep(beat).await;
            let held = self.statement("SELECT id FROM {jobs}").fetch_optional(self.store.pool());
            if let Ok(None) = held.await {
                return;
            }
        }
    }

    /// Keeps the job from being taken again for a while.
    pub async fn postpone(&self, by: Duration) -> Result<()> {
        let later = Dialect::of(&self.store).later;
        let update = self.statement(&format!("UPDATE {{jobs}} SET run_at = {later}"));
        Ok(update.bind(by.as_secs() as i64).execute(self.store.pool()).await.map(drop)?)
    }

    /// The commit that an earlier attempt is known to have pushed.
    pub async fn pushed(&self) -> Result<Option<String>> {
        let query = sqlx::query_scalar("SELECT pushed FROM job_loops WHERE job = $1");
        Ok(query.bind(self.job.to_string()).fetch_optional(self.store.pool()).await?.flatten())
    }

    /// Records the job's loop in the history, and the commit that it has pushed.
    pub async fn note(&self, loop_key: i64, pushed: Option<&str>) -> Result<()> {
        let mut transaction = self.begin().await?;
        let put = sqlx::query(
            "INSERT INTO job_loops (job, loop_key, pushed) VALUES ($1, $2, $3)
             ON CONFLICT (job) DO UPDATE SET loop_key = excluded.loop_key, pushed = excluded.pushed",
        );
        put.bind(self.job.to_string())
            .bind(loop_key)
            .bind(pushed)
            .execute(&mut *transaction)
            .await?;
        Ok(transaction.commit().await?)
    }

    /// `start`, on the job's row if it is still this worker's.
    fn statement(&self, start: &str) -> sqlx::query::Query<'static, Any, sqlx::any::AnyArguments> {
        let start = start.replace("{jobs}", Dialect::of(&self.store).jobs);
        let statement = sqlx::query(AssertSqlSafe(format!("{start} WHERE {HELD}")));
        statement.bind(self.job.to_string()).bind(self.holder.clone())
    }
}
