//! What people see of the jobs, and what they do to one. apalis's own row says what state a job is in.

use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use sqlx::{AssertSqlSafe, Row, any::AnyRow};

use super::{
    JobId, Name, Request,
    dialect::{Dialect, OPEN, STATE},
    storage::QUEUE,
};
use crate::store::{LoopRow, Store};

/// How long a job that failed or was cancelled can be resumed.
const KEPT_DAYS: u32 = 7;

/// A worker that was silent for longer is not counted on.
pub const SILENCE: Duration = Duration::from_secs(60);

/// A job, as it stands. Times are milliseconds since 1970.
#[derive(Clone, Debug, Serialize)]
pub struct Job {
    /// Its id.
    pub id: JobId,
    /// Its repo, as the workers' configuration names it.
    pub repo: String,
    /// What it asks for. All is empty if that can't be read.
    #[serde(flatten)]
    pub request: Request,
    /// Its state.
    pub state: JobState,
    /// Why its loop stopped, or why its last attempt failed.
    pub reason: Option<String>,
    /// How many attempts have begun. One that was handed back does not count.
    pub attempts: i64,
    /// The worker that has it, or had it last.
    pub worker: Option<String>,
    /// When it was added.
    pub added: i64,
    /// When its last attempt began.
    pub started: Option<i64>,
    /// When it ended for good.
    pub ended: Option<i64>,
    /// Its branch on the remote, once it has pushed one.
    pub branch: Option<String>,
    /// The commit that it pushed there.
    pub commit: Option<String>,
    /// Its loop in the history, once that has begun.
    #[serde(rename = "loop")]
    pub improve_loop: Option<LoopRow>,
}

/// Where a job is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum JobState {
    /// It waits for its first attempt, or for another.
    Queued,
    /// A worker has it.
    Running,
    /// Its loop came to its end or to a limit, with or without a gain.
    Done,
    /// It is not tried again, unless somebody asks.
    Failed,
    /// Somebody cancelled it.
    Cancelled,
}

impl JobState {
    /// As it is written.
    pub fn word(self) -> &'static str {
        match self {
            Self::Queued => "queued",
            Self::Running => "running",
            Self::Done => "done",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
        }
    }
}

/// Which jobs to list. The default is all.
#[derive(Clone, Debug, Default)]
pub struct JobFilter {
    /// Only this one.
    pub id: Option<JobId>,
    /// Only this repo's.
    pub repo: Option<Name>,
    /// Only those in this state.
    pub state: Option<JobState>,
}

impl Store {
    /// The jobs, newest first.
    pub async fn jobs(&self, filter: &JobFilter, limit: usize) -> Result<Vec<Job>> {
        if !self.has_queues().await? {
            return Ok(Vec::new());
        }
        let dialect = Dialect::of(self);
        let (table, started, ended) =
            (dialect.jobs, (dialect.seconds)("lock_at"), (dialect.seconds)("done_at"));
        let sql = format!(
            "SELECT id, job_type, j.job AS payload, {STATE} AS state, lock_by, loop_key, pushed,
                    CAST(attempts AS BIGINT) AS attempts, CAST(max_attempts AS BIGINT) AS most,
                    CAST(last_result AS TEXT) AS result, {started} AS started, {ended} AS ended
             FROM {table} j LEFT JOIN job_loops l ON l.job = j.id
             WHERE job_type LIKE '{QUEUE}%' AND ($1 IS NULL OR id = $1)
                   AND ($2 IS NULL OR job_type = $2) AND ($3 IS NULL OR {STATE} = $3)
             ORDER BY id DESC LIMIT $4"
        );
        let query = (sqlx::query(AssertSqlSafe(sql)).bind(filter.id.map(|id| id.to_string())))
            .bind(filter.repo.as_ref().map(|repo| format!("{QUEUE}{repo}")))
            .bind(filter.state.map(JobState::word))
            .bind(i64::try_from(limit).unwrap_or(i64::MAX));
        let mut jobs = Vec::new();
        for row in query.fetch_all(self.pool()).await? {
            let improve_loop = match row.try_get("loop_key")? {
                Some(key) => self.improve_loop(key).await?,
                None => None,
            };
            jobs.push(Job::read(&row, improve_loop)?);
        }
        Ok(jobs)
    }

    /// One job.
    pub async fn job(&self, id: JobId) -> Result<Job> {
        let filter = JobFilter { id: Some(id), ..JobFilter::default() };
        self.jobs(&filter, 1).await?.pop().with_context(|| format!("there is no job {id}"))
    }

    /// Ends a job. Its worker stops within a heartbeat, and what it has pushed stays.
    pub async fn cancel_job(&self, id: JobId) -> Result<()> {
        let now = Dialect::of(self).now;
        let change = format!("status = 'Killed', last_result = NULL, done_at = {now}");
        self.move_job(id, OPEN, &change).await
    }

