//! Where apalis's tables differ between the databases, for the few questions that it has no query for.

use crate::store::{Backend, Store};

/// A job's [`JobState`](super::JobState), from its row. No worker is left on one that is cancelled.
pub const STATE: &str = "CASE WHEN status IN ('Queued', 'Running') THEN 'running'
    WHEN status = 'Done' THEN 'done'
    WHEN status = 'Pending' OR (status = 'Failed' AND attempts < max_attempts) THEN 'queued'
    WHEN lock_by IS NULL THEN 'cancelled'
    ELSE 'failed' END";
/// The states of a job that has not ended.
pub const OPEN: &str = "('queued', 'running')";

pub struct Dialect {
    pub jobs: &'static str,
    pub workers: &'static str,
    /// Gives a row if there are those tables.
    pub finds_jobs: &'static str,
    /// The database's own time.
    pub now: &'static str,
    /// That time, `$3` seconds on.
    pub later: &'static str,
    /// Turns a time into seconds since 1970.
    pub seconds: fn(&str) -> String,
}

impl Dialect {
    pub fn of(store: &Store) -> Self {
        match store.backend() {
            Backend::Sqlite => Self {
                jobs: "Jobs",
                workers: "Workers",
                finds_jobs: "SELECT 1 FROM sqlite_master WHERE name = 'Jobs'",
                now: "unixepoch()",
                later: "unixepoch() + $3",
                seconds: |time| format!("CAST({time} AS BIGINT)"),
            },
            Backend::Postgres => Self {
                jobs: "apalis.jobs",
                workers: "apalis.workers",
                // Its migrations commit one by one, and this index is of a late one.
                finds_jobs: "SELECT 1 WHERE to_regclass('apalis.idx_jobs_idempotency_key') IS NOT NULL",
                now: "now()",
                later: "now() + $3 * INTERVAL '1 second'",
                seconds: |time| format!("CAST(EXTRACT(EPOCH FROM {time}) AS BIGINT)"),
            },
        }
    }
}
