//! GitHub's REST API.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use reqwest::{Client, Method};
use serde::de::DeserializeOwned;
use tokio::runtime::{self, Runtime};

use super::runner::{required, variable};

/// The largest page of a list that GitHub serves.
pub const PER_PAGE: usize = 100;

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

    pub fn send<T: DeserializeOwned>(&self, method: Method, path: &str, body: String) -> Result<T> {
        let request = (self.client.request(method, format!("{}/{path}", self.url)))
            .bearer_auth(&self.token)
            .header("Accept", "application/vnd.github+json")
            .header("Content-Type", "application/json")
            .header("X-GitHub-GitHubApi-Version", "2022-11-28")
            .body(body);
        self.runtime.block_on(async {
            let response = request.send().await?;
            ensure!(response.status().is_success(), "GitHub answered {}", response.status());
            Ok(serde_json::from_slice(&response.bytes().await?)?)
        })
    }
}
