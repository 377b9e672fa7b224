//! The commit that a run tested.

use std::{env, path::Path, sync::mpsc, thread, time::Duration};

use forge_harness_core::{Digest, Git, whole_file};
use serde::{Deserialize, Serialize};

use super::surroundings;

/// How long a finished run waits for git.
const GIT_TIMEOUT: Duration = Duration::from_secs(5);

/// The state of the repository when a run started.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checkout {
    /// The commit. For a pull request it is the head, and not GitHub's merge.
    pub commit: String,
    /// The branch, as `owner:branch` for a fork's.
    pub branch: Option<String>,
    /// Whether files that git tracks had uncommitted changes.
    pub dirty: bool,
    /// A digest of what else may change the agent: the build, variables and untracked files.
    #[serde(default)]
    pub surroundings: Digest,
    /// The pull request's number.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pull_request: Option<u32>,
    /// GitHub's merge of the pull request into its base, where that is what ran.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub merge: Option<String>,
}

/// A [`Checkout`] that git is still working out.
pub struct CheckoutQuery(mpsc::Receiver<Option<Checkout>>);

impl CheckoutQuery {
    /// Asks about the package at `folder` on a separate thread, so that no trial waits for git.
    pub fn start(folder: &Path, ci: bool) -> Self {
        let ((sender, receiver), folder) = (mpsc::channel(), folder.to_owned());
        let ask = move || {
            let complete =
                |checkout| Checkout { surroundings: surroundings::digest(&folder, ci), ..checkout };
            sender.send(Checkout::of(&folder).map(complete))
        };
        // If no thread starts, the report has no commit, just as without git.
        let _ = thread::Builder::new().name("forge-git".into()).spawn(ask);
        Self(receiver)
    }

    /// The answer, or `None` outside git or after a timeout.
    pub fn wait(&self) -> Option<Checkout> {
        self.0.recv_timeout(GIT_TIMEOUT).ok()?
    }
}

#[derive(Deserialize)]
struct GithubEvent {
    pull_request: EventPullRequest,
}

#[derive(Deserialize)]
struct EventPullRequest {
    number: u32,
    head: BranchTip,
    base: BranchTip,
}

#[derive(Deserialize)]
struct BranchTip {
    sha: String,
    #[serde(rename = "ref")]
    branch: String,
    /// `owner:branch`
    label: String,
}

impl Checkout {
    fn of(folder: &Path) -> Option<Self> {
        let variable = |name| env::var(name).ok().filter(|value| !value.is_empty());
        let Some(sha) = variable("GITHUB_SHA") else { return Self::ask_git(folder) };
        // On a runner without git, actions/checkout unpacks an archive, which has no `.git`.
        let unpacked = || {
            let inside = folder.starts_with(variable("GITHUB_WORKSPACE")?);
            inside.then(|| Self { commit: sha.clone(), ..Self::default() })
        };
        let mut checkout = Self::ask_git(folder).or_else(unpacked)?;
        let event = || whole_file::read_json(variable("GITHUB_EVENT_PATH")?).ok();
        let is_merge = variable("GITHUB_REF").is_some_and(|name| name.starts_with("refs/pull/"));
        // A workflow may check out any other commit, and the event is then not about that one.
        let is_triggering = checkout.commit == sha;
        match event() {
            Some(GithubEvent { pull_request })
                if (is_merge && is_triggering) || checkout.commit == pull_request.head.sha =>
            {
                checkout.attribute_to(pull_request);
            }
            _ if is_triggering => checkout.branch = checkout.branch.or(variable("GITHUB_REF_NAME")),
            _ => {}
        }
        Some(checkout)
    }

    fn attribute_to(&mut self, EventPullRequest { number, head, base }: EventPullRequest) {
        // A fork's `main` must not pass for ours.
        let is_fork = head.label.split(':').next() != base.label.split(':').next();
        self.branch = Some(if is_fork { head.label } else { head.branch });
        self.pull_request = Some(number);
        let ran = std::mem::replace(&mut self.commit, head.sha);
        self.merge = (ran != self.commit).then_some(ran);
    }

    fn ask_git(folder: &Path) -> Option<Self> {
        folder.ancestors().find(|folder| folder.join(".git").exists())?;
        let words = "status --porcelain=v2 --branch --no-ahead-behind --untracked-files=no";
        let status = Git::at(folder).run(words, &[]).ok()?;
        let header = |name, absent| {
            let value = status.lines().find_map(|line| line.strip_prefix(name));
            value.filter(|value| *value != absent).map(String::from)
        };
        Some(Self {
            commit: header("# branch.oid ", "(initial)")?,
            branch: header("# branch.head ", "(detached)"),
            dirty: status.lines().any(|line| !line.starts_with('#')),
            ..Self::default()
        })
    }
}
