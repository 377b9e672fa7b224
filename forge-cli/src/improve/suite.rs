//! The loop's own copy of the suite, checked out and built inside the repository's `.git`.

use std::{
    fs::{self, File},
    path::{self, Path, PathBuf},
    time::Instant,
};

use anyhow::{Context, Result, bail, ensure};
use forge_harness::plan::{self, Description, Work};
use forge_harness_core::{Git, redact, whole_file};
use forge_harness_store::loops::{PermanentError, files};

use super::{
    budget::{LimitReached, wait_until},
    options::LoopOptions,
};
use crate::{
    driver::{BuildError, SuiteTarget, TestBinary, Worktree},
    exit::say,
};

/// A suite that is built in a worktree, and whose spec can be swapped.
pub struct LoopSuite {
    pub binary: TestBinary,
    pub worktree: Worktree,
    pub description: Description,
    /// The spec's path, relative to the worktree's root.
    pub spec: PathBuf,
    /// The snapshot's path, relative to the worktree's root.
    pub snapshot: PathBuf,
    lock: RepoLock,
}

impl LoopSuite {
    /// Checks out and builds `suite` as it is at `commit`.
    pub fn build(
        lock: RepoLock,
        suite: &SuiteTarget,
        commit: &str,
        options: &LoopOptions,
    ) -> Result<Self> {
        let target_dir = options.target_dir.as_ref().map(path::absolute).transpose()?;
        let target_dir = target_dir.unwrap_or_else(|| lock.home.join("target"));
        let real = |path: &Path| dunce::canonicalize(path).unwrap_or_else(|_| path.into());
        ensure!(
            real(&target_dir) != real(&suite.users_target_dir),
            "--target-dir is your own target folder, where the loop's build would replace yours"
        );
        let mut worktree = Worktree::check_out(&lock.checkout, commit, &lock.home)?;
        let copy = worktree.copy_of(suite, target_dir)?;
        let binary = match TestBinary::build(&copy, &options.features) {
            Err(BuildError::Compilation) => {
                bail!(PermanentError::new("the suite does not build as it is committed"))
            }
            built => built?,
        };
        let folder = lock.home.join("description");
        run_plan(&binary, &lock, Work::Describe, &folder, None)?;
        let description = Description::read(&folder)?;

        let file = real(&description.spec);
        let spec = file.strip_prefix(&worktree.root).unwrap_or(&file).to_owned();
        let shown = spec.display();
        ensure!(
            worktree.git().run("--literal-pathspecs ls-files --error-unmatch --", &[&spec]).is_ok(),
            PermanentError::new(format!(
                "the spec {shown} is not committed; commit it, or name another as `spec` in \
                 forge.toml"
            ))
        );
        ensure!(
            !binary.includes(&file),
            PermanentError::new(format!(
                "{shown} is compiled into the suite, as `include_str!` does, so no edit would \
                 reach the agent; read it at run time, from `turn.spec` or `Spec::open`"
            ))
        );
        let snapshot = description.snapshot.strip_prefix(&worktree.root)?.to_owned();
        Ok(Self { binary, worktree, description, spec, snapshot, lock })
    }

    /// Has the binary do `work` in `folder`.
    pub fn run(&self, work: Work, folder: &Path, deadline: Option<Instant>) -> Result<()> {
        run_plan(&self.binary, &self.lock, work, folder, deadline)
    }
}

/// Runs the binary, and keeps what it prints in a log in `folder`.
fn run_plan(
    binary: &TestBinary,
    lock: &RepoLock,
    work: Work,
    folder: &Path,
    deadline: Option<Instant>,
) -> Result<()> {
    let (mut command, log) = (binary.command(work, folder)?, folder.join("output.log"));
    let output = File::create(&log)?;
    command.stdin(lock.busy.try_clone()?).stdout(output.try_clone()?).stderr(output);
    let status = wait_until(command.spawn().context("can't start the suite")?, deadline)?;
    let printed = redact(&String::from_utf8_lossy(&fs::read(&log)?)).into_owned();
    whole_file::write(&log, &printed)?;
    let last = printed.lines().last().unwrap_or_default();
    match status {
        None => Err(LimitReached::time().into()),
        Some(status) if status.success() => Ok(()),
        Some(status) if status.code() == Some(plan::BUDGET_SPENT.into()) => {
            Err(LimitReached::budget(last).into())
        }
        Some(status) => bail!("the suite stopped ({status}): {last}\nsee {}", log.display()),
    }
}

/// The exclusive use of `.git/forge-improve`. Dropping it removes the worktree there.
pub struct RepoLock {
    /// The root of the user's checkout.
    pub checkout: PathBuf,
    /// The folder that is locked.
    pub home: PathBuf,
    /// Whether the worktree stays, so that the next loop from its commit need not build again.
    pub keeps_worktree: bool,
    /// A second lock, for test binaries to inherit. One of them may outlive a loop that is killed.
    busy: File,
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
            say("waiting for the last trials of a loop that was killed");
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
            let _ = Worktree::remove(&self.home);
        }
    }
}
