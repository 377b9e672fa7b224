//! What a loop has tried and decided.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use forge_harness_core::Spend;
use serde::{Deserialize, Serialize};

use super::{
    LoopLimits, Spending,
    files::{self, HISTORY, SPENDING},
};

const LOOPS: &str = "loops";

/// The record of one loop.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct History {
    /// The time at which it started, which also names its folder.
    pub id: String,
    /// The suite's package.
    pub package: String,
    /// The suite's name, as its runs have it.
    pub suite: String,
    /// The branch that holds its commits.
    pub branch: String,
    /// The commit that it started from.
    pub start: String,
    /// That commit's scores, once they are recorded.
    pub start_scores: Option<CommitScores>,
    /// The finished iterations. They are numbered from 1.
    pub iterations: Vec<Iteration>,
    /// The number of the last iteration whose commit is on the branch, or 0. Only a loop of 0.1.0
    /// can have later commits, which wait for their held-out check.
    pub held: usize,
    /// The running total: after the start was recorded, and then after each iteration.
    pub spent: Vec<Spend>,
    /// The limits that it keeps when it is resumed.
    pub limits: LoopLimits,
}

/// The total scores of a commit's spec, from 0 to 1.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct CommitScores {
    /// The score of the visible cases.
    pub visible: f64,
    /// The score of the held-out cases, if there are any.
    pub held_out: Option<f64>,
}

/// One proposal and its result.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Iteration {
    /// The ids of the failing cases that it was meant to fix.
    pub aims: Vec<String>,
    /// Its edit as a unified diff. A malformed proposal has none.
    pub diff: Option<String>,
    /// The share of the error rate that its gate spent, if it reached the gate.
    pub share: Option<f64>,
    /// Its result.
    pub fate: IterationResult,
}

/// Whether a proposal was committed, and if not, why.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[expect(missing_docs, reason = "each variant's comment explains its fields")]
pub enum IterationResult {
    /// It is on the branch, with these recorded scores. It needs review if it has regressions.
    Committed { commit: String, scores: CommitScores, needs_review: bool },
    /// A loop of 0.1.0 committed it, and took it off the branch when the held-out cases got worse.
    Reverted { commit: String },
    /// It was malformed, or its scores were not good enough. A proposer may read the reason.
    Discarded { reason: String },
    /// It broke a rule and was never run. Its diff may hold an answer, so no proposer sees the diff.
    Refused { reason: String },
}

impl History {
    /// The files that [`read`](Self::read) and [`spend`](Self::spend) read.
    pub const FILES: [&str; 2] = [HISTORY, SPENDING];

    /// The folder of the loop with this id, in the repository at `root`.
    pub fn folder(root: &Path, id: &str) -> io::Result<PathBuf> {
        Ok(files::home(root)?.join(LOOPS).join(id))
    }

    /// The folders of all loops of the repository at `root`, oldest first.
    pub fn folders(root: &Path) -> io::Result<Vec<PathBuf>> {
        let loops = fs::read_dir(files::home(root)?.join(LOOPS));
        let folders = loops.into_iter().flatten().flatten().map(|entry| entry.path());
        let mut folders: Vec<_> = folders.filter(|folder| folder.join(HISTORY).exists()).collect();
        folders.sort();
        Ok(folders)
    }

    /// Each of those [`folders`](Self::folders) with its history.
    pub fn all(root: &Path) -> io::Result<Vec<(PathBuf, Self)>> {
        let mut all = Vec::new();
        for folder in Self::folders(root)? {
            all.extend(Self::read(&folder)?.map(|history| (folder, history)));
        }
        Ok(all)
    }

    /// The total that the loop in this folder has spent.
    pub fn spend(folder: &Path) -> io::Result<Spend> {
        Ok(Spending::read(folder)?.spend)
    }

    /// Reads the history in a loop's folder, if the loop has begun.
    pub fn read(folder: &Path) -> io::Result<Option<Self>> {
        files::load(&folder.join(HISTORY))
    }

    /// Writes it to a loop's folder.
    pub fn save(&self, folder: &Path) -> io::Result<()> {
        files::save(&folder.join(HISTORY), self)
    }

    /// The number of the last committed iteration, or 0.
    pub fn head(&self) -> usize {
        let committed = |it: &Iteration| matches!(it.fate, IterationResult::Committed { .. });
        self.iterations.iter().rposition(committed).map_or(0, |index| index + 1)
    }

    /// The latest commit after this many iterations, with its scores.
    pub fn after(&self, iterations: usize) -> (&str, Option<CommitScores>) {
        let last = self.iterations.iter().take(iterations).rev().find_map(|it| match &it.fate {
            IterationResult::Committed { commit, scores, .. } => Some((&**commit, Some(*scores))),
            _ => None,
        });
        last.unwrap_or((&self.start, self.start_scores))
    }

    /// Whether the loop started from the commit `id`, or made it.
    pub fn has_commit(&self, id: &str) -> bool {
        use IterationResult::{Committed, Reverted};
        let made = |it: &Iteration| match &it.fate {
            Committed { commit, .. } | Reverted { commit } => commit == id,
            _ => false,
        };
        self.start == id || self.iterations.iter().any(made)
    }

    /// Adds a finished iteration, after which the loop's total is `spent`.
    pub fn push(&mut self, iteration: Iteration, spent: Spend) {
        self.iterations.push(iteration);
        self.spent.push(spent);
        self.held = self.head();
    }

    /// Forgets the iterations from the first commit that waits for its held-out check. The loop then
    /// decides on those proposals again, from the trials that it has.
    pub fn reopen_unchecked(&mut self) {
        while self.head() > self.held {
            self.spent.truncate(self.head());
            self.iterations.truncate(self.head() - 1);
        }
    }
}
