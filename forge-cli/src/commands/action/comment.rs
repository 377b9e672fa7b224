//! The pull request's one comment.

use anyhow::Result;
use reqwest::Method;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::json;

use super::api::{GitHubApi, PER_PAGE};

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
pub fn put(pull_request: u64, name: &str, text: &str) -> Result<()> {
    let api = GitHubApi::new()?;
    let issues = format!("{}/issues", api.repository);
    let comments = format!("{issues}/{pull_request}/comments");
    let marker = format!("<!-- forge-harness: {name} -->");
    let (method, path) = match find(&api, &comments, &marker)? {
        Some(id) => (Method::PATCH, format!("{issues}/comments/{id}")),
        None => (Method::POST, comments),
    };
    let body = json!({"body": format!("{marker}\n{text}")}).to_string();
    api.send::<IgnoredAny>(method, &path, body).map(drop)
}

/// The id of the action's own comment. The marker is not enough: anybody can put it in a comment, and
/// could then edit the verdict there.
fn find(api: &GitHubApi, comments: &str, marker: &str) -> Result<Option<u64>> {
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
