//! Commits to the loop's branch, without touching a checkout or its index.

use std::{fs, path::Path};

use anyhow::{Context, Result, ensure};
use forge_harness_core::{Git, git};
use forge_harness_store::loops::History;

/// The id of the commit that a name refers to.
pub fn resolve(git: &Git, name: &str) -> Result<String> {
    git.run("rev-parse --verify --end-of-options", &[&format!("{name}^{{commit}}")])
        .with_context(|| format!("`{name}` is no commit"))
}

/// Makes a child of `parent`, and moves no branch. Each of `files` is a path in the repository and
/// the file with its new content. `index` is a scratch file.
pub fn commit(
    git: &Git,
    parent: &str,
    files: &[(&Path, &Path)],
    message: &str,
    index: &Path,
) -> Result<String> {
    let _ = fs::remove_file(index.with_extension("lock"));
    let with_index = |words: &str, arguments: &[&str]| {
        git::text(git.command(words).args(arguments).env("GIT_INDEX_FILE", index))
    };
    with_index("read-tree", &[parent])?;
    for (path, file) in files {
        let blob = git.run("hash-object -w --path", &[path, file])?;
        let path = path.to_string_lossy().replace('\\', "/");
        let listed = with_index("--literal-pathspecs ls-files --stage --", &[&path])?;
        let mode = if listed.starts_with("100755") { "100755" } else { "100644" };
        with_index("update-index --add --cacheinfo", &[mode, &blob, &path])?;
    }
    let mut commit = git.command("commit-tree");
    commit.args([&with_index("write-tree", &[])?, "-p", parent, "-m", message]);
    // CI often has no git identity, and that must not lose a gain that was paid for.
    if git.run("var GIT_COMMITTER_IDENT", &[]).is_err() {
        for role in ["AUTHOR", "COMMITTER"] {
            commit.env(format!("GIT_{role}_NAME"), "forge-harness");
            commit.env(format!("GIT_{role}_EMAIL"), "forge-harness@localhost");
        }
    }
    Ok(git::text(&mut commit)?)
}

/// Moves a loop's branch to its latest commit, unless somebody has checked it out or moved it.
pub fn update(git: &Git, history: &History) -> Result<()> {
    let (branch, commit) = (&history.branch, history.after(history.held).0);
    let name = format!("refs/heads/{branch}");
    let tip = resolve(git, &name).unwrap_or_default();
    if tip == commit {
        return Ok(());
    }
    let is_ours = tip.is_empty() || history.has_commit(&tip);
    ensure!(is_ours, "{branch} has commits that the loop did not make");
    let worktrees = git.run("worktree list --porcelain", &[])?;
    ensure!(
        !worktrees.lines().any(|line| line.strip_prefix("branch ") == Some(&name)),
        "{branch} is checked out, so the loop can't move it; switch away and resume"
    );
    // A git that was killed leaves its lock behind.
    let lock = git.run("rev-parse --git-path", &[&format!("{name}.lock")])?;
    let _ = fs::remove_file(git.folder().join(lock));
    git.run("update-ref", &[&name, &commit, &tip])?;
    Ok(())
}
