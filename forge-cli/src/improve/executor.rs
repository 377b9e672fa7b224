//! Runs batches of trials with a given spec.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::Result;
use forge_harness::plan::Work;
use forge_harness_agent::__private::CallSettings;
use forge_harness_gate::{Planned, proposal::Discard};
use forge_harness_store::loops::LoopLimits;

use super::{
    budget::LoopBudget,
    changes::{FileStamps, UsualWrites},
    display::StatusLine,
    folder::LoopFolder,
    suite::LoopSuite,
};

/// Runs a loop's trials within its budget, and notices when they change the worktree.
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
            usual_writes: UsualWrites::read(&folder)?,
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
        let edited = self.usual_writes.others(&self.pristine);
        match edited.first() {
            None => {}
            Some(_) if iteration == 0 => self.usual_writes.add(edited, &self.folder.0)?,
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
