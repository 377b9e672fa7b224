//! Confirmation of the cases that fell in screening: regressions, and broken `must_pass` cases.

use std::{borrow::Cow, collections::BTreeMap};

use super::{
    change::{CaseChange, ChangeTest, Direction, cached_failure_hides_drop},
    critical,
};
use crate::{
    Against, Side,
    design::Design,
    observations::CaseView,
    stats::sequential::{self, TestState},
};

/// The three tests by which one case can reject.
#[derive(Clone, Debug)]
pub(super) struct CaseDrops {
    /// By [`Against`].
    pub regressions: [CaseChange; 2],
    pub must_pass: TestState,
}

impl CaseDrops {
    fn test(design: &Design, case: CaseView<'_>, suspects: Suspects) -> Self {
        let test = ChangeTest { design, case, direction: Direction::Down };
        let trials = case.scored(Side::Candidate);
        let must_pass = if !case.info.must_pass || trials.first().is_none_or(|it| it.passed) {
            TestState::Cleared
        } else if design.policy.reruns {
            let threshold = design.thresholds.e_value(suspects.must_pass);
            sequential::mostly_fails(trials.iter().map(|trial| trial.passed), threshold)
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
    pub fn new(design: &Design, cases: usize) -> Self {
        let suspects_by_family = vec![Suspects::default(); design.stored_by_family.len()];
        Self { by_case: BTreeMap::new(), suspects_by_family, unscreened: cases }
    }

    /// Whether a case needs a second trial of the baseline before it can be screened.
    pub fn needs_fresh_baseline(case: CaseView<'_>) -> bool {
        cached_failure_hides_drop(case) && case.all(Side::Baseline).len() == 1
    }

    /// Takes in a case's screening trials. Returns how many trials it needs in all, by [`Side`].
    pub fn screen(&mut self, design: &Design, case: CaseView<'_>) -> [u32; 2] {
        self.unscreened -= 1;
        let suspects = &mut self.suspects_by_family[design.family(case.info)];
        let drops = CaseDrops::test(design, case, *suspects);
        let [live, _, must_pass] = drops.states();
        suspects.live += usize::from(live != TestState::Cleared);
        suspects.must_pass += usize::from(must_pass != TestState::Cleared);
        self.update(design, case, drops)
    }

    /// Tests a screened case again. Returns how many trials it needs in all, by [`Side`].
    pub fn retest(&mut self, design: &Design, case: CaseView<'_>) -> [u32; 2] {
        let suspects = self.suspects_by_family[design.family(case.info)];
        self.update(design, case, CaseDrops::test(design, case, suspects))
    }

    fn update(&mut self, design: &Design, case: CaseView<'_>, drops: CaseDrops) -> [u32; 2] {
        let states = drops.states();
        if states != [TestState::Cleared; 3] || self.by_case.contains_key(&case.index) {
            self.by_case.insert(case.index, drops);
        }
        // Each new suspect raises the threshold, so a case that has crossed it waits for the last.
        let waits = !self.all_screened() && states.contains(&TestState::Proven);
        if waits || !design.policy.reruns {
            return [0, 0];
        }
        let [live, snapshot, must_pass] = states.map(TestState::trials_wanted);
        let baseline = live + u32::from(cached_failure_hides_drop(case));
        let critical = critical::trials_wanted(case, &design.policy);
        [baseline.max(critical[0]), live.max(snapshot).max(must_pass).max(critical[1])]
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
        Against::BOTH.into_iter().any(|against| self.regressed_against(case, against))
    }

    /// A suspect's results, for a decision. If the run stopped during screening, each unscreened case
    /// counts as one more suspect, so that what is proven now would be proven in the whole run too.
    pub(super) fn results(
        &self,
        design: &Design,
        case: CaseView<'_>,
    ) -> Option<Cow<'_, CaseDrops>> {
        let latest = self.by_case.get(&case.index)?;
        if self.all_screened() {
            return Some(Cow::Borrowed(latest));
        }
        let mut suspects = self.suspects_by_family[design.family(case.info)];
        suspects.live += self.unscreened;
        suspects.must_pass += self.unscreened;
        Some(Cow::Owned(CaseDrops::test(design, case, suspects)))
    }
}
