//! Tests some suspects once more, in a run where the provider did worse than usual.
//!
//! The first test gives up on a case soon after the baseline fails it too. On such a day that would
//! clear real regressions. This one allows for a baseline that fails, and reads only new pairs.

use super::{assessment::Assessment, drops::DropTests};
use crate::{
    Against, Effort, Sharding, Side,
    experiment::{CaseData, Experiment},
    stats::sequential::Rates,
};

/// A case that breaks, and one that loses half its passes.
const ALTERNATIVES: [Rates; 2] =
    [Rates { better: 0.9, worse: 0.05 }, Rates { better: 0.9, worse: 0.45 }];
/// A solid case whose candidate has passed more of its trials than this is left alone.
const CLEARED_RATE: f64 = 0.75;
/// The e-value below which a case is given up.
const FUTILITY: f64 = 0.04;
const BATCH_PAIRS: usize = 8;
const MAX_PAIRS: usize = 120;

#[derive(Debug)]
pub struct SecondLook {
    /// The cases, and where their new trials start, by [`Side`].
    cases: Vec<(usize, [usize; 2])>,
}

impl SecondLook {
    /// It takes the cases that seem to have drifted and, if the solid cases together fail more than
    /// they used to, those of them that fail most.
    pub fn new(experiment: &Experiment, drops: &DropTests, solid_cases_fail: bool) -> Self {
        let policy = &experiment.design.policy;
        let fails_often = |case: &CaseData| {
            let counts = case.counts(Side::Candidate);
            f64::from(counts.passed) <= CLEARED_RATE * f64::from(counts.trials)
        };
        let looks_at_solid = solid_cases_fail && policy.effort != Effort::Quick;
        let is_open = |case: &CaseData| {
            !drops.regressed_against(case.index, Against::Live)
                && ((looks_at_solid && case.is_solid() && fails_often(case))
                    || Assessment::of(case, drops).has_drifted)
        };
        let suspects = drops.suspects().filter(|_| policy.sharding == Sharding::Off);
        let start = |case: CaseData| (case.index, Side::BOTH.map(|side| case.all(side).len()));
        Self {
            cases: suspects.map(|case| experiment.case(case)).filter(is_open).map(start).collect(),
        }
    }

    /// Tells `drops` which cases are proven. Returns how many trials the open ones need in all, by
    /// [`Side`].
    pub fn test(&self, experiment: &Experiment, drops: &mut DropTests) -> Vec<(usize, [u32; 2])> {
        let threshold = self.cases.len() as f64 / experiment.design.thresholds.solid_cases_level;
        let mut batch = Vec::new();
        for &(index, start) in &self.cases {
            let case = experiment.case(index);
            let [base, own] =
                Side::BOTH.map(|side| case.scored(side).iter().skip(start[side as usize]));
            let (mut values, mut pairs) = ([1.0; ALTERNATIVES.len()], 0);
            let proven = base.zip(own).find_map(|(before, after)| {
                for (value, rates) in values.iter_mut().zip(ALTERNATIVES) {
                    *value *= rates.ratio(before.passed, after.passed);
                }
                pairs += 1;
                let mean = values.iter().sum::<f64>() / values.len() as f64;
                (mean >= threshold || mean < FUTILITY || pairs == MAX_PAIRS)
                    .then_some(mean >= threshold)
            });
            match proven {
                Some(true) => drops.prove(index),
                None if !case.has_error() && !case.base_failed() => {
                    batch.push((index, start.map(|start| (start + pairs + BATCH_PAIRS) as u32)));
                }
                _ => {}
            }
        }
        batch
    }
}
