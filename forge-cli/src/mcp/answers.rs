//! What the tools answer with, besides a proposer's request. A coding agent reads the doc comments,
//! in each tool's schema.
//!
//! Text from a trial comes only as a [`FailedTrial`] or an [`Utterance`], and a case only as a
//! [`VisibleCaseId`].

use forge_harness_gate::Verdict;
use forge_harness_store::loops::{FailedTrial, Utterance};
use schemars::JsonSchema;
use serde::{Serialize, Serializer};

use super::visible::VisibleCaseId;
use crate::improve::proposer::DiscardedProposal;

#[derive(Serialize, JsonSchema)]
pub struct ServerHealth {
    /// The version of forge-harness.
    pub version: &'static str,
    /// The folder that it serves.
    pub folder: String,
    /// How many suites that folder's workspace has.
    pub suites: usize,
    /// What keeps tools from working, each with what to do. Empty if all is well.
    pub problems: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct SuiteList {
    pub suites: Vec<SuiteListing>,
}

#[derive(Serialize, JsonSchema)]
pub struct SuiteListing {
    /// What the other tools take as `suite`.
    pub name: String,
    /// Its package's folder.
    pub folder: String,
    /// The id of its last finished run.
    pub last_run: Option<String>,
}

/// A run, as far as its visible cases show it.
#[derive(Serialize, JsonSchema)]
pub struct RunVerdict {
    /// The run's id.
    pub run: String,
    /// promote, hold, reject or invalid. `run_suite` leaves cases out, so it never promotes.
    #[schemars(with = "String")]
    pub verdict: Verdict,
    /// The reasons for the verdict.
    #[schemars(with = "Vec<String>")]
    pub reasons: Vec<VisibleReason>,
    /// Whether the spec has been edited since.
    pub spec_changed: bool,
    /// How many visible cases were run.
    pub cases: usize,
    /// The candidate's score on them, from 0 to 1.
    pub score: Option<f64>,
    /// The score of the baseline, or of the snapshot, on those of them that it has.
    pub baseline_score: Option<f64>,
    /// The cases that did not simply pass: those that fail the run first, then by score.
    pub findings: Vec<CaseFinding>,
    /// How many more there are. A filter shows them.
    pub more_findings: usize,
}

/// A reason for a verdict. Its counts are of visible cases.
#[derive(Debug, thiserror::Error)]
pub enum VisibleReason {
    #[error("critical failures: {0}")]
    Critical(usize),
    #[error("regressions: {0}")]
    Regressions(usize),
    #[error("must_pass or new cases that mostly fail: {0}")]
    Broken(usize),
    #[error("cases that could not be measured: {0}; `run_agent` shows an error of the agent's own")]
    Unmeasured(usize),
    #[error("there is no baseline agent and no snapshot; ask the user to record one")]
    NoBaseline,
    #[error("the snapshot is out of date; ask the user to review it")]
    OutOfDate,
    #[error("no visible case rejects by itself; the total, a limit or another case does")]
    Elsewhere,
    #[error(
        "it could not be judged, as when the budget has no room for it; `run_agent` shows whether the agent answers, and the run's report shows the user why"
    )]
    Unjudged,
    #[error("the candidate is shown to be better")]
    Better,
    #[error("not shown to be worse, nor better")]
    NoChange,
    #[error("not shown to be worse; only a run of every case can promote")]
    Partial,
}

impl Serialize for VisibleReason {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[derive(Serialize, JsonSchema)]
pub struct CaseFinding {
    pub case: VisibleCaseId,
    /// What the gate found, such as `regressed`, `known_failure`, `flaky` or `fixed`.
    pub finding: &'static str,
    pub candidate: TrialOutcomes,
    pub baseline: Option<TrialOutcomes>,
}

#[derive(Clone, Copy, Default, Serialize, JsonSchema)]
pub struct TrialOutcomes {
    pub passed: u32,
    pub failed: u32,
    /// The trials that could not be measured. `run_agent` shows an error of the agent's own.
    pub errors: u32,
}

/// One case in one run.
#[derive(Serialize, JsonSchema)]
pub struct CaseDiagnosis {
    pub case: VisibleCaseId,
    /// The run's id.
    pub run: String,
    /// The candidate's trials.
    pub trials: TrialOutcomes,
    /// Its worst trial, unless none lost points.
    pub failure: Option<FailedTrial>,
}

/// What an agent made of one input. No task ran and no dataset was loaded.
#[derive(Serialize, JsonSchema)]
pub struct AgentAnswer {
    /// Its whole answer, if it gave one.
    pub answer: Option<String>,
    /// The agent's own error, if it gave none.
    pub error: Option<String>,
    /// What it said and called on the way.
    pub conversation: Vec<Utterance>,
    pub seconds: f64,
    /// What its model calls cost, where that is known.
    pub dollars: Option<f64>,
}

#[derive(Serialize, JsonSchema)]
pub struct SpecEdit {
    /// The edit, as a unified diff.
    pub diff: String,
    /// How long the spec is now.
    pub characters: usize,
    /// How long it may be.
    pub max_characters: usize,
}

#[derive(Serialize, JsonSchema)]
pub struct MemoryMatches {
    /// The nearest first. There is always a nearest, so go by `similarity`.
    pub hits: Vec<MemoryMatch>,
}

#[derive(Serialize, JsonSchema)]
pub struct MemoryMatch {
    /// The cosine similarity to the query. It is 1 for the same meaning.
    pub similarity: f64,
    /// In how many runs or iterations it was seen.
    pub count: i64,
    pub first_seen: String,
    pub last_seen: String,
    #[serde(flatten)]
    pub what: MatchContent,
}

#[derive(Serialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum MatchContent {
    Failure {
        case: VisibleCaseId,
        failure: FailedTrial,
        /// What fixed it, if anything has.
        fix: Option<KnownFix>,
    },
    /// An edit of the spec by an improve loop.
    Proposal {
        /// The cases that it aimed at.
        aims: Vec<VisibleCaseId>,
        /// Its edit, if it was committed.
        committed: Option<String>,
        /// Its edit and why it was discarded, if it was.
        discarded: Option<DiscardedProposal>,
    },
}

#[derive(Serialize, JsonSchema)]
pub struct KnownFix {
    /// The commit. Uncommitted changes have none.
    pub commit: Option<String>,
    /// Whether a later run showed the case passing. If not, an improve loop aimed at it and gained.
    pub confirmed: bool,
    /// Whether the failure has been seen again since.
    pub came_back: bool,
    /// The edit of the spec, where an improve loop made it for visible cases.
    pub diff: Option<String>,
}
