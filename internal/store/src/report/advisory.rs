//! What a run measures that never affects its verdict: variants, and a judge's preferences.

use std::sync::Arc;

use forge_harness_core::redact;
use forge_harness_gate::Summary;
use serde::{Deserialize, Serialize};

use super::case::CaseReport;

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

/// A judge's comparison of the live baseline with the candidate.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PairwiseReport {
    /// The judge's model.
    pub judge: String,
    /// The cases that the candidate won in both orders.
    pub candidate: usize,
    /// The cases that the baseline won in both orders.
    pub baseline: usize,
    /// The other cases that were compared, flips and identical conversations included.
    pub ties: usize,
    /// The cases in which the two orders disagreed.
    pub flips: usize,
    /// The share of flips among the cases that the judge saw, if it saw any.
    pub flip_rate: Option<f64>,
    /// The cases that were not compared, because an agent or the judge gave no answer.
    pub unjudged: usize,
    /// The first thing that went wrong.
    pub error: Option<String>,
    /// The cases that were compared, in the suite's order.
    pub cases: Vec<PairwiseCase>,
}

/// One case, compared.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PairwiseCase {
    /// The case's id.
    pub id: Arc<str>,
    /// Which agent the judge preferred.
    pub preference: Preference,
    /// The judge's reasons, for each order of the two conversations.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub why: String,
}

/// Which of two conversations a judge preferred. It is shown them in both orders.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Preference {
    /// The candidate's, in both orders.
    Candidate,
    /// The baseline's, in both orders.
    Baseline,
    /// Neither, in both orders.
    Tie,
    /// A tie, because the orders disagreed.
    Flipped,
    /// A tie, for which the judge was not asked.
    Identical,
}

impl PairwiseReport {
    /// The tally of the cases that were compared, out of `selected`.
    #[doc(hidden)]
    pub fn of(judge: &str, selected: usize, cases: Vec<PairwiseCase>) -> Self {
        let count = |kind| cases.iter().filter(|case| case.preference == kind).count();
        let (candidate, baseline) = (count(Preference::Candidate), count(Preference::Baseline));
        let (flips, seen) =
            (count(Preference::Flipped), cases.len() - count(Preference::Identical));
        Self {
            judge: judge.into(),
            candidate,
            baseline,
            ties: cases.len() - candidate - baseline,
            flips,
            flip_rate: (seen > 0).then(|| flips as f64 / seen as f64),
            unjudged: selected - cases.len(),
            error: None,
            cases,
        }
    }
}
