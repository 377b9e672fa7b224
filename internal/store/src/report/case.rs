//! One case of a report.

use std::sync::Arc;

use forge_harness_gate::{CaseResult, Finding};
use serde::{Deserialize, Serialize};

use super::Evidence;

/// One case.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CaseReport {
    /// What the gate found.
    #[serde(flatten)]
    pub result: CaseResult,
    /// Its row, or else its task, as `file:line` from the workspace's folder.
    pub place: String,
    /// The tags of its task and its row.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tags: Vec<Arc<str>>,
    /// The marks of its task and its row.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub marks: Vec<Mark>,
    /// Its weight in the suite's score, unless that is 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub weight: Option<f64>,
    /// The mean latency of its trials in microseconds: the baseline's, then the candidate's.
    pub latency_us: [Option<u64>; 2],
    /// Their mean cost in dollars, likewise.
    #[serde(default, skip_serializing_if = "is_unknown")]
    pub cost: [Option<f64>; 2],
    /// Trials that show it, where it did not pass and is among the first of its kind.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub evidence: Option<Box<Evidence>>,
}

/// How a case counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mark {
    /// One failed trial rejects.
    Critical,
    /// It rejects when it mostly fails.
    MustPass,
    /// It is also reported apart.
    HeldOut,
}

fn is_unknown(cost: &[Option<f64>; 2]) -> bool {
    matches!(cost, [None, None])
}

impl CaseReport {
    pub(super) fn new(result: CaseResult) -> Self {
        Self {
            result,
            place: String::new(),
            tags: Vec::new(),
            marks: Vec::new(),
            weight: None,
            latency_us: [None; 2],
            cost: [None; 2],
            evidence: None,
        }
    }

    /// Whether it is a reason that the run fails, or is worse or may be so.
    pub(super) fn is_worrying(&self) -> bool {
        use Finding::{CriticalFailure, Regressed, Suspected};
        self.result.red
            || matches!(self.result.finding, Regressed(_) | CriticalFailure(_) | Suspected)
    }
}
