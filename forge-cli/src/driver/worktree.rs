//! A second checkout of the user's repository, in which a suite can be built and run without
//! touching the user's files, index or build.

use std::{
    fs, io,
    path::{Component, Path, PathBuf},
};

use anyhow::{Context, Result};
use forge_harness_core::Git;

use super::SuiteTarget;

/// The names of the untracked folders that builds and runs write to.
pub const OUTPUT_FOLDERS: [&str; 3] = ["target", ".forge", "__pycache__"];

/// In a worktree's home, the folder that holds it.
const TREE: &str = "tree";
/// In a worktree's home, the file that names its commit and root once it is complete.
const MARKER: &str = "planted";

/// A git worktree at one commit, plus the untracked files of the user's checkout, such as `.env`.
pub struct Worktree {
    pub root: PathBuf,
    /// The root of the user's checkout.
    checkout: PathBuf,
    commit: String,
    /// The workspaces of the suites that [`copy_of`](Self::copy_of) has returned.
    workspaces: Vec<PathBuf>,
}

impl Worktree {
    /// Checks out `commit` in the folder `home`. It reuses a worktree of that commit that is still
    /// there, which spares a rebuild, and replaces any other. The caller must have `home` to itself.
    pub fn check_out(checkout: &Path, commit: &str, home: &Path) -> Result<Self> {
        let at = |root| Self {
            root,
            checkout: checkout.into(),
            commit: commit.into(),
            workspaces: Vec::new(),
        };
        let marker = fs::read_to_string(home.join(MARKER)).unwrap_or_default();
        let label = format!("{commit} {}\n", checkout.display());
        if let Some(earlier) = marker.strip_prefix(&label).map(|root| at(root.into()))
            && earlier.root.join(".git").is_file()
            && earlier.reset().is_ok()
        {
            return Ok(earlier);
        }
        Self::remove(checkout, home)?;
        let worktree = at(link_neighbours(checkout, home.join(TREE))?);
        let add = "worktree add --quiet --detach --force --force";
        Git::at(checkout).run(add, &[&worktree.root, &commit])?;
        worktree.add_untracked()?;
        fs::write(home.join(MARKER), label + &worktree.root.to_string_lossy())?;
        Ok(worktree)
    }

    /// Removes the worktree in `home`, without following its links.
    pub fn remove(checkout: &Path, home: &Path) -> Result<()> {
        let (git, tree) = (Git::at(checkout), home.join(TREE));
        fs::write(home.join(MARKER), "")?;
        match fs::remove_dir_all(&tree) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            removed => removed.with_context(|| format!("can't remove {}", tree.display()))?,
        }
        let listed = git.run("worktree list --porcelain", &[])?;
        for root in listed.lines().filter_map(|line| line.strip_prefix("worktree ")) {
            if Path::new(root).starts_with(&tree) {
                git.run("worktree remove --force --force", &[&root])?;
            }
        }
        Ok(())
    }

    pub fn git(&self) -> Git {
        Git::at(&self.root)
    }

    /// This worktree's version of one of the user's suites, to be built in `target_dir`. That must
    /// not be the user's target folder, where cargo would take the one build for the other.
    pub fn copy_of(&mut self, suite: &SuiteTarget, target_dir: PathBuf) -> Result<SuiteTarget> {
        let counterpart = |folder: &Path| {
            let copy = folder.strip_prefix(&self.checkout).map(|inside| self.root.join(inside));
            // An untracked folder is only a link to the user's.
            let is_ours = |copy: &PathBuf| {
                dunce::canonicalize(copy).is_ok_and(|real| real.starts_with(&self.root))
            };
            (copy.ok().filter(is_ours))
                .with_context(|| format!("{} is not committed here", folder.display()))
        };
        let (root, workspace) = (counterpart(&suite.root)?, counterpart(&suite.workspace)?);
        mark_as_workspace(&workspace)?;
        self.workspaces.push(workspace.clone());
        Ok(SuiteTarget { root, workspace, own_target_dir: Some(target_dir), ..suite.clone() })
    }

    /// Undoes every change in it, and takes the user's untracked files as they are now.
    pub fn reset(&self) -> Result<()> {
        self.git().run("checkout --quiet --force --detach", &[&self.commit])?;
        self.git().run("clean --quiet --force -d -x", &[])?;
        self.add_untracked()?;
        self.workspaces.iter().try_for_each(|workspace| mark_as_workspace(workspace))
    }

    fn add_untracked(&self) -> Result<()> {
        let git = Git::at(&self.checkout);
        let tracked = git.run("ls-files -z --stage", &[])?;
        let submodules = tracked.split('\0').filter(|entry| entry.starts_with("160000"));
        let submodules = submodules.filter_map(|entry| Some(entry.split_once('\t')?.1));
        let untracked = git.run("ls-files -z --others --directory", &[])?;
        for path in untracked.split_terminator('\0').chain(submodules) {
            let path = path.trim_end_matches('/');
            let (from, to) = (self.checkout.join(path), self.root.join(path));
            let is_output = OUTPUT_FOLDERS.iter().any(|name| from.ends_with(name))
                || from.join(".rustc_info.json").exists();
            // A submodule is checked out as an empty folder.
            let _ = fs::remove_dir(&to);
            if !is_output && to.symlink_metadata().is_err() {
                copy_or_link(&from, &to)
                    .with_context(|| format!("can't bring {path} into the worktree"))?;
            }
        }
        Ok(())
    }
}

