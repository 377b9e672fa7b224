//! The loop's worktree, with what git does not track brought in from the user's.

use std::{
    fs, io,
    path::{Component, Path, PathBuf},
};

use anyhow::{Context, Result};

use super::git::Git;

/// The names of the untracked folders that builds and runs write to.
pub const OUTPUT_FOLDERS: [&str; 3] = ["target", ".forge", "__pycache__"];

/// Names the commit and the root of a worktree that is whole.
const PLANTED: &str = "planted";

/// Checks out `commit` under `home`, and gives the worktree's root.
pub fn plant(user: &Path, commit: &str, home: &Path) -> Result<PathBuf> {
    // The one that a killed loop left is already built.
    let planted = fs::read_to_string(home.join(PLANTED)).unwrap_or_default();
    let label = format!("{commit} {}\n", user.display());
    if let Some(root) = planted.strip_prefix(&label).map(PathBuf::from)
        && root.join(".git").is_file()
        && reset(user, &root, commit).is_ok()
    {
        return Ok(root);
    }
    let (git, mirror) = (Git::at(user), home.join("tree"));
    remove(user, home)?;
    // It stands among links to the neighbours of the user's, as far up as `../` reaches.
    let levels = reach(&git, user)?.min(user.ancestors().count() - 1);
    let mut folders: Vec<_> = user.ancestors().take(levels + 1).collect();
    folders.reverse();
    let mut root = mirror;
    for pair in folders.windows(2) {
        fs::create_dir_all(&root)?;
        for entry in fs::read_dir(pair[0]).into_iter().flatten().flatten() {
            if entry.path() != pair[1] && entry.file_name() != ".git" {
                // Few neighbours are needed, and Windows refuses a link to some of its own files.
                let _ = link(&entry.path(), &root.join(entry.file_name()));
            }
        }
        root.push(pair[1].file_name().unwrap_or_default());
    }
    git.run("worktree add --quiet --detach --force --force", &[&root, &commit])?;
    bring_untracked(user, &root)?;
    fs::write(home.join(PLANTED), label + &root.to_string_lossy())?;
    Ok(root)
}

/// Makes the worktree at `root` hold `commit` and the user's untracked files as they are now.
pub fn reset(user: &Path, root: &Path, commit: &str) -> Result<()> {
    let git = Git::at(root);
    git.run("checkout --quiet --force --detach", &[&commit])?;
    git.run("clean --quiet --force -d -x", &[])?;
    bring_untracked(user, root)
}

fn bring_untracked(user: &Path, root: &Path) -> Result<()> {
    let git = Git::at(user);
    let tracked = git.run("ls-files -z --stage", &[])?;
    let submodules = tracked.split('\0').filter(|entry| entry.starts_with("160000"));
    let submodules = submodules.filter_map(|entry| Some(entry.split_once('\t')?.1));
    let untracked = git.run("ls-files -z --others --directory", &[])?;
    for path in untracked.split_terminator('\0').chain(submodules) {
        let path = path.trim_end_matches('/');
        let (from, to) = (user.join(path), root.join(path));
        let is_output = OUTPUT_FOLDERS.iter().any(|name| from.ends_with(name))
            || from.join(".rustc_info.json").exists();
        // A submodule is checked out as an empty folder.
        let _ = fs::remove_dir(&to);
        if !is_output && to.symlink_metadata().is_err() {
            bring(&from, &to).with_context(|| format!("can't bring {path} into the worktree"))?;
        }
    }
    Ok(())
}

/// Stops cargo's search for a workspace at this copy of one. It would otherwise go on up, out of
/// `.git`, and take the user's own for it.
pub fn close_workspace(workspace: &Path) -> Result<()> {
    let path = workspace.join("Cargo.toml");
    let text = fs::read_to_string(&path)?;
    if !text.parse::<toml::Table>()?.contains_key("workspace") && !path.is_symlink() {
        fs::write(path, text + "\n[workspace]\n")?;
    }
    Ok(())
}

/// Removes the worktree. Links are removed, and never followed.
pub fn remove(user: &Path, home: &Path) -> Result<()> {
    let (git, mirror) = (Git::at(user), home.join("tree"));
    fs::write(home.join(PLANTED), "")?;
    match fs::remove_dir_all(&mirror) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {}
        removed => removed.with_context(|| format!("can't remove {}", mirror.display()))?,
    }
    let listed = git.run("worktree list --porcelain", &[])?;
    for tree in listed.lines().filter_map(|line| line.strip_prefix("worktree ")) {
        if Path::new(tree).starts_with(&mirror) {
            git.run("worktree remove --force --force", &[&tree])?;
        }
    }
    Ok(())
}

/// How many folders above the repository its manifests point to, and at least 1.
fn reach(git: &Git, user: &Path) -> Result<usize> {
    let files = git.run("ls-files -z", &[])?;
    let mut most = 1;
    for manifest in files.split('\0').map(Path::new).filter(|it| it.ends_with("Cargo.toml")) {
        let text = fs::read_to_string(user.join(manifest)).unwrap_or_default();
        for quoted in text.split(['"', '\'']) {
            let ups = Path::new(quoted).components().filter(|it| *it == Component::ParentDir);
            most = most.max(ups.count().saturating_sub(manifest.components().count() - 1));
        }
    }
    Ok(most)
}

/// A file is copied, since cargo may write to one such as `Cargo.lock`.
fn bring(from: &Path, to: &Path) -> io::Result<()> {
    const LARGE: u64 = 1 << 20;
    fs::create_dir_all(to.with_file_name(""))?;
    match from.metadata() {
        Ok(it) if it.is_file() && it.len() < LARGE => {
            fs::copy(from, to).map(drop).or_else(|_| link(from, to))
        }
        Ok(it) if it.is_file() => link(from, to).or_else(|_| fs::copy(from, to).map(drop)),
        _ => link(from, to),
    }
}

#[cfg(unix)]
fn link(from: &Path, to: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(from, to)
}

/// A symbolic link takes a privilege that most users lack. These kinds of link take none.
#[cfg(windows)]
fn link(from: &Path, to: &Path) -> io::Result<()> {
    if from.is_dir() { junction::create(from, to) } else { fs::hard_link(from, to) }
}
