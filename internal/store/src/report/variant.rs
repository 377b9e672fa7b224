use std::sync::Arc;

use forge_harness_core::redact;
use forge_harness_gate::Summary;
use serde::{Deserialize, Serialize};

use super::CaseReport;

/// A `#[variant]` agent over the whole suite.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct VariantReport {
    /// The name of the agent's function.
    pub name: Arc<str>,
    /// Its score, latency and cost. It has no score unless every case was measured.
    #[serde(flatten)]
    pub summary: Summary,
    /// Its score on each of the report's cases.
    pub scores: Vec<Option<f64>>,
    /// The first error that it met.
    pub error: Option<String>,
}

impl VariantReport {
    #[doc(hidden)]
    pub fn new(
        name: Arc<str>,
        summary: Summary,
        scores: Vec<Option<f64>>,
        error: Option<String>,
    ) -> Self {
        Self { name, summary, scores, error: error.map(|error| redact(&error).into()) }
    }

    /// On how many of the report's `cases` it scored higher than the candidate, and on how many
    /// lower. No rerun confirms either.
    pub(crate) fn against_candidate(&self, cases: &[CaseReport]) -> (usize, usize) {
        let pairs = self.scores.iter().zip(cases);
        let gains =
            pairs.filter_map(|(score, case)| Some((*score)? - case.result.candidate.score?));
        gains.fold((0, 0), |(higher, lower), gain| {
            (higher + usize::from(gain > 1e-4), lower + usize::from(gain < -1e-4))
        })
    }
}
