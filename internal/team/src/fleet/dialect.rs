//! SQL on apalis's tables, for what it has no query of its own. The tables differ by backend.

use crate::database::{Backend, Database};

/// Computes a job's `JobState` from its row. A killed job without a worker is one that was cancelled.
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
