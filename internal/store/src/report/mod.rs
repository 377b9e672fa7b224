//! The model of a run's result. [`view`](crate::view) renders it.

mod bar_change;
mod build;
mod case;
mod checkout;
mod collector;
pub mod compare;
mod evidence;
mod pairwise;
pub mod place;
mod surroundings;
mod variant;

use std::{
    collections::BTreeMap,
    fs,
    io::{self, Write},
    path::Path,
    sync::Arc,
};

pub use bar_change::BarChange;
pub use case::{CaseMark, CaseReport};
pub use checkout::{Checkout, CheckoutQuery};
pub use collector::EvidenceCollector;
pub use evidence::{Evidence, MAX_CASES_WITH_EVIDENCE, TrialExcerpt};
use forge_harness_core::{Format, Spend, whole_file};
use forge_harness_gate::{
    Accept, AcceptUse, Difference, GroupSummary, Reason, Shard, Summary, Verdict,
};
pub use pairwise::{PairwiseCase, PairwiseReport, Preference};
use serde::{Deserialize, Serialize};
pub use surroundings::variables_digest;
pub use variant::VariantReport;

use crate::{
    journal::{Category, Hint},
    snapshot::SnapshotChanges,
};

/// A run's result. It serializes as `report.json`.
// A new field needs `#[serde(default)]`, so that stored reports still open.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Report {
    format: Format<1>,
    /// The suite's name.
    pub suite: String,
    /// The name of the suite's package.
    pub package: String,
    /// The commit that was tested, unless the suite is outside git.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub checkout: Option<Checkout>,
    /// The run's id, which names its folder. A run that could not start has none.
    pub run: Option<String>,
    /// The ids of the two runs, if this is a comparison. A comparison has no verdict of its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub compared: Option<[String; 2]>,
    /// The workspace's folder relative to the repository. It is empty or ends in `/`.
    pub workspace: String,
    /// The suite's file, or the `file:line` that kept it from starting, relative to the workspace.
    pub place: String,
    /// The verdict.
    pub verdict: Verdict,
    /// The reasons for the verdict as text, the most serious first.
    pub reasons: Vec<String>,
    /// The same reasons, typed. Reports that older releases stored may lack some or all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub grounds: Vec<Reason>,
    /// Remarks that don't decide the verdict, such as what it does not cover.
    pub notes: Vec<String>,
    /// Whether only some of the suite's cases were run.
    pub partial: bool,
    /// Which shard ran, if this is one. The verdict is then not the suite's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shard: Option<Shard>,
    /// For a merged run, the run id of each shard and what that shard spent.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub merged: BTreeMap<String, Spend>,
    /// Whether this is a promotion with regressions, which a person should look at.
    pub needs_review: bool,
    /// The cases that are proven to be worse.
    pub regressions: Vec<Arc<str>>,
    /// The cases that are proven to be better.
    pub fixed: Vec<Arc<str>>,
    /// The cases with a critical failure.
    pub critical_failures: Vec<Arc<str>>,
    /// The live baseline or, without one, the snapshot.
    pub baseline: AgentReport,
    /// The snapshot, where there is a live baseline too.
    pub snapshot: Option<Summary>,
    /// The candidate.
    pub candidate: AgentReport,
    /// The `#[variant]` agents.
    pub variants: Vec<VariantReport>,
    /// Which agent a judge preferred, where `[pairwise]` is set.
    pub pairwise: Option<PairwiseReport>,
    /// What the run's model calls cost, judges and recording included, if it made any.
    pub spend: Option<Spend>,
    /// The candidate's score minus the baseline's.
    pub difference: Option<Difference>,
    /// The scores of the cases with each tag.
    pub tags: BTreeMap<Arc<str>, GroupSummary>,
    /// The scores of the held-out cases, if there are any.
    pub held_out: Option<GroupSummary>,
    /// The candidate's failures by category, the commonest first.
    pub failures: Vec<FailureGroup>,
    /// How the cases differ from those in the snapshot.
    pub changes: SnapshotChanges,
    /// How the change moves the bar, where the run was held to a base branch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub departures: Option<Vec<BarChange>>,
    /// What each `[[accept]]` entry did.
    pub accepts: Vec<AcceptUse>,
    /// The entries that would accept what was rejected.
    pub to_accept: Vec<Accept>,
    /// Where to look and what to run next, the free things first.
    pub next: Vec<NextStep>,
    /// Every case that was selected.
    pub cases: Vec<CaseReport>,
}

/// One agent over the whole suite.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct AgentReport {
    /// The name of the agent's function. A snapshot that serves as the baseline has none.
    pub name: Option<String>,
    /// Its score, latency and cost.
    #[serde(flatten)]
    pub summary: Summary,
}

/// The cases in which the candidate made one kind of mistake.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FailureGroup {
    /// The kind of mistake.
    pub category: Category,
    /// The hint of the first of the cases.
    pub hint: Hint,
    /// The cases.
    pub cases: Vec<Arc<str>>,
}

/// A path to look at, or a command to run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct NextStep {
    /// What it is for, in a word.
    pub label: String,
    /// The path or command.
    pub text: String,
}

impl Report {
    /// Reads a `report.json`. One in a newer format is refused.
    pub fn read(path: &Path) -> io::Result<Self> {
        whole_file::read_json(path)
    }

    /// Writes the report as JSON, and makes the folder if need be.
    pub fn write(&self, path: &Path) -> io::Result<()> {
        fs::create_dir_all(path.with_file_name(""))?;
        whole_file::write_with(path, |file| self.write_json(file))
    }

    pub(crate) fn write_json(&self, out: &mut impl Write) -> io::Result<()> {
        serde_json::to_writer(&mut *out, self)?;
        writeln!(out)
    }
}
