use std::sync::Arc;

use forge_harness_core::redact;
use forge_harness_gate::Summary;
use serde::{Deserialize, Serialize};

use super::Report;

/// A `#[variant]` agent over the whole suite.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct VariantReport {
    /// Its function's name.
    pub name: Arc<str>,
    /// Its figures. It has no score unless every case was measured.
    #[serde(flatten)]
    pub summary: Summary,
    /// Its score on each of the report's cases.
    pub scores: Vec<Option<f64>>,
    /// The first error that it met.
    pub error: Option<String>,
}

impl VariantReport {
    pub fn new(
        name: Arc<str>,
        summary: Summary,
        scores: Vec<Option<f64>>,
        error: Option<String>,
    ) -> Self {
        Self { name, summary, scores, error: error.map(|error| redact(&error).into()) }
    }

    /// On how many cases it scored higher than the candidate, and on how many lower. Neither is
    /// confirmed.
    pub fn against_candidate(&self, report: &Report) -> (usize, usize) {
        let pairs = self.scores.iter().zip(&report.cases);
        let gains =
            pairs.filter_map(|(score, case)| Some((*score)? - case.result.candidate.score?));
        gains.fold((0, 0), |(higher, lower), gain| {
            (higher + usize::from(gain > 1e-4), lower + usize::from(gain < -1e-4))
        })
    }
}

impl Report {
    pub fn set_variants(&mut self, variants: Vec<VariantReport>) {
        let failed =
            variants.iter().filter_map(|variant| Some((&variant.name, variant.error.as_ref()?)));
        self.notes.extend(
            failed.map(|(name, error)| format!("the variant {name} met an error: {error}")),
        );
        self.variants = variants;
    }
}
