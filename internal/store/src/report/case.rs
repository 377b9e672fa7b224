use std::sync::Arc;

use forge_harness_gate::{CaseResult, Finding};
use serde::{Deserialize, Serialize};

use super::Evidence;

/// One case of a report.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CaseReport {
    /// What the gate found.
    #[serde(flatten)]
    pub result: CaseResult,
    /// Its row, or else its task, as `file:line` relative to the workspace.
    pub place: String,
    /// The tags of its task and its row.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tags: Vec<Arc<str>>,
    /// The marks of its task and its row.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub marks: Vec<CaseMark>,
    /// Its weight in the suite's score, unless that is 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub weight: Option<f64>,
    /// The mean latency of its trials in microseconds: the baseline's, then the candidate's.
    pub latency_us: [Option<u64>; 2],
    /// The mean cost of its trials in dollars, in the same order.
    #[serde(default, skip_serializing_if = "is_unknown")]
    pub cost: [Option<f64>; 2],
    /// Trials that show the finding. Only the first 200 red cases have them, and the first 200
    /// others that did not pass.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub evidence: Option<Box<Evidence>>,
}

/// How a case counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum CaseMark {
    /// One failed trial rejects the run.
    Critical,
    /// The run is rejected if most of its trials fail.
    MustPass,
    /// Its score is also reported separately.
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

    /// Whether the case fails the run, has regressed or is suspected of it.
    pub(crate) fn needs_attention(&self) -> bool {
        use Finding::{CriticalFailure, Regressed, Suspected};
        self.result.red
            || matches!(self.result.finding, Regressed(_) | CriticalFailure(_) | Suspected)
    }
}
