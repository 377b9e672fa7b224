//! Lists, cancels and retries jobs. A job's state is read from its row in apalis's table.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use sqlx::{Row, any::AnyRow};

use super::{
    queue::{Dialect, OPEN, QUEUE_PREFIX, STATE, queue_name},
    request::{JobId, JobRequest, PlainName},
};
use crate::{
    database::{
        Database,
        loops::{self, LoopRow},
        sql::{Variant, bigint, statement, variant_name},
    },
    time,
};

/// How long a job that failed or was cancelled can be resumed.
const KEPT_DAYS: u32 = 7;

/// A worker that has sent no heartbeat for this long is listed as gone.
pub const WORKER_TIMEOUT: Duration = Duration::from_secs(60);

/// A job. Times are milliseconds since 1970.
#[derive(Clone, Debug, Serialize)]
pub struct Job {
    /// The job's id.
    pub id: JobId,
    /// Its repo, as the workers' configuration names it.
    pub repo: String,
    /// What it asks for. Empty if the payload can't be decoded.
    #[serde(flatten)]
    pub request: JobRequest,
    /// Its state.
    pub state: JobState,
    /// Why its loop stopped, or why its last attempt failed.
    pub reason: Option<String>,
    /// How many attempts have begun. One that was handed back does not count.
    pub attempts: i64,
    /// The worker that holds it, or held it last.
    pub worker: Option<String>,
    /// When it was added.
    pub added: i64,
    /// When its last attempt began.
    pub started: Option<i64>,
    /// When it was done, cancelled or given up.
    pub ended: Option<i64>,
    /// Its branch on the remote, once it has pushed one.
    pub branch: Option<String>,
    /// The commit that it pushed there.
    pub commit: Option<String>,
    /// Its loop in the history, once that has begun.
    #[serde(rename = "loop")]
    pub improve_loop: Option<LoopRow>,
}

/// The state of a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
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
    /// Its name in lower case.
    pub fn name(self) -> String {
        variant_name(self)
    }

    /// Whether the job is queued or running.
    pub fn is_open(self) -> bool {
        matches!(self, Self::Queued | Self::Running)
    }
}

/// Which jobs to list. The default is all.
#[derive(Clone, Debug, Default)]
pub struct JobFilter {
    /// Only this job.
    pub id: Option<JobId>,
    /// Only this repo's jobs.
    pub repo: Option<PlainName>,
    /// Only the jobs in this state.
    pub state: Option<JobState>,
}

/// The jobs, newest first.
pub async fn list(db: &Database, filter: &JobFilter, limit: usize) -> Result<Vec<Job>> {
    if !has_queues(db).await? {
        return Ok(Vec::new());
    }
    let Dialect { jobs: table, seconds, .. } = Dialect::of(db);
    let (started, ended) = (seconds("lock_at"), seconds("done_at"));
    let sql = format!(
        "SELECT id, job_type, j.job AS payload, {STATE} AS state, lock_by, loop_key, pushed,
                CAST(attempts AS BIGINT) AS attempts, CAST(max_attempts AS BIGINT) AS most,
                CAST(last_result AS TEXT) AS result, {started} AS started, {ended} AS ended
         FROM {table} j LEFT JOIN job_loops l ON l.job = j.id
         WHERE job_type LIKE '{QUEUE_PREFIX}%' AND ($1 IS NULL OR id = $1)
               AND ($2 IS NULL OR job_type = $2) AND ($3 IS NULL OR {STATE} = $3)
         ORDER BY id DESC LIMIT $4"
    );
    let query = (statement(sql).bind(filter.id.map(|id| id.to_string())))
        .bind(filter.repo.as_ref().map(queue_name))
        .bind(filter.state.map(JobState::name))
        .bind(bigint(limit));
    let mut jobs = Vec::new();
    for row in query.fetch_all(db.pool()).await? {
        let improve_loop = match row.try_get("loop_key")? {
            Some(key) => loops::get(db, key).await?,
            None => None,
        };
        jobs.push(Job::read(&row, improve_loop)?);
    }
    Ok(jobs)
}

/// The job with this id.
pub async fn get(db: &Database, id: JobId) -> Result<Job> {
    let filter = JobFilter { id: Some(id), ..JobFilter::default() };
    list(db, &filter, 1).await?.pop().with_context(|| format!("there is no job {id}"))
}

/// Ends a job. Its worker stops within a heartbeat, and what it has pushed stays.
pub async fn cancel(db: &Database, id: JobId) -> Result<()> {
    let now = Dialect::of(db).now;
    let change = format!("status = 'Killed', last_result = NULL, done_at = {now}");
    transition(db, id, OPEN, &change).await
}

