//! What the action asks of GitHub's REST API.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use reqwest::{Client, Method};
use serde::{
    Deserialize, Serialize,
    de::{DeserializeOwned, IgnoredAny},
};
use serde_json::json;
use tokio::runtime::{self, Runtime};

use super::runner::{required, variable};

/// The largest page of a list that GitHub serves.
const PER_PAGE: usize = 100;

pub struct GitHubApi {
    /// The path of the workflow's repository, such as `repos/owner/bot`.
    pub repository: String,
    runtime: Runtime,
    client: Client,
    url: String,
    token: String,
}

impl GitHubApi {
    /// A client with the action's `token`.
    pub fn new() -> Result<Self> {
        forge_harness_agent::__private::install_tls_provider();
        let client = Client::builder().user_agent("forge-harness").timeout(Duration::from_secs(30));
        Ok(Self {
            repository: format!("repos/{}", required("GITHUB_REPOSITORY")?),
            runtime: runtime::Builder::new_current_thread().enable_all().build()?,
            client: client.build()?,
            url: required("GITHUB_API_URL")?,
            token: variable("INPUT_TOKEN").context("there is no token")?,
        })
    }

    pub fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.send(Method::GET, path, String::new())
    }

    fn send<T: DeserializeOwned>(&self, method: Method, path: &str, body: String) -> Result<T> {
        let request = (self.client.request(method, format!("{}/{path}", self.url)))
            .bearer_auth(&self.token)
            .header("Accept", "application/vnd.github+json")
            .header("Content-Type", "application/json")
            .header("X-GitHub-Api-Version", "2022-11-28")
            .body(body);
        self.runtime.block_on(async {
            let response = request.send().await?;
            ensure!(response.status().is_success(), "GitHub answered {}", response.status());
            Ok(serde_json::from_slice(&response.bytes().await?)?)
        })
    }
}

#[derive(Deserialize)]
struct GitHubComment {
    id: u64,
    body: Option<String>,
    user: Option<GitHubUser>,
}

#[derive(Deserialize)]
struct GitHubUser {
    login: String,
    #[serde(rename = "type")]
    kind: String,
}

/// Updates the comment that the action of this `name` left, or else leaves one.
pub fn put_comment(pull_request: u64, name: &str, text: &str) -> Result<()> {
    let api = GitHubApi::new()?;
    let issues = format!("{}/issues", api.repository);
    let comments = format!("{issues}/{pull_request}/comments");
    let marker = format!("<!-- forge-harness: {name} -->");
    let (method, path) = match own_comment(&api, &comments, &marker)? {
        Some(id) => (Method::PATCH, format!("{issues}/comments/{id}")),
        None => (Method::POST, comments),
    };
    let body = json!({"body": format!("{marker}\n{text}")}).to_string();
    api.send::<IgnoredAny>(method, &path, body).map(drop)
}

/// The id of the action's own comment. The marker is not enough: anybody can put it in a comment, and
/// could then edit the verdict there.
fn own_comment(api: &GitHubApi, comments: &str, marker: &str) -> Result<Option<u64>> {
    // The token of a workflow or an app is no user's, and is refused here.
    let me = api.get::<GitHubUser>("user").ok();
    let is_me =
        |user: &GitHubUser| me.as_ref().map_or(user.kind == "Bot", |me| me.login == user.login);
    let is_ours = |comment: &&GitHubComment| {
        comment.body.as_ref().is_some_and(|body| body.starts_with(marker))
            && comment.user.as_ref().is_some_and(is_me)
    };
    for page in 1.. {
        let page: Vec<GitHubComment> =
            api.get(&format!("{comments}?per_page={PER_PAGE}&page={page}"))?;
        match page.iter().find(is_ours) {
            Some(comment) => return Ok(Some(comment.id)),
            None if page.len() < PER_PAGE => break,
            None => {}
        }
    }
    Ok(None)
}

/// The workflow's run before this one, on the same commit. An edit of a pull request's title or
/// description repeats its result.
///
/// A workflow has to run on `edited` to learn of a new base. It can't skip the other edits, since a
/// skipped job passes, and judging them would give a rejected change another try.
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
    conclusion: Option<String>,
    /// Every open pull request with its commit, and not only the one that started it.
    pull_requests: Option<Vec<IgnoredAny>>,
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
        Ok(last.and_then(|run| match run.conclusion.as_deref()? {
            "success" => Some(Self { id: run.id, passed: true }),
            "failure" => Some(Self { id: run.id, passed: false }),
            // It was cancelled, or never started.
            _ => None,
        }))
    }
}
