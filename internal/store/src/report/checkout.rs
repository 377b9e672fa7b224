//! The commit that a run tested.

use std::{
    env, fs,
    path::Path,
    process::{Command, Stdio},
    sync::mpsc,
    thread,
    time::Duration,
};

use forge_harness_core::Digest;
use serde::{Deserialize, Serialize};

use super::surroundings::surroundings;

/// How long a finished run waits for git.
const PATIENCE: Duration = Duration::from_secs(5);

/// The state of the repository when a run started.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checkout {
    /// The commit. Of a pull request, that is its last one.
    pub commit: String,
    /// The branch, as `owner:branch` for a fork's.
    pub branch: Option<String>,
    /// Whether files that git tracks had uncommitted changes.
    pub dirty: bool,
    /// Covers what else may choose the agent: the build, variables, and files that git does not track.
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
pub struct PendingCheckout(mpsc::Receiver<Option<Checkout>>);

impl PendingCheckout {
    /// Asks on a thread of its own, so that no trial waits for the answer.
    pub fn start(folder: &Path, ci: bool) -> Self {
        let ((sender, receiver), folder) = (mpsc::channel(), folder.to_owned());
        let ask = move || {
            let complete =
                |checkout| Checkout { surroundings: surroundings(&folder, ci), ..checkout };
            sender.send(Checkout::of(&folder).map(complete))
        };
        // Without a thread the run has no commit, as it has none without git.
        let _ = thread::Builder::new().name("forge-git".into()).spawn(ask);
        Self(receiver)
    }

    pub fn wait(&self) -> Option<Checkout> {
        self.0.recv_timeout(PATIENCE).ok()?
    }
}

#[derive(Deserialize)]
struct Event {
    pull_request: PullRequest,
}

#[derive(Deserialize)]
struct PullRequest {
    number: u32,
    head: Tip,
    base: Tip,
}

#[derive(Deserialize)]
struct Tip {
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
        // Without git, GitHub's checkout unpacks an archive.
        let unpacked = || {
            let inside = folder.starts_with(variable("GITHUB_WORKSPACE")?);
            inside.then(|| Self { commit: sha.clone(), ..Self::default() })
        };
        let mut checkout = Self::ask_git(folder).or_else(unpacked)?;
        let event = || serde_json::from_slice(&fs::read(variable("GITHUB_EVENT_PATH")?).ok()?).ok();
        let is_merge = variable("GITHUB_REF").is_some_and(|name| name.starts_with("refs/pull/"));
        // A workflow may check out anything else, of which its event says nothing.
        let is_triggering = checkout.commit == sha;
        match event() {
            Some(Event { pull_request })
                if (is_merge && is_triggering) || checkout.commit == pull_request.head.sha =>
            {
                checkout.attribute_to(pull_request);
            }
            _ if is_triggering => checkout.branch = checkout.branch.or(variable("GITHUB_REF_NAME")),
            _ => {}
        }
        Some(checkout)
    }

    fn attribute_to(&mut self, PullRequest { number, head, base }: PullRequest) {
        // A fork's `main` must not pass for ours.
        let is_fork = head.label.split(':').next() != base.label.split(':').next();
        self.branch = Some(if is_fork { head.label } else { head.branch });
        self.pull_request = Some(number);
        let ran = std::mem::replace(&mut self.commit, head.sha);
        self.merge = (ran != self.commit).then_some(ran);
    }

    fn ask_git(folder: &Path) -> Option<Self> {
        folder.ancestors().find(|folder| folder.join(".git").exists())?;
        let status =
            git(folder, "status --porcelain=v2 --branch --no-ahead-behind --untracked-files=no")?;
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

/// What git prints for these words.
pub fn git(folder: &Path, words: &str) -> Option<String> {
    let mut git = Command::new("git");
    git.args(words.split(' ')).env("GIT_OPTIONAL_LOCKS", "0").current_dir(folder);
    let output = git.stderr(Stdio::null()).output().ok().filter(|it| it.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).into())
}