    /// Queues a job that failed or was cancelled, with new attempts. Its loop goes on where it was.
    pub async fn retry_job(&self, id: JobId) -> Result<()> {
        let (now, job) = (Dialect::of(self).now, self.job(id).await?);
        let query = sqlx::query("SELECT path FROM job_files WHERE job = $1 LIMIT 1");
        let is_kept = query.bind(id.to_string()).fetch_optional(self.pool()).await?.is_some();
        // It would begin anew, and make other commits for the same branch.
        ensure!(
            is_kept || job.improve_loop.is_none() || job.state == JobState::Done,
            "the job {id} ended over {KEPT_DAYS} days ago, and can't be resumed; add a new one"
        );
        let change = format!("status = 'Pending', attempts = 0, done_at = NULL, run_at = {now}");
        self.move_job(id, "('failed', 'cancelled')", &change).await
    }

    /// Takes a job that is in one of these states from its worker, and changes its row.
    async fn move_job(&self, id: JobId, from: &str, change: &str) -> Result<()> {
        let (jobs, state) = (Dialect::of(self).jobs, self.job(id).await?.state);
        let sql = format!(
            "UPDATE {jobs} SET lock_by = NULL, {change} WHERE id = $1 AND {STATE} IN {from}"
        );
        let moved =
            sqlx::query(AssertSqlSafe(sql)).bind(id.to_string()).execute(self.pool()).await?;
        ensure!(moved.rows_affected() > 0, "the state of the job {id} is {}", state.word());
        Ok(())
    }

    /// Each worker that was heard from within `silence`, with each repo that it lists.
    pub async fn workers(&self, silence: Duration) -> Result<Vec<(String, String)>> {
        if !self.has_queues().await? {
            return Ok(Vec::new());
        }
        let Dialect { workers, now, seconds, .. } = Dialect::of(self);
        let (now, seen) = (seconds(now), seconds("last_seen"));
        let sql = format!("SELECT id, worker_type FROM {workers} WHERE {now} - {seen} <= $1");
        let query = sqlx::query_as(AssertSqlSafe(sql)).bind(silence.as_secs() as i64);
        let rows: Vec<(String, String)> = query.fetch_all(self.pool()).await?;
        let ours = |(id, queue): &(String, String)| {
            Some((worker_name(id), queue.strip_prefix(QUEUE)?.into()))
        };
        Ok(rows.iter().filter_map(ours).collect())
    }

    pub(super) async fn has_open_jobs(&self, repo: &Name) -> Result<bool> {
        let jobs = Dialect::of(self).jobs;
        let sql =
            format!("SELECT id FROM {jobs} WHERE job_type = $1 AND {STATE} IN {OPEN} LIMIT 1");
        let query = sqlx::query(AssertSqlSafe(sql)).bind(format!("{QUEUE}{repo}"));
        Ok(query.fetch_optional(self.pool()).await?.is_some())
    }

    /// Drops the checkpoints that nothing will resume.
    pub(super) async fn prune_checkpoints(&self) -> Result<()> {
        let Dialect { jobs, now, seconds, .. } = Dialect::of(self);
        let (now, ended) = (seconds(now), seconds("done_at"));
        let sql = format!(
            "DELETE FROM job_files WHERE NOT EXISTS (
                 SELECT 1 FROM {jobs} WHERE id = job_files.job AND status <> 'Done'
                 AND ({STATE} IN {OPEN} OR {now} - {ended} < {KEPT_DAYS} * 86400))"
        );
        Ok(sqlx::query(AssertSqlSafe(sql)).execute(self.pool()).await.map(drop)?)
    }

    /// A history gets apalis's tables only with its first job or worker.
    async fn has_queues(&self) -> Result<bool> {
        let found = sqlx::query(Dialect::of(self).finds_jobs).fetch_optional(self.pool()).await?;
        Ok(found.is_some())
    }
}

impl Job {
    fn read(row: &AnyRow, improve_loop: Option<LoopRow>) -> Result<Self> {
        let id: JobId = row.try_get::<String, _>("id")?.parse().map_err(anyhow::Error::msg)?;
        let state = clap::ValueEnum::from_str(&row.try_get::<String, _>("state")?, false);
        let state = state.map_err(anyhow::Error::msg)?;
        let millis = |column| row.try_get(column).map(|it: Option<i64>| it.map(|it| it * 1000));
        let result: Option<String> = row.try_get("result")?;
        let result = result.and_then(|json| serde_json::from_str(&json).ok());
        let begun = row.try_get::<i64, _>("attempts")? + i64::from(state == JobState::Running);
        let commit: Option<String> = row.try_get("pushed")?;
        let is_open = matches!(state, JobState::Queued | JobState::Running);
        Ok(Self {
            id,
            repo: row.try_get::<String, _>("job_type")?.replacen(QUEUE, "", 1),
            request: Request::decode(&row.try_get::<Vec<u8>, _>("payload")?).unwrap_or_default(),
            state,
            reason: result.map(|(Ok(text) | Err(text)): Result<String, String>| text),
            attempts: begun.min(row.try_get("most")?),
            worker: row.try_get::<Option<String>, _>("lock_by")?.as_deref().map(worker_name),
            added: id.added().duration_since(SystemTime::UNIX_EPOCH)?.as_millis().try_into()?,
            started: millis("started")?,
            ended: millis("ended")?.filter(|_| !is_open),
            branch: commit.is_some().then(|| id.branch()),
            commit,
            improve_loop,
        })
    }
}

/// From the id that a queue knows it by.
fn worker_name(id: &str) -> String {
    id.split('+').next().unwrap_or(id).into()
}
