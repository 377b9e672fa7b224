//! What started the workflow.

use anyhow::{Context, Result, ensure};
use forge_harness_core::whole_file;
use serde::{Deserialize, de::IgnoredAny};

use super::{
    api::GitHubApi,
    checkout::JobCheckout,
    inputs::Variables,
    runner::{self, required, variable},
};

#[derive(Deserialize)]
pub struct WorkflowEvent {
    action: Option<String>,
    pull_request: Option<EventPull>,
    merge_group: Option<MergeGroup>,
    /// What the branch was before a push.
    before: Option<String>,
    /// What an `edited` event changed.
    changes: Option<EditedFields>,
}

#[derive(Deserialize)]
struct EditedFields {
    base: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct EventPull {
    number: u64,
    base: PullBranch,
    head: PullBranch,
}

/// A pull request as it is now, from GitHub's API.
#[derive(Deserialize)]
struct CurrentPull {
    base: PullBranch,
}

#[derive(Deserialize)]
struct PullBranch {
    sha: String,
    #[serde(rename = "ref")]
    name: String,
    /// A fork may have been deleted.
    repo: Option<GitHubRepo>,
}

#[derive(Deserialize, PartialEq)]
struct GitHubRepo {
    full_name: String,
}

#[derive(Deserialize)]
struct MergeGroup {
    base_sha: String,
}

impl WorkflowEvent {
    pub fn read() -> Result<Self> {
        ensure!(
            required("GITHUB_EVENT_NAME")? != "pull_request_target",
            "`pull_request_target` would judge the base branch, or hand a fork your keys; \
             use `pull_request`"
        );
        let read = || anyhow::Ok(whole_file::read_json(required("GITHUB_EVENT_PATH")?)?);
        read().context("can't read the workflow's event")
    }

    /// If the pull request's base has changed since the event, turns this into the event of that change.
    /// A workflow run that waited or is re-run has an old event, yet its result replaces newer ones.
    pub fn follow_base(&mut self) {
        let Some(pull) = &mut self.pull_request else { return };
        let path = |api: &GitHubApi| format!("{}/pulls/{}", api.repository, pull.number);
        match GitHubApi::new().and_then(|api| api.get(&path(&api))) {
            Ok(CurrentPull { base }) if base.name == pull.base.name => {}
            Ok(CurrentPull { base }) => {
                pull.base = base;
                self.changes = Some(EditedFields { base: Some(IgnoredAny) });
            }
            Err(error) => {
                runner::log_refusal(
                    "the base is taken from the event",
                    &error,
                    "pull-requests: read",
                );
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
    pub fn is_unmerged(&self) -> bool {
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
    /// push. This checks out a merge into the present base, and returns its id.
    pub fn refresh_merge(&self, checkout: &JobCheckout) -> Result<Option<String>> {
        let Some(pull) = &self.pull_request else { return Ok(None) };
        // A shallow checkout may be unable to fetch, so only an edit makes it try.
        let is_push = matches!(self.action.as_deref(), Some("opened" | "synchronize"));
        if self.changes.is_none() && (is_push || checkout.is_shallow()?) {
            return Ok(None);
        }
        let [base, head] = &checkout.parents()?[..] else { return Ok(None) };
        if *head != pull.head.sha {
            return Ok(None);
        }
        let tip = checkout
            .branch_with_history(&pull.base.name, head)
            .context("can't get the base branch; check out with `fetch-depth: 0`")?;
        let merge =
            || checkout.merge(&tip, head).context("can't merge the pull request into its base");
        (tip != *base).then(merge).transpose()
    }

    /// The commit whose bar holds. What is already merged is its own base.
    pub fn base(&self, checkout: &JobCheckout) -> Result<String> {
        let named = match (&self.pull_request, &self.merge_group) {
            (Some(pull), _) => match &checkout.parents()?[..] {
                // The event's base may be older than what GitHub merged the pull request into.
                [base, head] if *head == pull.head.sha => base.clone(),
                _ => pull.base.sha.clone(),
            },
            (None, Some(group)) => group.base_sha.clone(),
            (None, None) => return Ok("HEAD".into()),
        };
        checkout.fetch(&named).context("can't get the base branch's commit")?;
        Ok(named)
    }

    /// What the branch was before this push, or else the parent of `HEAD`. `None` for a change
    /// that is not merged, and where neither commit can be fetched.
    pub fn earlier_commit(&self, checkout: &JobCheckout) -> Result<Option<String>> {
        if self.is_unmerged() {
            return Ok(None);
        }
        // A new branch was all zeros, and a forced push may have left its old commit nowhere.
        let before = self.before.iter().filter(|id| !id.trim_matches('0').is_empty()).cloned();
        let mut commits = before.chain(checkout.parents()?.into_iter().take(1));
        Ok(commits.find(|commit| checkout.fetch(commit).is_ok()))
    }

    /// Whether the workflow passes API keys and GitHub has blanked them all, as it does for a fork.
    pub fn lacks_keys(&self, variables: &Variables) -> bool {
        let is_fork = |pull: &EventPull| pull.head.repo != pull.base.repo;
        let outsider = self.pull_request.as_ref().is_some_and(is_fork)
            || variable("GITHUB_ACTOR").is_some_and(|actor| actor == "dependabot[bot]");
        let keys: Vec<_> =
            variables.iter().filter(|(name, _)| name.ends_with("_API_KEY")).collect();
        outsider && !keys.is_empty() && keys.iter().all(|(_, key)| key.is_empty())
    }
}
