//! Compares the candidates of two finished runs. Nothing is run again, so nothing is proven.

use crate::{
    Against, CaseResult, Counts, Difference, Finding, GroupSummary, Summary, TOLERANCE,
    stats::{student_t_95, weighted_mean},
};

/// A case's result in a comparison, where the earlier run's candidate is the baseline. A lower
/// score is suspected, and a higher one is improved.
pub fn case(before: &CaseResult, after: &CaseResult) -> CaseResult {
    let (baseline, candidate) = (before.candidate, after.candidate);
    let finding = match baseline.score.zip(candidate.score).map(|(old, new)| new - old) {
        None => Finding::Unmeasured,
        Some(gain) if gain < -TOLERANCE => Finding::Suspected,
        Some(gain) if gain > TOLERANCE => Finding::Improved,
        _ if candidate.passed == candidate.trials => Finding::Passed,
        _ if candidate.passed == 0 => Finding::KnownFailure,
        _ => Finding::Flaky,
    };
    let (id, baseline) = (after.id.clone(), Some(baseline));
    CaseResult { id, finding, red: false, baseline, snapshot: None, candidate, not_reached: false }
}

/// The compared cases that both runs measured. Collect it from each [`case`] and its weight.
#[derive(Clone, Debug)]
pub struct PairedCases(Vec<(f64, [Counts; 2])>);

impl<'a> FromIterator<(f64, &'a CaseResult)> for PairedCases {
    fn from_iter<I: IntoIterator<Item = (f64, &'a CaseResult)>>(cases: I) -> Self {
        let measured = cases.into_iter().filter(|(_, case)| case.finding != Finding::Unmeasured);
        let sides = |case: &CaseResult| [case.baseline.unwrap_or_default(), case.candidate];
        Self(measured.map(|(weight, case)| (weight, sides(case))).collect())
    }
}

impl PairedCases {
    /// Both sides' scores and counts, without latency or cost.
    pub fn summary(&self) -> GroupSummary {
        let [baseline, candidate] = [0, 1].map(|side| {
            let cases = || self.0.iter().map(|&(weight, sides)| (weight, sides[side]));
            Summary {
                score: weighted_mean(cases().map(|(weight, it)| (weight, it.score.unwrap_or(0.0)))),
                cases: self.0.len(),
                passed: cases().filter(|(_, it)| it.passed * 2 > it.trials).count(),
                trials: cases().map(|(_, it)| it.trials as usize).sum(),
                ..Summary::default()
            }
        });
        GroupSummary { baseline: Some(baseline), candidate }
    }

    /// The weighted mean of the cases' differences, with its paired t-interval. It takes two cases.
    pub fn difference(&self) -> Option<Difference> {
        let gain = |[old, new]: [Counts; 2]| new.score.unwrap_or(0.0) - old.score.unwrap_or(0.0);
        let gains = || self.0.iter().map(|&(weight, sides)| (weight, gain(sides)));
        let count = Some(self.0.len() as f64).filter(|&count| count > 1.0)?;
        let estimate = weighted_mean(gains())?;
        let weights: f64 = gains().map(|(weight, _)| weight).sum();
        let squares: f64 = gains().map(|(weight, gain)| (weight * (gain - estimate)).powi(2)).sum();
        let margin = student_t_95(count - 1.0) * (squares * count / (count - 1.0)).sqrt() / weights;
        let (low, high) = ((estimate - margin).max(-1.0), (estimate + margin).min(1.0));
        Some(Difference {
            against: Against::Live,
            estimate,
            low,
            high,
            detectable_drop: 0.0,
            halved_case_caught: None,
        })
    }
}
