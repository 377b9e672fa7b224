//! Tests whether the solid cases, taken together, fail more often than with the live baseline.
//!
//! A drop that is spread over the suite shows best in the cases that hardly ever failed. The snapshot
//! says which those are and raises the doubt. Fresh pairs of trials decide.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{
    Against, Sharding, Side,
    case_test::DropTests,
    experiment::{CaseData, Experiment},
    stats::{
        odds::{self, Passes},
        sequential::Rates,
    },
};

/// The shares of their passes that the cases may have lost.
const LOSSES: [f64; 2] = [0.06, 0.15];
/// The odds of such a loss from which it is tested.
const DOUBT_ODDS: f64 = 6.0;
/// The pass rate of a solid case.
const SOLID_RATE: f64 = 0.98;
/// The e-value below which the test gives up.
const FUTILITY: f64 = 0.4;
/// A batch has about this many pairs, or one of each case.
const BATCH_PAIRS: usize = 32;
const MAX_BATCHES: usize = 8;
/// The most pairs of one case in a batch.
const MAX_REPEATS: usize = 8;

/// How many of the solid cases' fresh trials failed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SolidFailures {
    /// How many trials each agent had.
    pub trials: u32,
    /// The live baseline's failures.
    pub baseline: u32,
    /// The candidate's.
    pub candidate: u32,
}

impl fmt::Display for SolidFailures {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { trials, baseline, candidate } = self;
        write!(f, "the candidate failed {candidate} of {trials} trials, the baseline {baseline}")
    }
}

#[derive(Debug, Default)]
pub struct SolidCasesTest {
    /// The cases in doubt, and how many of their trials the evidence has read, by [`Side`].
    cases: Vec<(usize, [usize; 2])>,
    failures: SolidFailures,
    /// For each of the losses, the logarithm of its e-value.
    logs: [f64; LOSSES.len()],
    batches: usize,
    /// Set once the candidate is shown to fail more often.
    pub shown: Option<SolidFailures>,
    /// The position in the policy of an accept entry that spared the test.
    pub accepted: Option<usize>,
}

impl SolidCasesTest {
    /// A test of the solid cases if their trials so far raise a doubt, or else of none.
    pub fn new(experiment: &Experiment, drops: &DropTests) -> Self {
        let design = &experiment.design;
        let is_open = |case: &CaseData| {
            let mut accepts = design.case_accepts(case.index);
            case.is_solid()
                && !case.base_failed()
                && !drops.regressed(case.index)
                && !accepts.any(|(_, entry)| entry.holds(Against::Live, &design.baselines))
        };
        let cases = || experiment.reached().filter(is_open);
        let log_odds = |share| {
            let of_case = |case: CaseData| {
                let passes = Passes::of(case.scored(Side::Candidate).iter().map(|it| it.passed));
                Some(odds::of_loss(case.stored()?.total.passes(), passes, share).ln())
            };
            cases().filter_map(of_case).sum::<f64>()
        };
        let applies = Self::applies(experiment);
        if !applies || mean(LOSSES.map(|share| log_odds(share).exp())) < DOUBT_ODDS {
            return Self::default();
        }
        if let Some((position, _)) = design.suite_accepts(Against::Live).next() {
            return Self { accepted: Some(position), ..Self::default() };
        }
        // The pairs that the tests of single cases ran are evidence here too, if their two trials ran
        // together. Otherwise a bad spell of the provider may have met just one of them.
        let start = |case: CaseData| {
            (case.index, case.screening_trials().map(|read| read + case.screened().unread as usize))
        };
        Self { cases: cases().map(start).collect(), ..Self::default() }
    }

    /// Whether the cases were in doubt.
    pub fn has_run(&self) -> bool {
        !self.cases.is_empty()
    }

    /// A shard has too few of the cases, and a trade may outweigh the failures.
    pub fn applies(experiment: &Experiment) -> bool {
        let design = &experiment.design;
        design.looks_harder() && design.policy.sharding == Sharding::Off && !design.trades()
    }

    /// Takes in the last batch. Returns how many trials each case needs in all with the next one, by
    /// [`Side`], or nothing if the test has ended.
    pub fn next_batch(&mut self, experiment: &Experiment) -> Vec<(usize, [u32; 2])> {
        for (case, read) in &mut self.cases {
            let case = experiment.case(*case);
            let fresh = |side| case.scored(side).iter().skip(read[side as usize]);
            for (before, after) in fresh(Side::Baseline).zip(fresh(Side::Candidate)) {
                self.failures.trials += 1;
                self.failures.baseline += u32::from(!before.passed);
                self.failures.candidate += u32::from(!after.passed);
                for (log, loss) in self.logs.iter_mut().zip(LOSSES) {
                    let rates = Rates { better: SOLID_RATE, worse: SOLID_RATE * (1.0 - loss) };
                    *log += rates.ratio(before.passed, after.passed).ln();
                }
            }
            *read = Side::BOTH.map(|side| case.all(side).len());
        }
        let e_value = mean(self.logs.map(f64::exp));
        let level = experiment.design.thresholds.solid_cases_level;
        self.shown = (e_value * level >= 1.0).then_some(self.failures);
        if self.shown.is_some() || e_value < FUTILITY || self.batches == MAX_BATCHES {
            return Vec::new();
        }
        self.batches += 1;
        self.cases.retain(|&(case, _)| !experiment.case(case).base_failed());
        let pairs = BATCH_PAIRS.div_ceil(self.cases.len().max(1)).min(MAX_REPEATS);
        self.cases.iter().map(|&(case, read)| (case, read.map(|it| (it + pairs) as u32))).collect()
    }
}

fn mean(values: [f64; LOSSES.len()]) -> f64 {
    values.iter().sum::<f64>() / LOSSES.len() as f64
}
