//! git, in ways that touch none of the user's files, index or hooks.

use std::{
    ffi::OsStr,
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};

#[derive(Clone)]
pub struct Git {
    folder: PathBuf,
}

/// A hook or an alias sets these, and they would lead back to the user's checkout.
pub const LOCATING: [&str; 4] = ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX"];

impl Git {
    pub fn at(folder: &Path) -> Self {
        Self { folder: folder.into() }
    }

    pub fn command(&self, words: &str) -> Command {
        let mut git = Command::new("git");
        for name in LOCATING {
            git.env_remove(name);
        }
        git.current_dir(&self.folder).stdin(Stdio::null()).env("GIT_OPTIONAL_LOCKS", "0");
        git.args(["-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false"]);
        // A loop's worktree lies deep, and Git for Windows otherwise stops at 260 characters.
        git.args(["-c", "core.longpaths=true"]);
        git.arg("--literal-pathspecs").args(words.split(' '));
        git
    }

    /// What git prints for these words and arguments.
    pub fn run(&self, words: &str, arguments: &[&dyn AsRef<OsStr>]) -> Result<String> {
        output(self.command(words).args(arguments.iter().map(|it| it.as_ref())))
    }

    /// The commit that a name means.
    pub fn resolve(&self, name: &str) -> Result<String> {
        self.run("rev-parse --verify --end-of-options", &[&format!("{name}^{{commit}}")])
            .with_context(|| format!("`{name}` is no commit"))
    }

    /// Commits `parent` with each path holding what its file holds. It moves no branch.
    pub fn commit(
        &self,
        parent: &str,
        files: &[(&Path, &Path)],
        message: &str,
        index: &Path,
    ) -> Result<String> {
        let _ = fs::remove_file(index.with_extension("lock"));
        let staged = |words: &str, arguments: &[&str]| {
            output(self.command(words).args(arguments).env("GIT_INDEX_FILE", index))
        };
        staged("read-tree", &[parent])?;
        for (path, file) in files {
            let blob = self.run("hash-object -w --path", &[path, file])?;
            let path = path.to_string_lossy().replace('\\', "/");
            let listed = staged("ls-files --stage --", &[&path])?;
            let mode = if listed.starts_with("100755") { "100755" } else { "100644" };
            staged("update-index --add --cacheinfo", &[mode, &blob, &path])?;
        }
        let mut commit = self.command("commit-tree");
        commit.args([&staged("write-tree", &[])?, "-p", parent, "-m", message]);
        // A runner often has no identity, which must not lose what was paid for.
        if self.run("var GIT_COMMITTER_IDENT", &[]).is_err() {
            for role in ["AUTHOR", "COMMITTER"] {
                commit.env(format!("GIT_{role}_NAME"), "forge-harness");
                commit.env(format!("GIT_{role}_EMAIL"), "forge-harness@localhost");
            }
        }
        output(&mut commit)
    }

    /// Points a branch at a commit, unless somebody has it checked out or has moved it.
    pub fn point(&self, branch: &str, commit: &str, is_ours: impl Fn(&str) -> bool) -> Result<()> {
        let name = format!("refs/heads/{branch}");
        let tip = self.resolve(&name).unwrap_or_default();
        if tip == commit {
            return Ok(());
        }
        ensure!(tip.is_empty() || is_ours(&tip), "{branch} has commits that the loop did not make");
        let worktrees = self.run("worktree list --porcelain", &[])?;
        ensure!(
            !worktrees.lines().any(|line| line.strip_prefix("branch ") == Some(&name)),
            "{branch} is checked out, so the loop can't move it; switch away and resume"
        );
        // What a killed git leaves.
        let lock = self.run("rev-parse --git-path", &[&format!("{name}.lock")])?;
        let _ = fs::remove_file(self.folder.join(lock));
        self.run("update-ref", &[&name, &commit, &tip]).map(drop)
    }
}

/// What a command prints, less the last line's end. A failure has its standard error.
pub fn output(command: &mut Command) -> Result<String> {
    let program = command.get_program().to_string_lossy().into_owned();
    let ran = command.output().with_context(|| format!("can't run {program}"))?;
    ensure!(ran.status.success(), "{program}: {}", String::from_utf8_lossy(&ran.stderr).trim());
    Ok(String::from_utf8_lossy(&ran.stdout).trim_end_matches(['\r', '\n']).into())
}
