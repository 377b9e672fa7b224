//! The one protocol between the `forge-harness` command and a test binary.
//!
//! With [`VARIABLE`] naming a file that holds a [`Plan`], a suite ignores its command line. It does
//! what the plan says, and leaves the result in that file's folder.

mod follow;
mod serve;

use std::{
    collections::HashSet,
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

pub(crate) use follow::follow;
use forge_harness_agent::__private::CallSettings;
use forge_harness_core::{Format, Spend, whole_file};
use forge_harness_gate::{CaseInfo, Planned, Policy};
use forge_harness_store::run::RunFolder;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{base::protocol::Invitation, suite::Settings};

/// Holds the path of the plan.
pub const VARIABLE: &str = "FORGE_PLAN";
/// What [`Work::Describe`] leaves.
pub const DESCRIPTION: &str = "suite.json";
/// What [`Work::Trials`], [`Work::Sample`] and [`Work::Ask`] leave.
pub const JOURNAL: &str = RunFolder::JOURNAL;
/// What [`Work::Judge`] leaves, besides an ordinary run.
pub const REPORT: &str = RunFolder::REPORT;
/// What [`Work::Snapshot`] leaves.
pub const SNAPSHOT: &str = "snapshot.snap";
/// The exit code of a plan that the budget stopped. Any other that was not completed exits with 2.
pub const BUDGET_SPENT: u8 = 3;

/// What a test binary is asked to do.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    format: Format<1>,
    work: Work,
}

/// The kinds of plan.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Work {
    /// Leave a [`Description`].
    Describe,
    /// Print its environment as a line of JSON. That holds keys, so it goes into no file.
    Variables,
    /// Run these trials, all of them live.
    Trials {
        /// Their cases are positions in the [`Description`].
        trials: Vec<Planned>,
        /// The file that takes the place of the suite's spec.
        spec: PathBuf,
        /// What earlier plans spent of the budget.
        spent: Spend,
        /// Takes the place of `budget.calls`.
        calls: Option<u64>,
        /// Takes the place of `budget.dollars`.
        dollars: Option<f64>,
    },
    /// Run these trials live, with the suite's own spec and budget, and hide what agents print.
    Sample {
        /// Their cases are positions in the [`Description`].
        trials: Vec<Planned>,
        /// The commit whose agent answers those of the baseline.
        base: Option<String>,
        /// What earlier plans spent of the budget.
        spent: Spend,
    },
    /// Ask the candidate one question, live. No dataset is loaded, and no task runs.
    Ask {
        /// The question.
        input: String,
    },
    /// Judge some cases in a partial run, as a filter would.
    Judge {
        /// Their ids.
        cases: HashSet<Arc<str>>,
    },
    /// Check out and build the base, if a run would have one, and call no agent.
    BuildBase,
    /// Be the base of the run that sends this.
    Serve(Invitation),
    /// Make a promotion's snapshot of the trials that were run to record it.
    Snapshot {
        /// The journals that hold them.
        journals: Vec<PathBuf>,
    },
}

/// A suite, as far as it is known before any trial.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Description {
    format: Format<1>,
    /// Where its spec is, or would be.
    pub spec: PathBuf,
    /// Where its accepted snapshot is, or would be.
    pub snapshot: PathBuf,
    /// The cases that run by default.
    pub cases: Vec<CaseInfo>,
    /// Each case's row, expected values included, or null.
    pub rows: Vec<Value>,
}

impl Plan {
    /// Writes a plan of `work` to `path`.
    pub fn write(work: Work, path: &Path) -> io::Result<()> {
        whole_file::write_json(path, &Self { format: Format, work })
    }
}

impl Description {
    /// Reads the one in a plan's folder.
    pub fn read(folder: &Path) -> io::Result<Self> {
        whole_file::read_json(folder.join(DESCRIPTION))
    }
}

/// The settings that the suites of the package at `root` have for the gate and for model calls.
#[doc(hidden)]
pub fn settings(root: &Path) -> io::Result<(Policy, CallSettings)> {
    let Settings { run, gate, .. } = Settings::load(root).map_err(io::Error::other)?;
    Ok((gate, run.calls(root)))
}