/// Queues a job that failed or was cancelled, with new attempts. Its loop goes on where it was.
pub async fn retry(db: &Database, id: JobId) -> Result<()> {
    let (now, job) = (Dialect::of(db).now, get(db, id).await?);
    let query = sqlx::query("SELECT path FROM job_files WHERE job = $1 LIMIT 1");
    let is_kept = query.bind(id.to_string()).fetch_optional(db.pool()).await?.is_some();
    // Without its checkpoint the loop would start over, and make other commits for its branch.
    ensure!(
        is_kept || job.improve_loop.is_none() || job.state == JobState::Done,
        "the job {id} ended over {KEPT_DAYS} days ago, and can't be resumed; add a new one"
    );
    let change = format!("status = 'Pending', attempts = 0, done_at = NULL, run_at = {now}");
    transition(db, id, "('failed', 'cancelled')", &change).await
}

/// Takes a job from its worker and applies `change` to its row, if its state is among `from`.
async fn transition(db: &Database, id: JobId, from: &str, change: &str) -> Result<()> {
    let (jobs, state) = (Dialect::of(db).jobs, get(db, id).await?.state);
    let sql =
        format!("UPDATE {jobs} SET lock_by = NULL, {change} WHERE id = $1 AND {STATE} IN {from}");
    let moved = statement(sql).bind(id.to_string()).execute(db.pool()).await?;
    ensure!(moved.rows_affected() > 0, "the state of the job {id} is {}", state.name());
    Ok(())
}

/// The workers that have sent a heartbeat `within` this time, once for each repo that they list.
pub async fn workers(db: &Database, within: Duration) -> Result<Vec<(String, String)>> {
    if !has_queues(db).await? {
        return Ok(Vec::new());
    }
    let Dialect { workers, now, seconds, .. } = Dialect::of(db);
    let (now, seen) = (seconds(now), seconds("last_seen"));
    let sql = format!("SELECT id, worker_type FROM {workers} WHERE {now} - {seen} <= $1");
    let query = statement(sql).bind(within.as_secs() as i64);
    let rows: Vec<(String, String)> = db.fetch_all(query).await?;
    let ours = |(id, queue): &(String, String)| {
        Some((worker_name(id), queue.strip_prefix(QUEUE_PREFIX)?.into()))
    };
    Ok(rows.iter().filter_map(ours).collect())
}

pub(super) async fn any_open(db: &Database, repo: &PlainName) -> Result<bool> {
    let jobs = Dialect::of(db).jobs;
    let sql = format!("SELECT id FROM {jobs} WHERE job_type = $1 AND {STATE} IN {OPEN} LIMIT 1");
    let query = statement(sql).bind(queue_name(repo));
    Ok(query.fetch_optional(db.pool()).await?.is_some())
}

/// Drops the checkpoints that nothing will resume.
pub(super) async fn prune_checkpoints(db: &Database) -> Result<()> {
    let Dialect { jobs, now, seconds, .. } = Dialect::of(db);
    let (now, ended) = (seconds(now), seconds("done_at"));
    let sql = format!(
        "DELETE FROM job_files WHERE NOT EXISTS (
             SELECT 1 FROM {jobs} WHERE id = job_files.job AND status <> 'Done'
             AND ({STATE} IN {OPEN} OR {now} - {ended} < {KEPT_DAYS} * 86400))"
    );
    Ok(statement(sql).execute(db.pool()).await.map(drop)?)
}

/// apalis's tables are created only with a database's first job or worker.
async fn has_queues(db: &Database) -> Result<bool> {
    let found = sqlx::query(Dialect::of(db).tables_exist).fetch_optional(db.pool()).await?;
    Ok(found.is_some())
}

impl Job {
    fn read(row: &AnyRow, improve_loop: Option<LoopRow>) -> Result<Self> {
        let id: JobId = row.try_get::<String, _>("id")?.parse().map_err(anyhow::Error::msg)?;
        let state: JobState = row.try_get::<Variant, _>("state")?.parse()?;
        let millis = |column| row.try_get(column).map(|it: Option<i64>| it.map(|it| it * 1000));
        let result: Option<String> = row.try_get("result")?;
        let result = result.and_then(|json| serde_json::from_str(&json).ok());
        let begun = row.try_get::<i64, _>("attempts")? + i64::from(state == JobState::Running);
        let commit: Option<String> = row.try_get("pushed")?;
        Ok(Self {
            id,
            repo: row.try_get::<String, _>("job_type")?.replacen(QUEUE_PREFIX, "", 1),
            request: JobRequest::decode(&row.try_get::<Vec<u8>, _>("payload")?).unwrap_or_default(),
            state,
            reason: result.map(|(Ok(text) | Err(text)): Result<String, String>| text),
            attempts: begun.min(row.try_get("most")?),
            worker: row.try_get::<Option<String>, _>("lock_by")?.as_deref().map(worker_name),
            added: time::millis(id.added()),
            started: millis("started")?,
            ended: millis("ended")?.filter(|_| !state.is_open()),
            branch: commit.is_some().then(|| id.branch()),
            commit,
            improve_loop,
        })
    }
}

/// A worker's name, from its id in a queue: `name+random/repo`.
fn worker_name(id: &str) -> String {
    id.split('+').next().unwrap_or(id).into()
}
