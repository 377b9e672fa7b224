//! What a run tested: the commit, and whatever else may make two runs test different agents.

use std::{env, fs, io, path::Path, sync::mpsc, thread, time::Duration};

use forge_harness_core::{Digest, Git, git, secret::names_a_key, whole_file};
use serde::{Deserialize, Serialize};

use crate::snapshot::RECORDING_EXTENSION;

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
    /// A digest of those changes, leaving out snapshots.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub changes: Option<Digest>,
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
                |checkout| Checkout { surroundings: surroundings(&folder, ci), ..checkout };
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
    /// Whether the files that git tracks around `folder` are as the run had them, committed since or
    /// not. Snapshots don't count.
    #[doc(hidden)]
    pub fn has_files_of(&self, folder: &Path) -> io::Result<bool> {
        Ok(changes_since(&self.commit, folder)? == self.changes)
    }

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
        let commit = header("# branch.oid ", "(initial)")?;
        let dirty = status.lines().any(|line| !line.starts_with('#'));
        Some(Self {
            changes: dirty.then(|| changes_since(&commit, folder).ok()?).flatten(),
            commit,
            branch: header("# branch.head ", "(detached)"),
            dirty,
            ..Self::default()
        })
    }
}

/// A digest of how the tracked files differ from `commit`, unless only snapshots do.
fn changes_since(commit: &str, folder: &Path) -> io::Result<Option<Digest>> {
    // A report may come from somebody else's pull request, and git would obey an option here.
    if !commit.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return Err(io::Error::other("its commit is no commit's id"));
    }
    let ours = format!(":(top,exclude)*.snap :(top,exclude)*.{RECORDING_EXTENSION}");
    let words = format!("diff-index --binary --full-index {commit} -- :/ {ours}");
    let diff = git::bytes(&mut Git::at(folder).command(&words))?;
    Ok((!diff.is_empty()).then(|| Digest::of(diff)))
}

/// The harness's own variables, and those that differ in every job of a CI service.
const IGNORED_PREFIXES: &str =
    "FORGE_ INSTA_ NEXTEST_ GITHUB_ RUNNER_ ACTIONS_ Image CI_ GITLAB_ BUILDKITE_ CIRCLE_";
/// Variables that a shell or a machine sets by itself.
const IGNORED: &str = "_ PWD OLDPWD SHLVL HOSTNAME INVOCATION_ID JOURNAL_STREAM SYSTEMD_EXEC_PID";
/// The harness's variables that do change a trial's outcome.
const SETTINGS: [&str; 2] = ["FORGE_SPEC", "FORGE_TIMEOUT"];

/// A digest of the test binary, the variables, and the untracked files of the package at `folder`.
fn surroundings(folder: &Path, ci: bool) -> Digest {
    let binary = env::current_exe().unwrap_or_default();
    // The name has cargo's hash of the features and the compiler. In CI, the time differs each job.
    let name = Digest::of(binary.file_name().unwrap_or_default().as_encoded_bytes());
    let build = if ci { name } else { name.join(stamp(&binary)) };
    build.join(variables_digest()).join(untracked(folder))
}

/// A digest of the environment, without keys and without what only identifies a shell or a CI job.
///
/// The history counts a case as flaky when runs of the same code disagree. Any variable may pick an
/// agent's model or prompt, so all count but those known not to: when in doubt, two runs differ.
pub fn variables_digest() -> Digest {
    let mut all: Vec<_> = env::vars_os().collect();
    all.sort();
    all.iter().fold(Digest::default(), |digest, (name, value)| {
        let (name, value) = (name.to_string_lossy(), value.to_string_lossy());
        let after_login = value.rsplit_once('@').filter(|(login, _)| login.contains("://"));
        let value = after_login.map_or(&*value, |(_, rest)| rest);
        if counts(&name) { digest.and(&*name).and(value) } else { digest }
    })
}

fn counts(name: &str) -> bool {
    let is_ignored = IGNORED.split(' ').any(|it| name == it)
        || IGNORED_PREFIXES.split(' ').any(|prefix| name.starts_with(prefix));
    // Reports are published, and a weak key or password could be guessed from a digest.
    SETTINGS.contains(&name) || !(is_ignored || names_a_key(name))
}

/// The package's files that git neither tracks nor ignores, and any `.env` that an agent would find.
fn untracked(folder: &Path) -> Digest {
    let words = "ls-files -z --others --exclude-standard -x .forge -x *.snap.new";
    let listed = Git::at(folder).run(words, &[]).unwrap_or_default();
    let files = listed.split_terminator('\0').map(|file| folder.join(file));
    let dotenvs = folder.ancestors().map(|it| it.join(".env")).filter(|it| it.is_file());
    files.chain(dotenvs).fold(Digest::default(), |digest, file| digest.join(stamp(&file)))
}

fn stamp(file: &Path) -> Digest {
    fs::metadata(file).map(|file| Digest::of_stamp(&file)).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_key_goes_into_the_digest_however_it_is_named() {
        let left_out = ["API_KEY", "API_KEY_2", "MYSQL_PWD", "api_key", "GITHUB_RUN_ID", "SHLVL"];
        assert_eq!(left_out.into_iter().find(|name| counts(name)), None);
        assert!(["MODEL", "MAX_TOKENS", "FORGE_SPEC"].into_iter().all(counts));
    }
}
