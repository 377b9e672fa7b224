//! All that a tool can answer with, besides the proposer's `Request`. Their comments are what a
//! coding agent reads.
//!
//! Text of a trial comes only as a [`Failure`] or a [`Said`], and a case only as a [`CaseId`].

use forge_harness_gate::Verdict;
use schemars::JsonSchema;
use serde::Serialize;

use super::visible::CaseId;
use crate::improve::{
    Discarded, Failure, Said,
    request::{FailureSchema, UtteranceSchema},
};

#[derive(Serialize, JsonSchema)]
pub struct Health {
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
pub struct Suites {
    pub suites: Vec<Listed>,
}

#[derive(Serialize, JsonSchema)]
pub struct Listed {
    /// What the other tools take as `suite`.
    pub name: String,
    /// Its package's folder.
    pub folder: String,
    /// The id of its last finished run.
    pub last_run: Option<String>,
}

/// A run, as far as its visible cases show it.
#[derive(Serialize, JsonSchema)]
pub struct Judged {
    /// The run's id.
    pub run: String,
    /// promote, hold, reject or invalid. `run_suite` leaves cases out, so it never promotes.
    #[schemars(with = "String")]
    pub verdict: Verdict,
    /// Why.
    #[schemars(with = "Vec<String>")]
    pub reasons: Vec<super::verdict::Reason>,
    /// Whether the spec has been edited since.
    pub spec_changed: bool,
    /// How many visible cases were run.
    pub cases: usize,
    /// The candidate's score on them, from 0 to 1.
    pub score: Option<f64>,
    /// The score of the baseline, or of the snapshot, on those that it has.
    pub baseline_score: Option<f64>,
    /// The cases that did not simply pass: those that fail the run first, then by score.
    pub findings: Vec<Found>,
    /// How many more there are. A filter shows them.
    pub more_findings: usize,
}

#[derive(Serialize, JsonSchema)]
pub struct Found {
    pub case: CaseId,
    /// What the gate found, such as `regressed`, `known_failure`, `flaky` or `fixed`.
    pub finding: &'static str,
    pub candidate: Trials,
    pub baseline: Option<Trials>,
}

#[derive(Clone, Copy, Default, Serialize, JsonSchema)]
pub struct Trials {
    pub passed: u32,
    pub failed: u32,
    /// Those that could not be measured. `run_agent` shows an error of the agent's own.
    pub errors: u32,
}

/// One case in one run.
#[derive(Serialize, JsonSchema)]
pub struct Diagnosed {
    pub case: CaseId,
    /// The run's id.
    pub run: String,
    /// The candidate's.
    pub trials: Trials,
    /// Its worst trial, unless none lost points.
    #[schemars(with = "Option<FailureSchema>")]
    pub failure: Option<Failure>,
}

/// What an agent made of one input. No task ran and no dataset was loaded.
#[derive(Serialize, JsonSchema)]
pub struct Answered {
    /// Its whole answer, if it gave one.
    pub answer: Option<String>,
    /// The agent's own error, if it gave none.
    pub error: Option<String>,
    /// What it said and called on the way.
    #[schemars(with = "Vec<UtteranceSchema>")]
    pub conversation: Vec<Said>,
    pub seconds: f64,
    /// What its model calls cost, where that is known.
    pub dollars: Option<f64>,
}

#[derive(Serialize, JsonSchema)]
pub struct Edited {
    /// The edit, as a unified diff.
    pub diff: String,
    /// How long the spec is now.
    pub characters: usize,
    /// How long it may be.
    pub max_characters: usize,
}

#[derive(Serialize, JsonSchema)]
pub struct Recalled {
    /// The nearest first. There is always a nearest, so go by `similarity`.
    pub hits: Vec<Recollection>,
}

#[derive(Serialize, JsonSchema)]
pub struct Recollection {
    /// The cosine with the query. It is 1 for the same meaning.
    pub similarity: f64,
    /// In how many runs or iterations it was seen.
    pub count: i64,
    pub first_seen: String,
    pub last_seen: String,
    #[serde(flatten)]
    pub what: Remembered,
}

#[derive(Serialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Remembered {
    Failure {
        case: CaseId,
        #[schemars(with = "FailureSchema")]
        failure: Failure,
        /// What fixed it, if anything has.
        fix: Option<Fixed>,
    },
    /// An edit of the spec by an improve loop.
    Proposal {
        /// The cases that it aimed at.
        aims: Vec<CaseId>,
        /// Its edit, if it was committed.
        committed: Option<String>,
        /// Its edit and why it did not stay, if it was not.
        discarded: Option<Discarded>,
    },
}

#[derive(Serialize, JsonSchema)]
pub struct Fixed {
    /// The commit. Uncommitted changes have none.
    pub commit: Option<String>,
    /// Whether a later run showed the case passing. If not, an improve loop aimed at it and gained.
    pub confirmed: bool,
    /// Whether the failure has been seen again since.
    pub came_back: bool,
    /// The edit of the spec, where an improve loop made it for visible cases.
    pub diff: Option<String>,
}
