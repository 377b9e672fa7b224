//! The fleet's jobs and workers.

use std::collections::BTreeMap;

use axum::{Json, extract::State};
use serde::Serialize;

use super::paging::{self, List, Paging};
use crate::{
    fleet::{Job, JobFilter, SILENCE},
    serve::{App, error::Answer},
};

#[derive(Serialize)]
pub struct Worker {
    name: String,
    /// Those that its configuration lists.
    repos: Vec<String>,
}

pub async fn list(State(app): State<App>, paging: Paging) -> Answer<List<Job>> {
    let wanted = paging.after::<usize>()?.unwrap_or(0).saturating_add(paging.to_fetch());
    paging.slice(app.store.jobs(&JobFilter::default(), wanted).await?).map(Json)
}

pub async fn workers(State(app): State<App>) -> Answer<List<Worker>> {
    let mut workers = BTreeMap::<_, Vec<_>>::new();
    for (name, repo) in app.store.workers(SILENCE).await? {
        workers.entry(name).or_default().push(repo);
    }
    paging::whole(workers.into_iter().map(|(name, repos)| Worker { name, repos }).collect())
}
