//! The result that an edit of a pull request's title or description repeats.
//!
//! A workflow has to run on `edited` to learn of a new base. It can't skip the other edits, since a
//! skipped job passes, and judging them would give a rejected change another try.

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize, de::IgnoredAny};

use super::{
    api::{GitHubApi, PER_PAGE},
    runner::required,
};

/// The workflow's run before this one, on the same commit.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct LastRun {
    pub id: u64,
    pub passed: bool,
}

#[derive(Deserialize)]
struct WorkflowRuns {
    workflow_runs: Vec<WorkflowRun>,
}

#[derive(Deserialize)]
struct WorkflowRun {
    id: u64,
    workflow_id: u64,
    /// When its latest attempt started.
    run_started_at: Option<String>,
    /// `None` until it has ended.
    conclusion: Option<WorkflowConclusion>,
    /// Every open pull request with its commit, and not only the one that started it.
    pull_requests: Option<Vec<IgnoredAny>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum WorkflowConclusion {
    Success,
    Failure,
    /// It was cancelled, or never started.
    #[serde(other)]
    Other,
}

impl LastRun {
    /// The last run on `commit`, unless it may be another pull request's or came to no result. An
    /// older run can't stand in then, since the base may have changed after it.
    pub fn on(commit: &str) -> Result<Option<Self>> {
        let (api, this): (_, u64) = (GitHubApi::new()?, required("GITHUB_RUN_ID")?.parse()?);
        let query = format!("event=pull_request&head_sha={commit}&per_page={PER_PAGE}");
        let WorkflowRuns { workflow_runs: runs } =
            api.get(&format!("{}/actions/runs?{query}", api.repository))?;
        let own =
            runs.iter().find(|run| run.id == this).context("GitHub does not list this run")?;
        // Runs need not start in the order of their ids. A later one that waits will replace this.
        let is_earlier =
            |run: &&WorkflowRun| run.id < this || (run.id > this && run.conclusion.is_some());
        let earlier =
            runs.iter().filter(|run| run.workflow_id == own.workflow_id).filter(is_earlier);
        let last = earlier.max_by_key(|run| (&run.run_started_at, run.id));
        let last = last.filter(|run| run.pull_requests.as_ref().is_none_or(|all| all.len() < 2));
        Ok(last.and_then(|run| match run.conclusion.as_ref()? {
            WorkflowConclusion::Success => Some(Self { id: run.id, passed: true }),
            WorkflowConclusion::Failure => Some(Self { id: run.id, passed: false }),
            WorkflowConclusion::Other => None,
        }))
    }
}
