//! What started the workflow.

use std::fs;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, de::IgnoredAny};

use super::{
    api::Api,
    git::Git,
    runner::{self, required, variable},
    secrets::Variables,
};

#[derive(Deserialize)]
pub struct Event {
    action: Option<String>,
    pull_request: Option<PullRequest>,
    merge_group: Option<MergeGroup>,
    /// What an `edited` event changed.
    changes: Option<Changes>,
}

#[derive(Deserialize)]
struct Changes {
    base: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct PullRequest {
    number: u64,
    base: Branch,
    head: Branch,
}

/// A pull request as GitHub's API gives it.
#[derive(Deserialize)]
struct Present {
    base: Branch,
}

#[derive(Deserialize)]
struct Branch {
    sha: String,
    #[serde(rename = "ref")]
    name: String,
    /// A fork may have been deleted.
    repo: Option<Repository>,
}

#[derive(Deserialize, PartialEq)]
struct Repository {
    full_name: String,
}

#[derive(Deserialize)]
struct MergeGroup {
    base_sha: String,
}

impl Event {
    pub fn read() -> Result<Self> {
        ensure!(
            required("GITHUB_EVENT_NAME")? != "pull_request_target",
            "`pull_request_target` would judge the base branch, or hand a fork your keys; \
             use `pull_request`"
        );
        let read = || {
            Ok::<_, anyhow::Error>(serde_json::from_slice(&fs::read(required(
                "GITHUB_EVENT_PATH",
            )?)?)?)
        };
        read().context("can't read the workflow's event")
    }

    /// A run keeps its event while it waits and when it is re-run, and its result replaces those of
    /// later runs. So if the base has changed since, this becomes the event of that change.
    pub fn follow_base(&mut self) {
        let Some(pull) = &mut self.pull_request else { return };
        let path = |api: &Api| format!("{}/pulls/{}", api.repository, pull.number);
        match Api::new().and_then(|api| api.get(&path(&api))) {
            Ok(Present { base }) if base.name == pull.base.name => {}
            Ok(Present { base }) => {
                pull.base = base;
                self.changes = Some(Changes { base: Some(IgnoredAny) });
            }
            Err(error) => {
                runner::refused("the base is taken from the event", &error, "pull-requests: read");
            }
        }
    }

    pub fn pull_request(&self) -> Option<u64> {
        self.pull_request.as_ref().map(|pull| pull.number)
    }

    /// The branch that the pull request is to be merged into.
    pub fn base_branch(&self) -> Option<&str> {
        self.pull_request.as_ref().map(|pull| &*pull.base.name)
    }

    /// Whether the checkout is a change that has yet to be merged.
    pub fn is_proposal(&self) -> bool {
        self.pull_request.is_some() || self.merge_group.is_some()
    }

    /// The pull request's last commit, if no more than its title or description was edited. A
    /// person who re-runs the workflow asks for more than that.
    pub fn reworded(&self) -> Option<&str> {
        let is_first = variable("GITHUB_RUN_ATTEMPT").is_none_or(|attempt| attempt == "1");
        let pull = self.pull_request.as_ref()?;
        (is_first && self.changes.as_ref()?.base.is_none()).then_some(&pull.head.sha)
    }

    /// After a change of base, GitHub may still hand out its merge into the old one, until the next
    /// push. This checks out a merge into the present base, and gives its id.
    pub fn refresh_merge(&self, git: &Git) -> Result<Option<String>> {
        let Some(pull) = &self.pull_request else { return Ok(None) };
        // A shallow checkout may be unable to fetch, so only an edit makes it try.
        let is_push = matches!(self.action.as_deref(), Some("opened" | "synchronize"));
        if self.changes.is_none() && (is_push || git.is_shallow()?) {
            return Ok(None);
        }
        let [base, head] = &git.parents()?[..] else { return Ok(None) };
        if *head != pull.head.sha {
            return Ok(None);
        }
        let tip = git
            .branch_with_history(&pull.base.name, head)
            .context("can't get the base branch; check out with `fetch-depth: 0`")?;
        let merge = || git.merge(&tip, head).context("can't merge the pull request into its base");
        (tip != *base).then(merge).transpose()
    }

    /// The commit whose bar holds. What is already merged is its own base.
    pub fn base(&self, git: &Git) -> Result<String> {
        let named = match (&self.pull_request, &self.merge_group) {
            (Some(pull), _) => match &git.parents()?[..] {
                // The event's own may be older than what GitHub merged the pull request into.
                [base, head] if *head == pull.head.sha => base.clone(),
                _ => pull.base.sha.clone(),
            },
            (None, Some(group)) => group.base_sha.clone(),
            (None, None) => return Ok("HEAD".into()),
        };
        git.fetch(&named).context("can't get the base branch's commit")?;
        Ok(named)
    }

    /// Whether the workflow passes keys on, and GitHub withheld them all.
    pub fn lacks_keys(&self, variables: &Variables) -> bool {
        let is_fork = |pull: &PullRequest| pull.head.repo != pull.base.repo;
        let outsider = self.pull_request.as_ref().is_some_and(is_fork)
            || variable("GITHUB_ACTOR").is_some_and(|actor| actor == "dependabot[bot]");
        let keys: Vec<_> =
            variables.iter().filter(|(name, _)| name.ends_with("_API_KEY")).collect();
        outsider && !keys.is_empty() && keys.iter().all(|(_, key)| key.is_empty())
    }
}
