//! A worker's own clone of a repo, which lasts from job to job with its build.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use forge_harness::agent::Group;
use tokio::{process::Command, time::timeout};
use walkdir::WalkDir;

use super::{Branch, config::Repo, remote::Remote};
use crate::improve::{Lasting, git::Git};

/// Only there to end a hang.
const PATIENCE: Duration = Duration::from_secs(30 * 60);
/// The remote with its credentials, which exists only in the environment of the git that needs it.
const REMOTE: &str = "forge";
const URL: &str = "FORGE_REMOTE_URL";
const BASE: &str = "refs/forge/base";
const CARRIED: &str = "refs/forge/carried";

pub struct Checkout {
    pub root: PathBuf,
    /// Where its suites are built.
    pub target: PathBuf,
    pub remote: Remote,
}

impl Checkout {
    /// The one in `folder`, which no other worker uses.
    pub async fn open(folder: &Path, remote: &Remote) -> Result<Self> {
        let (root, target) = (folder.join("clone"), folder.join("target"));
        fs::create_dir_all(&root).with_context(|| format!("can't make {}", root.display()))?;
        // What a killed git leaves.
        let files = WalkDir::new(root.join(".git")).into_iter();
        for file in files.filter_entry(|it| it.file_name() != "forge-improve").flatten() {
            if file.path().extension().is_some_and(|it| it == "lock") {
                fs::remove_file(file.path())?;
            }
        }
        let checkout = Self { root, target, remote: remote.clone() };
        checkout.git("init --quiet", &[]).await?;
        Ok(checkout)
    }

    /// Fetches the branch that a job starts from, if `repo` allows it, and gives its commit.
    pub async fn fetch_base(&self, base: Option<&Branch>, repo: &Repo) -> Result<String> {
        let head = self.git("ls-remote --symref", &[REMOTE, "HEAD"]).await?;
        let default = head.strip_prefix("ref: refs/heads/").and_then(|it| it.split('\t').next());
        let Some(base) = base.map(|it| &**it).or(default) else {
            bail!(Lasting::from(format!("{} has no default branch", self.remote)));
        };
        ensure!(
            Some(base) == default || repo.allows(base),
            Lasting::from(format!(
                "`{base}` is neither the default branch nor in the worker's `bases`"
            ))
        );
        let fetched = self.fetch(base, BASE).await?;
        Ok(fetched
            .ok_or_else(|| Lasting::from(format!("{} has no branch `{base}`", self.remote)))?)
    }

    /// Checks out `commit`, and makes sure that `branch` can be pushed before anything is paid for.
    pub async fn start(&self, commit: &str, branch: &str) -> Result<()> {
        self.git("checkout --quiet --force --detach", &[commit]).await?;
        self.git("clean --quiet --force -d -x", &[]).await?;
        // An earlier attempt here may have moved it further than the database knows.
        self.git("update-ref -d", &[&format!("refs/heads/{branch}")]).await?;
        let trial = format!("{commit}:refs/heads/{branch}-dry-run");
        self.git("push --quiet --dry-run", &[REMOTE, &trial]).await.map(drop)
    }

    pub async fn is_ancestor(&self, commit: &str, of: &str) -> bool {
        self.git("merge-base --is-ancestor --end-of-options", &[commit, of]).await.is_ok()
    }

    /// Writes the commits from `start` to `head` to a file.
    pub async fn bundle(&self, start: &str, head: &str, file: &Path) -> Result<()> {
        self.git("update-ref --", &[CARRIED, head]).await?;
        let range = format!("{start}..{CARRIED}");
        self.git("bundle create --quiet", &[&file.to_string_lossy(), &range]).await.map(drop)
    }

    pub async fn unbundle(&self, file: &Path) -> Result<()> {
        self.git("bundle unbundle", &[&file.to_string_lossy()]).await.map(drop)
    }

    /// Moves the remote's `branch` forward to `commit`, and never in any other way.
    pub async fn push(&self, commit: &str, branch: &str) -> Result<()> {
        let refspec = format!("{commit}:refs/heads/{branch}");
        let push = "push --quiet --no-follow-tags --recurse-submodules=no";
        let Err(refused) = self.git(push, &[REMOTE, &refspec]).await else { return Ok(()) };
        match self.fetch(branch, "refs/forge/theirs").await {
            Ok(Some(tip)) if self.is_ancestor(commit, &tip).await => Ok(()),
            Ok(Some(tip)) if !self.is_ancestor(&tip, commit).await => {
                bail!(Lasting::from(format!("{branch} has commits that the job did not make")))
            }
            _ => Err(refused),
        }
    }

    /// The commit of a remote's branch, if it has that branch.
    async fn fetch(&self, branch: &str, to: &str) -> Result<Option<String>> {
        let name = format!("refs/heads/{branch}");
        // Git would take any other ref whose name ends alike.
        let listed = self.git("ls-remote", &[REMOTE, &name]).await?;
        if !listed.lines().any(|line| line.split('\t').nth(1) == Some(&name)) {
            return Ok(None);
        }
        let fetch = "fetch --quiet --no-tags --no-write-fetch-head --no-recurse-submodules";
        self.git(fetch, &[REMOTE, &format!("+{name}:{to}")]).await?;
        self.git("rev-parse", &[to]).await.map(Some)
    }

    /// Runs git so that it ends with the attempt, however that ends.
    async fn git(&self, words: &str, arguments: &[&str]) -> Result<String> {
        let options = format!("-c gc.autoDetach=false --config-env=remote.{REMOTE}.url={URL}");
        let mut git = Command::from(Git::at(&self.root).command(&format!("{options} {words}")));
        git.args(arguments).env(URL, self.remote.expose()).env("GIT_TERMINAL_PROMPT", "0");
        git.stdout(Stdio::piped()).stderr(Stdio::piped());
        let (_group, child) = Group::spawn(&mut git).context("can't run git")?;
        let verb = words.split(' ').next().unwrap_or_default();
        let ran = timeout(PATIENCE, child.wait_with_output()).await;
        let ran = ran.map_err(|_| anyhow!("git {verb} did not end in 30 minutes"))??;
        let said = self.remote.hide(String::from_utf8_lossy(&ran.stderr).trim());
        ensure!(ran.status.success(), "git {verb}: {said}");
        Ok(String::from_utf8_lossy(&ran.stdout).trim_end().into())
    }
}
