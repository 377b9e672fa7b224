//! Confirmation of the cases that rose in screening, and whether proven fixes can promote.

use std::collections::BTreeMap;

use super::{
    change::{ChangeTest, Direction},
    drops::DropTests,
};
use crate::{
    Against, Sharding, Side, TOLERANCE,
    experiment::{CaseData, Experiment},
    stats::sequential::TestState,
};

/// A fix's level is split over at most this many rises. Where there are more rises, one in this
/// many has to be proven, which by Markov's inequality keeps the same error rate.
const MAX_SPLIT: usize = 8;

#[derive(Debug, Default)]
pub struct FixTests {
    /// The latest results of the rises that are being confirmed.
    by_case: BTreeMap<usize, TestState>,
    /// Whether every case that fell in screening is a proven regression. Otherwise the drops may
    /// outweigh the fixes, which are then tested only so that the report can name them.
    may_promote: bool,
}

impl FixTests {
    /// Selects the rises that may promote: those in a family with no unproven drop. `measurable` is
    /// whether the run can still have a valid verdict.
    pub fn new(experiment: &Experiment, drops: &DropTests, measurable: bool) -> Self {
        let design = &experiment.design;
        let mut eligible = vec![measurable; design.stored_by_family.len()];
        for case in experiment.reached() {
            let fell = screening_gain(&case).is_some_and(|gain| gain < -TOLERANCE);
            if fell && !drops.regressed(case.index) {
                eligible[case.family()] = false;
            }
        }
        let selected = |case: &CaseData| eligible[case.family()] || !design.policy.reruns;
        let by_case = rises(experiment.reached().filter(selected));
        Self { by_case, may_promote: !eligible.contains(&false) }
    }

    pub fn select_all_rises(&mut self, experiment: &Experiment) {
        self.by_case = rises(experiment.reached());
    }

    /// The selected rises.
    pub fn cases(&self) -> Vec<usize> {
        self.by_case.keys().copied().collect()
    }

    /// Tests a rise again. Returns how many trials it needs in all, by [`Side`].
    pub fn retest(&mut self, case: &CaseData) -> [u32; 2] {
        let Some(against) = case.primary() else { return [0, 0] };
        let sharding = case.design.policy.sharding;
        let split = match sharding {
            Sharding::Off if self.may_promote => self.by_case.len().min(MAX_SPLIT),
            Sharding::Off => 1,
            // A shard can't count the others' rises, but its level is already split by shard.
            _ => MAX_SPLIT.div_ceil(sharding.count().into()),
        };
        let test = ChangeTest { case, direction: Direction::Up };
        let mut state = test.against(against, split).state;
        // A case that still mostly fails would take too many trials to prove just to name it.
        let only_names = sharding == Sharding::Off && !self.may_promote;
        if only_names && state.trials_wanted() > 0 && mostly_fails(case) {
            state = TestState::Cleared;
        }
        self.by_case.insert(case.index, state);
        test.trials_wanted(against, state)
    }

    pub fn is_proven(&self, case: usize) -> bool {
        self.by_case.get(&case) == Some(&TestState::Proven)
    }

    /// Whether enough fixes are proven to support a promotion, with no unproven drop against it.
    pub fn support_promotion(&self, against: Against) -> bool {
        let proven = self.by_case.values().filter(|&&state| state == TestState::Proven).count();
        // Against a snapshot, each test's level is already split over every case.
        let enough = against == Against::Snapshot || proven * MAX_SPLIT >= self.by_case.len();
        self.may_promote && proven > 0 && enough
    }
}

/// How far the candidate's screening trial is above the primary baseline.
fn screening_gain(case: &CaseData) -> Option<f64> {
    let before = match case.primary()? {
        Against::Live => case.scored(Side::Baseline).first()?.score,
        Against::Snapshot => case.stored()?.total.mean,
    };
    Some(case.scored(Side::Candidate).first()?.score - before)
}

fn rises<'a>(cases: impl Iterator<Item = CaseData<'a>>) -> BTreeMap<usize, TestState> {
    let rose = |case: &CaseData| screening_gain(case).is_some_and(|gain| gain > TOLERANCE);
    cases.filter(rose).map(|case| (case.index, TestState::Cleared)).collect()
}

fn mostly_fails(case: &CaseData) -> bool {
    let trials = case.scored(Side::Candidate);
    let failed = trials.iter().filter(|trial| !trial.passed).count();
    failed >= 3 && failed * 2 > trials.len()
}
