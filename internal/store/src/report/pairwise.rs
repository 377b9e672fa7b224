//! Which agent a judge preferred, case by case. It never bears on the verdict.

use std::{fmt, sync::Arc};

use serde::{Deserialize, Serialize};

use super::inert;

/// A judge's comparison of the live baseline with the candidate.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Pairwise {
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
    /// The cases that were not compared, as an agent gave no answer or the judge none.
    pub unjudged: usize,
    /// The first thing that went wrong.
    pub error: Option<String>,
    /// The cases that were compared, in the suite's order.
    pub cases: Vec<Comparison>,
}

/// One case, compared.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Comparison {
    /// The case's id.
    pub id: Arc<str>,
    /// Which agent the judge preferred.
    pub preference: Preference,
    /// Its reasons, in each order.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub why: String,
}

/// What a judge made of two conversations.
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

impl Pairwise {
    /// The tally of the cases that were compared, out of `selected`.
    pub fn of(judge: &str, selected: usize, cases: Vec<Comparison>) -> Self {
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

/// As the terminal shows it.
impl fmt::Display for Pairwise {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { candidate, baseline, ties, unjudged, .. } = self;
        writeln!(f, "pairwise, by {} (no part of the verdict):", inert::line(&self.judge))?;
        write!(f, "  candidate {candidate}, baseline {baseline}, ties {ties}")?;
        if *unjudged > 0 {
            write!(f, ", not judged {unjudged}")?;
        }
        if let Some(rate) = self.flip_rate {
            write!(f, "; flip rate {:.0}%", rate * 100.0)?;
        }
        self.error.iter().try_for_each(|error| write!(f, "\n  error: {}", inert::line(error)))
    }
}
