//! The checkout, as git sees it.

use std::{
    io::Write,
    path::{Path, PathBuf},
    process::{Command, Output, Stdio},
};

use anyhow::{Context, Result, ensure};

pub struct Git {
    pub root: PathBuf,
    /// The folder that it was opened in, from the root: `crates/bot/`, or nothing.
    pub prefix: String,
}

impl Git {
    pub fn open(folder: &Path) -> Result<Self> {
        let here = Self { root: Path::new(".").join(folder), prefix: String::new() };
        let ask = |what| here.line(["rev-parse", what]);
        let root = ask("--show-toplevel")
            .with_context(|| format!("{} is no folder of a git checkout", here.root.display()))?;
        Ok(Self { root: root.into(), prefix: ask("--show-prefix")? })
    }

    fn command<'a>(&self, arguments: impl IntoIterator<Item = &'a str>) -> Command {
        let mut command = Command::new("git");
        command.args(arguments).current_dir(&self.root).stdin(Stdio::null());
        command
    }

    pub fn bytes<'a>(&self, arguments: impl IntoIterator<Item = &'a str>) -> Result<Vec<u8>> {
        succeeded(self.command(arguments).output().context("can't run git")?)
    }

    pub fn text<'a>(&self, arguments: impl IntoIterator<Item = &'a str>) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.bytes(arguments)?).into())
    }

    /// What a command prints, without the line's end.
    pub fn line<'a>(&self, arguments: impl IntoIterator<Item = &'a str>) -> Result<String> {
        Ok(self.text(arguments)?.trim_end().into())
    }

    /// The paths that a command prints with `-z`.
    pub fn paths<'a>(&self, arguments: impl IntoIterator<Item = &'a str>) -> Result<Vec<String>> {
        Ok(self.text(arguments)?.split_terminator('\0').map(Into::into).collect())
    }

    /// Whether a command such as `grep --quiet` says yes. It says no with the exit code 1.
    pub fn says_yes<'a>(&self, arguments: impl IntoIterator<Item = &'a str>) -> Result<bool> {
        let output = self.command(arguments).output().context("can't run git")?;
        if output.status.code() == Some(1) { Ok(false) } else { succeeded(output).map(|_| true) }
    }

    /// Read from the commit itself, since a shallow checkout pretends to have none.
    pub fn parents(&self) -> Result<Vec<String>> {
        let commit = self.text(["cat-file", "commit", "HEAD"])?;
        let header = commit.lines().take_while(|line| !line.is_empty());
        Ok(header.filter_map(|line| Some(line.strip_prefix("parent ")?.into())).collect())
    }

    /// Gets a commit, unless the checkout has it.
    pub fn fetch(&self, commit: &str) -> Result<()> {
        let is_id = commit.len() >= 40 && commit.chars().all(|c| c.is_ascii_hexdigit());
        ensure!(is_id, "`{commit}` is no commit's id");
        if !self.says_yes(["cat-file", "-e", commit])? {
            self.bytes(["fetch", "--quiet", "--no-tags", "--depth=1", "origin", commit])?;
        }
        Ok(())
    }

    pub fn is_shallow(&self) -> Result<bool> {
        Ok(self.line(["rev-parse", "--is-shallow-repository"])? == "true")
    }

    /// The last commit of one of `origin`'s branches. Unless the checkout has all history, this gets
    /// the branch's and that of the commit `other`.
    pub fn branch_with_history(&self, branch: &str, other: &str) -> Result<String> {
        let tracking = format!("refs/remotes/origin/{branch}");
        let is_shallow = self.is_shallow()?;
        if is_shallow || !self.says_yes(["show-ref", "--verify", "--quiet", &tracking])? {
            let refspec = format!("+refs/heads/{branch}:{tracking}");
            let fetch = ["fetch", "--quiet", "--no-tags", "origin", &refspec, other];
            self.bytes(fetch.into_iter().chain(is_shallow.then_some("--unshallow")))?;
        }
        self.line(["rev-parse", "--verify", &tracking])
    }

    /// Checks out a new merge of two commits, and gives its id.
    pub fn merge(&self, base: &str, head: &str) -> Result<String> {
        let tree = self.line(["merge-tree", "--write-tree", base, head])?;
        let author = ["-c", "user.name=forge-harness", "-c", "user.email=forge-harness@localhost"];
        let commit = ["commit-tree", "-m", "Merge", "-p", base, "-p", head, &tree];
        let merge = self.line(author.into_iter().chain(commit))?;
        self.bytes(["checkout", "--quiet", "--detach", &merge])?;
        Ok(merge)
    }

    /// git's own digest of some bytes.
    pub fn digest(&self, bytes: &[u8]) -> Result<String> {
        Ok(self.fed(&["hash-object", "--stdin"], bytes)?.trim().into())
    }

    /// The text of a file in a commit, or of the one that it links to.
    pub fn file(&self, commit: &str, path: &str) -> Result<String> {
        let batch = ["cat-file", "--batch=%(objecttype)", "--follow-symlinks"];
        let answer = self.fed(&batch, format!("{commit}:{path}\n").as_bytes())?;
        let text = answer.strip_prefix("blob\n").and_then(|text| text.strip_suffix('\n'));
        Ok(text.with_context(|| format!("{path} leads to no file of the commit {commit}"))?.into())
    }

    fn fed(&self, arguments: &[&str], input: &[u8]) -> Result<String> {
        let mut command = self.command(arguments.iter().copied());
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        child.stdin.take().context("git takes no input")?.write_all(input)?;
        Ok(String::from_utf8_lossy(&succeeded(child.wait_with_output()?)?).into())
    }
}

fn succeeded(output: Output) -> Result<Vec<u8>> {
    ensure!(output.status.success(), "git: {}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(output.stdout)
}
