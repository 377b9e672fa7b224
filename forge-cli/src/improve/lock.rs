//! One loop at a time runs in a repository.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
};

use anyhow::{Result, ensure};
use forge_harness_core::Git;
use forge_harness_store::loops::files;

use super::display;
use crate::driver::Worktree;

/// The exclusive use of `.git/forge-improve`. Dropping it removes the worktree there.
pub struct RepoLock {
    /// The root of the user's checkout.
    pub checkout: PathBuf,
    /// The folder that is locked.
    pub home: PathBuf,
    /// Whether the worktree stays, so that the next loop from its commit need not build again.
    pub keeps_worktree: bool,
    /// A second lock, for test binaries to inherit. One of them may outlive a loop that is killed.
    pub busy: File,
    _lock: File,
}

impl RepoLock {
    pub fn acquire(here: &Path) -> Result<Self> {
        let checkout = dunce::canonicalize(Git::at(here).run("rev-parse --show-toplevel", &[])?)?;
        let home = files::home(here)?;
        fs::create_dir_all(&home)?;
        let home = dunce::canonicalize(home)?;
        let mut open = File::options();
        open.read(true).write(true).create(true);
        let (lock, busy) = (open.open(home.join("lock"))?, open.open(home.join("busy"))?);
        ensure!(lock.try_lock().is_ok(), "another loop is running in this repository");
        if busy.try_lock().is_err() {
            display::say("waiting for the last trials of a loop that was killed");
            busy.lock()?;
        }
        Ok(Self { checkout, home, keeps_worktree: false, busy, _lock: lock })
    }

    /// Runs git in the user's checkout.
    pub fn git(&self) -> Git {
        Git::at(&self.checkout)
    }
}

impl Drop for RepoLock {
    fn drop(&mut self) {
        if !self.keeps_worktree {
            // If this fails, the next loop removes what is left.
            let _ = Worktree::remove(&self.checkout, &self.home);
        }
    }
}
