//! The job's git checkout, which is usually shallow.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use forge_harness_core::{Git, git};

pub struct JobCheckout {
    /// Runs git at the checkout's root.
    pub git: Git,
    /// The path from there to the folder that it was opened in, such as `crates/bot/`, or nothing.
    pub prefix: String,
}

impl JobCheckout {
    pub fn open(folder: &Path) -> Result<Self> {
        let here = Git::at(Path::new(".").join(folder));
        let root = (here.run("rev-parse --show-toplevel", &[])).with_context(|| {
            format!("{} is no folder of a git checkout", here.folder().display())
        })?;
        Ok(Self { git: Git::at(root), prefix: here.run("rev-parse --show-prefix", &[])? })
    }

    /// The paths that a command with `-z` prints.
    pub fn paths(&self, words: &str, arguments: &[&str]) -> Result<Vec<String>> {
        let listed = git::text(self.git.command(words).args(arguments))?;
        Ok(listed.split_terminator('\0').map(Into::into).collect())
    }

    /// The answer of a command such as `grep --quiet`, whose exit code 1 means no.
    pub fn says_yes(&self, words: &str, arguments: &[&str]) -> Result<bool> {
        let ran = self.git.command(words).args(arguments).output().context("can't run git")?;
        let why = String::from_utf8_lossy(&ran.stderr);
        ensure!(matches!(ran.status.code(), Some(0 | 1)), "git: {}", why.trim());
        Ok(ran.status.success())
    }

    /// The parents of `HEAD`. They are read from the commit itself, since a shallow checkout hides them.
    pub fn parents(&self) -> Result<Vec<String>> {
        let commit = self.git.run("cat-file commit HEAD", &[])?;
        let header = commit.lines().take_while(|line| !line.is_empty());
        Ok(header.filter_map(|line| Some(line.strip_prefix("parent ")?.into())).collect())
    }

    /// Fetches a commit, unless the checkout has it.
    pub fn fetch(&self, commit: &str) -> Result<()> {
        let is_id = commit.len() >= 40 && commit.chars().all(|c| c.is_ascii_hexdigit());
        ensure!(is_id, "`{commit}` is no commit's id");
        if !self.says_yes("cat-file -e", &[commit])? {
            self.git.run("fetch --quiet --no-tags --depth=1 origin", &[&commit])?;
        }
        Ok(())
    }

    pub fn is_shallow(&self) -> Result<bool> {
        Ok(self.git.run("rev-parse --is-shallow-repository", &[])? == "true")
    }

    /// The last commit of one of `origin`'s branches. Unless the checkout has all history, this fetches
    /// the history of that branch and of the commit `other`.
    pub fn branch_with_history(&self, branch: &str, other: &str) -> Result<String> {
        let tracking = format!("refs/remotes/origin/{branch}");
        let is_shallow = self.is_shallow()?;
        if is_shallow || !self.says_yes("show-ref --verify --quiet", &[&tracking])? {
            let refspec = format!("+refs/heads/{branch}:{tracking}");
            let depth = if is_shallow { " --unshallow" } else { "" };
            self.git.run(&format!("fetch --quiet --no-tags{depth} origin"), &[&refspec, &other])?;
        }
        Ok(self.git.run("rev-parse --verify", &[&tracking])?)
    }

    /// Checks out a new merge of two commits, and returns its id.
    pub fn merge(&self, base: &str, head: &str) -> Result<String> {
        let tree = self.git.run("merge-tree --write-tree", &[&base, &head])?;
        let commit = "-c user.name=forge-harness -c user.email=forge-harness@localhost commit-tree";
        let merge = self.git.run(commit, &[&"-m", &"Merge", &"-p", &base, &"-p", &head, &tree])?;
        self.git.run("checkout --quiet --detach", &[&merge])?;
        Ok(merge)
    }
}
