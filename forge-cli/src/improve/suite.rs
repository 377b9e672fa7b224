//! The loop's own copy of the suite, checked out and built inside the repository's `.git`.

use std::{
    fs::{self, File},
    path::{self, Path, PathBuf},
    time::Instant,
};

use anyhow::{Context, Result, bail, ensure};
use forge_harness::plan::{self, Description, Work};
use forge_harness_core::{redact, whole_file};
use forge_harness_store::loops::PermanentError;

use super::{budget::LimitReached, deadline, lock::RepoLock, options::LoopOptions};
use crate::driver::{BuildError, SuiteTarget, TestBinary, Worktree};

/// A suite that is built in a worktree, and whose spec can be swapped.
pub struct LoopSuite {
    pub runner: PlanRunner,
    pub worktree: Worktree,
    pub description: Description,
    /// The spec's path, relative to the worktree's root.
    pub spec: PathBuf,
    /// The snapshot's path, relative to the worktree's root.
    pub snapshot: PathBuf,
}

/// Runs the test binary, and keeps what it prints in a log.
pub struct PlanRunner {
    pub binary: TestBinary,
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
        let binary =
            match TestBinary::build(&worktree.copy_of(suite, target_dir)?, &options.features) {
                Err(BuildError::Compilation) => {
                    bail!(PermanentError::new("the suite does not build as it is committed"))
                }
                built => built?,
            };
        let (folder, runner) = (lock.home.join("description"), PlanRunner { binary, lock });
        runner.run(Work::Describe, &folder, None)?;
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
            !runner.binary.includes(&file),
            PermanentError::new(format!(
                "{shown} is compiled into the suite, as `include_str!` does, so no edit would \
                 reach the agent; read it at run time, from `turn.spec` or `Spec::open`"
            ))
        );
        let snapshot = description.snapshot.strip_prefix(&worktree.root)?.to_owned();
        Ok(Self { runner, worktree, description, spec, snapshot })
    }
}

impl PlanRunner {
    /// Has the binary do `work` in `folder`.
    pub fn run(&self, work: Work, folder: &Path, deadline: Option<Instant>) -> Result<()> {
        let (mut command, log) = (self.binary.command(work, folder)?, folder.join("output.log"));
        let output = File::create(&log)?;
        command.stdin(self.lock.busy.try_clone()?).stdout(output.try_clone()?).stderr(output);
        let status = deadline::wait(command.spawn().context("can't start the suite")?, deadline)?;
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
}
