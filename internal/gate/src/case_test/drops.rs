//! Confirmation of the cases that fell in screening: regressions, and broken `must_pass` cases.

use std::{borrow::Cow, collections::BTreeMap};

use super::{
    change::{CaseChange, ChangeTest, Direction},
    critical,
};
use crate::{
    Against, Side,
    experiment::{CaseData, Experiment, Reach},
    stats::sequential::{self, TestState},
};

/// How often the base runs a case that fell below the snapshot, to tell whether it fell too.
const TRIALS_OF_FALLEN_BASE: u32 = 3;

/// The three tests by which one case can reject.
#[derive(Clone, Debug)]
pub(super) struct CaseDrops {
    /// By [`Against`].
    pub regressions: [CaseChange; 2],
    pub must_pass: TestState,
}

impl CaseDrops {
    fn test(case: &CaseData, suspects: Suspects) -> Self {
        let test = ChangeTest { case, direction: Direction::Down };
        let passes = || case.scored(Side::Candidate).iter().map(|trial| trial.passed);
        let applies = case.info.must_pass && case.reach() == Reach::Reached;
        let must_pass = if !applies || passes().next() != Some(false) {
            TestState::Cleared
        } else if case.design.policy.reruns {
            let threshold = case.design.thresholds.e_value(suspects.must_pass);
            sequential::mostly_fails(passes(), threshold)
        } else {
            TestState::Proven
        };
        let against = |against| test.against(against, suspects.live);
        Self { regressions: [against(Against::Live), against(Against::Snapshot)], must_pass }
    }

    /// Against the live baseline, against the snapshot, and of `must_pass`.
    pub fn states(&self) -> [TestState; 3] {
        [self.regressions[0].state, self.regressions[1].state, self.must_pass]
    }
}

/// How many cases of a family screening passed on to each test by e-value. They share its level.
#[derive(Clone, Copy, Debug, Default)]
struct Suspects {
    live: usize,
    must_pass: usize,
}

#[derive(Debug)]
pub struct DropTests {
    /// The latest results of the cases that screening did not clear.
    by_case: BTreeMap<usize, CaseDrops>,
    suspects_by_family: Vec<Suspects>,
    unscreened: usize,
}

impl DropTests {
    pub fn new(experiment: &Experiment) -> Self {
        let families = experiment.design.stored_by_family.len();
        let suspects_by_family = vec![Suspects::default(); families];
        Self { by_case: BTreeMap::new(), suspects_by_family, unscreened: experiment.infos().len() }
    }

    /// Takes in a case's screening trials. Returns how many trials it needs in all, by [`Side`].
    pub fn screen(&mut self, case: &CaseData) -> [u32; 2] {
        self.unscreened -= 1;
        let suspects = &mut self.suspects_by_family[case.family()];
        let drops = CaseDrops::test(case, *suspects);
        let [live, _, must_pass] = drops.states();
        suspects.live += usize::from(live != TestState::Cleared);
        suspects.must_pass += usize::from(must_pass != TestState::Cleared);
        self.update(case, drops)
    }

    /// Tests a screened case again. Returns how many trials it needs in all, by [`Side`].
    pub fn retest(&mut self, case: &CaseData) -> [u32; 2] {
        let suspects = self.suspects_by_family[case.family()];
        self.update(case, CaseDrops::test(case, suspects))
    }

    fn update(&mut self, case: &CaseData, drops: CaseDrops) -> [u32; 2] {
        let states = drops.states();
        if states != [TestState::Cleared; 3] || self.by_case.contains_key(&case.index) {
            self.by_case.insert(case.index, drops);
        }
        // Each new suspect raises the threshold, so a case that has crossed it waits for the last.
        let waits = !self.all_screened() && states.contains(&TestState::Proven);
        if waits || !case.design.policy.reruns {
            return [0, 0];
        }
        let ([live, snapshot, must_pass], test) =
            (states, ChangeTest { case, direction: Direction::Down });
        let tries_base = snapshot == TestState::Proven && case.design.baselines.base.is_some();
        let wanted = [
            test.trials_wanted(Against::Live, live),
            test.trials_wanted(Against::Snapshot, snapshot),
            [if tries_base { TRIALS_OF_FALLEN_BASE } else { 0 }, must_pass.trials_wanted()],
            critical::trials_wanted(case),
        ];
        [0, 1].map(|side| wanted.iter().map(|trials| trials[side]).max().unwrap_or(0))
    }

    /// Marks a suspect as worse than the live baseline, which another test has shown.
    pub(super) fn prove(&mut self, case: usize) {
        if let Some(drops) = self.by_case.get_mut(&case) {
            drops.regressions[Against::Live as usize].state = TestState::Proven;
        }
    }

    pub fn all_screened(&self) -> bool {
        self.unscreened == 0
    }

    /// The cases that screening did not clear.
    pub fn suspects(&self) -> impl Iterator<Item = usize> {
        self.by_case.keys().copied()
    }

    pub fn any_proven(&self) -> bool {
        self.by_case.values().any(|drops| drops.states().contains(&TestState::Proven))
    }

    pub fn regressed_against(&self, case: usize, against: Against) -> bool {
        let state = self.by_case.get(&case).map(|drops| drops.regressions[against as usize].state);
        state == Some(TestState::Proven)
    }

    pub fn regressed(&self, case: usize) -> bool {
        self.by_case
            .get(&case)
            .is_some_and(|drops| drops.states()[..2].contains(&TestState::Proven))
    }

    /// A suspect's results, for a decision. If the run stopped during screening, each unscreened
    /// case counts as one more suspect, so that what is proven now would stay proven.
    pub(super) fn results(&self, case: &CaseData) -> Option<Cow<'_, CaseDrops>> {
        let latest = self.by_case.get(&case.index)?;
        if self.all_screened() {
            return Some(Cow::Borrowed(latest));
        }
        let mut suspects = self.suspects_by_family[case.family()];
        suspects.live += self.unscreened;
        suspects.must_pass += self.unscreened;
        Some(Cow::Owned(CaseDrops::test(case, suspects)))
    }
}
