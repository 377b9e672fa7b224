//! The fleet's jobs and workers.

use std::collections::BTreeMap;

use axum::Json;
use serde::Serialize;

use super::paging::{self, List, Paging};
use crate::{
    database::Database,
    fleet::jobs::{self, Job, JobFilter, WORKER_TIMEOUT},
    server::error::ApiResult,
};

#[derive(Serialize)]
pub struct WorkerRow {
    name: String,
    /// The repos that the worker's configuration lists.
    repos: Vec<String>,
}

pub async fn list(db: Database, paging: Paging) -> ApiResult<List<Job>> {
    let wanted = paging.after::<usize>()?.unwrap_or(0).saturating_add(paging.to_fetch());
    paging.slice(jobs::list(&db, &JobFilter::default(), wanted).await?).map(Json)
}

pub async fn workers(db: Database) -> ApiResult<List<WorkerRow>> {
    let mut workers = BTreeMap::<_, Vec<_>>::new();
    for (name, repo) in jobs::workers(&db, WORKER_TIMEOUT).await? {
        workers.entry(name).or_default().push(repo);
    }
    paging::whole(workers.into_iter().map(|(name, repos)| WorkerRow { name, repos }).collect())
}
