//! Runs a loop's trials within its budget, and sees to it that only the spec differs between them.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

use anyhow::Result;
use forge_harness::plan::Work;
use forge_harness_agent::__private::CallSettings;
use forge_harness_core::Digest;
use forge_harness_gate::{Planned, proposal::Discard};
use forge_harness_store::loops::{
    LoopLimits,
    files::{self, LoopFolder, USUAL_WRITES},
};
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::{budget::LoopBudget, display::StatusLine, suite::LoopSuite};
use crate::driver::OUTPUT_FOLDERS;

pub struct Executor {
    pub suite: LoopSuite,
    pub folder: LoopFolder,
    pub budget: LoopBudget,
    /// The error of the latest trial that could not be measured.
    pub last_error: String,
    /// Called before each batch and after each decision, when the loop could resume from its folder.
    pub checkpoint: fn() -> Result<()>,
    pub status: StatusLine,
    /// The worktree's tracked files as they were before any trial.
    pristine: FileStamps,
    usual_writes: UsualWrites,
}

impl Executor {
    pub fn open(
        suite: LoopSuite,
        folder: PathBuf,
        settings: CallSettings,
        limits: LoopLimits,
    ) -> Result<Self> {
        Ok(Self {
            budget: LoopBudget::open(&folder, settings, limits)?,
            pristine: FileStamps::of_tracked(&suite)?,
            usual_writes: files::load(&folder.join(USUAL_WRITES))?.unwrap_or_default(),
            suite,
            folder: LoopFolder(folder),
            last_error: String::new(),
            checkpoint: || Ok(()),
            status: StatusLine::new(),
        })
    }

    /// Shows on the status line which step of which iteration is running.
    pub fn show(&self, iteration: usize, step: &str) {
        self.status.show(iteration, step, &self.budget.spending);
    }

    /// Runs trials with the spec of `iteration`, and leaves their journal in the folder `batch`. If
    /// a proposal makes the agent edit a tracked file, the error is a [`Discard`].
    pub fn run(&mut self, iteration: usize, trials: Vec<Planned>, batch: &Path) -> Result<()> {
        self.budget.admit(trials.len())?;
        self.budget.spending.begin_batch(batch, trials.len())?;
        (self.checkpoint)()?;
        // The spec goes to its usual place, for an agent that opens the file by itself.
        let spec = self.suite.worktree.root.join(&self.suite.spec);
        fs::write(&spec, fs::read(self.folder.spec(iteration))?)?;
        let (spent, limits) = (self.budget.spending.spend, self.budget.limits());
        let work =
            Work::Trials { trials, spec, spent, calls: limits.calls, dollars: limits.dollars };
        let ran = self.suite.run(work, batch, self.budget.deadline());
        self.budget.update()?;
        let usual = &mut self.usual_writes;
        let edited = self.pristine.edited().filter(|file| !usual.files.contains(*file));
        let edited: Vec<_> = edited.cloned().collect();
        match edited.first() {
            None => {}
            Some(_) if iteration == 0 => {
                usual.files.extend(edited);
                files::save(&self.folder.0.join(USUAL_WRITES), usual)?;
            }
            Some(file) => return Err(self.undo_change(file)?.into()),
        }
        ran
    }

    /// Resets the worktree after a change to `file`, and returns the reason to discard the proposal.
    pub fn undo_change(&mut self, file: &Path) -> Result<Discard> {
        self.suite.worktree.reset()?;
        self.pristine = FileStamps::of_tracked(&self.suite)?;
        Ok(Discard::ChangedFile(file.display().to_string()))
    }

    /// The message for a recording that failed.
    pub fn unmeasured(&self) -> String {
        format!("a case could not be measured: {}", self.last_error)
    }
}

/// The size and modification time of a worktree's files, except the spec. Links are not followed.
pub struct FileStamps {
    root: PathBuf,
    /// By the path relative to `root`.
    files: BTreeMap<PathBuf, Digest>,
}

impl FileStamps {
    pub fn of_all(suite: &LoopSuite) -> Self {
        let root = &suite.worktree.root;
        let entries = WalkDir::new(root).min_depth(1).into_iter();
        let entries = entries
            .filter_entry(|entry| !OUTPUT_FOLDERS.iter().any(|name| entry.file_name() == *name));
        let files = entries.flatten().filter(|entry| !entry.file_type().is_dir());
        let files = files.filter_map(|file| {
            let path = file.path().strip_prefix(root).ok().filter(|it| *it != suite.spec)?;
            Some((path.to_owned(), stamp(file.path())?))
        });
        Self { root: root.clone(), files: files.collect() }
    }

    /// Only the files that git tracks. An agent may well write to any other, such as a log.
    fn of_tracked(suite: &LoopSuite) -> Result<Self> {
        let listed = suite.worktree.git().run("ls-files -z", &[])?;
        let tracked: BTreeSet<_> = listed.split('\0').map(Path::new).collect();
        let mut stamps = Self::of_all(suite);
        stamps.files.retain(|path, _| tracked.contains(path.as_path()));
        Ok(stamps)
    }

    /// The files that have been edited or removed since the stamps were taken.
    fn edited(&self) -> impl Iterator<Item = &PathBuf> {
        let differs = |path: &Path, then| stamp(&self.root.join(path)) != Some(then);
        self.files.iter().filter(move |(path, then)| differs(path, **then)).map(|(path, _)| path)
    }

    /// A file that has been edited, removed or added since the stamps were taken.
    pub fn any_change(&self, suite: &LoopSuite) -> Option<PathBuf> {
        let added =
            || Self::of_all(suite).files.into_keys().find(|it| !self.files.contains_key(it));
        self.edited().next().cloned().or_else(added)
    }
}

fn stamp(file: &Path) -> Option<Digest> {
    file.symlink_metadata().ok().map(|file| Digest::of_stamp(&file))
}

/// The tracked files that the agent already edits under the loop's first spec. A proposal is not
/// blamed for those.
#[derive(Default, Serialize, Deserialize)]
struct UsualWrites {
    files: BTreeSet<PathBuf>,
}
