//! A worker's own clone of a repo, which is kept between jobs along with its build.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use forge_harness_agent::__private::ProcessGroup;
use forge_harness_core::Git;
use tokio::{process::Command, time::timeout};
use walkdir::WalkDir;

use super::{config::RepoConfig, permanent, remote::RemoteUrl, request::BranchName};

/// Long enough for any real clone. It only ends a hang.
const GIT_TIMEOUT: Duration = Duration::from_secs(30 * 60);
/// The remote's name. Its URL may hold credentials, so it is passed in a variable and never stored.
const REMOTE: &str = "forge";
const URL_VARIABLE: &str = "FORGE_REMOTE_URL";
const BASE_REF: &str = "refs/forge/base";
const BUNDLED_REF: &str = "refs/forge/carried";

pub struct WorkerClone {
    pub root: PathBuf,
    /// Cargo's target folder.
    pub target: PathBuf,
    pub remote: RemoteUrl,
}

impl WorkerClone {
    /// Opens or creates the clone in `folder`, which no other worker may use.
    pub async fn open(folder: &Path, remote: &RemoteUrl) -> Result<Self> {
        let (root, target) = (folder.join("clone"), folder.join("target"));
        fs::create_dir_all(&root).with_context(|| format!("can't make {}", root.display()))?;
        // Remove the lock files that a killed git left behind.
        let files = WalkDir::new(root.join(".git")).into_iter();
        for file in files.filter_entry(|it| it.file_name() != "forge-improve").flatten() {
            if file.path().extension().is_some_and(|it| it == "lock") {
                fs::remove_file(file.path())?;
            }
        }
        let clone = Self { root, target, remote: remote.clone() };
        clone.git("init --quiet", &[]).await?;
        Ok(clone)
    }

    /// Fetches the branch that a job starts from, if `repo` allows it, and returns its commit.
    pub async fn fetch_base(&self, base: Option<&BranchName>, repo: &RepoConfig) -> Result<String> {
        let head = self.git("ls-remote --symref", &[REMOTE, "HEAD"]).await?;
        let default = head.strip_prefix("ref: refs/heads/").and_then(|it| it.split('\t').next());
        let Some(base) = base.map(|it| &**it).or(default) else {
            bail!(permanent!("{} has no default branch", self.remote));
        };
        ensure!(
            Some(base) == default || repo.allows(base),
            permanent!("`{base}` is neither the default branch nor in the worker's `bases`")
        );
        let fetched = self.fetch(base, BASE_REF).await?;
        Ok(fetched.ok_or_else(|| permanent!("{} has no branch `{base}`", self.remote))?)
    }

    /// Checks out `commit`, and makes sure that `branch` can be pushed before anything is paid for.
    pub async fn start(&self, commit: &str, branch: &str) -> Result<()> {
        self.git("checkout --quiet --force --detach", &[commit]).await?;
        self.git("clean --quiet --force -d -x", &[]).await?;
        // An earlier attempt in this clone may have moved the branch past the last checkpoint.
        self.git("update-ref -d", &[&format!("refs/heads/{branch}")]).await?;
        let refspec = format!("{commit}:refs/heads/{branch}-dry-run");
        self.git("push --quiet --dry-run", &[REMOTE, &refspec]).await.map(drop)
    }

    pub async fn is_ancestor(&self, commit: &str, of: &str) -> bool {
        self.git("merge-base --is-ancestor --end-of-options", &[commit, of]).await.is_ok()
    }

    /// Writes the commits from `start` to `head` to a file.
    pub async fn bundle(&self, start: &str, head: &str, file: &Path) -> Result<()> {
        self.git("update-ref --", &[BUNDLED_REF, head]).await?;
        let range = format!("{start}..{BUNDLED_REF}");
        self.git("bundle create --quiet", &[&file.to_string_lossy(), &range]).await.map(drop)
    }

    pub async fn unbundle(&self, file: &Path) -> Result<()> {
        self.git("bundle unbundle", &[&file.to_string_lossy()]).await.map(drop)
    }

    /// Fast-forwards the remote's `branch` to `commit`. It never forces.
    pub async fn push(&self, commit: &str, branch: &str) -> Result<()> {
        let refspec = format!("{commit}:refs/heads/{branch}");
        let push = "push --quiet --no-follow-tags --recurse-submodules=no";
        let Err(refused) = self.git(push, &[REMOTE, &refspec]).await else { return Ok(()) };
        match self.fetch(branch, "refs/forge/theirs").await {
            Ok(Some(tip)) if self.is_ancestor(commit, &tip).await => Ok(()),
            Ok(Some(tip)) if !self.is_ancestor(&tip, commit).await => {
                bail!(permanent!("{branch} has commits that the job did not make"))
            }
            _ => Err(refused),
        }
    }

    /// Fetches a branch into the ref `to`, and returns its commit. `None` if the remote lacks it.
    async fn fetch(&self, branch: &str, to: &str) -> Result<Option<String>> {
        let name = format!("refs/heads/{branch}");
        // Check for the exact name, as git would also match any ref that ends with it.
        let listed = self.git("ls-remote", &[REMOTE, &name]).await?;
        if !listed.lines().any(|line| line.split('\t').nth(1) == Some(&name)) {
            return Ok(None);
        }
        let fetch = "fetch --quiet --no-tags --no-write-fetch-head --no-recurse-submodules";
        self.git(fetch, &[REMOTE, &format!("+{name}:{to}")]).await?;
        self.git("rev-parse", &[to]).await.map(Some)
    }

    /// Runs git in a process group that is killed when the attempt ends, in whatever way.
    async fn git(&self, words: &str, arguments: &[&str]) -> Result<String> {
        let options =
            format!("-c gc.autoDetach=false --config-env=remote.{REMOTE}.url={URL_VARIABLE}");
        let mut git = Command::from(Git::at(&self.root).command(&format!("{options} {words}")));
        git.args(arguments).env(URL_VARIABLE, self.remote.expose()).env("GIT_TERMINAL_PROMPT", "0");
        git.stdout(Stdio::piped()).stderr(Stdio::piped());
        let (_group, child) = ProcessGroup::spawn(&mut git).context("can't run git")?;
        let verb = words.split(' ').next().unwrap_or_default();
        let ran = timeout(GIT_TIMEOUT, child.wait_with_output()).await;
        let ran = ran.map_err(|_| anyhow!("git {verb} did not end in 30 minutes"))??;
        let stderr = self.remote.redact(String::from_utf8_lossy(&ran.stderr).trim());
        ensure!(ran.status.success(), "git {verb}: {stderr}");
        Ok(String::from_utf8_lossy(&ran.stdout).trim_end().into())
    }
}
