//! The second checkout in which `improve` builds and runs a suite.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use forge_harness_base::{self as base, link_untracked, mark_as_workspace};
use forge_harness_core::Git;

use super::SuiteTarget;

/// A worktree at one commit, plus the untracked files of the user's checkout, such as `.env`.
pub struct Worktree {
    pub root: PathBuf,
    files: base::Worktree,
    commit: String,
    /// The workspaces of the suites that [`copy_of`](Self::copy_of) has returned.
    workspaces: Vec<PathBuf>,
}

impl Worktree {
    /// Checks out `commit` in the folder `home`, in a worktree that is still there if there is one,
    /// which spares a rebuild. The caller must have `home` to itself.
    pub fn check_out(checkout: &Path, commit: &str, home: &Path) -> Result<Self> {
        let files = base::Worktree::check_out(checkout, commit, home)?;
        files.clean()?;
        link_untracked(checkout, &files.root)?;
        Ok(Self { root: files.root.clone(), files, commit: commit.into(), workspaces: Vec::new() })
    }

    /// Removes the worktree in `home`, without following its links.
    pub fn remove(home: &Path) -> Result<()> {
        Ok(base::Worktree::remove(home)?)
    }

    pub fn git(&self) -> Git {
        self.files.git()
    }

    /// This worktree's version of one of the user's suites, to be built in `target_dir`. That must
    /// not be the user's target folder, where cargo would take the one build for the other.
    pub fn copy_of(&mut self, suite: &SuiteTarget, target_dir: PathBuf) -> Result<SuiteTarget> {
        let counterpart = |folder: &Path| {
            let copy = folder.strip_prefix(&self.files.checkout).map(|it| self.root.join(it));
            // An untracked folder is only a link to the user's.
            let is_ours = |copy: &PathBuf| {
                dunce::canonicalize(copy).is_ok_and(|real| real.starts_with(&self.root))
            };
            (copy.ok().filter(is_ours))
                .with_context(|| format!("{} is not committed here", folder.display()))
        };
        let (root, workspace) = (counterpart(&suite.root)?, counterpart(&suite.workspace)?);
        if suite.file.is_none() {
            mark_as_workspace(&workspace)?;
            self.workspaces.push(workspace.clone());
        }
        Ok(SuiteTarget { root, workspace, own_target_dir: Some(target_dir), ..suite.clone() })
    }

    /// Undoes every change in it, and takes the user's untracked files as they are now.
    pub fn reset(&self) -> Result<()> {
        self.files.move_to(&self.commit)?;
        self.files.clean()?;
        link_untracked(&self.files.checkout, &self.root)?;
        Ok(self.workspaces.iter().try_for_each(|workspace| mark_as_workspace(workspace))?)
    }
}