/// Mirrors the folders around `checkout` in `mirror`, as links, so that a path such as `../shared`
/// also works from the worktree. Returns the worktree's place among them.
fn link_neighbours(checkout: &Path, mut mirror: PathBuf) -> Result<PathBuf> {
    let mut folders: Vec<_> = checkout.ancestors().take(levels_used_above(checkout)? + 1).collect();
    folders.reverse();
    for pair in folders.windows(2) {
        fs::create_dir_all(&mirror)?;
        for entry in fs::read_dir(pair[0]).into_iter().flatten().flatten() {
            if entry.path() != pair[1] && entry.file_name() != ".git" {
                // Few neighbours are needed, and Windows refuses a link to some of its own files.
                let _ = link(&entry.path(), &mirror.join(entry.file_name()));
            }
        }
        mirror.push(pair[1].file_name().unwrap_or_default());
    }
    Ok(mirror)
}

/// How many folders above the checkout the paths in its manifests lead, and at least 1.
fn levels_used_above(checkout: &Path) -> Result<usize> {
    let files = Git::at(checkout).run("ls-files -z", &[])?;
    let mut most = 1;
    for manifest in files.split('\0').map(Path::new).filter(|it| it.ends_with("Cargo.toml")) {
        let text = fs::read_to_string(checkout.join(manifest)).unwrap_or_default();
        for quoted in text.split(['"', '\'']) {
            let ups = Path::new(quoted).components().filter(|it| *it == Component::ParentDir);
            most = most.max(ups.count().saturating_sub(manifest.components().count() - 1));
        }
    }
    Ok(most)
}

/// Stops cargo's search for a workspace at this folder. It would otherwise go on up, out of `.git`,
/// and find the user's.
fn mark_as_workspace(folder: &Path) -> Result<()> {
    let path = folder.join("Cargo.toml");
    let text = fs::read_to_string(&path)?;
    if !text.parse::<toml::Table>()?.contains_key("workspace") && !path.is_symlink() {
        fs::write(path, text + "\n[workspace]\n")?;
    }
    Ok(())
}

/// A small file is copied, since cargo may write to one such as `Cargo.lock`.
fn copy_or_link(from: &Path, to: &Path) -> io::Result<()> {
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

/// On Windows a symbolic link needs a privilege that most users lack. These kinds of link need none.
#[cfg(windows)]
fn link(from: &Path, to: &Path) -> io::Result<()> {
    if from.is_dir() { junction::create(from, to) } else { fs::hard_link(from, to) }
}
