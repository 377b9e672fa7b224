//! Where a loop works: a worktree and a test binary of its own, inside the repository's `.git`.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    path::{self, Path, PathBuf},
    process::Command,
    time::Instant,
};

use anyhow::{Context, Result, bail, ensure};
use forge_harness::plan::{self, Description, Plan, Work};
use forge_harness_core::{redact, whole_file};

use super::{
    Lasting, Options,
    binary::Suite,
    display,
    git::{Git, LOCATING},
    lab::Limit,
    process, tree,
};

pub const PLAN: &str = "plan.json";

/// The folder that holds a repository's loops.
pub fn home(git: &Git) -> Result<PathBuf> {
    let shared = git.run("rev-parse --path-format=absolute --git-common-dir", &[])?;
    Ok(dunce::canonicalize(shared)?.join("forge-improve"))
}

/// The sole use of a repository's [`home`]. Dropping it removes the worktree.
pub struct Claim {
    /// The root of the user's checkout.
    pub user: PathBuf,
    pub home: PathBuf,
    /// Whether the worktree stays, so that the next loop from its commit finds it built.
    pub keeps_tree: bool,
    /// Test binaries inherit this lock, so one that outlives a killed loop is waited for.
    busy: File,
    _lock: File,
}

impl Claim {
    pub fn take(here: &Path) -> Result<Self> {
        let git = Git::at(here);
        let user = dunce::canonicalize(git.run("rev-parse --show-toplevel", &[])?)?;
        let home = home(&git)?;
        fs::create_dir_all(&home)?;
        let mut open = File::options();
        open.read(true).write(true).create(true);
        let (lock, busy) = (open.open(home.join("lock"))?, open.open(home.join("busy"))?);
        ensure!(lock.try_lock().is_ok(), "another loop is running in this repository");
        if busy.try_lock().is_err() {
            display::say("waiting for the last trials of a loop that was killed");
            busy.lock()?;
        }
        Ok(Self { user, home, keeps_tree: false, busy, _lock: lock })
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        if !self.keeps_tree {
            // The next loop removes what is left.
            let _ = tree::remove(&self.user, &self.home);
        }
    }
}

/// A suite that is ready for plans.
pub struct Site {
    pub runner: Runner,
    pub git: Git,
    pub description: Description,
    /// The spec, from the worktree's root.
    pub spec: PathBuf,
    /// The snapshot, likewise.
    pub snapshot: PathBuf,
    /// The worktree's root.
    pub tree: PathBuf,
    /// The cargo workspace in it.
    workspace: PathBuf,
    /// The commit that it holds.
    commit: String,
}

/// Hands plans to the test binary.
pub struct Runner {
    pub claim: Claim,
    /// The package's folder in the worktree.
    pub root: PathBuf,
    binary: PathBuf,
    variables: BTreeMap<String, String>,
}

impl Site {
    pub fn prepare(claim: Claim, suite: &Suite, commit: &str, options: &Options) -> Result<Self> {
        let target = options.target_dir.as_ref().map(path::absolute).transpose()?;
        let target = target.unwrap_or_else(|| claim.home.join("target"));
        let real = |path: &Path| dunce::canonicalize(path).unwrap_or_else(|_| path.into());
        ensure!(
            real(&target) != real(&suite.target),
            "--target-dir is your own target folder, where the loop's build would replace yours"
        );
        let tree = tree::plant(&claim.user, commit, &claim.home)?;
        let moved = |folder: &Path| {
            let inside = folder.strip_prefix(&claim.user).map(|inside| tree.join(inside));
            let copy = inside.ok().filter(|copy| real(copy).starts_with(&tree) && copy.exists());
            copy.with_context(|| format!("{} is not committed here", folder.display()))
        };
        let (root, workspace) = (moved(&suite.root)?, moved(&suite.workspace)?);
        tree::close_workspace(&workspace)?;
        let binary = suite.build([&root, &workspace], &target, &options.features)?;
        let folder = claim.home.join("description");
        let runner = Runner {
            claim,
            root,
            binary: binary.path.clone(),
            variables: binary.variables.clone(),
        };
        runner.hand(Work::Describe, &folder, None)?;
        let description = Description::read(&folder)?;

        let (git, file) = (Git::at(&tree), real(&description.spec));
        let spec = file.strip_prefix(&tree).unwrap_or(&file).to_owned();
        let shown = spec.display();
        ensure!(
            git.run("ls-files --error-unmatch --", &[&spec]).is_ok(),
            Lasting::from(format!(
                "the spec {shown} is not committed; commit it, or name another as `spec` in \
                 forge.toml"
            ))
        );
        ensure!(
            !binary.includes(&file),
            Lasting::from(format!(
                "{shown} is compiled into the suite, as `include_str!` does, so no edit would \
                 reach the agent; read it at run time, from `turn.spec` or `Spec::open`"
            ))
        );
        let snapshot = description.snapshot.strip_prefix(&tree)?.to_owned();
        Ok(Self {
            runner,
            git,
            description,
            spec,
            snapshot,
            tree,
            workspace,
            commit: commit.into(),
        })
    }

    /// Undoes all that was done to the worktree since it was built.
    pub fn reset(&self) -> Result<()> {
        tree::reset(&self.runner.claim.user, &self.tree, &self.commit)?;
        tree::close_workspace(&self.workspace)
    }
}

impl Runner {
    /// Has the binary do `work` in `folder`.
    pub fn hand(&self, work: Work, folder: &Path, deadline: Option<Instant>) -> Result<()> {
        let (file, log) = (folder.join(PLAN), folder.join("output.log"));
        fs::create_dir_all(folder)?;
        Plan::write(work, &file)?;
        let output = File::create(&log)?;
        let mut suite = Command::new(&self.binary);
        suite.envs(&self.variables);
        for name in LOCATING {
            suite.env_remove(name);
        }
        suite.current_dir(&self.root).env("CARGO_MANIFEST_DIR", &self.root);
        suite.env(plan::VARIABLE, file).stdin(self.claim.busy.try_clone()?);
        // A binary that knows no plans would otherwise pay for a whole run.
        suite.arg("--list").stdout(output.try_clone()?).stderr(output);
        let status = process::wait(suite.spawn().context("can't start the suite")?, deadline)?;
        let printed = redact(&String::from_utf8_lossy(&fs::read(&log)?)).into_owned();
        whole_file::write(&log, &printed)?;
        let last = printed.lines().last().unwrap_or_default();
        match status {
            None => Err(Limit::time().into()),
            Some(status) if status.success() => Ok(()),
            Some(status) if status.code() == Some(plan::BUDGET_SPENT.into()) => {
                Err(Limit::budget(last).into())
            }
            Some(status) => bail!("the suite stopped ({status}): {last}\nsee {}", log.display()),
        }
    }
}
