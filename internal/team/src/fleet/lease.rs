//! A worker's hold on a job.
//!
//! A worker that was frozen may wake after its job was given away. So each of its writes first checks
//! that the job's row in the queue still names it.

use std::time::Duration;

use anyhow::{Result, ensure};
use sqlx::{Any, Transaction};
use tokio::time::sleep;

use super::{queue::Dialect, request::JobId};
use crate::database::{
    Database,
    sql::{Statement, record, statement, upsert},
};

const HELD: &str = "id = $1 AND lock_by = $2 AND status IN ('Queued', 'Running')";

#[derive(Debug, thiserror::Error)]
#[error("the job was cancelled, or given to another worker")]
pub struct LeaseLost;

#[derive(Clone)]
pub struct Lease {
    pub db: Database,
    pub job: JobId,
    /// The worker's id in the job's queue.
    pub holder: String,
}

impl Lease {
    /// A transaction during which the job can't change hands. Fails with [`LeaseLost`] if it has.
    pub async fn begin(&self) -> Result<Transaction<'static, Any>> {
        let mut transaction = self.db.pool().begin().await?;
        let lock = self.if_held("UPDATE {jobs} SET lock_by = lock_by");
        ensure!(lock.execute(&mut *transaction).await?.rows_affected() == 1, LeaseLost);
        Ok(transaction)
    }

    /// Polls, and resolves once the job is known to be no longer this worker's.
    pub async fn lost(&self, interval: Duration) {
        loop {
            sleep(interval).await;
            let held = self.if_held("SELECT id FROM {jobs}").fetch_optional(self.db.pool());
            if let Ok(None) = held.await {
                return;
            }
        }
    }

    /// Keeps the job from being taken again for a while.
    pub async fn postpone(&self, by: Duration) -> Result<()> {
        let later = Dialect::of(&self.db).later;
        let update = self.if_held(&format!("UPDATE {{jobs}} SET run_at = {later}"));
        Ok(update.bind(by.as_secs() as i64).execute(self.db.pool()).await.map(drop)?)
    }

    /// The commit that an earlier attempt is known to have pushed.
    pub async fn pushed(&self) -> Result<Option<String>> {
        let query = sqlx::query_scalar("SELECT pushed FROM job_loops WHERE job = $1");
        Ok(query.bind(self.job.to_string()).fetch_optional(self.db.pool()).await?.flatten())
    }

    /// Records the job's loop in the history, and the commit that it has pushed.
    pub async fn record_loop(&self, loop_key: i64, pushed: Option<&str>) -> Result<()> {
        let mut transaction = self.begin().await?;
        let row = record! { job: &self.job.to_string(), loop_key: loop_key, pushed: pushed };
        upsert(&mut transaction, "job_loops", "job", vec![row]).await?;
        Ok(transaction.commit().await?)
    }

    /// Completes the SQL `start` so that it applies to the job's row, if this worker still holds it.
    fn if_held(&self, start: &str) -> Statement {
        let start = start.replace("{jobs}", Dialect::of(&self.db).jobs);
        let statement = statement(format!("{start} WHERE {HELD}"));
        statement.bind(self.job.to_string()).bind(self.holder.clone())
    }
}
